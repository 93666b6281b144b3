"""One fast movement of the eye, followed from its onset until the eye has settled."""

from collections.abc import Reversible
from math import hypot
from typing import TypeAlias

Point: TypeAlias = tuple[float, float, float]
"""Time in seconds, then x and y in degrees."""

EDGE_DEG_S = 18.0
"""A saccade lasts for as long as it gains ground faster than this."""
PAUSE_S = 0.008
"""A saccade survives a stall this long: its velocity is ragged in a video tracker."""
QUIET_S = 0.012
"""Longer than the still moment at which a post-saccadic oscillation turns round."""
LONGEST_OSCILLATION_S = 0.08
LONGEST_SACCADE_S = 0.25
SMALLEST_DEG = 0.2


def distance_deg(a: Point, b: Point) -> float:
    return hypot(a[1] - b[1], a[2] - b[2])


class Movement:
    """A saccade and the oscillation after it, unless it proves to be noise or an eyelid.

    The saccade runs from `start` to `tip`, where it stopped gaining ground. The eye is at rest
    from `rest` on.
    """

    def __init__(self, recent: Reversible[Point], noise_deg: float, pursuit_deg_s: float) -> None:
        self._noise_deg = noise_deg
        self._edge_deg_s = EDGE_DEG_S + pursuit_deg_s
        self._pause_s = min(max(PAUSE_S, noise_deg / EDGE_DEG_S), 2 * PAUSE_S)
        self.tip = self.rest = self.start = next(reversed(recent))
        self.peak_deg_s = self.reach_deg = 0.0
        for point in reversed(recent):
            if self._gains(point, self.start, distance_deg(point, self.tip)):
                self.start = point
            elif self.reach_deg > 2 * noise_deg and self.start[0] - point[0] >= self._pause_s / 2:
                break

    def _gains(self, point: Point, last: Point, reach_deg: float) -> bool:
        """Whether `point` extends the movement beyond `last`, forwards or backwards in time."""
        needed_deg = max(self._edge_deg_s * abs(point[0] - last[0]), self._noise_deg / 2)
        if reach_deg - self.reach_deg <= needed_deg:
            return False
        self.reach_deg = reach_deg
        return True

    def follow(self, point: Point, speed_deg_s: float, restless: bool) -> bool:
        """Takes the next sample, and says whether the eye has settled."""
        t = point[0]
        if self._gains(point, self.tip, distance_deg(point, self.start)):
            self.tip = self.rest = point
        elif restless:
            self.rest = point
        if speed_deg_s > self.peak_deg_s:
            self.peak_deg_s = speed_deg_s
        return (
            t - self.rest[0] >= max(QUIET_S, self._pause_s)
            or t - self.tip[0] > LONGEST_OSCILLATION_S
            or t - self.start[0] > LONGEST_SACCADE_S
        )

    def is_saccade(self, now: Point) -> bool:
        """A saccade is brief and takes the eye somewhere; noise and eyelids come back."""
        overshoot_deg = min(0.7 * self.reach_deg, 1.5 + 0.25 * self.reach_deg)
        least_deg = max(SMALLEST_DEG, 2 * self._noise_deg, self.reach_deg - overshoot_deg)
        brief = self.tip[0] - self.start[0] < 0.8 * LONGEST_SACCADE_S
        return brief and distance_deg(self.start, now) >= least_deg
