import numpy as np
import pytest

from gazed.signal.spacing import Spacing, data_loss, gaps, sample_ends, spacing_of


def gaps_after(t):
    return np.flatnonzero(gaps(t, spacing_of(t))).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_a_steady_tracker_has_a_gap_for_each_missing_sample_and_none_for_a_late_stamp(seed):
    random = np.random.default_rng(seed)
    period_s = random.uniform(0.0005, 0.03)
    t = period_s * np.arange(2000.0)
    t[random.choice(np.arange(1010, 1990, 20), 20)] += 0.8 * period_s
    t = np.delete(t, [100, 500, 501, 502])
    assert spacing_of(t).period_s == pytest.approx(period_s, rel=1e-6)
    assert gaps_after(t) == [99, 498]
    seen_s = (sample_ends(t, spacing_of(t)) - t).sum()
    assert data_loss(seen_s, 2000 * period_s) == pytest.approx(4 / 2000)


@pytest.mark.parametrize(
    "steps_s",
    [
        [0.009, 0.001] * 500,
        np.diff(np.round(np.arange(1000) / 300, 3)),
        0.008 + np.random.default_rng(0).lognormal(-6, 1.3, 1000).clip(max=0.1),
        ([1e-5] * 9 + [0.01]) * 100,
    ],
    ids=["two cameras in turn", "whole milliseconds", "a busy webcam", "stamped by the chunk"],
)
def test_an_unsteady_tracker_has_no_gap_until_it_falls_silent(steps_s):
    t = np.cumsum(steps_s)
    assert gaps_after(t) == []
    t[600:] += 0.6
    assert gaps_after(t) == [599]
    assert spacing_of(t).period_s == pytest.approx(np.mean(steps_s), rel=0.02)


def test_few_samples_have_the_spacing_that_is_expected():
    expected = Spacing.steady(0.01)
    assert spacing_of(np.array([0.0, 5.0]), expected) == expected
    assert spacing_of(np.array([3.0])).period_s == 0
    assert data_loss(0.0, 0.0) is None
