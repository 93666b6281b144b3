"""Gaze for a finished recording, corrected by the anchors before and after each sample."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.drift.anchors import Track
from gazed.drift.eye_shares import Tally
from gazed.drift.forecast import Forecast, Knot, Lattice
from gazed.drift.memory import RAW_ROOM, chosen, telling
from gazed.drift.uncertainty import joined, knot
from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.dilation import without_shift
from gazed.mapping.fixations import Fixation
from gazed.mapping.mapper import EyeMap, combine, split_eyes
from gazed.mapping.prior import Prior
from gazed.mapping.pupil import PupilShift, unshifted
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows, runs

# One fit serves this many anchors, and sees as many again on each side of them.
_BLOCK = RAW_ROOM.known // 3


@dataclass(frozen=True)
class AnchorRows:
    """The samples of an anchor."""

    rows: Rows
    shifted: bool = False
    """The signal may have jumped just before it."""
    vague_deg: float | None = None
    """If it was only inferred, how far from its place the look may have been."""
    remounted: bool = False
    """The headset may have come off in that jump."""


def believed(
    track: Track, anchors: Sequence[Sequence[Fixation]], screen: Screen, prior: Prior
) -> tuple[list[Fixation], Tally]:
    """What one eye's track learns from, and its tally, when it takes these anchors in order."""
    kept = list(track.anchors)
    waiting: list[Fixation] = []
    overruled: set[float] = set()
    for parts in anchors:
        if parts[0].inferred:
            # It costs no fit of its own, until a known anchor has to be judged by it.
            waiting += parts
            continue
        track = track.with_inferred((*track.anchors, *waiting), screen, prior)
        lesson = track.take(parts, screen, prior)
        overruled |= _inferred_times(track) - _inferred_times(lesson.track)
        kept += [*waiting, *lesson.learnt]
        track, waiting = lesson.track, []
    kept = [each for each in kept + waiting if not (each.inferred and each.t in overruled)]
    return kept, track.tally


def _inferred_times(track: Track) -> set[float]:
    return {anchor.t for anchor in track.anchors if anchor.inferred}


class EyeInHindsight:
    """One eye's map at the end of the calibration and at each anchor that was believed."""

    def __init__(
        self,
        mapped: EyeMap[Any],
        track: Track,
        anchors: Sequence[Fixation],
        screen: Screen,
        prior: Prior,
        lattice: Lattice,
    ) -> None:
        # Those that the track has already are from before the recording, perhaps on another clock.
        earlier = len(set(track.anchors) & set(anchors))
        self.track = track.learn(anchors, screen, prior)
        """As it is after the last anchor."""
        # The pupil's shift does not drift, so the one that all anchors give holds throughout.
        shift = self.track.response.pupil
        track = track.without(shift)
        anchors = [without_shift(anchor, shift) for anchor in anchors]
        # Nor does much of a tracker's own error, so distant anchors tell of that too.
        lasting = telling(anchors, gives_gaze=True) if prior.gives_gaze else []
        every = [track.fixations[-1], *anchors]
        start, *later = every[earlier:]
        if later and later[0].t < start.t:
            start = replace(start, t=later[0].t)
        self._fixations = [start, *later]
        self._times = np.maximum.accumulate([fixation.t for fixation in self._fixations])
        halfway = ((self._times[:-1] + self._times[1:]) / 2).tolist()
        self.jumps: list[float] = [t for t, a in zip(halfway, later, strict=True) if a.jumped]
        self._maps: list[EyeMap[Any]] = []
        self.knots: list[Knot] = []
        known = [number for number, anchor in enumerate(anchors) if not anchor.inferred]
        for first in range(earlier, len(every), _BLOCK):
            used = sorted({*_around(first, known, len(anchors)), *lasting})
            posterior = track.posterior(chosen(anchors, set(used)), screen, prior)
            for number in range(first, min(first + _BLOCK, len(every))):
                fixation = self._fixations[number - earlier]
                at = len(track.fixations) - 1 + bisect_left(used, number)
                then, made = track, mapped
                if anchors:
                    response = track.tempered(posterior.response(at), screen, prior)
                    then = replace(track, response=response)
                    made = then.correct(mapped, screen)
                self._maps.append(made)
                self.knots.append(knot(fixation, posterior, at, then, made, screen, lattice))

    def predict(self, t: Floats, eye: Floats) -> Floats:
        """Gaze for each sample, by the maps of the anchors before and after it."""
        gaze = np.empty(eye.shape, order="F")
        following = np.searchsorted(self._times, t, "right")
        for rows in runs(following):
            number = following[rows.start]
            gaze[rows] = self._maps[max(number - 1, 0)].predict(eye[rows])
            if 0 < number < len(self._maps):
                change = self._maps[number].predict(eye[rows]) - gaze[rows]
                gaze[rows] += self._share(number, t[rows])[:, None] * change
        return gaze

    def _share(self, number: int, t: Floats) -> Floats:
        """An anchor's share in the times before it. Drift is gradual, but a jump comes halfway."""
        start, end = self._times[number - 1 : number + 1]
        if self._fixations[number].jumped:
            return np.where(t < (start + end) / 2, 0.0, 1.0)
        return np.asarray((t - start) / (end - start))


def _around(first: int, known: list[int], count: int) -> list[int]:
    """The numbers of the anchors that the block from `first` on is fitted to.

    The nearest known anchors count, however many inferred ones lie between.
    """
    middle = bisect_left(known, first)
    nearest_known = known[max(middle - _BLOCK, 0) : middle + _BLOCK]
    return sorted({*range(max(first - _BLOCK, 0), min(first + 2 * _BLOCK, count)), *nearest_known})


@dataclass(frozen=True)
class Hindsight:
    eyes: Sequence[EyeInHindsight | None]
    weights: Sequence[Pair]
    lamps: Sequence[Lamps | None]
    pupil_shifts: Sequence[PupilShift | None]
    lattice: Lattice

    def predict(self, t: ArrayLike, eye: ArrayLike, *, pupil: ArrayLike | None = None) -> Floats:
        """From shapes (n,) and (n, 2 or 4) to shape (n, 2); NaN where the eye was lost."""
        count = split_eyes(eye, len(self.eyes)).shape[1]
        if np.shape(t) != (count,):
            raise GazedError(f"Give one time for each of {count} samples, not {np.shape(t)}.")
        return combine(self.each_eye(Rows.of(t, eye, pupil=pupil)), self.weights)

    @cached_property
    def jumps(self) -> list[float]:
        """The times from which gaze is corrected for a slip."""
        return sorted({t for eye in self.eyes if eye for t in eye.jumps})

    def forecast(self) -> Forecast:
        knots = [eye.knots for eye in self.eyes if eye]
        measured = any(track.is_measured for track in self.tracks if track)
        forecast = joined(knots, self.weights, self.lattice, self.gives_gaze)
        return replace(forecast, assumed=not measured)

    @property
    def tracks(self) -> tuple[Track | None, ...]:
        """Each eye's, as it is after the last anchor."""
        return tuple(eye.track if eye else None for eye in self.eyes)

    @property
    def gives_gaze(self) -> bool:
        return any(track and track.response.gives_gaze for track in self.tracks)

    @property
    def outlasts_shifts(self) -> bool:
        """Whether its anchors have taught what no shift undoes: a field, or the pupil's shift."""
        return self.gives_gaze or any(shift and shift.is_learnt for shift in self.pupil_shifts)

    def prepared(self, rows: Rows) -> Rows:
        """The rows with their reflections and the pupil's shift taken off, which goes by time."""
        return unshifted(self.pupil_shifts, reduced(self.lamps, rows))

    def each_eye(self, rows: Rows) -> Floats:
        """Each eye's own gaze, with shape (eyes, n, 2)."""
        t, pairs = rows.t, split_eyes(self.prepared(rows).eye, len(self.eyes))
        each = [
            eye.predict(t, one) if eye else np.full(one.shape, np.nan)
            for eye, one in zip(self.eyes, pairs, strict=True)
        ]
        return np.array(each)
