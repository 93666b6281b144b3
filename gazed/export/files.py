"""What the exports share: files that appear whole or not at all, and text that stays text."""

import csv
import io
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from gazed.errors import GazedError
from gazed.runtime import system

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d*\.?\d+")


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise GazedError(f"{path} is not a regular file. Give the name of a file.")
    if path.exists() and not overwrite:
        raise GazedError(f"{path} exists. Choose another name, or add --force.")


@contextmanager
def creating(path: Path) -> Iterator[IO[bytes]]:
    """A file, private like its recording, that takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    system.create_private_file(draft := path.with_name(f".gazed-{secrets.token_hex(8)}"))
    try:
        with draft.open("r+b") as file:
            yield file
        try:
            draft.replace(path)
        except PermissionError as error:  # On Windows, an open file cannot be replaced.
            raise GazedError(
                f"Cannot replace {path}. Close any program that has it open."
            ) from error
    finally:
        draft.unlink(missing_ok=True)


def inert(text: str | None) -> str | None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if text and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def write_table(path: Path, names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """CSV in which users' text stays text."""
    # With a byte order mark, spreadsheets read it as UTF-8.
    with creating(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        csv.writer(text).writerows(
            [inert(value) if isinstance(value, str) else value for value in row]
            for row in chain([names], rows)
        )
