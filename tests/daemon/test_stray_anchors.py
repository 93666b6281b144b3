"""Anchors at which the person looked elsewhere, or only roughly at the point."""

import numpy as np
import pytest

import gazed
from simulation.rig import GRID
from simulation.virtual import VirtualDaemon


@pytest.fixture
def daemon(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50, calibration={"limit_deg": 3})
    assert daemon.calibrate()["accepted"]
    yield daemon
    daemon.stop()


def test_looks_at_two_wrong_places_in_turn_are_no_slip(daemon):
    for instead in [(0.1, 0.1), (0.9, 0.9)] * 2:
        daemon.fixate("anchor", instead=instead)
    since = daemon.t
    assert daemon.state() == "doubtful"
    until = daemon.t
    for _ in range(2):
        daemon.fixate("anchor")
    assert daemon.state() == "ok"
    assert (daemon.gaze[-1].x, daemon.gaze[-1].y) == pytest.approx((0.5, 0.5), abs=0.01)
    samples = gazed.read(daemon.finish()).refit().samples()
    assert set(samples.filter(samples["t"].is_between(since, until))["state"]) == {"doubtful"}


@pytest.mark.parametrize("apart", [0.0, 0.03])
def test_two_far_looks_confirm_a_slip_only_if_they_agree_as_true_ones_do(daemon, apart):
    daemon.fixate("anchor", instead=(0.7, 0.5))
    assert daemon.fixate("anchor", instead=(0.7, 0.5 + apart))["applied"]
    assert (daemon.ask("status")["bound_deg"] > 5) == bool(apart)


def test_a_lucky_calibration_keeps_the_scatter_that_the_person_has_shown(tmp_path):
    daemon = VirtualDaemon(tmp_path, rate_hz=50)
    random, look = np.random.default_rng(1), daemon.look
    daemon.look = lambda x, y, seconds: look(*random.normal((x, y), 0.012), seconds)
    daemon.calibrate()
    found_deg = [daemon.fixate("anchor", *place)["error_deg"] for place in GRID]
    daemon.look = look
    daemon.calibrate()
    assert daemon.ask("status")["bound_deg"] > 1.5 * np.median(found_deg) > 0.6
    daemon.validate()
    assert daemon.ask("status")["bound_deg"] < 0.5
    daemon.stop()
