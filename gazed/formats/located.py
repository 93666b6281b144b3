"""What outlasts the daemon of printed tags: where they were located, and which have moved."""

from pathlib import Path
from typing import TypeVar

import msgspec

from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.geometry.tags import TagFaults, TagLayout
from gazed.runtime.files import make_private_folder, write_whole

Stored = TypeVar("Stored")


class _Located(msgspec.Struct):
    screen_mm: tuple[float, float]
    corners_mm: TagLayout


def save_located(path: Path, screen: Screen, layout: TagLayout) -> None:
    _save(path, _Located(screen.size_mm, layout))


def load_located(path: Path, screen: Screen) -> TagLayout:
    stored = _load(path, _Located(screen.size_mm, {}))
    if stored.screen_mm != screen.size_mm:
        raise GazedError("The tags were located on a screen of another size. Locate them again.")
    return stored.corners_mm


def save_faults(path: Path, faults: TagFaults) -> None:
    """`path` is that of the located tags, beside which these are kept."""
    _save(_faults_path(path), faults)


def load_faults(path: Path) -> TagFaults:
    return _load(_faults_path(path), TagFaults())


def _faults_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.moved")


def _save(path: Path, record: object) -> None:
    try:
        make_private_folder(path.parent)
        write_whole(path, msgspec.json.encode(record))
    except OSError as error:
        raise GazedError(
            f"Cannot store the tags in {path}: {error.strerror}. Check [storage] directory."
        ) from error


def _load(path: Path, if_missing: Stored) -> Stored:
    try:
        return msgspec.json.decode(path.read_bytes(), type=type(if_missing))
    except FileNotFoundError:
        return if_missing
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GazedError(f"Cannot read {path}: {error}. Locate the tags again.") from error
