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
from gazed.mapping.dilation import without_shift
from gazed.mapping.fixations import Fixation, median, pair, summarise
from gazed.mapping.mapper import normalise, split_eyes
from gazed.mapping.model import Points, evenly
from gazed.mapping.prior import UNKNOWN_TRACKER
from gazed.mapping.pupil import PupilShift
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.samples import MAX_VALUE

ENOUGH_FIXATIONS = 5
_ROWS_PER_FIXATION = 150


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

    def without(self, shift: PupilShift | None) -> "EyeData":
        """The same data, as it would be with a pupil of the usual size."""
        points = self.points
        if shift is None or points.pupil is None or not shift.is_learnt:
            return self
        dilations = np.clip(shift.dilations(points.eye, points.pupil), *shift.seen)
        points = replace(points, eye=points.eye - np.outer(dilations, shift.slope))
        fixations = tuple(without_shift(fixation, shift) for fixation in self.fixations)
        return replace(self, points=points, fixations=fixations)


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
    showings, moves = find_fixations(rows.t, rows.target)
    low, high = POSITION_RANGE
    is_off = ((rows.target < low) | (rows.target > high)).any(axis=1)
    if is_off.any() and not moves.any():
        raise GazedError(FAR_OFF.format(rows.target[is_off][0].tolist()))

    still = held_still(rows, showings, screen)
    numbers: dict[Pair, int] = {}
    parts, groups = [still[:0]], [np.zeros(0, np.intp)]
    for shown in showings:
        number = numbers.setdefault(pair(rows.target[shown.start]), len(numbers))
        parts.append(thinned(still[shown]))
        groups.append(np.full(len(parts[-1]), number))
    path = None
    if moves.any():
        path = _usable(pursued(replace(rows, eye=still.eye)[moves], screen), len(numbers))
        nearest = np.minimum(np.searchsorted(still.t, path.t), len(still) - 1)
        parts.append(replace(still[nearest], t=path.t, eye=path.eye, target=path.target))
        groups.append(path.stretch + len(numbers))

    used, group = Rows.joined(parts), np.concatenate(groups)
    seen_eyes = int(np.isfinite(split_eyes(used.eye)).any(axis=(1, 2)).sum())
    eyes = []
    for index in range(used.eyes):
        one = used.of_eye(index)
        points = Points(
            one.t,
            one.eye,
            one.target,
            group,
            moving=group >= len(numbers),
            screen=screen,
            seconds=seconds / max(seen_eyes, 1),
            seed=seed,
            pupil=None if one.pupil is None else one.pupil.ravel(),
        )
        eyes.append(_normalised(points[np.argsort(one.t, kind="stable")]))
    targets = np.reshape(list(numbers), (-1, 2))
    return Data(tuple(eyes), targets, path, screen, _usual_poses(rows, targets))


def thinned(rows: Rows) -> Rows:
    """As many of one fixation's rows as are of use, of those in which an eye was seen."""
    seen = np.flatnonzero(np.isfinite(rows.eye).any(axis=1))
    return rows[seen[evenly(len(seen), _ROWS_PER_FIXATION)]]


def _usable(path: Pursuit, still_targets: int) -> Pursuit:
    """The path, or none of it if it is doubtful and the still targets are enough."""
    if not path.turned_deg or still_targets < ENOUGH_FIXATIONS:
        return path
    note = "The path was left out: on it, a lag cannot be told from a tilted camera."
    return Pursuit(path.t[:0], path.eye[:0], path.target[:0], lag_ms=path.lag_ms, notes=(note,))


def _usual_poses(rows: Rows, targets: Floats) -> Floats | None:
    if rows.poses is None or not len(targets):
        return None
    return np.array([usual_pose(rows.poses[(rows.target == at).all(axis=1)]) for at in targets])


def _normalised(points: Points) -> EyeData | None:
    points = points[np.flatnonzero(np.isfinite(points.eye).all(axis=1))]
    if not len(points):
        return None
    # From medians, so that blinks have no say; on a path a stretch's median is not on the path.
    still = np.unique(points.group[~points.moving])
    middles = [median(points.eye[points.group == group]) for group in still]
    places = np.vstack([*middles, points.eye[points.moving]])
    spread = places.std(axis=0)
    centre = pair(places.mean(axis=0))
    scale = pair(np.where(spread > 1 / MAX_VALUE, spread, 1.0))
    points = replace(points, eye=normalise(points.eye, centre, scale))
    fixations, groups = summarise(points)
    return EyeData(points, centre, scale, tuple(fixations), groups)
