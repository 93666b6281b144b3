"""The scene camera's pose, from the corners of tags.

A tag or two give the camera's direction well, but hardly where around them it is. A head turns
quickly and travels slowly, so each frame's rotation is found afresh, while its place is carried
over as in a Kalman filter. The screen may also seem slightly stretched or sheared. That takes up
the errors of the lens and the ruler where the tags surround the screen, as a homography would, and
stays at nothing where they do not.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import Struct

from gazed.geometry.angles import Floats
from gazed.geometry.pose import Pose, project
from gazed.geometry.screen import Screen
from gazed.geometry.tags import TagLayout
from gazed.vision.tag_turns import TagTurns

CORNER_PX = 0.3
SPEED_MM_S = 300.0
ROAMING_MM = 300.0
"""How far from its configured place the head may be, before it has been seen."""
WARP, MOST_WARP = 0.005, 0.025
MISFIT_DEG = 0.3
"""Corners that miss by more, as a root mean square, are not where the layout says."""
DOUBT_DEG = 1.0
"""A pose is not used if it leaves the middle of the screen less certain than this."""
FORGET_S = 1.0
_STEPS = 12
_TURN, _PLACE = slice(0, 3), slice(3, 6)
_WARP = slice(6, 8)
"""Where these are among the parameters of a fit."""
_USUAL_COST = 50.0
"""For one tag whose corners are each a pixel off."""
_OUTVOTED = 8.0

UNSEEN = "The scene camera sees none of the screen's tags. Face the screen, and uncover them."
MISPLACED = (
    "The tags in view are not where gazed expects them. Check their places, or locate them "
    "again, and check the lens in [scene]."
)
TOO_SMALL = "The tags in view are too few or too small to place the screen. Add more or larger."


class Sighting(Struct, frozen=True):
    """What was made of one frame."""

    pose: Pose
    problem: str | None = None
    used: tuple[int, ...] = ()
    error_px: float | None = None
    others: dict[int, Floats] = {}
    """The tags that the pose does not rest on, and their corners in the screen's plane or NaN."""
    misfit_deg: float = 0.0
    """`error_px` as an angle."""


class _PoseFit(NamedTuple):
    cost: float
    error: float
    """The corners' root mean square miss, in radians."""
    turn: Floats
    place: Floats
    """From the screen's middle, in mm. z points into the screen."""
    warp: Floats
    covariance: Floats
    """Of the turn, the place and the warp."""


class HeadTracker:
    def __init__(self, screen: Screen, focal_px: float) -> None:
        self._screen, self._focal_px = screen, focal_px
        self._middle = np.divide(screen.size_mm, 2)
        self._last: _PoseFit | None = None
        self._last_t = -math.inf
        self._in_order = TagTurns()

    def __call__(self, t: float, seen: Mapping[int, Floats], layout: TagLayout) -> Sighting:
        """What a frame says of the head. `seen` has the directions of each tag's corners."""
        seen = self._in_order(seen, layout)
        used = sorted(n for n in seen if n in layout and np.isfinite(seen[n]).all())
        unplaced = dict.fromkeys(seen, np.full((4, 2), np.nan))
        if not used:
            return Sighting(Pose(t), UNSEEN, others=unplaced)

        def fitted(numbers: list[int]) -> _PoseFit:
            corners = np.vstack([layout[n] for n in numbers]) - self._middle
            return self._fit(t, corners, np.vstack([seen[n] for n in numbers]))

        fit = fitted(used)
        if fit.cost > _USUAL_COST * len(used) and len(used) > 2:
            # One may have been moved or be partly covered, and the pose would bend to suit it.
            without = {out: fitted([n for n in used if n != out]) for out in used}
            odd = min(without, key=lambda out: without[out].cost)
            if without[odd].cost < fit.cost / _OUTVOTED:
                fit = without[odd]
                used.remove(odd)
        if not _is_close(fit):
            return Sighting(Pose(t), MISPLACED, others=unplaced)
        self._last, self._last_t = fit, t
        if not _doubt_deg(fit) < DOUBT_DEG:
            return Sighting(Pose(t), TOO_SMALL, others=unplaced)
        values, size_mm = self._values(fit), self._screen.size_mm
        homography = values[3:].reshape(3, 3)
        others = {n: project(homography, at) * size_mm for n, at in seen.items() if n not in used}
        pose = Pose(t, tuple(values.tolist()), len(used))
        error_px = fit.error * self._focal_px
        return Sighting(pose, None, tuple(used), error_px, others, math.degrees(fit.error))

    def _fit(self, t: float, corners: Floats, directions: Floats) -> _PoseFit:
        noise = CORNER_PX / self._focal_px
        last, since_s = self._last, t - self._last_t
        if last and since_s < FORGET_S:
            spread = last.covariance[_PLACE, _PLACE] + (SPEED_MM_S * since_s) ** 2 * np.eye(3)
            fit = _solve(corners, directions, noise, last.place, last.place, spread)
            if _is_close(fit):
                return fit
        usual, spread = np.array([0, 0, -self._screen.distance_mm]), ROAMING_MM**2 * np.eye(3)
        # A small plane looks nearly the same from two places, and this gives both.
        _, turns, shifts, _ = cv2.solvePnPGeneric(
            _lifted(corners, 0), directions, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_IPPE
        )
        mirrored = [
            -cv2.Rodrigues(r)[0].T @ np.ravel(s) for r, s in zip(turns, shifts, strict=True)
        ]
        starts = [np.asarray(start, float) for start in (usual, *mirrored) if start[2] < 0]
        fits = (_solve(corners, directions, noise, start, usual, spread) for start in starts)
        return min(fits, key=lambda fit: fit.cost)

    def _values(self, fit: _PoseFit) -> Floats:
        size_mm, (stretch, shear) = self._screen.size_mm, fit.warp
        plane = np.array([[1 + stretch, shear], [shear, 1 - stretch], [0, 0]])
        to_camera = np.column_stack([plane * size_mm, -plane @ self._middle - fit.place])
        homography = np.linalg.inv(fit.turn @ to_camera) * -fit.place[2]
        return np.array([*fit.place[:2] + self._middle, -fit.place[2], *homography.ravel()])


def _is_close(fit: _PoseFit) -> bool:
    flat = math.hypot(*fit.warp) < MOST_WARP
    return flat and math.degrees(fit.error) < MISFIT_DEG and fit.place[2] < 0


def _lifted(points: Floats, z: float) -> Floats:
    return np.column_stack([points, np.full(len(points), z)])


def _solve(
    corners: Floats, directions: Floats, noise: float, place: Floats, usual: Floats, spread: Floats
) -> _PoseFit:
    """Gauss-Newton from `place`. The prior on the place has the mean `usual`."""
    rays = _lifted(directions, 1)
    rays /= np.linalg.norm(rays, axis=1)[:, None]
    # The rotation that best takes the corners' directions from `place` onto the rays (Kabsch).
    left, _, right = np.linalg.svd(rays.T @ (_lifted(corners, 0) - place))
    turn, warp = left * (1, 1, np.linalg.det(left @ right)) @ right, np.zeros(2)
    prior = np.diag([0.0] * 6 + [WARP**-2] * 2)
    prior[_PLACE, _PLACE] = np.linalg.inv(spread)
    for _ in range(_STEPS):
        found, slopes = _rays(corners, turn, place, warp)
        misses, astray = (rays - found).ravel(), np.concatenate([(0, 0, 0), place - usual, warp])
        covariance = np.asarray(np.linalg.inv(slopes.T @ slopes / noise**2 + prior), float)
        step = covariance @ (slopes.T @ misses / noise**2 - prior @ astray)
        turn = cv2.Rodrigues(step[_TURN])[0] @ turn
        place = place + step[_PLACE]
        warp = warp + step[_WARP]
        if abs(step[_PLACE]).max() < 0.05:
            break
    cost = misses @ misses / noise**2 + astray @ prior @ astray
    return _PoseFit(cost, math.sqrt(misses @ misses / len(rays)), turn, place, warp, covariance)


def _rays(corners: Floats, turn: Floats, place: Floats, warp: Floats) -> tuple[Floats, Floats]:
    """Unit vectors at the camera, and their derivatives by the turn, the place and the warp."""
    warped = np.stack([corners * (1, -1), corners[:, ::-1]], axis=2)
    points = (_lifted(corners + warped @ warp, 0) - place) @ turn.T
    distances = np.linalg.norm(points, axis=1)[:, None]
    rays = points / distances
    sideways = (np.eye(3) - rays[:, :, None] * rays[:, None]) / distances[:, None]
    by_turn = np.cross(rays[:, None], np.eye(3))
    slopes = np.concatenate([by_turn, -sideways @ turn, sideways @ turn[:, :2] @ warped], axis=2)
    return rays, slopes.reshape(-1, 8)


def _doubt_deg(fit: _PoseFit) -> float:
    _, slopes = _rays(np.zeros((1, 2)), fit.turn, fit.place, fit.warp)
    return math.degrees(math.sqrt(abs(np.trace(slopes @ fit.covariance @ slopes.T))))
