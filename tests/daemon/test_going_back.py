"""Redos, cancels and rollbacks: the refit of the daemon's recording must go the same way."""

from pathlib import Path

import numpy as np
import pytest

from gazed.client import Refused
from gazed.export.timeline import experiment_events, results, swaps
from gazed.refit.recording import Refitted
from gazed.storage.recording import Recording
from tests.rig import GRID, PATIENCE_S, QUICK_PARTICIPANT, Daemon, Stimulus

STEADY = QUICK_PARTICIPANT | {"drift_deg_per_minute": 0}


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path, STEADY) as daemon:
        daemon.client.record()
        yield daemon


def refitted_at(daemon, x, y):
    """Ends the recording. Returns it refitted, and its median gaze while the eye is on a point."""
    start, end = daemon.fixate(x, y)
    refit = Refitted(daemon.client.record(False)["recording"])
    rows = np.vstack([np.c_[block["t"], block["x"], block["y"]] for block in refit.blocks()])
    return refit, np.median(rows[(start < rows[:, 0]) & (rows[:, 0] < end), 1:], axis=0)


def redo_looking_elsewhere(daemon):
    daemon.client.discard(0.9, 0.9)
    start, end = daemon.fixate(0.8, 0.8)
    daemon.client.target(0.9, 0.9, start=start, end=end)


def test_a_cancelled_redo_changes_nothing(daemon):
    tracker, first = daemon.client, daemon.calibrate()
    redo_looking_elsewhere(daemon)
    tracker.cancel()
    assert [each["state"] for each in tracker.report()["targets"]] == ["good"] * len(GRID)
    refit, _ = refitted_at(daemon, 0.5, 0.5)
    (result,) = results(refit)
    assert result["error_deg"] == pytest.approx(first["error_deg"])
    windows = [row for row in experiment_events(refit) if row.kind == "calibration"]
    assert [row.text for row in windows] == [None] * len(GRID) + ["cancelled"]
    tracker.discard(0.1, 0.1)
    daemon.present([(0.1, 0.1)])
    assert tracker.finish()["redo"] == []


def test_a_redo_is_a_calibration_of_its_own_that_can_be_gone_back_on(daemon):
    tracker, first = daemon.client, daemon.calibrate()
    tracker.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5))
    redo_looking_elsewhere(daemon)
    second = tracker.finish()
    assert "Anchors from before the redo do not carry over." in second["notes"]
    tracker.use(id=first["mapper"])
    refit, gaze = refitted_at(daemon, 0.85, 0.85)
    errors = [result["error_deg"] for result in results(refit)]
    assert errors == pytest.approx([first["error_deg"], second["error_deg"]])
    assert list(swaps(refit))[-1][1] == "refit-1"
    assert gaze == pytest.approx((0.85, 0.85), abs=0.015)


@pytest.mark.parametrize(("back_to", "x"), [(0, 0.5), (2, 0.535)])
def test_after_use_only_the_anchors_of_that_mapper_count(daemon, back_to, x):
    mappers = [daemon.calibrate()["mapper"]]
    for claimed in (0.535, 0.535, 0.52):
        mappers.append(daemon.client.anchor(claimed, 0.5, *daemon.fixate(0.5, 0.5))["mapper"])
    daemon.client.use(id=mappers[back_to])
    assert refitted_at(daemon, 0.5, 0.5)[1][0] == pytest.approx(x, abs=0.009)


def test_an_anchor_that_came_back_with_use_can_be_undone(daemon):
    daemon.calibrate()
    made = [daemon.client.anchor(0.535, 0.5, *daemon.fixate(0.5, 0.5))["mapper"] for _ in "ab"]
    daemon.client.use(id=made[0])
    daemon.client.undo()
    assert refitted_at(daemon, 0.5, 0.5)[1][0] == pytest.approx(0.5, abs=0.006)


def test_a_refused_calibration_that_use_rescued_is_the_one_refitted(daemon):
    daemon.calibrate()
    assert not daemon.calibrate(points=GRID[::2], mapper="cubic")["accepted"]
    rescued = daemon.client.use(mapper="linear")["mapper"]
    daemon.client.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5))
    daemon.client.use(id=rescued)
    assert list(swaps(refitted_at(daemon, 0.5, 0.5)[0]))[-1][1] == "refit-2"


def test_a_marker_behind_a_waiting_participant_is_in_that_persons_file(tmp_path):
    stimulus = Stimulus()
    with Daemon(tmp_path, lsl={"markers": stimulus.name}) as daemon:
        tracker = daemon.client
        tracker.participant("ann")
        first, news = tracker.record()["recording"], tracker.subscribe("marker")
        stimulus.wait().mark("calibrate")
        stimulus.mark("target", x=0.5, y=0.5, start=tracker.now(), end=tracker.now() + 1)
        stimulus.mark("finish")
        stimulus.mark("participant", label="bob")
        stimulus.push("bob starts")
        news.get(PATIENCE_S)
        second = tracker.record(False)["recording"]
    assert b"bob" not in Path(first).read_bytes()
    assert [m["text"] for m in Recording(second).about("marker")] == ["bob starts"]


def test_people_without_labels_get_a_file_each(daemon):
    first = daemon.client.status()["recording"]
    assert daemon.client.participant()["recording"] == first
    daemon.calibrate(points=GRID[::2])
    assert daemon.client.participant()["recording"] != first
    daemon.stop()
    assert len(Recording(first).about("calibration.result")) == 1


def test_another_persons_mapper_is_doubtful_and_a_restored_one_brings_its_label(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.client.participant("ann")
        mapper = daemon.calibrate(points=GRID[::2])["mapper"]
        anchored = daemon.client.anchor(0.5, 0.5, *daemon.fixate(0.5, 0.5))["mapper"]
        daemon.client.participant("bob")
        assert "made for ann, not bob" in daemon.client.use(id=anchored)["warning"]
        daemon.client.undo()
        assert daemon.client.status()["doubtful"]
    with daemon:
        daemon.client.use(id=mapper)
        status = daemon.client.status()
        assert (status["participant"]["label"], status["doubtful"]) == ("ann", True)


def test_a_stored_calibration_is_refused_once_the_signal_means_something_else(tmp_path):
    with Daemon(tmp_path, STEADY | {"eyes": ["right", "left"]}) as daemon:
        mapper = daemon.calibrate(points=GRID[::2])["mapper"]
    daemon.configure(source={"eyes": ["left", "right"]})
    with daemon, pytest.raises(Refused, match=r"\[source\] eyes"):
        daemon.client.use(id=mapper)
