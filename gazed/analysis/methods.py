"""A paragraph for a paper's methods section. It says only what is true of the data that counts.

Its figures are those of the table of quality: of its one row, or the mean and range of its rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean

from gazed.analysis.period import Edge
from gazed.analysis.procedure import Procedure
from gazed.analysis.quality import PartQuality, Quality, qualities, validations_relied_on
from gazed.protocol.results import Result

DEGREES, SHARE = "{:.2f}°", "{:.1%}"


def paragraph(study: Sequence[Procedure]) -> str:
    """The paragraph for one recording or many. If any has trials, it is only about those."""
    study = [each for each in study if any(part.trials for part in each.parts)] or study
    parts = [part for procedure in study for part in procedure.parts]
    parts = [part for part in parts if part.trials] or parts
    by_person = qualities(parts)
    rows = list(by_person.values())
    sentences = [
        *_people(study, parts),
        *_where_true(study, _tracker),
        *_where_true(study, _eyes),
        *_where_true(study, _screen),
        *_span(study),
        *_calibration(parts, rows),
        *_where_true(study, _corrections),
        *_accuracy(parts, rows),
        *_where_true(study, _processing),
        *_loss(by_person),
    ]
    if len(rows) > 1:
        unit = "participants" if len(rows) == _participants(parts) else "participants and tasks"
        sentences.append(f"Averages and ranges are over {unit}.")
    return " ".join(sentences)


def _where_true(
    study: Sequence[Procedure], describe: Callable[[Procedure], Iterable[str]]
) -> Iterator[str]:
    """Yield each sentence once. One that is not true of every recording says of how many it is."""
    counts: dict[str, int] = {}
    for procedure in study:
        for sentence in describe(procedure):
            counts[sentence] = counts.get(sentence, 0) + 1
    for sentence, count in counts.items():
        if count == len(study):
            yield sentence
        else:
            yield f"In {count} of the {len(study)} recordings, {sentence[0].lower()}{sentence[1:]}"


def _participants(parts: Sequence[PartQuality]) -> int:
    return len({part.participant for part in parts})


def _people(study: Sequence[Procedure], parts: Sequence[PartQuality]) -> Iterator[str]:
    dates = [procedure.date for procedure in study if procedure.date]
    when = ""
    if len(dates) == len(study):
        first, last = min(dates), max(dates)
        when = f" on {first}" if first == last else f" from {first} to {last}"
    yield f"Eye movements of {_count(_participants(parts), 'participant')} were recorded{when}."


def _tracker(procedure: Procedure) -> Iterator[str]:
    rates = _either(f"{rate_hz:g}" for rate_hz in procedure.rates_hz)
    yield f"The tracker ({procedure.tracker}) ran at a nominal {rates} Hz."


def _eyes(procedure: Procedure) -> Iterator[str]:
    if len(procedure.eyes) > 1:
        yield "Gaze was from both eyes."
    elif procedure.eyes in (["left"], ["right"]):
        yield f"Gaze was from the {procedure.eyes[0]} eye."


def _screen(procedure: Procedure) -> Iterator[str]:
    screen = procedure.screen
    if procedure.in_scene:
        yield "Gaze was in the image of a scene camera ({} × {} pixels).".format(*screen.size_px)
        return
    if procedure.screen_from_data:
        yield "The screen had {} × {} pixels.".format(*screen.size_px)
        return
    size = "{:g} × {:g} mm ({} × {} pixels)".format(*screen.size_mm, *screen.size_px)
    if procedure.source.follows_head:
        yield f"The screen measured {size}, and the free head was tracked by AprilTags."
    else:
        yield f"The screen measured {size}, at a distance of {screen.distance_mm:.0f} mm."


def _span(study: Sequence[Procedure]) -> Iterator[str]:
    spans_deg = [procedure.screen.span_deg for procedure in study if procedure.screen_from_data]
    if spans_deg:
        width = _figure("{:.1f}°", (width_deg for width_deg, _ in spans_deg))
        height = _figure("{:.1f}°", (height_deg for _, height_deg in spans_deg))
        yield f"By the tracker's data, the screen was {width} wide and {height} high."


def _calibration(parts: Sequence[PartQuality], rows: Sequence[Quality]) -> Iterator[str]:
    fits = [fit for part in parts for fit in part.used_calibrations]
    if fits:
        is_mean = len(rows) == 1 and len(fits) > 1
        error = "mean cross-validated error" if is_mean else "cross-validated error"
        yield (
            f"Calibration used {_either(map(_targets, fits))} (mapper: "
            f"{_either(fit.kind for fit in fits if fit.kind)}), with a {error} of "
            f"{_figure(DEGREES, (row.calibration_error_deg for row in rows)) or 'unknown size'}."
        )


def _targets(fit: Result) -> str:
    return "smooth pursuit" if fit.pursuit else f"{len(fit.targets)} targets"


def _corrections(procedure: Procedure) -> Iterator[str]:
    if procedure.corrected_own_gaze:
        when = " afterwards" if procedure.refit else ""
        yield f"The tracker's own gaze was used, corrected{when} from fixations of known targets."
    elif procedure.own_gaze:
        yield "The tracker's own gaze was used, without correction."
    elif procedure.anchors:
        yield "Drift was corrected from fixations of known targets."
    if procedure.inferred_anchors:
        yield "Drift was corrected from fixations that were inferred to be on a target."
    if procedure.reflections:
        yield "Movements of the head were allowed for by corneal reflections."
    if procedure.pupil_shift:
        yield "The shift of gaze with the pupil's size was estimated and taken off."
    if procedure.refit and not procedure.own_gaze:
        yield f"Gaze was {procedure.refit}."


def _accuracy(parts: Sequence[PartQuality], rows: Sequence[Quality]) -> Iterator[str]:
    trials = sum(row.trials for row in rows)
    accuracy = _figure(DEGREES, (row.accuracy_deg for row in rows))
    if not accuracy:
        yield "Accuracy was not validated" + (" before the trials." if trials else ".")
        return
    which = "the last validation before each trial" if trials else "the last validation"
    precision = _figure(DEGREES, (row.precision_rms_deg for row in rows))
    also = f", and precision (sample-to-sample RMS) {precision}" if precision else ""
    yield f"In {which}, accuracy was {accuracy}{also}."
    relied_on = validations_relied_on(parts)
    if not trials:
        relied_on = [part.validations[-1] for part in parts if part.validations]
    yield from dict.fromkeys(note for validation in relied_on for note in validation.notes)
    if failed := sum(1 for validation in relied_on if not validation.passed):
        yield f"It had failed for {_count(failed, 'trial' if trials else 'recording')}."
    if unvalidated := trials - sum(row.validated_trials for row in rows):
        yield f"There was no validation for {unvalidated} of the {trials} trials."


def _processing(procedure: Procedure) -> Iterator[str]:
    choices = procedure.choices
    delay_ms = procedure.source.delay_ms
    if delay_ms:
        yield f"A delay of {delay_ms:g} ms was taken off the times of gaze as it was recorded."
    if choices.delay_ms:
        delay = f"{'further ' if delay_ms else ''}delay of {choices.delay_ms:g} ms"
        yield f"A {delay} was taken off the times of gaze afterwards."
    if not (delay_ms or choices.delay_ms):
        yield "No delay of the tracker was allowed for."
    yield (
        f"Fixations and saccades were detected by gazed {procedure.version}, with a velocity "
        "threshold that adapts to the noise."
    )
    if procedure.lines:
        yield "Fixations on text were assigned to lines automatically, allowing for vertical drift."
    if choices.areas:
        yield "Areas of interest were defined after recording."
    if choices.period:
        start, end = _edge(choices.period.start), _edge(choices.period.end)
        yield f"Each trial was analysed from {start} to {end}."


def _edge(edge: Edge) -> str:
    if edge.marker is not None:
        return f"the marker “{edge.marker}”"
    return {0.0: "its start", math.inf: "its end"}.get(edge.seconds, f"{edge.seconds:g} s")


def _loss(by_person: dict[tuple[str, str | None], Quality]) -> Iterator[str]:
    rows = by_person.values()
    trials = sum(row.trials for row in rows)
    loss = _figure(SHARE, (row.data_loss for row in rows))
    if not loss:
        return
    if not trials:
        yield f"The eye was unseen in {loss} of the samples, blinks included."
        if any(row.doubtful for row in rows):
            yield f"The share of gaze in doubt was {_figure(SHARE, (r.doubtful for r in rows))}."
        return
    yield f"Within {_count(trials, 'trial')}, data loss was {loss}, blinks included."
    if gazeless := {who for (who, _), row in by_person.items() if row.data_loss == 1}:
        who = _count(len(gazeless), "participant")
        yield f"That includes {who} for whom a whole task had no gaze."
    if bound := _figure(DEGREES, (row.bound_deg for row in rows)):
        widest_deg = max(row.max_bound_deg or 0 for row in rows)
        yield (
            f"In the median trial, the radius estimated to hold 90% of fixation errors was "
            f"{bound}; the widest was {widest_deg:.2f}°."
        )
    if doubted := sum(row.doubtful_trials for row in rows):
        yield f"In {_count(doubted, 'trial')}, the calibration was in doubt for some of the time."


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _either(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))


def _figure(form: str, values: Iterable[float | None]) -> str | None:
    """One value, or the mean and range of several. None if none is known."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    mean, least, most = map(form.format, (fmean(known), min(known), max(known)))
    return mean if least == most else f"{mean} on average ({least} to {most})"
