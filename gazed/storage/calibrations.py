"""Calibrations on disk: one JSON file for each mapper, named by its id, and never overwritten."""

import os
import re
import secrets
import time
from pathlib import Path
from typing import Any

import msgspec

from gazed.errors import GazedError

FORMAT = "gazed-calibration"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 24

_ID = re.compile(r"\w[\w.+-]{0,199}")


def new_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)


def calibration_path(storage: Path, mapper_id: str, suffix: str = ".json") -> Path:
    if not _ID.fullmatch(mapper_id):
        raise GazedError(
            f"{mapper_id[:60]!r} is not a mapper's id. An id is the name, without .json, of a "
            "file in the storage folder's `calibrations`."
        )
    return storage / "calibrations" / (mapper_id + suffix)


def make_private_folder(folder: Path) -> None:
    for level in (folder.parent, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)


def save_calibration(path: Path, calibration: dict[str, Any], **facts: object) -> None:
    """Write a new file that only this user can read. `facts` are stored beside the calibration."""
    document = {"format": FORMAT, "version": FORMAT_VERSION, **facts, "calibration": calibration}
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:  # noqa: PTH123
            file.write(msgspec.json.encode(document))
    except OSError:
        path.unlink()
        raise


def load_calibration(path: Path) -> dict[str, Any]:
    """The facts of a stored calibration, with the calibration itself under "calibration"."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise GazedError(f"{path} is over {MAX_FILE_BYTES} bytes: it is not a calibration.")
        document = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except OSError as error:
        raise GazedError(f"Cannot read the calibration {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(f"{path} is damaged ({error}). Calibrate again.") from error
    if document.get("format") != FORMAT or "calibration" not in document:
        raise GazedError(f"{path} is not a calibration written by gazed.")
    if document.get("version") != FORMAT_VERSION:
        raise GazedError(
            f"{path} has format version {document.get('version')!r}, and this gazed reads "
            f"{FORMAT_VERSION}. Upgrade gazed."
        )
    return document
