"""Who did which trial when, and where its areas were: as recorded, or as chosen afterwards."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from gazed.analysis.people import Part, people_by_task
from gazed.analysis.period import Period
from gazed.analysis.schedule import Display, Schedule, ScheduledTrial
from gazed.formats.area_table import AreaTable
from gazed.formats.recording import Recording
from gazed.geometry.areas import Area


@dataclass(frozen=True)
class Choices:
    """What may be decided after recording."""

    areas: AreaTable | None = None
    period: Period | None = None
    delay_ms: float = 0.0
    """Taken off the times of gaze and eye events."""
    unannounced: str | None = None
    """The name for whoever sat there before anyone was announced. By default, the file's."""


@dataclass(eq=False, slots=True)
class Placement:
    """An area in one place for a time. An area that moves has many, and a still one has one."""

    area: Area
    trial: ScheduledTrial | None
    start: float
    end: float = math.inf


class TrialKey(NamedTuple):
    participant: str
    task: str | None
    trial: int | str


class Design:
    def __init__(self, recording: Recording, choices: Choices) -> None:
        self.warnings: list[str] = []
        self.parts = people_by_task(recording)
        self._unannounced = choices.unannounced or recording.path.stem
        schedule = Schedule(recording)
        self.whole_trials, self.names = schedule.trials, schedule.names
        if choices.areas:
            self.names = replace(self.names, area_keys=choices.areas.own_keys)
        if choices.areas and self.whole_trials:
            self.whole_placements = self._place(choices.areas)
        elif choices.areas:
            self.whole_placements = self._place_throughout(choices.areas)
        else:
            self.whole_placements = _placements(schedule.displays)

        # With a period, these two have only what lies within it.
        self.trials, self.placements = self.whole_trials, self.whole_placements
        if choices.period:
            narrowed = choices.period.narrow(self.trials, recording, self.warnings)
            self.trials = list(narrowed.values())
            self.placements = list(_within(narrowed, self.placements))
        self.timed_trials = _timed(self.trials)
        self._timed_whole_trials = _timed(self.whole_trials)

    @cached_property
    def occurrences(self) -> dict[ScheduledTrial, int]:
        """For each whole trial: 1 if it is the first with its key, 2 if the second, and so on."""
        counts: Counter[TrialKey] = Counter()
        found = {}
        for trial in self.whole_trials:
            key = self.key(trial)
            counts[key] += 1
            found[trial] = counts[key]
        return found

    def key(self, trial: ScheduledTrial) -> TrialKey:
        """What the tables call a trial."""
        part = self.part_at(trial.counts_from)
        return TrialKey(self.participant(part), self.task(part, trial), trial.id)

    def part_at(self, t: float) -> Part:
        """The person and task at a time."""
        return self.parts[bisect_right(self.parts, t, key=attrgetter("start")) - 1]

    def participant(self, part: Part) -> str:
        """The name that tables give a part's person."""
        return part.participant(self._unannounced)

    def task(self, part: Part, trial: ScheduledTrial | None) -> str | None:
        """The task that tables give a row. A trial's variable of that name comes first."""
        if trial and trial.variables.get("task") is not None:
            return str(trial.variables["task"])
        return part.task

    def trial_at(self, t: float) -> ScheduledTrial | None:
        """The trial that was under way at a time."""
        return _at(self.timed_trials, t)

    def whole_trial_at(self, t: float) -> ScheduledTrial | None:
        """The same as if there were no period."""
        return _at(self._timed_whole_trials, t)

    def trial_with_most_of(self, start: float, end: float) -> ScheduledTrial | None:
        """The trial that overlaps an interval for longest, if any does."""
        return _with_most_of(self.timed_trials, start, end)

    def whole_trial_with_most_of(self, start: float, end: float) -> ScheduledTrial | None:
        """The same as if there were no period."""
        return _with_most_of(self._timed_whole_trials, start, end)

    def choosers(self) -> list[dict[str, object]]:
        """What a table of areas may choose each whole trial by, or without trials each part."""
        if not self.whole_trials:
            return [{"participant": self.participant(p), "task": p.task} for p in self.parts]
        return [
            trial.variables | self.key(trial)._asdict() | {"occurrence": self.occurrences[trial]}
            for trial in self.whole_trials
        ]

    def _place(self, table: AreaTable) -> list[Placement]:
        """Give the trials the areas of a table, in place of their own."""
        placements = []
        bare = []
        for trial, rows in zip(self.whole_trials, table.rows_for(self.choosers()), strict=True):
            trial.areas = {}
            for row in rows:
                trial.areas.setdefault(row.area.name, row.area)
                start = max(trial.start + row.from_s, trial.counts_from)
                end = min(trial.start + row.until_s, trial.end)
                if start < end:
                    placements.append(Placement(row.area, trial, start, end))
            if not rows:
                bare.append(trial)
        if bare:
            self.warnings.append(
                f"{table.name} has no areas for {len(bare)} of the {len(self.whole_trials)} "
                f"trials, first for trial {bare[0].id}. Its rows are chosen by "
                f"{', '.join(table.chosen_by)}."
            )
        return placements

    def _place_throughout(self, table: AreaTable) -> list[Placement]:
        """Without trials, show each person the areas that are for no trial in particular."""
        return [
            Placement(row.area, None, part.start, part.end)
            for part, rows in zip(self.parts, table.rows_for(self.choosers()), strict=True)
            for row in rows
        ]


def _timed(trials: list[ScheduledTrial]) -> list[ScheduledTrial]:
    """The trials that have any time, in its order. None overlaps another."""
    timed = [trial for trial in trials if trial.counts_from < trial.end]
    return sorted(timed, key=attrgetter("counts_from"))


def _at(timed: list[ScheduledTrial], t: float) -> ScheduledTrial | None:
    index = bisect_right(timed, t, key=attrgetter("counts_from"))
    if index and t < timed[index - 1].end:
        return timed[index - 1]
    return None


def _with_most_of(timed: list[ScheduledTrial], start: float, end: float) -> ScheduledTrial | None:
    first = bisect_right(timed, start, key=attrgetter("end"))
    last = bisect_left(timed, end, key=attrgetter("counts_from"))
    return max(
        timed[first:last],
        key=lambda trial: min(end, trial.end) - max(start, trial.counts_from),
        default=None,
    )


def _placements(displays: list[Display]) -> list[Placement]:
    """Each area's time in each of its places, in the order in which they began."""
    placements = []
    shown: dict[str, Placement] = {}
    for display in displays:
        before, shown = shown, {}
        for area in display.areas:
            last = before.get(area.name)
            if last and last.trial is display.trial and last.area == area:
                shown[area.name] = before.pop(area.name)
            else:
                shown[area.name] = Placement(area, display.trial, display.start)
                placements.append(shown[area.name])
        for ended in before.values():
            ended.end = display.start
    return placements


def _within(
    narrowed: dict[ScheduledTrial, ScheduledTrial], placements: list[Placement]
) -> Iterator[Placement]:
    """The parts of placements that lie in the trials' periods."""
    for placement in placements:
        if placement.trial:
            trial = narrowed[placement.trial]
            start, end = max(placement.start, trial.counts_from), min(placement.end, trial.end)
            if start < end:
                yield replace(placement, trial=trial, start=start, end=end)
