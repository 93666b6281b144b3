"""From gaze and fixations to the fields of records. Pure."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from gazed.client.wire import Keys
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


class GazeRecord(NamedTuple):
    t: float
    groups: dict[str, Fields]
    """All but USER_DATA, which `Markers` adds."""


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
        each = (gaze.get("eyes") or [place] * len(self._eyes)) if place else ()
        left, right = left_and_right(self._eyes, each)
        left_size, right_size = left_and_right(self._eyes, gaze.get("pupil", ()))
        groups: dict[str, Fields] = {
            "COUNTER": {"CNT": self._count},
            "TIME": {"TIME": t},
            "TIME_TICK": {"TIME_TICK": round((t - offset_s) * TICKS_PER_S)},
            "POG_FIX": self._fixation(t, place),
            "POG_LEFT": point("LPOG", left),
            "POG_RIGHT": point("RPOG", right),
            "POG_BEST": point("BPOG", place) if place else _no_sample(size_px),
            "PUPIL_LEFT": _pupil("L", left_size),
            "PUPIL_RIGHT": _pupil("R", right_size),
            "BLINK": self._blinks.fields(t),
            "PUPILMM": self._pupil_mm("L", left_size) | self._pupil_mm("R", right_size),
        }
        return GazeRecord(t, groups | _UNMEASURED)

    def _fixation(self, t: float, place: Sequence[float] | None) -> Fields:
        if place and self._fixating_since is not None:
            since, is_valid = self._fixating_since, True
            x, y = self._sum_x / self._summed, self._sum_y / self._summed
        else:
            # PsychoPy takes this for the present gaze, also between fixations.
            since, is_valid = t, False
            x, y = place or NOWHERE
        timing = {"FPOGS": since, "FPOGD": t - since, "FPOGID": self._fixations}
        return {"FPOGX": x, "FPOGY": y, **timing, "FPOGV": is_valid}

    def _pupil_mm(self, side: str, size: float | None) -> dict[str, float]:
        size_mm = size if self._has_pupil_mm else None
        return {f"{side}PMM": size_mm or 0.0, f"{side}PMMV": bool(size_mm)}


def _no_sample(size_px: Sequence[int]) -> Fields:
    """The pixel (-1, -1), to the last digit: it alone is a blink to PyGaze, and not a saccade."""
    return {"BPOGX": repr(-1 / size_px[0]), "BPOGY": repr(-1 / size_px[1]), "BPOGV": False}


def _pupil(side: str, size: float | None) -> Fields:
    centre = {f"{side}PCX": NOWHERE[0], f"{side}PCY": NOWHERE[1]}
    return centre | {f"{side}PD": size or 0.0, f"{side}PS": 1.0, f"{side}PV": bool(size)}
