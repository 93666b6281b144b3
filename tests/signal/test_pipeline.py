import math
from pathlib import Path

import numpy as np
import pytest

import gazed
from gazed.config import config_from
from gazed.samples import Sample
from gazed.signal.open_event import EventEnd
from gazed.signal.pipeline import Pipeline
from gazed.signal.topics import Active
from simulation.rig import GRID, SCREEN

LOST = (math.nan, math.nan)


def pipeline(scale=1.0, eyes=("both",), calibrated=True, **keys):
    """For a tracker whose signal is the screen position times `scale`."""
    source = {"device": "simulated", "eyes": eyes, **keys}
    config = config_from({"source": source, "screen": SCREEN}, Path())
    under, target = Pipeline(config.source, config.screen), np.repeat(GRID, 20, axis=0)
    eye = np.tile(target, len(eyes)) * scale
    fit = gazed.calibrate(np.arange(180) / 20, eye, target, screen=config.screen, mapper="linear")
    if calibrated:
        under.install(Active("first", fit.mapper, 0))
    return under


def run(under, eyes, times=None, **keys):
    fast, smooth = [], []
    for t, eye in zip(times or np.arange(len(eyes)) / 1000, eyes, strict=True):
        fast += (new := under.fast([Sample(float(t), tuple(map(float, eye)), **keys)]))
        smooth += under.follow(new)[0]
    return fast, smooth


def test_there_is_no_position_before_the_first_fit():
    fast, smooth = run(pipeline(calibrated=False), [(0.3, 0.4)] * 100)
    assert (len(fast), len(smooth)) == (100, 5)
    assert {(g.x, g.y, g.state, g.mapper) for g in fast + smooth} == {
        (None, None, "uncalibrated", None)
    }


def test_fast_gaze_is_unfiltered_and_never_clamped():
    fast, _ = run(pipeline(), [(0.2, 0.8), (2.5, -1.0), LOST])
    assert [(g.x, g.y) for g in fast[:2]] == [pytest.approx((0.2, 0.8)), pytest.approx((2.5, -1))]
    assert [(g.state, g.outside) for g in fast] == [("ok", False), ("ok", True), ("lost", False)]
    assert fast[2].x is None


def test_smoothing_is_the_same_whatever_the_trackers_units():
    noise = np.random.default_rng(0).normal(0, 0.003, (1000, 2))
    signal = np.repeat([(0.2, 0.3), (0.7, 0.6)], 500, axis=0) + noise
    small, large = ([g.x for g in run(pipeline(k), signal * k)[1]] for k in (0.01, 5000))
    assert small == pytest.approx(large, abs=1e-6)
    assert np.std(small[10:25]) < 0.0006
    assert small[28] == pytest.approx(0.7, abs=0.01)


def test_smooth_gaze_recovers_at_once_after_a_blink():
    _, smooth = run(pipeline(), [(0.2, 0.2)] * 200 + [LOST] * 200 + [(0.8, 0.8)] * 100)
    assert {g.state for g in smooth[13:20]} == {"blink"}
    assert next(g.x for g in smooth[20:] if g.state == "ok") == pytest.approx(0.8)
    assert smooth[21].state == "ok"


def test_time_strictly_increases_and_what_is_late_is_counted():
    under = pipeline(median_samples=1, delay_ms=10)
    fast, smooth = run(under, [(0.5, 0.5)] * 5, [1.0, 1.002, 1.001, 1.002, 1.003])
    for topic in (fast, smooth):
        assert [g.t for g in topic] == pytest.approx([0.99, 0.992, 0.993])
        assert [g.seq for g in topic] == [0, 1, 2]
    assert under.late == 2


def test_samples_that_were_held_up_during_a_silence_make_gaze():
    under = pipeline(median_samples=1)
    run(under, [(0.5, 0.5)], [1.0])
    assert [[gaze.state for gaze in topic] for topic in under.silent(None)] == [["lost"]] * 2
    for topic in run(under, [(0.5, 0.5)] * 2, [1.001, 1.002]):
        assert [(gaze.t, gaze.state) for gaze in topic] == [(1.001, "ok"), (1.002, "ok")]


def test_an_eye_that_comes_behind_the_other_is_no_loss():
    under = pipeline(eyes=("right", "left"))
    for t, only in ((1.0, 0), (0.99, 1), (1.01, 0), (1.005, 0)):
        under.fast([Sample(t, (0.5,) * 4, eye_index=only)])
    assert under.late == 1


def test_a_shifted_signal_is_doubtful_until_its_epoch_is_trusted():
    under = pipeline()
    assert run(under, [(0.5, 0.5)], [1.0], epoch=1)[0][0].state == "doubtful"
    under.install(under.active._replace(id="second", epoch=1))
    (gaze,), _ = run(under, [(0.5, 0.5)], [2.0], epoch=1)
    assert (gaze.state, gaze.mapper, gaze.seq) == ("ok", "second", 1)


@pytest.mark.parametrize("closed", [0, 1])
def test_gaze_goes_on_from_one_eye_without_a_wait_or_a_jump(closed):
    both = [(0.40, 0.50), (0.46, 0.52)]
    one = [LOST if eye == closed else pair for eye, pair in enumerate(both)]
    signal = [sum(pairs, ()) for pairs in [both] * 100 + [one] * 100 + [both] * 100]
    fast, smooth = run(pipeline(eyes=("right", "left")), signal)
    assert abs(np.diff([(g.x, g.y) for g in fast[:200]], axis=0)).max() < 1e-4
    assert np.ptp([(g.x, g.y) for g in fast + smooth], axis=0).max() < 0.005
    assert fast[150].eyes[closed] is None
    assert fast[150].eyes[1 - closed] == pytest.approx(both[1 - closed])


@pytest.mark.parametrize(("swap_ms", "mapper", "x"), [(400, "second", 0.2), (501, "first", 0.4)])
def test_a_fixation_is_placed_by_the_mapper_that_was_in_use_when_it_ended(swap_ms, mapper, x):
    under, halving = pipeline(), pipeline(scale=2).active._replace(id="second")
    ends = []
    for ms in range(600):
        if ms == swap_ms:
            under.install(halving)
        eye = (0.4 + 0.002 * max(0, ms - 499), 0.5)
        _, events = under.follow(under.fast([Sample(ms / 1000, eye)]))
        ends += [event for event in events if isinstance(event, EventEnd)]
    assert (ends[0].kind, ends[0].mapper) == ("fixation", mapper)
    assert ends[0].x == pytest.approx(x, abs=0.002)
