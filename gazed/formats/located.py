"""The places of printed tags that have been located, which outlast the daemon."""

from pathlib import Path

import msgspec

from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.geometry.tags import TagLayout
from gazed.runtime.files import make_private_folder, write_whole


class _Located(msgspec.Struct):
    screen_mm: tuple[float, float]
    corners_mm: TagLayout


def save_located(path: Path, screen: Screen, layout: TagLayout) -> None:
    try:
        make_private_folder(path.parent)
        write_whole(path, msgspec.json.encode(_Located(screen.size_mm, layout)))
    except OSError as error:
        raise GazedError(
            f"Cannot store the tags in {path}: {error.strerror}. Check [storage] directory."
        ) from error


def load_located(path: Path, screen: Screen) -> TagLayout:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Located)
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GazedError(f"Cannot read {path}: {error}. Locate the tags again.") from error
    if stored.screen_mm != screen.size_mm:
        raise GazedError("The tags were located on a screen of another size. Locate them again.")
    return stored.corners_mm
