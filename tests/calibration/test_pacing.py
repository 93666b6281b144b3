"""Pacing by gaze, with the simulated participant before the daemon's core."""

import numpy as np
import pytest

from gazed.analysis.timeline import results, validations
from gazed.calibration.layouts import layout
from gazed.protocol.results import as_body
from gazed.recording.refit.recording import Refitted
from simulation.sitting import Sitting

CORNER = [0.95, 0.05]


@pytest.fixture
def sitting(tmp_path):
    return Sitting(tmp_path, seed=1, rate_hz=100)


def test_it_is_quick_and_as_accurate(sitting):
    start = sitting.t
    assert sitting.present("calibrate", pace="gaze")["accepted"]
    short = sitting.present("validate", pace="gaze")
    assert sitting.t - start < 13.5
    assert (short["passed"], len(short["targets"])) == (True, 5)
    assert short["notes"][0].startswith("Paced by gaze")
    quick_deg = sitting.present("validate")["accuracy_deg"]
    assert len(sitting.shown) == 16
    sitting.present("calibrate")
    assert quick_deg < 1.15 * sitting.present("validate")["accuracy_deg"]


@pytest.mark.parametrize("latency_s", [0.12, 0.6])
@pytest.mark.parametrize("rate_hz", [30, 250])
def test_no_window_opens_before_the_eye_has_arrived(tmp_path, latency_s, rate_hz):
    sitting = Sitting(tmp_path, rate_hz=rate_hz, latency_s=latency_s, blinks_per_minute=30)
    assert sitting.present("calibrate", pace="gaze")["error_deg"] < 0.6
    assert sitting.present("validate", pace="gaze")["precision_sd_deg"] < 0.3


@pytest.mark.parametrize("instead", [None, (0.6, 0.5)], ids=["shut", "elsewhere"])
def test_a_target_that_went_badly_comes_again(sitting, instead):
    def looks_at(place, shown):
        return instead if list(place) == CORNER and place not in shown else place

    result = sitting.present("calibrate", looks_at, pace="gaze")
    assert [list(place) for place in sitting.shown[13:]] == [CORNER]
    assert (result["accepted"], result["redo"], len(result["targets"])) == (True, [], 13)
    assert result["error_deg"] < 0.6


@pytest.mark.parametrize("how", ["stares", "roams", "gives up", "sleeps"])
def test_whoever_looks_elsewhere_does_not_get_through(sitting, how):
    random = np.random.default_rng(0)

    def looks_at(place, shown):
        late = place if len(shown) < 2 else (0.5, 0.5)
        ways = {"stares": (0.3, 0.6), "roams": tuple(random.random(2)), "gives up": late}
        return ways.get(how)

    assert not sitting.present("calibrate", looks_at, pace="gaze")["accepted"]
    assert len(sitting.shown) <= 20
    assert sitting.present("calibrate", pace="gaze")["accepted"]
    assert not sitting.present("validate", looks_at, pace="gaze")["passed"]


def test_a_cancel_ends_only_its_own_collection_and_does_not_wait(sitting):
    earlier = sitting.ask("calibrate")["began"]
    sitting.wait(0.1)
    began = sitting.ask("calibrate", plan=[[0.1, 0.1]])["began"]
    sitting.ask("target", x=0.1, y=0.1)
    waiting, _ = sitting.send("next"), sitting.send("cancel", began=earlier)
    assert not waiting
    assert sitting.ask("status")["collecting"]
    sitting.ask("cancel", began=began)
    assert "cancelled" in waiting["error"]
    assert not sitting.ask("status")["collecting"]
    assert "not pixels" in sitting.send("calibrate", plan=[[640, 512]])["error"]


def test_a_note_stays_through_a_refit_a_restart_and_an_export(tmp_path):
    sitting = Sitting(tmp_path, rate_hz=100, record=True)
    for cmd in ("calibrate", "validate"):
        sitting.ask(cmd, pace="gaze")
        for x, y in layout(9):
            sitting.eye.show(x, y, sitting.t)
            sitting.ask("target", x=x, y=y)
            sitting.answer("next")
        assert sitting.answer("finish", wait=True, note="Askew.")["notes"][0] == "Askew."
    refitted = sitting.ask("use", mapper="linear")
    again = Refitted(sitting.finish(), None, "auto", None)
    sitting.stop()
    sitting.start()
    sitting.ask("use", id=refitted["mapper"])
    exported = map(as_body, (results(again)[0], *validations(again)))
    for told in (refitted, sitting.ask("report")["result"], *exported):
        assert told["notes"].count("Askew.") == 1
