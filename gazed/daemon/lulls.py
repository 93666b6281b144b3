"""Finds the time between two reads, in which the loop's other work delays no sample."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

WORK_S = 0.0015
"""The longest that one piece of work usually holds the loop."""
PASSAGE_S = 0.00015
"""After a read, ZeroMQ's thread and the subscriber need a core for this long, often the loop's."""
SHORTEST_S = 0.0009
"""Reads that are closer together leave no lull."""


class Lulls:
    """Until it is told of reads it waits for nothing, as in virtual time."""

    def __init__(self, clock: Callable[[], float], progress: asyncio.Event) -> None:
        """`progress` is set once a read has been passed on."""
        self._now, self._progress = clock, progress
        self._read_at = -math.inf
        self._interval_s = 0.0

    def note_read(self) -> None:
        t = self._now()
        self._interval_s, self._read_at = t - self._read_at, t

    async def wait(self) -> None:
        """Return when there is room for a piece of work, which is within a few milliseconds."""
        due_in_s = self._read_at + self._interval_s - self._now()
        if self._interval_s > SHORTEST_S and abs(due_in_s) < WORK_S:
            self._progress.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * WORK_S):
                    await self._progress.wait()
        self.let_pass()

    def let_pass(self) -> None:
        """Leave the core until the gaze that has just been sent has reached its subscriber."""
        left_s = self._read_at + PASSAGE_S - self._now()
        if self._interval_s > SHORTEST_S and left_s > 0:
            time.sleep(left_s)
