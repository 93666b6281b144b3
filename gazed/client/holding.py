"""Whether gaze has rested on a point for long enough. Both clients wait with this."""

import math
from typing import NamedTuple

from gazed.client.wire import GazeSample, Inbox, parse_gaze
from gazed.errors import GazedError
from gazed.geometry.screen import POSITION_RANGE, Screen

RADIUS_DEG, HOLD_S = 2.0, 0.3
STRAY_S = 0.03
"""Samples that are off the point or lost for no longer than this are noise."""
LEAST_SHARE = 0.8
"""Of the samples in a hold, so many must be on the point."""
SILENCE_S = 0.25


class Held(NamedTuple):
    """An interval in which the point was fixated, on the daemon's clock."""

    start: float
    end: float


class Hold:
    def __init__(
        self, screen: Screen, x: float, y: float, radius_deg: float, hold_s: float
    ) -> None:
        low, high = POSITION_RANGE
        if not (low <= x <= high and low <= y <= high):
            raise GazedError(f"({x:g}, {y:g}) is far off the screen. Give fractions, not pixels.")
        if not (radius_deg > 0 and hold_s >= 0):
            raise GazedError("`radius_deg` must be above 0, and `hold_s` at least 0.")
        self._screen, self._point = screen, (x, y)
        self._radius_deg, self._hold_s = radius_deg, hold_s
        self._start = self._last_on_t = -math.inf
        self._on = self._off = self._strays = 0

    def take(self, inbox: Inbox) -> Held | None:
        """Read the gaze that has come as far as the end of a hold, and return that hold or None."""
        for frame in iter(inbox.next_frame, None):
            if held := self.push(parse_gaze(frame)):
                return held
        return None

    def push(self, gaze: GazeSample) -> Held | None:
        x, y = gaze.x, gaze.y
        if x is None or y is None or self._screen.apart_deg((x, y), self._point) > self._radius_deg:
            self._strays += 1
            return None
        # One sample is a stray at any rate.
        allowed_s = STRAY_S if self._strays > 1 else SILENCE_S
        if gaze.t - self._last_on_t > allowed_s:
            self._begin_at(gaze.t)
        else:
            self._on += 1
            self._off += self._strays
        self._strays = 0
        self._last_on_t = gaze.t
        if gaze.t - self._start < self._hold_s:
            return None
        if self._on >= LEAST_SHARE * (self._on + self._off):
            return Held(self._start, gaze.t)
        self._begin_at(gaze.t)
        return None

    def _begin_at(self, t: float) -> None:
        self._start = t
        self._on = 1
        self._off = 0
