"""From samples to a calibration: fit each eye, weigh the eyes, and put the result to the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gazed.calibration import gate
from gazed.calibration.calibration import Calibration
from gazed.calibration.data import Data, EyeData, gather_rows
from gazed.calibration.device import DeviceLike, read_device
from gazed.calibration.pursuit import Pursuit
from gazed.drift.anchors import Track, pupil_shifts
from gazed.drift.eye_shares import Tally
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen
from gazed.mapping import auto
from gazed.mapping.fixations import pair
from gazed.mapping.identity import AREA, normalising
from gazed.mapping.kinds import find_kind
from gazed.mapping.mapper import EyeMap, Mapper
from gazed.mapping.model import Kind, Model
from gazed.mapping.posterior import Posterior
from gazed.mapping.prior import Prior
from gazed.mapping.reflections.posture import ONE_LAMP_NOTE
from gazed.mapping.rows import Rows
from gazed.profiles import GazeUnits
from gazed.protocol.results import HeldOutTarget, PursuitFigures

__all__ = ["Calibration", "calibrate", "calibrate_rows", "fit_data", "fit_mapper"]

_AREA_MARGIN = 0.25


def calibrate(
    t: ArrayLike,
    eye: ArrayLike,
    target: ArrayLike,
    *,
    screen: Screen,
    mapper: str = "auto",
    device: DeviceLike = None,
    seconds: float = 1.0,
    seed: int = 0,
    pupil: ArrayLike | None = None,
    glints: ArrayLike | None = None,
) -> Calibration:
    """Fit a mapper to samples that are already cut to their windows.

    `t` (n,) is in seconds, `eye` (n, 2 or 4) in any unit with NaN where lost, and `target` (n, 2)
    in screen fractions. Rows with one target are a fixation, and a target that moves is a pursuit.
    `device`, a profile or its name, brings an error limit and a prior; `seconds` bounds a search.
    `pupil` has its size, with shape (n,) or a column for each eye.
    Poor data raises nothing: the calibration is returned with the reasons for refusing it.
    """
    rows = Rows.of(t, eye, target, pupil=pupil, glints=glints)
    return calibrate_rows(
        rows, screen=screen, mapper=mapper, device=device, seconds=seconds, seed=seed
    )


def calibrate_rows(
    rows: Rows,
    *,
    screen: Screen,
    mapper: str = "auto",
    device: DeviceLike = None,
    seconds: float = 1.0,
    seed: int = 0,
) -> Calibration:
    """`calibrate`, for samples with every channel that the tracker has."""
    return fit_data(gather_rows(rows, screen, seconds, seed), mapper, device)


@dataclass(frozen=True)
class _EyeFit:
    """`held_out` is the mapper's gaze for each fixation, and `robust` is that of `auto`."""

    mapped: EyeMap[Any]
    track: Track
    held_out: Floats
    robust: Floats
    drift_deg: float
    miss: Floats
    problem: str | None


def fit_data(
    data: Data, kind: str, device: DeviceLike = None, models: Sequence[Model | None] | None = None
) -> Calibration:
    """`calibrate` on gathered data, with each eye's model if that has been found already."""
    found, profile = find_kind(kind), read_device(device)
    units = profile.gaze if found is auto.KIND else None
    prior = profile.expected(own_gaze=units is not None)
    path = data.pursuit
    notes = list(path.notes) if path else []
    path_problems = path.reasons if path else ()
    if not any(data.eyes):
        reasons = path_problems or ("The eye was not seen on any target. Check the tracker.",)
        lost = tuple(HeldOutTarget(x, y, None, None, None, True) for x, y in data.targets.tolist())
        findings = gate.Findings(kind, reasons, tuple(notes), targets=lost, pursuit=_about(path))
        return Calibration(None, data.screen, findings, prior)

    if kind != "linear" and _needs_fallback(data, found):
        notes.append(f"The path cannot determine {kind!r}, so 'linear' is used instead.")
        kind, found, models = "linear", find_kind("linear"), None
    fits: list[_EyeFit | None] = []
    for eye, model in zip(data.eyes, models or [None] * len(data.eyes), strict=True):
        if eye is None:
            fits.append(None)
        elif units:
            fits.append(_fit_own_gaze(eye, units, prior))
        else:
            fits.append(_fit_eye(eye, kind, found, model, prior))
    if (spoiler := _spoiler(data, fits, profile.error_limit_deg)) is not None:
        notes.append(f"Eye {spoiler + 1} could not be calibrated, so only the other is used.")
        fits[spoiler] = None

    if (drift_deg := max(fit.drift_deg for fit in fits if fit)) > profile.error_limit_deg:
        notes.append(
            f"The signal drifted by {drift_deg:.1f}° during the calibration, so the error may soon "
            "grow. Let the headset settle, and send anchors."
        )

    if any(lamps and len(lamps.lamps) == 1 for lamps in data.lamps):
        notes.append(ONE_LAMP_NOTE)

    weights = _weights(fits)
    held = gate.score(data, [fit.held_out if fit else None for fit in fits], weights)
    robust = gate.score(data, [fit.robust if fit else None for fit in fits], weights)
    targets = gate.report_targets(data, held, robust)
    problems = [fit.problem for fit in fits if fit and fit.problem][:1]
    if not problems:
        problems = gate.error_problems(held, robust, targets, profile.error_limit_deg)
    if problems:
        problems += path_problems
    else:  # A path that failed is no reason to refuse fixations that suffice without it.
        notes += path_problems
    findings = gate.Findings(
        kind, tuple(problems), tuple(notes), held.expected_deg, pair(held.r2), targets, _about(path)
    )

    tracks = tuple(fit.track if fit else None for fit in fits)
    mapper = Mapper(
        kind,
        eyes=tuple(fit.mapped if fit else None for fit in fits),
        weights=tuple(map(pair, weights)),
        area=AREA if units else _area(data),
        lamps=data.lamps,
        pupil_shifts=pupil_shifts(tracks),
    )
    return Calibration(mapper, data.screen, findings, prior, tracks, turn=_turn(data))


def fit_mapper(data: Data, kind: str, device: DeviceLike = None) -> Mapper[Any] | None:
    """A bare fit, for studies that make thousands: no gate, no fallback, and the eyes averaged."""
    found = find_kind(kind)
    if found is auto.KIND or not any(data.eyes):
        return fit_data(data, kind, device).mapper
    share = 1 / sum(map(bool, data.eyes))
    eyes = tuple(
        EyeMap(found.fit(eye.points), eye.centre, eye.scale) if eye else None for eye in data.eyes
    )
    weights = tuple((share, share) if eye else (0.0, 0.0) for eye in eyes)
    return Mapper(kind, eyes, weights, _area(data), data.lamps)


def _about(path: Pursuit | None) -> PursuitFigures | None:
    if path is None:
        return None
    return PursuitFigures(float(path.lag_ms), float(path.kept_share), float(path.coverage))


def _turn(data: Data) -> float:
    """The path's `turned_deg`, in radians about its centre."""
    path = data.pursuit
    if not (path and path.turned_deg):
        return 0.0
    radii_deg = error_deg(data.screen, path.target, path.target.mean(axis=0))
    return path.turned_deg / float(np.median(radii_deg))


def _needs_fallback(data: Data, kind: Kind[Any]) -> bool:
    paths = [eye.points for eye in data.eyes if eye and eye.points.moving.any()]
    if not (paths and data.pursuit and kind.determined):
        return False
    # A hand-drawn circle wobbles enough to pass for determined, so the path's verdict counts too.
    hollow = data.pursuit.degree == 1 and not len(data.targets)
    return hollow or not any(map(kind.determined, paths))


def _fit_eye(
    eye: EyeData, name: str, kind: Kind[Any], model: Model | None, prior: Prior
) -> _EyeFit:
    fit = auto.fit_fixations(eye.fixations, eye.groups, eye.points.screen, prior)
    track = Track(eye.centre, eye.scale, eye.fixations, fit.response)
    if kind is auto.KIND:
        model, held_out = fit.surface, fit.held_out
    else:
        eye = eye.without(fit.response.pupil)
        model = model or kind.fit(eye.points)
        held_out = gate.cross_validate(kind, model, eye)
    return _EyeFit(
        EyeMap(model, eye.centre, eye.scale),
        track,
        held_out,
        fit.held_out,
        fit.drift_deg,
        miss=abs(held_out - eye.targets).mean(axis=0),
        problem=gate.layout_problem(name, kind, eye.points) or gate.signal_problem(eye),
    )


def _fit_own_gaze(eye: EyeData, units: GazeUnits, prior: Prior) -> _EyeFit:
    """`auto` for a tracker that gives gaze, of which only the error is fitted."""
    screen = eye.points.screen
    blank = Track.of_own_gaze(*normalising(units, screen))
    fixations = tuple(blank.adopt(each, eye.centre, eye.scale) for each in eye.fixations)
    posterior = Posterior(fixations, len(fixations), screen, prior)
    misses = posterior.held_out(eye.groups)
    tally = Tally().adding(misses)
    track = Track(blank.centre, blank.scale, fixations, posterior.coming(), tally=tally)
    held_out = eye.targets + misses / 2  # The screen spans 2.
    return _EyeFit(
        track.correct(EyeMap(auto.UNCHANGED, track.centre, track.scale), screen),
        track,
        held_out,
        held_out,
        drift_deg=0.0,
        miss=abs(held_out - eye.targets).mean(axis=0),
        problem=gate.layout_problem("auto", auto.KIND, eye.points) or gate.signal_problem(eye),
    )


def _spoiler(data: Data, fits: Sequence[_EyeFit | None], limit_deg: float) -> int | None:
    """The eye that is unfit to stand in for the other, as it must whenever that one closes."""
    if len(fits) < 2:
        return None
    left, right = fits
    if not (left and right):
        return None
    if bool(left.problem) != bool(right.problem):
        return 0 if left.problem else 1
    errors = [
        gate.score(data, gazes, np.ones((2, 2))).expected_deg
        for gazes in ([left.held_out, None], [None, right.held_out])
    ]
    return int(np.argmax(errors)) if min(errors) <= limit_deg < max(errors) else None


def _weights(fits: Sequence[_EyeFit | None]) -> Floats:
    """By the inverse square of each eye's held-out error on each axis."""
    merit = np.array([1 / (fit.miss**2 + 1e-8) if fit else (0, 0) for fit in fits])
    return np.asarray(merit / merit.sum(axis=0))


def _area(data: Data) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of the calibrated area, with a margin."""
    targets = np.vstack([eye.targets for eye in data.eyes if eye])
    margin = _AREA_MARGIN * np.ptp(targets, axis=0)
    return *pair(targets.min(axis=0) - margin), *pair(targets.max(axis=0) + margin)
