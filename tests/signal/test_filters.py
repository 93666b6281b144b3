import math

import numpy as np
import pytest

from gazed.samples import Sample
from gazed.signal.history import HISTORY_S, History
from gazed.signal.smoothing import Medians, OneEuro


def test_one_euro_at_rest_is_a_low_pass_at_its_least_cutoff():
    smooth, t = OneEuro(min_cutoff_hz=2, beta=0), np.arange(10_000) / 1000
    out = [smooth(time, math.sin(math.tau * 2 * time)) for time in t]
    assert max(out[5000:]) == pytest.approx(math.sqrt(0.5), abs=0.01)


def test_one_euro_takes_the_step_that_its_formula_gives():
    smooth = OneEuro(min_cutoff_hz=1, beta=0.5, derivative_cutoff_hz=1)
    smooth(0.0, 0.0)

    def alpha(cutoff_hz):
        return 1 / (1 + 1 / (math.tau * cutoff_hz) / 0.01)

    assert smooth(0.01, 2.0) == pytest.approx(2 * alpha(1 + 0.5 * 200 * alpha(1)))


@pytest.mark.parametrize("seed", range(10))
def test_one_euro_stays_within_its_input_whatever_the_steps(seed):
    random, smooth, t = np.random.default_rng(seed), OneEuro(1, 0.3), 0.0
    for _ in range(1000):
        t += random.choice([0, 1e-9, 0.001, 0.02, 5])
        value = math.nan if random.random() < 0.1 else random.uniform(-3, 7)
        out = smooth(t, value)
        assert math.isnan(out) if math.isnan(value) else -3 <= out <= 7


@pytest.mark.parametrize("between", [[(1.02, math.nan)], []], ids=["blink", "silence"])
def test_the_first_sample_after_a_gap_is_not_pulled_back(between):
    smooth = OneEuro(1, 0)
    for t, value in [(0.98, 0.0), (1.0, 0.0), *between]:
        smooth(t, value)
    assert smooth(1.04 if between else 1.5, 9.0) == 9.0


def blocks(values, times=None, size=20):
    median = Medians(size, 1000)
    times = np.arange(len(values)) / 1000 if times is None else times
    samples = (
        Sample(t, (v, -v), seq=i) for i, (t, v) in enumerate(zip(times, values, strict=True))
    )
    return [block for sample in samples if (block := median.push(sample))]


@pytest.mark.parametrize("seed", range(5))
def test_each_block_is_its_median_at_its_centre(seed):
    values = np.random.default_rng(seed).standard_cauchy(200)
    out = blocks(values)
    assert [b.eye[0] for b in out] == pytest.approx(np.median(values.reshape(-1, 20), axis=1))
    assert [b.t for b in out] == pytest.approx(0.0095 + 0.02 * np.arange(10))


def test_a_block_is_lost_only_when_most_of_it_is():
    few, most = blocks([math.nan] * 8 + [1.0] * 12 + [math.nan] * 12 + [1.0] * 8)
    assert few.eye == (1.0, -1.0)
    assert math.isnan(most.eye[0])


def test_no_block_spans_a_gap():
    (block,) = blocks([0.0] * 15 + [5.0] * 5, np.r_[0:15, 3000:3005] / 1000)
    assert (block.t, block.eye[0]) == (pytest.approx(3.002), 5.0)


def test_history_cuts_by_time_and_forgets_the_old():
    history = History(eyes=1)
    for second in range(1000):
        history.extend([Sample(second + i / 100, (second, i), epoch=3) for i in range(100)])
    rows = history.between(979.985, 980.015)
    t, eye, epoch = rows.t, rows.eye, rows.epoch
    assert t == pytest.approx([979.99, 980.0, 980.01])
    assert (eye.tolist(), set(epoch)) == ([[979, 99], [980, 0], [980, 1]], {3})
    assert HISTORY_S <= np.ptp(history.between(0, 1e9).t) < HISTORY_S + 60
    assert history.between(5, 6).eye.shape == (0, 2)
