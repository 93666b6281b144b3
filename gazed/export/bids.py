"""BIDS eye tracking (specification 1.11): a `beh` run with one physio file for each eye."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from gazed import __version__
from gazed.analysis.measures import Measures
from gazed.analysis.people import Part, people
from gazed.analysis.timeline import TimelineRow, eye_event_row, is_command
from gazed.errors import GazedError
from gazed.export.bids_events import EVENT_COLUMNS, LABEL_KEY, EventsTable, line_of, position_px
from gazed.export.physio import Physio
from gazed.formats.recording import Recording
from gazed.runtime.files import check_free, creating

ENTITIES = ("sub", "ses", "task", "run")
UNEVEN_S = 0.02
_FROM_DATA = "The tracker's data. Size and distance give the right degrees, but may be nominal."
_RUN_FILES = ("events.tsv", "events.json")
_EYE_FILES = ("physio.tsv.gz", "physio.json", "physioevents.tsv.gz", "physioevents.json")

Labels: TypeAlias = dict[str, str | None]
"""By the names in `ENTITIES`."""


def labels_for(recordings: Sequence[Recording], given: Labels) -> list[Labels]:
    """The labels of each recording. Those of one person and task are numbered as they began."""
    alike = defaultdict(list)
    persons = set()
    for recording in recordings:
        try:
            part = _chosen(recording, people(recording), given.get("sub"))
            entities = _entities(part, given)
        except GazedError as error:
            if len(recordings) == 1:
                raise
            raise GazedError(f"{recording.path}: {error}") from error
        alike[tuple(entities.values())].append(recording)
        persons.add(part.person.label or str(recording.path))
    if given.get("sub") and len(persons) > 1:
        raise GazedError(
            "--subject would make one person of recordings that do not have the same label. "
            "Leave it out, or export each by itself."
        )
    runs: dict[Recording, str] = {}
    for first, *others in alike.values():
        if others and given.get("run"):
            raise GazedError(
                f"{first.path} and {others[0].path} would be one run. Leave out --run."
            )
        if others:
            in_order = sorted([first, *others], key=lambda recording: recording.started or "")
            runs |= {recording: str(number) for number, recording in enumerate(in_order, 1)}
    return [given | {"run": runs.get(recording, given.get("run"))} for recording in recordings]


class BidsRun:
    """The files of one recording in a dataset, which may hold other runs already."""

    def __init__(self, measures: Measures, root: Path, given: Labels) -> None:
        """`given` has labels for `ENTITIES`. The recording can supply sub and task."""
        everyone = people(measures.recording)
        part = _chosen(measures.recording, everyone, given.get("sub"))
        self._measures = measures.of_part(part)
        self.recording, self._root = self._measures.recording, root
        entities = _entities(part, given)
        pairs = {key: f"{key}-{value}" for key, value in entities.items()}
        self._task_name: dict[str, Any] = {"TaskName": entities["task"]}
        self._folder = root.joinpath(*(pairs[key] for key in ("sub", "ses") if key in pairs), "beh")
        self._stem = "_".join(pairs.values())
        self._label = part.person.label if given.get("sub") is None else None
        _check_subject(root, entities["sub"], self._label)
        self.warnings: list[str] = []
        if len(everyone) > 1:
            self.warnings.append(
                f"The recording holds {len(everyone)} people. BIDS has only the time of "
                f"{part.person.label or 'the one without a label'}."
            )
        self._eyes = range(len(self.recording.source.eyes))

    def _path(self, suffix: str, eye: int | None = None) -> Path:
        entity = "" if eye is None else f"recording-eye{eye + 1}_"
        return self._folder / f"{self._stem}_{entity}{suffix}"

    def check_free(self, overwrite: bool) -> None:
        for suffix in _RUN_FILES:
            check_free(self._path(suffix), overwrite)
        for eye in self._eyes:
            for suffix in _EYE_FILES:
                check_free(self._path(suffix, eye), overwrite)

    def write(self) -> None:
        """Write the run's files, list its participant, and describe the dataset if it is new."""
        tables = [Physio(self._measures, eye) for eye in self._eyes]
        for eye, table in enumerate(tables):
            with _packed(self._path("physio.tsv.gz", eye)) as file:
                table.write(file)
        start = min(table.first_t for table in tables)
        for eye, table in enumerate(tables):
            if not table.rows:  # This eye's camera never sent a sample.
                self._path("physio.tsv.gz", eye).unlink()
                continue
            with _packed(self._path("physioevents.tsv.gz", eye)) as file:
                for event in map(eye_event_row, self._measures.eye_events):
                    file.write(self._eye_event_line(event))
            if table.unevenness_s > UNEVEN_S:
                self.warnings.append(
                    f"The tracker's rate varied: in BIDS, rows of eye {eye + 1} are up to "
                    f"{table.unevenness_s:.2f} s from where SamplingFrequency puts them. Take "
                    "times from the timestamp column."
                )
            _write_json(self._path("physio.json", eye), table.sidecar(start) | self._task_name)
            _write_json(self._path("physioevents.json", eye), self._eye_events_sidecar())
        self._write_experiment_events(start)
        _list_participants(self._root)
        if not (description := self._root / "dataset_description.json").exists():
            about = {"Name": self._root.resolve().name, "BIDSVersion": "1.11.0"}
            generator = [{"Name": "gazed", "Version": __version__}]
            _write_json(description, about | {"DatasetType": "raw", "GeneratedBy": generator})

    def _eye_event_line(self, event: TimelineRow) -> bytes:
        when = self.recording.file_time(event.t), event.duration_s
        position = position_px(event, self.recording.screen)
        course = event.amplitude_deg, event.peak_velocity_deg_s
        return line_of([*when, event.kind, *position, *course, event.text])

    def _eye_events_sidecar(self) -> dict[str, Any]:
        columns = EVENT_COLUMNS | {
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
        table = EventsTable(self._measures)
        with creating(self._path("events.tsv")) as file:
            file.writelines(table.lines(start))
        screen = self.recording.screen_as_seen()
        presentation: dict[str, Any] = {
            "ScreenDistance": round(screen.distance_mm / 1000, 4),
            "ScreenOrigin": ["top", "left"],
            "ScreenResolution": screen.size_px,
            "ScreenSize": [round(side / 1000, 6) for side in screen.size_mm],
        }
        if self.recording.setup.screen_from_data:
            presentation["ScreenGeometrySource"] = _FROM_DATA
        sidecar = self._task_name | table.columns
        if self._label:
            sidecar[LABEL_KEY] = self._label
        if not self.recording.setup.scene:
            sidecar["StimulusPresentation"] = presentation
        _write_json(self._path("events.json"), sidecar)


@contextmanager
def _packed(path: Path) -> Iterator[gzip.GzipFile]:
    """A compressed file. The validator objects to a name or a time in its header, as private."""
    with creating(path) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
        yield packed


def _label(text: str, entity: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text.removeprefix(f"{entity}-"))


def _chosen(recording: Recording, everyone: list[Part], subject: str | None) -> Part:
    """The only person, the one that `subject` names, or else the only one who did anything."""

    def is_active(part: Part) -> bool:
        shown = part.of(recording).about("calibration.window", "marker")
        return not all(is_command(str(message.get("text"))) for message in shown)

    if len(everyone) == 1:
        return everyone[0]
    named = [p for p in everyone if p.person.label and _label(p.person.label, "sub") == subject]
    candidates = named or list(filter(is_active, everyone))
    if len(candidates) == 1:
        return candidates[0]
    names = ", ".join(part.person.label or "one without a label" for part in everyone)
    raise GazedError(
        f"The recording holds several people ({names}), and a BIDS run is one person's. Give "
        "--subject with a label that occurs once, or export it as CSV."
    )


def _entities(part: Part, given: Labels) -> dict[str, str]:
    entities = {key: given.get(key) for key in ENTITIES}
    labels = {part.person.label} if part.person.label else set()
    for key, option, recorded in (("sub", "--subject", labels), ("task", "--task", part.tasks)):
        if entities[key] is None and len(recorded) != 1:
            names = ", ".join(sorted(recorded)) or "none"
            raise GazedError(
                f"BIDS needs one {option[2:]}; the recording names {names}. Give {option}."
            )
        if entities[key] is None:
            entities[key] = _label(min(recorded), key)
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
            theirs = {json.loads(path.read_bytes()).get(LABEL_KEY, subject) for path in sidecars}
            clashes = bool(theirs) and label not in theirs and f"sub-{subject}" != label
        else:
            clashes = folder.name.lower() == f"sub-{subject}".lower()
        if clashes:
            raise GazedError(
                f"{label or subject!r} would be filed with {folder}, which may be another "
                f"person's. Give --subject {folder.name[4:]} if it is the same, or else a new one."
            )


def _list_participants(root: Path) -> None:
    """Add the subjects that `participants.tsv` lacks. What a person has written there stays."""
    path = root / "participants.tsv"
    lines = path.read_bytes().splitlines() if path.exists() else []
    header, *rows = [line for line in lines if line.strip()] or [b"participant_id"]
    listed = {row.partition(b"\t")[0] for row in rows}
    subjects = (folder.name.encode() for folder in sorted(root.glob("sub-*/")))
    unknown = b"\tn/a" * header.count(b"\t")
    if new := [subject + unknown for subject in subjects if subject not in listed]:
        with creating(path) as file:
            file.writelines(line + b"\n" for line in (header, *rows, *new))


def _write_json(path: Path, keys: dict[str, Any]) -> None:
    with creating(path) as file:
        file.write(json.dumps(keys, indent=2).encode() + b"\n")
