"""The shift of a video tracker's signal with the size of the pupil, and how it is taken off.

A pupil does not widen evenly, so its centre moves (Wyatt 2010, doi:10.1016/j.visres.2010.07.008).
The shift is taken to be in proportion to the *dilation*: the share by which the pupil's diameter
exceeds its usual one, as the camera would see it if the eye did not turn.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.mapping.model import Values
from gazed.mapping.rows import Rows
from gazed.samples import MAX_VALUE, PER_EYE, Sample, of_eye

LIKE_SEEN = 0.15
"""A pupil that is within this dilation of those that were seen is like them."""
# The shift is carried on for this much dilation beyond what was seen, and then stays as it is.
# A size that is far too small is more often a fault than one that is far too large.
_NARROWER, _WIDER = 0.3, 0.8
MOST_TURN = 2.5
"""Foreshortening is followed up to this normalised signal."""

_TICK_S = 0.02
_SMOOTHING_S = 0.08
_LONGEST_STEP_S = 0.05
# The filter starts afresh after so long without samples, or without a size in them.
_BREAK_S, _FORGET_S = 0.15, 1.0
_FADE_S = 0.3
# No pupil narrows by this share within the smoothing's time: it is a lid, unless it lasts.
_COLLAPSE = 0.15
_LID_S = 0.5
# A noisy size must fall by this many of its usual steps, which are averaged over so many ticks.
_NOISES, _NOISE_TICKS = 3.0, 50

# Sizes without times are taken for consecutive samples if they usually change by less than this.
_SERIES_STEP = 0.08
_SERIES_ROWS = 9
# In such a series, a lid moves by over this much a row, and by this many of the usual steps.
_LID_STEP, _LID_STEPS = 0.01, 5.0


class PupilShift(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What known fixations have shown of one eye. With nothing to learn from, `slope` is zero.

    The signal is normalised as (eye − centre) / scale.
    """

    usual: Annotated[float, Meta(gt=0)]
    """The diameter at which nothing is taken off."""
    seen: Pair
    """The least and the greatest dilation."""
    foreshortening: tuple[float, float, float, float, float]
    """The logarithm of the apparent diameter, by the weights of `turn_terms`."""
    slope: Pair = (0.0, 0.0)
    """The normalised signal's shift for a dilation of 1."""
    doubt: Pair = (0.0, 0.0)
    """The standard deviation of `slope`."""
    centre: Pair = (0.0, 0.0)
    scale: Pair = (1.0, 1.0)
    is_area: bool = False
    """The tracker's size is an area."""
    pinned: tuple[float, ...] = ()
    """While `slope` is unconfirmed, gaze is known to be right only near all of these dilations."""

    def __post_init__(self) -> None:
        if min(map(abs, self.scale)) < 1 / MAX_VALUE or max(map(abs, self.foreshortening)) > 1:
            raise ValueError("a pupil's shift needs a scale, and a foreshortening under 1")

    @property
    def is_learnt(self) -> bool:
        return any(self.slope)

    def log_diameters(self, eye: Floats, size: Floats) -> Floats:
        """The logarithm of 1 + dilation for each row; NaN where the eye or its size is lost."""
        u, v = np.clip((eye - self.centre) / self.scale, -MOST_TURN, MOST_TURN).T
        apparent = np.log(diameters(size, self.is_area) / self.usual)
        return np.asarray(apparent - np.dot(self.foreshortening, turn_terms(u, v)))

    def log_diameter(self, x: float, y: float, size: float) -> float:
        """`log_diameters` for one sample."""
        if not 0 < size < MAX_VALUE or math.isnan(x + y):
            return math.nan
        u = max(-MOST_TURN, min((x - self.centre[0]) / self.scale[0], MOST_TURN))
        v = max(-MOST_TURN, min((y - self.centre[1]) / self.scale[1], MOST_TURN))
        a, b, c, d, e = self.foreshortening
        diameter = math.sqrt(size) if self.is_area else size
        return math.log(diameter / self.usual) - (u * (a + c * u + d * v) + v * (b + e * v))

    def dilations(self, eye: Floats, size: Floats) -> Floats:
        """Those of some fixations or unrelated samples; 0 where the size is lost."""
        return np.nan_to_num(np.expm1(self.log_diameters(eye, size)))

    def beyond(self, dilation: float) -> float:
        """How far a dilation is outside those that were seen; negative if it is among them."""
        least, greatest = self.seen
        return max(least - dilation, dilation - greatest)

    def size_at(self, dilation: float) -> float:
        """The tracker's size for a dilation, while the eye looks at the middle."""
        diameter = self.usual * (1 + dilation)
        return diameter**2 if self.is_area else diameter

    @property
    def reach(self) -> Pair:
        """The dilations between which the shift is followed."""
        least, greatest = self.seen
        return least - _NARROWER, greatest + _WIDER

    @property
    def per_dilation(self) -> Pair:
        """`slope` in the tracker's units."""
        return self.slope[0] * self.scale[0], self.slope[1] * self.scale[1]


def turn_terms(u: Values, v: Values) -> tuple[Values, ...]:
    """The terms in which a pupil's apparent size varies with the normalised signal."""
    return u, v, u * u, u * v, v * v


def diameters(size: Floats, is_area: bool) -> Floats:
    """The tracker's sizes as diameters in some unit; NaN where there is none, as for 0."""
    size = np.where((size > 0) & (size < MAX_VALUE), size, np.nan)
    return np.sqrt(size) if is_area else size


class SizeFilter:
    """Follows the logarithm of a pupil's diameter, but neither its noise nor a closing lid.

    It is given one sample in each tick, and moves evenly until the next, so that gaze has no steps.
    """

    def __init__(self) -> None:
        self.start = self.end = 0.0
        """The value at the last sample that was given, and a tick later."""
        self._t = self._seen_t = -math.inf
        self._held_s = 0.0
        self._last = self._noise = 0.0

    def take(self, t: float, value: float) -> None:
        if not 0 <= t - self._t < _BREAK_S:
            self._seen_t = -math.inf
        self._t, self.start = t, self.end
        if math.isnan(value):
            if t - self._seen_t > _FORGET_S:
                # Anchors without a size count as being of the usual one, and so must gaze.
                self.end *= math.exp(-_TICK_S / _FADE_S)
            return
        pause_s, self._seen_t = t - self._seen_t, t
        if pause_s > _FORGET_S:
            self.start = self.end = self._last = value
            self._held_s = 0.0
            return
        self._noise += (min(abs(value - self._last), 2 * _COLLAPSE) - self._noise) / _NOISE_TICKS
        self._last = value
        collapse = max(_COLLAPSE, _NOISES * self._noise)
        step_s, gap = min(pause_s, _LONGEST_STEP_S), value - self.end
        self._held_s = self._held_s + step_s if gap < -collapse else 0.0
        if not 0 < self._held_s < _LID_S:
            self.end += min(gap, 2 * collapse) * -math.expm1(-step_s / _SMOOTHING_S)


class Unshifter:
    """Takes the shift off one tracker's samples, which it is given in order."""

    def __init__(self, shifts: Sequence[PupilShift | None]) -> None:
        self._filters = [SizeFilter() for _ in shifts]
        self._tick = math.nan
        self._t = 0.0
        self._ramps: list[tuple[float, float]] = []
        """For each channel, the shift at `_t`, and its change until a tick later."""
        self.shifts: Sequence[PupilShift | None] = ()
        self.adopt(shifts)

    def adopt(self, shifts: Sequence[PupilShift | None]) -> None:
        """Go on with another mapper's shifts."""
        for size_filter, old, new in zip(self._filters, self.shifts, shifts, strict=False):
            if old and new:
                size_filter.start += math.log(old.usual / new.usual)
                size_filter.end += math.log(old.usual / new.usual)
        self.shifts = shifts
        self._plan()

    def sample(self, sample: Sample) -> Sample:
        """A copy to be mapped."""
        if (tick := sample.t // _TICK_S) != self._tick:
            self._tick, self._t = tick, sample.t
            self._take(sample.t, sample.eye, sample.pupil)
            self._plan()
        share = (sample.t - self._t) / _TICK_S
        ramps = zip(sample.eye, self._ramps, strict=True)
        return replace(sample, eye=tuple([value - at - share * by for value, (at, by) in ramps]))

    def rows(self, rows: Rows) -> Floats:
        """The signal that `sample` would give for each of these rows."""
        if rows.pupil is None or not rows:
            return rows.eye
        ticks = rows.t // _TICK_S
        is_first = np.diff(ticks, prepend=self._tick) != 0
        firsts = rows[is_first]
        assert firsts.pupil is not None
        times, ramps = [self._t, *firsts.t.tolist()], [self._ramps]
        for t, eye, pupil in zip(
            times[1:], firsts.eye.tolist(), firsts.pupil.tolist(), strict=True
        ):
            self._take(t, eye, pupil)
            self._plan()
            ramps.append(self._ramps)
        self._tick, self._t = float(ticks[-1]), times[-1]
        number = np.cumsum(is_first)
        share = (rows.t - np.array(times)[number]) / _TICK_S
        at, by = np.moveaxis(np.array(ramps)[number], -1, 0)
        return np.asarray(rows.eye - at - share[:, None] * by)

    def _take(self, t: float, eye: Sequence[float], pupil: Sequence[float]) -> None:
        for index, size in enumerate(pupil):
            if shift := self.shifts[index]:
                x, y = eye[PER_EYE * index], eye[PER_EYE * index + 1]
                self._filters[index].take(t, shift.log_diameter(x, y, size))

    def _plan(self) -> None:
        self._ramps = []
        for shift, size_filter in zip(self.shifts, self._filters, strict=True):
            if shift is None:
                self._ramps += [(0.0, 0.0), (0.0, 0.0)]
                continue
            least, greatest = shift.reach
            start = max(least, min(math.expm1(size_filter.start), greatest))
            end = max(least, min(math.expm1(size_filter.end), greatest))
            self._ramps += [(slope * start, slope * (end - start)) for slope in shift.per_dilation]


def unshifter_for(
    shifts: Sequence[PupilShift | None], present: Unshifter | None
) -> Unshifter | None:
    """What takes these shifts off: `present` itself if it can, so that its filters carry on."""
    if not any(shift and shift.is_learnt for shift in shifts):
        return None
    if present is None:
        return Unshifter(shifts)
    present.adopt(shifts)
    return present


def unshifted(shifts: Sequence[PupilShift | None], rows: Rows) -> Rows:
    """The rows with the shifts taken off, as live. They have no sizes, so it is done only once."""
    unshifter = unshifter_for(shifts, None) if rows.eyes == len(shifts) else None
    eye = unshifter.rows(rows) if unshifter else rows.eye
    return dataclasses.replace(rows, eye=eye, pupil=None)


def unshifted_without_times(shifts: Sequence[PupilShift | None], rows: Rows) -> Rows:
    """`unshifted`, for rows that may be consecutive samples at any rate, or may be unrelated."""
    eye = rows.eye.copy()
    for index, shift in enumerate(shifts):
        if shift and shift.is_learnt and rows.pupil is not None:
            values = _steadied(shift.log_diameters(eye[:, of_eye(index)], rows.pupil[:, index]))
            dilations = np.clip(np.expm1(values), *shift.reach)
            eye[:, of_eye(index)] -= np.outer(dilations, shift.per_dilation)
    return dataclasses.replace(rows, eye=eye, pupil=None)


def _steadied(values: Floats) -> Floats:
    """A series' running median, with gaps and lids bridged. Unrelated values stay as they are."""
    seen = np.flatnonzero(np.isfinite(values))
    steps = abs(np.diff(values[seen]))
    if len(seen) < _SERIES_ROWS or (usual_step := float(np.median(steps))) > _SERIES_STEP:
        return np.nan_to_num(values)
    is_steep = steps > max(_LID_STEP, _LID_STEPS * usual_step)
    seen = seen[~(np.r_[False, is_steep] & np.r_[is_steep, False])]
    known = values[seen]
    windows = sliding_window_view(np.pad(known, _SERIES_ROWS // 2, "edge"), _SERIES_ROWS)
    return np.asarray(np.interp(np.arange(len(values)), seen, np.median(windows, axis=1)))
