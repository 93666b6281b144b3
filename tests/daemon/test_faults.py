"""In each fault, gaze is right or marked as not valid, the cause is named, and all recovers."""

import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import zmq

from gazed import Client
from gazed.client import Refused
from simulation.rig import (
    GRID,
    PATIENCE_S,
    Daemon,
    Jazz,
    Stimulus,
    free_port,
    gazed,
    is_served,
    jazz_packet,
    until,
)


@pytest.fixture
def jazz(tmp_path):
    with Jazz(tmp_path) as jazz:
        yield jazz


@pytest.fixture
def daemon(tmp_path, jazz):
    """Calibrated, on five points."""
    with Daemon(tmp_path, jazz.source) as daemon:
        assert daemon.calibrate(jazz.look_at, GRID[::2])["accepted"]
        yield daemon


def problem(daemon, words):
    return until(lambda: words in " ".join(daemon.client.status()["problems"]), words)


def state_on_target(daemon, jazz):
    gaze = daemon.gaze_at(0.5, 0.5, jazz.look_at)
    assert (gaze.x, gaze.y) == pytest.approx((0.5, 0.5), abs=0.02)
    return gaze.state


def replug(daemon, jazz):
    jazz.unplug()
    problem(daemon, str(daemon.sections["source"]["port"]))
    assert daemon.next_gaze(daemon.client.now(), "lost").x is None
    with pytest.raises(Refused, match="not sending samples"):
        daemon.client.calibrate()
    jazz.plug()
    until(lambda: not daemon.client.status()["source"]["problem"])


def test_cable_pulled_and_replaced(daemon, jazz):
    replug(daemon, jazz)
    assert state_on_target(daemon, jazz) == "doubtful"
    assert daemon.client.check(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))["passed"]
    assert state_on_target(daemon, jazz) == "ok"

    jazz.shift = (-700, 600)
    replug(daemon, jazz)
    assert not daemon.client.check(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))["passed"]
    assert daemon.client.status()["doubtful"]
    daemon.client.anchor(0.4, 0.5, *daemon.fixate(0.4, 0.5, jazz.look_at))
    assert state_on_target(daemon, jazz) == "doubtful"
    daemon.client.anchor(0.6, 0.5, *daemon.fixate(0.6, 0.5, jazz.look_at))
    assert state_on_target(daemon, jazz) == "ok"


def test_cable_pulled_during_a_calibration(tmp_path, jazz):
    with Daemon(tmp_path, jazz.source) as daemon:
        daemon.client.calibrate()
        daemon.present(GRID[:2], jazz.look_at)
        jazz.shift = (400, 400)
        replug(daemon, jazz)
        daemon.present(GRID[2:], jazz.look_at)
        assert "shifted" in daemon.client.finish()["notes"][0]
        assert state_on_target(daemon, jazz) == "ok"


def test_source_stalls(daemon, jazz):
    jazz.paused = True
    problem(daemon, "silent")
    assert daemon.next_gaze(daemon.client.now()).state == "lost"
    resumed, jazz.paused = daemon.client.now(), False
    assert state_on_target(daemon, jazz) == "ok"
    gaze = daemon.client.drain()
    after = gaze[max(n for n, each in enumerate(gaze) if each.state == "lost") + 1]
    assert after.t > resumed - 0.02


def test_the_first_lost_of_a_silence_overtakes_no_sample_that_is_held_up(daemon, jazz):
    with Client(daemon.control, "gaze.fast") as fast:
        seen = until(fast.drain)
        jazz.paused = True
        until(lambda: seen.extend(fast.drain()) or seen[-1].state == "lost")
    last = max(n for n, gaze in enumerate(seen) if gaze.state != "lost")
    assert 0 < seen[last + 1].t - seen[last].t < 1e-5


def test_source_sends_only_noise(daemon, jazz):
    jazz.paused, noise = True, random.Random(0)
    until(lambda: jazz.write(noise.randbytes(300)) or "nothing usable" in daemon.log)
    assert daemon.next_gaze(daemon.client.now()).state == "lost"
    assert daemon.client.status()["source"]["losses"]["corrupt_stretches"]
    jazz.paused = False
    until(lambda: daemon.client.status()["source"]["connected"])
    assert state_on_target(daemon, jazz) == "doubtful"


def test_source_floods(daemon, jazz):
    jazz.paused = True
    flood = b"".join(jazz_packet((2080, 2072), (2080, 2072), n) for n in range(70))
    until(
        lambda: (
            jazz.write(flood)
            or (daemon.client.status()["source"]["problem"] and "far more" in daemon.log)
        )
    )
    times = [gaze.t for gaze in daemon.client.drain()]
    assert np.diff(times).min() > 0
    assert times[-1] < daemon.client.now()
    jazz.paused = False
    until(lambda: not daemon.client.status()["source"]["problem"])
    assert state_on_target(daemon, jazz) in ("ok", "doubtful")


def test_process_paused_for_five_seconds(daemon, jazz):
    with Client(daemon.control, "gaze.fast") as fast:
        daemon.fixate(0.1, 0.5, jazz.look_at)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(5)  # the fault itself
        assert fast.latest().state == "lost"
        moved = fast.now()
        jazz.look_at(0.5, 0.5)
        daemon.process.send_signal(signal.SIGCONT)
        assert state_on_target(daemon, jazz) in ("ok", "doubtful")
        gaze = [each for each in fast.drain() if each.x is not None and each.t > moved - 5]
    assert np.diff([each.t for each in gaze]).min() > 0
    assert all((each.x > 0.3) == (each.t > moved) for each in gaze if abs(each.t - moved) > 0.5)
    assert daemon.client.status()["source"]["losses"]["samples"] > 1000


@pytest.mark.parametrize("source_id", ["", "same"])
def test_marker_sender_restarts_or_is_left_over(tmp_path, source_id):
    first = Stimulus(source_id=source_id)
    name = first.name
    with Daemon(tmp_path, lsl={"markers": name}) as daemon:
        markers = daemon.client.subscribe("marker")
        first.wait().push(b"caf\xe9")
        assert markers.get(PATIENCE_S)[1]["text"] == r"caf\xe9"
        del first
        until(lambda: not daemon.client.status()["markers"]["connected"])
        assert name in daemon.client.calibrate()["warning"]
        senders = [Stimulus(name, source_id=source_id).wait() for _ in range(2)]
        for sender in senders:
            sender.push("again")
            assert markers.get(PATIENCE_S)[1]["text"] == "again"
        problem(daemon, "2 LSL streams")


def test_markers_broken_or_missing_their_start_or_finish(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        errors = daemon.client.subscribe("command.error")
        stimulus.wait().push("{'cmd': 'calibrate'}")
        stimulus.push('{"trial": {"cmd": "their own"}}')
        for cmd in ("target", "calibrate", "target", "calibrate"):
            stimulus.mark(cmd, x=0.5, y=0.5)
        for words in ("JSON object", "Send `calibrate`", "had no `finish`"):
            assert words in errors.get(PATIENCE_S)[1]["error"]


def test_worker_and_console_killed(tmp_path, jazz):
    port = free_port()
    with Daemon(tmp_path, jazz.source, console={"address": f"127.0.0.1:{port}"}) as daemon:
        daemon.calibrate(jazz.look_at, GRID[::2])
        until(lambda: is_served(port))
        killed = daemon.children()
        for pid in killed.values():
            os.kill(pid, signal.SIGKILL)
        assert daemon.client.use(mapper="linear")["accepted"]
        until(lambda: daemon.children().get("console") not in (None, killed["console"]))
        until(lambda: is_served(port))
    assert "worker process ended" in daemon.log
    assert "console process ended" in daemon.log


def test_a_subscriber_that_never_reads_affects_no_other(tmp_path):
    source = {"device": "simulated", "rate_hz": 10_000}
    with Daemon(tmp_path, source) as daemon, zmq.Context.instance().socket(zmq.SUB) as stuck:
        stuck.rcvhwm, stuck.rcvbuf, stuck.linger = 1, 1024, 0
        stuck.subscribe("")
        stuck.connect(daemon.publish)
        gaze = []
        until(lambda: gaze.extend(daemon.client.drain()) or len(gaze) > 2000)
    assert set(np.diff([each.seq for each in gaze])) == {1}


def test_storage_that_cannot_be_written(tmp_path, jazz):
    (tmp_path / "state").write_text("a file where the folder should be")
    with Daemon(tmp_path, jazz.source) as daemon:
        result = daemon.calibrate(jazz.look_at, GRID[::2])
        assert (result["accepted"], "Cannot store" in result["notes"][-1]) == (True, True)
        with pytest.raises(Refused, match="Cannot start a recording"):
            daemon.client.record()
        problem(daemon, "Cannot store")
        (tmp_path / "state").unlink()
        daemon.client.use(mapper="linear")
        assert daemon.client.status()["problems"] == []


def test_truncated_and_foreign_calibration_files(daemon, jazz):
    folder = daemon.folder / "state/calibrations"
    text = (folder / f"{daemon.client.status()['mapper']}.json").read_text()
    shutil.copy(next(folder.glob("*.json")), daemon.folder / "outside.json")
    for name, content, words in [
        ("cut", text[:200], "damaged"),
        ("foreign", '{"version": 1}', "not a calibration"),
        ("newer", json.dumps(json.loads(text) | {"version": 99}), "Upgrade"),
        ("other", json.dumps(json.loads(text) | {"device": "webcam"}), "made for webcam"),
        ("hollow", json.dumps(json.loads(text) | {"calibration": {}}), "damaged"),
        ("../../outside", None, "not a mapper's id"),
        ("absent", None, "no mapper 'absent'"),
    ]:
        if content:
            (folder / f"{name}.json").write_text(content)
        with pytest.raises(Refused, match=words):
            daemon.client.use(id=name)
    assert state_on_target(daemon, jazz) == "ok"


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_crash_leaves_no_child_and_subscribers_carry_on_after_the_restart(daemon, jazz):
    subscriber, mapper = daemon.client, daemon.client.status()["mapper"]
    first = subscriber.record(task="reading")["recording"]
    (running,) = (daemon.folder / "state/active").glob("*.running")

    def is_noted():
        noted = json.loads(running.read_text())
        return noted["recording"] and noted["session"].get("task")

    until(is_noted)
    children = daemon.children()
    daemon.process.kill()
    until(lambda: not any(map(alive, children.values())))
    # Wine's server closes a dead process's sockets in its own time.
    for address in (daemon.control, daemon.publish):
        port = int(address.rpartition(":")[2])
        until(lambda port=port: not is_served(port))
    daemon.start()
    until(lambda: subscriber.latest().state == "doubtful")
    subscriber.close()
    status = daemon.client.status()
    assert (status["mapper"], status["participant"]["task"]) == (mapper, "reading")
    assert status["recording"] not in (None, first)
    assert daemon.client.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))["applied"]
    assert state_on_target(daemon, jazz) == "ok"


def test_a_second_daemon_is_refused(tmp_path):
    with Daemon(tmp_path) as daemon:
        second = gazed("run", daemon.config)
    assert (second.returncode, "already in use" in second.stderr) == (1, True)
    assert second.stderr.count("\n") == 1
