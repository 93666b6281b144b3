"""What has happened. A fact is made only once a command has succeeded, and is never taken back.

Recordings store facts as JSON, so their names and fields are part of the format.
"""

from typing import Any, Literal, TypeAlias

from msgspec import field

from gazed.drift.anchoring import Effect
from gazed.drift.evidence import Evidence, KnownFixation
from gazed.drift.forecast import Forecast
from gazed.drift.hazards import Hazard
from gazed.drift.looks import InferredAnchor, Look
from gazed.geometry.areas import Area
from gazed.mapping.mapper import Definition
from gazed.profiles import FitSettings
from gazed.protocol.results import (
    AnchorOutcome,
    Body,
    CheckResult,
    Purpose,
    Result,
    TargetFeedback,
    Validation,
)
from gazed.session.records import MapperRecord, Person, Record, Shift, Trial
from gazed.session.state import Session
from gazed.session.timetable import DisplayChange

Cause: TypeAlias = Literal["calibrated", "refitted", "chosen", "improved", "undone", "own gaze"]
"""With "own gaze", a tracker that gives gaze starts from nothing learnt."""


def _topic(name: str) -> str:
    return f"session.{name.lower()}"


class Fact(Record, frozen=True, kw_only=True, tag_field="topic", tag=_topic):
    t: float = 0.0
    seq: int = -1
    """The first raw sample after it."""


class Snapshot(Fact, frozen=True):
    """The state so far, for a reader that came late."""

    session: Session


class Seated(Fact, frozen=True):
    person: Person
    task: str | None = None


class Named(Fact, frozen=True):
    """Whoever sits there proves to be this person."""

    person: Person


class Tasked(Fact, frozen=True):
    task: str


class Frozen(Fact, frozen=True):
    on: bool


class Shifted(Fact, frozen=True):
    shift: Shift
    epoch: int


class Impaired(Fact, frozen=True):
    """A hazard has arisen, or has taken the place of one with the same cause."""

    hazard: Hazard


class Mended(Fact, frozen=True):
    """The hazard with this cause is over."""

    cause: str


class Began(Fact, frozen=True):
    purpose: Purpose


class Collected(Fact, frozen=True):
    """A collection ended. One that was cancelled has no `id`."""

    purpose: Purpose
    id: str | None
    began: float
    looks: tuple[Look, ...]
    discarded: tuple[Look, ...] = ()
    path: tuple[tuple[float, float, float], ...] = ()
    """Time, x and y of a moving target."""
    redoes: str | None = None
    targets: tuple[TargetFeedback, ...] = ()
    device: FitSettings = FitSettings()
    """The gate's limit and the prior at that time, since a reload can change them."""
    notes: tuple[str, ...] = ()
    """On how the targets were shown."""


class FitRefused(Fact, frozen=True, tag="session.refused"):
    """A fit was made or tried, and is not put to use."""

    result: Result
    mapper: MapperRecord | None = None
    refit: bool = False


class Activated(Fact, frozen=True):
    mapper: MapperRecord
    cause: Cause
    undoes: Look | None = None
    """The known anchor that is taken back. Without one, it is all that were inferred since."""


class Validated(Fact, frozen=True):
    figures: Validation
    start: float
    samples: str | None = None
    known: tuple[KnownFixation, ...] = ()
    """Formats 1 and 2 have only the figures."""
    forecast: Forecast | None = None
    """The mapper's from now on, where nothing will learn from these targets."""


class Checked(Fact, frozen=True):
    look: Look
    miss_deg: float | None
    limit_deg: float
    figures: CheckResult
    known: KnownFixation | None = None
    forecast: Forecast | None = None
    """The mapper's from now on, where nothing will learn from this fixation."""


class Anchored(Fact, frozen=True):
    """The active mapper gave way to one that knows this anchor."""

    look: Look
    miss_deg: float | None
    limit_deg: float
    outcome: AnchorOutcome
    effect: Effect
    definition: Definition[Any] | None
    forecast: Forecast | None = field(default=None, name="bound")
    evidence: Evidence | None = None
    """About the new mapper, with this anchor. Formats 1 and 2 lack it."""


class Inferred(Fact, frozen=True):
    """The active mapper gave way to one that has learnt from fixations on anchor areas.

    An anchor takes the place of any earlier one from the same fixation, which its start names.
    """

    mapper: str
    base: str | None
    """The mapper that `undo` returns to."""
    definition: Definition[Any] | None
    forecast: Forecast | None = field(name="bound")
    anchors: tuple[InferredAnchor, ...] = field(name="guesses")
    withdrawn: tuple[float, ...] = ()
    evidence: Evidence | None = None


class TrialFact(Fact, frozen=True):
    """A trial command. It counts at its own time, which may be before or after `t`."""

    def change(self) -> DisplayChange:
        raise NotImplementedError


class TrialBegan(TrialFact, frozen=True):
    """Any trial before it ends at its start."""

    trial: Trial
    areas: tuple[Area, ...]

    def change(self) -> DisplayChange:
        return DisplayChange(self.trial.start, "trial", self.areas, self.trial)


class AreasShown(TrialFact, frozen=True):
    areas: tuple[Area, ...]
    since: float

    def change(self) -> DisplayChange:
        return DisplayChange(self.since, "areas", self.areas)


class TrialEnded(TrialFact, frozen=True):
    """It ends whichever trial proves to have been under way at `end`."""

    end: float
    variables: Body

    def change(self) -> DisplayChange:
        return DisplayChange(self.end, "end_trial", variables=self.variables)


AnyFact: TypeAlias = (
    Snapshot
    | Seated
    | Named
    | Tasked
    | Frozen
    | Shifted
    | Impaired
    | Mended
    | Began
    | Collected
    | FitRefused
    | Activated
    | Validated
    | Checked
    | Anchored
    | Inferred
    | TrialBegan
    | AreasShown
    | TrialEnded
)
