"""How long users wait, each beside its floor, and whether 20,000 samples a second get through.

python -m benchmarks.promptness
"""

import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import aiohttp
import numpy as np
import pyxdf
import zmq

import gazed
from benchmarks.crossings import page
from benchmarks.senders import SPAWN, JazzSender, process, sender
from gazed import lsl
from gazed.calibration.layouts import layout
from gazed.lsl import now
from simulation.rig import GAZED, Daemon, Stimulus, free_port, until

REPEATS = 7
SUSTAINED_HZ, SUSTAINED_S = 20_000, 20


def row(name, seconds, beside=""):
    print(f"| {name} | {1000 * statistics.median(seconds):.3g} ms | {beside} |", flush=True)


def run_s(*command):
    return timeit.repeat(
        lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=REPEATS
    )


def python_ms(code):
    took_s = statistics.median(run_s(sys.executable, "-c", code))
    return f'`python -c "{code}"`: {1000 * took_s:.0f} ms'


def first_sample_s(daemon):
    with zmq.Context.instance().socket(zmq.SUB) as line:
        line.reconnect_ivl = 5
        line.subscribe("eye.raw ")
        line.connect(daemon.publish)
        started = now()
        with subprocess.Popen([GAZED, "run", daemon.config], stderr=subprocess.DEVNULL) as running:
            assert line.poll(20_000)
            took_s = now() - started
            running.terminate()
    return took_s


def finish_s(daemon, eye, fast):
    """With the default window's 1100 samples for each of 13 targets."""
    daemon.client.calibrate()
    for x, y in layout(13):
        start, end = daemon.fixate(x, y, eye.look_at, seconds=1.1)
        daemon.client.target(x, y, start=start, end=end)
    for _ in range(3):
        before, started = fast.latest().mapper, now()
        daemon.client.finish(wait=False)
        while fast.latest().mapper == before:
            time.sleep(0.001)
        yield now() - started
        time.sleep(1)
        daemon.client.discard(x, y)
        daemon.client.target(x, y, start=start, end=end)
    daemon.client.cancel()


def anchor_s(daemon, eye):
    """Each is a new fixation, since the same one sent again is not learnt from."""
    interval, started = daemon.fixate(0.5, 0.5, eye.look_at, seconds=1), now()
    assert daemon.client.anchor(0.5, 0.5, *interval)["applied"]
    return now() - started


def waits(folder):
    port = folder / "jazz"
    daemon = Daemon(folder, {"device": "jazz-novo", "port": port}, lsl={"outlets": True})
    with sender(JazzSender, port) as eye:
        until(port.exists)
        starts = [first_sample_s(daemon) for _ in range(REPEATS)]
        row("Start to first sample", starts, python_ms("import numpy, zmq, pylsl"))
        with daemon, gazed.Client(daemon.control, "gaze.fast") as fast:
            row("`finish` to calibrated gaze", list(finish_s(daemon, eye, fast)))
            row("`anchor` to corrected gaze", [anchor_s(daemon, eye) for _ in range(REPEATS)])
            row("`Client.latest()`", [s / 1000 for s in timeit.repeat(fast.latest, number=1000)])
            client_floor = python_ms("import zmq, msgpack")
            row("`gazed status`", run_s(GAZED, "status", "--address", daemon.control), client_floor)
    row(
        "Importing the client",
        run_s(sys.executable, "-c", "from gazed import Client"),
        client_floor,
    )
    row("`gazed --help`", run_s(GAZED, "--help"), python_ms("import argparse"))


async def trial_rows(daemon, stimulus):
    """From sending `trial` to the `event.area` of the area that gaze is in."""
    tracker, console = daemon.client, daemon.sections["console"]["address"]
    crossings = tracker.subscribe("event.area ")
    async with aiohttp.ClientSession() as web, web.ws_connect(f"http://{console}/ws") as line:
        doors = {
            "`gazed.Client`": lambda keys: tracker.trial(**keys),
            "WebSocket": lambda keys: line.send_str(json.dumps({"cmd": "trial"} | keys)),
            "an LSL marker": lambda keys: stimulus.mark("trial", **keys),
        }
        for (name, send), count in itertools.product(doors.items(), (1, 1000)):
            took_s, areas = [], page(count)
            for number in range(3 * REPEATS):
                await asyncio.sleep(0.1)
                started = now()
                if asyncio.iscoroutine(sending := send({"id": number, "areas": areas})):
                    await sending
                while (event := crossings.get()[1])["phase"] != "enter" or event["trial"] != number:
                    pass
                took_s.append(now() - started)
            row(f"`trial` by {name} to its `event.area`, among {count:,}", took_s)


def trials(folder):
    port, stimulus = folder / "jazz", Stimulus()
    sections = {
        "lsl": {"markers": stimulus.name},
        "console": {"address": f"127.0.0.1:{free_port()}"},
    }
    with (
        sender(JazzSender, port) as eye,
        Daemon(folder, {"device": "jazz-novo", "port": port}, **sections) as daemon,
    ):
        assert daemon.calibrate(eye.look_at)["accepted"]
        eye.look_at(0.515, 0.515)
        stimulus.wait()
        asyncio.run(trial_rows(daemon, stimulus))
        wait = partial(daemon.client.wait_for_fixation, 0.515, 0.515, hold_s=0.1)
        over_s = [s - 0.1 for s in timeit.repeat(wait, number=1, repeat=3 * REPEATS)]
        row("`wait_for_fixation`, beyond its `hold_s`", over_s)


def read_outlets(gaps):
    pylsl = lsl.load()
    names = ("gazed.fast", "gazed.smooth", "gazed.raw")
    inlets = [pylsl.StreamInlet(pylsl.resolve_byprop("name", n)[0], as_numpy=True) for n in names]
    seq, last = inlets[0].info().get_channel_labels().index("seq"), None
    while True:
        time.sleep(0.05)
        fast, *_ = (inlet.pull_chunk(max_samples=20_000)[0] for inlet in inlets)
        if len(fast):
            numbers = np.asarray(fast)[:, seq]
            gaps[0] += len(numbers)
            gaps[1] += int((np.diff(numbers, prepend=last or numbers[0] - 1) - 1).sum())
            last = numbers[-1]


def sustained(folder):
    port, counts = folder / "jazz", SPAWN.RawArray("q", 2)
    source = {"device": "jazz-novo", "port": port, "rate_hz": SUSTAINED_HZ}
    sections = {"lsl": {"outlets": True}, "console": {"address": f"127.0.0.1:{free_port()}"}}
    with (
        sender(JazzSender, port, SUSTAINED_HZ) as eye,
        Daemon(folder, source, **sections) as daemon,
    ):
        assert daemon.calibrate(eye.look_at)["accepted"]
        with process(read_outlets, counts), gazed.Client(daemon.control, topic=None) as tracker:
            until(lambda: counts[0])
            path, messages = (
                tracker.record()["recording"],
                tracker.subscribe("gaze.", "eye.", "event."),
            )
            frames, used_s, started = [], cpu_s(daemon.process.pid), now()
            while now() < started + SUSTAINED_S:
                time.sleep(0.05)
                frames += iter(messages.next_frame, None)
            share = (cpu_s(daemon.process.pid) - used_s) / (now() - started)
            tracker.record(False)
            lost = sum(tracker.status()["source"]["losses"].values()) + counts[1]
    seq = [gazed.client.wire.parse_gaze(f).seq for f in frames if f.startswith(b"gaze.fast")]
    (raw,), _ = pyxdf.load_xdf(path, select_streams=[{"name": "gazed.raw"}])
    lost += np.ptp(seq) + 1 - len(seq) + max(0, len(seq) - len(raw["time_stamps"]))
    print(
        f"| {len(seq) / SUSTAINED_S:,.0f} samples a second to ZeroMQ, LSL and the disk "
        f"| {lost} lost | {share:.0%} of a core |"
    )


def cpu_s(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def main():
    print("| What | Measured | Beside |\n|---|--:|---|")
    for part in (waits, trials, sustained):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))


if __name__ == "__main__":
    main()
