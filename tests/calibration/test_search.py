from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.pursuers import SCREEN, session
from gazed.calibration import search
from gazed.calibration.fit import calibrate
from gazed.calibration.layouts import layout
from gazed.calibration.search import improve


@pytest.fixture(autouse=True)
def a_second_for_each_generation(monkeypatch):
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=count().__next__))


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
    better = list(islice(improve(*samples, screen=SCREEN, seconds=40), 2))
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
