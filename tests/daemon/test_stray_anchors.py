"""Anchors at which the person looked elsewhere."""

import pytest

import gazed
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
