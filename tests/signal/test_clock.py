from collections import Counter

import numpy as np
import pytest

from gazed.samples import Sample
from gazed.signal.clock import DeviceClock, PacketCounter


def stamp(arrivals, rate_hz=1000, losses=None):
    """Times for samples 0, 1, ... that reach the host at `arrivals`; NaN where dropped."""
    clock = DeviceClock(Counter() if losses is None else losses)
    times = np.full(len(arrivals), np.nan)
    for read in np.split(np.arange(len(arrivals)), np.flatnonzero(np.diff(arrivals)) + 1):
        samples = [Sample(i / rate_hz, (), seq=i) for i in read.tolist()]
        for sample in clock.stamp(samples, float(arrivals[read[-1]])):
            times[sample.seq] = sample.t
    return times


def bursts(truth, every_s, seed=0):
    """Arrival at the next USB poll, and then whenever the host gets round to it."""
    poll = np.ceil(truth / every_s).astype(int)
    jitter = np.random.default_rng(seed).exponential(0.0003, poll.max() - poll.min() + 1)
    return np.maximum.accumulate(poll * every_s + jitter[poll - poll.min()])


@pytest.mark.parametrize("seed", range(5))
def test_usb_bursts_come_out_a_millisecond_apart(seed):
    random = np.random.default_rng(seed)
    truth = random.uniform(10, 1e4) + np.arange(20_000) / 1000 * (1 + random.uniform(-2e-4, 2e-4))
    times = stamp(arrivals := bursts(truth, 0.016, seed))
    assert (np.diff(times) > 0).all()
    assert (times <= arrivals).all()
    assert np.percentile(abs(np.diff(times) - 0.001), 99) < 5e-5
    assert abs(times - truth)[1000:].max() < 0.0015


def test_200_ppm_over_an_hour_leaves_under_a_millisecond():
    truth = 50 + np.arange(360_000) / 100 * (1 + 200e-6)
    delay = np.random.default_rng(1).exponential(0.0005, len(truth))
    assert abs(stamp(truth + delay, rate_hz=100) - truth)[100:].max() < 0.001


def test_a_nominal_rate_that_is_off_by_percents_is_learnt():
    truth = 7 + np.arange(3000) / 72
    assert abs(stamp(truth + 0.0002, rate_hz=75) - truth)[500:].max() < 0.001


def test_a_backlog_keeps_its_true_times():
    truth = 100 + np.arange(8000) / 1000
    arrivals = truth.copy()
    arrivals[2000:7000] = truth[7000] + np.arange(5000) // 146 * 1e-4
    assert abs(stamp(np.maximum.accumulate(arrivals)) - truth).max() < 1e-4


def test_a_device_that_stands_still_without_counting_is_not_dated_back():
    truth = 100 + np.arange(4000) / 1000
    truth[2000:] += 0.7
    times = stamp(truth + 1e-4)
    assert np.nanmax(abs(times - truth)) < 2e-4
    assert np.isnan(times).sum() <= 1


def test_a_backlog_before_an_uncounted_loss_is_dropped_rather_than_misdated():
    truth = 100 + np.arange(4000) / 1000
    truth[2500:] += 4
    arrivals = truth.copy()
    arrivals[2000:2500] = truth[2500] - 1e-4
    times = stamp(arrivals)
    assert np.nanmax(abs(times - truth)) < 0.001
    assert np.isfinite(times[2510:]).all()


def test_a_flood_is_never_stamped_in_the_future():
    arrivals = 100 + np.arange(20_000) // 100 * 0.001
    times = stamp(arrivals)
    assert (np.diff(times) > 0).all()
    assert (times <= arrivals).all()


@pytest.mark.parametrize("step", [1, 2])
def test_the_counter_finds_losses_across_its_wrap(step):
    counter = PacketCounter(256)
    packets = [120, 121, 122, 126, 127, 128, 250 // step + 5, 250 // step + 8]
    missing = [counter.missing(packet * step % 256) for packet in packets]
    assert missing[1:] == (np.diff(packets) - 1).tolist()


@pytest.mark.parametrize("first", [0, 2000], ids=["as the port opens", "later"])
def test_a_host_that_stalls_again_and_again_misdates_nothing(first):
    truth = 100 + np.arange(6000) / 1000
    arrivals = truth.copy()
    # Four stalls of 250 ms, with time between them for one read of 146 samples.
    for read in range(8):
        rows = slice(first + 146 * read, first + 146 * (read + 1))
        arrivals[rows] = truth[first] + 0.25 * min(read + 1, 5) + read * 1e-4
    times = stamp(np.maximum.accumulate(arrivals))
    assert np.nanmax(abs(times - truth)) < 0.006
    assert np.isfinite(times[first + 1300 :]).all()


@pytest.mark.parametrize("pause_s", [0.004, 0.01, 0.039, 0.041, 0.06])
@pytest.mark.parametrize(("rate_hz", "poll_s"), [(1000, 0.001), (1000, 0.016), (250, 0.001)])
def test_a_short_pause_is_counted_and_made_up_within_a_tenth_of_a_second(rate_hz, poll_s, pause_s):
    truth, losses = 100 + np.arange(4 * rate_hz) / rate_hz * 1.0001, Counter()
    truth[round(2.7 * rate_hz) :] += pause_s
    error_s = abs(stamp(bursts(truth, poll_s), rate_hz, losses) - truth)
    assert error_s[round(2.8 * rate_hz) :].max() < 0.002
    assert losses["pauses"] == 1


@pytest.mark.parametrize("jitter_s", [0.0003, 0.003])
@pytest.mark.parametrize("slowness", [0.97, 1, 1.04])
def test_jitter_and_a_wrong_rate_are_no_pause(jitter_s, slowness):
    truth, losses = 100 + np.arange(5000) / 250 * slowness, Counter()
    delay_s = np.random.default_rng(0).exponential(jitter_s, len(truth))
    times = stamp(np.maximum.accumulate(truth + delay_s), 250, losses)
    assert abs(times - truth)[2000:].max() < 0.002
    assert not losses["pauses"]
