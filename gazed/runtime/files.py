"""The one way in which gazed writes data: whole or not at all, and for this user alone.

Only a live recording is written otherwise, since it must outlast a crash while it grows.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from gazed.errors import GazedError
from gazed.runtime import system


def make_private_folder(folder: Path) -> None:
    """Make a folder of the storage directory, and that directory, unless they exist."""
    for level in (folder.parent, folder):
        system.create_private_folder(level)


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse a name that cannot be written to, before any work is done."""
    if path.exists() and not path.is_file():
        raise GazedError(f"{path} is not a regular file. Give the name of a file.")
    if path.exists() and not overwrite:
        raise GazedError(f"{path} exists. Choose another name, or add --force.")


@contextmanager
def drafting(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Give an empty, hidden file, which takes the name `path` once the block has ended well.

    Without `overwrite`, a file of that name stays, and `FileExistsError` is raised.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".gazed-{secrets.token_hex(8)}{path.suffix}")
    system.create_private_file(draft)
    try:
        yield draft
        if not overwrite:
            system.create_private_file(path)
        try:
            draft.replace(path)
        except PermissionError as error:  # On Windows, an open file cannot be replaced.
            error.strerror = f"{error.strerror}. Close any program that has it open"
            error.filename = str(path)
            raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def creating(path: Path, *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """Give the open file of `drafting`."""
    with drafting(path, overwrite=overwrite) as draft, draft.open("r+b") as file:
        yield file


def write_whole(path: Path, content: bytes, *, overwrite: bool = True) -> None:
    """Write these bytes by `creating`."""
    with creating(path, overwrite=overwrite) as file:
        file.write(content)


def free_paths(folder: Path, name: str, *suffixes: str) -> list[Path]:
    """Paths that share a stem, numbered so that nothing is overwritten. A stem is a valid id."""
    stem = re.sub(r"[^\w-]+", "_", name).lstrip("-")[-60:]
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    choices = ([folder / (stem + suffix) for suffix in suffixes] for stem in stems)
    return next(paths for paths in choices if not any(path.exists() for path in paths))
