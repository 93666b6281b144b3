"""Gaze for a finished recording, corrected by the anchors before and after each sample."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.drift.anchors import MAX_ANCHORS, Track
from gazed.drift.bound import Bound, Knot
from gazed.drift.uncertainty import joined, knot
from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.mapper import EyeMap, Pair, combine, split_eyes
from gazed.mapping.prior import Prior
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows

# One fit serves this many anchors, and sees as many again on each side of them.
_BLOCK = MAX_ANCHORS // 3


@dataclass(frozen=True)
class KnownAnchor:
    """The samples of an anchor, and whether it is the first after a shift."""

    rows: Rows
    shifted: bool = False


class Guessed(NamedTuple):
    """The window of an anchor that was inferred, with what its `InferredAnchor` says."""

    rows: Rows
    slipped: bool
    vague_deg: float


class Timeline:
    """One eye's map at the end of the calibration and at each anchor that was believed."""

    def __init__(
        self,
        mapped: EyeMap[Any],
        track: Track,
        anchors: Sequence[Fixation],
        screen: Screen,
        prior: Prior,
    ) -> None:
        self._knots = [track.fixations[-1], *anchors]
        self._times = np.maximum.accumulate([knot.t for knot in self._knots])
        halfway = ((self._times[:-1] + self._times[1:]) / 2).tolist()
        self.jumps: list[float] = [t for t, a in zip(halfway, anchors, strict=True) if a.jumped]
        self._maps: list[EyeMap[Any]] = []
        self.bounds: list[Knot] = []
        known = [number for number, anchor in enumerate(anchors) if not anchor.inferred]
        epochs = np.cumsum([anchor.jumped for anchor in anchors])
        for first in range(0, len(self._knots), _BLOCK):
            # The nearest known anchors count, however many inferred ones lie between.
            start, middle = max(first - _BLOCK, 0), bisect_left(known, first)
            nearest = known[max(middle - _BLOCK, 0) : middle + _BLOCK]
            used = sorted({*range(start, min(first + 2 * _BLOCK, len(anchors))), *nearest})
            jumped = (np.diff(epochs[used], prepend=0) > 0).tolist()
            seen = [replace(anchors[n], jumped=j) for n, j in zip(used, jumped, strict=True)]
            posterior = track.posterior(seen, screen, prior)
            for number in range(first, min(first + _BLOCK, len(self._knots))):
                at = len(track.fixations) - 1 + bisect_left(used, number)
                response = track.tempered(posterior.response(at), screen, prior)
                then = replace(track, response=response) if anchors else track
                self._maps.append(made := then.correct(mapped, screen) if anchors else mapped)
                self.bounds.append(knot(self._knots[number], posterior, at, then, made, screen))

    def predict(self, t: Floats, eye: Floats) -> Floats:
        """Drift is interpolated between anchors. A jump is not: it is put halfway between them."""
        gaze = np.empty(eye.shape)
        following = np.searchsorted(self._times, t, "right")
        order = np.argsort(following, kind="stable")
        numbers, starts = np.unique(following[order], return_index=True)
        for number, rows in zip(numbers, np.split(order, starts)[1:], strict=True):
            before = self._maps[max(number - 1, 0)].predict(eye[rows])
            if 0 < number < len(self._maps):
                start, end = self._times[number - 1 : number + 1]
                share = (t[rows, None] - start) / (end - start)
                share = (
                    1.0 * (t[rows, None] >= (start + end) / 2)
                    if self._knots[number].jumped
                    else share
                )
                before += share * (self._maps[number].predict(eye[rows]) - before)
            gaze[rows] = before
        return gaze


@dataclass(frozen=True)
class Hindsight:
    eyes: Sequence[Timeline | None]
    weights: Sequence[Pair]
    lamps: Sequence[Lamps | None]

    def predict(self, t: ArrayLike, eye: ArrayLike) -> Floats:
        """From shapes (n,) and (n, 2 or 4) to shape (n, 2); NaN where the eye was lost."""
        count = split_eyes(eye, len(self.eyes)).shape[1]
        if np.shape(t) != (count,):
            raise GazedError(f"Give one time for each of {count} samples, not {np.shape(t)}.")
        return combine(self.each_eye(Rows.of(t, eye)), self.weights)

    @cached_property
    def jumps(self) -> list[float]:
        """The times from which gaze is corrected for a slip."""
        return sorted({t for timeline in self.eyes if timeline for t in timeline.jumps})

    def bound(self) -> Bound:
        return joined([timeline.bounds for timeline in self.eyes if timeline], self.weights)

    def each_eye(self, rows: Rows) -> Floats:
        """Each eye's own gaze, with shape (eyes, n, 2)."""
        t, pairs = rows.t, split_eyes(reduced(self.lamps, rows).eye, len(self.eyes))
        each = [
            timeline.predict(t, one) if timeline else np.full(one.shape, np.nan)
            for timeline, one in zip(self.eyes, pairs, strict=True)
        ]
        return np.array(each)
