"""BIDS eye tracking (specification 1.11): a `beh` run with one physio file for each eye."""

import gzip
import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from gazed import __version__
from gazed.analysis.people import Sitting, bids_label, choose, sittings
from gazed.analysis.timeline import Happening, experiment_events, eye_events
from gazed.errors import GazedError
from gazed.export.files import check_free, creating, inert
from gazed.export.physio import Physio
from gazed.formats.recording import Block, Recording

ENTITIES = ("sub", "ses", "task", "run")
UNEVEN_S = 0.02
_LABEL_KEY = "ParticipantLabel"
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
        sitting = choose(recording, people, given.get("sub"))
        self.recording, self._root = sitting.part_of(recording), root
        entities = _entities(sitting, given)
        pairs = {key: f"{key}-{value}" for key, value in entities.items()}
        self._task_name: dict[str, Any] = {"TaskName": entities["task"]}
        self._folder = root.joinpath(*(pairs[key] for key in ("sub", "ses") if key in pairs), "beh")
        self._stem = "_".join(pairs.values())
        self._label = sitting.person.label if given.get("sub") is None else None
        _check_subject(root, entities["sub"], self._label)
        self.warnings: list[str] = []
        if len(people) > 1:
            self.warnings.append(
                f"The recording holds {len(people)} people. BIDS has only the time of "
                f"{sitting.person.label or 'the one without a label'}."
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

            tables = [Physio(self.recording, e, packed("physio.tsv.gz", e)) for e in self._eyes]
            for block in blocks:
                for table in tables:
                    table.add(block)
            for eye in self._eyes:
                events = packed("physioevents.tsv.gz", eye)
                for event in eye_events(self.recording):
                    more = event.amplitude_deg, event.peak_velocity_deg_s, event.text
                    events.write(self._row(event, 0.0, *more))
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
            _write_json(self._path("physio.json", eye), table.sidecar(start) | self._task_name)
            _write_json(self._path("physioevents.json", eye), self._eye_events_sidecar())
        self._write_experiment_events(start)
        if not (description := self._root / "dataset_description.json").exists():
            about = {"Name": self._root.resolve().name, "BIDSVersion": "1.11.0"}
            generator = [{"Name": "gazed", "Version": __version__}]
            _write_json(description, about | {"DatasetType": "raw", "GeneratedBy": generator})

    def _row(self, event: Happening, zero: float, *more: str | float | None) -> bytes:
        x, y = event.x, event.y
        position = (None, None) if x is None or y is None else self.recording.screen.to_px(x, y)
        cells = (event.t - zero, event.duration_s, event.kind, *position, *more)
        return "\t".join(map(_cell, cells)).encode() + b"\n"

    def _eye_events_sidecar(self) -> dict[str, Any]:
        columns = _EVENT_COLUMNS | {
            "amplitude": {"Description": "From its start to its end.", "Units": "deg"},
            "peak_velocity": {"Description": "The highest speed.", "Units": "deg/s"},
            "message": {"Description": "`cut` if the gaze broke off before the event ended."},
        }
        return self._task_name | {
            "Description": "Events that gazed detected in the gaze of all eyes combined.",
            "Columns": ["onset", "duration", *columns],
            "OnsetSource": "timestamp",
            **columns,
        }

    def _write_experiment_events(self, start: float) -> None:
        columns = _EVENT_COLUMNS | {"message": {"Description": "A marker, or an id."}}
        with creating(self._path("events.tsv")) as file:
            file.write("\t".join(["onset", "duration", *columns]).encode() + b"\n")
            for event in experiment_events(self.recording):
                file.write(self._row(event, start, event.text))
        screen = self.recording.screen_as_seen()
        presentation = {
            "ScreenDistance": round(screen.distance_mm / 1000, 4),
            "ScreenOrigin": ["top", "left"],
            "ScreenResolution": screen.size_px,
            "ScreenSize": [side / 1000 for side in screen.size_mm],
        }
        sidecar = self._task_name | columns | ({_LABEL_KEY: self._label} if self._label else {})
        if not self.recording.setup.scene:
            sidecar["StimulusPresentation"] = presentation
        _write_json(self._path("events.json"), sidecar)


def _entities(sitting: Sitting, given: dict[str, str | None]) -> dict[str, str]:
    entities = {key: given.get(key) for key in ENTITIES}
    labels = {sitting.person.label} if sitting.person.label else set()
    for key, option, recorded in (("sub", "--subject", labels), ("task", "--task", sitting.tasks)):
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


def _check_subject(root: Path, subject: str, label: str | None) -> None:
    """Labels lose all but letters and digits on the way into BIDS, so two may come out alike."""
    for folder in root.glob("sub-*"):
        if folder.name == f"sub-{subject}":
            sidecars = folder.rglob("*_events.json") if label else ()
            theirs = {json.loads(path.read_bytes()).get(_LABEL_KEY, subject) for path in sidecars}
            clashes = bool(theirs) and label not in theirs and f"sub-{subject}" != label
        else:
            clashes = folder.name.lower() == f"sub-{subject}".lower()
        if clashes:
            raise GazedError(
                f"{label or subject!r} would be filed with {folder}, which may be another "
                f"person's. Give --subject {folder.name[4:]} if it is the same, or else a new one."
            )


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        text = inert(" ".join(value.split())) or "n/a"
        return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text
    return "n/a" if value is None else repr(round(value, 6))


def _write_json(path: Path, keys: dict[str, Any]) -> None:
    with creating(path) as file:
        file.write(json.dumps(keys, indent=2).encode() + b"\n")
