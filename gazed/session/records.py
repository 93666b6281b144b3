"""What facts and the session's state are made of."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.drift.evidence import NO_EVIDENCE, Evidence
from gazed.drift.forecast import Forecast
from gazed.drift.looks import Look
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.mapper import Definition
from gazed.protocol.results import Body, Result, Validation

Flaw: TypeAlias = Literal["failed", "refused", "borrowed", "contradicted"]
"""What speaks against a mapper as a whole, so that only a validation can clear it."""
ShiftCause: TypeAlias = Literal["restart", "signal", "screen", "person", "misses", "recalibrated"]


class Record(Struct, frozen=True, omit_defaults=True): ...


class Person(Record, frozen=True):
    key: str
    """The label, or else a random word, so that two people without labels are told apart."""
    label: str | None = None
    known: bool = True
    """False for whoever sits there before anyone has been announced."""


class Trial(Record, frozen=True):
    id: int | str
    start: float
    variables: Body = field(default_factory=dict)


class Shift(Record, frozen=True):
    """From `t` on, the signal may have another offset."""

    t: float
    cause: ShiftCause


class MapperRecord(Record, frozen=True):
    """A mapper, where it came from, and what has been measured of it."""

    id: str
    why: str
    t: float | None = None
    owner: Person | None = None
    borrowed: bool = False
    """It goes back to another person's calibration, of which nothing else is kept here."""
    definition: Definition[Any] | None = None
    result: Result | None = None
    validation: Validation | None = None
    samples: str | None = None
    """The id of the collection that it was fitted to."""
    fit: str | None = None
    """The id of the mapper before any anchor corrected it."""
    anchor: str | None = None
    """The mapper that its latest anchor made."""
    anchor_look: Look | None = None
    before_anchor: str | None = None
    """The mapper that `undo` returns to."""
    unconfirmed: bool = False
    """It rests on one anchor after a possible shift."""
    flaw: Flaw | None = None
    note: str | None = None
    """What the presenter said of the targets' showing."""
    seen_t: float | None = None
    """When it was last seen to fit the signal, if it was since the daemon started."""
    forecast: Forecast | None = field(default=None, name="bound")
    """There is none in a recording of format 1."""
    evidence: Evidence = NO_EVIDENCE
    inferred: str | None = None
    """The mapper that inferred anchors made last, if any have come since the last known one."""

    @property
    def origin(self) -> str | None:
        """What all the mappers of one calibration share, whatever their kind and anchors.

        Another person's mapper has none, so that no refit takes its place.
        """
        return None if self.borrowed else self.samples or self.fit

    @property
    def before_inferred(self) -> str | None:
        """The id of the mapper before the anchors that were inferred since the last known one."""
        return self.before_anchor if self.inferred else self.id

    @property
    def is_blank(self) -> bool:
        """It passes a tracker's own gaze, and nothing has been measured of that."""
        return self.id == OWN_GAZE and self.validation is None and not self.evidence.fixations

    def anchored(self, mapper_id: str, t: float, look: Look, effect: Effect) -> "MapperRecord":
        """The mapper that an anchor makes of this one."""
        held_back = effect is Effect.HELD_BACK
        return replace(
            self,
            id=mapper_id,
            why="an anchor was set aside" if held_back else "anchored",
            t=t,
            anchor=mapper_id,
            anchor_look=look,
            before_anchor=self.id,
            inferred=None,
            unconfirmed=self.unconfirmed if held_back else effect is Effect.JUMP,
        )

    def with_inferred(self, mapper_id: str, t: float) -> "MapperRecord":
        """The mapper that inferred anchors make of this one. It is trusted exactly as much."""
        links = {"inferred": mapper_id, "before_anchor": self.before_inferred}
        return replace(self, id=mapper_id, why="anchors were inferred", t=t, **links)

    def refitted(self, mapper_id: str, t: float, why: str) -> "MapperRecord":
        """Another fit to the same samples and anchors. It inherits doubt, but no validation."""
        return replace(self, id=mapper_id, fit=mapper_id, why=why, t=t, validation=None)

    def lent_to(self, person: Person) -> "MapperRecord":
        bare = MapperRecord(self.id, self.why, self.t, person, True, self.definition, fit=self.fit)
        return replace(bare, before_anchor=self.before_anchor, flaw="borrowed")

    def seen(self, t: float) -> "MapperRecord":
        return replace(self, seen_t=max(t, self.seen_t or t), unconfirmed=False)
