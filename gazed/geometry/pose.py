"""How a head-worn scene camera stands to the screen, and what that does to a position.

With tags, a mapper gives positions *ahead*: fractions of a screen like the real one, but fixed to
the head, straight in front of the scene camera at `distance_mm`. An angle there is an angle at the
head, wherever that is. A pose carries a position from there to the real screen, and a target back.

Poses in arrays have the columns `POSE_CHANNELS`, and are NaN where the screen's place is unknown.
"""

import math
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gazed.geometry.screen import Screen

_Floats: TypeAlias = NDArray[np.float64]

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


class Pose(Struct, frozen=True):
    """What one frame of the scene camera showed."""

    t: float
    values: tuple[float, ...] = UNKNOWN
    tags: int = 0
    """How many tags it rests on. With none, the screen's place is unknown."""
    seq: int = 0
    """Set by the pipeline: the first raw sample after it arrived."""


class PoseLog:
    """The known poses, in order of time. At least the last `keep_s` seconds of them are kept."""

    def __init__(self, keep_s: float = math.inf) -> None:
        self._rows, self._count, self._keep_s = np.empty((0, 1 + len(UNKNOWN))), 0, keep_s

    def extend(self, rows: _Floats) -> None:
        """Rows of a time and a pose."""
        rows = rows[np.isfinite(rows).all(axis=1)]
        if self._count + len(rows) > len(self._rows):
            old = self._rows[: self._count]
            old = old[old[:, 0] > rows[0, 0] - self._keep_s]
            self._rows, self._count = np.vstack([old, rows, old]), len(old)
        self._rows[self._count : self._count + len(rows)] = rows
        self._count += len(rows)

    def between(self, start: float, end: float) -> _Floats:
        first, last = np.searchsorted(self._rows[: self._count, 0], (start, end))
        return self._rows[first:last, 1:]

    def at(self, t: _Floats) -> _Floats:
        """Between the poses before and after each time; near one of them alone, that one."""
        if not self._count:
            return np.tile(UNKNOWN, (len(t), 1))
        rows = self._rows[: self._count]
        following = np.searchsorted(rows[:, 0], t)
        before, after = (rows[np.clip(following + n, 0, len(rows) - 1)] for n in (-1, 0))
        since, until, gap = t - before[:, 0], after[:, 0] - t, after[:, 0] - before[:, 0]
        bridged = (gap > 0) & (gap <= BRIDGED_S)
        share = np.divide(since, gap, out=1.0 * (until < since), where=bridged)
        poses: _Floats = (before + share[:, None] * (after - before))[:, 1:]
        poses[~bridged & (np.minimum(abs(since), abs(until)) > _HELD_S)] = np.nan
        return poses


def homographies(poses: _Floats, screen: Screen) -> _Floats:
    """From ahead to the screen, with shape (..., 3, 3)."""
    x, y = np.divide(screen.size_mm, screen.distance_mm)
    to_direction = np.array([[x, 0, -x / 2], [0, y, -y / 2], [0, 0, 1]])
    return np.asarray(poses[..., 3:].reshape(*poses.shape[:-1], 3, 3) @ to_direction)


def to_screen(ahead: _Floats, poses: _Floats, screen: Screen) -> _Floats:
    """Positions of shape (..., 2), with one pose or one for each."""
    return project(homographies(poses, screen), ahead)


def to_ahead(places: _Floats, poses: _Floats, screen: Screen) -> _Floats:
    """The inverse of `to_screen`."""
    return project(np.asarray(np.linalg.inv(homographies(poses, screen)), float), places)


def project(homography: _Floats, points: _Floats) -> _Floats:
    """NaN for a line of sight that does not meet the plane."""
    moved = (homography[..., :2] @ points[..., None])[..., 0] + homography[..., 2]
    return np.asarray(moved[..., :2] / np.where(moved[..., 2:] > 0, moved[..., 2:], np.nan))


def seen_from(poses: _Floats, screen: Screen) -> Screen:
    """The screen with the head's usual place in these poses, if they give one."""
    if not (known := poses[np.isfinite(poses).all(axis=1)]).size:
        return screen
    x, y, distance_mm = np.median(known[:, :3], axis=0).tolist()
    centre = x / screen.size_mm[0], y / screen.size_mm[1]
    return replace(screen, distance_mm=distance_mm, centre=centre)
