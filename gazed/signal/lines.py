"""Which line of a text each fixation is on, however gaze has drifted. Live and exports share it.

Two things tell. Readers go along a line, and sweep back to the start of the next. And the vertical
error of gaze is smooth, over the text and in time, so each fixation whose line is known says where
the next one will seem to be. A *hypothesis* gives every fixation a line, and has a Kalman filter
for the error that follows from those. The likeliest are kept side by side (Reid 1979).
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.text import NO_LINE, Text
from gazed.samples import MAX_VALUE

_HYPOTHESES = 40
_ALIKE_DEG = 0.25
"""Of hypotheses that agree on the line, and on the error this closely, only the best is kept."""

# The vertical error is a sum of parts, whose standard deviations these are.
_OFFSET_DEG = 0.7
_SLIPPED_DEG, _SLIPPED_CHANCE = 2.5, 0.02
"""Now and then, the offset is far larger."""
_TILT_DEG = 0.18
_BEND_DEG = 0.2
_TILT_OVER_DEG = (15.0, 9.0)
"""Across and down: how far from the text's middle a tilt and a bend come to their size."""
_FIELD_DEG = 0.2
_FIELD_REACH_DEG = (7.5, 3.5)
_FIELD_KNOTS = (5, 8)
"""The most, across and down. On a larger text they are further apart, and reach further."""
_DRIFT_DEG = 0.042
"""What the offset may gain with each fixation."""
_WANDER_DEG = 0.24
_WANDER_KEPT = 0.8
"""The share of the eye's own wandering that outlasts a fixation."""
_WANDER_REACH_DEG = 35.0
"""A saccade this long leaves little of it."""
_SCATTER_DEG = 0.08
_READERS = {0.8: 0.5, 1.2: 0.4, 2.0: 0.1}
"""Readers and trackers differ by these factors in all of the above, with these chances."""
_TAILS = 4.0
"""Degrees of freedom of Student's t, for a fixation's miss."""

# The chances of what a reader does next.
_SWEEP_AT_END = 0.5
_SWEEP_EARLY = 0.01
_SWEEP_WITHIN_WORDS = 3.0
"""The chance of a sweep falls off over this many words before the end of a line."""
_UP_OR_DOWN = 5e-4
_ANYWHERE = 1e-4
_RESUME = 0.03
"""Back to the furthest line, after rereading."""
_START_ELSEWHERE = 5e-5
_STRAY = 0.03
_STRAY_AGAIN = 0.3
_STRAY_DEG = 1.4
_SCREEN_DEG = 40.0
_PARTS = 4
_UNREAD = 0.15
"""What each of a line's parts counts against a hypothesis in which it is never looked at."""

# Where a saccade lands along a line: the middle and the spread, in words.
_STEP_WORDS = (0.6, 0.8)
_SWEEP_WORDS = (1.0, 1.0)
_OVERSHOOT_WORDS = 1.0

_WANDER = -1
"""Where the filter keeps the eye's wandering. The offset comes first."""


@dataclass(frozen=True)
class _Hypotheses:
    """Each array has a row for each. Lines are counted from 0, in the order of reading."""

    chance: Floats
    factor: Floats
    """Which of `_READERS` this is."""
    line: NDArray[np.intp]
    """The line that is being read, which a stray fixation does not change."""
    furthest: NDArray[np.intp]
    read: NDArray[np.bool_]
    """For each line and each of its `_PARTS`, whether it has been looked at."""
    strayed: NDArray[np.bool_]
    """The latest fixation was no part of the reading."""
    x_deg: Floats
    """Of the latest fixation that was. NaN before the first."""
    error: Floats


@dataclass(frozen=True)
class _Prediction:
    """The Kalman filter's prediction for the next fixation. Each array has a row a hypothesis.

    The covariances are too large to be copied for it, since this holds up gaze.
    """

    kept: Floats
    """The share of each part of the error that outlasts the saccade. It is the same for all."""
    added: Floats
    """The variance that each part gains."""
    terms: Floats
    """How much of each part shows at the fixation. It is the same for all."""
    shared: Floats
    """The covariance of each part with the error there."""


@dataclass(frozen=True)
class Step:
    """What was made of one fixation."""

    line: int
    """The number of its line, by it and the earlier fixations. `NO_LINE` off the text."""
    lines: NDArray[np.intp]
    """The same by each hypothesis."""
    parents: NDArray[np.intp]
    """Which of the earlier hypotheses each of them came from."""


class _Field:
    """The parts of the vertical error over one text: a plane, two bends, and local bumps."""

    def __init__(self, text: Text) -> None:
        low_deg = np.array([text.start_deg.min(), text.y_deg.min()])
        high_deg = np.array([text.end_deg.max(), text.y_deg.max()])
        span_deg = high_deg - low_deg
        counts = np.minimum(np.ceil(span_deg / _FIELD_REACH_DEG) + 1, _FIELD_KNOTS).astype(int)
        axes = map(np.linspace, low_deg, high_deg, counts)
        self._knots_deg = np.array(list(product(*axes)))
        self._reach_deg = np.maximum(span_deg / np.maximum(counts - 1, 1), _FIELD_REACH_DEG)
        self._low_deg, self._high_deg = low_deg, high_deg
        bumps_deg = [_FIELD_DEG] * len(self._knots_deg)
        self.sizes_deg = np.array(
            [_TILT_DEG, _TILT_DEG, _BEND_DEG, _BEND_DEG, *bumps_deg, _WANDER_DEG]
        )
        """Of each part but the offset."""

    def terms(self, x_deg: float, y_deg: float) -> Floats:
        """How much of each part shows at a place. Beside the text, it is as at its edge."""
        place_deg = np.clip((x_deg, y_deg), self._low_deg, self._high_deg)
        across, down = (place_deg - (self._low_deg + self._high_deg) / 2) / _TILT_OVER_DEG
        bumps = np.exp(-(((place_deg - self._knots_deg) / self._reach_deg) ** 2).sum(axis=1))
        bumps /= np.linalg.norm(bumps)
        return np.concatenate([[1, across, down, across * down, across**2], bumps, [1]])


class LineFollower:
    """Follows one reading of one text. The fixations' positions must be finite."""

    def __init__(self, text: Text) -> None:
        self._text, self._field = text, _Field(text)
        self._hypotheses, self._covariance = _at_first(text, self._field)
        self._x_deg: float | None = None

    def peek(self, x: float, y: float) -> int:
        """The line that a fixation here would be given, with nothing learnt from it."""
        place_deg = self._text.in_degrees(x, y)
        prediction = self._prediction(*place_deg)
        _, step, _ = _after_fixation(self._hypotheses, self._text, prediction, *place_deg)
        return step.line

    def push(self, x: float, y: float) -> Step:
        """Learn from the next fixation."""
        place_deg = self._text.in_degrees(x, y)
        prediction = self._prediction(*place_deg)
        self._hypotheses, step, gain = _after_fixation(
            self._hypotheses, self._text, prediction, *place_deg
        )
        self._covariance = self._covariance[step.parents]
        _update_covariance(self._covariance, prediction, step.parents, gain)
        self._x_deg, _ = place_deg
        return step

    def best_in_hindsight(self) -> int:
        """The likeliest of the present hypotheses, if the reading is over."""
        parts_read = self._hypotheses.read.sum(axis=(1, 2))
        return int(np.argmax(self._hypotheses.chance * _UNREAD ** (parts_read.max() - parts_read)))

    def _prediction(self, x_deg: float, y_deg: float) -> _Prediction:
        old, terms = self._hypotheses, self._field.terms(x_deg, y_deg)
        moved_deg = 0.0 if self._x_deg is None else abs(x_deg - self._x_deg)
        kept = np.ones(len(terms))
        kept[_WANDER] = _WANDER_KEPT * math.exp(-moved_deg / _WANDER_REACH_DEG)
        added = np.zeros_like(old.error)
        added[:, 0] = (old.factor * _DRIFT_DEG) ** 2
        added[:, _WANDER] = (old.factor * _WANDER_DEG) ** 2 * (1 - kept[_WANDER] ** 2)
        shared = kept * (self._covariance @ (kept * terms)) + added * terms
        return _Prediction(kept, added, terms, shared)


def follow_lines(text: Text, places: ArrayLike, live: bool = False) -> NDArray[np.intp]:
    """The line of each of one reading's (n, 2) fixations. `NO_LINE` off the text, and for NaN.

    With `live`, later fixations have no say in it.
    """
    places = np.reshape(np.asarray(places, float), (-1, 2))
    seen = np.flatnonzero((abs(places) < MAX_VALUE).all(axis=1))
    follower, lines = LineFollower(text), np.full(len(places), NO_LINE)
    steps = [follower.push(x, y) for x, y in places[seen].tolist()]
    if live:
        lines[seen] = [step.line for step in steps]
        return lines
    hypothesis = follower.best_in_hindsight()
    for row, step in zip(seen[::-1], steps[::-1], strict=True):
        lines[row] = step.lines[hypothesis]
        hypothesis = step.parents[hypothesis]
    return lines


def _at_first(text: Text, field: _Field) -> tuple[_Hypotheses, Floats]:
    """A hypothesis for each kind of reader, with and without a slip, and its error's covariance."""
    offsets_deg = {_OFFSET_DEG: 1 - _SLIPPED_CHANCE, _SLIPPED_DEG: _SLIPPED_CHANCE}
    kinds = list(product(_READERS, offsets_deg))
    sizes_deg = [np.r_[offset_deg, factor * field.sizes_deg] for factor, offset_deg in kinds]
    count = len(kinds)
    hypotheses = _Hypotheses(
        chance=np.array([_READERS[factor] * offsets_deg[offset] for factor, offset in kinds]),
        factor=np.array([factor for factor, _ in kinds]),
        line=np.zeros(count, np.intp),
        furthest=np.zeros(count, np.intp),
        read=np.zeros((count, len(text.numbers), _PARTS), bool),
        strayed=np.ones(count, bool),
        x_deg=np.full(count, np.nan),
        error=np.zeros(np.shape(sizes_deg)),
    )
    return hypotheses, np.array([np.diag(sizes**2) for sizes in sizes_deg])


def _update_covariance(
    covariance: Floats, prediction: _Prediction, parents: NDArray[np.intp], gain: Floats
) -> None:
    """Takes the parents' covariances through the saccade and the fixation, in place."""
    parts = np.arange(len(prediction.kept))
    covariance *= np.outer(prediction.kept, prediction.kept)
    covariance[:, parts, parts] += prediction.added[parents]
    covariance -= gain[:, :, None] * prediction.shared[parents, None, :]


def _after_fixation(
    old: _Hypotheses, text: Text, prediction: _Prediction, x_deg: float, y_deg: float
) -> tuple[_Hypotheses, Step, Floats]:
    """Go on from each hypothesis with each line, and with a stray look, and keep the likeliest.

    The last of the results is their Kalman gain.
    """
    terms, shared, expected = prediction.terms, prediction.shared, old.error * prediction.kept
    variance = shared @ terms + (old.factor * _SCATTER_DEG) ** 2
    corrected_deg = y_deg - expected @ terms
    miss_deg = corrected_deg[:, None] - text.y_deg

    stray_chance = np.where(old.strayed, _STRAY_AGAIN, _STRAY)
    on_line = _landing(old, text, x_deg) * _student(miss_deg, np.sqrt(variance)[:, None], _TAILS)
    own_miss_deg = miss_deg[np.arange(len(old.line)), old.line]
    astray = (
        _student(own_miss_deg, _STRAY_DEG, 1)
        * (_after_step(old, text, x_deg) + 1 / _SCREEN_DEG)
        / 2
    )
    options = np.column_stack([(1 - stray_chance)[:, None] * on_line, stray_chance * astray])
    options *= old.chance[:, None]

    ranked = np.argsort(-options, axis=None)[: 4 * _HYPOTHESES]
    parent, option = np.divmod(ranked, options.shape[1])
    strayed = option == len(text.numbers)
    line = np.where(strayed, old.line[parent], option)
    # A far miss counts as a noisier one, so that it does not drag the filter along.
    surprise = miss_deg[parent, line] ** 2 / variance[parent]
    widened = variance[parent] * np.maximum(1, (_TAILS + surprise) / (_TAILS + 1))
    gain = np.where(strayed[:, None], 0, shared[parent] / widened[:, None])
    error = expected[parent] + gain * miss_deg[parent, line, None]
    furthest = np.maximum(old.furthest[parent], line)

    lasting_deg = error[:, :_WANDER] @ terms[:_WANDER]
    kept = _distinct(line, furthest, strayed, old.factor[parent], lasting_deg // _ALIKE_DEG)
    parent, line, strayed = parent[kept], line[kept], strayed[kept]
    chance = options.flat[ranked[kept]]
    along = (x_deg - text.start_deg[line]) / (text.end_deg - text.start_deg)[line]
    part = np.clip(along * _PARTS, 0, _PARTS - 1).astype(np.intp)
    read = old.read[parent]
    read[np.arange(len(kept)), line, part] |= ~strayed
    new = _Hypotheses(
        chance=chance / chance.sum(),
        factor=old.factor[parent],
        line=line,
        read=read,
        furthest=furthest[kept],
        strayed=strayed,
        x_deg=np.where(strayed, old.x_deg[parent], x_deg),
        error=error[kept],
    )
    numbers = np.where(strayed, text.nearest(x_deg, corrected_deg[parent]), text.numbers[line])
    step = Step(int(np.bincount(numbers, new.chance).argmax()), numbers, parent)
    return new, step, gain[kept]


def _distinct(*traits: NDArray[np.generic]) -> NDArray[np.intp]:
    """The first few rows that differ in some trait from all before them."""
    first_rows: dict[tuple[object, ...], int] = {}
    for row, key in enumerate(zip(*(trait.tolist() for trait in traits), strict=True)):
        first_rows.setdefault(key, row)
    return np.array(list(first_rows.values())[:_HYPOTHESES])


def _landing(old: _Hypotheses, text: Text, x_deg: float) -> Floats:
    """For each hypothesis and line, the density of a reader's going there and landing at x."""
    word_deg, rows = text.word_deg, np.arange(len(old.line))
    within = np.exp(-text.beyond_deg(x_deg) / (_OVERSHOOT_WORDS * word_deg))
    anywhere = 1 / (text.end_deg - text.start_deg + word_deg)
    at_start = _in_words(x_deg - text.start_deg, _SWEEP_WORDS, word_deg)
    stepped = _after_step(old, text, x_deg)[:, None]

    words_left = np.maximum(text.end_deg[old.line] - old.x_deg, 0) / word_deg
    unread = _UNREAD ** (~old.read[rows, old.line]).sum(axis=1)
    sweeps = _SWEEP_EARLY + _SWEEP_AT_END * np.exp(-words_left / _SWEEP_WITHIN_WORDS)
    sweeps *= unread
    ahead = np.arange(len(text.numbers)) - old.line[:, None]
    density = np.tile(_ANYWHERE * anywhere, (len(rows), 1))
    density += np.where(ahead == 0, (1 - sweeps[:, None]) * stepped, 0)
    density += np.where(ahead == 1, sweeps[:, None] * at_start, 0)
    density += np.where(abs(ahead) == 1, _UP_OR_DOWN * (stepped + anywhere) / 2, 0)
    density[rows, old.furthest] += (
        np.where(old.furthest > old.line, _RESUME, 0) * anywhere[old.furthest]
    )

    first = _START_ELSEWHERE * anywhere
    first[0] += at_start[0]
    density[np.isnan(old.x_deg)] = first
    return np.asarray(density * within)


def _after_step(old: _Hypotheses, text: Text, x_deg: float) -> Floats:
    """The density of landing at x by a saccade along the line."""
    step_deg = np.nan_to_num(x_deg - old.x_deg, nan=x_deg - text.start_deg[0])
    return _in_words(step_deg, _STEP_WORDS, text.word_deg)


def _in_words(distance_deg: Floats, usual_words: tuple[float, float], word_deg: float) -> Floats:
    middle, spread = usual_words
    return _student(distance_deg - middle * word_deg, spread * word_deg, 3)


def _student(miss: Floats, scale: Floats | float, freedom: float) -> Floats:
    """The density of Student's t distribution."""
    peak = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    return np.asarray(peak / scale * (1 + (miss / scale) ** 2 / freedom) ** (-(freedom + 1) / 2))
