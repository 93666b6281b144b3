"""Signals, systemd's socket, access and arrivals."""

import json
import logging
import signal
import socket

import numpy as np
import pytest
import pyxdf
import zmq

from gazed import Client
from gazed.analysis.people import people
from gazed.client import NoAnswer
from gazed.daemon import arrivals, problems
from gazed.formats.recording import Recording
from simulation.rig import GRID, PATIENCE_S, Daemon, Stimulus, free_port, gazed, until
from simulation.virtual import VirtualDaemon


def test_reload_keeps_every_sample_and_refuses_a_bad_file(tmp_path):
    with Daemon(tmp_path) as daemon, Client(daemon.control, "gaze.fast") as fast:

        def reload(**sections):
            daemon.configure(**sections)
            daemon.process.send_signal(signal.SIGHUP)

        reload(calibration={"window_ms": [100, 200]}, source={"rate_hz": 500})
        (needs,) = until(lambda: daemon.client.status()["problems"])
        assert needs == "Restart gazed to apply the change to [source] rate_hz."
        reload(calibration={"windows_ms": [1, 2]})
        until(lambda: "old configuration stays" in daemon.client.status()["problems"][0])
        assert daemon.client.status()["window_ms"] == [100, 200]
        times = [gaze.t for gaze in fast.drain()]
    assert np.diff(times) == pytest.approx(0.001)


def test_systemd_hears_of_each_stage_and_sigterm_finishes_the_recording(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE_S)

        def hear(start):
            return until(lambda: (text := systemd.recv(4096).decode()).startswith(start) and text)

        with Daemon(tmp_path, env={"NOTIFY_SOCKET": address}) as daemon:
            path = daemon.client.record()["recording"]
            hear("READY=1")
            assert "STATUS=simulated at" in hear("WATCHDOG=1")
            daemon.process.send_signal(signal.SIGHUP)
            assert "MONOTONIC_USEC=" in hear("RELOADING=1")
            hear("READY=1")
        hear("STOPPING=1")
    assert daemon.process.returncode == 0
    assert all("footer" in stream for stream in pyxdf.load_xdf(path)[0])


@pytest.mark.parametrize("reloaded", [{}, {"markers": "another"}])
def test_markers_and_a_reload_during_the_stop_do_not_spoil_it(tmp_path, reloaded):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        until(lambda: daemon.client.status()["markers"]["connected"])
        daemon.configure(lsl=reloaded)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.process.terminate()

        def stopped():
            stimulus.outlet.push_chunk([["trial"], ['{"cmd": "finish"}']] * 200)
            return daemon.process.poll() is not None

        until(stopped)
    assert daemon.process.returncode == 0


def test_each_participant_gets_a_file_and_no_marker_or_sample_falls_between(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        stimulus.wait().mark("participant", label="ann")
        stimulus.mark("record")
        stimulus.push("for ann")
        first = until(lambda: daemon.client.status()["recording"])
        stimulus.mark("participant", label="../bob")
        stimulus.push("for bob")
        second = until(lambda: (path := daemon.client.status()["recording"]) != first and path)
        daemon.next_gaze(daemon.client.now())
        third = daemon.client.record(task="search")["recording"]
        daemon.client.mark("for bob_search")
        daemon.next_gaze(daemon.client.now())
    times = []
    for name, path in (("ann", first), ("bob", second), ("bob_search", third)):
        streams = {stream["info"]["name"][0]: stream for stream in pyxdf.load_xdf(path)[0]}
        assert f"/recordings/{name}_" in path
        assert f"for {name}" in str([stream["time_series"] for stream in streams.values()])
        times += list(streams["gazed.raw"]["time_stamps"])
    assert np.diff(times) == pytest.approx(0.001)


def test_no_file_holds_anything_of_another_person_or_task(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        tracker, mappers, paths = daemon.client, [], []
        mappers.append(daemon.calibrate(points=GRID[::2])["mapper"])
        stimulus.wait().mark("participant", label="ann", task="read")
        stimulus.mark("record")
        paths.append(until(lambda: tracker.status()["recording"]))
        mappers.append(daemon.calibrate(points=GRID[::2])["mapper"])
        for task in ("read", "search"):
            paths.append(tracker.participant("bob", task)["recording"])
            daemon.next_gaze(tracker.now())
    files = [Recording(path) for path in paths]
    whose = [[("ann", "read")], [("bob", "read")], [("bob", "search")]]
    assert [[(each.person.label, *each.tasks) for each in people(file)] for file in files] == whose
    assert [list(file.mapper_ids.values()) for file in files] == [mappers[1:], [], []]
    assert [len(file.about("calibration.result")) for file in files] == [1, 0, 0]


def test_a_marker_from_another_clock_is_kept_at_its_arrival_and_reported(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        news, before = daemon.client.subscribe("marker", "command.error"), daemon.client.now()
        stimulus.wait().push("trial", 1.8e9)
        (_, error), (_, marker) = news.get(PATIENCE_S), news.get(PATIENCE_S)
        assert "daemon's LSL clock" in error["error"]
        assert before < marker["t"] < daemon.client.now()
        assert (marker["text"], round(marker["stamp"])) == ("trial", 1.8e9)


def test_a_reloaded_screen_reaches_open_clients_and_makes_gaze_doubtful(tmp_path):
    with Daemon(tmp_path) as daemon:
        mapper = daemon.calibrate(points=GRID[::2])["mapper"]
        daemon.configure(screen={"distance_mm": 700})
        daemon.process.send_signal(signal.SIGHUP)
        until(lambda: daemon.client.screen.distance_mm == 700)
        assert daemon.client.status()["doubtful"]
        daemon.client.use(id=mapper)
        assert daemon.client.status()["doubtful"]


def test_a_replay_on_another_screen_is_reported(tmp_path):
    recorded = VirtualDaemon(tmp_path)
    recorded.look(0.5, 0.5, 1)
    source = {"device": "replay", "file": recorded.finish()}
    daemon = Daemon(tmp_path, source, screen={"distance_mm": 900}).start()
    try:
        assert "distance_mm=500" in daemon.client.status()["problems"][0]
    finally:
        daemon.stop()


def test_with_keys_only_their_holders_get_in(tmp_path):
    for folder in ("keys", "other"):
        assert gazed("keys", tmp_path / folder).returncode == 0
    assert "already has keys" in gazed("keys", tmp_path / "keys").stderr
    stranger = tmp_path / "other/for-client"
    (stranger / "daemon.key").write_bytes((tmp_path / "keys/daemon.key").read_bytes())
    sections = {"zmq": {"keys": "keys"}, "console": {"address": f"127.0.0.1:{free_port()}"}}
    with Daemon(tmp_path, keys=tmp_path / "keys/for-client", **sections) as daemon:
        assert daemon.client.latest(PATIENCE_S).state == "uncalibrated"
        for keys in (None, stranger):
            with pytest.raises(NoAnswer, match="keys"):
                Client(daemon.control, timeout_s=0.5, keys=keys)
        with zmq.Context.instance().socket(zmq.SUB) as listener:
            listener.subscribe("")
            listener.connect(daemon.publish)
            assert not listener.poll(300)
            listener.close(0)
    assert "console process" not in daemon.log


def test_a_request_of_several_frames_is_answered(tmp_path):
    with Daemon(tmp_path) as daemon, zmq.Context.instance().socket(zmq.REQ) as line:
        line.connect(daemon.control)
        for frames in ([b""], [b"a", b"", b"b"]):
            line.send_multipart(frames)
            assert line.poll(1000 * PATIENCE_S)
            assert json.loads(line.recv())["ok"] is False


def test_the_rate_limit_allows_a_burst_and_then_its_rate(monkeypatch):
    monkeypatch.setattr(arrivals, "now", lambda: t)
    t = 0.0
    limit = arrivals.RateLimit()
    assert sum(limit.allows() for _ in range(2 * arrivals.BURST)) == arrivals.BURST
    t = 1.0
    assert sum(limit.allows() for _ in range(arrivals.BURST)) == arrivals.PER_SECOND


def test_a_repeating_fault_does_not_flood_the_log(monkeypatch, caplog):
    monkeypatch.setattr(problems, "now", lambda: t)
    caplog.handler.addFilter(throttle := problems.Throttle())
    under = problems.Problems()
    with caplog.at_level(logging.WARNING):
        for t in np.arange(0, 61, 0.25):
            under.set("source", f"Broken at {t}.")
    caplog.handler.removeFilter(throttle)
    assert len(caplog.messages) <= 2 * problems.LINES_PER_QUIET
    assert "236 like it were not logged" in caplog.messages[problems.LINES_PER_QUIET]
