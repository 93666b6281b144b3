"""The gate: what held-out targets say about a fit, and whether it may be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from gazed.calibration.data import Data, EyeData
from gazed.calibration.layouts import named_places
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.pose import to_ahead, to_screen
from gazed.mapping.fixations import median
from gazed.mapping.mapper import combine
from gazed.mapping.model import Kind, Points
from gazed.protocol.results import HeldOutTarget, PursuitFigures

# `auto` answers pure noise with "the middle", which scores not below 0 but, by chance, up to
# about this over the number of targets.
_CHANCE_R2 = 3.5

# Without one of five targets a fit must extrapolate, which it never does inside the five. For a
# plane, the error there is √((1 + 0.37)(1 − 0.7)) of a held-out corner's, by their leverages.
_FEWEST = 5
_INSIDE_FEWEST = 0.64

# The targets' lesser extent, as a standard deviation in screens and as a share of the greater.
_MIN_BREADTH = 0.02
_MIN_ASPECT = 0.15

_REDO_DEG = 2.0
_REDO_MEDIANS = 3.0
_NAMED = 6


class Findings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What is stored of the gate's verdict. Any of its `reasons` refuses the fit."""

    kind: str
    reasons: tuple[str, ...]
    notes: tuple[str, ...] = ()
    error_deg: float | None = None
    r2: tuple[float | None, float | None] = (None, None)
    targets: tuple[HeldOutTarget, ...] = ()
    pursuit: PursuitFigures | None = None


@dataclass(frozen=True)
class HeldOut:
    """For each group, the mean of its targets, of gaze held out from the fit, and of its error.

    All are NaN for a group in which no eye was seen. `expected_deg` is the error to expect inside
    the calibrated area, which is what the gate judges.
    """

    target: Floats
    gaze: Floats
    error_deg: Floats
    expected_deg: float

    @property
    def r2(self) -> Floats:
        seen = np.isfinite(self.error_deg)
        missed = np.mean((self.gaze - self.target)[seen] ** 2, axis=0)
        return np.asarray(1 - missed / np.maximum(self.target[seen].var(axis=0), 1e-12))

    @property
    def follows(self) -> list[bool]:
        """For each axis, whether R² is better than chance."""
        return [bool(r2 >= _CHANCE_R2 / np.isfinite(self.error_deg).sum()) for r2 in self.r2]


class _EyeGaze(NamedTuple):
    """One eye's held-out gaze for each of its fixations, and its share on each axis."""

    eye: EyeData
    gaze: Floats
    weight: Floats


def score(data: Data, gazes: Sequence[Floats | None], weights: ArrayLike) -> HeldOut:
    """Combine the eyes' held-out gaze, given for each fixation, or None for an unused eye."""
    used = [
        _EyeGaze(eye, gaze, weight)
        for eye, gaze, weight in zip(data.eyes, gazes, np.asarray(weights), strict=True)
        if eye and gaze is not None
    ]
    groups = max(len(data.targets), *(each.eye.groups.max() + 1 for each in used))
    mean_target, mean_gaze = np.full((2, groups, 2), np.nan)
    errors_deg = np.full(groups, np.nan)
    for group in range(groups):
        if seeing := [each for each in used if group in each.eye.groups]:
            target, gaze = _together(seeing, group)
            mean_target[group] = target.mean(axis=0)
            mean_gaze[group] = gaze.mean(axis=0)
            errors_deg[group] = error_deg(data.screen, gaze, target).mean()
    expected_deg = float(np.nanmean(errors_deg))
    if data.pursuit and len(data.pursuit.t):
        expected_deg = float(np.hypot(expected_deg, data.pursuit.turned_deg))
    elif np.isfinite(errors_deg).sum() == _FEWEST:
        expected_deg *= _INSIDE_FEWEST
    return HeldOut(mean_target, mean_gaze, errors_deg, expected_deg)


def _together(eyes: Sequence[_EyeGaze], group: int) -> tuple[Floats, Floats]:
    """The targets of one group's fixations, and the eyes' gaze for them.

    The eyes are combined fixation by fixation where both have the same ones. Otherwise their
    fixations are pooled, which gives no credit for errors that cancel.
    """
    targets = [each.eye.targets[each.eye.groups == group] for each in eyes]
    gazes = [each.gaze[each.eye.groups == group] for each in eyes]
    if all(np.array_equal(other, targets[0]) for other in targets):
        return targets[0], combine(np.array(gazes), [each.weight for each in eyes])
    return np.vstack(targets), np.vstack(gazes)


def cross_validate(kind: Kind[Any], model: Any, eye: EyeData) -> Floats:
    """Gaze for each fixation, from a fit that has seen no sample of its target or stretch."""
    points, groups = replace(eye.points, seconds=0.0), np.unique(eye.groups)
    gaze = model.predict(eye.signals)
    for fold in range(min(kind.folds, len(groups)) if len(groups) > 1 else 0):
        left_out = groups[fold :: kind.folds]
        rest = points[~np.isin(points.group, left_out)]
        other = kind.refit(model, rest) if kind.refit else kind.fit(rest)
        rows = np.isin(eye.groups, left_out)
        gaze[rows] = other.predict(eye.signals[rows])
    return np.asarray(gaze)


def layout_problem(name: str, kind: Kind[Any], points: Points) -> str | None:
    """Why these targets cannot support this kind of mapper, if they cannot."""
    count = len(np.unique(points.group))
    if count < kind.min_targets and not points.moving.any():
        simpler = "" if name in ("auto", "linear") else ", or use the mapper 'auto'"
        targets = "target" if count == 1 else "targets"
        return (
            f"The eye was seen on {count} different {targets}, but {name!r} needs "
            f"{kind.min_targets}. Show more targets{simpler}."
        )
    lesser, greater = np.sqrt(abs(np.linalg.eigvalsh(np.cov(points.target.T, bias=True))))
    if lesser < max(_MIN_BREADTH, _MIN_ASPECT * greater):
        return "The targets lie along one line or close together. Spread them over the screen."
    if kind.determined and not kind.determined(points):
        return (
            f"The targets are badly placed for {name!r}: they cannot tell its terms apart. "
            "Add targets in other rows and columns, or use the mapper 'auto'."
        )
    return None


def signal_problem(eye: EyeData) -> str | None:
    """Whether, in some direction, the targets moved the signal less than it varies within one."""
    within = median(np.array([fixation.spread for fixation in eye.fixations])) + 1e-9
    places = (eye.targets - eye.targets.mean(axis=0)) / (eye.targets.std(axis=0) + 1e-9)
    signals = (eye.signals - eye.signals.mean(axis=0)) / within
    slopes, *_ = np.linalg.lstsq(places, signals, rcond=None)
    directions, (greater_gain, lesser_gain), _ = np.linalg.svd(slopes)
    if lesser_gain > 1:
        return None
    _, (across, down) = abs(directions.T)
    axis = ""
    if greater_gain > 1:
        axis = "sideways " if across >= down else "up and down "
    return (
        f"The eye did not move {axis}with the targets. Check that the participant can see them, "
        "and that the tracker follows the eye and not a reflection."
    )


def report_targets(data: Data, held: HeldOut, robust: HeldOut) -> tuple[HeldOutTarget, ...]:
    """Each target's held-out gaze and error, and whether to redo it.

    `robust` decides that, since under least squares one bad target spoils its neighbours.
    """
    limit_deg = max(_REDO_DEG, _REDO_MEDIANS * float(np.nanmedian(robust.error_deg)))
    reports = []
    gaze = held.gaze[: len(data.targets)]
    if data.poses is not None:
        missed = gaze - held.target[: len(gaze)]
        ahead = to_ahead(data.targets, data.poses, data.screen)
        gaze = to_screen(ahead + missed, data.poses, data.screen)
    for number, (x, y) in enumerate(data.targets.tolist()):
        figures = [*gaze[number].tolist(), float(held.error_deg[number])]
        gaze_x, gaze_y, error = figures if np.isfinite(figures).all() else [None] * 3
        redo = not robust.error_deg[number] <= limit_deg
        reports.append(HeldOutTarget(x, y, gaze_x, gaze_y, error, redo))
    return tuple(reports)


def error_problems(
    held: HeldOut, robust: HeldOut, targets: tuple[HeldOutTarget, ...], limit_deg: float
) -> list[str]:
    """Why the held-out errors refuse the fit, with a remedy after the last."""
    problems = [
        f"{axis} gaze does not follow the targets (R² {r2:.2f} on held-out targets)."
        for axis, r2, follows in zip(("Horizontal", "Vertical"), held.r2, held.follows, strict=True)
        if not follows
    ]
    if not held.expected_deg <= limit_deg:
        problems.append(
            f"The error is {held.expected_deg:.1f}°, over this device's limit of {limit_deg:g}°."
        )
    if problems:
        problems[-1] += " " + _remedy(robust, targets, limit_deg)
    return problems


def _remedy(robust: HeldOut, targets: tuple[HeldOutTarget, ...], limit_deg: float) -> str:
    if redo := [(target.x, target.y) for target in targets if target.redo]:
        which = "targets" if len(redo) > 1 else "target"
        return f"Redo the {which} at {named_places(redo, _NAMED)}."
    if robust.expected_deg <= limit_deg and all(robust.follows):
        return f"Use the mapper 'auto', which reaches {robust.expected_deg:.1f}° on the same data."
    return "Adjust the tracker, ask the participant to look at each target, and calibrate again."
