"""The one place where pupils and reflections become the pairs that a mapper takes."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.reflections.follower import Follower
from gazed.mapping.reflections.lamps import Lamps
from gazed.samples import NO_REFLECTION_EPOCH, PER_EYE, SIGNAL_LAYOUTS, Sample, glints_of, of_eye

_LOST = (math.nan, math.nan)
_APART_S = 60.0


class Reducer:
    """Takes one tracker's samples in order. An eye without `Lamps` keeps its pupil."""

    def __init__(self, lamps: Sequence[Lamps | None]) -> None:
        self.lamps = lamps
        self._followers = [each and Follower(each) for each in lamps]
        self.sure = True
        """Whether the last sample that showed a pupil was vouched for."""

    def sample(self, sample: Sample) -> Sample:
        """A copy to be mapped. If it is not vouched for, it has an epoch that no mapper fits."""
        eye = self._pairs(sample.t, sample.eye, sample.glints)
        return replace(sample, eye=eye, epoch=sample.epoch if self.sure else NO_REFLECTION_EPOCH)

    def rows(self, t: Floats, signal: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """The pairs for an array of samples, and which of them are vouched for."""
        width = PER_EYE * len(self.lamps)
        pairs, sure = np.empty((len(t), width)), np.empty(len(t), bool)
        for number, (time, row) in enumerate(zip(t.tolist(), signal, strict=True)):
            values = row.tolist()
            pairs[number] = self._pairs(time, values[:width], values[width:])
            sure[number] = self.sure
        return pairs, sure

    def _pairs(self, t: float, eye: Sequence[float], glints: Sequence[float]) -> tuple[float, ...]:
        guessed: tuple[float, ...] = ()
        vouched: tuple[float, ...] = ()
        any_seen = any_sure = False
        for index, follower in enumerate(self._followers):
            (x, y), sure = eye[of_eye(index)], True
            if x + y == x + y:
                if follower:
                    place, sure = follower(t, complex(x, y), glints_of(glints, index))
                    x, y = place.real, place.imag
                any_seen, any_sure = True, any_sure or sure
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


def pupils(signal: Floats) -> Floats:
    """An array of samples without its reflections, if it has any."""
    eyes, glints = SIGNAL_LAYOUTS.get(signal.shape[1] if signal.ndim == 2 else 0, (0, False))
    return signal[:, : PER_EYE * eyes] if glints else signal


def reduced(lamps: Sequence[Lamps | None], t: Floats | None, signal: Floats) -> Floats:
    """Pairs to fit or to measure: NaN where gaze would not be `ok` for want of reflections.

    Without `t`, each row is taken alone. An array that has no reflections is returned as it is.
    """
    if signal.ndim != 2 or SIGNAL_LAYOUTS.get(signal.shape[1]) != (len(lamps), True):
        return pupils(signal)
    t = np.arange(0, _APART_S * len(signal), _APART_S, dtype=float) if t is None else t
    pairs, sure = Reducer(lamps).rows(t, signal)
    return np.where(sure[:, None], pairs, np.nan)
