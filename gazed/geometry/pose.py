"""How a head-worn scene camera stands to the screen, and what that does to a position.

With tags, a mapper gives positions *ahead*: fractions of a screen like the real one, but fixed to
the head, straight in front of the scene camera at `distance_mm`. An angle there is an angle at the
head, wherever that is. A pose carries a position from there to the real screen, and a target back.

Poses in arrays have the columns `POSE_CHANNELS`, and are NaN where the screen's place is unknown.
"""

import math
from dataclasses import replace

import numpy as np
from msgspec import Struct

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen

POSE_CHANNELS = (
    *("head_x_mm", "head_y_mm", "head_distance_mm"),
    *(f"h{row}{column}" for row in "123" for column in "123"),
)
"""The camera's place, from the screen's top left corner. Then the homography from a direction at
the camera, as `lens.py` has it, to screen fractions. Its last row is positive towards the screen.
"""
UNKNOWN = (math.nan,) * len(POSE_CHANNELS)
BRIDGED_S = 0.2
"""The longest time between two poses over which the head is taken to have moved evenly."""
_HELD_S = 0.05
_CAMERA_TO_EYE_MM = 25.0
_TARGETS_SHARE = 0.8
_PER_DEG_BEYOND, _PER_SQUARE_DEG_BEYOND = 0.04, 0.02
"""How a mapper's error grows beyond its targets, with simulated eye cameras and photodiodes."""
# Where those parts are among `POSE_CHANNELS`.
PLACE = slice(0, 3)
DISTANCE = 2
HOMOGRAPHY = slice(3, None)


class Pose(Struct, frozen=True):
    """What one frame of the scene camera showed."""

    t: float
    values: tuple[float, ...] = UNKNOWN
    tags: int = 0
    """How many tags it rests on. With none, the screen's place is unknown."""
    seq: int = 0
    """Set by the pipeline: the first raw sample after it arrived."""

    @property
    def distance_mm(self) -> float:
        return self.values[DISTANCE]


class PoseLog:
    """The known poses, in order of time. At least the last `keep_s` seconds of them are kept."""

    def __init__(self, keep_s: float = math.inf) -> None:
        self._keep_s = keep_s
        self._t: Floats = np.empty(0)
        self._poses: Floats = np.empty((0, len(POSE_CHANNELS)))
        self._count = 0
        """How many rows are in use. The others are room to grow."""

    def extend(self, rows: Floats) -> None:
        """Adds rows of a time and a pose, less those whose pose is unknown."""
        rows = rows[np.isfinite(rows).all(axis=1)]
        t, poses = rows[:, 0], rows[:, 1:]
        if self._count + len(t) > len(self._t):
            kept = np.flatnonzero(self._t[: self._count] > t[0] - self._keep_s)
            room = 2 * len(kept) + len(t)
            self._t = np.resize(self._t[kept], room)
            self._poses = np.resize(self._poses[kept], (room, len(POSE_CHANNELS)))
            self._count = len(kept)
        added = slice(self._count, self._count + len(t))
        self._t[added] = t
        self._poses[added] = poses
        self._count += len(t)

    def between(self, start: float, end: float) -> Floats:
        """The poses from `start` until before `end`."""
        first, last = np.searchsorted(self._t[: self._count], (start, end))
        return self._poses[first:last]

    def at(self, t: Floats) -> Floats:
        """The pose at each time: between those before and after it, or else one that is near."""
        if not self._count:
            return np.tile(UNKNOWN, (len(t), 1))
        following = np.searchsorted(self._t[: self._count], t)
        before = np.maximum(following - 1, 0)
        after = np.minimum(following, self._count - 1)
        since_s = t - self._t[before]
        until_s = self._t[after] - t
        gap_s = self._t[after] - self._t[before]
        bridged = (gap_s > 0) & (gap_s <= BRIDGED_S)
        nearer = np.where(until_s < since_s, 1.0, 0.0)
        share = np.divide(since_s, gap_s, out=nearer, where=bridged)
        change = self._poses[after] - self._poses[before]
        poses: Floats = self._poses[before] + share[:, None] * change
        poses[~bridged & (np.minimum(abs(since_s), abs(until_s)) > _HELD_S)] = np.nan
        return poses


def homographies(poses: Floats, screen: Screen) -> Floats:
    """From ahead to the screen, with shape (..., 3, 3)."""
    x, y = np.divide(screen.size_mm, screen.distance_mm)
    to_direction = np.array([[x, 0, -x / 2], [0, y, -y / 2], [0, 0, 1]])
    return np.asarray(poses[..., HOMOGRAPHY].reshape(*poses.shape[:-1], 3, 3) @ to_direction)


def to_screen(ahead: Floats, poses: Floats, screen: Screen) -> Floats:
    """Positions of shape (..., 2), with one pose or one for each."""
    return project(homographies(poses, screen), ahead)


def to_ahead(places: Floats, poses: Floats, screen: Screen) -> Floats:
    """The inverse of `to_screen`."""
    return project(np.asarray(np.linalg.inv(homographies(poses, screen)), float), places)


def project(homography: Floats, points: Floats) -> Floats:
    """NaN for a line of sight that does not meet the plane."""
    moved = (homography[..., :2] @ points[..., None])[..., 0] + homography[..., 2]
    return np.asarray(moved[..., :2] / np.where(moved[..., 2:] > 0, moved[..., 2:], np.nan))


def distance_error_deg(screen: Screen, calibrated_mm: float, now_mm: float) -> float:
    """The error that a head may add by being at another distance than it was calibrated at.

    The camera is not at the eye, so their lines of sight meet at one distance only. And from
    nearer, the eye must turn further than it did for any target.
    """
    parallax_deg = math.degrees(_CAMERA_TO_EYE_MM * abs(1 / now_mm - 1 / calibrated_mm))
    reach_mm = _TARGETS_SHARE * math.hypot(*screen.size_mm) / 2
    beyond = math.atan(reach_mm / now_mm) - math.atan(reach_mm / calibrated_mm)
    beyond_deg = max(math.degrees(beyond), 0.0)
    return parallax_deg + beyond_deg * (_PER_DEG_BEYOND + _PER_SQUARE_DEG_BEYOND * beyond_deg)


def seen_from(poses: Floats, screen: Screen) -> Screen:
    """The screen with the head's usual place in these poses, if they give one."""
    known = poses[np.isfinite(poses).all(axis=1)]
    if not known.size:
        return screen
    x, y, distance_mm = np.median(known[:, PLACE], axis=0).tolist()
    centre = x / screen.size_mm[0], y / screen.size_mm[1]
    return replace(screen, distance_mm=distance_mm, centre=centre)
