"""CSV for an analysis: a row for each trial and area, or for each fixation."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from gazed.analysis.people import sittings
from gazed.analysis.schedule import Trial
from gazed.analysis.trial_measures import Saccade, Tally, TrialMeasures
from gazed.export.files import write_table
from gazed.protocol import columns
from gazed.session.records import Body

DIGITS = 6
Row = tuple[Trial | None, float, Body]
"""A trial, a time that says whose row it is, and the measures."""


def write_trials(looking: TrialMeasures, path: Path) -> None:
    _write(looking, columns.PER_AREA, _trial_rows(looking), path)


def write_fixations(looking: TrialMeasures, path: Path) -> None:
    _write(looking, columns.PER_FIXATION, _fixation_rows(looking), path)


def _trial_rows(looking: TrialMeasures) -> Iterator[Row]:
    unvisited = asdict(Tally())
    for trial in looking.schedule.trials:
        whole = {
            "t": looking.recording.file_time(trial.start),
            "duration_s": trial.end - trial.start,
            "data_loss": looking.data_loss(trial),
            "doubtful": looking.doubtful(trial.counts_from, trial.end),
            "bound_deg": looking.bound_deg(trial.counts_from, trial.end),
            "cut": int(trial.cut),
        }
        for name in trial.areas:
            tally = looking.tallies.get((trial, name))
            measures = {key: getattr(tally, key) for key in unvisited} if tally else unvisited
            yield trial, trial.counts_from, whole | measures | {"area": name}
        if not trial.areas:
            yield trial, trial.counts_from, whole


def _fixation_rows(looking: TrialMeasures) -> Iterator[Row]:
    at, screen = looking.recording.file_time, looking.recording.screen
    for start, end, x, y, cut, saccade, trial, area in looking.fixations:
        (x_px, y_px), (x_deg, y_deg) = screen.to_px(x, y), screen.to_deg(x, y)
        row = {
            "t": at(start),
            "trial_time_s": start - trial.start if trial else None,
            "duration_s": end - start,
            "x": x,
            "y": y,
            "x_px": x_px,
            "y_px": y_px,
            "x_deg": x_deg,
            "y_deg": y_deg,
            "area": area,
            "doubtful": looking.doubtful(start, end),
            "bound_deg": looking.bound_deg(start, end),
            "cut": int(cut),
        }
        if saccade:
            led = zip(Saccade._fields, saccade._replace(t=at(saccade.t)), strict=True)
            row |= {f"saccade_{key}": value for key, value in led}
        yield trial, start, row


def _write(
    looking: TrialMeasures, measures: Sequence[str], rows: Iterable[Row], path: Path
) -> None:
    people = sittings(looking.recording)
    variables = list({key: None for trial in looking.schedule.trials for key in trial.variables})

    def cells(trial: Trial | None, t: float, row: Body) -> list[object]:
        person = people[bisect_right(people, t, key=lambda each: each.start) - 1].person
        own = map(trial.variables.get, variables) if trial else [None] * len(variables)
        return [
            *(person.label, trial and trial.id),
            *(json.dumps(v, ensure_ascii=False) if isinstance(v, dict | list) else v for v in own),
            *(round(v, DIGITS) if isinstance(v, float) else v for v in map(row.get, measures)),
        ]

    write_table(path, [*columns.TRIAL, *variables, *measures], (cells(*row) for row in rows))
