"""What the report keeps of each trial, so that one recording at a time is in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from gazed.analysis.columns import as_text
from gazed.analysis.measures import Measures, TrialQuality
from gazed.analysis.tables import Tables
from gazed.geometry.areas import Area
from gazed.geometry.screen import Screen
from gazed.protocol.results import Body

_MEASURES = ("area", "line", "dwell_s", "fixations", "skipped", "first_pass_s", "go_past_s")


class TrialFixation(NamedTuple):
    """A fixation, with only its time within the trial."""

    x: float
    y: float
    duration_s: float


@dataclass(frozen=True)
class TrialView:
    participant: str
    id: int | str
    variables: Body
    areas: tuple[Area, ...]
    screen: Screen
    fixations: list[TrialFixation]
    quality: TrialQuality
    rows: pl.DataFrame
    """Its part of the table of trials."""

    def value(self, variable: str) -> str | None:
        """One of its variables, as text."""
        return as_text(self.variables.get(variable))


def trial_views(measures: Measures) -> Iterator[TrialView]:
    """Yield a view of each trial, or of its period."""
    design = measures.design
    if not design.trials:
        return
    table = Tables(measures).trials().select(_MEASURES)
    first_row = 0
    for trial in design.trials:
        part = design.part_at(trial.counts_from)
        fixations = [
            TrialFixation(
                each.x, each.y, min(each.end, trial.end) - max(each.start, trial.counts_from)
            )
            for each in measures.trial_fixations[trial]
        ]
        row_count = max(len(trial.areas), 1)
        yield TrialView(
            participant=design.participant(part),
            id=trial.id,
            variables=trial.variables | {"task": design.task(part, trial)},
            areas=tuple(trial.areas.values()),
            screen=measures.recording.screen,
            fixations=fixations,
            quality=measures.trial_quality[trial],
            rows=table.slice(first_row, row_count),
        )
        first_row += row_count
