"""The recorder's clock, from the offsets to the daemon's that it measured."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError

_JUMP_S = 1.0
_NOISE_S = 1e-4
_ROUNDS = 50


class ClockLine(NamedTuple):
    """What to add to a time of the daemon's: `offset_s` at `centre`, and `skew` more a second."""

    centre: float
    offset_s: float
    skew: float


def clock_line(offsets: ArrayLike, path: Path) -> ClockLine:
    """A line through pairs of a time and an offset, which delayed ones do not pull (Huber)."""
    t, offset_s = np.reshape(offsets, (-1, 2)).T
    jumps = np.flatnonzero(~(np.abs(np.diff(offset_s)) < _JUMP_S))
    if jumps.tolist() == [len(t) - 2] and len(t) > 2:
        # Measured as the outlet closed, and meaningless: labstreaminglayer/pylsl#67.
        t, offset_s = t[:-1], offset_s[:-1]
    elif len(jumps):
        raise GazedError(
            f"The daemon's clock jumps within {path}, as when its computer restarts. "
            "Load this file with pyxdf, or use gazed's own recordings."
        )
    if len(t) < 2:
        return ClockLine(0.0, float(offset_s.sum()), 0.0)
    centre = float(t.mean())
    weights = np.ones(len(t))
    for _ in range(_ROUNDS):
        skew, at_centre = np.polyfit(t - centre, offset_s, 1, w=np.sqrt(weights))
        residual = np.abs(offset_s - at_centre - skew * (t - centre))
        weights = 1 / np.maximum(residual / _NOISE_S, 1)
    return ClockLine(centre, float(at_centre), float(skew))
