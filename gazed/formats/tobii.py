"""Tobii Pro Lab's data export: a table of samples and events, for any number of recordings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import median

import numpy as np

from gazed.errors import GazedError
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
from gazed.samples import SampleBlock

_UNIT = re.compile(r"[\[(]([^\])]*)[\])]\s*$")
_LEAST_SPREAD_PX = 50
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


class _ExportedRecording:
    """Takes one recording's rows in order. Until the end, its times are `Recording timestamp`s."""

    def __init__(self, path: Path, first_rows: Columns, stored: DiskList) -> None:
        self._path, self._about, self._stored = path, first_rows.rows(slice(1)), stored
        self._sides = [side for side in SIDES if f"gaze_point_{side}_x" in first_rows]
        needed = [*_SIZE_PX, *(f"gaze_point_{side}_y" for side in self._sides)]
        if not self._sides or any(name not in first_rows for name in needed):
            raise GazedError(
                f"{path} lacks a column that gazed needs. Export `Recording resolution` and `Gaze "
                "point` of the left and right eye too. A Glasses project has no screen, and needs "
                'a --config with device = "table".'
            )
        self.sample_count = 0
        self._parts: list[int] = []
        self._seen: set[Side] = set()
        self._clocks: list[tuple[float, float]] = []
        """Now and then, a sample's time on the recording's clock and on its own."""
        self._first_stamps: list[float] = []
        self._log = SessionLog()
        self._mm_per_px: dict[str, list[float]] = {"x": [], "y": []}
        self._distances_mm: list[float] = []

    def add(self, rows: Columns) -> None:
        recording_time = rows["recording_timestamp"]
        stamps = rows.get("eyetracker_timestamp", recording_time)
        sensors, events = np.array(rows.text("sensor")), np.array(rows.text("event"))
        from_tracker = sensors == "Eye Tracker" if "sensor" in rows.texts else events == ""
        for row in np.flatnonzero((events != "") & np.isfinite(recording_time)):
            value = rows.text("event_value")[row] or None
            self._log.markers.append(FileMarker(recording_time[row], str(events[row]), value))
        samples = rows.rows(np.flatnonzero(from_tracker & np.isfinite(stamps + recording_time)))
        if len(samples["line"]):
            self._add_samples(samples)
            self._follow_stimuli(samples)
            self._measure_screen(samples)

    def finished(self, file_notes: list[str]) -> TrackerFile:
        unit_s = self._unit_s()
        on_the_recording, own = np.array(self._clocks).T
        own_s = own * (1e-6 if "eyetracker_timestamp" in self._about else unit_s)

        def seconds(recording_time: float) -> float:
            lead_s = np.interp(recording_time, on_the_recording, own_s - on_the_recording * unit_s)
            return float(recording_time * unit_s + lead_s)

        log, own_unit_s = self._log, 1e-6 if "eyetracker_timestamp" in self._about else unit_s
        log.markers = [marker._replace(t=seconds(marker.t)) for marker in log.markers]
        rate_hz = usual_rate_hz(np.array(self._first_stamps) * own_unit_s, self._path)
        first_t, end_t = float(own_s[0]), float(own_s[-1]) + 1 / rate_hz
        for trial in log.trials:
            trial.start *= own_unit_s
            trial.end = end_t if trial.end is None else trial.end * own_unit_s
        log.validations = self._validations(first_t)
        eyes = tuple(side for side in self._sides if side in self._seen) or tuple(self._sides)
        size_px = self._size_px()
        participant, name = (self._about.text(column)[0] for column in _WHOSE)
        return TrackerFile(
            participant=participant or self._path.stem,
            name="_".join(filter(None, (participant, name))),
            size_px=size_px,
            screen=self._screen(size_px),
            eyes=eyes,
            rate_hz=rate_hz,
            pupil_unit="mm",
            blocks=lambda: self._blocks(eyes, own_unit_s),
            recorded=[(first_t, end_t)],
            log=log,
            notes=list(file_notes),
            sample_count=self.sample_count,
            started=self._started(),
        )

    def _add_samples(self, samples: Columns) -> None:
        stamps = samples.get("eyetracker_timestamp", samples["recording_timestamp"])
        columns = [stamps]
        for side in self._sides:
            is_invalid = np.array(samples.text(f"validity_{side}")) == "Invalid"
            x = np.where(is_invalid, np.nan, samples[f"gaze_point_{side}_x"])
            pupil = samples.get(f"pupil_diameter_{side}", np.full(len(x), np.nan))
            columns += [x, samples[f"gaze_point_{side}_y"], pupil]
            if np.isfinite(x).any():
                self._seen.add(side)
        self._parts.append(len(self._stored))
        self._stored.append(np.column_stack(columns).tobytes())
        if self.sample_count < 10_000:
            self._first_stamps += stamps.tolist()
        self.sample_count += len(stamps)
        self._clocks += [(samples["recording_timestamp"][row], stamps[row]) for row in (0, -1)]

    def _blocks(self, eyes: tuple[Side, ...], unit_s: float) -> Iterator[SampleBlock]:
        chosen = [self._sides.index(side) for side in eyes]
        for number in self._parts:
            [part] = self._stored.parts(number, number + 1)
            table = np.frombuffer(part).reshape(-1, 1 + 3 * len(self._sides))
            each_eye = table[:, 1:].reshape(len(table), -1, 3)[:, chosen]
            gaze, pupil = each_eye[:, :, :2], each_eye[:, :, 2]
            yield sample_block(table[:, 0] * unit_s, gaze.reshape(len(table), -1), pupil)

    def _follow_stimuli(self, samples: Columns) -> None:
        """A trial lasts as long as the samples name one stimulus."""
        trials = self._log.trials
        stamps = samples.get("eyetracker_timestamp", samples["recording_timestamp"]).tolist()
        stimuli, media = (
            samples.text("presented_stimulus_name"),
            samples.text("presented_media_name"),
        )
        for stamp, stimulus, medium in zip(stamps, stimuli, media, strict=True):
            under_way = trials[-1] if trials and trials[-1].end is None else None
            if under_way and under_way.variables["stimulus"] == stimulus:
                continue
            if under_way:
                under_way.end = stamp
            if stimulus and stimulus != "Eyetracker Calibration":
                variables: dict[str, Value] = {"stimulus": stimulus, "image": medium or None}
                trials.append(FileTrial(len(trials) + 1, stamp, variables=variables))

    def _measure_screen(self, samples: Columns) -> None:
        """Gaze is given in both pixels and mm, from the same corner."""
        for side in self._sides:
            for axis, found in self._mm_per_px.items():
                px = samples[f"gaze_point_{side}_{axis}"]
                mm = samples.get(f"gaze_point_{side}_{axis}_dacsmm", np.full(len(px), np.nan))
                far = np.isfinite(mm) & (np.abs(px) > _LEAST_SPREAD_PX)
                _add_median(found, mm[far] / px[far])
            _add_median(self._distances_mm, samples.get(f"eye_position_{side}_z_dacsmm", px[:0]))

    def _screen(self, size_px: tuple[int, int]) -> Screen | None:
        if not (self._distances_mm and all(self._mm_per_px.values())):
            return None
        width_px, height_px = size_px
        width_mm = round(width_px * median(self._mm_per_px["x"]), 1)
        height_mm = round(height_px * median(self._mm_per_px["y"]), 1)
        return Screen((width_mm, height_mm), size_px, round(median(self._distances_mm), 1))

    def _size_px(self) -> tuple[int, int]:
        width, height = (float(self._about[name][0]) for name in _SIZE_PX)
        if not (1 <= width < 1e6 and 1 <= height < 1e6):
            raise GazedError(f"{self._path} has no `Recording resolution` in its first row.")
        return round(width), round(height)

    def _unit_s(self) -> float:
        """The unit of `Recording timestamp`, which the header need not tell."""
        span = self._clocks[-1][0] - self._clocks[0][0]
        return 1e-3 if span / (self.sample_count - 1) < _LONGEST_PERIOD_MS else 1e-6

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
