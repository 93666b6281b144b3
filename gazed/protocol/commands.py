"""The command vocabulary, and its checking. The same JSON comes over LSL, ZeroMQ and WebSocket."""

import re
from collections.abc import Iterable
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
from gazed.protocol.results import Body

MAX_COMMAND_BYTES = 16_384
MAX_MESSAGE_BYTES = 1 << 19
"""A command may be this long with its `areas`."""
MAX_NESTING = 8
MAX_OWN_KEYS = 32
MAX_INTERVAL_S = 60.0

Time = Annotated[float, Meta(ge=-1e12, le=1e12)]
Name = Annotated[str, Meta(max_length=200)]

_AREA_FIELDS = frozenset(Area.__struct_fields__)
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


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


class Anchor(Fixated, frozen=True): ...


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


def refuse_service_command(name: object) -> None:
    """For markers and pages: anyone may send the first, and the second run others' scripts."""
    if name in SERVICE_COMMANDS:
        raise GazedError(f"`{name}` is not taken from a marker or a page. Run `gazed {name}`.")


def decode(message: bytes) -> Body:
    """Return the JSON object in a message."""
    if len(message) > MAX_MESSAGE_BYTES:
        raise _too_long(len(message))
    has_nan = b"NaN" in message or b"Infinity" in message
    try:
        keys = msgspec.json.decode(_without_nan(message) if has_nan else message, type=Body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(
            f'A command is a JSON object such as {{"cmd": "status"}}, and this is not: {error}.'
        ) from error
    if has_nan and "t" in keys and keys["t"] is None:
        raise GazedError(
            "`t` is not a number. Give seconds on the daemon's clock, or leave it out."
        )
    rest = without_areas(keys)
    if len(message) > MAX_COMMAND_BYTES and (
        rest is keys or len(msgspec.json.encode(rest)) > MAX_COMMAND_BYTES
    ):
        raise _too_long(len(message))
    _check_nesting(rest)
    return keys


def _without_nan(message: bytes) -> bytes:
    """Return it with null for NaN and Infinity, which are no JSON, but which Python writes."""
    return _STRING_OR_NAN.sub(lambda found: found[1] or b"null", message)


def _check_nesting(keys: Body) -> None:
    level: list[Any] = [keys]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    if level:
        raise GazedError(f"A command may be nested {MAX_NESTING} deep, and this one is deeper.")


def _too_long(size: int) -> GazedError:
    return GazedError(
        f"A command may have {MAX_COMMAND_BYTES} bytes, or {MAX_MESSAGE_BYTES} with its `areas`, "
        f"and this one has {size}."
    )


def without_areas(keys: Body) -> Body:
    """A command less the one part that may be large."""
    if keys.get("cmd") not in ("trial", "areas"):
        return keys
    return {key: value for key, value in keys.items() if key != "areas"}


def own_keys(keys: Body) -> Body:
    """What the experiment has added to a known command."""
    ours = ("cmd", *COMMANDS[keys["cmd"]].__struct_fields__)
    return {key: value for key, value in keys.items() if key not in ours}


def command_from(keys: Body) -> Command:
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
    slips = _near_misses(own, [field for field in fields if field not in keys])
    ours = {key: value for key, value in keys.items() if key in fields or key in slips}
    if "areas" in fields and isinstance(ours.get("areas"), list):
        ours["areas"] = areas_as_stored(ours["areas"])
    command = parse(ours, COMMANDS[name], f"`{name}`")
    if isinstance(command, BeginTrial | EndTrial) and (taken := sorted(RESERVED & own.keys())):
        raise GazedError(
            f"`{taken[0]}` is a column of the trial or fixation table, so a variable cannot have "
            f"that name. Choose another, such as `my_{taken[0]}`."
        )
    return command


def areas_as_stored(given: list[Any]) -> list[Any]:
    """Return areas as an `Area` has them: each with a name, and its own keys under `keys`."""
    stored, own_names = [], set[str]()
    for number, area in enumerate(given, 1):
        if not isinstance(area, dict):
            return given  # Parsing it names the fault.
        ours = {key: value for key, value in area.items() if key in _AREA_FIELDS}
        if ours.get("name") is None:
            ours["name"] = number
        for key in ("name", "text"):
            if type(ours.get(key)) is int:
                ours[key] = str(ours[key])
        if own := _own_keys_of_area(area):
            _check_nesting(own)
            ours["keys"] = own
            own_names.update(own)
        stored.append(ours)
    if len(own_names) > MAX_OWN_KEYS:
        raise GazedError(f"Areas may carry {MAX_OWN_KEYS} keys of your own, not {len(own_names)}.")
    # Nothing else would tell of a misspelling in these two, since both have a default.
    for field in ("name", "anchor"):
        for key in _near_misses(own_names, [field]):
            if any(key in area and field not in area for area in given):
                raise GazedError(f"An area has no key {key!r}. Did you mean {field!r}?")
    return stored


def _own_keys_of_area(area: Body) -> Body:
    """They are given beside gazed's, or under `keys` as `report` gives them back."""
    own = {key: value for key, value in area.items() if key not in _AREA_FIELDS}
    if isinstance(area.get("keys"), dict):
        own.update(area["keys"])
    elif "keys" in area:
        own["keys"] = area["keys"]
    return own


def _near_misses(own: Iterable[str], fields: list[str]) -> list[str]:
    return [key for key in own if get_close_matches(key[:60].lower(), fields, 1, 0.8)]
