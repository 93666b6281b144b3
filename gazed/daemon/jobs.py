"""The work that the daemon hands to its worker and search processes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from gazed.calibration.fit import Calibration, calibrate
from gazed.calibration.layouts import layout
from gazed.calibration.validation import validate
from gazed.daemon.entry import Entry, Facts, Rows, Setting
from gazed.errors import GazedError
from gazed.mapping.mapper import Mapper
from gazed.storage.calibrations import (
    calibration_path,
    load_calibration,
    make_private_folder,
    save_calibration,
)
from gazed.storage.table import read_table, write_table


def warm_up(setting: Setting, kind: str) -> None:
    """Fit once, so that the first real fit pays for no import."""
    target = np.repeat(layout(13), 10, axis=0)
    t = np.arange(len(target)) / 50
    eye = target + np.random.default_rng(0).normal(0, 0.002, target.shape)
    with suppress(GazedError):
        calibrate(t, eye, target, screen=setting.screen, mapper=kind, seconds=0)


def fit(
    setting: Setting, facts: Facts, rows: Rows | None, kind: str, anchors: bytes | None
) -> Entry:
    """Fit to `rows`, or else to the stored samples, and take over the anchors of another."""
    rows = rows or _stored_rows(setting, facts)
    fitted = calibrate(*rows, screen=setting.screen, mapper=kind, device=asdict(facts), seconds=0)
    return _keep(setting, facts, _with_anchors(fitted, anchors))


def search(setting: Setting, facts: Facts, rows: Rows | None, seconds: float) -> Iterator[bytes]:
    from gazed.calibration.search import improve

    rows = rows or _stored_rows(setting, facts)
    for better in improve(*rows, screen=setting.screen, device=asdict(facts), seconds=seconds):
        yield msgspec.json.encode(better.to_dict())


def adopt(setting: Setting, facts: Facts, better: bytes, anchors: bytes) -> Entry:
    return _keep(setting, facts, _with_anchors(_open(better), anchors))


def anchor(setting: Setting, facts: Facts, calibration: bytes, rows: Rows, shifted: bool) -> Entry:
    return _keep(setting, facts, _open(calibration).anchor(*rows, shifted=shifted))


def measure(setting: Setting, definition: dict[str, Any], rows: Rows) -> dict[str, Any]:
    return validate(Mapper.from_dict(definition), *rows, screen=setting.screen)


def load(setting: Setting, mapper_id: str) -> Entry:
    path = calibration_path(setting.storage, mapper_id)
    if not path.is_file():
        raise GazedError(f"There is no mapper {mapper_id!r}, in memory or in {path.parent}.")
    document = load_calibration(path)
    try:
        facts = replace(msgspec.convert(document, Facts), id=mapper_id)
        return _entry(facts, Calibration.from_dict(document["calibration"]))
    except (msgspec.ValidationError, GazedError) as error:
        raise GazedError(f"{path} cannot be used: {error}") from error


def keep_samples(setting: Setting, name: str, rows: Rows, phase: str) -> None:
    path = calibration_path(setting.storage, name, ".csv")
    try:
        make_private_folder(path.parent)
        path.touch(mode=0o600, exist_ok=False)
        write_table(path, *rows, phase)
    except OSError as error:
        raise GazedError(_not_stored(path, error)) from error


def _stored_rows(setting: Setting, facts: Facts) -> Rows:
    table = read_table(calibration_path(setting.storage, facts.samples or "", ".csv"))
    return table.t, table.eye, table.target


def _open(calibration: bytes) -> Calibration:
    return Calibration.from_dict(msgspec.json.decode(calibration))


def _with_anchors(calibration: Calibration, other: bytes | None) -> Calibration:
    return (
        calibration.with_anchors_of(_open(other)) if other and calibration.mapper else calibration
    )


def _entry(facts: Facts, calibration: Calibration) -> Entry:
    definition = calibration.mapper.to_dict() if calibration.mapper else None
    plain = msgspec.json.encode(calibration.to_dict())
    return Entry(
        facts, plain, definition, calibration.report(), calibration.last_anchor, calibration.screen
    )


def _keep(setting: Setting, facts: Facts, calibration: Calibration) -> Entry:
    """A disk that fails is reported, but does not cost the participant their calibration."""
    entry, path = _entry(facts, calibration), calibration_path(setting.storage, facts.id)
    try:
        make_private_folder(path.parent)
        save_calibration(path, calibration.to_dict(), **asdict(facts))
    except OSError as error:
        return replace(entry, not_stored=_not_stored(path, error))
    return entry


def _not_stored(path: Path, error: OSError) -> str:
    return (
        f"Cannot store calibrations in {path.parent}: {os.strerror(error.errno or 0)}. They work, "
        "but will not outlive a restart. Check [storage] directory and the space on its disk."
    )
