"""What a file is, so that a command which cannot take it can name the one that can."""

from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from gazed.errors import GazedError
from gazed.formats.sheet import SheetLayout, has_header
from gazed.formats.table import SAMPLES, phase_codes
from gazed.geometry.angles import Floats

Kind: TypeAlias = Literal[
    "video", "frames", "pupil", "pupils", "xdf", "calibration", "targets", "configuration", "mapper"
]

PUPIL_INFO = ("info.player.json", "info.csv")
PUPIL_FILES = (*PUPIL_INFO, "pupil.pldata")
"""A folder that has any of these is a Pupil recording."""


def _is_2d(cells: list[str], _: list[int]) -> Floats:
    return np.array(["2d" in cell.lower() for cell in cells], float)


TARGETS = SheetLayout(("start", "end", "x", "y"), ("phase",), words={"phase": phase_codes})
PUPIL_POSITIONS = SheetLayout(
    ("pupil_timestamp", "eye_id", "confidence", "norm_pos_x", "norm_pos_y", "diameter"),
    ("method",),
    words={"method": _is_2d},
)

_TABLES: dict[Kind, SheetLayout] = {
    "calibration": SAMPLES,
    "pupil": PUPIL_POSITIONS,
    "targets": TARGETS,
}
_VIDEOS = (".avi", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wmv")
_SUFFIXES: dict[str, Kind] = {
    ".pldata": "pupil",
    ".xdf": "xdf",
    ".toml": "configuration",
    ".json": "mapper",
    **dict.fromkeys(_VIDEOS, "video"),
}
_ADVICE: dict[Kind, str] = {
    "video": "a video. `gazed import` makes a recording of it, and `gazed detect` finds its pupils",
    "frames": "a folder. `gazed import` takes one of frames, and `gazed study` one of calibrations",
    "pupil": "from Pupil Capture or Player. `gazed import` makes a recording of its folder",
    "pupils": "a folder of Pupil recordings. Give one of them to `gazed import`",
    "xdf": "an XDF file. `gazed export` takes gazed's own, and `gazed import` another tracker's",
    "calibration": "a calibration file. Give it to `gazed fit`, with --csv for its gaze",
    "targets": "a table of targets. Give it to `gazed import` as --targets, beside the eye's data",
    "configuration": "a configuration. Give it to `gazed run`, or to another command as --config",
    "mapper": "a mapper. Its samples are in the .csv file beside it, which `gazed fit` takes",
}


def kind_of(path: Path) -> Kind | None:
    if path.is_dir():
        if any((path / name).is_file() for name in PUPIL_FILES):
            return "pupil"
        return "pupils" if any(path.glob("[0-9][0-9][0-9]/info.*")) else "frames"
    if not path.is_file():
        return None
    if path.name in PUPIL_FILES:
        return "pupil"
    tables = (kind for kind, layout in _TABLES.items() if has_header(path, layout))
    return _SUFFIXES.get(path.suffix.lower()) or next(tables, None)


def require_kind(path: Path, *taken: Kind) -> Kind | None:
    """A file of no known kind passes, since its reader can say best what is wrong with it."""
    if (kind := kind_of(path)) and kind not in taken:
        raise GazedError(f"{path} is {_ADVICE[kind]}.")
    return kind
