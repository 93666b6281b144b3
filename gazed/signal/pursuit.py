"""Fixation or pursuit: what the eye does between saccades."""

from collections import deque
from itertools import islice, pairwise
from math import hypot
from typing import Literal

from gazed.signal.saccades import GazePoint, T, X, Y, distance_deg

WINDOWS_S = (0.18, 0.36, 0.72)
"""Fast pursuit shows in the shortest; slow pursuit needs the longest."""
DRIFT_DEG, DRIFT_DEG_S = 1.6, 0.8
"""A fixating eye drifts less than the first, plus the second for as long as it is watched."""
THIRD_SHARE = 0.18
"""Each third of a pursuit's time covers at least this share of its way."""
KEPT_SHARE = 0.9
"""The last third keeps this share of the first one's speed. The drag of a lifting lid dies away."""
CATCH_UP_DEG, CATCH_UP_S = 3.0, 0.3
"""A catch-up saccade is smaller than the first, plus the ground pursued in the second."""
STILL_DEG_S, STILL_DEG = 1.5, 0.6
"""A pursuit has stopped when it is slower than the first, and stays within the second."""
STILL_AFTER_SACCADE_S, STILL_S = 0.2, 0.7
"""How long that must last. Without a saccade before it, the pursuit may be just turning."""


class PursuitClassifier:
    """The path of the eye with its saccades cut out, in coarse steps.

    Cutting them out lets the evidence for a pursuit add up across its catch-up saccades.
    """

    def __init__(self, step_s: float) -> None:
        self._windows = [3 * max(1, round(window_s / step_s / 3)) for window_s in WINDOWS_S]
        self._least_still = max(1, round(STILL_AFTER_SACCADE_S / step_s))
        self._most_still = max(1, round(STILL_S / step_s))
        self._stretch: deque[GazePoint] = deque(maxlen=max(self._windows) + 1)
        """The steps since the last saccade or blink."""
        self._forget()

    @property
    def kind(self) -> Literal["fixation", "pursuit"]:
        return "pursuit" if self.pursuing else "fixation"

    @property
    def speed_deg_s(self) -> float:
        return hypot(*self.velocity_deg_s)

    def cut(self, jump_deg: float) -> None:
        """Leaves out a saccade or a blink. After a large jump, the eye is on something new."""
        self._stretch.clear()
        if jump_deg > CATCH_UP_DEG + CATCH_UP_S * self.speed_deg_s:
            self._forget()

    def _forget(self) -> None:
        self.pursuing = False
        self.velocity_deg_s = (0.0, 0.0)
        self._path: deque[GazePoint] = deque([(0.0, 0.0, 0.0)], maxlen=self._stretch.maxlen)

    def step(self, point: GazePoint, noise_deg: float) -> GazePoint | None:
        """Takes the mean of a step. Where `pursuing` changes, returns the point it changed at."""
        stretch = self._stretch
        stretch.append(point)
        if len(stretch) == 1:
            return None
        before, last = stretch[-2], self._path[-1]
        dt, dx, dy = point[T] - before[T], point[X] - before[X], point[Y] - before[Y]
        self._path.append((last[T] + dt, last[X] + dx, last[Y] + dy))
        if self.pursuing:
            steps = self._stopped(noise_deg)
            if steps:
                self._forget()
        else:
            steps = self._started(noise_deg)
            self.pursuing = steps > 0
        if self.pursuing:
            self.velocity_deg_s = self._velocity()
        return stretch[-min(steps + 1, len(stretch))] if steps else None

    def _velocity(self) -> tuple[float, float]:
        then, now = self._path[-min(self._windows)], self._path[-1]
        taken_s = now[T] - then[T]
        return (now[X] - then[X]) / taken_s, (now[Y] - then[Y]) / taken_s

    def _started(self, noise_deg: float) -> int:
        """The window over which every third went the same way, far enough; 0 if there is none."""
        path = self._path
        t, x, y = path[-1]
        for steps in self._windows:
            if steps >= len(path):
                break
            then_t, then_x, then_y = path[-steps - 1]
            dx, dy = x - then_x, y - then_y
            length_deg = hypot(dx, dy)
            if length_deg > DRIFT_DEG + DRIFT_DEG_S * (t - then_t) and length_deg > 4 * noise_deg:
                marks = (path[-1 - third * steps // 3] for third in range(4))
                last, middle, first = (
                    ((a[X] - b[X]) * dx + (a[Y] - b[Y]) * dy) / length_deg**2
                    for a, b in pairwise(marks)
                )
                if min(first, middle, last) > THIRD_SHARE and last > KEPT_SHARE * first:
                    return steps
        return 0

    def _stopped(self, noise_deg: float) -> int:
        """The steps for which the eye has stayed in one place; 0 if it has not."""
        steps = min(len(self._stretch) - 1, self._most_still)
        if steps < self._least_still:
            return 0
        now = self._stretch[-1]
        watched_s = now[T] - self._stretch[-steps - 1][T]
        radius_deg = min(STILL_DEG_S * watched_s, STILL_DEG) + 1.5 * noise_deg
        recent = islice(reversed(self._stretch), steps + 1)
        return steps if all(distance_deg(point, now) < radius_deg for point in recent) else 0
