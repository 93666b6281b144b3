"""Data quality on known targets. docs/reference/mappers.md defines each figure.

No sample or target is dropped as an outlier: the figures describe the gaze that was published.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import ArrayLike

from gazed.calibration.layouts import named_places
from gazed.calibration.showings import checked, find_fixations
from gazed.drift.looks import Look
from gazed.geometry.angles import Floats, error_deg, to_deg
from gazed.geometry.pose import seen_from, to_screen
from gazed.geometry.screen import Screen
from gazed.mapping.mapper import Mapper, combine
from gazed.mapping.rows import Rows
from gazed.protocol.results import R2, GazeFigures, Measurement, TargetFigures, Validation
from gazed.signal.spacing import data_loss, sample_ends, spacing_of

# A target is worth redoing if it is mostly lost, or this much worse than the median target.
REDO_LOSS = 0.5
REDO_RATIO = 2.0
REDO_MARGIN_DEG = 1.0
NAMED_TARGETS = 20
CLEARING_TARGETS = 3
"""Fewer lie on a line, and say nothing of the rest of the screen."""


def validate(mapper: Mapper[Any], rows: Rows, screen: Screen) -> Measurement:
    """Return the figures overall, per target and per eye.

    The samples are already cut to their windows, and NaN where lost.
    """
    rows = checked(rows)
    return measure(rows, mapper.each_eye(rows), mapper.weights, screen)


def measure(rows: Rows, each_eye: Floats, weights: ArrayLike, screen: Screen) -> Measurement:
    """`validate` on gaze of shape (eyes, n, 2), in order of time."""
    fixations, _ = find_fixations(rows.t, rows.target)
    if rows.poses is not None:
        each_eye = to_screen(each_eye, rows.poses, screen)
    overall, *eyes = (
        _figures(rows, gaze, fixations, screen) for gaze in (combine(each_eye, weights), *each_eye)
    )
    return Measurement(eyes=tuple(eyes), **asdict(overall))


def is_narrow(figures: GazeFigures) -> bool:
    """Whether it has too few targets to clear a mapper. A moving target has none, and is enough."""
    return 0 < len({(at.x, at.y) for at in figures.targets}) < CLEARING_TARGETS


def judged(
    figures: Measurement,
    limit_deg: float,
    *,
    t: float = 0.0,
    mapper: str = "",
    notes: Sequence[str] = (),
    unseen: Sequence[Look] = (),
    flawed: bool = False,
) -> Validation:
    """Return the figures with their verdict, as the validation of `mapper` at time `t`.

    `unseen` are targets that had no samples at all. With `flawed`, something already speaks
    against the mapper as a whole.
    """
    targets = list(figures.targets)
    targets += [TargetFigures(x=look.x, y=look.y, data_loss=1.0, redo=True) for look in unseen]
    loss = _mean_of(at.data_loss for at in targets) if unseen else figures.data_loss
    # A moving target has no fixations, and is judged sample by sample.
    error_deg = figures.accuracy_deg if figures.targets else figures.e_deg
    reasons = []
    if error_deg is None or (loss or 0) > REDO_LOSS:
        reasons.append("The eye was mostly unseen. Adjust the tracker, and validate again.")
    elif error_deg > limit_deg:
        reasons.append(
            f"The mean error is {error_deg:.1f}°, over the limit of {limit_deg:g}°. "
            "Calibrate again."
        )
    elif flawed and is_narrow(figures):
        reasons.append(
            f"A mapper that is in doubt needs at least {CLEARING_TARGETS} targets. "
            "Validate again, across the screen."
        )
    if far := [at for at in targets if (at.accuracy_deg or 0) > limit_deg]:
        places = named_places([(at.x, at.y) for at in far], NAMED_TARGETS)
        sentence = f"The error is over {limit_deg:g}° at {places}."
        if reasons:
            reasons.append(sentence)
        else:
            notes = [*notes, sentence]
    marked = tuple(replace(at, redo=True) if at in far else at for at in targets)
    return Validation(
        **asdict(replace(figures, data_loss=loss, targets=marked)),
        t=t,
        mapper=mapper,
        passed=not reasons,
        limit_deg=limit_deg,
        reasons=tuple(reasons),
        notes=tuple(notes),
    )


class SampleErrors(NamedTuple):
    e_deg: float | None
    r2: R2


def sample_errors(gaze: Floats, target: Floats, screen: Screen) -> SampleErrors:
    """E_deg and R² of Kasprowski et al. (2014), equations 5 and 6, over the samples seen."""
    seen = np.isfinite(gaze).all(axis=1)
    gaze, target = gaze[seen], target[seen]
    r2_x, r2_y = [
        float(1 - np.mean((found - true) ** 2) / true.var()) if len(set(true)) > 1 else None
        for found, true in zip(gaze.T, target.T, strict=True)
    ]
    return SampleErrors(_mean(error_deg(screen, gaze, target)), (r2_x, r2_y))


def _figures(rows: Rows, gaze: Floats, fixations: list[slice], screen: Screen) -> GazeFigures:
    targets = [
        _at_target(rows.t[at], gaze[at], rows.target[at.start], _seen_in(rows[at], screen))
        for at in fixations
    ]
    errors = sample_errors(gaze, rows.target, _seen_in(rows, screen))
    losses = [at.data_loss for at in targets]
    return GazeFigures(
        accuracy_deg=_mean_of(at.accuracy_deg for at in targets),
        median_offset_deg=_mean_of(at.median_offset_deg for at in targets),
        precision_rms_deg=_mean_of(at.precision_rms_deg for at in targets),
        precision_sd_deg=_mean_of(at.precision_sd_deg for at in targets),
        data_loss=_mean_of(losses) if targets else _mean(np.isnan(gaze[:, 0])),
        e_deg=errors.e_deg,
        r2=errors.r2,
        targets=_with_redo(targets),
    )


def _with_redo(targets: list[TargetFigures]) -> tuple[TargetFigures, ...]:
    """Return the targets, with those marked that are worth redoing."""
    measured_deg = [at.accuracy_deg for at in targets if at.accuracy_deg is not None]
    typical_deg = float(np.median(measured_deg or [0]))
    worst_usual_deg = max(REDO_RATIO * typical_deg, typical_deg + REDO_MARGIN_DEG)
    marked = []
    for at in targets:
        is_lost = (at.data_loss or 0) > REDO_LOSS
        marked.append(replace(at, redo=is_lost or (at.accuracy_deg or 0) > worst_usual_deg))
    return tuple(marked)


def _seen_in(rows: Rows, screen: Screen) -> Screen:
    """The screen, from where the head usually was in these rows."""
    return screen if rows.poses is None else seen_from(rows.poses, screen)


def _at_target(t: Floats, gaze: Floats, target: Floats, screen: Screen) -> TargetFigures:
    seen = np.asarray(np.isfinite(gaze).all(axis=1))
    ends = sample_ends(t, spacing_of(t))
    gaps = ends[:-1] < t[1:]
    loss = data_loss(float((ends - t)[seen].sum()), float(ends[-1] - t[0]))
    x, y = target.tolist()
    figures = TargetFigures(x=x, y=y, data_loss=float(1 - seen.mean()) if loss is None else loss)
    if not seen.any():
        return figures
    steps = error_deg(screen, gaze[:-1], gaze[1:])[seen[:-1] & seen[1:] & ~gaps]
    gaze = gaze[seen]
    # Angles are averaged, because one sample mapped far off the screen has no bound as a position.
    slope = np.tan(np.radians(to_deg(screen, gaze).mean(axis=0)))
    mean = screen.centre + slope * screen.distance_mm / screen.size_mm
    return replace(
        figures,
        gaze_x=float(mean[0]),
        gaze_y=float(mean[1]),
        accuracy_deg=float(error_deg(screen, mean, target)),
        median_offset_deg=float(error_deg(screen, np.median(gaze, axis=0), target)),
        precision_rms_deg=_rms(steps),
        precision_sd_deg=_rms(error_deg(screen, gaze, mean)) if len(gaze) > 1 else None,
    )


def _mean(values: ArrayLike) -> float | None:
    return float(np.asarray(values).mean()) if np.size(values) else None


def _mean_of(figures: Iterable[float | None]) -> float | None:
    """Return the mean of those that could be measured."""
    return _mean([figure for figure in figures if figure is not None])


def _rms(values: Floats) -> float | None:
    return float(np.sqrt(np.mean(values**2))) if len(values) else None
