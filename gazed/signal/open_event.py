"""The event that is under way, and the messages that open and close it."""

from math import inf
from typing import Any, TypeAlias

from gazed.signal.saccades import Point, distance_deg

Events: TypeAlias = tuple[tuple[str, dict[str, Any]], ...]


class OpenEvent:
    """Holds events to their promise: one at a time, in order, and one end for each start."""

    def __init__(self) -> None:
        self.kind: str | None = None
        self.origin: Point = (0.0, 0.0, 0.0)
        self._ended_t = -inf
        self._sum_x = self._sum_y = self._peak_deg_s = 0.0
        self._steps = 0

    def start(self, kind: str, point: Point) -> Events:
        t, x, y = self.origin = (max(point[0], self._ended_t), point[1], point[2])
        self.kind = kind
        self._sum_x = self._sum_y = self._peak_deg_s = 0.0
        self._steps = 0
        return ((f"event.{kind}", {"phase": "start", "t": t, "x_deg": x, "y_deg": y}),)

    def add(self, before: Point, step: Point) -> None:
        """Takes a coarse step of a fixation or a pursuit."""
        self._sum_x += step[1]
        self._sum_y += step[2]
        self._steps += 1
        speed_deg_s = distance_deg(before, step) / (step[0] - before[0])
        self._peak_deg_s = max(self._peak_deg_s, speed_deg_s)

    def end(self, point: Point, *, peak_deg_s: float = 0.0, aborted: bool = False) -> Events:
        """Ends the event, if there is one. A fixation's position is its mean."""
        kind, self.kind = self.kind, None
        if kind is None:
            return ()
        t, x, y = max(point[0], self.origin[0]), point[1], point[2]
        if kind == "fixation" and self._steps:
            x, y = self._sum_x / self._steps, self._sum_y / self._steps
        aborted = aborted or t == self.origin[0]
        self._ended_t = self.origin[0] if aborted else t
        body = {
            "phase": "end",
            "t": t,
            "x_deg": x,
            "y_deg": y,
            "duration_s": t - self.origin[0],
            "amplitude_deg": distance_deg(self.origin, point),
            "peak_velocity_deg_s": max(peak_deg_s, self._peak_deg_s),
            "aborted": aborted,
        }
        return ((f"event.{kind}", body),)
