"""Carries out the daemon's jobs, in its worker and search processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import singledispatch
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.calibration.fit import Calibration, calibrate, calibrate_rows
from gazed.calibration.layouts import layout
from gazed.calibration.showings import checked, find_fixations
from gazed.calibration.validation import measure
from gazed.daemon import jobs
from gazed.daemon.jobs import NewMapper, WorkerSetup
from gazed.drift.anchoring import Footing
from gazed.drift.evidence import NO_EVIDENCE, KnownFixation
from gazed.drift.inferred import anchor_places
from gazed.drift.looks import InferredAnchor
from gazed.drift.measuring import held_to, known_fixations
from gazed.errors import GazedError
from gazed.formats import calibrations
from gazed.formats.table import read_table, write_table
from gazed.geometry.angles import error_deg
from gazed.geometry.areas import Area
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.mapper import Mapper, combine
from gazed.mapping.rows import Rows
from gazed.protocol.results import AnchorOutcome, as_body
from gazed.runtime.files import make_private_folder
from gazed.session.records import MapperRecord

_MORE = 1.2
"""A suspicion that has grown by less than this factor is not worth a new mapper."""


@singledispatch
def carry_out(job: object, setup: WorkerSetup) -> object:
    """Return the job's answer, from the function below that takes its type."""
    raise TypeError(f"The worker has no way to do {type(job).__name__}.")


@carry_out.register
def _warm_up(job: jobs.WarmUp, setup: WorkerSetup) -> None:
    target = np.repeat(layout(13), 10, axis=0)
    t = np.arange(len(target)) / 50
    eye = target + np.random.default_rng(0).normal(0, 0.002, target.shape)
    with suppress(GazedError):
        calibrate(t, eye, target, screen=setup.screen, mapper=job.kind, seconds=0)


@carry_out.register
def _fit(job: jobs.FitMapper, setup: WorkerSetup) -> NewMapper:
    fitted = calibrate_rows(
        job.rows, screen=setup.screen, mapper=job.kind, device=setup.device.given(), seconds=0
    )
    return _keep(setup, job.record, _following(job.record, fitted, job.anchors_of))


@carry_out.register
def _find_stray_targets(
    job: jobs.FindStrayTargets, setup: WorkerSetup
) -> tuple[tuple[float, float], ...]:
    fitted = calibrate_rows(job.rows, screen=setup.screen, device=setup.device.given(), seconds=0)
    return fitted.fit_report().redo


def search(setup: WorkerSetup, rows: Rows, seconds: float) -> Iterator[bytes]:
    """Yield each better calibration that a symbolic search finds. It has a process of its own."""
    from gazed.calibration.search import improve_rows

    for better in improve_rows(rows, setup.screen, setup.device.given(), seconds):
        yield msgspec.json.encode(better.to_dict())


@carry_out.register
def _store_mapper(job: jobs.StoreMapper, setup: WorkerSetup) -> NewMapper:
    return _keep(setup, job.record, _following(job.record, _open(job.calibration), job.anchors_of))


@carry_out.register
def _apply_anchor(job: jobs.ApplyAnchor, setup: WorkerSetup) -> jobs.AnchoredMapper:
    before = replace(_open(job.calibration), later_evidence=job.base.evidence)
    after = before.anchor_rows(job.rows, job.footing)
    report = after.anchored
    assert report is not None and report.effect is not None
    if job.footing is not Footing.STEADY and not report.applied:
        raise GazedError(f"The anchor was not used, and gaze is doubtful. {report.reason}")
    record = job.base.anchored(job.mapper_id, job.t, job.look, report.effect)
    outcome = AnchorOutcome(
        t=job.t,
        mapper=job.mapper_id,
        x=report.x,
        y=report.y,
        error_deg=report.error_deg,
        applied=report.applied,
        reason=report.reason,
        pupil=after.fit_report().pupil,
    )
    return jobs.AnchoredMapper(_keep(setup, record, after), report.effect, outcome)


@carry_out.register
def _infer_anchors(job: jobs.InferAnchors, setup: WorkerSetup) -> jobs.InferredCalibration:
    learnt = _open(job.calibration)
    if job.is_first:
        learnt = replace(learnt, later_evidence=job.in_use.evidence)
    changes: dict[float, InferredAnchor | None] = {}
    for fixation in job.fixations:
        areas = msgspec.msgpack.decode(fixation.areas, type=list[Area])
        places, radii_deg = anchor_places(areas, (fixation.look.x, fixation.look.y), setup.screen)
        rows, before = fixation.rows, learnt.inference
        learnt = learnt.anchor_rows_among(rows, places, radii_deg)
        changes |= learnt.inference.changes(before)
    in_use = Mapper.of(job.in_use.definition)
    apart_deg = error_deg(setup.screen, learnt.gaze(rows), in_use.gaze(rows))
    moved = float(np.median(np.nan_to_num(apart_deg))) / learnt.forecast().deg(rows.t[-1])
    suspects_more = learnt.evidence.suspected_deg > _MORE * job.in_use.evidence.suspected_deg
    encoded = msgspec.json.encode(learnt.to_dict())
    return jobs.InferredCalibration(encoded, changes, moved, suspects_more)


@carry_out.register
def _delete_mapper(job: jobs.DeleteMapper, setup: WorkerSetup) -> None:
    with _storing(path := calibrations.calibration_path(setup.storage, job.mapper_id)):
        path.unlink(missing_ok=True)


@carry_out.register
def _measure_mapper(job: jobs.MeasureMapper, setup: WorkerSetup) -> jobs.Measured:
    mapper, rows = Mapper.of(job.mapper.definition), checked(job.rows)
    each_eye = mapper.each_eye(rows)
    showings, _ = find_fixations(rows.t, rows.target)
    known = known_fixations(rows, combine(each_eye, mapper.weights), showings, setup.screen)
    return jobs.Measured(measure(rows, each_eye, mapper.weights, setup.screen), known)


@carry_out.register
def _measure_again(job: jobs.MeasureAgain, setup: WorkerSetup) -> list[KnownFixation]:
    return held_to(Mapper.of(job.mapper.definition).gaze, job.known, setup.screen)


@carry_out.register
def _load_mapper(job: jobs.LoadMapper, setup: WorkerSetup) -> jobs.LoadedMapper:
    path = calibrations.calibration_path(setup.storage, job.mapper_id)
    if not path.is_file():
        raise GazedError(f"There is no mapper {job.mapper_id!r}, in memory or in {path.parent}.")
    document = calibrations.load_calibration(path)
    try:
        record, tracker = calibrations.origin_of(path, document)
        calibration = Calibration.from_dict(document["calibration"])
        return jobs.LoadedMapper(_new_mapper(record, calibration), tracker)
    except (msgspec.ValidationError, GazedError) as error:
        raise GazedError(f"{path} cannot be used: {error}") from error


@carry_out.register
def _load_samples(job: jobs.LoadSamples, setup: WorkerSetup) -> Rows:
    table = read_table(calibrations.calibration_path(setup.storage, job.name, ".csv"))
    return table.rows


@carry_out.register
def _store_samples(job: jobs.StoreSamples, setup: WorkerSetup) -> None:
    with _storing(path := calibrations.calibration_path(setup.storage, job.name, ".csv")):
        write_table(path, job.rows, job.phase)


@carry_out.register
def _store_validation(job: jobs.StoreValidation, setup: WorkerSetup) -> None:
    with _storing(path := calibrations.calibration_path(setup.storage, job.validation.mapper)):
        calibrations.save_validation(path, job.validation)


def _open(calibration: bytes) -> Calibration:
    return Calibration.from_dict(msgspec.json.decode(calibration))


def _following(record: MapperRecord, fit: Calibration, anchors_of: bytes | None) -> Calibration:
    """A fit with another calibration's anchors, held to the evidence that its record inherits."""
    if fit.mapper is None:
        return fit
    if anchors_of:
        fit = fit.with_anchors_of(_open(anchors_of))
    return fit if record.evidence == NO_EVIDENCE else fit.with_evidence(record.evidence)


def _new_mapper(record: MapperRecord, calibration: Calibration) -> NewMapper:
    definition = calibration.mapper.definition() if calibration.mapper else None
    result = calibration.fit_report().as_result(record.t or 0.0, record.fit or record.id)
    if record.note:
        result = replace(result, notes=(record.note, *result.notes))
    record = replace(
        record,
        definition=definition,
        forecast=calibration.forecast() if calibration.mapper else None,
        evidence=calibration.evidence,
        result=None if record.borrowed or record.fit == OWN_GAZE else result,
    )
    return NewMapper(record, msgspec.json.encode(calibration.to_dict()))


def _keep(setup: WorkerSetup, record: MapperRecord, calibration: Calibration) -> NewMapper:
    """A disk that fails is reported, but does not cost the participant their calibration."""
    made = _new_mapper(record, calibration)
    try:
        with _storing(path := calibrations.calibration_path(setup.storage, record.id)):
            about = as_body(setup.device) | calibrations.origin_keys(record)
            calibrations.save_calibration(path, calibration.to_dict(), **about)
    except GazedError as error:
        return replace(made, not_stored=str(error))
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
