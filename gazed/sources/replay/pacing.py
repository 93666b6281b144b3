"""What all replays share: their settings, what they may ask of the daemon, and their pace."""

import asyncio
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from msgspec import Meta

from gazed.calibration.collection import WINDOW_MS
from gazed.geometry.pose import Pose
from gazed.geometry.screen import Screen
from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.session.state import Session
from gazed.sources.driver import BaseDriver


class ReplaySettings(SourceSettings, kw_only=True, frozen=True):
    file: Path
    speed: Annotated[float, Meta(ge=1, le=1000)] = 1.0


def _ignore(*_: object) -> None:
    """Does nothing, for a replay whose samples alone are wanted."""


class Playback(NamedTuple):
    """What a replay tells the daemon, besides the samples that any driver gives its `Feed`."""

    command: Callable[[dict[str, Any], float], None] = _ignore
    """Act as if this command had come as a marker at this time."""
    restore: Callable[[Session, int], None] = _ignore
    """Take on a recorded mapper and its doubt, and give the next sample this number."""
    pose: Callable[[Pose], None] = _ignore
    """A frame of the scene camera showed this."""
    interrupt: Callable[[], None] = _ignore
    """The recorded gaze broke off here."""
    window_ms: tuple[float, float] = WINDOW_MS
    """The daemon's, by which a file shows whether it is cut to its windows already."""


R = TypeVar("R", bound=ReplaySettings)


class ReplayDriver(BaseDriver[R]):
    """A file as a tracker."""

    patience_s = math.inf  # A file may have long gaps, and starting it again would not help.

    def __init__(self, settings: R) -> None:
        super().__init__(settings)
        self.playback = Playback()
        """Set by the daemon before `run`."""
        self.screen: Screen | None = None
        """The geometry that the file was recorded with, if it says."""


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
