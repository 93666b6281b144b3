"""Every kind of file that gazed knows. A new format is one more entry in `FORMATS`.

Its reader goes in this package, and its importer in `recording/importing/`.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gazed.errors import GazedError
from gazed.formats.eyelink.lines import is_asc
from gazed.formats.pupil.folder import is_neon, is_pupil, is_pupil_day
from gazed.formats.sheet import SheetLayout, has_header
from gazed.formats.table import SAMPLES
from gazed.formats.targets import TARGETS
from gazed.formats.tobii import is_export


class Format(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]
    advice: str
    """What such a file is, and which command takes it. It completes "FILE is"."""
    importer: str | None = None
    """The function for `gazed import`, as "module:name" within `recording/importing/`."""


def _ends_in(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.is_file() and path.suffix.lower() in suffixes


def _has_columns(layout: SheetLayout) -> Callable[[Path], bool]:
    return lambda path: path.is_file() and has_header(path, layout)


def _is_other_text(path: Path) -> bool:
    """Whether the file begins without the control characters that any video or image has."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return bool(head) and not _CONTROL.search(head)


_TEXT_FORMATS = {"calibration", "targets", "configuration"}
_HEAD_BYTES = 4096
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_VIDEOS = (".avi", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wmv")

FORMATS = (
    Format(
        "xdf",
        _ends_in(".xdf"),
        "an XDF file. `gazed export` takes gazed's own, and `gazed import` another tracker's",
        importer="xdf:open_xdf",
    ),
    Format(
        "video",
        _ends_in(*_VIDEOS),
        "a video. `gazed import` makes a recording of it, and `gazed detect` finds its pupils",
        importer="films:open_films",
    ),
    Format(
        "configuration",
        _ends_in(".toml"),
        "a configuration. Give it to `gazed run`, or to another command as --config",
    ),
    Format(
        "edf",
        _ends_in(".edf"),
        "an EDF file, which only SR Research's own library reads. Convert it with their edf2asc, "
        "and give the .asc file to `gazed import`",
    ),
    Format(
        "neon",
        is_neon,
        "a recording of Pupil Neon or Invisible, which gazed does not read. Export its gaze as a "
        'table, and give that to `gazed import` with a --config that has device = "table"',
    ),
    Format(
        "pupil",
        is_pupil,
        "from Pupil Capture or Player. `gazed import` makes a recording of its folder",
        importer="pupil:open_pupil",
    ),
    Format(
        "pupil day",
        is_pupil_day,
        "a folder of Pupil recordings. Give one of them to `gazed import`",
    ),
    Format(
        "frames",
        Path.is_dir,
        "a folder. `gazed import` takes one of frames, and `gazed study` one of calibrations",
        importer="films:open_films",
    ),
    Format(
        "mapper",
        _ends_in(".json"),
        "a mapper. Its samples are in the .csv file beside it, which `gazed fit` takes",
    ),
    Format(
        "eyelink",
        lambda path: _ends_in(".asc")(path) or is_asc(path),
        "an EyeLink's ASC file. `gazed import` makes a recording of it",
        importer="tracker_file:open_eyelink",
    ),
    Format(
        "tobii",
        is_export,
        "an export of Tobii Pro Lab. `gazed import` makes recordings of it",
        importer="tracker_file:open_tobii",
    ),
    Format(
        "workbook",
        _ends_in(".xlsx", ".xls", ".ods"),
        'a workbook. Save its sheet as "CSV UTF-8", or export it as TSV, and give that file',
    ),
    Format(
        "calibration",
        _has_columns(SAMPLES),
        "a calibration file. Give it to `gazed fit`, with --csv for its gaze",
        importer="calibration_file:open_calibration_file",
    ),
    Format(
        "targets",
        _has_columns(TARGETS),
        "a table of targets. Give it to `gazed import` as --targets, beside the eye's data",
    ),
    Format(
        "table",
        _is_other_text,
        "text that gazed does not know. For a table of samples, give `gazed import` a --config "
        'with device = "table", which names its columns. `gazed init table` writes one to fill in',
        importer="table:open_table",
    ),
)
"""A file is of the first that recognises it."""


def format_of(path: Path) -> Format | None:
    """The format of a file or folder, if gazed knows it."""
    return next((known for known in FORMATS if known.recognises(path)), None)


def format_named(name: str) -> Format:
    """The entry of `FORMATS` that has this name."""
    return next(known for known in FORMATS if known.name == name)


def require_kind(path: Path, *taken: str) -> None:
    """Refuse a file of a known format other than these, and name the command that takes it.

    A file of no known format passes, since its reader can say best what is wrong with it. So does
    any unknown text, where text is taken.
    """
    found = format_of(path)
    if found is None or found.name in taken:
        return
    if found.name != "table" or _TEXT_FORMATS.isdisjoint(taken):
        raise GazedError(f"{path} is {found.advice}.")
