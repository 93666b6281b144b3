from collections import Counter

import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.signal.stamps import StampClock

TRUTH = 100 + np.arange(1000) / 100


def stamp(stamps, arrivals):
    """The time that each sample gets, NaN where dropped, and the losses."""
    losses, times = Counter(), np.full(len(stamps), np.nan)
    clock = StampClock(100, losses)
    for read in np.split(np.arange(len(stamps)), np.flatnonzero(np.diff(arrivals)) + 1):
        samples = [Sample(float(stamps[i]), (), seq=i) for i in read.tolist()]
        for sample in clock.stamp(samples, float(arrivals[read[-1]])):
            times[sample.seq] = sample.t
    return times, losses


def arrivals(latency_s=0.005, chunk=1):
    jitter_s = np.random.default_rng(0).exponential(0.001, len(TRUTH) // chunk)
    return np.repeat(np.maximum.accumulate(TRUTH[chunk - 1 :: chunk] + latency_s + jitter_s), chunk)


@pytest.mark.parametrize("step_s", [-1e6, -3, -0.3, -0.05, 0.1, 0.8, 1e9])
@pytest.mark.parametrize(("latency_s", "chunk"), [(0.005, 1), (0.06, 1), (0.005, 25)])
def test_times_stay_right_through_a_step_and_are_exact_once_it_is_undone(step_s, latency_s, chunk):
    stamps = TRUTH.copy()
    stamps[310:710] += step_s
    times, losses = stamp(stamps, arrivals(latency_s, chunk))
    assert abs(times - TRUTH).max() < 0.003
    assert (times[710:] == TRUTH[710:]).all()
    assert losses == {"clock_steps": 2}


@pytest.mark.parametrize("step_s", [-3, -0.5, 0.5, 3])
def test_a_step_while_a_busy_senders_samples_are_held_is_measured_by_itself(step_s):
    came = arrivals()
    came[300:304] = 103.4
    came[304:351] = came[351]
    times, losses = stamp(TRUTH + np.where(np.arange(len(TRUTH)) >= 310, step_s, 0), came)
    assert abs(times - TRUTH).max() < 0.003
    assert losses == {"clock_steps": 1}


def test_a_step_back_during_a_gap_is_found():
    kept = np.r_[:300, 400:1000]
    times, _ = stamp((TRUTH - 0.5 * (TRUTH > 103.5))[kept], arrivals()[kept])
    assert abs(times - TRUTH[kept]).max() < 0.003


@pytest.mark.parametrize(
    "late_s",
    [
        np.where((TRUTH > 103) & (TRUTH < 108), (108 - TRUTH) * 0.999, 0),
        0.6 * (TRUTH > 103),
        (TRUTH - 100) * 0.08,
        np.interp(TRUTH, (101.5, 102, 104, 106), (0, 1.5, 1.5, 0)),
        3.0 * (TRUTH > 103),
    ],
    ids=["a backlog", "a slower link", "a queue that fills", "a lag", "a long stall"],
)
def test_true_stamps_that_come_late_are_left_alone(late_s):
    times, losses = stamp(TRUTH, np.maximum.accumulate(arrivals() + late_s))
    assert (times == TRUTH).all() and not losses


@pytest.mark.parametrize("wild", [np.nan, np.inf, 500, 0])
@pytest.mark.parametrize("chunk", [1, 10])
def test_one_wild_stamp_costs_one_sample(wild, chunk):
    stamps = TRUTH.copy()
    stamps[505] = wild
    times, losses = stamp(stamps, arrivals(chunk=chunk))
    assert np.flatnonzero(times != TRUTH).tolist() == [505]
    assert losses == {"undatable_samples": 1}


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (TRUTH - 3, "-3.0 s off"),
        (TRUTH + 3, r"\+3.0 s off"),
        (100 + (TRUTH - 100) * 0.8, "s off"),
        (np.where(TRUTH < 101, TRUTH, 101 + (TRUTH - 101) * 0.2), "s off"),
        (np.minimum(TRUTH, 103), "share their timestamps"),
    ],
)
def test_stamps_that_cannot_be_put_right_are_refused(stamps, message):
    with pytest.raises(GazedError, match=message):
        stamp(stamps, arrivals())
