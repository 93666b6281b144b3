"""The JAZZ-novo's sliding 12-bit window, undone.

The device reports positions inside a window, and moves the window when the signal nears an edge.
It never sends the size of the move. That is estimated at once from two samples on either side, as
the vendor's guide describes, and put right a little later by a fit to more of them. The error of
each fit stays in the signal, so the errors are added up.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from gazed.samples import Sample

LOW, HIGH, FULL_SCALE = 256, 3839, 4095
MOVE_X, MOVE_Y = 0x40, 0x80
MAX_COUNTS_PER_SAMPLE = 100
"""Above the peak of a large saccade: 700°/s is 35 counts a millisecond at 50 counts a degree."""
SIDE = 5
"""Samples on either side of a move in its fit. With more, the start of a saccade biases it."""
DOUBT_COUNTS = 45.0
"""The likely error at which the signal may have shifted: about 0.9°."""

_TIMES = np.linspace(-1, 1, 2 * SIDE)
_STEP_ON_QUARTIC = np.column_stack([_TIMES > 0, np.vander(_TIMES, 5)])
_SOLVER = np.linalg.pinv(_STEP_ON_QUARTIC)
_VARIANCE_PER_SQUARE = _SOLVER[0] @ _SOLVER[0] / (len(_TIMES) - len(_SOLVER))


class _Waiting(NamedTuple):
    """The first reading after a move."""

    t: float
    raw: tuple[int, int]
    moves: int


class _Unfitted(NamedTuple):
    """A recent move."""

    axis: int
    due: int
    """The count of readings at which it can be fitted."""


class SlidingWindow:
    """Turns raw readings into a continuous signal, and counts the times that it may have failed."""

    def __init__(self) -> None:
        self.offset = [0.0, 0.0]
        self.epoch = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=2 * SIDE)
        self._moved = 0
        self._waiting: _Waiting | None = None
        self._unfitted: list[_Unfitted] = []
        self._count = 0
        self.forget_errors()

    def forget_errors(self) -> None:
        self._variance, self._disagreement = 0.0, np.zeros(2)

    def push(self, t: float, x: int, y: int, flags: int | None, out: list[Sample]) -> None:
        """Add one reading to `out`. The first after a move has to wait for the second.

        The old packet variant has no `flags`, and moves whenever a value is near an edge.
        """
        if flags is None:
            moves = (0 if LOW <= x <= HIGH else MOVE_X) + (0 if LOW <= y <= HIGH else MOVE_Y)
        else:
            moves = flags & (MOVE_X | MOVE_Y)
        if self._moved:
            if self._waiting is None:
                self._waiting = _Waiting(t, (x, y), moves)
                return
            self._settle(self._waiting, (x, y), out)
            self.push(t, x, y, moves, out)
            return
        self._moved = moves
        offset_x, offset_y = self.offset
        eye = x + offset_x, y + offset_y
        self._recent.append(eye)
        out.append(Sample(t, eye, epoch=self.epoch))
        if self._unfitted:
            self._count += 1
            while self._unfitted and self._unfitted[0].due <= self._count:
                self._refine(self._unfitted.pop(0).axis)

    def skip(self, samples: float) -> None:
        """Readings were lost. Doubt the signal if the window could have moved meanwhile."""
        if self._recent:
            raw = np.subtract(self._recent[-1], self.offset)
            margin = min(min(raw) - LOW, HIGH - max(raw))
            if self._moved or margin < samples * MAX_COUNTS_PER_SAMPLE:
                self._doubt()
        self._moved, self._waiting = 0, None
        self._unfitted = []

    def _settle(self, waiting: _Waiting, second: tuple[int, int], out: list[Sample]) -> None:
        t, first, moves_again = waiting
        for axis, flag in enumerate((MOVE_X, MOVE_Y)):
            if self._moved & flag:
                last = round(self._recent[-1][axis] - self.offset[axis])
                before = self._recent[-min(2, len(self._recent))][axis] - self.offset[axis]
                after = first[axis] + last - before if moves_again & flag else second[axis]
                if moves_again & flag or last in (0, FULL_SCALE):
                    # A clipped value, or two moves in a row, leaves the estimate a guess.
                    self._doubt()
                self.offset[axis] -= (before - 3 * last + 3 * first[axis] - after) / 2
                if len(self._recent) >= SIDE:
                    self._unfitted.append(_Unfitted(axis, self._count + SIDE))
        self._moved, self._waiting = 0, None
        self.push(t, *first, moves_again, out)

    def _refine(self, axis: int) -> None:
        """Takes off what is left of the move, which is now in the middle of the recent samples."""
        values = np.array(self._recent)[:, axis]
        fit = _SOLVER @ values
        self.offset[axis] -= float(fit[0])
        self._disagreement[axis] += fit[0]
        self._variance += _VARIANCE_PER_SQUARE * np.sum((values - _STEP_ON_QUARTIC @ fit) ** 2)
        # Noise adds up in the variance. A bias shows as two estimates that keep parting.
        if self._variance + self._disagreement @ self._disagreement > DOUBT_COUNTS**2:
            self._doubt()

    def _doubt(self) -> None:
        self.epoch += 1
        self.forget_errors()
