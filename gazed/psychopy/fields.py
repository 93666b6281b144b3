"""gazed's messages as the named fields of ioHub's events. It imports nothing of PsychoPy."""

import math
from typing import Any

from gazed.client import GazeSample

HubFields = dict[str, Any]

STATUS = {"ok": 0, "doubtful": 1, "lost": 2, "blink": 3, "uncalibrated": 4}
"""ioHub takes a sample with any status but 0 as invalid."""


class Translator:
    """`bounds` are the display's left, top, right and bottom edges in window units."""

    def __init__(self, bounds: tuple[float, float, float, float]) -> None:
        self._left, self._top, right, bottom = bounds
        self._width, self._height = right - self._left, bottom - self._top
        self._start: HubFields = {}
        self.inside: list[str] = []
        """The areas that gaze is in, by the events so far."""

    def to_window(self, x: float, y: float) -> tuple[float, float]:
        return self._left + x * self._width, self._top + y * self._height

    def to_fraction(self, x: float, y: float) -> tuple[float, float]:
        return (x - self._left) / self._width, (y - self._top) / self._height

    def area(self, area: HubFields) -> HubFields:
        """From window units to fractions. A circle's radius is in degrees, and stays so."""
        area = dict(area)
        if len(rect := area.get("rect", ())) == 4:
            area["rect"] = [*self.to_fraction(*rect[:2]), *self.to_fraction(*rect[2:])]
        if len(circle := area.get("circle", ())) == 3:
            area["circle"] = [*self.to_fraction(*circle[:2]), circle[2]]
        if "polygon" in area:
            area["polygon"] = [self.to_fraction(*point) for point in area["polygon"]]
        return area

    def sample(self, gaze: GazeSample) -> HubFields:
        fields: HubFields = {"device_time": gaze.t, "status": STATUS[gaze.state]}
        if gaze.x is not None and gaze.y is not None:
            fields["gaze_x"], fields["gaze_y"] = self.to_window(gaze.x, gaze.y)
        if gaze.pupil and gaze.pupil[0] is not None:
            fields["pupil_measure1"] = gaze.pupil[0]
        return fields

    def event(self, topic: str, body: HubFields) -> tuple[str, HubFields] | None:
        """The name of ioHub's event class, and its fields.

        None for pursuit and areas, which ioHub does not know, and for the end of an aborted event:
        it has no way to say so, and analyses read the ends.
        """
        kind, start = topic.removeprefix("event."), self._start
        if kind == "area":
            self.inside = [name for name in self.inside if name != body["name"]]
            if body["phase"] == "enter":
                self.inside.append(body["name"])
        if kind not in ("fixation", "saccade", "blink") or body.get("aborted"):
            return None
        x, y = self.to_window(body["x"], body["y"])
        place = {"gaze_x": x, "gaze_y": y, "angle_x": body["x_deg"], "angle_y": -body["y_deg"]}
        fields = {"device_time": body["t"], "status": STATUS["doubtful"] if body["doubtful"] else 0}
        if body["phase"] == "start":
            self._start = place
            return f"{kind.title()}StartEvent", fields | place
        self._start = {}
        fields |= {"duration": body["duration_s"], "peak_velocity_xy": body["peak_velocity_deg_s"]}
        fields |= _prefixed("start_", start)
        fields |= _prefixed("average_" if kind == "fixation" else "end_", place)
        if kind == "saccade" and start:
            dx, dy = place["angle_x"] - start["angle_x"], place["angle_y"] - start["angle_y"]
            angle_deg = math.degrees(math.atan2(dy, dx))
            fields |= {"amplitude_x": dx, "amplitude_y": dy, "angle": angle_deg}
        return f"{kind.title()}EndEvent", fields


def _prefixed(prefix: str, fields: HubFields) -> HubFields:
    return {prefix + name: value for name, value in fields.items()}
