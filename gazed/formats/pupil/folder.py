"""What is where in the folder of a Pupil recording."""

from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from gazed.formats.pupil.datum import EYE_IDS
from gazed.formats.sheet import SheetLayout, has_header
from gazed.geometry.angles import Floats

INFO_FILES = ("info.player.json", "info.csv")
PUPIL_FILES = {"recorded": "pupil.pldata", "offline": "offline_data/offline_pupil.pldata"}
"""Where Capture and Player keep the pupils that they found."""
_MARKS_OF_A_RECORDING = (*INFO_FILES, PUPIL_FILES["recorded"])
_MARKS_OF_NEON = ("gaze ps1.raw", "Neon Sensor Module*", "PI left*", "PI world*")
_EYE_VIDEOS = (".mp4", ".mjpeg", ".avi", ".mkv")


def _is_2d(cells: list[str], _: list[int]) -> Floats:
    return np.array(["2d" in cell.lower() for cell in cells], float)


POSITIONS = SheetLayout(
    ("pupil_timestamp", "eye_id", "confidence", "norm_pos_x", "norm_pos_y", "diameter"),
    ("method",),
    words={"method": _is_2d},
)
"""Player's `pupil_positions.csv`."""


def is_pupil(path: Path) -> bool:
    """Whether this is the folder of a Pupil recording, or a file that belongs in one."""
    if path.is_dir():
        return any((path / name).is_file() for name in _MARKS_OF_A_RECORDING)
    if not path.is_file():
        return False
    by_name = path.name in _MARKS_OF_A_RECORDING or path.stem.startswith("pupil_positions")
    return by_name or path.suffix.lower() == ".pldata" or has_header(path, POSITIONS)


def is_pupil_day(path: Path) -> bool:
    """Whether this is a folder in which Capture has numbered its recordings."""
    return path.is_dir() and any(path.glob("[0-9][0-9][0-9]/info.*"))


def is_neon(path: Path) -> bool:
    """Whether this is a folder from the phone of a Neon or an Invisible, or from Pupil Cloud."""
    if not path.is_dir():
        return False
    from_the_cloud = (path / "info.json").is_file() and (path / "gaze.csv").is_file()
    return from_the_cloud or any(any(path.glob(name)) for name in _MARKS_OF_NEON)


def folder_of(path: Path) -> Path:
    """The recording's folder. Player keeps what it makes one or two folders down."""
    places = (path,) if path.is_dir() else path.absolute().parents[:3]
    return next((place for place in places if is_pupil(place)), places[0])


def eye_videos(folder: Path, eye: str) -> list[Path]:
    """An eye's videos, in order. Capture begins another file whenever a camera comes back."""
    stem = f"eye{EYE_IDS[eye]}"
    paths = chain(folder.glob(f"{stem}.*"), folder.glob(f"{stem}_[0-9][0-9][0-9].*"))
    return sorted(path for path in paths if path.suffix in _EYE_VIDEOS)


class _Info(msgspec.Struct):
    start_time_system_s: float


def started(folder: Path) -> datetime | None:
    """When the recording began, if the folder says."""
    with suppress(OSError, OverflowError, ValueError, msgspec.DecodeError):
        info = msgspec.json.decode((folder / "info.player.json").read_bytes(), type=_Info)
        return datetime.fromtimestamp(info.start_time_system_s).astimezone()
    return None
