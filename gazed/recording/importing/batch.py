"""The files of a whole study, of which each becomes a recording of its own."""

from collections.abc import Sequence
from pathlib import Path

from gazed.errors import GazedError
from gazed.formats.kinds import format_of

_FOOTAGE = ("video", "frames")


def separate_files(paths: Sequence[Path]) -> list[Path]:
    """The files to import one by one. A folder stands for the ASC files anywhere in it.

    There are none if the paths are one recording: a file, a Pupil folder, or the eyes' videos.
    """
    files: list[Path] = []
    for path in paths:
        within = sorted(path.rglob("[!.]*.[aA][sS][cC]")) if _name_of(path) == "frames" else []
        files += within or [path]
    if files == list(paths) and (len(files) == 1 or any(_name_of(f) in _FOOTAGE for f in files)):
        return []
    first_named: dict[str, Path] = {}
    for file in files:
        first = first_named.setdefault(file.resolve().stem.casefold(), file)
        if first.resolve() != file.resolve():
            raise GazedError(
                f"{first} and {file} would make recordings of one name. Rename one, or import "
                "each with an --output of its own."
            )
    return list(first_named.values())


def _name_of(path: Path) -> str | None:
    found = format_of(path) if path.exists() else None
    return found.name if found else None
