"""A recording's calibrations, validations and anchors, collected again from its raw samples."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazed.angles import Floats
from gazed.calibration.collection import Collection, Gathered, Purpose, Window, check_window
from gazed.errors import GazedError
from gazed.signal.history import History, Stretch
from gazed.storage.recording import Message, Recording


@dataclass(eq=False)
class Pass:
    """One calibration or validation."""

    start: float
    collection: Collection
    end: float | None = None
    """When its result came, if one did."""
    accepted_live: bool = False
    path_times: list[float] = field(default_factory=list)
    hide_times: list[float] = field(default_factory=list)
    redoes: "Pass | None" = None

    def intervals(self) -> list[tuple[float, float]]:
        path = [(min(self.path_times), max(self.path_times))] if self.path_times else []
        return path + [(window.start, window.end) for window in self.collection.windows]

    def gather(self) -> Gathered:
        self.collection.cut(np.inf)
        return self.collection.gather()


class Choice(NamedTuple):
    """An earlier mapper was brought back at `t`. `origin` is None if that is not in the file."""

    t: float
    origin: Pass | None
    anchors: list[Window]
    """Those that the mapper had learnt from."""


class _Excerpts(History):
    """The history of a recording: only the intervals that will be asked for."""

    def __init__(self) -> None:
        self._rows = np.empty((0, 0))
        self.restarts: list[float] = []
        """The time of each first sample after the daemon was started again."""

    def load(self, recording: Recording, intervals: list[tuple[float, float]]) -> None:
        starts, ends = np.sort(np.reshape([i for i in intervals if i[0] < i[1]], (-1, 2)), axis=0).T
        parts: list[Floats] = []
        seq = -1.0
        for block in recording.stream("raw"):
            t = block["t"]
            inside = np.searchsorted(starts, t, "right") > np.searchsorted(ends, t, "right")
            rows = np.column_stack([t, block["epoch"], recording.eye(block)])
            parts.append(rows[inside & (block["late"] == 0)])
            self.restarts += t[np.diff(block["seq"], prepend=seq) < 0].tolist()
            seq = block["seq"][-1]
        self._rows = np.concatenate(parts)

    def between(self, start: float, end: float) -> Stretch:
        t = self._rows[:, 0]
        rows = self._rows[bisect_left(t, start) : bisect_left(t, end)]
        return Stretch(t=rows[:, 0], eye=rows[:, 2:], epoch=rows[:, 1])


class Attempts:
    """Follows the recorded messages, and cuts windows with the daemon's own `Collection`.

    A command is recorded even if it fails, so each is believed only once its outcome shows.
    """

    def __init__(self, recording: Recording, window_ms: tuple[float, float] | None = None) -> None:
        if window_ms:
            check_window(window_ms)
        self.passed_checks: list[Window] = []
        self.choices: list[Choice] = []
        self._history, self._rate_hz = _Excerpts(), recording.device["rate_hz"]
        self._window_ms, self._live_window_ms = window_ms, recording.setup.window_ms
        self._delay_s = recording.setup.screen_delay_ms / 1000
        self._passes: list[Pass] = []
        self._collecting = False
        self._command: Message = {"cmd": None}
        self._point: Window | None = None
        self._anchors: dict[str, Window] = {}
        self._origins: dict[str | None, Pass | None] = {}
        self._active: str | None = None
        self._last_anchor: str | None = None
        self._undone = recording.undone_anchors
        self._anchor_before: dict[str, str | None] = {}

        for message in recording.messages:
            self._follow(message)
        passes = [each for each in self._passes if each.end is not None]
        for each in passes:
            # A window is recorded when it is cut, which is after the command that ended it.
            for t in each.hide_times + each.path_times:
                each.collection.hide(t)
        self.calibrations = [p for p in passes if p.collection.purpose == "calibration"]
        redone = {each.redoes for each in passes}
        self.validations = [
            p for p in passes if p.collection.purpose == "validation" and p not in redone
        ]
        kept = (w for made, w in self._anchors.items() if made not in self._undone)
        self.anchors = sorted(kept, key=lambda window: window.start)
        if not self.calibrations:
            raise GazedError(
                f"{recording.path} holds no whole calibration to fit again: start recording "
                "before calibrating. The daemon also keeps each calibration's samples as a CSV "
                "file in its [storage] directory, which `gazed fit` takes."
            )
        inherited = [window for choice in self.choices for window in choice.anchors]
        points = list({id(w): w for w in self.anchors + inherited + self.passed_checks}.values())
        intervals = [interval for each in passes for interval in each.intervals()]
        self._history.load(recording, intervals + [(w.start, w.end) for w in points])
        self.restarts = self._history.restarts
        for window in points:
            window.samples = self._history.between(window.start, window.end)

    def _follow(self, m: Message) -> None:
        cmd = self._command["cmd"]
        match m["topic"]:
            case "command":
                self._obey(m)
            case "config":
                self._live_window_ms = m["config"]["calibration"]["window_ms"]
                self._delay_s = m["config"]["screen_delay_ms"] / 1000
            case "calibration.state":
                if m["collecting"] and cmd in ("calibrate", "validate"):
                    self._begin(m["collecting"], m["t"])
                elif m["collecting"] and cmd == "discard":
                    self._reopen(m["t"])
                self._collecting = bool(m["collecting"] and self._passes)
            case "calibration.window":
                self._window(m)
            case "calibration.result" | "calibration.validation" if cmd == "finish":
                # A `finish` that is cancelled gives its result while still collecting.
                for last in () if self._collecting else self._passes[-1:]:
                    last.end = m["t"]
                    if m["topic"] == "calibration.result":
                        self._origins[m["mapper"]] = last
                        last.accepted_live |= m["accepted"]
            case "calibration.anchor" if self._point:
                self._anchors.pop(m.get("replaces", ""), None)
                self._anchors[m["mapper"]] = self._point
            case "calibration.check" if self._point and m["passed"]:
                self.passed_checks.append(self._point)
            case "calibration.mapper":
                if (anchor := m.get("anchor")) and anchor == m["mapper"]:
                    self._anchor_before.setdefault(anchor, self._last_anchor)
                self._swap(m)
                if cmd == "anchor" and m["epoch"] < 0:
                    # Two anchors after a shift contradict each other, so neither can be believed.
                    self._anchors.pop(self._last_anchor or "", None)
                    self._point = None
                self._last_anchor = m.get("anchor")

    def _obey(self, m: Message) -> None:
        if m["cmd"] == "target" and m.get("moving") and self._collecting:
            self._passes[-1].path_times.append(shown := m["t"] + self._delay_s)
            self._passes[-1].collection.move(m["x"], m["y"], shown)
        elif m["cmd"] == "hide" and self._collecting:
            self._passes[-1].hide_times.append(m["t"] + self._delay_s)
        elif m["cmd"] == "discard" and self._collecting:
            self._discard(m)
        if m["cmd"] not in ("show", "target"):
            self._command = m

    def _discard(self, command: Message) -> None:
        with suppress(GazedError):
            self._passes[-1].collection.discard(command["x"], command["y"])

    def _reopen(self, t: float) -> None:
        for last in [each for each in self._passes if each.end is not None][-1:]:
            times = list(last.path_times), list(last.hide_times)
            self._passes.append(Pass(t, last.collection.reopened(), None, False, *times, last))
            self._discard(self._command)

    def _swap(self, m: Message) -> None:
        mapper, before = m["mapper"], self._origins.get(self._active)
        chosen = mapper != self._active and mapper == self._command.get("id")
        if mapper and not chosen:
            self._origins.setdefault(mapper, self._origins.get(m.get("samples", self._active)))
        origin = self._origins.get(mapper) if mapper else None
        if chosen or mapper is None or (self._command["cmd"] == "use" and origin is not before):
            # A mapper that was doubtful from the start may be another person's.
            origin = origin if m["epoch"] >= 0 else None
            self.choices.append(Choice(m["t"], origin, self._anchors_up_to(m.get("anchor"))))
        self._active = mapper

    def _anchors_up_to(self, last: str | None) -> list[Window]:
        chain: dict[str, None] = {}
        while last and last not in chain:
            chain[last], last = None, self._anchor_before.get(last)
        kept = [made for made in reversed(chain) if made not in self._undone]
        return [self._anchors[made] for made in kept if made in self._anchors]

    def _begin(self, purpose: Purpose, t: float) -> None:
        start_ms, end_ms = self._window_ms or self._live_window_ms
        window_s = (start_ms / 1000, end_ms / 1000)
        self._passes.append(Pass(t, Collection(purpose, window_s, self._history, self._rate_hz)))

    def _window(self, m: Message) -> None:
        if m["purpose"] in ("anchor", "check"):
            self._point = Window(m["x"], m["y"], m["start"], m["end"])
        elif self._collecting and m["onset"] is None:
            self._passes[-1].collection.fixate(m["x"], m["y"], m["start"], m["end"])
        elif self._collecting:
            self._passes[-1].collection.show(m["x"], m["y"], m["onset"])
