"""What happened during a recording, as rows with an onset and a duration."""

from collections.abc import Iterator
from typing import NamedTuple

from gazed.storage.recording import Recording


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
    found = []
    for m in recording.about("marker", "calibration.window", "calibration.mapper"):
        if m["topic"] == "calibration.window":
            start, duration_s = recording.file_time(m["start"]), m["end"] - m["start"]
            found.append(Happening(start, duration_s, m["purpose"], None, m["x"], m["y"]))
        else:
            kind, key = ("marker", "text") if m["topic"] == "marker" else ("mapper", "mapper")
            text = None if m[key] is None else str(m[key])
            found.append(Happening(recording.file_time(m["t"]), 0.0, kind, text))
    return sorted(found, key=lambda happening: happening.t)
