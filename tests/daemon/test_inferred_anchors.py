"""Anchors that are inferred from areas, live, recorded and refitted."""

import csv

import numpy as np
import pytest

from gazed.analysis.timeline import INFERRED, windows
from gazed.daemon.inferred_anchors import MAX_WAITING
from gazed.formats.recording import Recording
from gazed.formats.schema import STATES
from gazed.recording.refit.recording import Refitted
from simulation.rig import gazed
from simulation.virtual import VirtualDaemon, make_config

DOTS = [(0.2, 0.2), (0.8, 0.2), (0.2, 0.8), (0.8, 0.8)]
SLIP = 0.035


def dots(anchor=True):
    return [{"name": str(at), "circle": [*at, 0.5], "anchor": anchor} for at in DOTS]


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.calibrate()
    daemon.shift[0] = SLIP
    yield daemon
    daemon.stop()


def tour(daemon, rounds=2, areas=None):
    daemon.ask("areas", areas=areas or dots())
    for dot in DOTS * rounds:
        daemon.look(*dot, 0.5)
    daemon.ask("areas", areas=[])
    return off(daemon)


def off(daemon):
    daemon.look(0.5, 0.5, 0.5)
    return np.mean([gaze.x for gaze in daemon.gaze[-10:]]) - 0.5


def fates(recording):
    return [shown.fate for shown in windows(recording) if shown.purpose == INFERRED]


def test_only_anchor_areas_move_gaze_and_they_split_no_event(daemon):
    assert tour(daemon, areas=dots(anchor=False)) == pytest.approx(SLIP, abs=0.003)
    before = len(daemon.about("event.fixation"))
    assert abs(tour(daemon)) < 0.005
    assert len(daemon.about("event.fixation")) - before == 2 * 9
    assert daemon.gaze[-1].state == "ok"
    assert not daemon.about("calibration.anchor")


def test_a_look_at_an_ordinary_area_beside_one_is_no_anchor(daemon):
    labels = [{"name": f"label {x}{y}", "circle": [x + SLIP, y, 0.6]} for x, y in DOTS]
    assert tour(daemon, areas=dots() + labels) == pytest.approx(SLIP, abs=0.003)
    assert abs(tour(daemon, areas=[*dots(), {"name": "page", "rect": [0, 0, 1, 1]}])) < 0.005


def test_they_neither_clear_a_doubt_nor_disturb_a_validation(daemon):
    mapper = daemon.ask("status")["mapper"]
    daemon.ask("validate")
    tour(daemon)
    daemon.ask("cancel")
    daemon.epoch += 1
    tour(daemon)
    status = daemon.ask("status")
    assert (status["mapper"], status["doubtful"], status["bound_deg"]) == (mapper, True, None)


def test_undo_takes_back_all_since_the_last_known_anchor(daemon):
    tour(daemon)
    assert daemon.fixate("anchor")["applied"]
    daemon.shift[0] = 2 * SLIP
    assert abs(tour(daemon)) < 0.005
    for inferred, left in (True, SLIP), (False, SLIP), (True, 2 * SLIP):
        assert daemon.ask("undo")["inferred"] == inferred
        assert off(daemon) == pytest.approx(left, abs=0.006)
    path = daemon.finish()
    refit = Refitted(path)
    assert fates(refit) == fates(Recording(path))
    assert {"undone"} <= set(fates(refit)) <= {"undone", "withdrawn"}
    assert last_x(refit) == pytest.approx(0.5 + 2 * SLIP, abs=0.005)


def last_x(recording):
    return np.concatenate([block["x"] for block in recording.blocks()])[-10:].mean()


def test_a_refit_has_them_unless_told_not_to(daemon, tmp_path):
    tour(daemon)
    path = daemon.finish()
    assert fates(Recording(path)).count(None) >= 3
    assert not fates(Refitted(path, inferred=False))
    refit = Refitted(path)
    assert last_x(refit) == pytest.approx(0.5, abs=0.005)
    assert 1.4 < refit.review.bound_deg(daemon.t - 1, daemon.t) < 3
    for command in "export", "fit":
        table = tmp_path / f"{command}.csv"
        assert gazed(command, path, "--csv", table, "--no-inferred", cwd=tmp_path).returncode == 0
        *_, last = csv.DictReader(table.read_text().splitlines())
        assert float(last["x"]) == pytest.approx(0.5 + SLIP, abs=0.005)


def test_a_busy_worker_gets_no_backlog_and_a_stale_find_is_dropped(daemon, tmp_path):
    daemon.core.worker.free.clear()
    tour(daemon, rounds=4)
    assert len(daemon.core.inferred_anchors._waiting) == MAX_WAITING
    assert daemon.send("participant", label="p02")["ok"]
    daemon.run(daemon.core.worker.free.set)
    assert daemon.ask("status")["mapper"] is None
    assert len(list(tmp_path.glob("calibrations/*.json"))) == 1


def test_a_long_run_leaves_one_mapper_which_outlives_a_crash(daemon, tmp_path):
    for _ in range(6):
        daemon.shift[1] += 0.004
        tour(daemon, rounds=3)
    assert 3 < len(daemon.about("calibration.mapper")) < 30
    assert len(list(tmp_path.glob("calibrations/*.json"))) == 2
    assert len(daemon.ask("mappers")["mappers"]) == 2
    daemon.crash()
    daemon.start()
    assert daemon.fixate("anchor", 0.3, 0.4)["error_deg"] < 0.3
    daemon.ask("use", mapper="linear")
    assert abs(off(daemon)) < 0.005


def test_the_bound_grows_is_widened_by_a_validation_and_shrinks_with_anchors(daemon):
    def bound_deg():
        return daemon.ask("status")["bound_deg"]

    fresh = bound_deg()
    daemon.t += 60
    assert fresh < bound_deg() < 1
    assert daemon.validate()["accuracy_deg"] < bound_deg()
    tour(daemon)
    assert daemon.ask("status")["widened"]["cause"] == "areas"
    daemon.fixate("check")
    assert bound_deg() < 1


def test_what_was_undone_at_once_stays_undone(daemon):
    first = daemon.ask("status")["mapper"]
    daemon.ask("areas", areas=dots())
    for dot in DOTS * 2:
        daemon.look(*dot, 0.5)
        if daemon.ask("status")["mapper"] != first:
            break
    assert daemon.ask("undo")["mapper"] == first
    undone_t = daemon.t
    tour(daemon)
    guesses = [each for each in windows(Recording(daemon.finish())) if each.purpose == INFERRED]
    assert {each.fate for each in guesses if each.look.end < undone_t - 0.5} == {"undone"}


def test_whoever_borrows_a_mapper_gets_none_of_its_owners_fixations(daemon):
    daemon.shift[0] = 0
    daemon.validate()
    tour(daemon)
    mapper, left_t = daemon.ask("status")["mapper"], daemon.t
    daemon.ask("participant", label="p02")
    daemon.ask("use", id=mapper)
    daemon.validate()
    tour(daemon)
    guesses = [each for each in windows(Recording(daemon.finish())) if each.purpose == INFERRED]
    assert min(each.look.start for each in guesses) > left_t


def test_a_redo_says_that_they_are_gone(daemon):
    tour(daemon)
    daemon.ask("discard", x=0.9, y=0.9)
    daemon.fixate("target", 0.9, 0.9)
    assert any("do not carry over" in note for note in daemon.ask("finish", wait=True)["notes"])


def test_a_refit_is_doubtful_where_it_misses_checks_that_the_live_gaze_met(daemon, tmp_path):
    daemon.run(daemon.core.reload, make_config(tmp_path, calibration={"limit_deg": 1}, rate_hz=50))
    tour(daemon)
    assert all(daemon.fixate("check")["passed"] for _ in "ab")
    assert daemon.state() == "ok"
    path = daemon.finish()
    for inferred, state in ((True, "ok"), (False, "doubtful")):
        *_, last = Refitted(path, inferred=inferred).blocks()
        assert STATES[int(last["state"][-1])] == state
