"""From samples to a calibration: fit each eye, weigh the eyes, and put the result to the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from gazed.calibration import gate
from gazed.calibration.calibration import Calibration
from gazed.calibration.data import Data, EyeData, gather_rows
from gazed.drift.anchors import Track
from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping import auto
from gazed.mapping.fixations import pair
from gazed.mapping.kinds import find_kind
from gazed.mapping.mapper import EyeMap, Mapper
from gazed.mapping.model import Kind, Model
from gazed.mapping.prior import UNKNOWN_TRACKER, Prior
from gazed.mapping.rows import Rows
from gazed.profiles import load_profile
from gazed.protocol.results import HeldOutTarget, PursuitFigures
from gazed.samples import MIN_CONFIDENCE

__all__ = ["Calibration", "calibrate", "calibrate_rows", "fit_data", "fit_mapper", "read_device"]

DeviceLike: TypeAlias = str | Mapping[str, Any] | None

_AREA_MARGIN = 0.25


class Device(msgspec.Struct, frozen=True):
    """What calibration takes from a device's profile."""

    error_limit_deg: Annotated[float, msgspec.Meta(gt=0)] = 5.0
    min_confidence: float = MIN_CONFIDENCE
    prior: Prior = UNKNOWN_TRACKER


def read_device(device: DeviceLike) -> Device:
    profile = load_profile(device) if isinstance(device, str) else device or {}
    try:
        return msgspec.convert({k: v for k, v in profile.items() if v is not None}, Device)
    except msgspec.ValidationError as error:
        raise GazedError(f"The device's profile is not valid: {error}.") from error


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
    glints: ArrayLike | None = None,
) -> Calibration:
    """Fit a mapper to samples that are already cut to their windows.

    `t` (n,) is in seconds, `eye` (n, 2 or 4) in any unit with NaN where lost, and `target` (n, 2)
    in screen fractions. Rows with one target are a fixation, and a target that moves is a pursuit.
    `device`, a profile or its name, brings an error limit and a prior; `seconds` bounds a search.
    Poor data raises nothing: the calibration is returned with the reasons for refusing it.
    """
    rows = Rows.of(t, eye, target, glints=glints)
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

    model: Model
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
    notes: list[str] = []
    path_problems: tuple[str, ...] = ()
    pursuit = None
    if path := data.pursuit:
        notes, path_problems = list(path.notes), path.reasons
        pursuit = PursuitFigures(float(path.lag_ms), float(path.kept_share), float(path.coverage))
    if not any(data.eyes):
        reasons = path_problems or ("The eye was not seen on any target. Check the tracker.",)
        lost = [HeldOutTarget(x, y, None, None, None, True) for x, y in data.targets.tolist()]
        report = gate.Findings(kind, reasons, tuple(notes), targets=tuple(lost), pursuit=pursuit)
        return Calibration(None, data.screen, report, profile.prior)

    if kind != "linear" and _needs_fallback(data, found):
        notes.append(f"The path cannot determine {kind!r}, so 'linear' is used instead.")
        kind, found, models = "linear", find_kind("linear"), None
    fits = [
        _fit_eye(eye, kind, found, model, profile.prior) if eye else None
        for eye, model in zip(data.eyes, models or [None] * len(data.eyes), strict=True)
    ]
    if (spoiler := _spoiler(data, fits, profile.error_limit_deg)) is not None:
        notes.append(f"Eye {spoiler + 1} could not be calibrated, so only the other is used.")
        fits[spoiler] = None

    if (drift_deg := max(fit.drift_deg for fit in fits if fit)) > profile.error_limit_deg:
        notes.append(
            f"The signal drifted by {drift_deg:.1f}° during the calibration, so the error may soon "
            "grow. Let the headset settle, and send anchors."
        )

    weights = _weights(fits)
    held = gate.score(data, [fit.held_out if fit else None for fit in fits], weights)
    robust = gate.score(data, [fit.robust if fit else None for fit in fits], weights)
    targets = gate.report_targets(data, held, robust)
    problems = [fit.problem for fit in fits if fit and fit.problem][:1]
    problems = problems or gate.error_problems(held, robust, targets, profile.error_limit_deg)
    # A path that failed is no reason to refuse fixations that suffice without it.
    (problems if problems else notes).extend(path_problems)
    report = gate.Findings(
        kind, tuple(problems), tuple(notes), held.expected_deg, pair(held.r2), targets, pursuit
    )

    mapper = _mapper(kind, data, [fit.model if fit else None for fit in fits], weights)
    tracks = tuple(fit.track if fit else None for fit in fits)
    return Calibration(mapper, data.screen, report, profile.prior, tracks)


def fit_mapper(data: Data, kind: str, device: DeviceLike = None) -> Mapper[Any] | None:
    """A bare fit, for studies that make thousands: no gate, no fallback, and the eyes averaged."""
    found = find_kind(kind)
    if found is auto.KIND or not any(data.eyes):
        return fit_data(data, kind, device).mapper
    seen = np.array([[bool(eye)] * 2 for eye in data.eyes])
    models = [found.fit(eye.points) if eye else None for eye in data.eyes]
    return _mapper(kind, data, models, seen / seen.sum(axis=0))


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
    surface, response, robust, drift_deg = auto.fit_fixations(
        eye.fixations, eye.groups, eye.points.screen, prior
    )
    if kind is auto.KIND:
        model, held_out = surface, robust
    else:
        model = model or kind.fit(eye.points)
        held_out = gate.cross_validate(kind, model, eye)
    return _EyeFit(
        model,
        Track(eye.centre, eye.scale, eye.fixations, response),
        held_out,
        robust,
        drift_deg,
        miss=abs(held_out - eye.targets).mean(axis=0),
        problem=gate.layout_problem(name, kind, eye.points) or gate.signal_problem(eye),
    )


def _spoiler(data: Data, fits: Sequence[_EyeFit | None], limit_deg: float) -> int | None:
    """The eye that is unfit to stand in for the other, as it must whenever that one closes."""
    left, right = (*fits, None)[:2]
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


def _mapper(kind: str, data: Data, models: Sequence[Model | None], weights: Floats) -> Mapper[Any]:
    eyes = tuple(
        EyeMap(model, eye.centre, eye.scale) if eye and model else None
        for eye, model in zip(data.eyes, models, strict=True)
    )
    targets = np.vstack([eye.targets for eye in data.eyes if eye])
    margin = _AREA_MARGIN * np.ptp(targets, axis=0)
    area = (*pair(targets.min(axis=0) - margin), *pair(targets.max(axis=0) + margin))
    return Mapper(kind, eyes, tuple(map(pair, weights)), area, data.lamps)
