"""When gaze is `ok`, through the daemon's core."""

import os
import time
from unittest.mock import Mock

import pytest

from gazed.analysis.timeline import validations
from gazed.daemon.crash_state import CRASH_S
from gazed.formats.schema import STATES
from gazed.recording.refit.recording import Refitted
from simulation.rig import GRID, until
from simulation.virtual import CROSS, VirtualDaemon, make_config

TEN_DEG = (0.24, 0.0)


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path)
    daemon.first = daemon.calibrate()["mapper"]
    return daemon


def reconnect(daemon, shift=(0, 0)):
    daemon.epoch += 1
    daemon.shift += shift
    assert daemon.state() == "doubtful"


def is_right(daemon):
    daemon.look(0.8, 0.2, 0.1)
    return (daemon.gaze[-1].x, daemon.gaze[-1].y) == pytest.approx((0.8, 0.2), abs=0.02)


def test_a_failed_validation_is_cleared_by_a_passed_one_only(daemon):
    daemon.shift += TEN_DEG
    failed = daemon.validate()
    assert (failed["passed"], failed["limit_deg"]) == (False, 3)
    assert all(f"({x}, {y})" in failed["reasons"][1] for x, y in CROSS)
    assert "failed its validation" in daemon.ask("status")["problems"][0]
    for x in (0.5, 0.4, 0.3):
        daemon.fixate("anchor", x)
    daemon.ask("use", mapper="linear")
    assert (is_right(daemon), daemon.state()) == (True, "doubtful")
    assert daemon.validate()["passed"]
    assert (daemon.state(), daemon.ask("status")["problems"]) == ("ok", [])


def test_the_lab_sets_the_limit_and_a_reload_changes_it(daemon, tmp_path):
    daemon.shift += (0.03, 0)
    assert daemon.validate()["passed"]
    daemon.run(daemon.core.reload, make_config(tmp_path, calibration={"limit_deg": 1}))
    assert (daemon.validate()["passed"], daemon.state()) == (False, "doubtful")


def test_one_far_target_is_named_though_the_validation_passes(daemon):
    daemon.ask("validate")
    for x, y in CROSS:
        daemon.fixate("target", x, y, instead=(0.6, 0.5) if x == 0.9 else None)
    figures = daemon.ask("finish", wait=True)
    assert figures["passed"] and figures["notes"] == ["The error is over 3° at (0.9, 0.5)."]
    assert [(at["x"], at["y"]) for at in figures["targets"] if at["redo"]] == [(0.9, 0.5)]


@pytest.mark.parametrize("silent", [False, True])
def test_a_validation_fails_if_the_eye_was_mostly_unseen(daemon, silent):
    daemon.ask("validate")
    daemon.fixate("target")
    daemon.shut = (0,)
    for x, y in CROSS[:4]:
        daemon.look(x, y, 0 if silent else 1)
        daemon.t += silent
        daemon.ask("target", x=x, y=y, start=daemon.t - 0.9, end=daemon.t)
    daemon.look(0.5, 0.5, 0.1)
    assert "mostly unseen" in daemon.ask("finish", wait=True)["reasons"][0]


@pytest.mark.parametrize(("shift", "state"), [((0, 0), "ok"), (TEN_DEG, "doubtful")])
def test_an_earlier_mapper_is_held_to_the_latest_targets(daemon, shift, state):
    daemon.shift += shift
    daemon.calibrate()
    daemon.ask("use", id=daemon.first)
    assert daemon.state() == state


def test_a_result_and_its_validation_stay_with_their_mapper(daemon):
    daemon.validate()
    report = daemon.ask("report")
    daemon.ask("use", mapper="linear")
    assert daemon.ask("report")["validation"] is None
    daemon.ask("use", id=daemon.first)
    assert not daemon.send("use", mapper="cubic")["ok"]
    assert daemon.ask("report") == report


def test_a_failed_validation_outlives_a_restart(daemon):
    daemon.gain = 0.5
    daemon.validate(GRID)
    daemon.stop()
    daemon.start()
    daemon.ask("use", id=daemon.first)
    assert daemon.fixate("check")["passed"]
    assert (daemon.state(), daemon.ask("report")["validation"]["passed"]) == ("doubtful", False)


def test_two_misses_in_a_row_raise_doubt_and_one_fixation_counts_once(daemon):
    daemon.fixate("check", instead=(0.9, 0.9))
    daemon.fixate("check")
    daemon.shift += TEN_DEG
    start = daemon.t
    daemon.fixate("check")
    for cmd in ("check", "anchor", "anchor"):
        daemon.ask(cmd, x=0.5, y=0.5, start=start, end=daemon.t)
    assert daemon.state() == "ok"
    start = daemon.t
    daemon.fixate("check")
    assert daemon.gaze[-1].state == "ok" and daemon.ask("status")["doubtful"]
    assert daemon.ask("anchor", x=0.5, y=0.5, start=start, end=daemon.t)["applied"]
    assert (daemon.state(), is_right(daemon)) == ("ok", True)
    daemon.ask("undo")
    assert daemon.state() == "doubtful"


def test_only_a_later_fixation_within_the_default_limit_clears_a_shift(daemon):
    before = {"x": 0.5, "y": 0.5, "start": daemon.look(0.5, 0.5, 0.5)[0, 0], "end": daemon.t}
    reconnect(daemon, (0.06, 0))
    assert daemon.ask("check", **before)["passed"]
    assert not daemon.ask("anchor", **before)["applied"]
    assert daemon.fixate("check", limit_deg=20)["passed"]
    start = daemon.t
    assert daemon.fixate("anchor")["applied"]
    assert daemon.ask("check", x=0.5, y=0.5, start=start, end=daemon.t)["passed"]
    assert daemon.state() == "doubtful"
    daemon.fixate("check", 0.2)
    assert daemon.state() == "ok"


@pytest.mark.parametrize(("shift", "anchors"), [((0, 0), 1), (TEN_DEG, 2)])
def test_an_anchor_that_was_not_looked_at_after_a_shift_is_replaced(daemon, shift, anchors):
    reconnect(daemon, shift)
    wrong = daemon.fixate("anchor", instead=(0.9, 0.9))
    for number in range(anchors):
        assert daemon.state() == "doubtful"
        assert daemon.fixate("anchor").get("replaces") == (None if number else wrong["mapper"])
    assert (daemon.state(), is_right(daemon)) == ("ok", True)


@pytest.mark.parametrize(
    "labels", [("ann", "bob"), (None, None), ("", ""), ("ann", None), (None, "bob")]
)
def test_another_persons_mapper_needs_a_validation_and_renames_nobody(daemon, labels):
    daemon.ask("participant", label=labels[0])
    theirs = daemon.calibrate()["mapper"]
    daemon.ask("participant", label=labels[1])
    assert "made for" in daemon.ask("use", id=theirs)["warning"]
    daemon.fixate("anchor")
    assert (daemon.state(), daemon.ask("status")["participant"]["label"]) == (
        "doubtful",
        labels[1] or None,
    )
    assert daemon.ask("report")["result"] is None
    assert "no collected samples" in daemon.send("use", mapper="linear")["error"]
    daemon.validate()
    assert daemon.state() == "ok"


def test_samples_of_the_last_person_cannot_be_named(daemon):
    start = daemon.t - 1
    daemon.ask("participant", label="p02")
    daemon.ask("calibrate")
    assert "another person's" in daemon.send("target", x=0, y=0, start=start, end=daemon.t)["error"]


def test_a_refused_mapper_is_doubtful_when_taken_all_the_same(daemon):
    daemon.gain = 0
    daemon.ask("use", id=daemon.calibrate()["mapper"])
    assert "refused" in daemon.ask("status")["problems"][0]


@pytest.mark.parametrize("down_s", [0, CRASH_S + 1])
def test_a_session_goes_on_after_a_crash_for_a_minute(daemon, tmp_path, down_s):
    daemon.crash()
    for path in (tmp_path / "active").iterdir():
        os.utime(path, (time.time() - down_s,) * 2)
    daemon.start()
    status = daemon.ask("status")
    if down_s:
        assert (status["restorable"], status["recording"]) == (daemon.first, None)
        assert (status["participant"]["label"], daemon.state()) == (None, "uncalibrated")
    else:
        assert status["participant"] == {"label": "p01", "task": "reading"}
        assert status["recording"] not in (None, str(daemon.path))
        assert (status["mapper"], daemon.state()) == (daemon.first, "doubtful")


def test_a_crash_on_a_full_disk_does_not_bring_back_the_last_person(daemon, monkeypatch):
    until(lambda: daemon.core._crash_state._written)
    monkeypatch.setattr("gazed.daemon.crash_state.write_whole", Mock(side_effect=OSError))
    daemon.ask("participant", label="p02")
    daemon.crash()
    daemon.start()
    assert daemon.ask("status")["participant"]["label"] is None


def test_a_refit_has_its_own_verdict(daemon):
    daemon.shift += TEN_DEG
    daemon.validate()
    daemon.look(0.5, 0.5, 1)
    refit = Refitted(daemon.finish(), mapper="linear")
    assert [(v.mapper, v.passed) for v in validations(refit)] == [("refit-1", False)]
    assert STATES[int(list(refit.blocks())[-1]["state"][-1])] == "doubtful"


@pytest.mark.parametrize(("between", "state"), [("p01", "ok"), ("p02", "doubtful")])
def test_who_comes_back_after_another_person_needs_a_known_fixation(daemon, between, state):
    for label in (between, "p01"):
        daemon.look(0.5, 0.5, 0.1)
        daemon.ask("participant", label=label)
    assert "warning" not in daemon.ask("use", id=daemon.first)
    assert daemon.state() == state
    daemon.fixate("check")
    assert daemon.state() == "ok"


def test_one_good_target_is_no_validation_of_a_mapper_in_doubt(daemon):
    assert daemon.validate([(0.5, 0.5)])["passed"]
    daemon.fixate("anchor")
    daemon.gain = 0.5
    daemon.validate()
    assert "at least 3 targets" in daemon.validate([(0.5, 0.5)])["reasons"][0]
    daemon.ask("undo")
    assert daemon.state() == "doubtful"
    assert [v.passed for v in validations(Refitted(daemon.finish()))] == [True, False, False]


def test_a_crash_and_an_undo_do_not_shed_a_failed_validation(daemon):
    daemon.fixate("anchor")
    daemon.gain = 0.5
    daemon.validate()
    daemon.crash()
    daemon.start()
    daemon.ask("undo")
    assert (daemon.fixate("check")["passed"], daemon.state()) == (True, "doubtful")


def test_one_good_target_does_not_bring_back_an_outdated_mapper(daemon):
    daemon.gain = 0.5
    daemon.calibrate()
    daemon.validate([(0.5, 0.5)])
    daemon.ask("use", id=daemon.first)
    assert daemon.ask("status")["doubt"]["cause"] == "contradicted"


def test_an_earlier_mapper_is_held_to_a_calibration_that_a_refit_rescued(daemon):
    daemon.gain = 0.5
    assert not daemon.calibrate(points=CROSS, mapper="cubic")["accepted"]
    daemon.ask("use", mapper="linear")
    daemon.ask("use", id=daemon.first)
    assert daemon.ask("status")["doubt"]["cause"] == "contradicted"


def test_a_redone_validation_does_not_wipe_out_a_later_miss(daemon):
    daemon.validate()
    daemon.shift += TEN_DEG
    daemon.fixate("check")
    daemon.ask("discard", x=0.5, y=0.5)
    daemon.fixate("target")
    assert daemon.ask("finish", wait=True)["passed"]
    daemon.fixate("check")
    assert daemon.state() == "doubtful"
