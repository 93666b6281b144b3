"""The work that the daemon hands to its worker and search processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np

from gazed.calibration.calibration import SLIPPED
from gazed.calibration.fit import Calibration, calibrate, calibrate_rows
from gazed.calibration.layouts import layout
from gazed.calibration.validation import validate
from gazed.daemon.worker import Glimpse, Lab, Made, Pondered
from gazed.drift.inferred import anchor_places
from gazed.drift.looks import InferredAnchor, Look
from gazed.errors import GazedError
from gazed.formats import calibrations
from gazed.formats.private import make_private_folder, write_new
from gazed.formats.table import read_table, write_table
from gazed.geometry.angles import error_deg
from gazed.geometry.areas import Area
from gazed.mapping.mapper import Mapper
from gazed.mapping.rows import Rows
from gazed.session.records import Body, Effect, MapperRecord


def warm_up(lab: Lab, kind: str) -> None:
    """Fit once, so that the first real fit pays for no import."""
    target = np.repeat(layout(13), 10, axis=0)
    t = np.arange(len(target)) / 50
    eye = target + np.random.default_rng(0).normal(0, 0.002, target.shape)
    with suppress(GazedError):
        calibrate(t, eye, target, screen=lab.screen, mapper=kind, seconds=0)


def fit(lab: Lab, record: MapperRecord, rows: Rows, kind: str, anchors: bytes | None) -> Made:
    """Fit, and take over the anchors of another calibration."""
    fitted = calibrate_rows(rows, screen=lab.screen, mapper=kind, device=lab.device, seconds=0)
    return _keep(lab, record, _with_anchors(fitted, anchors))


def astray(lab: Lab, rows: Rows) -> object:
    """The targets that the others say were not looked at."""
    return calibrate_rows(rows, screen=lab.screen, device=lab.device, seconds=0).report()["redo"]


def search(lab: Lab, rows: Rows, seconds: float) -> Iterator[bytes]:
    from gazed.calibration.search import improve_rows

    for better in improve_rows(rows, lab.screen, lab.device, seconds):
        yield msgspec.json.encode(better.to_dict())


def adopt(lab: Lab, record: MapperRecord, fitted: bytes, anchors: bytes) -> Made:
    return _keep(lab, record, _with_anchors(_open(fitted), anchors))


def anchor(
    lab: Lab,
    base: MapperRecord,
    mapper_id: str,
    t: float,
    calibration: bytes,
    look: Look,
    rows: Rows,
    jumps: bool,
    may_slip: bool,
) -> Made:
    """The mapper that follows `base` at time `t`. Confirming a slip goes before a jump."""
    before = _open(calibration)
    after = before.anchor_rows(rows, shifted=jumps and not may_slip)
    outcome = after.last_anchor or {}
    effect: Effect = "jump" if jumps else "applied" if outcome["applied"] else "held back"
    if may_slip and outcome["reason"] == SLIPPED:
        effect = "slip"
    elif may_slip and jumps:
        after = before.anchor_rows(rows, shifted=True)
        outcome = after.last_anchor or {}
    if effect == "jump" and not outcome["applied"]:
        raise GazedError(f"The anchor was not used, and gaze is doubtful. {outcome['reason']}")
    kept = _keep(lab, base.anchored(mapper_id, t, look, effect), after)
    return msgspec.structs.replace(kept, anchor=(effect, outcome))


def ponder(lab: Lab, in_use: Body, calibration: bytes, glimpses: list[Glimpse]) -> Pondered:
    """Learn from fixations that may have been on anchor areas. Nothing is stored."""
    learnt, changes = _open(calibration), dict[float, InferredAnchor | None]()
    for glimpse in glimpses:
        areas = msgspec.msgpack.decode(glimpse.areas, type=list[Area])
        places, radii_deg = anchor_places(areas, (glimpse.look.x, glimpse.look.y), lab.screen)
        rows, before = glimpse.rows, learnt.glances
        learnt = learnt.anchor_rows_among(rows, places, radii_deg)
        changes |= learnt.glances.changes(before)
    apart_deg = error_deg(lab.screen, learnt.gaze(rows), Mapper.from_dict(in_use).gaze(rows))
    moved = float(np.median(np.nan_to_num(apart_deg))) / learnt.bound_deg(rows.t[-1])
    return Pondered(msgspec.json.encode(learnt.to_dict()), changes, moved)


def keep(lab: Lab, record: MapperRecord, calibration: bytes) -> Made:
    return _keep(lab, record, _open(calibration))


def forget(lab: Lab, mapper_id: str) -> None:
    with _storing(path := calibrations.calibration_path(lab.storage, mapper_id)):
        path.unlink(missing_ok=True)


def measure(lab: Lab, definition: Body, rows: Rows) -> Body:
    return validate(Mapper.from_dict(definition), rows, lab.screen)


def load(lab: Lab, mapper_id: str) -> tuple[Made, calibrations.Tracker]:
    path = calibrations.calibration_path(lab.storage, mapper_id)
    if not path.is_file():
        raise GazedError(f"There is no mapper {mapper_id!r}, in memory or in {path.parent}.")
    document = calibrations.load_calibration(path)
    try:
        record, device = calibrations.origin_of(path, document)
        return _made(record, Calibration.from_dict(document["calibration"])), device
    except (msgspec.ValidationError, GazedError) as error:
        raise GazedError(f"{path} cannot be used: {error}") from error


def load_samples(lab: Lab, name: str) -> Rows:
    table = read_table(calibrations.calibration_path(lab.storage, name, ".csv"))
    return table.rows


def keep_samples(lab: Lab, name: str, rows: Rows, phase: str) -> None:
    with _storing(path := calibrations.calibration_path(lab.storage, name, ".csv")):
        write_new(path, b"")
        try:
            write_table(path, rows, phase)
        except OSError:
            path.unlink()  # A part would later be refitted as if it were the whole.
            raise


def keep_validation(lab: Lab, mapper_id: str, figures: Body) -> None:
    with _storing(path := calibrations.calibration_path(lab.storage, mapper_id)):
        calibrations.save_validation(path, figures)


def _open(calibration: bytes) -> Calibration:
    return Calibration.from_dict(msgspec.json.decode(calibration))


def _with_anchors(calibration: Calibration, other: bytes | None) -> Calibration:
    if other and calibration.mapper:
        return calibration.with_anchors_of(_open(other))
    return calibration


def _made(record: MapperRecord, calibration: Calibration) -> Made:
    definition = calibration.mapper.to_dict() if calibration.mapper else None
    result: Body = calibration.report() | {"mapper": record.fit or record.id, "t": record.t or 0.0}
    result["notes"] = [*filter(None, [record.note]), *result["notes"]]
    bound = calibration.bound() if calibration.mapper else None
    record = msgspec.structs.replace(
        record, definition=definition, bound=bound, result=None if record.borrowed else result
    )
    return Made(record, msgspec.json.encode(calibration.to_dict()))


def _keep(lab: Lab, record: MapperRecord, calibration: Calibration) -> Made:
    """A disk that fails is reported, but does not cost the participant their calibration."""
    made = _made(record, calibration)
    try:
        with _storing(path := calibrations.calibration_path(lab.storage, record.id)):
            about = lab.device | calibrations.origin_keys(record)
            calibrations.save_calibration(path, calibration.to_dict(), **about)
    except GazedError as error:
        return msgspec.structs.replace(made, not_stored=str(error))
    return made


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        make_private_folder(path.parent)
        yield
    except OSError as error:
        raise GazedError(
            f"Cannot store calibrations in {path.parent}: {os.strerror(error.errno or 0)}. They "
            "work, but will not outlive a restart. Check [storage] directory and the space on its "
            "disk."
        ) from error
