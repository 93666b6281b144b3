"""Redos, cancels and rollbacks: the refit of the daemon's recording must go the same way."""

import errno

import numpy as np
import pytest

from gazed.analysis.timeline import results, swaps, windows
from gazed.formats.recording import Recording
from gazed.recording.refit.recording import Refitted
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon, make_config


@pytest.fixture
def daemon(tmp_path):
    return VirtualDaemon(tmp_path)


def refitted_at(daemon, x, y):
    """Ends the recording. Returns it refitted, and its median gaze while the eye is on a point."""
    daemon.look(x, y, 0.3)
    refit = Refitted(daemon.finish())
    rows = np.vstack([np.c_[block["x"], block["y"]] for block in refit.blocks()])
    return refit, np.median(rows[-20:], axis=0)


def redo_looking_elsewhere(daemon):
    daemon.ask("discard", x=0.9, y=0.9)
    daemon.fixate("target", 0.9, 0.9, instead=(0.8, 0.8))


def anchor_claiming(daemon, x):
    return daemon.fixate("anchor", x, instead=(0.5, 0.5))["mapper"]


def test_a_cancelled_redo_changes_nothing(daemon):
    first = daemon.calibrate()
    redo_looking_elsewhere(daemon)
    daemon.ask("cancel")
    assert [each["state"] for each in daemon.ask("report")["targets"]] == ["good"] * len(GRID)
    refit, _ = refitted_at(daemon, 0.5, 0.5)
    assert [result.error_deg for result in results(refit)] == [first["error_deg"]]
    assert [shown.fate for shown in windows(refit)] == [None] * len(GRID) + ["cancelled"]
    daemon.ask("discard", x=0.1, y=0.1)
    daemon.fixate("target", 0.1, 0.1)
    assert daemon.ask("finish", wait=True)["redo"] == []


def test_a_redo_is_a_calibration_of_its_own_that_can_be_gone_back_on(daemon):
    first = daemon.calibrate()
    daemon.fixate("anchor")
    redo_looking_elsewhere(daemon)
    second = daemon.ask("finish", wait=True)
    assert "Anchors from before the redo do not carry over." in second["notes"]
    daemon.ask("use", id=first["mapper"])
    refit, gaze = refitted_at(daemon, 0.85, 0.85)
    assert [each.error_deg for each in results(refit)] == [
        first["error_deg"],
        second["error_deg"],
    ]
    assert list(swaps(refit))[-1][1] == "refit-1"
    assert gaze == pytest.approx((0.85, 0.85), abs=0.005)


@pytest.mark.parametrize(("back_to", "x"), [(0, 0.5), (2, 0.535)])
def test_after_use_only_the_anchors_of_that_mapper_count(daemon, back_to, x):
    mappers = [daemon.calibrate()["mapper"]]
    mappers += [anchor_claiming(daemon, claimed) for claimed in (0.535, 0.535, 0.52)]
    daemon.ask("use", id=mappers[back_to])
    assert refitted_at(daemon, 0.5, 0.5)[1][0] == pytest.approx(x, abs=0.009)


def test_an_anchor_that_came_back_with_use_can_be_undone(daemon):
    daemon.calibrate()
    made = [anchor_claiming(daemon, 0.535) for _ in "ab"]
    daemon.ask("use", id=made[0])
    daemon.ask("undo")
    assert refitted_at(daemon, 0.5, 0.5)[1][0] == pytest.approx(0.5, abs=0.002)


def test_a_refused_calibration_that_use_rescued_is_the_one_refitted(daemon):
    daemon.calibrate()
    assert not daemon.calibrate(points=GRID[::2], mapper="cubic")["accepted"]
    rescued = daemon.ask("use", mapper="linear")["mapper"]
    daemon.fixate("anchor")
    daemon.ask("use", id=rescued)
    assert list(swaps(refitted_at(daemon, 0.5, 0.5)[0]))[-1][1] == "refit-2"


def test_a_marker_behind_a_waiting_participant_is_in_that_persons_file(daemon):
    daemon.look(0.5, 0.5, 0.1)
    daemon.ask("calibrate")
    daemon.ask("target", x=0.5, y=0.5)
    daemon.ask("finish")
    daemon.marker(b'{"cmd": "participant", "label": "bob"}')
    daemon.marker(b"bob starts")
    daemon.look(0.5, 0.5, 2)
    assert [m["text"] for m in Recording(daemon.finish()).about("marker")] == ["bob starts"]
    assert len(results(Recording(daemon.path))) == 1
    assert b"bob" not in daemon.path.read_bytes()


def test_people_without_labels_get_a_file_each(tmp_path):
    daemon = VirtualDaemon(tmp_path, label=None)
    paths = [daemon.ask("participant")["recording"] for _ in range(3)]
    assert (paths[0], len(set(paths))) == (str(daemon.path), 3)


def test_a_restored_mapper_brings_its_person_while_nobody_is_known(daemon):
    mapper = daemon.calibrate()["mapper"]
    daemon.stop()
    daemon.start()
    assert "warning" not in daemon.ask("use", id=daemon.ask("status")["restorable"])
    status = daemon.ask("status")
    assert (status["mapper"], status["participant"]["label"]) == (mapper, "p01")
    assert daemon.state() == "doubtful"
    daemon.fixate("check")
    assert daemon.state() == "ok"


def test_a_stored_calibration_is_refused_once_the_signal_means_something_else(tmp_path):
    daemon = VirtualDaemon(tmp_path, eyes=["right", "left"])
    mapper = daemon.calibrate()["mapper"]
    daemon.crash()
    daemon.config = make_config(tmp_path, eyes=["left", "right"])
    daemon.start()
    assert daemon.state() == "uncalibrated"
    assert "[source] eyes" in daemon.send("use", id=mapper)["error"]


def test_samples_that_a_full_disk_cut_short_are_not_kept(daemon, tmp_path, monkeypatch):
    def write_a_part(file):
        file.write("t,eye_x,eye_y,target_x,target_y\n")
        file.flush()
        assert not list(tmp_path.glob("calibrations/[!.]*.csv")), "a stop now would leave a part"
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr("gazed.formats.table.csv.writer", write_a_part)
    assert daemon.calibrate()["accepted"]
    assert any("No space left" in problem for problem in daemon.ask("status")["problems"])
    assert not list(tmp_path.glob("calibrations/*.csv"))
