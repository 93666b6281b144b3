"""The command vocabulary, and its checking. The same JSON comes over LSL, ZeroMQ and WebSocket."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gazed.errors import GazedError, suggest
from gazed.geometry.areas import Area, check_areas
from gazed.geometry.screen import POSITION_RANGE
from gazed.geometry.tags import MAX_TAGS, TagId
from gazed.protocol.columns import RESERVED
from gazed.protocol.parsing import parse

MAX_COMMAND_BYTES = 16_384
MAX_MESSAGE_BYTES = 1 << 19
"""A command may be this long with its `areas`."""
MAX_NESTING = 8
MAX_OWN_KEYS = 32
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


class Validate(Command, frozen=True):
    procedure: Literal["screen", "pursuit-marker", "pursuit-finger", "vor-marker", "vor-finger"] = (
        "screen"
    )
    pace: Literal["timed", "gaze"] = "timed"
    plan: Annotated[tuple[tuple[float, float], ...], Meta(max_length=200)] | None = None
    """The targets that `next` hands out."""

    def __post_init__(self) -> None:
        for x, y in self.plan or ():
            Point(x=x, y=y)


class Calibrate(Validate, frozen=True):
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


class Show(Point, frozen=True): ...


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


class Anchor(Point, kw_only=True, frozen=True):
    start: Time
    end: Time

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_interval(self.start, self.end)


class Check(Anchor, kw_only=True, frozen=True):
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


class Record(Command, frozen=True):
    on: bool = True
    task: Name | None = None


class Mark(Command, kw_only=True, frozen=True):
    text: str


class Display(Command, frozen=True):
    """What the experiment shows. It takes effect at its own time, and waits for no fit."""


class Areas(Display, kw_only=True, frozen=True):
    areas: tuple[Area, ...]

    def __post_init__(self) -> None:
        check_areas(self.areas)


class Trial(Areas, kw_only=True, frozen=True):
    id: Name | Annotated[int, Meta(ge=-(2**53), le=2**53)]
    areas: tuple[Area, ...] = ()


class EndTrial(Display, frozen=True, tag="end_trial"): ...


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
        *(Status, Mappers, Report, Participant, Calibrate, Validate, Target, Show, Hide, Discard),
        *(Finish, Cancel, Anchor, Check, Undo, Recalibrated),
        *(Use, Freeze, Record, Mark, Trial, Areas, EndTrial),
        *(Next, Activity, Tags, Locate),
    )
}

SERVICE_COMMANDS = ("reload", "stop")
"""About the daemon's process, not its session. Only a ZeroMQ request may carry one."""


def refuse_service_command(name: object) -> None:
    """For markers and pages: anyone may send the first, and the second run others' scripts."""
    if name in SERVICE_COMMANDS:
        raise GazedError(f"`{name}` is not taken from a marker or a page. Run `gazed {name}`.")


def decode(message: bytes) -> dict[str, Any]:
    """The JSON object in a message."""
    if len(message) > MAX_MESSAGE_BYTES:
        raise _too_long(len(message))
    try:
        keys = msgspec.json.decode(message, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(
            f'A command is a JSON object such as {{"cmd": "status"}}, and this is not: {error}.'
        ) from error
    rest = without_areas(keys)
    if len(message) > MAX_COMMAND_BYTES and (
        rest is keys or len(msgspec.json.encode(rest)) > MAX_COMMAND_BYTES
    ):
        raise _too_long(len(message))
    level: list[Any] = [rest]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    if level:
        raise GazedError(f"A command may be nested {MAX_NESTING} deep, and this one is deeper.")
    return keys


def _too_long(size: int) -> GazedError:
    return GazedError(
        f"A command may have {MAX_COMMAND_BYTES} bytes, or {MAX_MESSAGE_BYTES} with its `areas`, "
        f"and this one has {size}."
    )


def without_areas(keys: dict[str, Any]) -> dict[str, Any]:
    """A command less the one part that may be large."""
    if keys.get("cmd") not in ("trial", "areas"):
        return keys
    return {key: value for key, value in keys.items() if key != "areas"}


def own_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """What the experiment has added to a known command."""
    ours = ("cmd", *COMMANDS[keys["cmd"]].__struct_fields__)
    return {key: value for key, value in keys.items() if key not in ours}


def command_from(keys: dict[str, Any]) -> Command:
    """The checked command. An experiment may add keys of its own, but not near misses of ours."""
    name = keys.get("cmd")
    if not isinstance(name, str):
        raise GazedError(f"A command needs `cmd`, its name. {suggest('', COMMANDS)}")
    refuse_service_command(name)
    if name not in COMMANDS:
        raise GazedError(f"There is no command {name[:60]!r}. {suggest(name, COMMANDS)}")
    fields, own = COMMANDS[name].__struct_fields__, own_keys(keys)
    if len(own) > MAX_OWN_KEYS:
        raise GazedError(f"A command may carry {MAX_OWN_KEYS} keys of your own, not {len(own)}.")
    absent = [field for field in fields if field not in keys]
    slips = [key for key in own if get_close_matches(key[:60].lower(), absent, 1, 0.8)]
    ours = {key: value for key, value in keys.items() if key in fields or key in slips}
    command = parse(ours, COMMANDS[name], f"`{name}`")
    if isinstance(command, Trial | EndTrial) and (taken := sorted(RESERVED & own.keys())):
        raise GazedError(
            f"`{taken[0]}` is a column of the trial or fixation table, so a variable cannot have "
            f"that name. Choose another, such as `my_{taken[0]}`."
        )
    return command
