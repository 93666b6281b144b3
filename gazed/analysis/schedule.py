"""Which trial ran when, and what was on display. All of it is read off the session's states."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from gazed.formats.recording import Recording
from gazed.geometry.areas import Area
from gazed.session import facts
from gazed.session.records import Body
from gazed.session.state import Session

_start = attrgetter("start")


@dataclass(eq=False)
class Trial:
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
    trial: Trial | None = None


class Schedule:
    def __init__(self, recording: Recording) -> None:
        self.displays = [Display(-math.inf)]
        self._trials: dict[tuple[int | str, float], Trial] = {}
        self._seated_t, before = -math.inf, Session.new(0.0)
        for fact, session in recording.moments:
            if isinstance(fact, facts.Seated):
                self._seated_t = fact.t
            if (session.trial, session.areas) != (before.trial, before.areas):
                self._change(fact, session)
            if isinstance(fact, facts.TrialBegan) and (trial := self.displays[-1].trial):
                trial.cut = False
            before = session
        self.trials = list(self._trials.values())
        if last := self.displays[-1].trial:
            last.end, last.cut = max(recording.last_t, last.start), True
        for earlier, later in pairwise(self.trials):
            earlier.end = max(earlier.start, min(earlier.end, later.start))
        for display in self.displays:
            if trial := display.trial:
                for area in display.areas:
                    trial.areas.setdefault(area.name, area)

    def _change(self, fact: facts.Fact, session: Session) -> None:
        ended, trial = self.displays[-1].trial, None
        by_command = isinstance(fact, facts.TrialBegan | facts.AreasShown | facts.TrialEnded)
        t = session.areas_t if by_command or session.trial or session.areas else fact.t
        if told := session.trial:
            # A reader may hear of one trial twice: by a snapshot, and by its own fact.
            new = Trial(told.id, told.start, told.variables, max(told.start, self._seated_t))
            trial = self._trials.setdefault((told.id, told.start), new)
            trial.cut |= trial is new
        if ended and ended is not trial:
            ended.end, ended.cut = max(t, ended.start), ended.cut or not by_command
            if isinstance(fact, facts.TrialEnded) and t >= ended.start:
                ended.variables = ended.variables | fact.variables
        if trial and trial is not ended and trial.counts_from < t:
            self._show(Display(trial.counts_from, (), trial))
        self._show(Display(max(t, self._seated_t), session.areas, trial))

    def _show(self, display: Display) -> None:
        while self.displays[-1].start >= display.start:
            self.displays.pop()
        self.displays.append(display)

    def during(self, start: float, end: float) -> Iterator[tuple[Display, float, float]]:
        """Each display that held within an interval, and from when to when it did."""
        for index in range(bisect_right(self.displays, start, key=_start) - 1, len(self.displays)):
            if (display := self.displays[index]).start >= end:
                return
            until = self.displays[index + 1].start if index + 1 < len(self.displays) else end
            yield display, max(start, display.start), min(end, until)
