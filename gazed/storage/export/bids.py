"""BIDS eye tracking (specification 1.11): a `beh` run with one physio file for each eye."""

import gzip
import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from gazed import __version__
from gazed.angles import Floats
from gazed.errors import GazedError
from gazed.mapping.mapper import Mapper
from gazed.storage.export.files import check_free, creating, lines
from gazed.storage.export.sittings import Sitting, bids_label, choose, sittings
from gazed.storage.export.timeline import Happening, experiment_events, eye_events
from gazed.storage.recording import NO_GAZE, Block, Message, Recording
from gazed.storage.schema import DOUBTFUL, OK

ENTITIES = ("sub", "ses", "task", "run")
MAX_GAP_S = 3600.0
UNEVEN_S = 0.02
_JITTER_ROWS, _MARK_ROWS = 8, 500
_RUN_FILES = ("events.tsv", "events.json")
_EYE_FILES = ("physio.tsv.gz", "physio.json", "physioevents.tsv.gz", "physioevents.json")
_EVENT_COLUMNS = {
    "trial_type": {"Description": "The kind of event."},
    "x_coordinate": {"Description": "Position, from the left.", "Units": "pixel"},
    "y_coordinate": {"Description": "Position, from the top.", "Units": "pixel"},
}


class Run:
    """The files of one recording in a dataset, which may hold other runs already."""

    def __init__(self, recording: Recording, root: Path, given: dict[str, str | None]) -> None:
        """`given` has labels for `ENTITIES`. The recording can supply sub and task."""
        people = sittings(recording)
        person = choose(people, given.get("sub"))
        self.recording, self._root = recording.between(person.start, person.end), root
        entities = _entities(person, given)
        pairs = {key: f"{key}-{value}" for key, value in entities.items()}
        self._task = entities["task"]
        self._folder = root.joinpath(*(pairs[key] for key in ("sub", "ses") if key in pairs), "beh")
        self._stem = "_".join(pairs.values())
        self.warnings: list[str] = []
        if len(people) > 1:
            self.warnings.append(
                f"The recording holds {len(people)} people. BIDS has only the time of "
                f"{person.label or 'the one without a label'}."
            )
        self._eyes = range(len(recording.device["eyes"]))

    def _path(self, suffix: str, eye: int | None = None) -> Path:
        entity = "" if eye is None else f"recording-eye{eye + 1}_"
        return self._folder / f"{self._stem}_{entity}{suffix}"

    def check_free(self, overwrite: bool) -> None:
        for eye in (None, *self._eyes):
            for suffix in _RUN_FILES if eye is None else _EYE_FILES:
                check_free(self._path(suffix, eye), overwrite)

    def write(self, blocks: Iterable[Block]) -> None:
        with ExitStack() as stack:

            def packed(suffix: str, eye: int) -> gzip.GzipFile:
                file = stack.enter_context(creating(self._path(suffix, eye)))
                # The validator objects to a name or a time in the header, as private.
                return stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))

            tables = [_Physio(self.recording, e, packed("physio.tsv.gz", e)) for e in self._eyes]
            for block in blocks:
                for table in tables:
                    table.add(block)
            for eye in self._eyes:
                events = packed("physioevents.tsv.gz", eye)
                for event in eye_events(self.recording):
                    events.write(self._row(event, 0.0, *event[-2:]))
        start = min(table.first_t for table in tables)
        for eye, table in enumerate(tables):
            if table.first_t == np.inf:  # This eye's camera never sent a sample.
                self._path("physio.tsv.gz", eye).unlink()
                self._path("physioevents.tsv.gz", eye).unlink()
                continue
            if table.unevenness_s > UNEVEN_S:
                self.warnings.append(
                    f"The tracker's rate varied: in BIDS, rows of eye {eye + 1} are up to "
                    f"{table.unevenness_s:.2f} s from where SamplingFrequency puts them. Take "
                    "times from the timestamp column."
                )
            _write_json(self._path("physio.json", eye), table.sidecar(start) | self._task_name())
            _write_json(self._path("physioevents.json", eye), self._eye_events_sidecar())
        self._write_experiment_events(start)
        if not (description := self._root / "dataset_description.json").exists():
            about = {"Name": self._root.resolve().name, "BIDSVersion": "1.11.0"}
            generator = [{"Name": "gazed", "Version": __version__}]
            _write_json(description, about | {"DatasetType": "raw", "GeneratedBy": generator})

    def _task_name(self) -> dict[str, Any]:
        return {"TaskName": self._task}

    def _row(self, event: Happening, zero: float, *more: str | float | None) -> bytes:
        x, y = event.x, event.y
        position = (None, None) if x is None or y is None else self.recording.screen.to_px(x, y)
        cells = (event.t - zero, event.duration_s, event.kind, *position, *more)
        return "\t".join(map(_cell, cells)).encode() + b"\n"

    def _eye_events_sidecar(self) -> dict[str, Any]:
        columns = _EVENT_COLUMNS | {
            "amplitude": {"Description": "From its start to its end.", "Units": "deg"},
            "peak_velocity": {"Description": "The highest speed.", "Units": "deg/s"},
        }
        return self._task_name() | {
            "Description": "Events that gazed detected live, in the gaze of all eyes combined.",
            "Columns": ["onset", "duration", *columns],
            "OnsetSource": "timestamp",
            **columns,
        }

    def _write_experiment_events(self, start: float) -> None:
        columns = _EVENT_COLUMNS | {"message": {"Description": "A marker, or a mapper's id."}}
        with creating(self._path("events.tsv")) as file:
            file.write("\t".join(["onset", "duration", *columns]).encode() + b"\n")
            for event in experiment_events(self.recording):
                file.write(self._row(event, start, event.text))
        screen = self.recording.screen
        presentation = {
            "ScreenDistance": screen.distance_mm / 1000,
            "ScreenOrigin": ["top", "left"],
            "ScreenResolution": screen.size_px,
            "ScreenSize": [side / 1000 for side in screen.size_mm],
        }
        sidecar = self._task_name() | columns | {"StimulusPresentation": presentation}
        _write_json(self._path("events.json"), sidecar)


class _Physio:
    """One eye's table. Readers take its rows to be evenly spaced, so gaps are filled with n/a."""

    def __init__(self, recording: Recording, eye: int, file: IO[bytes] | gzip.GzipFile) -> None:
        self._recording, self._eye, self._file = recording, eye, file
        self._position = recording.per_eye_labels[2 * eye : 2 * eye + 2] or ("x", "y")
        self._pupil = recording.pupil_labels[eye : eye + 1]
        self._period_s = 1 / float(recording.device["rate_hz"])
        self._rows = 0
        self._marks: list[tuple[int, float]] = []
        swaps = recording.about("calibration.mapper")
        self._definitions = {swap.get("code"): swap.get("definition") for swap in swaps}
        self.first_t = self._last_t = np.inf

    def add(self, block: Block) -> None:
        own = np.flatnonzero(np.isin(block["only"], (-1, self._eye)))
        if not len(own):
            return
        t, gaze = self._recording.file_time(block["t"][own]), self._with_gaze(block, own)
        if not self._rows:
            # A camera often runs below its nominal rate.
            usual_s = float(np.median(np.diff(t))) if len(t) > 10 else 0.0
            self._period_s = usual_s if usual_s > 0 else self._period_s
            self.first_t = self._last_t = float(t[0])
        position = np.column_stack([block[label][gaze] for label in self._position])
        self._late_gaze(block, own, position)
        x, y = position.T
        width, height = self._recording.screen.size_px
        pupil = [block[label][own] for label in self._pupil]
        doubtful = block["state"][gaze] == DOUBTFUL
        table = np.column_stack(
            [t, x * width, y * height, *pupil, block["confidence"][own], doubtful]
        )
        steps_s = np.diff(t, prepend=self._last_t)
        long_steps = np.flatnonzero(steps_s > 1.5 * self._period_s).tolist()
        gaps = [at for at in long_steps if self._is_gap(t, at)]
        for gap, part in zip([None, *gaps], np.split(table, gaps), strict=True):
            if gap is not None:
                self._fill(t[gap], steps_s[gap], table.shape[1])
            self._write(part)
        self._last_t = float(t[-1])

    def _is_gap(self, t: Floats, at: int) -> bool:
        """Whether the samples stay late after a long step. After jitter, they catch up."""
        first = max(0, at - _JITTER_ROWS)
        near = t[first : at + _JITTER_ROWS]
        late_s = near - self._period_s * np.arange(len(near))
        return (
            at == 0 or late_s[at - first :].min() - late_s[: at - first].min() > self._period_s / 2
        )

    def _late_gaze(self, block: Block, own: Any, position: Floats) -> None:
        """Fill in readings that came too late to make gaze, by the mapper then in use."""
        made = block["state"] != NO_GAZE
        before = np.maximum.accumulate(np.where(made, np.arange(len(made)), 0))[own]
        wanted = ~made[own] & np.isnan(position[:, 0]) & (block["state"][before] == OK)
        for code in np.unique(block["mapper"][before[wanted]]):
            if definition := self._definitions.get(code):
                rows = wanted & (block["mapper"][before] == code)
                eye = self._recording.eye(block)[own[rows], 2 * self._eye : 2 * self._eye + 2]
                if mapped := Mapper.from_dict(definition).eyes[self._eye]:
                    position[rows] = mapped.predict(eye)

    @property
    def unevenness_s(self) -> float:
        """How far a row's time is from where the stated frequency would put it, at most."""
        row, t = np.transpose(self._marks)
        return float(
            abs(t - np.interp(row, (0, self._rows - 1), (self.first_t, self._last_t))).max()
        )

    def _with_gaze(self, block: Block, own: Any) -> Any:
        """The row that has each reading's gaze: for a late one, the next row, which repeats it."""
        following = np.minimum(own + 1, len(block["t"]) - 1)
        late = np.isnan(block["x"][own]) & (block["only"][following] == 1 - self._eye)
        return np.where(late, following, own)

    def _fill(self, end: float, gap_s: float, width: int) -> None:
        if gap_s > MAX_GAP_S:
            raise GazedError(
                f"The recording has a gap of {gap_s / 3600:.1f} hours, which is too long for one "
                "BIDS run. Export it as CSV."
            )
        steps = round(gap_s / self._period_s)
        for first in range(1, steps, 1 << 14):
            numbers = np.arange(first, min(first + (1 << 14), steps))
            table = np.full((len(numbers), width), np.nan)
            table[:, 0] = end - gap_s * (1 - numbers / steps)
            self._write(table)

    def _write(self, table: Floats) -> None:
        self._marks += [(self._rows + i, table[i, 0]) for i in range(0, len(table), _MARK_ROWS)]
        self._rows += len(table)
        columns = [table[:, 0].round(6), *table[:, 1:3].T.round(3), *table[:, 3:].T.round(6)]
        self._file.write(lines([column.tolist() for column in columns], b"\t", b"n/a"))

    def sidecar(self, start: float) -> dict[str, Any]:
        recording, device = self._recording, self._recording.device
        side, span_s = device["eyes"][self._eye], self._last_t - self.first_t
        size = {"Description": "Pupil diameter.", "Units": device["pupil_unit"]}
        columns = {
            "timestamp": {"Description": "When the eye was sampled: LSL's clock.", "Units": "s"},
            "x_coordinate": {"Description": "Gaze, from the left.", "Units": "pixel"},
            "y_coordinate": {"Description": "Gaze, from the top.", "Units": "pixel"},
            **({"pupil_size": size} if self._pupil else {}),
            "confidence": {"Description": "The tracker's confidence, from 0 to 1."},
            "doubtful": {"Description": "1 where the signal may have shifted since calibration."},
        }
        maker = {"Manufacturer": device["manufacturer"], "ManufacturersModelName": device["model"]}
        return {
            "PhysioType": "eyetrack",
            "RecordedEye": "cyclopean" if side == "both" else side,
            "SampleCoordinateSystem": "gaze-on-screen",
            "SamplingFrequency": (self._rows - 1) / span_s if span_s > 0 else device["rate_hz"],
            "MaximalSpacingError": round(self.unevenness_s, 6),
            "StartTime": self.first_t - start,
            "Columns": list(columns),
            **columns,
            **{key: value for key, value in maker.items() if value},
            "SoftwareVersions": f"gazed {recording.version}",
            "RawDataFilters": "none",
            **_calibration_fields(recording),
        }


def _calibration_fields(recording: Recording) -> dict[str, Any]:
    """The mapper last in use: with the errors of its validation, or else cross-validated ones."""
    swaps = {m["mapper"]: m for m in recording.about("calibration.mapper") if "fit" in m}
    if not swaps:
        return {}
    last = max(swaps.values(), key=lambda swap: swap["t"])
    result = last["report"]
    errors = _errors(result, "error_deg", "cross-validation")
    for validation in recording.about("calibration.validation"):
        if swaps.get(validation["mapper"], {}).get("fit") == last["fit"]:
            errors = _errors(validation, "accuracy_deg", "validation")
    count = max(1, sum(m["cmd"] == "calibrate" for m in recording.about("command")))
    positions = [recording.screen.to_px(target["x"], target["y"]) for target in result["targets"]]
    procedure = "smooth pursuit" if result["pursuit"] else f"{len(positions)} points"
    return errors | {
        "CalibrationCount": count,
        "CalibrationType": f"{procedure}, {result['kind']}",
        **({"CalibrationPosition": positions, "CalibrationUnit": "pixel"} if positions else {}),
    }


def _errors(message: Message, key: str, source: str) -> Message:
    each = [target[key] for target in message["targets"] if target[key] is not None]
    figures = {
        "AverageCalibrationError": message[key],
        "MaximalCalibrationError": max(each, default=None),
        "CalibrationErrorSource": source,
    }
    return {name: value for name, value in figures.items() if value is not None}


def _entities(person: Sitting, given: dict[str, str | None]) -> dict[str, str]:
    entities = {key: given.get(key) for key in ENTITIES}
    labels = {person.label} if person.label else set()
    for key, option, recorded in (("sub", "--subject", labels), ("task", "--task", person.tasks)):
        if entities[key] is None and len(recorded) != 1:
            names = ", ".join(sorted(recorded)) or "none"
            raise GazedError(
                f"BIDS needs one {option[2:]}; the recording names {names}. Give {option}."
            )
        if entities[key] is None:
            entities[key] = bids_label(min(recorded), key)
    for key, value in entities.items():
        pattern, allowed = ("[0-9]+", "digits") if key == "run" else ("[A-Za-z0-9]+", "A-Z and 0-9")
        if value is not None and not re.fullmatch(pattern, value):
            raise GazedError(
                f"{value!r} cannot be a BIDS `{key}` label. Give one made of {allowed}."
            )
    return {key: value for key, value in entities.items() if value is not None}


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        text = " ".join(value.split()) or "n/a"
        return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text
    return "n/a" if value is None else repr(round(value, 6))


def _write_json(path: Path, keys: dict[str, Any]) -> None:
    with creating(path) as file:
        file.write(json.dumps(keys, indent=2).encode() + b"\n")
