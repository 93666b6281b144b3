"""From gaze and fixations to the fields of records. Pure."""

import math
from collections import deque
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from gazed.client.wire import Keys
from gazed.geometry.screen import Pair
from gazed.protocol.open_gaze import NOWHERE, Fields
from gazed.samples import STRAIGHT_AFTER_S

T = TypeVar("T")

TICKS_PER_S = 1_000_000_000
LEAST_GAP_S = 0.0062
"""Clients parse each record in Python, and were written for at most 150 a second."""

_UNMEASURED: dict[str, Fields] = {
    "POG_AAC": {"APOGX": NOWHERE[0], "APOGY": NOWHERE[1], "APOGV": 0},
    "EYE_LEFT": dict.fromkeys(("LEYEX", "LEYEY", "LEYEZ", "LPUPILD", "LPUPILV"), 0),
    "EYE_RIGHT": dict.fromkeys(("REYEX", "REYEY", "REYEZ", "RPUPILD", "RPUPILV"), 0),
    "CURSOR": {"CX": NOWHERE[0], "CY": NOWHERE[1], "CS": 0},
    "KB": {"KB": " ", "KBS": 0},
    "DIAL": {"DIAL": 0, "DIALV": 0},
    "GSR": {"GSR": 0, "GSRV": 0},
    "HR": {"HR": 0, "HRV": 0},
    "HR_PULSE": {"HRP": 0},
    "HR_IBI": {"HRIBI": 0},
    "TTL": {"TTL0": 0, "TTL1": "000000", "TTLV": 0},
    "PIX": {"PIXX": NOWHERE[0], "PIXY": NOWHERE[1], "PIXS": 0, "PIXV": 0},
}
GROUPS = (
    *("COUNTER", "TIME", "TIME_TICK", "POG_FIX", "POG_LEFT", "POG_RIGHT", "POG_BEST"),
    *("POG_AAC", "PUPIL_LEFT", "PUPIL_RIGHT", "EYE_LEFT", "EYE_RIGHT", "CURSOR", "KB", "BLINK"),
    *("PUPILMM", "DIAL", "GSR", "HR", "HR_PULSE", "HR_IBI", "TTL", "PIX", "USER_DATA"),
)
"""What a client can ask for with ENABLE_SEND_.

Some read a record by position, so groups and their fields are in the order of Gazepoint's manual.
"""


class _Fixation(Struct):
    number: int
    since: float | None
    """None between fixations."""
    mean: Pair


class GazeRecord(Struct):
    """A sample, and what was known at its time. Fields are made only for a client that asks."""

    gaze: Keys
    place: Pair | None
    count: int
    fixation: _Fixation
    blinks: Fields
    eyes: Sequence[str]
    has_pupil_mm: bool
    size_px: Sequence[int]
    offset_s: float
    user: str = ""
    """`Markers` sets it."""

    @property
    def t(self) -> float:
        t: float = self.gaze["t"]
        return t

    def group(self, name: str) -> Fields:
        """The fields of one of `GROUPS`."""
        match name:
            case "COUNTER":
                return {"CNT": self.count}
            case "TIME":
                return {"TIME": self.t}
            case "TIME_TICK":
                return {"TIME_TICK": round((self.t - self.offset_s) * TICKS_PER_S)}
            case "POG_FIX":
                return self._fixation()
            case "POG_LEFT":
                return point("LPOG", self._places()[0])
            case "POG_RIGHT":
                return point("RPOG", self._places()[1])
            case "POG_BEST":
                return point("BPOG", self.place) if self.place else _no_sample(self.size_px)
            case "PUPIL_LEFT":
                return _pupil("L", self._sizes()[0])
            case "PUPIL_RIGHT":
                return _pupil("R", self._sizes()[1])
            case "BLINK":
                return self.blinks
            case "PUPILMM":
                left, right = self._sizes() if self.has_pupil_mm else (None, None)
                return _pupil_mm("L", left) | _pupil_mm("R", right)
            case "USER_DATA":
                return {"USER": self.user}
        return _UNMEASURED[name]

    def _places(self) -> tuple[Pair | None, Pair | None]:
        each = (self.gaze.get("eyes") or [self.place] * len(self.eyes)) if self.place else ()
        return left_and_right(self.eyes, each)

    def _sizes(self) -> tuple[float | None, float | None]:
        return left_and_right(self.eyes, self.gaze.get("pupil", ()))

    def _fixation(self) -> Fields:
        since, (x, y) = self.fixation.since, self.fixation.mean
        is_valid = since is not None
        if since is None:
            # PsychoPy takes this for the present gaze, also between fixations.
            since = self.t
            x, y = self.place or NOWHERE
        timing = {"FPOGS": since, "FPOGD": self.t - since, "FPOGID": self.fixation.number}
        return {"FPOGX": x, "FPOGY": y, **timing, "FPOGV": is_valid}


def point(prefix: str, place: Sequence[float] | None, suffix: str = "") -> dict[str, float]:
    x, y = place or NOWHERE
    return {f"{prefix}X{suffix}": x, f"{prefix}Y{suffix}": y, f"{prefix}V{suffix}": bool(place)}


def left_and_right(eyes: Sequence[str], values: Sequence[T]) -> tuple[T | None, T | None]:
    """The left eye's value and the right's. `values` has one for each of `eyes`, or none."""
    named = dict(zip(eyes, values, strict=False))
    return named.get("left", named.get("both")), named.get("right", named.get("both"))


class _Blinks:
    def __init__(self) -> None:
        self._count = 0
        self._is_shut = False
        self._last_s = 0.0
        self._starts: deque[float] = deque()

    def push(self, event: Keys) -> None:
        self._is_shut = event["phase"] == "start"
        if self._is_shut:
            self._count += 1
            self._starts.append(event["t"])
        elif not event.get("aborted"):
            self._last_s = event["duration_s"]
        elif self._starts:
            self._starts.pop()

    def fields(self, t: float) -> Fields:
        while self._starts and self._starts[0] < t - 60:
            self._starts.popleft()
        number = self._count if self._is_shut else 0
        return {"BKID": number, "BKDUR": self._last_s, "BKPMIN": len(self._starts)}


class Records:
    """Picks samples for records. Each keeps its own time, and its position is unfiltered."""

    def __init__(self, eyes: Sequence[str], pupil_unit: str = "") -> None:
        self._eyes = eyes
        self._has_pupil_mm = pupil_unit == "mm"
        self._blinks = _Blinks()
        self._count = self._fixations = self._summed = 0
        self._last_t, self._was_ok = -math.inf, False
        self._fixating_since: float | None = None
        self._mapper: str | None = None
        self._sum_x = self._sum_y = 0.0

    def push(
        self, topic: str, body: Keys, size_px: Sequence[int], offset_s: float
    ) -> GazeRecord | None:
        """The record of a message, if any. `offset_s` is the daemon's clock less `perf_counter`."""
        if topic == "gaze.fast":
            return self._record(body, size_px, offset_s)
        if topic == "event.fixation":
            self._fixating_since, self._summed = None, 0
            if body["phase"] == "start":
                self._fixating_since = body["t"]
                self._fixations += 1
        elif topic == "event.blink":
            self._blinks.push(body)
        elif topic == "calibration.target" and self._mapper is None and body["state"] == "good":
            # Without a mapper there are no events, but Gazepoint counts these fixations too.
            self._fixations += 1
        return None

    def silence(self) -> list[tuple[str, Keys]]:
        """What to push when the daemon has stalled, so that no position outlasts it."""
        lost = {"t": self._last_t + STRAIGHT_AFTER_S, "state": "lost", "mapper": self._mapper}
        return [("gaze.fast", lost)] if self._was_ok else []

    def _record(self, gaze: Keys, size_px: Sequence[int], offset_s: float) -> GazeRecord | None:
        t, place = gaze["t"], (gaze["x"], gaze["y"]) if gaze["state"] == "ok" else None
        if gaze["mapper"] != self._mapper or not self._summed:
            self._mapper, self._summed = gaze["mapper"], 0
            self._sum_x = self._sum_y = 0.0
        if place:
            self._summed += 1
            self._sum_x += place[0]
            self._sum_y += place[1]
        # A client holds on to its last position, so it hears of a loss at once.
        if t - self._last_t < LEAST_GAP_S and (place or not self._was_ok):
            return None
        self._last_t, self._was_ok = t, bool(place)
        self._count += 1
        fixation = _Fixation(self._fixations, None, NOWHERE)
        if place:
            mean = self._sum_x / self._summed, self._sum_y / self._summed
            fixation = _Fixation(self._fixations, self._fixating_since, mean)
        return GazeRecord(
            gaze=gaze,
            place=place,
            count=self._count,
            fixation=fixation,
            blinks=self._blinks.fields(t),
            eyes=self._eyes,
            has_pupil_mm=self._has_pupil_mm,
            size_px=size_px,
            offset_s=offset_s,
        )


def _no_sample(size_px: Sequence[int]) -> Fields:
    """The pixel (-1, -1), to the last digit: it alone is a blink to PyGaze, and not a saccade."""
    return {"BPOGX": repr(-1 / size_px[0]), "BPOGY": repr(-1 / size_px[1]), "BPOGV": False}


def _pupil(side: str, size: float | None) -> Fields:
    centre = {f"{side}PCX": NOWHERE[0], f"{side}PCY": NOWHERE[1]}
    return centre | {f"{side}PD": size or 0.0, f"{side}PS": 1.0, f"{side}PV": bool(size)}


def _pupil_mm(side: str, size_mm: float | None) -> dict[str, float]:
    return {f"{side}PMM": size_mm or 0.0, f"{side}PMMV": bool(size_mm)}
