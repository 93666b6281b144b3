"""One fast movement of the eye, from its first milliseconds until the eye has settled."""

from collections.abc import Reversible
from math import exp, hypot
from typing import Final, TypeAlias

GazePoint: TypeAlias = tuple[float, float, float]
"""Time in seconds, then x and y in degrees. A named tuple would cost more than all the rules."""
T: Final = 0
X: Final = 1
Y: Final = 2

ONSET_DEG_S, ONSET_NOISES = 30.0, 4.0
"""A saccade starts above both a speed and a multiple of the median speed."""
QUICK_MEAN_S, SLOW_MEAN_S = 0.0015, 0.008
MEANS_NOISES = 4.6
"""White noise passes this multiple of its median about once in two million samples."""
EDGE_DEG_S = 18.0
"""A saccade lasts for as long as it gains ground faster than this."""
PAUSE_S = 0.008
"""A saccade survives a stall this long: its velocity is ragged in a video tracker."""
QUIET_S = 0.012
"""Longer than the still moment at which a post-saccadic oscillation turns round."""
LONGEST_OSCILLATION_S = 0.08
LONGEST_SACCADE_S = 0.25
SMALLEST_DEG = 0.2


def distance_deg(a: GazePoint, b: GazePoint) -> float:
    return hypot(a[X] - b[X], a[Y] - b[Y])


class NoisyOnset:
    """Finds a saccade's start where single samples are lost in the noise.

    It watches the gap between a quick and a slow running mean of gaze.
    """

    def __init__(self, period_s: float, noise_gain: float) -> None:
        self._quick_share = 1 - exp(-period_s / QUICK_MEAN_S)
        self._slow_share = 1 - exp(-period_s / SLOW_MEAN_S)
        self._span_s = period_s * (1 / self._slow_share - 1 / self._quick_share)
        self._noise_gain = noise_gain
        self._noise_deg = 0.0

    def restart(self, point: GazePoint, most_noise_deg: float) -> None:
        """Begins at `point`, and keeps what has been learnt of the noise."""
        if not self._noise_deg:
            self._noise_deg = most_noise_deg
        self._quick = self._slow = complex(point[X], point[Y])

    def rises(
        self, point: GazePoint, pursuit_deg_s: tuple[float, float], onset_deg_s: float
    ) -> bool:
        """Takes the next sample, and says whether a saccade has begun."""
        place = complex(point[X], point[Y])
        self._quick += self._quick_share * (place - self._quick)
        self._slow += self._slow_share * (place - self._slow)
        gap_deg = abs(self._quick - self._slow - complex(*pursuit_deg_s) * self._span_s)
        if gap_deg <= self._noise_deg:
            self._noise_deg /= self._noise_gain
            return False
        self._noise_deg *= self._noise_gain
        fast = gap_deg > onset_deg_s * self._span_s + self._noise_deg
        return fast and gap_deg > MEANS_NOISES * self._noise_deg


class Movement:
    """A saccade and the oscillation after it, unless it proves to be noise or an eyelid.

    The saccade runs from `start` to `tip`, where it stopped gaining ground. The eye is at rest
    from `rest` on.
    """

    def __init__(self, recent: Reversible[GazePoint], noise_deg: float, slow_deg_s: float) -> None:
        """Looks back for the start. `slow_deg_s` is the speed that gaze has without a saccade."""
        self._noise_deg = noise_deg
        self._edge_deg_s = EDGE_DEG_S + slow_deg_s
        pause_s = min(max(PAUSE_S, noise_deg / EDGE_DEG_S), 2 * PAUSE_S)
        self._quiet_s = max(QUIET_S, pause_s)
        self.tip = self.rest = self.start = next(reversed(recent))
        self.peak_deg_s = self.reach_deg = 0.0
        for point in reversed(recent):
            earlier_s = self.start[T] - point[T]
            if self._gains(distance_deg(point, self.tip), earlier_s):
                self.start = point
            elif self.reach_deg > 2 * noise_deg and earlier_s >= pause_s / 2:
                break
        self.duration_s = self.tip[T] - self.start[T]

    def _gains(self, reach_deg: float, taken_s: float) -> bool:
        """Whether this reach extends the movement fast enough. If so, it is kept."""
        gained_deg = reach_deg - self.reach_deg
        if gained_deg > self._edge_deg_s * taken_s and gained_deg > self._noise_deg / 2:
            self.reach_deg = reach_deg
            return True
        return False

    def follow(self, point: GazePoint, speed_deg_s: float, restless: bool) -> bool:
        """Takes the next sample, and says whether the eye has settled."""
        t = point[T]
        if self._gains(distance_deg(point, self.start), t - self.tip[T]):
            self.tip = self.rest = point
            self.duration_s = t - self.start[T]
        elif restless:
            self.rest = point
        if speed_deg_s > self.peak_deg_s:
            self.peak_deg_s = speed_deg_s
        return (
            t - self.rest[T] >= self._quiet_s
            or t - self.tip[T] > LONGEST_OSCILLATION_S
            or t - self.start[T] > LONGEST_SACCADE_S
        )

    def is_saccade(self, now: GazePoint) -> bool:
        """Whether it was brief and took the eye somewhere. Noise and eyelids come back."""
        overshoot_deg = min(0.7 * self.reach_deg, 1.5 + 0.25 * self.reach_deg)
        least_deg = max(SMALLEST_DEG, 2 * self._noise_deg, self.reach_deg - overshoot_deg)
        brief = self.duration_s < 0.8 * LONGEST_SACCADE_S
        return brief and distance_deg(self.start, now) >= least_deg
