"""Eye videos and folders of frames as a source: one eye or two, or those of a Pupil recording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec

from gazed.config import Config
from gazed.errors import GazedError
from gazed.formats.pupil.datum import EYE_IDS
from gazed.formats.pupil.pupils import EyeReading, Pupils
from gazed.formats.pupil.videos import eye_films
from gazed.formats.video.film import Film, read_timestamps
from gazed.profiles import SourceSettings, read_toml
from gazed.recording.importing.detection import Detectors, detectors
from gazed.recording.importing.eyes import paired, readings, side_by_side
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Samples, Source, settings_for, without_driver
from gazed.samples import Sample
from gazed.sources.camera.webcam import WebcamSettings


def open_films(request: ImportRequest) -> Iterator[Source]:
    """One eye's footage, or the right eye's and then the left's. One file may time both."""
    lab = request.require_lab("webcam")
    is_stated = request.config and "rate_hz" in read_toml(request.config)["source"]
    rate_hz = lab.source.rate_hz if is_stated else None
    times = list(map(read_timestamps, request.timestamps))
    films = [
        Film(path, times[min(number, len(times) - 1)] if times else None, rate_hz)
        for number, path in enumerate(request.paths)
    ]
    camera = _camera(lab)
    eyes = camera.eyes if len(films) == 1 else tuple(EYE_IDS)
    settings = without_driver(camera, eyes=eyes, rate_hz=max(film.rate_hz for film in films))
    notes: list[str] = []

    def samples() -> Samples:
        with detectors() as children:
            each = [children.samples(film.frames(notes), film.size_px, camera) for film in films]
            if len(each) == 2:
                yield from paired(side_by_side(map(readings, each, EYE_IDS.values())), settings)
                return
            for frame, sample in enumerate(each[0]):
                sample.frames = (frame,)
                yield sample

    length = sum(film.length for film in films) or None
    yield Source(replace(lab, source=settings), samples(), length, notes=notes, has_frames=True)


def pupils_found_again(folder: Path, settings: SourceSettings, notes: list[str]) -> Pupils:
    """The pupils in a Pupil recording's videos.

    They are in Pupil's own units, so that a calibration from before the recording still serves.
    """
    least = settings.min_confidence
    camera = msgspec.structs.replace(_camera(None), glints=False, min_confidence=least)
    films = {eye: eye_films(folder, eye, notes) for eye in settings.eyes}
    every = list(chain(*films.values()))
    if not every:
        problem = f"{folder} has no eye videos, such as eye0.mp4, to find pupils in."
        raise GazedError(" ".join([problem, *notes]))

    def normalised(parts: list[Film], children: Detectors) -> Iterator[Sample]:
        for film in parts:
            width, height = film.size_px
            for sample in children.samples(film.frames(notes), film.size_px, camera):
                x, y = sample.eye
                sample.eye = x / width, 1 - y / height
                yield sample

    def read() -> Iterator[EyeReading]:
        with detectors() as children:
            yield from side_by_side(
                readings(normalised(parts, children), EYE_IDS[eye]) for eye, parts in films.items()
            )

    return Pupils(read(), max(film.rate_hz for film in every), sum(film.length for film in every))


def _camera(lab: Config | None) -> WebcamSettings:
    camera = settings_for("webcam", lab)
    assert isinstance(camera, WebcamSettings)
    return camera
