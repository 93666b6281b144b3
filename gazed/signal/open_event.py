"""The records that start and end an eye event, and the event that is under way."""

from math import inf, nan
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct

from gazed.signal.saccades import GazePoint, T, distance_deg

EventKind: TypeAlias = Literal["fixation", "saccade", "pursuit", "blink"]


class EyeEvent(Struct, kw_only=True, gc=False, tag_field="phase"):
    """What a start and an end both say. The detector knows degrees; the pipeline adds the rest."""

    kind: EventKind
    t: float
    x_deg: float
    y_deg: float
    x: float = nan
    y: float = nan
    mapper: str = ""
    doubtful: bool = False

    def message(self) -> tuple[str, dict[str, Any]]:
        """The topic and the body that it is published with."""
        body = msgspec.to_builtins(self)
        return f"event.{body.pop('kind')}", body


class EventStart(EyeEvent, kw_only=True, tag="start"):
    pass


class EventEnd(EyeEvent, kw_only=True, tag="end"):
    duration_s: float
    amplitude_deg: float
    peak_velocity_deg_s: float
    aborted: bool
    """It proved to be something else."""
    cut: bool | msgspec.UnsetType = msgspec.UNSET
    """Gaze broke off before it was over. The key is sent only if so."""


EyeEvents: TypeAlias = tuple[EyeEvent, ...]


class OpenEvent:
    """Holds events to their promise: one at a time, in order, and one end for each start."""

    def __init__(self) -> None:
        self.kind: EventKind | None = None
        self.origin: GazePoint = (0.0, 0.0, 0.0)
        self._ended_t = -inf
        self._sum_x = self._sum_y = self._peak_deg_s = 0.0
        self._steps = 0

    def start(self, kind: EventKind, point: GazePoint) -> EyeEvents:
        """Opens an event at `point`, but no earlier than the last one ended."""
        t, x, y = point
        t = max(t, self._ended_t)
        self.kind = kind
        self.origin = (t, x, y)
        self._sum_x = self._sum_y = self._peak_deg_s = 0.0
        self._steps = 0
        return (EventStart(kind=kind, t=t, x_deg=x, y_deg=y),)

    def add(self, before: GazePoint, step: GazePoint) -> None:
        """Takes a coarse step of a fixation or a pursuit."""
        t, x, y = step
        self._sum_x += x
        self._sum_y += y
        self._steps += 1
        speed_deg_s = distance_deg(before, step) / (t - before[T])
        if speed_deg_s > self._peak_deg_s:
            self._peak_deg_s = speed_deg_s

    def end(self, point: GazePoint, *, peak_deg_s: float = 0.0, aborted: bool = False) -> EyeEvents:
        """Ends the event, if there is one. A fixation's position is its mean."""
        kind = self.kind
        if kind is None:
            return ()
        self.kind = None
        started_t = self.origin[T]
        t, x, y = point
        if t <= started_t:
            t, aborted = started_t, True
        if kind == "fixation" and self._steps:
            x, y = self._sum_x / self._steps, self._sum_y / self._steps
        self._ended_t = started_t if aborted else t
        end = EventEnd(
            kind=kind,
            t=t,
            x_deg=x,
            y_deg=y,
            duration_s=t - started_t,
            amplitude_deg=distance_deg(self.origin, point),
            peak_velocity_deg_s=max(peak_deg_s, self._peak_deg_s),
            aborted=aborted,
        )
        return (end,)
