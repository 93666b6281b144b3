"""The spells in which gaze had some quality, so that its time in any interval can be asked for."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats


class Spells:
    """Add all samples first, and then ask. Only the two ends of each spell are kept."""

    def __init__(self) -> None:
        self._ends: list[Floats] = []

    def add(self, starts: Floats, ends: Floats, holds: NDArray[np.bool_]) -> None:
        """Samples in order, each with the time that it stands for."""
        if holds.any():
            starts, ends = starts[holds], ends[holds]
            apart = starts[1:] > ends[:-1]
            self._ends.append(np.c_[starts[np.r_[True, apart]], ends[np.r_[apart, True]]])

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        ends = np.concatenate(self._ends or [np.zeros((1, 2))])
        sums_s = np.r_[0, np.cumsum(ends[:, 1] - ends[:, 0])]
        return ends.ravel(), np.repeat(sums_s, 2)[1:-1]

    def seconds(self, start: float, end: float) -> float:
        before, after = np.interp((start, end), *self._sums).tolist()
        return float(max(after - before, 0.0))
