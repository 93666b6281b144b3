"""Fixation or pursuit: what the eye does between saccades."""

from collections import deque
from itertools import islice, pairwise
from math import hypot

from gazed.signal.saccades import Point, distance_deg

STEP_S = 0.02
WINDOWS = (6, 12, 24)
"""In steps. Fast pursuit shows in the shortest; slow pursuit needs the longest."""
PURSUIT_DEG = 1.2
"""Further than a fixating eye drifts in one direction within the longest window."""
STILL_DEG_S = 1.5
STILL_STEPS = (7, 20)
"""The least and the most that is looked at to find that a pursuit has stopped."""


class Drift:
    """The path of the eye with its saccades cut out, in coarse steps.

    Cutting them out lets the evidence for a pursuit add up across its catch-up saccades.
    """

    def __init__(self) -> None:
        self.pursuing = False
        self.velocity_deg_s = (0.0, 0.0)
        self._stretch: deque[Point] = deque(maxlen=WINDOWS[-1] + 1)
        self._path = deque([(0.0, 0.0, 0.0)], maxlen=WINDOWS[-1] + 1)

    def cut(self) -> None:
        """The next point does not continue from the last: a saccade or a blink lay between."""
        self._stretch.clear()

    def step(self, point: Point, noise_deg: float) -> Point | None:
        """Takes the mean of a step. Where `pursuing` changes, returns the point it changed at."""
        self._stretch.append(point)
        if len(self._stretch) == 1:
            return None
        before, last = self._stretch[-2], self._path[-1]
        t, x, y = (a + b - c for a, b, c in zip(last, point, before, strict=True))
        self._path.append((t, x, y))
        steps = self._stopped(noise_deg) if self.pursuing else self._started(noise_deg)
        self.pursuing ^= steps > 0
        self.velocity_deg_s = self._velocity() if self.pursuing else (0.0, 0.0)
        return self._stretch[max(-steps - 1, -len(self._stretch))] if steps else None

    def _velocity(self) -> tuple[float, float]:
        (t0, x0, y0), (t1, x1, y1) = self._path[-WINDOWS[0]], self._path[-1]
        return (x1 - x0) / (t1 - t0), (y1 - y0) / (t1 - t0)

    def _started(self, noise_deg: float) -> int:
        """The window over which every third went the same way, far enough; 0 if there is none."""
        path = self._path
        for steps in WINDOWS:
            if steps >= len(path):
                break
            dx, dy = path[-1][1] - path[-steps - 1][1], path[-1][2] - path[-steps - 1][2]
            length_deg = hypot(dx, dy)
            if length_deg > max(PURSUIT_DEG, 4 * noise_deg):
                marks = (path[-1 - third * steps // 3] for third in range(4))
                gains = ((a[1] - b[1]) * dx + (a[2] - b[2]) * dy for a, b in pairwise(marks))
                if min(gains) > 0.18 * length_deg**2:
                    return steps
        return 0

    def _stopped(self, noise_deg: float) -> int:
        """The steps for which the eye has stayed in one place; 0 if it has not."""
        steps = min(len(self._stretch) - 1, STILL_STEPS[1])
        if steps < STILL_STEPS[0]:
            return 0
        now = self._stretch[-1]
        radius_deg = STILL_DEG_S * (now[0] - self._stretch[-steps - 1][0]) + 1.5 * noise_deg
        recent = islice(reversed(self._stretch), steps + 1)
        return steps if all(distance_deg(point, now) < radius_deg for point in recent) else 0
