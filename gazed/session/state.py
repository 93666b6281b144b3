"""The session at one moment. `apply` gives the next, and nothing else changes it."""

from collections.abc import Sequence

from msgspec import field
from msgspec.structs import replace

from gazed.drift.bound import Bound
from gazed.drift.hazards import Hazard
from gazed.geometry.areas import Area
from gazed.protocol.results import Purpose, Result, TargetFeedback
from gazed.session import timetable
from gazed.session.records import MapperRecord, Person, Record, Shift, Trial
from gazed.session.timetable import DisplayChange, Showing

LISTED_MAPPERS = 100
NO_EPOCH = -1


class Session(Record, frozen=True):
    run: float
    """When the daemon started."""
    person: Person
    shift: Shift
    """The latest moment at which the signal may have shifted."""
    epoch: int = 0
    """The `Sample.epoch` since then."""
    task: str | None = None
    active: MapperRecord | None = None
    collecting: Purpose | None = None
    targets: tuple[TargetFeedback, ...] = ()
    """The last word on each target of the collection that was finished last."""
    refusal: Result | None = None
    """The result of the latest calibration, if that gave no mapper and none was chosen since."""
    limit_deg: float | None = None
    """The limit that the latest known fixation was held to."""
    hazards: tuple[Hazard, ...] = ()
    frozen: bool = False
    validated: bool = False
    """A validation has frozen the mapper."""
    mappers: dict[str, MapperRecord] = field(default_factory=dict)
    """Everyone's recent mappers. A recording has those that it saw being made or used."""
    changes: tuple[DisplayChange, ...] = ()
    """The recent trial commands, and those that are dated ahead, in their order of arrival."""
    trial: Trial | None = None
    areas: tuple[Area, ...] = ()
    areas_t: float = 0.0
    """The trial and the areas that the latest of them leaves, and its time."""
    person_assumed: bool = False
    """The person is the one from before a crash, and a `participant` may have been missed."""
    first_run: float | None = None
    """The `run` in which the session began, if it has gone on after a crash on the same clock."""

    @classmethod
    def new(cls, t: float) -> "Session":
        return cls(t, Person(f"{t!r}", known=False), Shift(t, "restart"))

    @property
    def shifted(self) -> bool:
        """The active mapper has not been seen to fit since the signal may have shifted."""
        return bool(
            self.active and (self.active.seen_t is None or self.active.seen_t < self.shift.t)
        )

    @property
    def doubtful(self) -> bool:
        if self.active is None:
            return False
        unbounded = any(hazard.deg is None for hazard in self.hazards)
        return bool(self.active.flaw) or self.shifted or unbounded

    @property
    def bound(self) -> Bound | None:
        """How far gaze may be off. None if it is doubtful, unmeasured, or by a borrowed mapper."""
        active = self.active
        if active is None or active.forecast is None or active.borrowed or self.doubtful:
            return None
        bound = Bound(active.forecast, active.evidence, self.hazards)
        return bound if bound.is_known else None

    @property
    def trusted_epoch(self) -> int:
        """The `Sample.epoch` whose gaze is `ok`, or NO_EPOCH. Any other's is `doubtful` at once."""
        return NO_EPOCH if self.doubtful or not self.active else self.epoch

    @property
    def is_frozen(self) -> bool:
        by_validation = self.collecting == "validation" if self.collecting else self.validated
        return self.frozen or by_validation

    @property
    def result(self) -> Result | None:
        return self.refusal or (self.active.result if self.active else None)

    @property
    def personal_mapper(self) -> MapperRecord | None:
        """The active mapper, if it holds anything of the person who sits there."""
        return None if self.active is None or self.active.is_blank else self.active

    def showings_from(self, t: float) -> Sequence[Showing]:
        """Return what is on display at `t`, a recent time, and then what is still to come."""
        return timetable.from_then_on(timetable.showings(self.changes), t)

    def with_change(self, change: DisplayChange, t: float) -> "Session":
        """Return the session after a trial command that arrived at `t`."""
        changed = replace(self, changes=timetable.recent((*self.changes, change), t))
        last = changed.showings_from(t)[-1]
        return replace(changed, trial=last.trial, areas=last.areas, areas_t=last.start)

    def may_be(self, person: Person) -> bool:
        """Whether all that has been done so far may be this person's."""
        if self.person.known:
            return person.key == self.person.key
        # A tracker's own gaze needs no calibration, so a trial is enough to make it somebody's.
        has_trials = self.active is not None and bool(self.changes)
        return not (self.personal_mapper or self.refusal or self.collecting or has_trials)

    def find(self, mapper_id: str) -> MapperRecord | None:
        """Return this person's record of a mapper, or else its owner's. None if nobody has one."""
        theirs = (m for m in self.mappers.values() if m.id == mapper_id)
        own = self.mappers.get(f"{self.person.key}/{mapper_id}")
        return own or min(theirs, key=lambda mapper: mapper.borrowed, default=None)

    def keeping(self, mapper: MapperRecord) -> "Session":
        """Return the session with `mapper` listed, and an old one dropped if the list is full."""
        mappers = self.mappers | {f"{self.person.key}/{mapper.id}": mapper}
        if len(mappers) > LISTED_MAPPERS:
            # Anchors come by the thousand, and must not push out the fits that they build on.
            older = list(mappers)[: -LISTED_MAPPERS // 2]
            anchored = [key for key in older if mappers[key].before_anchor]
            del mappers[anchored[0] if anchored else older[0]]
        return replace(self, mappers=mappers)

    def using(self, mapper: MapperRecord) -> "Session":
        return replace(self.keeping(mapper), active=mapper)

    def superseding(self, mapper: MapperRecord) -> "Session":
        """Return the session with `mapper` active.

        An inferred mapper that it replaces is dropped, unless an anchor or validation rests on it.
        """
        last, mappers = self.active, self.mappers
        if last and last.id == last.inferred:
            needed = {m.before_anchor for m in mappers.values()}
            if last.validation:
                needed.add(last.validation.mapper)
            mappers = {key: m for key, m in mappers.items() if m.id != last.id or m.id in needed}
        return replace(self, mappers=mappers).using(mapper)

    def own_part(self) -> "Session":
        """Return the session without its list of mappers, which holds other people's too."""
        return replace(self, mappers={})
