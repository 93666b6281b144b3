"""From a message to a checked command, with the experiment's own keys set apart."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import msgspec

from gazed.errors import GazedError, suggest
from gazed.geometry.areas import Area
from gazed.protocol.columns import RESERVED
from gazed.protocol.commands import (
    COMMANDS,
    MAX_COMMAND_BYTES,
    MAX_MESSAGE_BYTES,
    SERVICE_COMMANDS,
    BeginTrial,
    Command,
    EndTrial,
)
from gazed.protocol.parsing import parse
from gazed.protocol.results import Body

MAX_NESTING = 8
MAX_OWN_KEYS = 32

_AREA_FIELDS = frozenset(Area.__struct_fields__)
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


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
