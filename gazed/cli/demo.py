"""`gazed demo`: the real daemon with a simulated participant, calibrated over LSL markers."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from gazed import lsl
from gazed.calibration.layouts import layout
from gazed.cli.describe import describe_result, describe_validation
from gazed.client import Client, NoAnswer
from gazed.errors import GazedError
from gazed.protocol.results import Result, Validation

TARGET_S = 0.65
WINDOW_MS = [370, 630]
VALIDATION = [(0.3, 0.3), (0.7, 0.7), (0.7, 0.3)]
PATIENCE_S = 30.0
LINE_WIDTH = 60

CONFIG = """\
source = {{device = "simulated", blinks_per_minute = 4}}
screen = {{size_mm = [370, 295], size_px = [1280, 1024], distance_mm = 500}}
calibration = {{window_ms = {window_ms}}}
zmq = {{control = "tcp://127.0.0.1:{control}", publish = "tcp://127.0.0.1:{publish}"}}
lsl = {{markers = "{markers}"}}
storage = {{directory = "state"}}
console = {{address = "127.0.0.1:{console}"}}
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--exit", action="store_true", help="stop after the calibration")


def run(arguments: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = f"gazed-demo-{os.getpid()}"
    with _daemon(name) as tracker:
        mark = _marker_sender(name, tracker)
        print(f"Daemon:  {tracker.address}\nConsole: {tracker.status()['console']}\n")
        told = _present(tracker, mark, "calibrate", layout(9), "calibration.result")
        result = msgspec.convert(told, Result)
        print(describe_result(result), end="\n\n")
        if not result.accepted:
            return 1
        told = _present(tracker, mark, "validate", VALIDATION, "calibration.validation")
        print(describe_validation(msgspec.convert(told, Validation)), end="\n\n")
        tracker.freeze(False)
        if not arguments.exit:
            _stream(tracker)
    return 0


@contextmanager
def _daemon(markers: str) -> Iterator[Client]:
    ports = {"control": _port(5570), "publish": _port(5571), "console": _port(5572)}
    with tempfile.TemporaryDirectory(prefix="gazed-demo-") as folder:
        config = Path(folder, "demo.toml")
        config.write_text(CONFIG.format(window_ms=WINDOW_MS, markers=markers, **ports))
        command = [sys.executable, "-P", "-m", "gazed", "run", str(config)]
        daemon = subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace")

        def end() -> str:
            """The log. It ends once the daemon's children have, and have let go of the folder."""
            daemon.terminate()
            return daemon.communicate()[1]

        try:
            with Client(f"tcp://127.0.0.1:{ports['control']}", timeout_s=PATIENCE_S) as tracker:
                yield tracker
        except NoAnswer as error:
            raise GazedError(f"The daemon did not answer. It said: {end()}") from error
        finally:
            if daemon.returncode is None:
                end()


def _port(usual: int) -> int:
    """The usual port, so that clients find the demo, unless a real daemon has it."""
    try:
        probe = socket.create_server(("127.0.0.1", usual))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def _marker_sender(name: str, tracker: Client) -> Callable[..., object]:
    try:
        pylsl = lsl.load()
    except lsl.Unavailable as error:
        print(f"{error}\nThe demo sends its commands over ZeroMQ instead.\n")
        return tracker.request
    outlet = lsl.open_outlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    # A marker that comes before the clocks are compared is held up, and the eye would be late.
    deadline = time.monotonic() + PATIENCE_S
    while not tracker.status()["markers"]["connected"]:
        if time.monotonic() > deadline:
            raise GazedError("The daemon did not find the demo's LSL markers. Check the firewall.")
        time.sleep(0.05)
    return lambda cmd, **keys: outlet.push_sample([json.dumps({"cmd": cmd, **keys})])


def _present(
    tracker: Client,
    mark: Callable[..., object],
    cmd: str,
    points: list[tuple[float, float]],
    outcome: str,
) -> dict[str, Any]:
    messages = tracker.subscribe(outcome, "command.error")
    mark(cmd)
    for number, (x, y) in enumerate(points, 1):
        mark("target", x=x, y=y)
        _progress(f"{cmd}: target {number} of {len(points)} at ({x:.2f}, {y:.2f})")
        time.sleep(TARGET_S)
    mark("finish")
    _progress("")
    topic, body = messages.get(PATIENCE_S)
    if topic == "command.error":
        raise GazedError(body["error"])
    return body


def _stream(tracker: Client) -> None:
    print("Gaze is streaming. Open the console, or try `gazed watch`. Ctrl-C stops.", flush=True)
    try:
        while True:
            time.sleep(0.1 if sys.stdout.isatty() else 1.0)
            gaze = tracker.latest()
            _progress(gaze.state if gaze.x is None else f"gaze at ({gaze.x:.3f}, {gaze.y:.3f})")
            if gaze.state == "lost":
                tracker.status()  # Ends the demo if the daemon has gone.
    except KeyboardInterrupt:
        _progress("")


def _progress(line: str) -> None:
    if sys.stdout.isatty():
        print(f"\r{line:{LINE_WIDTH}}\r", end="", flush=True)
    elif line:
        print(line, flush=True)
