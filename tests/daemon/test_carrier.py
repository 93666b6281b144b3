"""A file that begins after its calibration can be refitted alone."""

import joblib
import numpy as np
import pytest

from gazed import read
from gazed.analysis.timeline import validations
from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.formats.schema import STATES
from gazed.recording.refit.recording import Refitted
from simulation.virtual import VirtualDaemon
from tests.daemon.lit_daemon import LitDaemon

SLIP = 0.1


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    daemon.calibrate()
    yield daemon
    daemon.stop()


def slip_and_mend(daemon):
    daemon.shift[0] += SLIP
    daemon.fixate("anchor", 0.5, 0.5)
    return daemon.fixate("anchor", 0.3, 0.3)["mapper"]


def refitted_gaze(daemon):
    """The x, the state and the mapper that a refit gives a look at x = 0.7, which ends the file."""
    daemon.look(0.7, 0.4, 0.5)
    recording = Refitted(daemon.finish(), mapper="linear")
    *_, block = recording.blocks()
    assert recording.warnings == []
    mapper = recording.mapper_ids[int(block["mapper"][-1])]
    return np.mean(block["x"][-10:]), STATES[int(block["state"][-1])], mapper


RIGHT = pytest.approx(0.7, abs=0.005)


def test_the_next_task_has_the_calibration_and_its_anchors(daemon):
    slip_and_mend(daemon)
    daemon.ask("record", task="search")
    assert refitted_gaze(daemon) == (RIGHT, "ok", "refit-1")


def test_a_slip_whose_first_anchor_is_in_the_last_file_is_corrected(daemon):
    daemon.shift[0] += SLIP
    assert not daemon.fixate("anchor", 0.5, 0.5)["applied"]
    daemon.ask("record", task="search")
    assert daemon.fixate("anchor", 0.3, 0.3)["applied"]
    assert refitted_gaze(daemon) == (RIGHT, "ok", "refit-1")


def test_a_trackers_own_gaze_keeps_its_validation_in_the_next_task(tmp_path):
    daemon = VirtualDaemon(tmp_path / "own", gaze={"unit": "px"}, rate_hz=50)
    accuracy_deg = daemon.validate()["accuracy_deg"]
    daemon.ask("record", task="search")
    daemon.look(0.7, 0.4, 0.5)
    (validation,) = validations(Refitted(daemon.finish()))
    assert validation.accuracy_deg == accuracy_deg
    daemon.stop()


@pytest.mark.parametrize("settings", [{}, {"gaze": {"unit": "px"}}])
def test_what_two_files_share_counts_once_in_the_quality(tmp_path, settings):
    daemon = VirtualDaemon(tmp_path / "two", rate_hz=50, **settings)
    daemon.calibrate()
    daemon.ask("use", mapper="linear")
    daemon.validate()
    daemon.finish()
    daemon.ask("record")
    daemon.look(0.7, 0.4, 0.5)
    data = read(daemon.finish().parent, warn=lambda _: None)
    with joblib.parallel_config("sequential"):
        for each in data, data.refit():
            assert each.quality().select("calibrations", "validations").rows() == [(1, 1)]
    daemon.stop()


def test_a_refit_says_that_it_cannot_give_a_carried_calibration_another_window(daemon):
    daemon.ask("record", task="search")
    daemon.look(0.7, 0.4, 0.5)
    (warning,) = Refitted(daemon.finish(), window_ms=(900, 1800)).warnings
    assert "keeps its own window" in warning


def test_an_earlier_files_anchor_can_be_undone(daemon):
    daemon.fixate("anchor", 0.5, 0.5, instead=(0.515, 0.5))
    daemon.ask("record", task="search")
    daemon.look(0.5, 0.5, 0.2)
    daemon.ask("undo")
    assert refitted_gaze(daemon) == (pytest.approx(0.7, abs=0.002), "ok", "refit-1")


def test_the_file_after_a_crash_has_them_and_is_in_doubt_as_it_was_live(daemon):
    slip_and_mend(daemon)
    daemon.crash()
    daemon.start()
    daemon.ask("confirm")
    assert refitted_gaze(daemon) == (RIGHT, "doubtful", "refit-1")


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_stored_mapper_brings_them(daemon, rebooted):
    mapper = slip_and_mend(daemon)
    daemon.stop()
    if rebooted:
        daemon.t = 100.0
    daemon.start()
    daemon.ask("participant", label="p01")
    daemon.ask("record")
    daemon.look(0.5, 0.5, 0.2)
    daemon.ask("use", id=mapper)
    assert refitted_gaze(daemon) == (RIGHT, "doubtful", "refit-1")


def test_nothing_of_another_person_is_carried(daemon):
    mapper = slip_and_mend(daemon)
    daemon.ask("participant", label="p02")
    daemon.ask("use", id=mapper)
    daemon.look(0.5, 0.5, 0.2)
    path = daemon.finish()
    assert b"carried." not in path.read_bytes()
    with pytest.raises(GazedError, match="no whole calibration"):
        Refitted(path)


def test_what_the_file_has_itself_is_not_carried(daemon):
    slip_and_mend(daemon)
    daemon.ask("use", mapper="linear")
    assert Recording(daemon.finish()).about("carried.samples", "carried.anchors") == []


def test_fit_takes_the_carried_calibration(daemon, gazed):
    daemon.ask("record", task="search")
    daemon.look(0.5, 0.5, 0.2)
    status, text, _ = gazed("fit", daemon.finish(), "--csv", "gaze.csv")
    assert (status, "accepted: auto" in text) == (0, True)


def test_a_mapper_whose_reflections_are_no_longer_given_is_refitted_as_doubtful(tmp_path):
    lit = LitDaemon(tmp_path)
    mapper = lit.calibrate()["mapper"]
    lit.stop()
    daemon = VirtualDaemon(tmp_path, rate_hz=30)
    daemon.ask("use", id=mapper)
    assert refitted_gaze(daemon)[1:] == ("doubtful", "refit-1")
    daemon.stop()


@pytest.mark.parametrize("crashes", [False, True])
def test_a_refit_is_measured_on_the_validation_of_an_earlier_file(daemon, crashes):
    slip_and_mend(daemon)
    daemon.gain = 1.05
    live_deg = daemon.validate()["accuracy_deg"]
    if crashes:
        daemon.crash()
        daemon.start()
    else:
        daemon.ask("record", task="search")
    daemon.look(0.7, 0.4, 0.5)
    (validation,) = validations(Refitted(daemon.finish(), mapper="linear"))
    assert validation.mapper == "refit-1"
    assert validation.accuracy_deg != live_deg
    assert validation.accuracy_deg == pytest.approx(live_deg, abs=0.1)
