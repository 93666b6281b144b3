"""A tracker that gives gaze, in the daemon."""

import asyncio
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

import gazed
from gazed import lsl
from gazed.config import config_from
from gazed.daemon.core import Core
from gazed.geometry.screen import Screen
from gazed.mapping.identity import identity_mapper
from gazed.profiles import GazeUnits
from gazed.sources.replay.pacing import Playback
from simulation.rig import GRID, SCREEN
from simulation.virtual import Subscriber, VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, label=None, gaze={"unit": "px"})
    daemon.shift = np.array([0.02, -0.03])
    yield daemon
    daemon.stop()


def gaze_at(daemon, x=0.4, y=0.6):
    daemon.look(x, y, 0.3)
    recent = daemon.gaze[-10:]
    assert {gaze.state for gaze in recent} == {"ok"}
    return pytest.approx(np.mean([(gaze.x, gaze.y) for gaze in recent], axis=0), abs=0.004)


@pytest.mark.parametrize(
    ("units", "signal"),
    [
        (GazeUnits("px"), (200, 100)),
        (GazeUnits("px", y="up"), (200, 400)),
        (GazeUnits("px", "centre"), (-300, -150)),
        (GazeUnits("px", "centre", "up"), (-300, 150)),
        (GazeUnits("fraction"), (0.2, 0.2)),
        (GazeUnits("fraction", "centre", "up"), (-0.3, 0.3)),
    ],
)
def test_only_the_units_change(units, signal):
    mapper = identity_mapper(Screen((400, 200), (1000, 500), 600), units, eyes=1)
    assert mapper.predict([signal])[0] == pytest.approx((0.2, 0.2))
    assert mapper.eyes[0].point(*map(float, signal)) == pytest.approx((0.2, 0.2))


def test_gaze_passes_at_once_and_for_each_person_with_no_bound(daemon):
    assert gaze_at(daemon) == (0.42, 0.57)
    assert daemon.ask("participant", label="p01")["recording"] == str(daemon.path)
    assert gaze_at(daemon) == (0.42, 0.57)
    daemon.ask("participant", label="p02")
    assert gaze_at(daemon) == (0.42, 0.57)
    assert {gaze.state for gaze in daemon.gaze} == {"ok"}
    status = daemon.ask("status")
    assert (status["bound_deg"], status["problems"]) == (None, [])


def test_smoothing_keeps_up_where_y_goes_up(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False, gaze={"unit": "px", "y": "up"})
    daemon.look(0.5, 0.1, 0.3)
    daemon.look(0.5, 0.9, 0.1)
    assert daemon.published.smooth[-1].y == pytest.approx(0.1, abs=0.01)
    daemon.stop()


def test_gaze_passes_after_a_crash(daemon):
    daemon.crash()
    daemon.start()
    assert gaze_at(daemon) == (0.42, 0.57)


def test_pixels_follow_a_new_screen(daemon):
    daemon.finish()
    width, height = daemon.config.screen.size_px
    screen = dataclasses.replace(daemon.config.screen, size_px=(2 * width, 2 * height))
    daemon.run(daemon.core.reload, dataclasses.replace(daemon.config, screen=screen))
    daemon.ask("record")
    assert gaze_at(daemon) == (0.21, 0.285)
    data = gazed.read(daemon.finish())
    assert set(data.samples()["state"]) == set(data.refit().samples()["state"]) == {"ok"}


def test_recalibrated_is_refused_for_a_raw_tracker(tmp_path):
    daemon = VirtualDaemon(tmp_path, record=False)
    assert "Send `calibrate`" in daemon.send("recalibrated")["error"]
    daemon.stop()


def teach(daemon, cmd="anchor"):
    return [daemon.fixate(cmd, *place) for place in GRID[::2]]


@pytest.mark.parametrize("way", ["anchors", "checks", "validation", "calibration"])
def test_each_kind_of_known_fixation_improves_gaze_and_gives_a_bound(daemon, way):
    if way == "validation":
        assert daemon.validate()["accuracy_deg"] > 1  # It is measured before it is learnt from.
    elif way == "calibration":
        assert daemon.calibrate()["accepted"]
    else:
        first, *_, last = teach(daemon, way.removesuffix("s"))
        key = "error_deg" if way == "anchors" else "accuracy_deg"
        assert last[key] < 0.3 < 1 < first[key]
    assert gaze_at(daemon) == (0.4, 0.6)
    status = daemon.ask("status")
    assert 0 < status["bound_deg"] < 1.5 and not status["frozen"]


def test_a_frozen_mapper_is_only_measured(daemon):
    daemon.ask("freeze", on=True)
    teach(daemon, "check")
    assert gaze_at(daemon) == (0.42, 0.57)
    assert daemon.ask("status")["bound_deg"] > 1


@pytest.mark.parametrize("cmd", ["recalibrated", "participant", "anchor"])
def test_what_was_learnt_is_dropped_once_the_tracker_is_right_again(daemon, cmd):
    teach(daemon)
    daemon.shift = np.zeros(2)
    if cmd == "anchor":
        assert [daemon.fixate(cmd, x, 0.3)["applied"] for x in (0.3, 0.7)] == [False, True]
    else:
        daemon.ask(cmd)
    assert gaze_at(daemon) == (0.4, 0.6)


@pytest.mark.parametrize("frozen", [False, True])
def test_naming_the_same_person_again_keeps_what_is_known_of_their_gaze(daemon, frozen):
    daemon.ask("participant", label="p01")
    daemon.ask("freeze", on=frozen)
    teach(daemon, "check")
    bound_deg = daemon.ask("status")["bound_deg"]
    daemon.ask("participant", label="p01", task="second")
    assert gaze_at(daemon) == ((0.42, 0.57) if frozen else (0.4, 0.6))
    assert daemon.ask("status")["bound_deg"] == pytest.approx(bound_deg, abs=0.1)


@pytest.mark.parametrize("cmd", ["recalibrated", "participant"])
def test_gaze_is_exported_as_doubtful_until_a_command_that_is_dated_back(daemon, cmd):
    teach(daemon)
    since = daemon.t
    daemon.look(0.4, 0.6, 1)
    until = daemon.t
    daemon.ask(cmd, t=since)
    daemon.finish()
    data = gazed.read(daemon.path)
    for samples in data.samples(), data.refit().samples():
        assert set(samples.filter(samples["t"] < since)["state"]) == {"ok"}
        between = samples.filter(samples["t"].is_between(since, until, closed="none"))
        assert set(between["state"]) == {"doubtful"}


def test_a_fixation_from_before_recalibrated_teaches_nothing(daemon):
    start = daemon.t
    daemon.look(0.5, 0.5, 0.5)
    end = daemon.t
    daemon.ask("recalibrated")
    assert not daemon.ask("anchor", x=0.5, y=0.5, start=start, end=end)["applied"]
    assert "later check" in daemon.send("check", x=0.5, y=0.5, start=start, end=end)["error"]
    assert gaze_at(daemon) == (0.42, 0.57)


def test_a_refit_gives_no_bound_to_gaze_that_was_never_measured(daemon):
    for x in 0.2, 0.5, 0.8:
        daemon.look(x, 0.5, 0.4)
    assert set(gazed.read(daemon.finish()).refit().fixations()["bound_deg"]) == {None}


def test_what_was_learnt_outlasts_a_crash_and_a_restart_and_can_be_undone(daemon):
    daemon.fixate("anchor")
    daemon.crash()
    daemon.start()
    daemon.ask("undo")
    daemon.fixate("check", 0.52, 0.47, instead=(0.5, 0.5))
    assert gaze_at(daemon) == (0.42, 0.57)

    daemon.ask("recalibrated")
    learnt = teach(daemon)[-1]["mapper"]
    daemon.stop()
    daemon.start()
    assert gaze_at(daemon) == (0.42, 0.57)
    assert daemon.ask("status")["restorable"] == learnt
    daemon.ask("use", id=learnt)
    assert daemon.fixate("check")["passed"]
    assert gaze_at(daemon) == (0.4, 0.6)


def test_another_kind_takes_over_a_calibration_and_its_anchors(daemon):
    daemon.calibrate()
    daemon.shift += 0.01
    teach(daemon)
    for kind in ("quadratic", "auto"):
        assert daemon.ask("use", mapper=kind)["kind"] == kind
        assert gaze_at(daemon) == (0.4, 0.6)


def test_a_refit_corrects_each_side_of_recalibrated_by_its_own_later_fixations(daemon):
    spans = []
    for daemon.shift in np.array([(0.02, -0.03), (-0.02, 0.0)]):
        spans.append(daemon.look(0.4, 0.6, 0.5)[[5, -5], 0])
        accuracy_deg = daemon.validate()["accuracy_deg"]
        daemon.ask("recalibrated")
    refitted = gazed.read(daemon.finish()).refit()
    samples = refitted.samples()
    for start, end in spans:
        rows = samples.filter(samples["t"].is_between(start, end))
        assert set(rows["state"]) == {"ok"}
        assert rows["x", "y"].mean().row(0) == pytest.approx((0.4, 0.6), abs=0.004)
    assert refitted.quality()["accuracy_deg"][0] == pytest.approx(accuracy_deg, abs=0.01)


def test_a_replay_gives_the_live_gaze(daemon, tmp_path):
    teach(daemon)
    daemon.ask("recalibrated")
    daemon.look(0.4, 0.6, 0.2)
    tables = {"source": {"device": "replay", "file": str(daemon.finish()), "speed": 1000}}
    config = config_from(tables | {"screen": SCREEN, "storage": {"directory": "other"}}, tmp_path)
    core = Core(config, published := Subscriber(), lsl.now)
    core.driver.playback = Playback(restore=core.restore, interrupt=core.hub.end_events)
    asyncio.run(core.driver.run(SimpleNamespace(samples=core.hub.samples)))
    assert core.status()["gives_gaze"]
    replayed, live = ([(g.x, g.y, g.state) for g in gaze] for gaze in (published.fast, daemon.gaze))
    assert replayed == live
