"""Checks a table of keys from TOML or JSON against its record type, in words a user can act on."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gazed.errors import GazedError, suggest

T = TypeVar("T", bound=msgspec.Struct)


def resolve_path(text: str, folder: Path) -> Path:
    if not text.isprintable():
        raise GazedError(f"the path {text!r} has a control character. Write \\\\ for a backslash.")
    try:
        return folder / Path(text).expanduser()
    except RuntimeError as error:
        raise GazedError(f"there is no home folder for {text!r}. Write the path out.") from error


def parse(table: object, record: type[T], where: str, folder: Path = Path()) -> T:
    """`table` as a `record`. Errors start with `where`; paths are relative to `folder`."""
    if not isinstance(table, dict):
        raise GazedError(f"{where} must be a table of keys.")
    for key in table:
        if key not in record.__struct_fields__:
            raise GazedError(
                f"{where} has no key {key!r}. {suggest(key, record.__struct_fields__)}"
            )

    def to_path(kind: type, value: Any) -> Path:
        if kind is not Path or not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return resolve_path(value, folder)

    try:
        return msgspec.convert(table, record, dec_hook=to_path)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = re.split(r"\W", place)[0]
        problem = problem.replace("Object missing required field", "needs the key")
        subject = f"{where} {key} = {table[key]!r:.60}" if key in table else where
        if len(repr(table.get(key))) > 60 and place != f"{key}`":
            subject = f"{where} {place.rstrip('`')}"
        raise GazedError(f"{subject}: {problem[0].lower()}{problem[1:].rstrip('.')}.") from error
    except GazedError as error:
        raise GazedError(f"{where}: {error}") from error
