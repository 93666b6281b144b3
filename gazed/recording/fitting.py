"""A file's last calibration, fitted once: for its figures, its stored mapper and its gaze."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import msgspec
import numpy as np

from gazed.calibration.collection import Gathered
from gazed.calibration.device import read_device
from gazed.calibration.fit import Calibration, calibrate_rows
from gazed.calibration.validation import judged, validate
from gazed.daemon.jobs import Answer, FitMapper, Job, StoreMapper
from gazed.daemon.virtual import InlineWorker
from gazed.errors import GazedError
from gazed.formats.calibrations import save_calibration
from gazed.formats.kinds import require_kind
from gazed.formats.recording import Progress, Recording, silently
from gazed.protocol.results import Validation
from gazed.recording.fit_setup import FitSetup, SetupOptions, find_setup
from gazed.recording.importing.calibration_file import calibration_source
from gazed.recording.importing.run import write_recording
from gazed.recording.refit.recording import Refitted
from gazed.recording.refit.samples import RecordedHistory
from gazed.session.facts import Collected, Validated
from gazed.session.records import Person


@dataclass(frozen=True)
class LastCalibration:
    """The samples of a file's last calibration and of its validation, cut to their windows."""

    path: Path
    setup: FitSetup
    calibration: Gathered
    validation: Gathered | None
    window_ms: tuple[float, float] | None
    """None if the file says which samples are in the windows."""
    count: int
    """How many calibrations the file has."""
    warnings: tuple[str, ...] = ()

    def validated_on(self, path: Path) -> "LastCalibration":
        """The same calibration, with the validation of another calibration file."""
        validation = self.setup.read(path).validation()
        if validation is None:
            raise GazedError(f'{path} has no rows with the phase "validation".')
        if (validation.rows.poses is None) != (self.calibration.rows.poses is None):
            raise GazedError("Only one of the calibration and the validation was made with tags.")
        return replace(self, validation=validation)


def is_recording(path: Path) -> bool:
    """Whether this is an XDF file, and not a calibration file."""
    return path.suffix.lower() == ".xdf"


def last_calibration(path: Path, options: SetupOptions) -> LastCalibration:
    """Read a calibration file or a recording."""
    require_kind(path, "calibration", "xdf")
    if is_recording(path):
        return _last_recorded(Recording(path), options)
    setup = find_setup(options, path)
    file = setup.read(path)
    window_ms = None if file.is_cut else file.window_ms
    count = len(file.phases.calibrations)
    return LastCalibration(path, setup, file.calibration(), file.validation(), window_ms, count)


def _last_recorded(recording: Recording, options: SetupOptions) -> LastCalibration:
    setup = find_setup(options, recording.path, FitSetup(recording.screen))
    history = RecordedHistory(recording, setup.window_ms)
    collected, calibration, validation = history.last_calibration()
    if not (options.config or options.screen):
        recorded = {"device": recording.source.device} | collected.device.given()
        setup = replace(setup, device=recorded | setup.device)
        validations = [fact for fact, _ in recording.moments if isinstance(fact, Validated)]
        if validations and not (options.device or options.limit_deg):
            setup = replace(setup, limit_deg=validations[-1].figures.limit_deg)
    person = _person_of(recording, collected)
    return LastCalibration(
        path=recording.path,
        setup=replace(setup, device=setup.device | {"participant": person.label, "owner": person}),
        calibration=calibration,
        validation=validation,
        window_ms=setup.window_ms,
        count=sum(each.purpose == "calibration" for each in history.collections),
        warnings=tuple(recording.warnings),
    )


def _person_of(recording: Recording, collected: Collected) -> Person:
    """Who sat there when this was collected, or else when the file first used it."""
    for fact, session in recording.moments:
        if fact is collected or (session.active and session.active.samples == collected.id):
            return session.person
    return recording.moments[-1].session.person


class FileFit:
    def __init__(self, samples: LastCalibration, seconds: float, seed: int) -> None:
        self.samples = samples
        self._setup = setup = samples.setup
        self._seconds, self._seed = seconds, seed
        self.calibration: Calibration = calibrate_rows(
            samples.calibration.rows,
            screen=setup.screen,
            mapper=setup.mapper,
            device=setup.device,
            seconds=seconds,
            seed=seed,
        )
        self.warnings = [*samples.warnings, *samples.calibration.notes]

    def validation(self, mapper_id: str) -> Validation | None:
        """The mapper's figures on the validation's samples, if there are both."""
        mapper, gathered, setup = self.calibration.mapper, self.samples.validation, self._setup
        if mapper is None or gathered is None:
            return None
        measured = validate(mapper, gathered.rows, setup.screen)
        limit_deg = setup.limit_deg or read_device(setup.device).error_limit_deg
        notes, unseen = gathered.notes, gathered.unseen
        return judged(measured, limit_deg, mapper=mapper_id, notes=notes, unseen=unseen)

    def save(self, path: Path, validation: Validation | None) -> None:
        """Store the mapper as the daemon does, so that `use` can load it."""
        has_poses = self.samples.calibration.rows.poses is not None
        about = self._setup.device | {
            "plane_mm": self._setup.screen.plane_mm if has_poses else None
        }
        if validation:
            about["validation"] = validation
            about["flaw"] = None if validation.passed else "failed"
        save_calibration(path, self.calibration.to_dict(), **about)

    @contextmanager
    def recording(self, inferred: bool, progress: Progress = silently) -> Iterator[Recording]:
        """Give the whole file as a refitted recording, whose last calibration is this very fit."""
        path, setup = self.samples.path, self._setup
        with ExitStack() as stack:
            if not is_recording(path):
                source = calibration_source(setup.read(path), setup.config())
                path = Path(stack.enter_context(TemporaryDirectory()), "imported.xdf")
                worker = partial(_WorkerWithFit, self)
                self.warnings += write_recording(source, path, worker=worker).warnings
            yield Refitted(
                path,
                mapper=setup.mapper,
                window_ms=setup.window_ms,
                progress=progress,
                inferred=inferred,
                seconds=self._seconds,
                seed=self._seed,
                last=self.calibration,
            )


class _WorkerWithFit(InlineWorker):
    """Takes a fit that has been made already, when an import comes to the same samples."""

    def __init__(self, fit: FileFit, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._fit = fit

    async def do(self, job: Job[Answer]) -> Answer:
        fitted = self._fit.samples.calibration.rows
        if isinstance(job, FitMapper) and np.array_equal(job.rows.t, fitted.t):
            calibration = msgspec.json.encode(self._fit.calibration.to_dict())
            return cast(Answer, await super().do(StoreMapper(job.record, calibration)))
        return await super().do(job)
