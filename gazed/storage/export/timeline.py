"""What happened during a recording, as rows with an onset and a duration."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gazed.calibration.collection import SAME_PLACE
from gazed.storage.recording import Recording

_TOPICS = ("marker", "command", "calibration.window", "calibration.anchor", "calibration.mapper")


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
    found: list[Happening] = []
    began = window = 0
    for m in recording.about(*_TOPICS):
        if m["topic"] == "calibration.window":
            start, duration_s = recording.file_time(m["start"]), m["end"] - m["start"]
            window = len(found)
            found.append(Happening(start, duration_s, m["purpose"], None, m["x"], m["y"]))
        elif m["topic"] == "calibration.anchor":
            fate = "undone" if m["mapper"] in recording.undone_anchors else None
            if found and found[window].kind == "anchor":
                held = m.get("applied") is False
                found[window] = found[window]._replace(text=fate or ("held back" if held else None))
        elif m["topic"] == "command":
            if m["cmd"] in ("calibrate", "validate"):
                began = len(found)
            elif m["cmd"] == "discard":
                found[began:] = [_discarded(row, m["x"], m["y"]) for row in found[began:]]
        else:
            kind, key = ("marker", "text") if m["topic"] == "marker" else ("mapper", "mapper")
            text = None if m[key] is None else str(m[key])
            found.append(Happening(recording.file_time(m["t"]), 0.0, kind, text))
    return sorted(found, key=lambda happening: happening.t)


def _discarded(row: Happening, x: float, y: float) -> Happening:
    if row.kind not in ("calibration", "validation") or row.x is None or row.y is None:
        return row
    return row._replace(text="discarded") if math.dist((row.x, row.y), (x, y)) < SAME_PLACE else row
