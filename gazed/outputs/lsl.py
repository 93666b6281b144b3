"""The LSL outlets. They exist for the daemon's whole life, whatever happens to the device."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gazed import lsl
from gazed.formats.schema import Setup, sealed
from gazed.formats.xdf import children
from gazed.geometry.pose import Pose
from gazed.outputs.streams import (
    RowMaker,
    Stream,
    StreamRow,
    describe,
    message_json,
    message_role,
    pose_row,
)
from gazed.samples import Gaze, Sample
from gazed.session.views import TopicMessage

CHUNK_ROWS = 6
"""From this many rows, one call through NumPy is cheaper than a call for each."""
REPEAT_STATE_S = 10.0
"""LSL keeps no history, and tells of an outlet's first consumer only. Any other waits this long."""


class Outlets:
    """A `Sink` that pushes to LSL at once, and encodes nothing for a stream that nobody reads."""

    def __init__(
        self, setup: Setup, name: str, greeting: Callable[[], Iterable[TopicMessage]]
    ) -> None:
        """Opens the outlets. `greeting` gives what a reader that comes late has missed."""
        pylsl, streams = lsl.load(), describe(setup, name)
        self._outlets = {role: _open(pylsl, stream) for role, stream in streams.items()}
        self._rows = RowMaker(setup.settings())
        self._greeting = greeting
        self._consumed: set[str] = set()
        self._state_due = -math.inf

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        if not self._consumed:
            return
        if fast and "fast" in self._consumed:
            self._push("fast", self._rows.gaze(fast))
        if smooth and "smooth" in self._consumed:
            self._push("smooth", self._rows.gaze(smooth))
        if raw and "raw" in self._consumed:
            self._push("raw", self._rows.raw([raw]))

    def pose(self, pose: Pose) -> None:
        self._push("pose", [pose_row(pose)])

    def _push(self, role: str, rows: list[StreamRow]) -> None:
        outlet = self._outlets[role]
        if len(rows) >= CHUNK_ROWS:
            outlet.push_chunk([row[1:] for row in rows], [row[0] for row in rows])
        else:
            for row in rows:
                outlet.push_sample(row[1:], row[0], row is rows[-1])

    def message(self, topic: str, body: dict[str, Any]) -> None:
        outlet = self._outlets[message_role(topic)]
        if outlet.have_consumers():
            outlet.push_sample([sealed(message_json(topic, body)).decode()], body["t"])

    def tick(self, now: float) -> None:
        self._consumed = {role for role, outlet in self._outlets.items() if outlet.have_consumers()}
        if "state" not in self._consumed:
            self._state_due = -math.inf
        elif now >= self._state_due:
            self._state_due = now + REPEAT_STATE_S
            for message in self._greeting():
                self._outlets["state"].push_sample([sealed(message_json(*message)).decode()], now)

    def close(self) -> None:
        self._consumed.clear()
        lsl.drain(*self._outlets.values())
        # An outlet has no close(): it ends with its last reference.
        self._outlets.clear()


def _open(pylsl: Any, stream: Stream) -> Any:
    fields = vars(stream).copy()
    desc = fields.pop("desc")
    info = pylsl.StreamInfo(**fields)
    _fill(info.desc(), desc)
    return lsl.open_outlet(info)


def _fill(element: Any, tree: Mapping[str, Any]) -> None:
    for tag, value in children(tree):
        if isinstance(value, Mapping):
            _fill(element.append_child(tag), value)
        else:
            element.append_child_value(tag, str(value))
