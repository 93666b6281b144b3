"""The command vocabulary. The same JSON comes over LSL, ZeroMQ and WebSocket."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gazed.errors import GazedError
from gazed.geometry.areas import Area, check_areas
from gazed.geometry.screen import POSITION_RANGE
from gazed.geometry.tags import MAX_TAGS, TagId

MAX_COMMAND_BYTES = 16_384
MAX_MESSAGE_BYTES = 1 << 19
"""A command may be this long with its `areas`."""
MAX_INTERVAL_S = 60.0

Time = Annotated[float, Meta(ge=-1e12, le=1e12)]
Name = Annotated[str, Meta(max_length=200)]


class Command(
    Struct, kw_only=True, frozen=True, omit_defaults=True, tag_field="cmd", tag=str.lower
):
    t: Time | None = None
    """When it applies; by default the marker's timestamp, or the moment of receipt."""


class Point(Command, kw_only=True, frozen=True):
    x: float
    y: float

    def __post_init__(self) -> None:
        low, high = POSITION_RANGE
        if not (low <= self.x <= high and low <= self.y <= high):
            raise GazedError(
                f"({self.x:g}, {self.y:g}) is far off the screen. Give fractions from 0 to 1 with "
                "the origin at the top left, not pixels."
            )


def _check_interval(start: float | None, end: float | None) -> None:
    if start is None or end is None or not 0 < end - start <= MAX_INTERVAL_S:
        raise GazedError(
            f"`end` must follow `start` by at most {MAX_INTERVAL_S:g} s. Give both, in seconds."
        )


class Status(Command, frozen=True): ...


class Mappers(Command, frozen=True): ...


class Report(Command, frozen=True): ...


class Activity(Command, frozen=True): ...


class Participant(Command, frozen=True):
    label: Name | int | None = None
    task: Name | None = None


class Confirm(Command, frozen=True):
    """After a crash, the same person still sits there."""


class Collect(Command, frozen=True):
    """Begins collecting the samples on targets."""

    procedure: Literal["screen", "pursuit-marker", "pursuit-finger", "vor-marker", "vor-finger"] = (
        "screen"
    )
    pace: Literal["timed", "gaze"] = "timed"
    plan: Annotated[tuple[tuple[float, float], ...], Meta(max_length=200)] | None = None
    """The targets that `next` hands out."""

    def __post_init__(self) -> None:
        for x, y in self.plan or ():
            Point(x=x, y=y)


class Validate(Collect, frozen=True): ...


class Calibrate(Collect, frozen=True):
    mapper: Name | None = None
    seconds: Annotated[float, Meta(ge=0, le=3600)] | None = None


class Target(Point, frozen=True):
    start: Time | None = None
    end: Time | None = None
    moving: bool = False
    began: Time | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start is not None or self.end is not None:
            _check_interval(self.start, self.end)
            if self.moving:
                raise GazedError("a moving target is one position at one time. Give it `t` alone.")


class Show(Point, frozen=True):
    brightness: Annotated[float, Meta(ge=0, le=1)] | None = None
    """Of the screen around the point, from black to white."""


class Hide(Command, frozen=True): ...


class Discard(Point, frozen=True): ...


class Next(Command, frozen=True):
    began: Time | None = None


class Finish(Command, frozen=True):
    wait: bool = False
    note: Annotated[str, Meta(max_length=500)] | None = None
    began: Time | None = None


class Cancel(Command, frozen=True):
    began: Time | None = None
    """Only the collection that began then, so that a presenter never touches another's."""


class Fixated(Point, kw_only=True, frozen=True):
    """A known fixation: this point was looked at from `start` to `end`."""

    start: Time
    end: Time

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_interval(self.start, self.end)


class Anchor(Fixated, kw_only=True, frozen=True):
    for_pupil: bool = False
    """It spans a fade, to measure the pupil's shift. Only its outcome's wording differs."""


class Check(Fixated, kw_only=True, frozen=True):
    limit_deg: Annotated[float, Meta(gt=0, le=90)] | None = None


class Undo(Command, frozen=True): ...


class Recalibrated(Command, frozen=True): ...


class Use(Command, frozen=True):
    mapper: Name | None = None
    id: Name | None = None

    def __post_init__(self) -> None:
        if (self.mapper is None) == (self.id is None):
            raise GazedError("give either `mapper`, a kind to refit, or `id`, an earlier mapper.")


class Freeze(Command, frozen=True):
    on: bool = True


class SetRecording(Command, frozen=True, tag="record"):
    on: bool = True
    task: Name | None = None


class Mark(Command, kw_only=True, frozen=True):
    text: str


class TrialCommand(Command, frozen=True):
    """What the experiment shows. It takes effect at its own time, and waits for no fit."""


class Areas(TrialCommand, kw_only=True, frozen=True):
    areas: tuple[Area, ...]

    def __post_init__(self) -> None:
        check_areas(self.areas)


class BeginTrial(TrialCommand, kw_only=True, frozen=True, tag="trial"):
    id: Name | Annotated[int, Meta(ge=-(2**53), le=2**53)]
    areas: tuple[Area, ...] = ()

    def __post_init__(self) -> None:
        check_areas(self.areas)


class EndTrial(TrialCommand, frozen=True, tag="end_trial"): ...


class DrawnTag(Struct, frozen=True, forbid_unknown_fields=True):
    """Its black square, in fractions of the screen. `side` is a fraction of the width."""

    id: TagId
    left: Annotated[float, Meta(ge=0, lt=1)]
    top: Annotated[float, Meta(ge=0, lt=1)]
    side: Annotated[float, Meta(ge=0.005, le=1)]


class Tags(Command, kw_only=True, frozen=True):
    tags: Annotated[tuple[DrawnTag, ...], Meta(max_length=MAX_TAGS)]


class Locate(Command, frozen=True):
    seconds: Annotated[float, Meta(ge=0.5, le=30)] = 3.0


COMMANDS: dict[str, type[Command]] = {
    str(kind.__struct_config__.tag): kind
    for kind in (
        Status,
        Mappers,
        Report,
        Participant,
        Calibrate,
        Validate,
        Target,
        Show,
        Hide,
        Discard,
        Finish,
        Cancel,
        Anchor,
        Check,
        Undo,
        Recalibrated,
        Use,
        Freeze,
        SetRecording,
        Mark,
        BeginTrial,
        Areas,
        EndTrial,
        Confirm,
        Next,
        Activity,
        Tags,
        Locate,
    )
}

SERVICE_COMMANDS = ("reload", "stop")
"""About the daemon's process, not its session. Only a ZeroMQ request may carry one."""
