"""How late gaze is against an electrode beside the eye, and the display against its markers.

Each saccade or marker gives one delay. Their mean, spread and trend are the result. All times are
on the recorder's clock.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.signal.spacing import gaps, spacing_of

LEAST_EVENTS = 10
MOST_EVENTS = 2000
"""Of more saccades or markers, this many are taken, evenly spread."""
LEAST_SACCADE_DEG = 2.0
LONGEST_DELAY_MS = 500
LIGHT_WINDOW_MS = (-50, 250)

_AROUND_SACCADE_MS = 130
_STRAYING_MS = 60
"""How far one delay may be from the usual one, and still be of the same kind of event."""
_LEAST_LIKENESS = 0.8
"""The correlation of the two velocities, in a saccade that the electrode has followed."""
_LEAST_SHARE = 0.6
_BASELINE_MS = 40
_LEAST_CHANGE_SDS = 8.0
_MOST_DISPLAY_JITTER_MS = 15
"""An eye that follows the target varies by more, and a display that waits for a frame by less."""
_RESAMPLES = 1000

# Means over one cycle of 50 Hz and of 60 Hz take the mains' hum out. Both signals are smoothed
# alike and symmetrically, so neither is delayed.
_CYCLE_50_HZ = np.r_[0.5, np.ones(19), 0.5] / 20
_CYCLE_60_HZ = np.r_[5 / 6, np.ones(15), 5 / 6] / (50 / 3)
_VELOCITY = np.convolve(np.convolve(_CYCLE_50_HZ, _CYCLE_60_HZ), (0.5, 0, -0.5))


class TimedTrace(NamedTuple):
    """One channel, with NaN where it is lost."""

    name: str
    t: Floats
    values: Floats

    def around(self, times: Floats, offsets_ms: NDArray[np.intp]) -> Floats:
        """A row for each time, with a value at each offset from it. NaN in gaps and outside."""
        wanted = times[:, None] + offsets_ms / 1000
        if len(self.t) < 2:
            return np.full(wanted.shape, np.nan)
        found = np.interp(wanted, self.t, self.values, left=np.nan, right=np.nan)
        step = np.clip(np.searchsorted(self.t, wanted) - 1, 0, len(self.t) - 2)
        return np.where(gaps(self.t, spacing_of(self.t))[step], np.nan, found)


class DelayEstimate(NamedTuple):
    value: float
    uncertainty: float
    """Half the width of its 95% interval."""


@dataclass(frozen=True)
class Timing:
    delay_ms: DelayEstimate
    jitter_ms: DelayEstimate
    """The standard deviation of single delays about their trend, with the sensor's own noise."""
    drift_ms_per_min: DelayEstimate
    t: Floats
    delays_ms: Floats
    """One for each saccade or marker that was used, at its time `t`."""
    offered: int
    """How many there were to use."""
    offsets_ms: NDArray[np.intp]
    curves: dict[str, Floats]
    """By name, each signal's mean course at those offsets from an event, from 0 to 1."""


def tracker_timing(gaze: Sequence[TimedTrace], saccades_t: Floats, electrode: TimedTrace) -> Timing:
    """How late gaze is. `gaze` has its two axes, and `saccades_t` each saccade's middle."""
    saccades_t = _evenly(saccades_t)
    margin_ms = _AROUND_SACCADE_MS + len(_VELOCITY) // 2
    reach_ms = margin_ms + LONGEST_DELAY_MS + _STRAYING_MS
    near_ms, far_ms = np.arange(-margin_ms, margin_ms + 1), np.arange(-reach_ms, reach_ms + 1)
    places = np.stack([axis.around(saccades_t, near_ms) for axis in gaze], axis=1)
    volts = electrode.around(saccades_t, far_ms)
    whole = np.isfinite(places).all(axis=(1, 2)) & np.isfinite(volts).all(axis=1)
    if whole.sum() < LEAST_EVENTS:
        raise GazedError(
            f"Gaze has {whole.sum()} saccades of {LEAST_SACCADE_DEG:g}° or more that are clear of "
            f"blinks and were recorded with {electrode.name}, and {LEAST_EVENTS} are needed. "
            "Calibrate, and then record the target page's timing run."
        )
    saccades_t, places, volts = saccades_t[whole], places[whole], volts[whole]

    # Position k of `stretches` has the electrode as it was `delays_ms[k]` before gaze's times.
    eye_velocity, electrode_velocity = _velocity(places), _velocity(volts)
    stretches = sliding_window_view(electrode_velocity, eye_velocity.shape[-1], axis=1)
    delays_ms = reach_ms - margin_ms - np.arange(stretches.shape[1])
    usual, direction = _overall_match(eye_velocity, electrode_velocity)
    nearby = slice(usual - _STRAYING_MS, usual + _STRAYING_MS + 1)
    seen_velocity = direction @ eye_velocity

    # An electrode at the side hardly sees a saccade that goes up.
    sizes = np.linalg.norm(seen_velocity, axis=1)
    clear = np.flatnonzero(sizes >= np.percentile(sizes, 75) / 4)
    matches = [_match(seen_velocity[n], stretches[n, nearby], delays_ms[nearby]) for n in clear]
    each_ms = np.array(matches)
    used, each_ms = clear[np.isfinite(each_ms)], each_ms[np.isfinite(each_ms)]
    if len(used) < max(LEAST_EVENTS, _LEAST_SHARE * len(clear)):
        raise GazedError(
            f"{electrode.name} does not follow the eye: it matches {len(used)} of {len(clear)} "
            f"saccades, at any delay up to {LONGEST_DELAY_MS} ms. Name the channel of an electrode "
            "beside the eye, and check its contact."
        )
    curves = {
        "gaze": _mean_course(direction @ places[used]),
        electrode.name: _mean_course(
            electrode.around(saccades_t[used], near_ms - round(each_ms.mean()))
        ),
    }
    return _summed_up(saccades_t[used], each_ms, len(clear), near_ms, curves)


def display_timing(markers_t: Floats, light: TimedTrace) -> Timing:
    """How late the display is: from each marker to where the light has half changed."""
    markers_t = _evenly(np.unique(markers_t))
    first_ms, last_ms = LIGHT_WINDOW_MS
    offsets_ms = np.arange(first_ms - _BASELINE_MS, last_ms + 1)
    levels = light.around(markers_t, offsets_ms)
    whole = np.isfinite(levels).all(axis=1)
    if whole.sum() < LEAST_EVENTS:
        raise GazedError(
            f"{whole.sum()} markers were recorded with {light.name}, and {LEAST_EVENTS} are "
            "needed. Record the target page's timing run, or send a marker for each change."
        )
    markers_t, levels = markers_t[whole], levels[whole]
    before = levels[:, :_BASELINE_MS]
    change = abs(levels - before.mean(axis=1, keepdims=True))
    sizes = change.max(axis=1)
    stands_out = sizes > _LEAST_CHANGE_SDS * before.std(axis=1)
    changed = np.flatnonzero(stands_out & (sizes > np.percentile(sizes, 90) / 3))

    each_ms = np.array([_halfway_ms(change[n], offsets_ms) for n in changed])
    usual_ms = np.median(each_ms) if len(each_ms) else 0.0
    alike = abs(each_ms - usual_ms) <= _STRAYING_MS
    if alike.sum() < max(LEAST_EVENTS, _LEAST_SHARE * len(changed)):
        raise GazedError(
            f"{light.name} does not follow the markers: it changes at a steady time after "
            f"{alike.sum()} of {len(markers_t)}, within {last_ms} ms. Name the photodiode's "
            "channel, check that it covers the patch, or choose the markers with --marker."
        )
    used = changed[alike]
    curves = {light.name: np.mean(change[used] / sizes[used, None], axis=0)}
    timing = _summed_up(markers_t[used], each_ms[alike], len(markers_t), offsets_ms, curves)
    if timing.jitter_ms.value > _MOST_DISPLAY_JITTER_MS:
        raise GazedError(
            f"{light.name} follows the markers too loosely for a display, by "
            f"{timing.jitter_ms.value:.0f} ms (SD). Name the photodiode's channel and not an "
            "electrode's, and date each marker by the screen's flip."
        )
    return timing


def _evenly(times: Floats) -> Floats:
    return times[:: max(1, math.ceil(len(times) / MOST_EVENTS))]


def _velocity(rows: Floats) -> Floats:
    """The smoothed velocity along the last axis. Each end loses half the filter's length."""
    kernel = np.expand_dims(_VELOCITY, tuple(range(rows.ndim - 1)))
    return np.asarray(fftconvolve(rows - rows[..., :1], kernel, "valid", axes=-1))


def _overall_match(eye_velocity: Floats, electrode_velocity: Floats) -> tuple[int, Floats]:
    """The shift at which gaze explains most of the electrode, and each axis's part in it."""
    reversed_eye = eye_velocity[..., ::-1]
    products = fftconvolve(electrode_velocity[:, None], reversed_eye, "valid", axes=-1).sum(axis=0)
    squares = np.einsum("nat,nbt->ab", eye_velocity, eye_velocity)
    weights = np.linalg.lstsq(squares, products, rcond=1e-3)[0]
    explained = (weights * products).sum(axis=0)
    best = _STRAYING_MS + int(explained[_STRAYING_MS:-_STRAYING_MS].argmax())
    return best, weights[:, best]


def _match(eye_velocity: Floats, stretches: Floats, delays_ms: NDArray[np.intp]) -> float:
    """One saccade's delay, or NaN if the electrode did not follow it.

    An amplifier's high-pass filter lets a step sag, which adds parts of the eye's position and of
    its sum to the velocity. They would pass for an earlier saccade, so both signals lose them.
    """
    position = np.cumsum(eye_velocity) - eye_velocity / 2
    sag, _ = np.linalg.qr(np.column_stack([np.ones(len(position)), position, np.cumsum(position)]))
    eye = eye_velocity - eye_velocity @ sag @ sag.T
    electrode = stretches - stretches @ sag @ sag.T
    lengths = np.linalg.norm(electrode, axis=1) * np.linalg.norm(eye)
    likeness = np.divide(electrode @ eye, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    best = int(likeness.argmax())
    if likeness[best] < _LEAST_LIKENESS or best in (0, len(likeness) - 1):
        return np.nan
    before, peak, after = likeness[best - 1 : best + 2]
    between = (before - after) / (2 * (before - 2 * peak + after))  # The top of their parabola.
    return float(np.interp(best + between, np.arange(len(delays_ms)), delays_ms))


def _halfway_ms(change: Floats, offsets_ms: NDArray[np.intp]) -> float:
    """When a change first passes half of its size."""
    half = change.max() / 2
    past = int(np.argmax(change > half))
    return float(np.interp(half, change[past - 1 : past + 1], offsets_ms[past - 1 : past + 1]))


def _mean_course(rows: Floats) -> Floats:
    """Saccades to either side as one, from 0 at the start of the window to 1 at its end."""
    ends = rows.shape[1] // 8
    rows = rows - rows[:, :ends].mean(axis=1, keepdims=True)
    sizes = rows[:, -ends:].mean(axis=1)
    return np.asarray(sizes @ rows / (sizes @ sizes))


def _summed_up(
    t: Floats,
    delays_ms: Floats,
    offered: int,
    offsets_ms: NDArray[np.intp],
    curves: dict[str, Floats],
) -> Timing:
    """The three figures, with their uncertainties from resampling the events (a bootstrap)."""
    minutes = (t - t.mean()) / 60
    draws = np.random.default_rng(0).integers(len(t), size=(_RESAMPLES, len(t)))
    found = _figures(minutes, delays_ms)
    low, high = np.percentile(_figures(minutes[draws], delays_ms[draws]), (2.5, 97.5), axis=1)
    delay, jitter, drift = map(DelayEstimate, found.tolist(), ((high - low) / 2).tolist())
    return Timing(delay, jitter, drift, t, delays_ms, offered, offsets_ms, curves)


def _figures(minutes: Floats, delays_ms: Floats) -> Floats:
    """The mean, the spread about the trend, and the trend, along the last axis."""
    mean_ms = delays_ms.mean(axis=-1)
    minutes = minutes - minutes.mean(axis=-1, keepdims=True)
    slope = (minutes * delays_ms).sum(axis=-1) / (minutes**2).sum(axis=-1)
    left_ms = delays_ms - slope[..., None] * minutes
    return np.array([mean_ms, left_ms.std(axis=-1, ddof=2), slope])
