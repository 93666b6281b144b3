"""The bound and the doubt of a finished recording, with all that was found out later.

Every export takes both from here, whether it has the gaze that was published or a refit's.
"""

import dataclasses
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from gazed.drift.bound import Bound
from gazed.drift.evidence import NO_EVIDENCE, Evidence
from gazed.drift.hazards import AREAS, Hazard
from gazed.drift.looking_back import Finding, LookingBack
from gazed.drift.looks import Look
from gazed.geometry.angles import Floats
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import Person, Shift
from gazed.session.state import Session
from gazed.session.trust import is_too_far

ToMapper: TypeAlias = Callable[[Floats, float, float], Floats]
"""Gives places on the screen in the mapper's terms, for the time from a start to an end."""

_PLACE_DECIMALS = 2
LATE_S = 0.25
"""Word of a shift takes less than this on its way, unless it is dated back."""


class Sitting(NamedTuple):
    """One person with one calibration, on one clock."""

    first_run: float
    person: Person
    origin: str | None
    shift: Shift

    @staticmethod
    def of(session: Session) -> "Sitting | None":
        """None while there is no gaze."""
        if session.active is None:
            return None
        first_run = session.first_run or session.run
        return Sitting(first_run, session.person, session.active.origin, session.shift)

    def goes_on_from(self, before: "Sitting | None") -> bool:
        """Whether a miss may be as old as that. Neither misses nor a crash move a headset."""
        if before is None or self._replace(shift=before.shift) != before:
            return False
        return self.shift.t == before.shift.t or self.shift.cause in ("misses", "restart")


class Sequel(NamedTuple):
    """What a recording found out that may bear on the time before it began."""

    first: Sitting | None
    last: Sitting | None
    is_one_stretch: bool
    """So what the next recording found may bear on that time too."""
    reports: list[Finding]
    failures: list[tuple[float, float]]
    told_late: list[tuple[float, float]]
    hazards: dict[Hazard, float]

    @staticmethod
    def of(moments: Sequence[Moment]) -> "Sequel":
        """Of the moments that a recording has."""
        opening, *others = _stretches(moments) or [[]]
        sittings = [Sitting.of(session) for _, session in (*moments[:1], *moments[-1:])]
        first, last = sittings or (None, None)
        start = moments[0].fact.t if moments else -math.inf
        late = [(since, t) for since, t in told_late(moments) if since < start]
        hazards = {hazard: t for hazard, t in _noticed(moments).items() if hazard.since < start}
        return Sequel(first, last, not others, _reports(opening), _failures(opening), late, hazards)


class Review:
    def __init__(
        self,
        moments: Sequence[Moment],
        to_mapper: ToMapper | None = None,
        sequels: Sequence[Sequel] = (),
    ) -> None:
        """`to_mapper` is for a head that moves. The last stretch goes on in the `sequels`."""
        self._moments, self._to_mapper = list(moments), to_mapper
        self._times = [moment.fact.t for moment in moments]
        self._looking_back: list[LookingBack] = []
        """For each moment, that of its stretch."""
        doubts: list[tuple[float, float]] = []
        changes = set(self._times)
        stretches = _stretches(moments)
        for stretch in stretches:
            later = sequels if stretch is stretches[-1] else ()
            back = _looking_back(stretch, later)
            self._looking_back += [back] * len(stretch)
            doubts += back.doubts()
            failures = _failures(stretch) + [each for sequel in later for each in sequel.failures]
            doubts += [(back.last_before(start), end) for start, end in failures]
            changes.update(back.ends)

        doubts += told_late(moments)
        noticed = _noticed(moments)
        for sequel in sequels:
            doubts += sequel.told_late
            noticed = sequel.hazards | noticed
        doubts += [(hazard.since, t) for hazard, t in noticed.items() if hazard.deg is None]
        self._hazards = list(noticed)
        self._hazards_since = np.array([hazard.since for hazard in noticed])
        self._hazards_noticed = np.array(list(noticed.values()))
        self._changes = sorted(changes.union(hazard.since for hazard in noticed))
        doubts = [(start, end) for start, end in doubts if start < end]
        self._doubt_starts = np.sort([start for start, _ in doubts])
        self._doubt_ends = np.sort([end for _, end in doubts])

    def doubtful(self, t: Floats) -> NDArray[np.bool_]:
        """Which of these times were put in doubt by what was found afterwards."""
        begun = np.searchsorted(self._doubt_starts, t)
        return np.asarray(begun > np.searchsorted(self._doubt_ends, t))

    def in_doubt(self, start: float, end: float) -> bool:
        """Whether any time in an interval is `doubtful`."""
        begun = np.searchsorted(self._doubt_starts, end)
        return bool(begun > np.searchsorted(self._doubt_ends, start, "right"))

    def bound_deg(self, start: float, end: float, places: ArrayLike | None = None) -> float | None:
        """The widest bound in an interval, at some (n, 2) places or for the area as a whole.

        There is none if any of that time was doubtful, or had no bound.
        """
        if self.in_doubt(start, end):
            return None
        spots = self._spots(places, start, end)
        inner = self._changes[bisect_right(self._changes, start) : bisect_left(self._changes, end)]
        widest_deg = 0.0
        for since, until in pairwise([start, *inner, end]):
            middle = (since + until) / 2
            if (bound := self._bound(middle)) is None:
                return None
            t = max((since, middle, until), key=bound.forecast.deg)
            deg = float(bound.deg_at(t, spots).max()) if len(spots) else bound.deg(t)
            widest_deg = max(widest_deg, deg)
        return widest_deg

    def _spots(self, places: ArrayLike | None, start: float, end: float) -> Floats:
        """The distinct places that are known, in the mapper's terms."""
        spots = np.asarray([] if places is None else places, float).reshape(-1, 2)
        if self._to_mapper and len(spots):
            spots = self._to_mapper(spots, start, end)
        spots = spots[np.isfinite(spots).all(axis=1)]
        return np.unique(spots.round(_PLACE_DECIMALS), axis=0) if len(spots) > 1 else spots

    def _bound(self, t: float) -> Bound | None:
        number = bisect_right(self._times, t) - 1
        if number < 0 or (live := self._moments[number].session.bound) is None:
            return None
        back = self._looking_back[number]
        standing = (each for each in live.evidence.fixations if each.look not in back.strays)
        unnoticed = np.flatnonzero((self._hazards_since <= t) & (t < self._hazards_noticed))
        hazards = [*live.hazards, live.evidence.suspicion, *(self._hazards[n] for n in unnoticed)]
        by_size = sorted(filter(None, hazards), key=lambda hazard: hazard.deg or 0)
        largest = {hazard.cause: hazard for hazard in by_size}
        suspicion = largest.pop(AREAS, None)
        evidence = replace(live.evidence, fixations=tuple(standing), suspicion=suspicion)
        return Bound(live.forecast, evidence, tuple(largest.values()), back.at(t))


def _stretches(moments: Sequence[Moment]) -> list[list[Moment]]:
    """The moments of each calibration on each person, between possible shifts of the signal."""
    stretches: list[list[Moment]] = []
    before = None
    for moment in moments:
        sitting = Sitting.of(moment.session)
        if not stretches or (sitting and not sitting.goes_on_from(before)):
            stretches.append([])
        stretches[-1].append(moment)
        before = sitting or before
    return stretches


def _start_of(stretch: list[Moment]) -> float:
    start = stretch[0].fact.t
    for fact, session in stretch:
        samples = session.active.samples if session.active else None
        if isinstance(fact, facts.Collected) and fact.id and fact.id == samples:
            start = fact.t  # A refit applies from before its own targets, at which it fitted.
    return start


def _reports(stretch: list[Moment]) -> list[Finding]:
    """Each known fixation as it was first told, and again if gaze was then moved to fit it."""
    reports: dict[tuple[Look, bool], Finding] = {}
    evidence = NO_EVIDENCE
    for fact, session in stretch:
        if not session.active or session.active.evidence is evidence:
            continue
        evidence, limit_deg = session.active.evidence, session.limit_deg or math.inf
        for each in evidence.fixations:
            if (key := (each.look, each.corrected)) not in reports:
                bare = replace(each, reading=None)
                reports[key] = Finding(bare, fact.t, limit_deg, each.corrected)
    return list(reports.values())


def _looking_back(stretch: list[Moment], sequels: Sequence[Sequel]) -> LookingBack:
    start = _start_of(stretch)
    findings: dict[Look, Finding] = {}

    def note(reports: Iterable[Finding], since: float) -> None:
        for report in reports:
            look = report.fixation.look
            if look in findings:
                corrected = findings[look].corrected or report.corrected
                findings[look] = dataclasses.replace(findings[look], corrected=corrected)
            elif look.end > since:
                last = next(reversed(findings), None)
                if last and look.repeats(last):
                    del findings[last]
                findings[look] = report

    if isinstance(stretch[0].fact, facts.Snapshot):
        # The last miss before the file began may be the first of two.
        earlier = [each for each in _reports(stretch[:1]) if not each.fixation.fitted]
        note(earlier[-1:], stretch[0].session.shift.t)
    note(_reports(stretch), start)
    for sequel in sequels:
        note(sequel.reports, max([start, *(look.end for look in findings)]))
    actives = [session.active for _, session in stretch if session.active]
    evidence = actives[-1].evidence if actives else NO_EVIDENCE
    return LookingBack(start, list(findings.values()), evidence)


def _failures(stretch: list[Moment]) -> list[tuple[float, float]]:
    """The start and the end of each validation whose error was past the limit."""
    validated = (fact for fact, _ in stretch if isinstance(fact, facts.Validated))
    return [(fact.start, fact.t) for fact in validated if is_too_far(fact.figures)]


def told_late(moments: Sequence[Moment]) -> Iterator[tuple[float, float]]:
    """The time from each shift until gazed was told of it, in which the old mapper went on."""
    for fact, _ in moments:
        if isinstance(fact, facts.Shifted) and fact.t - fact.shift.t > LATE_S:
            yield fact.shift.t, fact.t


def _noticed(moments: Sequence[Moment]) -> dict[Hazard, float]:
    """When each hazard was first known."""
    noticed: dict[Hazard, float] = {}
    evidence = NO_EVIDENCE
    for fact, session in moments:
        if isinstance(fact, facts.Activated) and fact.cause in ("undone", "chosen"):
            noticed |= dict.fromkeys(_taken_back(evidence), fact.t)
        evidence = session.active.evidence if session.active else NO_EVIDENCE
        for hazard in filter(None, (*session.hazards, evidence.suspicion)):
            noticed.setdefault(hazard, fact.t)
    return noticed


def _taken_back(evidence: Evidence) -> Iterator[Hazard]:
    """The last moves of a mapper that gave way to an earlier one. No later fixation tests them."""
    why, remedy = "the last correction was taken back", "Send an anchor."
    for last in evidence.fixations[-1:]:
        if last.corrected:
            yield Hazard("undone", last.look.end, last.found_deg - last.miss_deg, why, remedy)
    if evidence.suspicion:
        yield replace(evidence.suspicion, cause="undone")
