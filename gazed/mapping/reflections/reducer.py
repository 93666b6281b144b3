"""The one place where pupils and reflections become the pairs that a mapper takes."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.reflections.follower import Follower, Posture
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.rows import Rows
from gazed.samples import NO_REFLECTION_EPOCH, Sample, glints_of, of_eye

_LOST = (math.nan, math.nan)


class Reducer:
    """Takes one tracker's samples in order. An eye without `Lamps` keeps its pupil."""

    def __init__(self, lamps: Sequence[Lamps | None]) -> None:
        self.lamps = lamps
        self._followers = [Follower(each) if each else None for each in lamps]
        self.sure = True
        """Whether the last sample that showed a pupil was vouched for."""

    def sample(self, sample: Sample) -> Sample:
        """A copy to be mapped. If it is not vouched for, it has an epoch that no mapper fits."""
        eye = self._pairs(sample.t, sample.eye, sample.glints)
        return replace(sample, eye=eye, epoch=sample.epoch if self.sure else NO_REFLECTION_EPOCH)

    def posture(self, eye: int) -> Posture:
        """The head's latest place, by an eye that has lamps."""
        follower = self._followers[eye]
        assert follower
        return follower.posture()

    def rows(self, rows: Rows) -> tuple[Floats, NDArray[np.bool_]]:
        """The pairs for these samples, and which of them are vouched for."""
        # A stored mapper may use reflections that the tracker no longer gives.
        glints = np.empty((len(rows), 0)) if rows.glints is None else rows.glints
        pairs, sure = np.empty(rows.eye.shape), np.empty(len(rows), bool)
        for number, t in enumerate(rows.t.tolist()):
            pairs[number] = self._pairs(t, rows.eye[number].tolist(), glints[number].tolist())
            sure[number] = self.sure
        return pairs, sure

    def _pairs(self, t: float, eye: Sequence[float], glints: Sequence[float]) -> tuple[float, ...]:
        guessed: tuple[float, ...] = ()
        vouched: tuple[float, ...] = ()
        any_seen = any_sure = False
        for index, follower in enumerate(self._followers):
            x, y = eye[of_eye(index)]
            sure = True
            if not math.isnan(x + y):
                if follower:
                    place, sure = follower(t, complex(x, y), glints_of(glints, index))
                    x, y = place.real, place.imag
                any_seen = True
                any_sure |= sure
            guessed += (x, y)
            vouched += (x, y) if sure else _LOST
        if any_seen:
            self.sure = any_sure
        # An eye that shows its reflections stands in for one that does not.
        return vouched if any_sure else guessed


def reducer_for(lamps: Sequence[Lamps | None], present: Reducer | None) -> Reducer | None:
    """`present` itself if its lamps are these, so that an anchor does not interrupt it."""
    if not any(lamps):
        return None
    return present if present and present.lamps == lamps else Reducer(lamps)


def reduced(lamps: Sequence[Lamps | None], rows: Rows) -> Rows:
    """The rows with their reflections taken off, to fit or to measure.

    The eye is NaN where gaze would not be `ok` for want of reflections.
    """
    if rows.glints is None or len(lamps) != rows.eyes:
        return dataclasses.replace(rows, glints=None)
    pairs, sure = Reducer(lamps).rows(rows)
    return dataclasses.replace(rows, eye=np.where(sure[:, None], pairs, np.nan), glints=None)
