"""Eye videos and folders of frames as a source: one eye or two."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.formats.pupil.datum import EYE_IDS
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, SheetLayout, read_sheet
from gazed.formats.video.footage import open_footage
from gazed.geometry.angles import Floats
from gazed.profiles import read_toml
from gazed.recording.importing.detection import Detectors, Timed, detectors
from gazed.recording.importing.eyes import paired, readings, side_by_side
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Samples, Source, general, settings_for
from gazed.samples import Sample
from gazed.sources.camera.webcam import WebcamSettings

_NAMES = ("time", "times", "time_s", "time_(s)", "t_s", "timestamp", "timestamps", "timestamp_s")
_TIMESTAMPS = SheetLayout(("t",), aliases=dict.fromkeys(_NAMES, "t"), may_be_unnamed=True)


class Film:
    """One eye's frames and their times. `rate_hz` is for a folder that has no `timestamps`."""

    def __init__(self, path: Path, timestamps: Path | None, rate_hz: float | None = None) -> None:
        self._path, self._timestamps, self._footage = path, timestamps, open_footage(path)
        self.size_px, self.length = self._footage.size_px, self._footage.length
        self.times = None if timestamps is None else read_timestamps(timestamps)
        if timestamps and self.times is not None:
            self.rate_hz = usual_rate_hz(self.times, timestamps)
            if not self._footage.is_video and len(self.times) != self.length:
                raise self._mismatch(self.length)
            self.length = len(self.times)
        elif self._footage.is_video:
            self.rate_hz = usual_rate_hz([0, 1 / self._footage.rate_hz], path)
        elif rate_hz:
            self.rate_hz, self.times = rate_hz, np.arange(self.length) / rate_hz
        else:
            raise GazedError(
                f"The images of {path} have no times. Give --timestamps, or their rate_hz under "
                "[source] in the configuration."
            )

    def samples(
        self, settings: WebcamSettings, children: Detectors, notes: list[str]
    ) -> Iterator[Sample]:
        return children.samples(self._frames(notes), self.size_px, settings)

    def _frames(self, notes: list[str]) -> Iterator[Timed]:
        frames, times = self._footage.frames, self.times
        read, damaged = 0, list[int]()
        for gray, _, t in islice(frames, None if times is None else len(times)):
            if gray is None:
                damaged.append(read)
            yield (t or 0.0) if times is None else float(times[read]), gray
            read += 1
        read += sum(1 for _ in frames)
        # Which frame has which time is known only if they are as many, or the video lost its end.
        if times is not None and not read <= len(times) <= max(read, self._footage.length):
            raise self._mismatch(read)
        if damaged:
            notes.append(
                f"Damage has cost {len(damaged)} of the frames of {self._path}, starting with "
                f"frame {damaged[0]}. The eye counts as lost in them."
            )
        if read < self.length:
            notes.append(
                f"{self._path} claims {self.length} frames, but only {read} could be read. It may "
                "have been cut short, or have lost frames on the way."
            )

    def _mismatch(self, frames: int) -> GazedError:
        assert self.times is not None
        return GazedError(
            f"{self._path} has {frames} frames, but {self._timestamps} has {len(self.times)} "
            "times. Give one for each frame."
        )


def read_timestamps(path: Path) -> Floats:
    """Seconds, from NumPy's own format or from a table."""
    if path.suffix.lower() != ".npy":
        return read_sheet(path, _TIMESTAMPS, _checked)
    try:
        times = np.load(path, mmap_mode="r")
        if times.ndim != 1 or not np.isfinite(times).all():
            raise ValueError("it is not one list of numbers")
    except (ValueError, TypeError, EOFError, AttributeError) as error:
        raise GazedError(f"Cannot read {path} as timestamps: {error}.") from error
    return np.asarray(times, float)


def _checked(columns: Columns) -> Floats:
    t = columns["t"]
    columns.refuse(~np.isfinite(t), "the time is missing. Every frame needs one, in seconds.")
    columns.refuse(np.maximum.accumulate(t) - t > LATE_S, "the time goes back. Use one clock.")
    return t


def open_films(request: ImportRequest) -> Iterator[Source]:
    """One eye's footage, or the right eye's and then the left's. One file may time both."""
    paths, timestamps, lab = request.paths, request.timestamps, request.require_lab("webcam")
    is_stated = request.config and "rate_hz" in read_toml(request.config)["source"]
    rate_hz = lab.source.rate_hz if is_stated else None
    stamps = [*timestamps] * (len(paths) // len(timestamps)) if timestamps else [None] * len(paths)
    films = [Film(*each, rate_hz) for each in zip(paths, stamps, strict=True)]
    camera = settings_for("webcam", lab)
    assert isinstance(camera, WebcamSettings)
    eyes = camera.eyes if len(films) == 1 else tuple(EYE_IDS)
    settings = general(camera, eyes=eyes, rate_hz=max(film.rate_hz for film in films))
    notes: list[str] = []

    def samples() -> Samples:
        with detectors() as children:
            each = [film.samples(camera, children, notes) for film in films]
            if len(each) == 2:
                yield from paired(side_by_side(map(readings, each, EYE_IDS.values())), settings)
                return
            for frame, sample in enumerate(each[0]):
                sample.frames = (frame,)
                yield sample

    length = sum(film.length for film in films) or None
    config = replace(lab, source=settings)
    yield Source(config, samples(), length, notes=notes, has_frames=True)
