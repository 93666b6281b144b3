"""From rows of samples to the points that each eye is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.calibration.head import held_still, pursued, usual_pose
from gazed.calibration.pursuit import Pursuit
from gazed.calibration.reflections import choose_lamps
from gazed.calibration.showings import FAR_OFF, checked, find_fixations
from gazed.errors import GazedError
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import POSITION_RANGE, Pair, Screen
from gazed.mapping.auto import fit_fixations
from gazed.mapping.fixations import Fixation, median, pair, summarise
from gazed.mapping.mapper import normalise, split_eyes
from gazed.mapping.model import Points, evenly
from gazed.mapping.prior import UNKNOWN_TRACKER
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.samples import MAX_VALUE

ENOUGH_FIXATIONS = 5
ROWS_PER_FIXATION = 150


@dataclass(frozen=True)
class EyeData:
    """One eye's normalised `points`, and the `fixations` that sum them up, with their `groups`."""

    points: Points
    centre: Pair
    scale: Pair
    fixations: tuple[Fixation, ...]
    groups: NDArray[np.intp]

    @cached_property
    def signals(self) -> Floats:
        return np.array([fixation.eye for fixation in self.fixations])

    @cached_property
    def targets(self) -> Floats:
        return np.array([fixation.target for fixation in self.fixations])


@dataclass(frozen=True)
class Data:
    """`eyes` holds None for an eye that was never seen. Groups are numbered alike in both eyes:
    first the distinct fixation `targets`, then the stretches of path.
    """

    eyes: tuple[EyeData | None, ...]
    targets: Floats
    pursuit: Pursuit | None
    screen: Screen
    poses: Floats | None
    """The head's usual pose at each of `targets`. The eyes' own targets are then ahead."""
    lamps: tuple[Lamps | None, ...] = ()
    """With which the eyes' points were corrected."""


def gather(
    t: ArrayLike,
    eye: ArrayLike,
    target: ArrayLike,
    *,
    screen: Screen,
    seconds: float = 0.0,
    seed: int = 0,
) -> Data:
    """The points to fit, from arrays as `calibrate` takes them."""
    return gather_rows(Rows.of(t, eye, target), screen, seconds, seed)


def gather_rows(rows: Rows, screen: Screen, seconds: float = 0.0, seed: int = 0) -> Data:
    """The points to fit. `seconds` and `seed` are for a search."""
    rows = checked(rows)
    lamps = choose_lamps(rows, screen, lambda one: _held_out_deg(_gather(one, screen, 0.0, seed)))
    return replace(_gather(reduced(lamps, rows), screen, seconds, seed), lamps=lamps)


def _held_out_deg(data: Data) -> float:
    """One eye's error under `auto`, so that every kind of mapper gets the same signal."""
    if not (eye := data.eyes[0]):
        return np.inf
    gaze = fit_fixations(eye.fixations, eye.groups, data.screen, UNKNOWN_TRACKER).held_out
    return float(error_deg(data.screen, gaze, eye.targets).mean())


def _gather(rows: Rows, screen: Screen, seconds: float, seed: int) -> Data:
    places = rows.target
    fixations, moves = find_fixations(rows.t, places)
    low, high = POSITION_RANGE
    if not moves.any() and len(off := places[((places < low) | (places > high)).any(axis=1)]):
        raise GazedError(FAR_OFF.format(off[0].tolist()))
    numbers: dict[tuple[float, ...], int] = {}
    still = held_still(rows, fixations, screen)
    t, eye, target = still.t, still.eye, still.target
    parts = [(t[:0], eye[:0], target[:0], np.zeros(0, np.intp))]
    for shown in fixations:
        number = numbers.setdefault(tuple(places[shown.start]), len(numbers))
        seen = shown.start + np.flatnonzero(np.isfinite(eye[shown]).any(axis=1))
        kept = seen[evenly(len(seen), ROWS_PER_FIXATION)]
        parts.append((t[kept], eye[kept], target[kept], np.full(len(kept), number)))
    path = pursued(replace(rows, eye=eye)[moves], screen) if moves.any() else None
    if path and path.turned_deg and len(numbers) >= ENOUGH_FIXATIONS:
        note = "The path was left out: on it, a lag cannot be told from a tilted camera."
        path = Pursuit(t[:0], eye[:0], target[:0], lag_ms=path.lag_ms, notes=(note,))
    if path:
        parts.append((path.t, path.eye, path.target, path.stretch + len(numbers)))
    t, eye, target, group = (np.concatenate(column) for column in zip(*parts, strict=True))
    order, pairs = np.argsort(t, kind="stable"), split_eyes(eye)
    each_s = seconds / max(1, int(np.isfinite(pairs).any(axis=(1, 2)).sum()))
    eyes = tuple(
        _normalised(
            Points(t, one, target, group, group >= len(numbers), screen, each_s, seed)[order]
        )
        for one in pairs
    )
    poses = None
    if rows.poses is not None and numbers:
        poses = np.array([usual_pose(rows.poses[(places == at).all(axis=1)]) for at in numbers])
    return Data(eyes, np.reshape(list(numbers), (-1, 2)), path, screen, poses)


def _normalised(points: Points) -> EyeData | None:
    points = points[np.flatnonzero(np.isfinite(points.eye).all(axis=1))]
    if not len(points):
        return None
    # From medians, so that blinks have no say; on a path a stretch's median is not on the path.
    still = np.unique(points.group[~points.moving])
    middles = [median(points.eye[points.group == group]) for group in still]
    places = np.vstack([*middles, points.eye[points.moving]])
    spread = places.std(axis=0)
    centre, scale = pair(places.mean(axis=0)), pair(np.where(spread > 1 / MAX_VALUE, spread, 1.0))
    points = replace(points, eye=normalise(points.eye, centre, scale))
    fixations, groups = summarise(points)
    return EyeData(points, centre, scale, tuple(fixations), groups)
