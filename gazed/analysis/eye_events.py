"""A recording's fixations, saccades, pursuits and blinks, each as one record."""

from collections.abc import Iterator
from typing import NamedTuple

from gazed.formats.recording import Recording


class RecordedEvent(NamedTuple):
    """Its times are on the daemon's clock."""

    kind: str
    start: float
    end: float
    x: float | None
    y: float | None
    """A fixation's mean position, and where any other event ended."""
    start_x: float | None
    start_y: float | None
    amplitude_deg: float | None
    peak_velocity_deg_s: float | None
    cut: bool
    """Gaze broke off before it was over."""

    @property
    def duration_s(self) -> float:
        return self.end - self.start


def eye_events(recording: Recording, delay_s: float = 0.0) -> Iterator[RecordedEvent]:
    """Yield each in order of time, less a delay. None overlaps another."""
    for message in recording.events():
        end = message["t"] - delay_s
        yield RecordedEvent(
            kind=message["topic"].removeprefix("event."),
            start=end - message["duration_s"],
            end=end,
            x=message.get("x"),
            y=message.get("y"),
            start_x=message.get("start_x"),
            start_y=message.get("start_y"),
            amplitude_deg=message.get("amplitude_deg"),
            peak_velocity_deg_s=message.get("peak_velocity_deg_s"),
            cut=bool(message.get("cut")),
        )
