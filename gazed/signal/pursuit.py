"""Fixation or pursuit: what the eye does between saccades."""

from collections import deque
from itertools import islice, pairwise
from math import hypot

from gazed.signal.saccades import Point, distance_deg

WINDOWS_S = (0.18, 0.36, 0.72)
"""Fast pursuit shows in the shortest; slow pursuit needs the longest."""
DRIFT_DEG, DRIFT_DEG_S = 1.6, 0.8
"""A fixating eye drifts less than the first, plus the second for as long as it is watched."""
CATCH_UP_DEG, CATCH_UP_S = 3.0, 0.3
"""A catch-up saccade is smaller than the first, plus the ground pursued in the second."""
STILL_DEG_S, STILL_DEG = 1.5, 0.6
"""A pursuit has stopped when it is slower than the first, and stays within the second."""
STILL_S = (0.2, 0.7)
"""How long that must last: soon after a saccade, and otherwise, when it may be just turning."""


class PursuitClassifier:
    """The path of the eye with its saccades cut out, in coarse steps.

    Cutting them out lets the evidence for a pursuit add up across its catch-up saccades.
    """

    def __init__(self, step_s: float) -> None:
        self._windows = [3 * max(1, round(window_s / step_s / 3)) for window_s in WINDOWS_S]
        self._still = [max(1, round(still_s / step_s)) for still_s in STILL_S]
        self._stretch: deque[Point] = deque(maxlen=self._windows[-1] + 1)
        self._forget()

    @property
    def speed_deg_s(self) -> float:
        return hypot(*self.velocity_deg_s)

    def cut(self, jump_deg: float) -> None:
        """Leaves out a saccade or a blink. After a large jump, the eye is on something new."""
        self._stretch.clear()
        if jump_deg > CATCH_UP_DEG + CATCH_UP_S * self.speed_deg_s:
            self._forget()

    def _forget(self) -> None:
        self.pursuing, self.velocity_deg_s = False, (0.0, 0.0)
        self._path = deque([(0.0, 0.0, 0.0)], maxlen=self._windows[-1] + 1)

    def step(self, point: Point, noise_deg: float) -> Point | None:
        """Takes the mean of a step. Where `pursuing` changes, returns the point it changed at."""
        self._stretch.append(point)
        if len(self._stretch) == 1:
            return None
        before, last = self._stretch[-2], self._path[-1]
        dt, dx, dy = point[0] - before[0], point[1] - before[1], point[2] - before[2]
        self._path.append((last[0] + dt, last[1] + dx, last[2] + dy))
        steps = self._stopped(noise_deg) if self.pursuing else self._started(noise_deg)
        if self.pursuing and steps:
            self._forget()
        elif self.pursuing or steps:
            self.pursuing, self.velocity_deg_s = True, self._velocity()
        return self._stretch[max(-steps - 1, -len(self._stretch))] if steps else None

    def _velocity(self) -> tuple[float, float]:
        (t0, x0, y0), (t1, x1, y1) = self._path[-self._windows[0]], self._path[-1]
        return (x1 - x0) / (t1 - t0), (y1 - y0) / (t1 - t0)

    def _started(self, noise_deg: float) -> int:
        """The window over which every third went the same way, far enough; 0 if there is none."""
        path = self._path
        for steps in self._windows:
            if steps >= len(path):
                break
            t, x, y = path[-steps - 1]
            dx, dy = path[-1][1] - x, path[-1][2] - y
            length_deg = hypot(dx, dy)
            if length_deg > max(DRIFT_DEG + DRIFT_DEG_S * (path[-1][0] - t), 4 * noise_deg):
                marks = (path[-1 - third * steps // 3] for third in range(4))
                gains = ((a[1] - b[1]) * dx + (a[2] - b[2]) * dy for a, b in pairwise(marks))
                if min(gains) > 0.18 * length_deg**2:
                    return steps
        return 0

    def _stopped(self, noise_deg: float) -> int:
        """The steps for which the eye has stayed in one place; 0 if it has not."""
        steps = min(len(self._stretch) - 1, self._still[1])
        if steps < self._still[0]:
            return 0
        now = self._stretch[-1]
        watched_s = now[0] - self._stretch[-steps - 1][0]
        radius_deg = min(STILL_DEG_S * watched_s, STILL_DEG) + 1.5 * noise_deg
        recent = islice(reversed(self._stretch), steps + 1)
        return steps if all(distance_deg(point, now) < radius_deg for point in recent) else 0
