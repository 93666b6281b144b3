"""Long runs, in which no sample may be lost and memory must stay flat.

python -m benchmarks.soak live [MINUTES]     the daemon at 1000 Hz in real time (30)
python -m benchmarks.soak virtual [HOURS]    the decoder, clock and pipeline, flat out (24)
"""

import itertools
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import gazed
from benchmarks.senders import JazzSender, sender
from gazed.calibration.layouts import layout
from gazed.client.wire import parse_gaze
from gazed.config import config_from
from gazed.lsl import now
from gazed.pipeline import Active, Pipeline
from gazed.sources.serial.jazz import Driver
from tests.rig import SCREEN, Daemon, jazz_packet, until

SUBSCRIBERS = 10
KINDS = ("quadratic", "svr", "gaussian-process", "auto")


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def thirds(series):
    """The history is full after five minutes, so the first third is left out."""
    return " → ".join(f"{series[round(k * (len(series) - 1) / 3)]:.1f}" for k in (1, 2, 3))


def live(minutes=30):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        port = Path(name) / "jazz"
        eye = stack.enter_context(sender(JazzSender, port))
        until(port.exists)
        source = {"device": "jazz-novo", "port": port}
        daemon = stack.enter_context(Daemon(name, source, lsl={"outlets": True}))
        tracker = daemon.client
        assert daemon.calibrate(eye.look_at, layout(13))["accepted"]
        path = Path(tracker.record()["recording"])
        inboxes = [tracker.subscribe("gaze.fast ") for _ in range(SUBSCRIBERS)]
        counts, spans = [0] * SUBSCRIBERS, [[] for _ in inboxes]
        memory, anchors, swaps, end = [], 0, 0, now() + 60 * minutes
        for x, y in itertools.takewhile(lambda _: now() < end, itertools.cycle(layout(29))):
            tracker.anchor(x, y, *daemon.fixate(x, y, eye.look_at, seconds=0.5))
            anchors += 1
            if anchors % 10 == 0:
                tracker.use(mapper=KINDS[swaps % len(KINDS)])
                swaps += 1
            tracker.drain()
            for n, inbox in enumerate(inboxes):
                frames = list(iter(inbox.next_frame, None))
                counts[n] += len(frames)
                spans[n] = [
                    (spans[n] or [parse_gaze(frames[0]).seq])[0],
                    parse_gaze(frames[-1]).seq,
                ]
            memory.append(
                [resident_mb(daemon.process.pid), resident_mb(daemon.children()["worker"])]
            )
        tracker.record(False)
        status = tracker.status()
        missed = sum(last - first + 1 for first, last in spans) - sum(counts)
        daemon_mb, worker_mb = np.transpose(memory)
        print(
            f"{minutes:g} min: {counts[0]:,} samples to each of {SUBSCRIBERS} subscribers, "
            f"{missed} missed; source losses {status['source']['losses']}, problems "
            f"{status['problems']}; {anchors} anchors, {swaps} refits, "
            f"{path.stat().st_size / 1e6:.0f} MB recorded; daemon {thirds(daemon_mb)} MB, "
            f"worker {thirds(worker_mb)} MB"
        )


def virtual(hours=24, skew=200e-6):
    config = config_from({"source": {"device": "jazz-novo"}, "screen": SCREEN}, Path())
    driver, pipeline = Driver(config.source), Pipeline(config.source, config.screen)
    random, points = np.random.default_rng(0), np.array(layout(29))
    target = np.repeat(points, 20, axis=0)
    fit = gazed.calibrate(np.arange(580) / 20, 1000 + 2000 * target, target, screen=config.screen)
    # One whole turn of the counter, in USB bursts of 16 ms.
    eye = 1000 + 2000 * points[np.arange(1 << 17) // 512 % 29] + random.normal(0, 2, (1 << 17, 2))
    pairs = eye.round().astype(int).reshape(-1, 2, 2).tolist()
    turn = b"".join(jazz_packet(*pair, n) for n, pair in enumerate(pairs))
    bursts = [turn[at : at + 8 * 56] for at in range(0, len(turn), 8 * 56)]
    delays_s = random.exponential(0.0005, 9973).tolist()
    reads, made, worst_s, memory, started = round(hours * 225_000), 0, 0.0, [], time.process_time()
    for n in range(reads):
        if n % 3750 == 0:
            pipeline.install(Active(str(n), fit.mapper, 0))
            memory.append(resident_mb("self"))
        t = 1e6 + n * 0.016 * (1 + skew)
        fast = pipeline.fast(driver.decode(bursts[n % len(bursts)], t + delays_s[n % 9973]))
        pipeline.follow(fast)
        made += len(fast)
        if n > 250:
            worst_s = max(worst_s, abs(fast[-1].t + 56 * 10 / 300_000 - t))
    print(
        f"{hours:g} h: {16 * reads:,} samples, {16 * reads - made} lost; worst time error "
        f"{1000 * worst_s:.3f} ms at {skew * 1e6:.0f} ppm; {thirds(memory)} MB; "
        f"{1e6 * (time.process_time() - started) / made:.1f} µs a sample"
    )


if __name__ == "__main__":
    {"live": live, "virtual": virtual}[sys.argv[1]](*map(float, sys.argv[2:]))
