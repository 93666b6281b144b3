"""A Pupil recording's pupils: as recorded, as Player detected or exported them, or found again."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.formats.pupil.datum import EYE_IDS, Datum
from gazed.formats.pupil.folder import POSITIONS, eye_videos
from gazed.formats.pupil.pldata import PlData
from gazed.formats.pupil.pupils import STEPS_S, PupilData
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, read_sheet
from gazed.geometry.angles import Floats
from gazed.profiles import SourceSettings
from gazed.recording.importing.eyes import EyeReading, readings, side_by_side
from gazed.recording.importing.source import settings_for
from gazed.samples import Sample

_STEPS_S = (STEPS_S[0], math.inf)
"""A step forward keeps its length, since the times are to be Pupil's own."""


class Pupils(NamedTuple):
    readings: Iterator[EyeReading]
    """In order of time."""
    rate_hz: float
    expected: int | None


def stamps_since_reset(path: Path) -> tuple[Floats | None, bool]:
    """The times that Capture listed beside a `.pldata`, on its last clock; and if it had others."""
    try:
        stamps = np.load(path.with_name(f"{path.stem}_timestamps.npy"))
    except (OSError, ValueError, EOFError):  # It is written only when a recording ends well.
        return None, False
    resets = np.flatnonzero(np.diff(stamps) < STEPS_S[0])
    return stamps[resets[-1] + 1 if len(resets) else 0 :], bool(len(resets))


def stored(path: Path, settings: SourceSettings, notes: list[str]) -> Pupils:
    data = PupilData(path, settings.eyes)
    rate_hz, (stamps, went_back) = data.rate_hz(), stamps_since_reset(path)

    def read() -> Iterator[EyeReading]:
        # Scripts often set Pupil's clock just after they start a recording. The last clock counts.
        origins = (origin for _, origin in data.timeline(rate_hz, _STEPS_S))
        may_be_reset = went_back or stamps is None
        last_origin = deque(origins, maxlen=1).pop() if may_be_reset else next(origins)
        for datum, origin in data.timeline(rate_hz, _STEPS_S):
            yield EyeReading(datum.timestamp + (last_origin - origin), datum)
        if data.resets:
            notes.append(
                "Pupil's clock was set back during the recording. The samples from before were "
                "moved to lead up to that moment, but any annotations from before were not."
            )
        note_damage(data.file, notes)

    return Pupils(_in_order(read()), rate_hz, None)


def note_damage(file: PlData, notes: list[str]) -> None:
    if file.damage:
        notes.append(f"{len(file.damage)} damaged records of {file.path} were left out.")


def _in_order(data: Iterable[EyeReading]) -> Iterator[EyeReading]:
    """Capture writes the eyes as they arrive. Live, the one that is behind makes no gaze."""
    held: list[tuple[float, int, EyeReading]] = []
    for number, reading in enumerate(data):
        heapq.heappush(held, (reading.t, number, reading))
        while held[0][0] < reading.t - LATE_S:
            yield heapq.heappop(held)[2]
    yield from (reading for _, _, reading in sorted(held))


def exported(path: Path, settings: SourceSettings) -> Pupils:
    """From Player's `pupil_positions.csv`."""
    rows = read_sheet(path, POSITIONS, _positions)
    rows = rows[np.isin(rows[:, 1], [EYE_IDS[eye] for eye in settings.eyes])]
    rate_hz = usual_rate_hz(max((rows[rows[:, 1] == id_, 0] for id_ in (0, 1)), key=len), path)

    def read() -> Iterator[EyeReading]:
        for t, eye_id, confidence, x, y, size in map(np.ndarray.tolist, rows):
            yield EyeReading(
                t, Datum(cast(Literal[0, 1], int(eye_id)), t, confidence, (x, y), size)
            )

    return Pupils(read(), rate_hz, len(rows))


def _positions(columns: Columns) -> Floats:
    t, eye_id = columns["pupil_timestamp"], columns["eye_id"]
    columns.refuse(~np.isfinite(t), "pupil_timestamp is missing. Remove the row.")
    columns.refuse(~np.isin(eye_id, (0, 1)), "eye_id must be 0 or 1.")
    sure = columns["confidence"]
    columns.refuse((sure < 0) | (sure > 1.001), "confidence must be from 0 to 1.")
    # Since Capture 2.0, each 2d row has a 3d twin.
    is_2d = columns.get("method", np.ones(len(t))) == 1
    rows = np.flatnonzero(is_2d | ~is_2d.any())
    rows = rows[np.lexsort((eye_id[rows], t[rows]))]
    rows = rows[np.r_[True, (np.diff(t[rows]) != 0) | (np.diff(eye_id[rows]) != 0)]]
    return np.column_stack([columns[name][rows] for name in POSITIONS.required])


def found_again(folder: Path, settings: SourceSettings, notes: list[str]) -> Pupils:
    """In Pupil's own units, so that a calibration from before the recording still serves."""
    from gazed.recording.importing.detection import Detectors, detectors
    from gazed.recording.importing.films import Film
    from gazed.sources.camera.webcam import WebcamSettings

    camera = cast(WebcamSettings, settings_for("webcam", None))
    camera = replace(camera, glints=False, min_confidence=settings.min_confidence)
    films = {
        eye: [Film(path, path.with_name(f"{path.stem}_timestamps.npy")) for path in paths]
        for eye in settings.eyes
        if (paths := eye_videos(folder, eye))
    }
    if not films:
        raise GazedError(f"{folder} has no eye videos, such as eye0.mp4, to find pupils in.")

    def normalised(parts: list[Film], children: Detectors) -> Iterator[Sample]:
        for film in parts:
            width, height = film.size_px
            for sample in film.samples(camera, children, notes):
                sample.eye = sample.eye[0] / width, 1 - sample.eye[1] / height
                yield sample

    def read() -> Iterator[EyeReading]:
        with detectors() as children:
            yield from side_by_side(
                readings(normalised(parts, children), EYE_IDS[eye]) for eye, parts in films.items()
            )

    every = list(chain(*films.values()))
    return Pupils(read(), max(film.rate_hz for film in every), sum(film.length for film in every))
