"""What happened during a recording, as rows with an onset and a duration."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gazed.calibration.collection import SAME_PLACE
from gazed.storage.recording import Recording

_TOPICS = ("command", "calibration.state", "calibration.window", "calibration.anchor")
_COLLECTED = ("calibration", "validation")


class Happening(NamedTuple):
    t: float
    """The onset, on the file's clock."""
    duration_s: float
    kind: str
    text: str | None = None
    x: float | None = None
    y: float | None = None
    amplitude_deg: float | None = None
    peak_velocity_deg_s: float | None = None


def eye_events(recording: Recording) -> Iterator[Happening]:
    """Each completed fixation, saccade, pursuit and blink."""
    for event in recording.events():
        if event["phase"] == "end" and not event["aborted"]:
            yield Happening(
                recording.file_time(event["t"] - event["duration_s"]),
                event["duration_s"],
                event["topic"].removeprefix("event."),
                None,
                *(event.get(key) for key in Happening._fields[4:]),
            )


def experiment_events(recording: Recording) -> list[Happening]:
    """The experiment's markers, the windows in which a target was fixated, and mapper changes."""
    found = _windows(recording)
    for m in recording.about("marker", "calibration.mapper"):
        kind, key = ("marker", "text") if m["topic"] == "marker" else ("mapper", "mapper")
        text = None if m[key] is None else str(m[key])
        found.append(Happening(recording.file_time(m["t"]), 0.0, kind, text))
    return sorted(found, key=lambda happening: happening.t)


def _windows(recording: Recording) -> list[Happening]:
    """Each with what became of it, if it did not count."""
    found: list[Happening] = []
    began, anchor, collecting = 0, None, False
    concluded: list[Happening] = []  # the rows from `began` on, as a redo found them
    for m in recording.about(*_TOPICS):
        match m["topic"], m.get("cmd"):
            case "calibration.window", _:
                start, duration_s = recording.file_time(m["start"]), m["end"] - m["start"]
                anchor = len(found) if m["purpose"] == "anchor" else anchor
                found.append(Happening(start, duration_s, m["purpose"], None, m["x"], m["y"]))
            case "calibration.anchor", _ if anchor is not None:
                held = "held back" if m.get("applied") is False else None
                undone = m["mapper"] in recording.undone_anchors
                found[anchor] = found[anchor]._replace(text="undone" if undone else held)
            case "calibration.state", _:
                collecting = bool(m["collecting"])
            case "command", "discard":
                concluded = concluded if collecting else found[began:]
                found[began:] = [_discarded(row, m["x"], m["y"]) for row in found[began:]]
            case "command", "cancel" | "participant" | "calibrate" | "validate" as cmd:
                if collecting:
                    abandoned = found[began + len(concluded) :]
                    found[began:] = concluded + list(map(_cancelled, abandoned))
                if cmd != "cancel":
                    began, concluded = len(found), []
    return found


def _cancelled(row: Happening) -> Happening:
    return row._replace(text="cancelled") if row.kind in _COLLECTED else row


def _discarded(row: Happening, x: float, y: float) -> Happening:
    if row.kind not in _COLLECTED or row.x is None or row.y is None:
        return row
    return row._replace(text="discarded") if math.dist((row.x, row.y), (x, y)) < SAME_PLACE else row
