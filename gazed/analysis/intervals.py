"""Intervals of time, over samples that pass by a block at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from gazed.formats.blocks import Block
from gazed.geometry.angles import Floats
from gazed.signal.spacing import CATCH_UP_SAMPLES, Spacing, sample_ends, spacing_of


class Intervals:
    """The times at which something held. Add them all, in order, and then ask."""

    def __init__(self) -> None:
        self._edges: list[Floats] = []

    def add(self, starts: Floats, ends: Floats) -> None:
        """Take more intervals. Of those that touch, only the outer ends are kept."""
        if len(starts):
            apart = starts[1:] > ends[:-1]
            runs = starts[np.append(True, apart)], ends[np.append(apart, True)]
            self._edges.append(np.column_stack(runs))

    def seconds(self, start: float, end: float) -> float:
        """How long it held between two times."""
        before_s, after_s = np.interp((start, end), *self._running_total).tolist()
        return float(max(after_s - before_s, 0.0))

    @cached_property
    def _running_total(self) -> tuple[Floats, Floats]:
        """The time of each edge, and the seconds that have held by then."""
        edges = np.concatenate(self._edges or [np.zeros((1, 2))])
        starts, ends = edges.T
        totals_s = np.append(0, np.cumsum(ends - starts))
        return edges.ravel(), np.repeat(totals_s, 2)[1:-1]


class Trace(NamedTuple):
    """The samples of an interval that have a position."""

    t: Floats
    x: Floats
    y: Floats


class Traces:
    """Cuts out the gaze of some intervals, and holds only those that are still open.

    The intervals may overlap, and come in any order. Each is known by its place in their list.
    """

    def __init__(self, intervals: Sequence[tuple[float, float]]) -> None:
        self._starts, self._ends = np.reshape(intervals, (-1, 2)).T
        self._open: defaultdict[int, list[Floats]] = defaultdict(list)

    def add(self, block: Block) -> Iterator[tuple[int, Trace]]:
        """Take samples in order of time, and yield the intervals that they complete."""
        t = block["t"]
        for number in np.flatnonzero((self._starts <= t[-1]) & (self._ends > t[0])).tolist():
            rows = slice(*np.searchsorted(t, (self._starts[number], self._ends[number])))
            columns = np.array([block[label][rows] for label in Trace._fields])
            self._open[number].append(columns[:, np.isfinite(block["x"][rows])])
        yield from self.finish(t[-1])

    def finish(self, t: float = np.inf) -> Iterator[tuple[int, Trace]]:
        """Yield the intervals that ended by `t`, unless they have no gaze."""
        for number in [number for number in self._open if self._ends[number] <= t]:
            trace = Trace(*np.hstack(self._open.pop(number)))
            if len(trace.t):
                yield number, trace


def with_ends(blocks: Iterable[Block], rate_hz: float) -> Iterator[tuple[Block, Floats, Spacing]]:
    """Yield each block, until when each of its samples stands, and their spacing.

    The neighbouring blocks help to tell a gap from jitter, so where blocks end does not matter.
    """
    spacing = Spacing.steady(1 / rate_hz)
    earlier = no_times = np.empty(0)
    for block, following in pairwise(chain(blocks, [{"t": no_times}])):
        t = np.concatenate([earlier, block["t"], following["t"][:CATCH_UP_SAMPLES]])
        own = slice(len(earlier), len(earlier) + len(block["t"]))
        spacing = spacing_of(t, spacing)
        yield block, sample_ends(t, spacing)[own], spacing
        earlier = t[: own.stop][-CATCH_UP_SAMPLES:]
