"""Long runs, in which no sample may be lost and memory must stay flat.

python -m benchmarks.soak live [MINUTES]     the daemon at 1000 Hz in real time (30)
python -m benchmarks.soak virtual [HOURS]    its decoder, clock and core in virtual time (24)

Both run trials, and learn drift from anchor areas in some of them.
"""

import itertools
import os
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.crossings import dots, page
from benchmarks.senders import JazzSender, sender
from gazed.calibration.layouts import layout
from gazed.client.wire import parse_gaze
from gazed.formats.recording import Recording
from gazed.lsl import now
from gazed.session.facts import Inferred
from simulation.rig import Daemon, jazz_packet, until
from simulation.virtual import VirtualDaemon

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
        memory, trials, end = [], 0, now() + 60 * minutes
        places = itertools.cycle(layout(29))
        while now() < end:
            trials += 1
            *shown, known = itertools.islice(places, 5)
            tracker.trial(trials, dots(shown) if trials % 2 else page(100))
            for x, y in shown:
                daemon.fixate(x, y, eye.look_at)
            tracker.end_trial()
            if trials % 10 == 0:
                tracker.anchor(*known, *daemon.fixate(*known, eye.look_at, seconds=0.5))
                tracker.use(mapper=KINDS[trials // 10 % len(KINDS)])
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
        inferred = sum(isinstance(fact, Inferred) for fact in Recording(path).facts())
        daemon_mb, worker_mb = np.transpose(memory)
        print(
            f"{minutes:g} min: {counts[0]:,} samples to each of {SUBSCRIBERS} subscribers, "
            f"{missed} missed; source losses {status['source']['losses']}, problems "
            f"{status['problems']}; {trials} trials, {trials // 10} anchors and refits, "
            f"{inferred} mappers from inferred anchors, "
            f"{path.stat().st_size / 1e6:.0f} MB recorded; daemon {thirds(daemon_mb)} MB, "
            f"worker {thirds(worker_mb)} MB"
        )


def one_turn(places):
    """A whole turn of the counter, in USB bursts of 16 ms. A place is looked at for 32 bursts."""
    random, count = np.random.default_rng(0), 1 << 17
    drift = 8 * np.sin(np.linspace(0, 2 * np.pi, count))[:, None]
    eye = 1000 * places.repeat(512, axis=0) + drift + random.normal(0, 1, (count, 2))
    pairs = eye.round().astype(int).reshape(-1, 2, 2).tolist()
    turn = b"".join(jazz_packet(*pair, n, flags=(0, 0)) for n, pair in enumerate(pairs))
    return [turn[at : at + 8 * 56] for at in range(0, len(turn), 8 * 56)]


def virtual(hours=24, skew=200e-6):
    random = np.random.default_rng(0)
    places, delays_s = random.uniform(0.1, 0.9, (256, 2)), random.exponential(5e-4, 9973).tolist()
    bursts, reads = one_turn(places), round(hours * 225_000)
    states, mappers, worst_s, memory = Counter(), 0, 0.0, []
    with tempfile.TemporaryDirectory() as name:
        source = {"device": "jazz-novo", "rate_hz": 1000, "median_samples": 20}
        daemon = VirtualDaemon(Path(name), record=False, **source)
        daemon.calibrate(points=layout(13))
        core, start = daemon.core, daemon.t + 0.02
        for n in range(reads):
            if n % 256 == 0:
                first, trial = n // 32 % len(places), n // 256
                areas = page(100) if trial % 4 else dots(places[first : first + 8].tolist())
                daemon.ask("trial", id=trial, areas=areas)
                states.update(gaze.state for gaze in daemon.gaze if gaze.t > start - 0.02)
                mappers += len(daemon.about("calibration.mapper")) * (n > 0)
                daemon.published.clear()
                memory += [resident_mb("self")] * (trial % 16 == 0)
            t = start + n * 0.016 * (1 + skew)
            daemon.t = t + delays_s[n % len(delays_s)]
            core.link.samples(core.driver.decode(bursts[n % len(bursts)], daemon.t))
            if n % 6 == 0:
                daemon.run(core.tick)
            if n > 250:
                worst_s = max(worst_s, abs(daemon.gaze[-1].t + 56 * 10 / 300_000 - t))
        states.update(gaze.state for gaze in daemon.gaze)
        daemon.stop()
    print(
        f"{hours:g} h: {16 * reads:,} samples, {16 * reads - states.total()} lost, {dict(states)}; "
        f"{trial + 1} trials, {mappers} mappers from inferred anchors; worst time error "
        f"{1000 * worst_s:.3f} ms at {skew * 1e6:.0f} ppm; {thirds(memory)} MB"
    )


if __name__ == "__main__":
    {"live": live, "virtual": virtual}[sys.argv[1]](*map(float, sys.argv[2:]))
