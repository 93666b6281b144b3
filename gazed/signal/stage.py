"""The stage after the mapper where the head moves: from a position ahead to one on the screen."""

import math
from collections import deque

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.pose import BRIDGED_S, UNKNOWN, Pose, PoseLog, homographies
from gazed.geometry.screen import Pair, Screen
from gazed.signal.history import HISTORY_S

STALE_S = 0.25
"""A pose is used for this long after its frame, which includes the time that it took to arrive."""
UNSEEN_S = 0.12
"""Or this long, once a later frame has shown no tags. One blurred frame then loses no gaze."""
SHORTEST_STEP_S = 0.02
"""Frames that are closer in time say little about speed."""
EASE_S = 0.1
_STILL: tuple[float, ...] = (0.0,) * 9


class Stage:
    """Live: through the newest pose, carried forward to the sample's time."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.log = PoseLog(HISTORY_S)
        self.newest = Pose(-math.inf)
        self._recent: deque[Pose] = deque(maxlen=4)
        self.distance_mm = screen.distance_mm
        self.correction_deg = 0.0
        """How far the newest pose showed the last gaze to have been off."""
        self._t = self._from = self._until = -math.inf
        self._matrix = self._speed = _STILL
        self.forget()

    def forget(self) -> None:
        """Gaze breaks off here."""
        self._last = (math.nan,) * 3
        self._ease, self._eased_t = (0.0, 0.0), -math.inf

    def state(self) -> list[Pose]:
        """The poses that bring a new stage to where this one is."""
        poses = list(self._recent)
        if poses and not self.newest.tags:
            poses.append(self.newest)
        return poses

    def take(self, pose: Pose) -> None:
        if pose.t <= self.newest.t:
            return
        self.newest = pose
        self.correction_deg = 0.0
        if not pose.tags:
            self._until = self._t + UNSEEN_S
            return
        last_t, *last = self._last
        old = self.place(last_t, *last)
        self.log.extend(np.array([(pose.t, *pose.values)]))
        earlier = [p for p in self._recent if SHORTEST_STEP_S <= pose.t - p.t <= BRIDGED_S]
        self._recent.append(pose)
        matrix = self._matrices(np.array(pose.values))
        if not earlier:
            self._speed = _STILL
        elif earlier[-1].tags == pose.tags:
            # Other tags give a slightly different pose, and that step is no movement.
            change = matrix - self._matrices(np.array(earlier[-1].values))
            self._speed = tuple((change / (pose.t - earlier[-1].t)).tolist())
        self._matrix, self.distance_mm = tuple(matrix.tolist()), pose.distance_mm
        self._t = pose.t
        self._from, self._until = pose.t - STALE_S, pose.t + STALE_S
        new = self.place(last_t, *last)
        if not math.isnan(old[0] + new[0]):
            self.correction_deg = self._screen.apart_deg(old, new)
            dx, dy = self.eased(last_t, 0.0, 0.0)
            self._ease, self._eased_t = (dx + old[0] - new[0], dy + old[1] - new[1]), last_t

    def knows(self, t: float) -> bool:
        """Whether the screen's place at this time is known."""
        return self._from <= t <= self._until

    def place(self, t: float, x: float, y: float) -> Pair:
        """NaN while the screen's place is unknown, and for a look away from its plane."""
        if not self.knows(t):
            return math.nan, math.nan
        self._last = t, x, y
        age = t - self._t
        a, b, c, d, e, f, g, h, i = self._matrix
        da, db, dc, dd, de, df, dg, dh, di = self._speed
        depth = g * x + h * y + i + age * (dg * x + dh * y + di)
        if not depth > 0:
            return math.nan, math.nan
        return (
            (a * x + b * y + c + age * (da * x + db * y + dc)) / depth,
            (d * x + e * y + f + age * (dd * x + de * y + df)) / depth,
        )

    def place_each(self, t: float, eyes: tuple[Pair | None, ...]) -> tuple[Pair | None, ...]:
        placed = (eye and self.place(t, *eye) for eye in eyes)
        return tuple([eye if eye and eye[0] == eye[0] else None for eye in placed])

    def eased(self, t: float, x: float, y: float) -> Pair:
        """A placed position with each new pose's correction faded in, so that it is no saccade."""
        share = math.exp(min(0.0, self._eased_t - t) / EASE_S)
        return x + share * self._ease[0], y + share * self._ease[1]

    def _matrices(self, poses: Floats) -> Floats:
        return homographies(poses, self._screen).reshape(*poses.shape[:-1], 9)


class Interpolated(Stage):
    """For a finished recording: through the poses before and after each sample."""

    def __init__(self, screen: Screen, log: PoseLog) -> None:
        super().__init__(screen)
        self.log = log
        self._coming: dict[float, list[float]] = {}

    def expect(self, t: Floats) -> None:
        """The times of the samples that come next."""
        poses = self.log.at(t)
        rows = np.column_stack([poses[:, 2], self._matrices(poses)])
        self._coming = dict(zip(t.tolist(), rows.tolist(), strict=True))

    def knows(self, t: float) -> bool:
        distance_mm, *matrix = self._coming.get(t, UNKNOWN)
        if math.isnan(distance_mm):
            return False
        self._t, self._matrix, self.distance_mm = t, tuple(matrix), distance_mm
        return True
