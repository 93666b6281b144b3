"""A calibration file as a source."""

from collections.abc import Iterator
from dataclasses import replace

from gazed.config import Config
from gazed.errors import GazedError
from gazed.formats.calibration_file import CalibrationFile
from gazed.recording.fit_setup import SetupOptions, find_setup
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Samples, Source, without_driver

_ROWS_AT_ONCE = 4096


def open_calibration_file(request: ImportRequest) -> Iterator[Source]:
    """The file in the set-up that `gazed fit` would find for it."""
    if request.targets:
        raise GazedError(f"{request.path} has its own targets. Leave out --targets.")
    setup = find_setup(SetupOptions(request.config, request.screen), request.path)
    yield calibration_source(setup.read(request.path), setup.config())


def calibration_source(file: CalibrationFile, lab: Config) -> Source:
    """The file's samples and targets. It dates a target by when it was on the screen."""

    def samples() -> Samples:
        for first in range(0, len(file.rows), _ROWS_AT_ONCE):
            yield from file.samples(slice(first, first + _ROWS_AT_ONCE))

    config = replace(lab, source=file.as_tracker(without_driver(lab.source)), screen_delay_ms=0.0)
    return Source(config, samples(), len(file.rows), targets=file.phases)
