"""Plays stored samples on the present clock."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from gazed.lsl import now
from gazed.profiles import SourceSettings


class ReplaySettings(SourceSettings, kw_only=True, frozen=True):
    file: Path
    speed: Annotated[float, Meta(ge=1, le=1000)] = 1.0


class Pacer:
    """Maps a file's times to the clock, starting now.

    Samples keep their spacing at any speed, so that filters, events and windows give the same
    result. Above a speed of 1 their times therefore run ahead of the clock.
    """

    def __init__(self, first_t: float, speed: float) -> None:
        self._started, self._first_t, self._speed = now(), first_t, speed
        self.shift_s = self._started - first_t
        """Add this to a time in the file."""

    async def until(self, t: float) -> None:
        """Wait until the file's time `t` is due. Always lets the loop turn."""
        await asyncio.sleep(max(0.0, self._started + (t - self._first_t) / self._speed - now()))
