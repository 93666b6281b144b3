from itertools import count, islice

import numpy as np
import pytest

from gazed.calibration.fit import calibrate
from gazed.calibration.layouts import layout
from gazed.calibration.search import improve
from simulation.pursuers import SCREEN, session


@pytest.fixture(autouse=True)
def a_second_for_each_generation(monkeypatch):
    monkeypatch.setattr("gazed.runtime.countdown.monotonic", count().__next__)


@pytest.mark.parametrize("eyes", ["one", "both", "second"])
def test_each_calibration_is_better_also_on_points_never_shown(eyes):
    one = session(4, "irregular", seconds=30)
    spread = {
        "one": lambda eye: eye,
        "both": lambda eye: np.hstack([eye, -eye]),
        "second": lambda eye: np.hstack([eye * np.nan, eye]),
    }[eyes]
    samples = one.t, spread(one.eye), one.target
    first = calibrate(*samples, screen=SCREEN, mapper="symbolic", seconds=0)
    # Which seeds are lucky depends on the last bits of the linear algebra.
    searches = (improve(*samples, screen=SCREEN, seconds=20, seed=seed) for seed in range(5))
    better = next(filter(None, (list(islice(search, 2)) for search in searches)), [])
    errors = [calibration.report()["error_deg"] for calibration in (first, *better)]
    assert better
    assert all(np.diff(errors) < 0)
    before, after = (
        one.error_deg(lambda e, c=c: c.predict(spread(e))) for c in (first, better[-1])
    )
    assert after < 0.95 * before


@pytest.mark.parametrize("seed", range(3))
def test_noise_earns_no_swap(seed):
    assert not list(improve(*session(seed).samples, screen=SCREEN, seconds=20))


def test_it_ends_at_once_where_nothing_can_be_won():
    one, five = session(0), np.repeat(layout(5), 50, axis=0)
    for samples in (
        session(0, shape="circle").samples,
        (one.t, one.eye * np.nan, one.target),
        (np.arange(len(five)) / 50, one.tracker(five), five),
    ):
        assert not list(improve(*samples, screen=SCREEN, seconds=np.inf))


@pytest.mark.parametrize("seed", range(4))
def test_no_formula_is_wrong_between_the_columns_of_a_grid(seed):
    def sensor(position):
        x, y = position.T
        return np.c_[2000 * x + 150 * y * y, 1600 * y + 100 * x * y]

    rng, target = np.random.default_rng(seed), np.repeat(layout(9), 100, axis=0)
    samples = np.arange(900) / 200, sensor(target) + rng.normal(0, 1.5, (900, 2)), target
    between = rng.uniform(0.1, 0.9, (200, 2))
    first = calibrate(*samples, screen=SCREEN, mapper="symbolic", seconds=0)
    for calibration in (first, *improve(*samples, screen=SCREEN, seconds=40)):
        assert abs(calibration.predict(sensor(between)) - between).max() < 0.025
