"""The JAZZ-novo's sliding 12-bit window, undone as the vendor's guide describes.

The device reports positions inside a window, and moves the window when the signal nears an edge.
It never sends the size of the move, which is estimated from two samples on either side.
"""

from gazed.samples import Sample

LOW, HIGH, FULL_SCALE = 256, 3839, 4095
MOVE_X, MOVE_Y = 0x40, 0x80
MAX_COUNTS_PER_SAMPLE = 100
"""Above the peak of a large saccade: 700°/s is 35 counts a millisecond at 50 counts a degree."""

Reading = tuple[float, tuple[int, int], int]


class Window:
    """Turns raw readings into a continuous signal, and counts the times that it may have failed."""

    def __init__(self) -> None:
        self.offset = [0.0, 0.0]
        self.epoch = 0
        self._last: Sample | None = None
        self._before: Sample | None = None
        self._moved = 0
        self._waiting: Reading | None = None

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
                self._waiting = (t, (x, y), moves)
                return
            self._settle(self._waiting, (x, y), out)
            self.push(t, x, y, moves, out)
            return
        offset = self.offset
        sample = Sample(t, (x + offset[0], y + offset[1]), 1.0, (), -1, self.epoch)
        self._before, self._last, self._moved = self._last, sample, moves
        out.append(sample)

    def skip(self, samples: float) -> None:
        """Readings were lost. Doubt the signal if the window could have moved meanwhile."""
        if self._last is not None:
            raw = [
                value - offset for value, offset in zip(self._last.eye, self.offset, strict=True)
            ]
            margin = min(min(raw) - LOW, HIGH - max(raw))
            if self._moved or margin < samples * MAX_COUNTS_PER_SAMPLE:
                self.epoch += 1
        self._before, self._moved, self._waiting = None, 0, None

    def _settle(self, waiting: Reading, second: tuple[int, int], out: list[Sample]) -> None:
        assert self._last is not None
        t, first, moves_again = waiting
        for axis, flag in enumerate((MOVE_X, MOVE_Y)):
            if self._moved & flag:
                last = self._last.eye[axis] - self.offset[axis]
                before = (self._before or self._last).eye[axis] - self.offset[axis]
                after: float = second[axis]
                if moves_again & flag:
                    after = first[axis] + last - before
                if moves_again & flag or last in (0, FULL_SCALE):
                    # A clipped value, or two moves in a row, leaves the estimate a guess.
                    self.epoch += 1
                self.offset[axis] -= int((before - 3 * last + 3 * first[axis] - after) / 2)
        self._moved, self._waiting = 0, None
        self.push(t, *first, moves_again, out)
