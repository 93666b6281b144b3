"""How alike the signal's errors are at two times: the covariances of drift, at size 1."""

from collections.abc import Sequence

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import Fixation

DRIFT_S = 30.0
"""Drift is sized per this time. A longer pause counts by its logarithm, since drift has an end."""
_SETTLING_S = 6.0
_TREND_S = 200.0


def clock(fixations: Sequence[Fixation]) -> Floats:
    """Seconds from the first, with long pauses shortened: a headset does not drift without end.

    An anchor may be from before the calibration. A jump comes after all else whatever its time,
    since a reboot sets the clock back.
    """
    steps = np.diff([f.t for f in fixations], prepend=fixations[0].t)
    t = np.cumsum(np.where([f.jumped for f in fixations], abs(steps), steps))
    order, seconds = np.argsort(t, kind="stable"), np.empty(len(t))
    pauses = np.diff(t[order], prepend=t.min()) / DRIFT_S
    seconds[order] = DRIFT_S * np.cumsum(np.minimum(pauses, 1) + np.log(np.maximum(pauses, 1)))
    return np.asarray(seconds - seconds[0])


def drifts(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The covariance of a random walk, and of one that dies away as the headset settles."""
    walk = (abs(a) + abs(b) - abs(a - b)) / (2 * DRIFT_S)
    return walk, np.exp(-np.maximum(abs(a), abs(b)) / _SETTLING_S)


def trend(a: Floats, b: Floats) -> Floats:
    """The covariance of a drift whose speed changes slowly (integrated Ornstein-Uhlenbeck)."""

    def spread(seconds: Floats) -> Floats:
        return np.asarray(abs(seconds) / _TREND_S + np.expm1(-abs(seconds) / _TREND_S))

    return np.asarray((spread(a) + spread(b) - spread(a - b)) * (_TREND_S / DRIFT_S) ** 2)


def matern(distance: Floats) -> Floats:
    return (1 + 2 * distance) * np.exp(-2 * distance)
