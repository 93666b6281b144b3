"""Which trial ran when, and what was on display. Each trial command counts at its time."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from gazed.analysis.pages import Pages
from gazed.formats.recording import Recording
from gazed.geometry.areas import Area
from gazed.protocol.results import Body
from gazed.session import facts
from gazed.session.apply import Moment, display_changes
from gazed.session.names import OwnNames
from gazed.session.state import Session
from gazed.session.timetable import DisplayChange, Showing, showings


@dataclass(eq=False)
class ScheduledTrial:
    id: int | str
    start: float
    variables: Body
    counts_from: float
    """Its start, unless the person before had not yet left."""
    end: float = math.inf
    cut: bool = False
    """Its start or its end is not in the file."""
    areas: dict[str, Area] = field(default_factory=dict)
    """Each as it was first shown."""


@dataclass(frozen=True, eq=False)
class Display:
    """It holds until the next one's start."""

    start: float
    areas: tuple[Area, ...] = ()
    trial: ScheduledTrial | None = None


@dataclass
class _Stretch:
    """A time that no trial command reaches into or out of: one person's, without a restart."""

    start: float
    seated_t: float
    end: float = math.inf
    changes: list[DisplayChange] = field(default_factory=list)
    heard: set[tuple[float, str]] = field(default_factory=set)
    """The times and names of the commands that are in the file. Snapshots gave the others."""

    def add(self, change: DisplayChange, is_heard: bool) -> None:
        if is_heard:
            self.heard.add((change.t, change.command))
        if is_heard or not self.has_heard(change):
            self.changes.append(change)

    def has_heard(self, change: DisplayChange) -> bool:
        return (change.t, change.command) in self.heard


def _stretches(moments: list[Moment]) -> list[_Stretch]:
    found, before = [_Stretch(-math.inf, -math.inf)], Session.new(0.0)
    for moment in moments:
        fact, session = moment
        is_seated = isinstance(fact, facts.Seated)
        if is_seated or before.run not in (0.0, session.run):
            found[-1].end = fact.t
            found.append(_Stretch(fact.t, fact.t if is_seated else found[-1].seated_t))
            before = Session.new(0.0)
        for change in display_changes(before, moment):
            found[-1].add(change, is_heard=isinstance(fact, facts.TrialFact))
        before = session
    return found


class Schedule:
    def __init__(self, recording: Recording) -> None:
        self.displays = [Display(-math.inf)]
        self._trials: dict[tuple[int | str, float], ScheduledTrial] = {}
        self._end_variables: dict[ScheduledTrial, Body] = {}
        self._pages: defaultdict[ScheduledTrial, Pages] = defaultdict(Pages)
        last_t = max([recording.last_t, *(fact.t for fact, _ in recording.moments[-1:])])
        for stretch in _stretches(recording.moments):
            self._follow(stretch, last_t)
        self.trials = list(self._trials.values())
        if last := self.displays[-1].trial:
            last.end, last.cut = max(recording.last_t, last.start), True
        self.names = self._own_names() | recording.study_names
        self._add_end_variables()
        for display in self.displays:
            if trial := display.trial:
                for area in display.areas:
                    trial.areas.setdefault(area.name, area)

    def _follow(self, stretch: _Stretch, last_t: float) -> None:
        """A trial that was dated ahead to after `last_t`, the file's end, is not the file's."""
        under_way = None
        for showing in showings(stretch.changes):
            if showing.start > stretch.end or (showing.trial and showing.trial.start > last_t):
                break
            trial = self._trial_of(showing, stretch)
            if under_way and under_way is not trial:
                under_way.end = showing.start
                under_way.cut |= not stretch.has_heard(showing.change)
                self._end_variables[under_way] = showing.change.variables or {}
            under_way = trial
            areas = self._pages[trial].named(showing.areas) if trial else showing.areas
            self._show(Display(max(showing.start, stretch.start), areas, trial))
        if stretch.end < math.inf:
            if under_way:
                under_way.end, under_way.cut = stretch.end, True
            self._show(Display(stretch.end))

    def _trial_of(self, showing: Showing, stretch: _Stretch) -> ScheduledTrial | None:
        """Return the same object for a trial that goes on after a crash."""
        if (told := showing.trial) is None:
            return None
        key = told.id, told.start
        if key not in self._trials:
            counts_from = max(told.start, stretch.seated_t)
            cut = not stretch.has_heard(showing.change)
            self._trials[key] = ScheduledTrial(
                told.id, told.start, told.variables, counts_from, cut=cut
            )
        return self._trials[key]

    def _own_names(self) -> OwnNames:
        variables: set[str] = set()
        twice: set[str] = set()
        for trial in self.trials:
            at_end = self._end_variables.get(trial, {})
            variables.update(trial.variables, at_end)
            twice.update(name for name in at_end if trial.variables.get(name) is not None)
        keys = (key for display in self.displays for area in display.areas for key in area.keys)
        return OwnNames(frozenset(variables), frozenset(twice), frozenset(keys))

    def _add_end_variables(self) -> None:
        """Where a trial has one name at its start and its end, every end's is NAME_end."""
        renamed = self.names.at_end()
        for trial, at_end in self._end_variables.items():
            more = {renamed.get(name, name): value for name, value in at_end.items()}
            trial.variables = trial.variables | more

    def _show(self, display: Display) -> None:
        while self.displays[-1].start >= display.start:
            self.displays.pop()
        self.displays.append(display)
