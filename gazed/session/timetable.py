"""What is on display when. Trial commands count at their times, in whatever order they came.

The live session and the exports both work it out here, from the same changes.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec.structs import replace

from gazed.geometry.areas import Area
from gazed.protocol.results import Body
from gazed.session.records import Record, Trial

KEPT_BOUNDARIES = 8
"""So many past beginnings and ends are enough to tell which trial a late command is for."""

_time = attrgetter("t")


class DisplayChange(Record, frozen=True):
    """One of the commands `trial`, `areas` and `end_trial`, at its time."""

    t: float
    command: Literal["trial", "areas", "end_trial"]
    areas: tuple[Area, ...] = ()
    trial: Trial | None = None
    """The one that it begins."""
    variables: Body | None = None
    """Those that it ends a trial with."""


class Showing(NamedTuple):
    """The trial and the areas from one change until the next."""

    change: DisplayChange
    trial: Trial | None

    @property
    def start(self) -> float:
        return self.change.t

    @property
    def areas(self) -> tuple[Area, ...]:
        return self.change.areas


def showings(changes: Iterable[DisplayChange]) -> list[Showing]:
    """Return what follows from these changes, which are given in their order of arrival.

    An `end_trial` ends the trial that is under way at its time. If there is none, it does nothing.
    """
    found: list[Showing] = []
    trial = None
    for _, group in groupby(sorted(changes, key=_time), _time):
        for change in _in_order(list(group), trial):
            if change.command == "end_trial" and trial is None:
                continue
            if change.command != "areas":
                trial = change.trial
            found.append(Showing(change, trial))
    return found


def _in_order(at_once: list[DisplayChange], under_way: Trial | None) -> Iterator[DisplayChange]:
    """Yield changes of one time as they came, but with an earlier trial's end before the next one.

    An experiment may give both the time of one flip. A doubled beginning or end counts once.
    """
    commands = [change.command for change in at_once]
    if under_way and "trial" in commands and "end_trial" in commands:
        at_once.insert(0, at_once.pop(commands.index("end_trial")))
    boundaries: list[DisplayChange] = []
    for change in at_once:
        if change.command == "areas":
            yield change
        elif change not in boundaries:
            boundaries.append(change)
            yield change


NOTHING = Showing(DisplayChange(0.0, "areas"), None)


def from_then_on(found: Sequence[Showing], t: float) -> Sequence[Showing]:
    """Return the showing that holds at `t`, and then those that are still to come."""
    past = bisect_right(found, t, key=attrgetter("start"))
    return found[past - 1 :] if past else [NOTHING, *found]


def recent(changes: Sequence[DisplayChange], t: float) -> tuple[DisplayChange, ...]:
    """Return what the display from `t` on can depend on, whatever commands may still come."""
    needed = {id(showing.change) for showing in from_then_on(showings(changes), t)}
    past = [change for change in changes if change.t <= t and change.command != "areas"]
    past.sort(key=_time)
    boundaries = {id(change) for change in past[-KEPT_BOUNDARIES:]}
    kept = []
    for change in changes:
        if change.t > t or id(change) in needed:
            kept.append(change)
        elif id(change) in boundaries:
            # Areas are large, and those before the last beginning or end cannot come back.
            kept.append(replace(change, areas=()) if change.t < past[-1].t else change)
    return tuple(kept)


def changes_to(trial: Trial | None, areas: tuple[Area, ...], t: float) -> list[DisplayChange]:
    """Return changes that leave this trial under way, or none, and `areas` on display from `t`."""
    if trial:
        return [DisplayChange(trial.start, "trial", trial=trial), DisplayChange(t, "areas", areas)]
    return [DisplayChange(t, "end_trial"), DisplayChange(t, "areas", areas)]
