"""Calibration through the real daemon."""

import json

import numpy as np
import pytest

from gazed import Client
from gazed.client import Refused
from simulation.rig import GRID, PATIENCE_S, Daemon, Jazz, Stimulus, gazed, until
from simulation.virtual import VirtualDaemon


def near(x, y, tolerance=0.012):
    return pytest.approx((x, y), abs=tolerance)


def seen(daemon, jazz, x=0.3, y=0.7):
    gaze = daemon.gaze_at(x, y, jazz.look_at)
    return gaze.x, gaze.y


@pytest.fixture
def jazz(tmp_path):
    with Jazz(tmp_path) as jazz:
        yield jazz


def test_serial_bytes_and_lsl_markers_give_calibrated_gaze(tmp_path, jazz):
    stimulus = Stimulus()
    with Daemon(tmp_path, jazz.source, lsl={"markers": stimulus.name}) as daemon:
        until(lambda: daemon.client.status()["markers"]["connected"])
        assert daemon.client.latest(PATIENCE_S)[2:5] == (None, None, "uncalibrated")
        messages = daemon.client.subscribe("calibration.result", "calibration.validation")
        with Client(daemon.control, "gaze.fast") as fast:
            # The markers come long after their targets, and `validate` does not wait for the fit.
            shown = [(x, y, daemon.fixate(x, y, jazz.look_at, 0.12)[0] - 0.16) for x, y in GRID * 2]
            for cmd, targets in (("calibrate", shown[:9]), ("validate", shown[9:])):
                stimulus.mark(cmd)
                for x, y, onset in targets:
                    stimulus.mark("target", onset - daemon.client.clock_offset_s, x=x, y=y)
                stimulus.mark("finish")
            result, validation = (messages.get(PATIENCE_S)[1] for _ in range(2))
            assert seen(daemon, jazz) == near(0.3, 0.7)
            gaze = fast.drain()
        assert daemon.client.status()["frozen"]
    assert result["accepted"]
    assert (validation["mapper"], validation["accuracy_deg"] < 0.3) == (result["mapper"], True)
    assert set(np.diff([each.seq for each in gaze])) == {1}
    assert np.diff([each.t for each in gaze]).min() > 0
    assert [gaze[0].mapper, gaze[-1].mapper] == [None, result["mapper"]]


def test_good_bad_good_then_swaps_and_a_new_participant(tmp_path, jazz):
    with Daemon(tmp_path, jazz.source) as daemon:
        tracker = daemon.client
        good, staring = daemon.calibrate(jazz.look_at), daemon.calibrate(points=GRID[::2])
        assert (good["accepted"], staring["accepted"], bool(staring["reasons"])) == (
            True,
            False,
            True,
        )
        assert tracker.status()["mapper"] == good["mapper"]
        assert seen(daemon, jazz) == near(0.3, 0.7)

        tracker.use(id=good["mapper"])
        linear = tracker.use(mapper="linear")
        assert daemon.gaze_at(0.3, 0.7, jazz.look_at).mapper == linear["mapper"]
        with pytest.raises(Refused, match=r"cubic fit was refused.*with the id"):
            tracker.use(mapper="cubic")
        listed = tracker.mappers()["mappers"]
        assert [each["active"] for each in listed] == [False, False, True, False]

        tracker.participant("second")
        assert daemon.next_gaze(tracker.now()).state == "uncalibrated"
        with pytest.raises(Refused, match="no collected samples"):
            tracker.use(mapper="linear")
    folder = tmp_path / "state/calibrations"
    for attempt in (good, staring):
        assert json.loads((folder / f"{attempt['mapper']}.json").read_text())["version"] == 2
        assert (folder / f"{attempt['mapper']}.csv").stat().st_size > 10_000
    assert {path.stat().st_mode & Daemon.OTHERS for path in folder.iterdir()} == {0}


def test_one_spoilt_target_is_named_and_redone_alone(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    daemon.look(0.5, 0.5, 0.1)
    daemon.ask("calibrate")
    for place in GRID:
        daemon.fixate("target", *place, instead=(0.2, 0.3) if place == (0.9, 0.5) else None)
    assert daemon.ask("finish", wait=True)["redo"] == [[0.9, 0.5]]
    daemon.ask("discard", x=0.9, y=0.5)
    daemon.fixate("target", 0.9, 0.5)
    result = daemon.ask("finish", wait=True)
    assert (result["accepted"], result["redo"], len(result["targets"])) == (True, [], 9)
    assert {each["state"] for each in daemon.ask("report")["targets"]} == {"good"}


def test_anchors_follow_a_slip_ignore_a_glance_and_can_be_undone(tmp_path, jazz):
    with Daemon(tmp_path, jazz.source) as daemon:
        tracker = daemon.client
        daemon.calibrate(jazz.look_at)
        assert not tracker.anchor(0.5, 0.5, *daemon.fixate(0.9, 0.1, jazz.look_at))["applied"]
        assert seen(daemon, jazz) == near(0.3, 0.7)

        jazz.shift = (250, -200)
        before = tracker.status()["mapper"]
        assert not tracker.check(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))["passed"]
        assert tracker.status()["mapper"] == before
        for _ in range(2):
            tracker.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))
        assert seen(daemon, jazz) == near(0.3, 0.7, 0.03)
        tracker.use(mapper="quadratic")
        assert seen(daemon, jazz) == near(0.3, 0.7, 0.03)

        latest = tracker.status()["mapper"]
        tracker.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5, jazz.look_at))
        assert tracker.undo()["mapper"] == tracker.status()["mapper"] == latest
        for _ in range(2):
            tracker.undo()
        assert tracker.mappers()["mappers"][-1]["kind"] == "quadratic"
        assert seen(daemon, jazz) != near(0.3, 0.7, 0.05)


def test_an_old_experiments_markers_become_commands(tmp_path):
    stimulus = Stimulus(kind="float32")
    commands = {"1": {"cmd": "calibrate"}, "2": {"cmd": "finish"}}
    with Daemon(tmp_path, lsl={"markers": stimulus.name, "commands": commands}) as daemon:
        messages = daemon.client.subscribe("marker", "command.error")
        for value in (7.5, 1, 2):
            stimulus.wait().push(value)
        told = [messages.get(PATIENCE_S)[1] for _ in range(4)]
    assert [each["text"] for each in told if "text" in each] == ["7.5", "1", "2"]
    assert "No target arrived" in told[-1]["error"]


def test_cancel_stops_a_finish_that_is_waiting(tmp_path):
    with Daemon(tmp_path) as daemon:
        tracker = daemon.client
        tracker.calibrate()
        tracker.target(0.5, 0.5, start=tracker.now(), end=tracker.now() + 55)
        results = tracker.subscribe("calibration.result")
        tracker.finish(wait=False)
        tracker.cancel()
        assert tracker.status()["collecting"] is None
        assert "cancelled" in results.get(PATIENCE_S)[1]["reasons"][0]
        assert tracker.report()["result"] is None
        with pytest.raises(Refused, match="LSL clock"):
            tracker.calibrate()
            tracker.target(0.5, 0.5, t=1.8e9)


def test_exports_follow_what_the_operator_did(tmp_path):
    with Daemon(tmp_path, calibration={"window_ms": [160, 5000]}) as daemon:
        tracker = daemon.client
        tracker.participant("p1", "task")
        path = tracker.record()["recording"]
        tracker.calibrate()
        for x, y in [(0.3, 0.3), *GRID]:
            tracker.target(x, y)
            daemon.next_gaze(tracker.now() + 0.3)
            tracker.hide()
            daemon.fixate(0.5, 0.5, seconds=0)
        tracker.discard(0.3, 0.3)
        result = tracker.finish()
        tracker.use(mapper="linear")
        tracker.use(id=result["mapper"])
        tracker.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5))
    done = gazed("export", path, "--bids", tmp_path / "bids", "--events", tmp_path / "events.csv")
    assert done.returncode == 0, done.stderr
    sidecar = json.loads(next(tmp_path.glob("bids/**/*physio.json")).read_text())
    assert (sidecar["CalibrationType"], sidecar["CalibrationCount"]) == ("9 points, auto", 1)
    assert sidecar["AverageCalibrationError"] == result["error_deg"]
    assert (tmp_path / "events.csv").read_text().count("calibration,discarded,0.3,0.3") == 1
    refit = json.loads(gazed("fit", path, "--json", "--output", tmp_path).stdout)["result"]
    assert refit["error_deg"] == pytest.approx(result["error_deg"])
