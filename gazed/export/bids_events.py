"""A run's `events.tsv` in BIDS: the experiment's design, with a description of each column."""

import json
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from gazed.analysis.columns import Row, as_text
from gazed.analysis.measures import Measures
from gazed.analysis.schedule import ScheduledTrial
from gazed.analysis.timeline import TimelineRow, experiment_events
from gazed.formats.area_table import RECT
from gazed.formats.spreadsheet_text import inert
from gazed.geometry.areas import Area
from gazed.geometry.screen import Screen
from gazed.protocol.results import Body

LABEL_KEY = "ParticipantLabel"
EVENT_COLUMNS = {
    "trial_type": {"Description": "The kind of event."},
    "x_coordinate": {"Description": "Position, from the left.", "Units": "pixel"},
    "y_coordinate": {"Description": "Position, from the top.", "Units": "pixel"},
}
_ALWAYS = EVENT_COLUMNS | {
    "message": {"Description": "A marker, an id, an area's name, or why a target did not count."}
}
_IF_USED = {
    "trial": {"Description": "The id of the trial in which it began."},
    "figures": {"Description": "What gazed measured of a fit or of known targets, as JSON."},
    "bound_deg": {
        "Description": "The radius estimated to hold 90% of the trial's fixation errors.",
        "Units": "deg",
    },
    **{edge: {"Description": f"The {edge} edge of an area.", "Units": "pixel"} for edge in RECT},
    "radius_deg": {"Description": "Of a round area, about its coordinates.", "Units": "deg"},
    "polygon": {"Description": "An area's corners in pixels, as JSON."},
    "text": {"Description": "The word that an area holds."},
    "line": {"Description": "The line of text that an area is on."},
}
_MEANT_BY_BIDS = (
    *("onset", "duration", "response_time", "stim_file", "channel", "sample", "HED"),
    *("TaskName", "TaskDescription", "Instructions", "CogAtlasID", "CogPOID"),
    *("StimulusPresentation", "VisionCorrection", LABEL_KEY),
)
_OWNERS = {"trial": "a trial's variable", "marker": "a marker's key", "area": "an area's key"}


class _Event(NamedTuple):
    t: float
    cells: Row
    own: Body
    """The experiment's own keys."""


class EventsTable:
    """A row for each trial, area, marker, target and result."""

    def __init__(self, measures: Measures) -> None:
        self._measures = measures
        self._screen = measures.recording.screen
        self._events = sorted(
            [*self._trials(), *self._areas(), *self._others()], key=attrgetter("t")
        )
        keys = dict.fromkeys(key for event in self._events for key in event.own)
        study = measures.design.names
        names = _column_names(study.all_variables().union(study.area_keys, keys))
        self._names = {key: names[key] for key in keys}
        used = {name for event in self._events for name, v in event.cells.items() if v is not None}
        self.columns = _ALWAYS | {name: about for name, about in _IF_USED.items() if name in used}
        self.columns |= self._own_columns()

    def lines(self, zero: float) -> Iterator[bytes]:
        """Yield the header and the rows, with onsets from `zero` on the file's clock."""
        names = ["duration", *self.columns]
        yield line_of(["onset", *names])
        for t, cells, own in self._events:
            onset = self._measures.recording.file_time(t) - zero
            row = cells | {self._names[key]: as_text(value) for key, value in own.items()}
            yield line_of([onset, *map(row.get, names)])

    def _own_columns(self) -> dict[str, dict[str, str]]:
        owners: dict[str, dict[str, None]] = {key: {} for key in self._names}
        for event in self._events:
            for key in event.own:
                owners[key][_OWNERS[str(event.cells["trial_type"])]] = None
        return {
            name: {"Description": f"The experiment's `{key}`: {' or '.join(owners[key])}."}
            for key, name in self._names.items()
        }

    def _trials(self) -> Iterator[_Event]:
        for trial in self._measures.design.whole_trials:
            cells = _about("trial", trial.end - trial.start, str(trial.id), trial)
            cells["bound_deg"] = self._measures.quality_in(trial).bound_deg
            yield _Event(trial.start, cells, trial.variables)

    def _areas(self) -> Iterator[_Event]:
        for placement in self._measures.design.whole_placements:
            area, start, end = placement.area, placement.start, placement.end
            if placement.trial:
                end = min(end, placement.trial.end)
            else:
                states = self._measures.states
                start, end = max(start, states.start), min(end, states.end)
            if start <= end:
                cells = _about("area", end - start, area.name, placement.trial)
                yield _Event(start, cells | _shape(area, self._screen), area.keys)

    def _others(self) -> Iterator[_Event]:
        design = self._measures.design
        for event in experiment_events(self._measures.recording):
            if event.kind == "trial":
                continue
            cells = _about(event.kind, event.duration_s, event.text, design.whole_trial_at(event.t))
            cells["x_coordinate"], cells["y_coordinate"] = position_px(event, self._screen)
            if event.kind == "marker":
                yield _Event(event.t, cells, json.loads(event.keys or "{}"))
            else:
                yield _Event(event.t, cells | {"figures": event.keys}, {})


def position_px(event: TimelineRow, screen: Screen) -> tuple[float | None, float | None]:
    """Where an event was, if it has a place."""
    if event.x is None or event.y is None:
        return None, None
    return screen.to_px(event.x, event.y)


def line_of(cells: Iterable[object]) -> bytes:
    """One row of a BIDS table."""
    return "\t".join(map(_cell, cells)).encode(errors="replace") + b"\n"


def _cell(value: object) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, float):
        return repr(round(float(value), 6))
    text = inert(" ".join(str(value).split())) or "n/a"
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _about(kind: str, duration_s: float, message: str | None, trial: ScheduledTrial | None) -> Row:
    return {
        "duration": duration_s,
        "trial_type": kind,
        "message": message,
        "trial": trial.id if trial else None,
    }


def _shape(area: Area, screen: Screen) -> Row:
    cells: Row = {"text": area.text, "line": area.line}
    if area.rect:
        left, top, right, bottom = area.rect
        cells["left"], cells["top"] = screen.to_px(left, top)
        cells["right"], cells["bottom"] = screen.to_px(right, bottom)
    if area.circle:
        x, y, cells["radius_deg"] = area.circle
        cells["x_coordinate"], cells["y_coordinate"] = screen.to_px(x, y)
    if area.polygon:
        cells["polygon"] = json.dumps([screen.to_px(x, y) for x, y in area.polygon])
    return cells


def _column_names(keys: frozenset[str]) -> dict[str, str]:
    """A column for each of the experiment's keys, in plain characters and with no other meaning."""
    taken = {*_ALWAYS, *_IF_USED, *_MEANT_BY_BIDS}
    names = {}
    for key in sorted(keys):
        name = re.sub(r"\W", "_", key)
        while not name or name in taken or (name != key and name in keys):
            name = f"my_{name}"
        taken.add(name)
        names[key] = name
    return names
