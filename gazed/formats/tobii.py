"""Tobii Pro Lab's data export: a table of samples and events, for any number of recordings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.formats.carried import StoredRows
from gazed.formats.disk_list import DiskList
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, SheetLayout, has_header, sheet_parts
from gazed.formats.tracker_file import (
    SIDES,
    FileMarker,
    FileTrial,
    FileValidation,
    SessionLog,
    Side,
    TrackerFile,
    Value,
    sample_block,
)
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.samples import SampleBlock

_UNIT = re.compile(r"[\[(]([^\])]*)[\])]\s*$")
_FAR_FROM_THE_CORNER_PX = 50
_SAMPLES_FOR_THE_RATE = 10_000
_LONGEST_PERIOD_MS = 100
"""No tracker is this slow, and none is so fast that this many microseconds would be its period."""


def _column_name(cell: str) -> str:
    """A column's name without its unit, except where only that tells it from another."""
    found = _UNIT.search(cell)
    name = "_".join(_UNIT.sub("", cell).lower().split())
    unit = found[1].lower().replace(" ", "") if found else ""
    if unit in ("dacsmm", "mcsnorm"):
        return f"{name}_{unit}"
    if name.startswith("average") and unit not in ("°", "degrees"):
        return f"{name}_{unit}"
    return name


def _each_eye(*patterns: str) -> tuple[str, ...]:
    return tuple(pattern.format(side) for side in SIDES for pattern in patterns)


_VALIDATION = tuple(
    f"average_validation_{x}" for x in ("accuracy", "precision_rms", "precision_sd")
)
_SIZE_PX = ("recording_resolution_width", "recording_resolution_height")
_WHOSE = ("participant_name", "recording_name")
_EXPORT = SheetLayout(
    required=("recording_timestamp",),
    optional=(
        "eyetracker_timestamp",
        *_SIZE_PX,
        *_VALIDATION,
        *_each_eye("gaze_point_{}_x", "gaze_point_{}_y", "pupil_diameter_{}"),
        *_each_eye("gaze_point_{}_x_dacsmm", "gaze_point_{}_y_dacsmm", "eye_position_{}_z_dacsmm"),
    ),
    texts=(
        *_WHOSE,
        *("sensor", "event", "event_value", "presented_stimulus_name", "presented_media_name"),
        *("recording_date", "recording_start_time", *_each_eye("validity_{}")),
    ),
    name_of=_column_name,
)


def is_export(path: Path) -> bool:
    """Whether the file has the header of a data export."""
    return path.is_file() and has_header(path, _EXPORT)


def read_export(path: Path) -> list[TrackerFile]:
    """Each recording that has samples. Those wait on the disk until they are asked for."""
    recordings: dict[tuple[str, ...], _ExportedRecording] = {}
    notes: list[str] = []
    stored = DiskList()
    for part in sheet_parts(path, _EXPORT, notes):
        first = 0
        for whose, rows in groupby(zip(*map(part.text, _WHOSE), strict=True)):
            last = first + sum(1 for _ in rows)
            if whose not in recordings:
                recordings[whose] = _ExportedRecording(path, part.rows(slice(first, last)), stored)
            recordings[whose].add(part.rows(slice(first, last)))
            first = last
    found = [each.finished(notes) for each in recordings.values() if each.sample_count > 1]
    if not found:
        raise GazedError(f"{path} has no rows of the eye tracker. Export them from Pro Lab too.")
    return found


class _Clock:
    """Gives times in seconds on the tracker's clock, which only the rows of samples have."""

    def __init__(self, first_samples: Columns) -> None:
        steps = np.diff(first_samples["recording_timestamp"])
        # The header need not tell the unit.
        self._unit_s = 1e-6 if np.median(steps) > _LONGEST_PERIOD_MS else 1e-3
        self._recording_s: list[float] = []
        self._leads_s: list[float] = []
        """How far the tracker's clock was ahead at each of those times."""

    def of_samples(self, samples: Columns) -> Floats:
        """The times of these samples, from which it also learns how the two clocks differ."""
        recording_s = samples["recording_timestamp"] * self._unit_s
        if "eyetracker_timestamp" not in samples:
            return recording_s
        t = samples["eyetracker_timestamp"] * 1e-6
        self._recording_s.append(float(np.median(recording_s)))
        self._leads_s.append(float(np.median(t - recording_s)))
        return t

    def of_event(self, recording_timestamp: float) -> float:
        """The time of an event, once all the samples have been seen."""
        t = recording_timestamp * self._unit_s
        return float(t + np.interp(t, self._recording_s, self._leads_s)) if self._leads_s else t


class _Geometry:
    """Works the screen out from the samples, which give gaze in both pixels and mm."""

    def __init__(self) -> None:
        self._mm_per_px: dict[str, list[float]] = {"x": [], "y": []}
        self._distances_mm: list[float] = []

    def add(self, samples: Columns, side: Side) -> None:
        unknown = np.full(len(samples["line"]), np.nan)
        for axis, found in self._mm_per_px.items():
            px = samples[f"gaze_point_{side}_{axis}"]
            mm = samples.get(f"gaze_point_{side}_{axis}_dacsmm", unknown)
            far = np.abs(px) > _FAR_FROM_THE_CORNER_PX
            _add_median(found, mm[far] / px[far])
        _add_median(self._distances_mm, samples.get(f"eye_position_{side}_z_dacsmm", unknown))

    def screen(self, size_px: tuple[int, int]) -> Screen | None:
        """The screen from where the eyes usually were, if the export has the columns for it."""
        if not (self._distances_mm and all(self._mm_per_px.values())):
            return None
        width_px, height_px = size_px
        width_mm = round(width_px * median(self._mm_per_px["x"]), 1)
        height_mm = round(height_px * median(self._mm_per_px["y"]), 1)
        return Screen((width_mm, height_mm), size_px, round(median(self._distances_mm), 1))


class _ExportedRecording:
    """Takes one recording's rows, in order."""

    def __init__(self, path: Path, first_rows: Columns, stored: DiskList) -> None:
        self._path, self._stored = path, stored
        self._about = first_rows.rows(slice(1))
        self._sides = [side for side in SIDES if f"gaze_point_{side}_x" in first_rows]
        needed = [*_SIZE_PX, *(f"gaze_point_{side}_y" for side in self._sides)]
        if not self._sides or any(name not in first_rows for name in needed):
            raise GazedError(
                f"{path} lacks a column that gazed needs. Export `Recording resolution` and `Gaze "
                "point` of the left and right eye too. A Glasses project has no screen, and needs "
                'a --config with device = "table".'
            )
        self.sample_count = self._untimed = 0
        self._parts: list[int] = []
        """The numbers of its samples' parts in `stored`."""
        self._seen: set[Side] = set()
        self._clock: _Clock | None = None
        self._early: Columns | None = None
        self._geometry = _Geometry()
        self._first_times: list[float] = []
        self._last_t = 0.0
        self._trials: list[FileTrial] = []
        self._events: list[FileMarker] = []
        """At their `Recording timestamp`."""

    def add(self, rows: Columns) -> None:
        recording_time = rows["recording_timestamp"]
        events, values = rows.text("event"), rows.text("event_value")
        is_event = np.array(events) != ""
        for row in np.flatnonzero(is_event & np.isfinite(recording_time)):
            self._events.append(
                FileMarker(float(recording_time[row]), events[row], values[row] or None)
            )
        is_sample = np.array(rows.text("sensor")) == "Eye Tracker"
        if "sensor" not in rows.texts:
            is_sample = ~is_event
        is_timed = np.isfinite(rows.get("eyetracker_timestamp", 0) + recording_time)
        self._untimed += int((is_sample & ~is_timed).sum())
        if (is_sample & is_timed).any():
            self._add_samples(rows.rows(np.flatnonzero(is_sample & is_timed)))

    def finished(self, file_notes: list[str]) -> TrackerFile:
        clock, size_px = self._clock, self._size_px()
        assert clock is not None
        rate_hz = usual_rate_hz(self._first_times, self._path)
        first_t, end_t = self._first_times[0], self._last_t + 1 / rate_hz
        if self._trials and self._trials[-1].end is None:
            self._trials[-1].end = end_t
        markers = [event._replace(t=clock.of_event(event.t)) for event in self._events]
        eyes = tuple(side for side in self._sides if side in self._seen) or tuple(self._sides)
        [participant], [name] = map(self._about.text, _WHOSE)
        return TrackerFile(
            participant=participant or self._path.stem,
            name="_".join(filter(None, (participant, name))),
            size_px=size_px,
            screen=self._geometry.screen(size_px),
            eyes=eyes,
            rate_hz=rate_hz,
            pupil_unit="mm",
            blocks=lambda: self._blocks(eyes),
            recorded=[(first_t, end_t)],
            log=SessionLog(self._trials, markers, validations=self._validations(first_t)),
            notes=file_notes + self._notes(),
            sample_count=self.sample_count,
            started=self._started(),
        )

    def _add_samples(self, samples: Columns) -> None:
        if self._clock is None:
            if self._early is not None:
                samples = self._early.followed_by(samples)
            if len(samples["line"]) < 2:  # One sample does not show the unit of time.
                self._early = samples
                return
            self._clock = _Clock(samples)
        t = self._clock.of_samples(samples)
        gaze, pupil = [], []
        for side in self._sides:
            is_invalid = np.array(samples.text(f"validity_{side}")) == "Invalid"
            x = np.where(is_invalid, np.nan, samples[f"gaze_point_{side}_x"])
            gaze += [x, samples[f"gaze_point_{side}_y"]]
            pupil.append(samples.get(f"pupil_diameter_{side}", np.full(len(t), np.nan)))
            if np.isfinite(x).any():
                self._seen.add(side)
            self._geometry.add(samples, side)
        rows = Rows.of(t, np.column_stack(gaze), pupil=np.column_stack(pupil))
        self._parts.append(len(self._stored))
        self._stored.append(msgspec.msgpack.encode(StoredRows.of(rows)))
        if self.sample_count < _SAMPLES_FOR_THE_RATE:
            self._first_times += t.tolist()
        self.sample_count += len(t)
        self._last_t = float(t[-1])
        self._follow_stimuli(t, samples)

    def _blocks(self, eyes: tuple[Side, ...]) -> Iterator[SampleBlock]:
        for number in self._parts:
            [part] = self._stored.parts(number, number + 1)
            rows = msgspec.msgpack.decode(part, type=StoredRows).rows()
            if len(eyes) < rows.eyes:
                rows = rows.of_eye(self._sides.index(eyes[0]))
            yield sample_block(rows.t, rows.eye, rows.pupil)

    def _follow_stimuli(self, times: Floats, samples: Columns) -> None:
        """Begin and end trials. Each lasts as long as the samples name one stimulus."""
        trials = self._trials
        stimuli = samples.text("presented_stimulus_name")
        media = samples.text("presented_media_name")
        for t, stimulus, medium in zip(times.tolist(), stimuli, media, strict=True):
            under_way = trials[-1] if trials and trials[-1].end is None else None
            if under_way and under_way.variables["stimulus"] == stimulus:
                continue
            if under_way:
                under_way.end = t
            if stimulus and stimulus != "Eyetracker Calibration":
                variables: dict[str, Value] = {"stimulus": stimulus, "image": medium or None}
                trials.append(FileTrial(len(trials) + 1, t, variables=variables))

    def _notes(self) -> list[str]:
        notes = []
        if self._untimed:
            notes.append(f"{self._untimed} samples have no time, and were left out.")
        if "presented_stimulus_name" not in self._about.texts:
            notes.append("For trials, export the column `Presented Stimulus name` too.")
        return notes

    def _size_px(self) -> tuple[int, int]:
        width, height = (float(self._about[name][0]) for name in _SIZE_PX)
        if not (1 <= width < 1e6 and 1 <= height < 1e6):
            raise GazedError(f"{self._path} has no `Recording resolution` in its first row.")
        return round(width), round(height)

    def _validations(self, t: float) -> list[FileValidation]:
        """The validation of the recording's calibration, dated to its start."""
        accuracy, rms, sd = (_figure(self._about, name) for name in _VALIDATION)
        return [] if accuracy is None else [FileValidation(t, [accuracy], rms, sd)]

    def _started(self) -> datetime | None:
        """Its start, if the date is written in a way that has only one reading."""
        [date], [time] = (
            self._about.text("recording_date"),
            self._about.text("recording_start_time"),
        )
        for form in ("%Y-%m-%d", "%d.%m.%Y"):
            with suppress(ValueError, OverflowError, OSError):
                return datetime.strptime(f"{date} {time[:8]}", f"{form} %H:%M:%S").astimezone()
        return None


def _add_median(found: list[float], values: Floats) -> None:
    if (known := values[np.isfinite(values)]).size:
        found.append(float(np.median(known)))


def _figure(row: Columns, name: str) -> float | None:
    return float(row[name][0]) if name in row and np.isfinite(row[name][0]) else None
