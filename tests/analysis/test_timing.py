import numpy as np
import pytest
from scipy.signal import lfilter

from gazed.analysis.timing import TimedTrace, display_timing, tracker_timing
from gazed.errors import GazedError

RUN_S = 120


class Jumps:
    """An eye that jumps at uneven times, with saccades of 40 ms."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.t = 2 + np.cumsum(self.random.uniform(0.6, 1.2, 120))
        self.steps_deg = np.diff(self.random.uniform(-12, 12, (121, 2)), axis=0)

    def place_deg(self, t):
        done = np.clip((t[:, None] - self.t) / 0.04 + 0.5, 0, 1)
        return (done - np.sin(2 * np.pi * done) / (2 * np.pi)) @ self.steps_deg

    def gaze(self, rate_hz, delay_ms):
        t = np.arange(0, RUN_S, 1 / rate_hz)
        seen = self.place_deg(t - delay_ms(t) / 1000) + self.random.normal(0, 0.1, (len(t), 2))
        return TimedTrace("x", t, seen[:, 0]), TimedTrace("y", t, seen[:, 1])

    def electrode(self, direction=(-15, 0), high_pass_hz=0.1, mains_hz=50):
        t = np.arange(0, RUN_S, 1 / 500)
        kept = np.exp(-2 * np.pi * high_pass_hz / 500)
        volts = lfilter([1, -1], [1, -kept], self.place_deg(t) @ direction)
        volts += 40 * np.sin(2 * np.pi * mains_hz * t) + self.random.normal(0, 5, len(t))
        return TimedTrace("amp:EOG", t, volts)


@pytest.mark.parametrize(
    ("rate_hz", "delay_ms", "electrode"),
    [
        (500, 23.4, {}),
        (120, -8.0, {"mains_hz": 60}),
        (25, 140.0, {}),
        (250, 12.0, {"high_pass_hz": 1.0}),
        (250, 12.0, {"direction": (3, 14)}),
    ],
)
def test_a_trackers_delay_is_found(rate_hz, delay_ms, electrode):
    eye = Jumps(rate_hz)
    gaze = eye.gaze(rate_hz, lambda t: delay_ms)
    found = tracker_timing(gaze, eye.t + delay_ms / 1000, eye.electrode(**electrode))
    assert found.delay_ms.value == pytest.approx(delay_ms, abs=0.3 + found.delay_ms.uncertainty)
    assert found.delay_ms.uncertainty < 0.3 + 60 / rate_hz
    assert abs(found.drift_ms_per_min.value) < 0.2 + 1.5 * found.drift_ms_per_min.uncertainty


def test_jitter_and_drift_are_told_apart():
    eye = Jumps(1)
    each_ms = 20 + 6 * eye.t / 60 + eye.random.normal(0, 3, len(eye.t))
    gaze = eye.gaze(250, lambda t: np.interp(t, eye.t, each_ms))
    found = tracker_timing(gaze, eye.t + 0.02, eye.electrode())
    assert found.jitter_ms.value == pytest.approx(3, abs=0.6)
    assert found.drift_ms_per_min.value == pytest.approx(6, abs=found.drift_ms_per_min.uncertainty)
    assert 0.5 < found.drift_ms_per_min.uncertainty < 2


def test_saccades_beside_a_blink_or_a_gap_are_left_out():
    eye = Jumps(2)
    x, y = eye.gaze(250, lambda t: 15)
    x.values[abs(x.t[:, None] - eye.t[:20] - 0.1).min(axis=1) < 0.05] = np.nan
    name, t, volts = eye.electrode()
    kept = abs(t[:, None] - eye.t[20:40]).min(axis=1) > 0.015
    found = tracker_timing((x, y), eye.t, TimedTrace(name, t[kept], volts[kept]))
    assert found.t.min() > eye.t[39]
    assert found.delay_ms.value == pytest.approx(15, abs=0.5)


@pytest.mark.parametrize("course", [np.cumsum, np.asarray, np.zeros_like])
def test_a_channel_without_the_eye_is_refused_by_name(course):
    eye, t = Jumps(3), np.arange(0, RUN_S, 1 / 500)
    other = TimedTrace("amp:Cz", t, course(eye.random.normal(0, 8, len(t))))
    with pytest.raises(GazedError, match="amp:Cz does not follow the eye"):
        tracker_timing(eye.gaze(100, lambda t: 0), eye.t, other)


def photodiode(changes_t, random, gain=1.0):
    t = np.arange(0, RUN_S, 1 / 1000)
    lit = np.searchsorted(changes_t, t) % 2
    return TimedTrace("amp:PHOTO", t, gain * lit + random.normal(0, 0.01, len(t)))


@pytest.mark.parametrize("gain", [1, -3])
@pytest.mark.parametrize("flash", [False, True])
def test_a_displays_delay_is_found_among_other_markers(gain, flash):
    run = Jumps(4)
    changes_t = run.t + 0.031 + run.random.uniform(-0.008, 0.008, len(run.t))
    light = photodiode(
        np.sort([*changes_t, *changes_t + 0.1]) if flash else changes_t, run.random, gain
    )
    found = display_timing(np.r_[run.t, run.t + 0.3], light)
    assert found.delay_ms.value == pytest.approx(1000 * np.mean(changes_t - run.t), abs=0.2)
    assert found.jitter_ms.value == pytest.approx(16 / 12**0.5, abs=0.6)
    assert len(found.t) == len(run.t)


def test_light_that_changes_at_other_times_is_refused_by_name():
    run = Jumps(5)
    with pytest.raises(GazedError, match="amp:PHOTO does not follow the markers"):
        display_timing(run.t, photodiode(Jumps(6).t, run.random))
    with pytest.raises(GazedError, match="0 markers were recorded"):
        display_timing(np.empty(0), photodiode(run.t, run.random))


def test_an_eye_that_follows_the_target_is_not_taken_for_the_display():
    random = np.random.default_rng(0)
    shown_t, t = np.arange(1.0, 61), np.arange(0, 62, 0.002)
    moved_t = shown_t + random.normal(0.17, 0.025, len(shown_t))
    volts = np.searchsorted(moved_t, t) % 2 + random.normal(0, 0.01, len(t))
    with pytest.raises(GazedError, match="too loosely"):
        display_timing(shown_t, TimedTrace("HEOG", t, volts))
