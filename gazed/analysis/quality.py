"""The table of quality: a row for each person and task, over however many recordings."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

import polars as pl

from gazed.analysis.columns import frame_of
from gazed.analysis.design import TrialKey
from gazed.analysis.mappers_used import mappers_used
from gazed.analysis.measures import Measures, TrialQuality
from gazed.analysis.people import Part
from gazed.analysis.timeline import INFERRED, validations, windows
from gazed.protocol.results import Result, Validation
from gazed.session.records import MapperRecord
from gazed.signal.spacing import data_loss


class Quality(NamedTuple):
    """The table's columns after `participant` and `task`. docs/reference/files.md defines them."""

    accuracy_deg: float | None
    precision_rms_deg: float | None
    precision_sd_deg: float | None
    data_loss: float | None
    doubtful: float | None
    bound_deg: float | None
    max_bound_deg: float | None
    trials: int
    validated_trials: int
    doubtful_trials: int
    calibrations: int
    calibration_error_deg: float | None
    validations: int
    failed_validations: int
    anchors: int
    inferred_anchors: int
    checks: int
    fixations: int
    saccades: int
    blinks: int
    samples: int
    duration_s: float


class TrialPiece(NamedTuple):
    """What one recording has of a trial. One that spans a crash has a piece in each of two."""

    key: TrialKey
    start: float
    """That of the whole trial, since its period may be in only one of the pieces."""
    quality: TrialQuality
    validation: Validation | None
    """The last of its mapper before it."""
    earlier_s: float
    """How long it had been under way when the recording began."""


@dataclass(frozen=True)
class PartQuality:
    """What one recording has of one person and task."""

    participant: str
    task: str | None
    trials: list[TrialPiece]
    calibrations: set[str]
    """The ids of those whose mappers were in use, however often each was fitted."""
    used_calibrations: list[Result]
    """The fits that were in use in a trial. Without trials, all that were in use."""
    validations: list[Validation]
    fixation_bounds_deg: list[float]
    """Only if there are no trials."""
    counts: Counter[str]
    """Of eye events by their kind, and of the known fixations that counted by their purpose."""
    samples: int
    unseen_samples: int
    recorded_s: float
    seen_s: float
    doubtful_s: float


def part_qualities(measures: Measures) -> list[PartQuality]:
    """The figures of each person and task that has any samples or trials in a recording."""
    found = (_of_part(measures, number) for number in range(len(measures.design.parts)))
    return [part for part in found if part.samples or part.trials]


def qualities(parts: Iterable[PartQuality]) -> dict[tuple[str, str | None], Quality]:
    """By person and task, in the order in which they first occur."""
    together = defaultdict(list)
    for part in parts:
        together[part.participant, part.task].append(part)
    return {whose: quality_of(own) for whose, own in together.items()}


def quality_table(parts: Iterable[PartQuality]) -> pl.DataFrame:
    """A row for each person and task."""
    rows = [
        {"participant": participant, "task": task, **quality._asdict()}
        for (participant, task), quality in qualities(parts).items()
    ]
    return frame_of(rows, ("participant", "task", *Quality._fields))


def quality_of(parts: Sequence[PartQuality]) -> Quality:
    """The figures of these parts together: over their trials, or else over their samples."""
    trials = [_joined(pieces) for pieces in _pieces_by_trial(parts)]
    validated = validations_relied_on(parts)
    # A recording that goes on from another repeats its calibration and validation. A refit gives
    # their mappers other ids in each.
    calibrations = {each for part in parts for each in part.calibrations}
    counted = [part for part in parts if part.trials] or parts
    used = {(fit.t, fit.mapper): fit for part in counted for fit in part.used_calibrations}.values()
    done = list({v.t: v for part in parts for v in part.validations}.values())
    counts = sum((part.counts for part in parts), Counter[str]())
    samples = sum(part.samples for part in parts)
    if trials:
        relied_on = validated
        seen_s = sum(trial.seen_s for trial in trials)
        doubtful_s = sum(trial.seen_s * (trial.doubtful or 0) for trial in trials)
        loss = data_loss(seen_s, sum(trial.recorded_s for trial in trials))
        bounds_deg = [trial.bound_deg for trial in trials if trial.bound_deg is not None]
    else:
        relied_on = done[-1:]
        seen_s = sum(part.seen_s for part in parts)
        doubtful_s = sum(part.doubtful_s for part in parts)
        loss = sum(part.unseen_samples for part in parts) / samples if samples else None
        bounds_deg = [bound_deg for part in parts for bound_deg in part.fixation_bounds_deg]
    return Quality(
        accuracy_deg=_mean(validation.accuracy_deg for validation in relied_on),
        precision_rms_deg=_mean(validation.precision_rms_deg for validation in relied_on),
        precision_sd_deg=_mean(validation.precision_sd_deg for validation in relied_on),
        data_loss=loss,
        doubtful=doubtful_s / seen_s if seen_s else None,
        bound_deg=median(bounds_deg) if bounds_deg else None,
        max_bound_deg=max(bounds_deg, default=None),
        trials=len(trials),
        validated_trials=len(validated),
        doubtful_trials=sum(1 for trial in trials if trial.doubtful),
        calibrations=len(calibrations),
        calibration_error_deg=_mean(fit.error_deg for fit in used),
        validations=len(done),
        failed_validations=sum(1 for validation in done if not validation.passed),
        anchors=counts["anchor"],
        inferred_anchors=counts[INFERRED],
        checks=counts["check"],
        fixations=counts["fixation"],
        saccades=counts["saccade"],
        blinks=counts["blink"],
        samples=samples,
        duration_s=sum(part.recorded_s for part in parts),
    )


def validations_relied_on(parts: Sequence[PartQuality]) -> list[Validation]:
    """For each trial that had one, the last validation of its mapper before it."""
    return [first.validation for first, *_ in _pieces_by_trial(parts) if first.validation]


def _pieces_by_trial(parts: Sequence[PartQuality]) -> list[list[TrialPiece]]:
    together = defaultdict(list)
    for part in parts:
        for piece in part.trials:
            together[piece.key, piece.start].append(piece)
    return list(together.values())


def _joined(pieces: Sequence[TrialPiece]) -> TrialQuality:
    """A whole trial's figures. Each piece's length counts from the trial's start.

    What came before the first piece, as under the last task, is not lost.
    """
    own = [piece.quality for piece in pieces]
    earlier_s = min(piece.earlier_s for piece in pieces)
    recorded_s = max(max(each.recorded_s for each in own) - earlier_s, 0.0)
    seen_s = sum(each.seen_s for each in own)
    doubtful_s = sum(each.seen_s * (each.doubtful or 0) for each in own)
    with_gaze = [each for each in own if each.seen_s > 0]
    bounds_deg = [each.bound_deg for each in with_gaze if each.bound_deg is not None]
    return TrialQuality(
        recorded_s=recorded_s,
        seen_s=min(seen_s, recorded_s),
        doubtful=doubtful_s / seen_s if seen_s else None,
        bound_deg=max(bounds_deg, default=None) if len(bounds_deg) == len(with_gaze) else None,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _of_part(measures: Measures, number: int) -> PartQuality:
    design, states = measures.design, measures.states
    part = design.parts[number]
    view = part.of(measures.recording)
    trials = [
        TrialPiece(
            design.key(trial),
            whole.start,
            measures.trial_quality[trial],
            _validation_at(part, trial.counts_from),
            earlier_s=max(states.start - trial.start, 0.0) if trial.cut else 0.0,
        )
        for trial, whole in zip(design.trials, design.whole_trials, strict=True)
        if design.part_at(trial.counts_from) is part
    ]
    timed = [trial for trial in design.timed_trials if design.part_at(trial.counts_from) is part]
    counts = Counter(e.kind for e in measures.eye_events if part.start <= e.start < part.end)
    counts.update(window.purpose for window in windows(view) if window.fate is None)
    fixations = (
        [] if trials else [f for f in measures.fixations if part.start <= f.start < part.end]
    )
    bounds_deg = map(measures.fixation_bound_deg, fixations)
    start, end = max(part.start, states.start), min(part.end, states.end)
    return PartQuality(
        participant=design.participant(part),
        task=part.task,
        trials=trials,
        calibrations={m.origin or m.id for m in mappers_used(part.moments, ()) if m.result},
        used_calibrations=_fits_of(mappers_used(part.moments, timed)),
        validations=validations(view),
        fixation_bounds_deg=[bound_deg for bound_deg in bounds_deg if bound_deg is not None],
        counts=counts,
        samples=int(states.samples[number]),
        unseen_samples=int(states.unseen_samples[number]),
        recorded_s=states.recorded_s(start, end) if start < end else 0.0,
        seen_s=states.seen_s(part.start, part.end),
        doubtful_s=states.doubtful_s(part.start, part.end),
    )


def _fits_of(mappers: Iterable[MapperRecord]) -> list[Result]:
    return list({each.result.mapper: each.result for each in mappers if each.result}.values())


def _validation_at(part: Part, t: float) -> Validation | None:
    """The last validation of the mapper that was in use at a time."""
    index = bisect_right(part.moments, t, key=lambda moment: moment.fact.t)
    active = part.moments[max(index - 1, 0)].session.active if part.moments else None
    return active.validation if active else None
