"""Cut intervals out of samples that pass by a block at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from gazed.geometry.angles import Floats


class Cutter:
    """Holds only the intervals that are still open. They may overlap, and come in any order."""

    def __init__(self, intervals: Sequence[tuple[float, float]]) -> None:
        self._start, self._end = np.reshape(intervals, (-1, 2)).T
        self._open: dict[int, list[Floats]] = {}

    def add(self, rows: Floats) -> Iterator[tuple[int, Floats]]:
        """Take rows whose first column increases, and yield the intervals that they complete."""
        if len(rows):
            t = rows[:, 0]
            for number in np.flatnonzero((self._start <= t[-1]) & (self._end > t[0])).tolist():
                first, last = np.searchsorted(t, (self._start[number], self._end[number]))
                self._open.setdefault(number, []).append(rows[first:last].copy())
            yield from self.finish(t[-1])

    def finish(self, t: float = np.inf) -> Iterator[tuple[int, Floats]]:
        """Each interval that ended by `t`, as its number and the rows with `start <= t < end`."""
        for number in [number for number in self._open if self._end[number] <= t]:
            yield number, np.concatenate(self._open.pop(number))
