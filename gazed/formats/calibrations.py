"""Calibrations on disk: one JSON file for each mapper, named by its id, and never overwritten."""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gazed.drift.evidence import NO_EVIDENCE
from gazed.errors import GazedError
from gazed.profiles import DeviceFacts, SourceSettings, device_facts
from gazed.protocol.results import Body, Validation
from gazed.runtime.files import write_whole
from gazed.session.records import Flaw, MapperRecord, Person

FORMAT = "gazed-calibration"
FORMAT_VERSION = 2
"""Format 2 only adds fields, so format 1 is read in the same way."""
MAX_FILE_BYTES = 1 << 24
VALIDATION_SUFFIX = ".validation"

_ID = re.compile(r"\w[\w.+-]{0,199}")


def check_suits(mapper: MapperRecord, stored: DeviceFacts, source: SourceSettings) -> None:
    """Raise unless the mapper, which was made for the tracker `stored`, suits this `source`."""
    eyes = len(mapper.definition.eyes) if mapper.definition else 0
    if stored.device not in (None, source.device) or eyes != len(source.eyes):
        raise GazedError(
            f"{mapper.id} was made for {stored.device or 'a tracker'} with {eyes} eye(s), not "
            "for this one. Calibrate again."
        )
    if stored.plane_mm != source.plane_mm:
        made = "with tags and a [screen] of other measures" if source.follows_head else "with tags"
        raise GazedError(
            f"{mapper.id} was made {made if stored.plane_mm else 'without tags'}, so its "
            "positions would be wrong here. Calibrate again."
        )
    for key, value in device_facts(source).signal.items():
        if stored.signal.get(key, value) != value:
            raise GazedError(
                f"{mapper.id} was made with [source] {key} = {stored.signal[key]}, and that is "
                f"now {value}. Calibrate again, or change it back."
            )


def origin_keys(record: MapperRecord) -> Body:
    """What is stored of a record. The rest follows from the calibration, or ends with the run."""
    kept = replace(record, definition=None, result=None, forecast=None, evidence=NO_EVIDENCE)
    kept = replace(kept, seen_t=None, unconfirmed=False)
    return {
        "participant": record.owner.label if record.owner else None,
        **msgspec.to_builtins(kept),
    }


def origin_of(path: Path, document: Body) -> tuple[MapperRecord, DeviceFacts]:
    """The inverse of `origin_keys`, with the validation that was stored later."""
    keys = {"why": "fitted offline"} | document | {"id": path.stem, "unconfirmed": False}
    record, label = msgspec.convert(keys, MapperRecord), document.get("participant")
    if record.owner is None and isinstance(label, str):
        record = replace(record, owner=Person(label, label))
    if (beside := path.with_suffix(VALIDATION_SUFFIX)).exists():
        figures = msgspec.convert(_read(beside), Validation)
        flaw: Flaw | None = None if figures.passed else "failed"
        record = replace(record, validation=figures, flaw=flaw)
    return record, msgspec.convert(document, DeviceFacts)


def stored_owner(storage: Path, mapper_id: str | None) -> Person | None:
    """Whose a stored mapper is. None if its file does not say, or cannot be read."""
    with suppress(GazedError, msgspec.ValidationError):
        path = calibration_path(storage, mapper_id or "")
        return origin_of(path, load_calibration(path))[0].owner
    return None


def save_validation(path: Path, figures: Validation) -> None:
    """Store the last validation of the calibration at `path`, to outlast a restart."""
    write_whole(path.with_suffix(VALIDATION_SUFFIX), msgspec.json.encode(figures))


def new_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)


def calibration_path(storage: Path, mapper_id: str, suffix: str = ".json") -> Path:
    if not _ID.fullmatch(mapper_id):
        raise GazedError(
            f"{mapper_id[:60]!r} is not a mapper's id. An id is the name, without .json, of a "
            "file in the storage folder's `calibrations`."
        )
    return storage / "calibrations" / (mapper_id + suffix)


def save_calibration(path: Path, calibration: dict[str, Any], **facts: object) -> None:
    """Write a new file that only this user can read. `facts` are stored beside the calibration."""
    document = {"format": FORMAT, "version": FORMAT_VERSION, **facts, "calibration": calibration}
    write_whole(path, msgspec.json.encode(document), overwrite=False)


def _read(path: Path) -> Body:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise GazedError(f"{path} is over {MAX_FILE_BYTES} bytes: it is not a calibration.")
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except OSError as error:
        raise GazedError(f"Cannot read the calibration {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(f"{path} is damaged ({error}). Calibrate again.") from error


def load_calibration(path: Path) -> Body:
    """A stored calibration's origin, with the calibration itself under "calibration"."""
    document = _read(path)
    if document.get("format") != FORMAT or "calibration" not in document:
        raise GazedError(f"{path} is not a calibration written by gazed.")
    if document.get("version") not in range(1, FORMAT_VERSION + 1):
        raise GazedError(
            f"{path} has format version {document.get('version')!r}, and this gazed reads "
            f"up to {FORMAT_VERSION}. Upgrade gazed."
        )
    return document
