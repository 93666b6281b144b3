"""What has been told of the present person, kept so that a display which opens late has it too."""

from collections import deque

from msgspec import Struct

from gazed.drift.bound import Bound
from gazed.protocol.results import Body

MAX_ENTRIES = 100
"""Of each topic, so that a flood of markers does not push out the calibration."""
MAX_CHARACTERS = 300

_KEPT = {
    "marker": ("text",),
    "command.error": ("cmd", "error"),
    "calibration.result": ("accepted", "kind", "error_deg"),
    "calibration.validation": ("mapper", "passed", "accuracy_deg"),
    "calibration.mapper": ("kind", "cause", "why", "doubtful"),
    "calibration.check": ("mapper", "passed", "median_offset_deg", "limit_deg"),
    "calibration.anchor": ("mapper", "applied", "error_deg", "reason", "for_pupil", "unasked"),
    "calibration.search": ("state", "error_deg", "problem"),
    "recording": ("on", "path"),
    "trial": ("id",),
}


class RecordedFile(Struct, frozen=True):
    """A recording that has ended."""

    path: str
    person: str
    """Their `Person.key`."""
    has_samples: bool
    crashed: bool = False


class ActivityLog:
    def __init__(self) -> None:
        self.count = 0
        """Grows with each entry, so that a display knows when to ask."""
        self._entries = {topic: deque[Body](maxlen=MAX_ENTRIES) for topic in _KEPT}
        self._recording = False
        self._bounds = deque[tuple[float, float | None]](maxlen=4 * MAX_ENTRIES)
        self._unsized = deque[tuple[float, Bound | None]](maxlen=4 * MAX_ENTRIES)

    def note(self, topic: str, body: Body) -> None:
        if topic not in _KEPT:
            return
        self.count += 1
        if topic == "recording":
            self._recording = body["on"]
        about = {"n": self.count, "t": body["t"], "topic": topic, "recorded": self._recording}
        self._entries[topic].append(about | {key: _brief(body.get(key)) for key in _KEPT[topic]})

    def note_bounds(self, t: float, before: Bound | None, after: Bound | None) -> None:
        """Their sizes are left for later, since a swap holds up gaze for long enough."""
        self._unsized += [(t, before), (t, after)]

    def size_bounds(self) -> None:
        self._bounds += [(t, bound.deg(t) if bound else None) for t, bound in self._unsized]
        self._unsized.clear()

    def bounds(self) -> list[tuple[float, float | None]]:
        """The bound just before and after each measurement or change of mapper, with its time."""
        self.size_bounds()
        return list(self._bounds)

    def clear(self) -> None:
        self._bounds.clear()
        self._unsized.clear()
        for entries in self._entries.values():
            entries.clear()

    def entries(self) -> list[Body]:
        return sorted((e for kept in self._entries.values() for e in kept), key=lambda e: e["n"])


def _brief(value: object) -> object:
    return value[:MAX_CHARACTERS] if isinstance(value, str) else value
