"""Past each limit a refusal comes, from a daemon that may not grow by more than 200 MB."""

import json
import resource
from collections import Counter
from pathlib import Path

import pytest
import zmq

from gazed.calibration.collection import MAX_TARGETS
from gazed.client import Refused
from gazed.daemon.arrivals import BURST
from simulation.rig import PATIENCE_S, Daemon, Stimulus, until

ROOM_BYTES = 200 << 20
CPU_S = 60


@pytest.fixture
def daemon(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        daemon.stimulus = stimulus.wait()
        until(lambda: daemon.client.status()["markers"]["connected"])
        pid = daemon.process.pid
        data_bytes = int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * resource.getpagesize()
        resource.prlimit(pid, resource.RLIMIT_DATA, (data_bytes + ROOM_BYTES,) * 2)
        resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_S,) * 2)
        yield daemon
        assert daemon.next_gaze(daemon.client.now(), "uncalibrated")


def replies(daemon, messages):
    """Sends them all without waiting, and returns the errors by their first words."""
    with zmq.Context.instance().socket(zmq.DEALER) as line:
        line.rcvtimeo, line.sndhwm, line.rcvhwm = 1000 * PATIENCE_S, 0, 0
        line.connect(daemon.control)
        for message in messages:
            line.send_multipart([b"", message])
        answers = [json.loads(line.recv_multipart()[-1]) for _ in messages]
    return Counter(" ".join(answer.get("error", "ok").split()[:4]) for answer in answers)


def test_size_and_nesting(daemon):
    deep = b'{"cmd": "status", "a": ' + b"[" * 8000 + b"]" * 8000 + b"}"
    errors = replies(daemon, [b"x" * 4_000_000] * 20 + [deep] * 200 + [b"", b"\xff"])
    assert "ok" not in errors
    assert errors["A command may have"] == 20


def test_rate_of_requests(daemon):
    assert replies(daemon, [b'{"cmd": "report"}'] * 5000) == {"ok": 5000}
    until(lambda: replies(daemon, [b'{"cmd": "report"}'] * BURST)["Requests may come at"])
    until(lambda: replies(daemon, [b'{"cmd": "report"}'] * 5)["ok"] == 5)


def test_rate_of_markers(daemon):
    def flood():
        daemon.stimulus.outlet.push_chunk([["x" * 100]] * 5000)
        return "being dropped" in daemon.log

    until(flood)


def test_targets_and_history(daemon):
    tracker = daemon.client
    tracker.calibrate()
    start = tracker.now()
    with pytest.raises(Refused, match="keeps 300 s"):
        tracker.target(0.5, 0.5, start=start - 400, end=start - 399)
    with pytest.raises(Refused, match="1000000 samples"):
        for n in range(MAX_TARGETS):
            tracker.target(n / MAX_TARGETS, 0.5, start=start, end=start + 59)
    tracker.calibrate()
    with pytest.raises(Refused, match=f"{MAX_TARGETS} targets"):
        for n in range(MAX_TARGETS + 1):
            tracker.target(0.5, 0.5, start=start + n / 1000, end=start + 0.5)
