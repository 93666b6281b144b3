"""Gathers the samples of one calibration or validation. Pure: it is told the time.

Windows are cut from the history by timestamp, so markers may come late, out of order, twice, or
for an interval that is long past.
"""

import math
from bisect import insort
from collections import Counter
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.angles import Floats
from gazed.errors import GazedError
from gazed.mapping.mapper import split_eyes
from gazed.signal.history import History, Stretch

WINDOW_MS = (700, 1800)
"""From Kasprowski et al. (2014): the eye has arrived, and attention has not yet wandered."""
MAX_TARGETS = 200
MAX_SAMPLES = 1_000_000
MAX_PATH_POSITIONS = 200_000
SAME_PLACE = 0.005
PATH_GAP_S = 0.25
"""Between positions further apart than this, nobody knows where a moving target was."""
PATH_PART_S = 60.0
"""A path is cut in parts, so that a long one does not outlast the history."""
UNSTEADY_FACTOR = 6
UNSTEADY_SHARE = 0.05

Purpose = Literal["calibration", "validation"]


def check_window(window_ms: tuple[float, float]) -> None:
    start, end = window_ms
    if not 0 <= start <= end - 20 <= 60_000:
        raise GazedError(
            f"The window {list(window_ms)} must be a start and an end in milliseconds, at least 20 "
            "apart and within a minute, such as [700, 1800]."
        )


@dataclass
class Window:
    """The time in which one point was to be fixated."""

    x: float
    y: float
    start: float
    end: float
    onset: float | None = None
    """When the target appeared; None where the interval was given outright."""
    cut_short: bool = False
    samples: Stretch | None = None

    def is_at(self, x: float, y: float) -> bool:
        return math.dist((self.x, self.y), (x, y)) < SAME_PLACE

    def seen(self) -> Floats:
        """The samples of whichever eye was seen most."""
        assert self.samples is not None
        eyes = split_eyes(self.samples.eye)
        return np.asarray(max((eye[np.isfinite(eye).all(axis=1)] for eye in eyes), key=len))

    def describe(self, purpose: str) -> dict[str, Any]:
        """The body of `calibration.window`."""
        keys = ("x", "y", "start", "end", "onset")
        return {key: getattr(self, key) for key in keys} | {"purpose": purpose}


class Gathered(NamedTuple):
    """Samples and their targets, all from one epoch of the signal."""

    t: Floats
    eye: Floats
    target: Floats
    epoch: int
    notes: list[str]


class Collection:
    def __init__(
        self, purpose: Purpose, window_s: tuple[float, float], history: History, rate_hz: float
    ) -> None:
        self.purpose = purpose
        self.windows: list[Window] = []
        self.trouble: str | None = None
        """Why targets stopped coming, if that is known."""
        self._window_s, self._history, self._rate_hz = window_s, history, rate_hz
        self._path: list[tuple[float, float, float]] = []
        self._pursued: list[tuple[Stretch, Floats]] = []

    @property
    def is_empty(self) -> bool:
        return not (self.windows or self._path or self._pursued)

    @property
    def closes_at(self) -> float:
        ends = [window.end for window in self.windows] + [t for t, _, _ in self._path[-1:]]
        return max(ends, default=-math.inf)

    def show(self, x: float, y: float, onset: float) -> Window | None:
        """A target appeared. None if this is a second marker for one that is being collected."""
        start, end = (onset + offset for offset in self._window_s)
        for other in self.windows:
            if other.onset is not None and other.is_at(x, y) and other.onset <= onset < other.end:
                return None
        window = self._add(Window(x, y, start, end, onset))
        self.hide(onset)
        for other in self.windows:
            if other.onset is not None and onset < other.onset < window.end:
                window.end, window.cut_short = other.onset, True
        return window

    def fixate(self, x: float, y: float, start: float, end: float) -> Window | None:
        """A target was, or will be, fixated over this interval. None if that is known already."""
        if any(w.is_at(x, y) and (w.start, w.end) == (start, end) for w in self.windows):
            return None
        return self._add(Window(x, y, start, end))

    def move(self, x: float, y: float, t: float) -> None:
        """One position of a moving target."""
        if len(self._path) >= MAX_PATH_POSITIONS:
            raise GazedError(f"A path may have {MAX_PATH_POSITIONS} positions a minute.")
        self._check_room()
        insort(self._path, (t, x, y))
        self.hide(t)

    def reopened(self) -> "Collection":
        """A copy to redo targets in, so that a redo which is cancelled leaves this one whole."""
        other = copy(self)
        other.windows, other._pursued = list(map(copy, self.windows)), list(self._pursued)
        other._path = list(self._path)
        return other

    def discard(self, x: float, y: float) -> None:
        kept = [window for window in self.windows if not window.is_at(x, y)]
        if len(kept) == len(self.windows):
            raise GazedError(f"There is no target at ({x:g}, {y:g}) to discard.")
        self.windows = kept

    def cut(self, until: float) -> list[Window]:
        """Cut the windows that the history, now complete up to `until`, holds whole."""
        closed = [w for w in self.windows if w.samples is None and w.end <= until]
        for window in closed:
            window.samples = self._history.between(window.start, window.end)
        if self._path and until > self._path[0][0] + PATH_PART_S:
            self._cut_path()
        return closed

    def feedback(self, window: Window) -> dict[str, Any]:
        """The body of `calibration.target`."""
        body = {"x": window.x, "y": window.y, "purpose": self.purpose}
        if window.samples is None:
            return body | {"state": "collecting", "samples": 0, "spread": None, "problem": None}
        seen = window.seen()
        spread = _spread(seen) if len(seen) else None
        problem = window_problem(window, self._rate_hz) or self._unsteadiness(window)
        return body | {
            "state": "poor" if problem else "good",
            "samples": len(seen),
            "spread": spread,
            "cut_short": window.cut_short,
            "problem": problem or _shortness(window),
        }

    def gather(self) -> Gathered:
        """Everything that has been cut. Where the signal shifted midway, the larger part of it."""
        if self.is_empty:
            raise GazedError(
                self.trouble
                or f"No target arrived during the {self.purpose}. Send a `target` for each; if "
                "they are LSL markers, see whether `status` shows their stream as connected."
            )
        self._cut_path()
        parts = self._pursued + [
            (w.samples, np.tile((w.x, w.y), (len(w.samples.t), 1)))
            for w in self.windows
            if w.samples
        ]
        if not any(len(samples.t) for samples, _ in parts):
            raise GazedError(
                "The tracker gave no samples while the targets were shown. Check that it is "
                "connected, and that each target stays longer than the start of `window_ms`."
            )
        t, eye, epochs = (
            np.concatenate(column) for column in zip(*(s for s, _ in parts), strict=True)
        )
        target = np.concatenate([targets for _, targets in parts])
        notes = [
            f"The target at ({w.x:g}, {w.y:g}) was left out. {window_problem(w, self._rate_hz)}"
            for w in self.windows
            if w.samples and not len(w.samples.t)
        ]
        notes += [self.trouble] if self.trouble else []
        rows, overlap = _with_one_target(t, target)
        if not len(rows):
            raise GazedError(*overlap)
        t, eye, target, epochs = t[rows], eye[rows], target[rows], epochs[rows]
        notes += overlap
        epoch, count = Counter(epochs[::-1].tolist()).most_common(1)[0]
        # A validation leaves nothing out: a shift is an error like any other.
        kept = (epochs == epoch) | (self.purpose == "validation")
        if not kept.all():
            notes.append(
                "The signal may have shifted during the calibration, as when a cable is pulled, "
                f"so {1 - count / len(t):.0%} of the samples were left out. Calibrate again."
            )
        return Gathered(t[kept], eye[kept], target[kept], int(epoch), notes)

    def _add(self, window: Window) -> Window:
        if len(self.windows) >= MAX_TARGETS:
            raise GazedError(f"One {self.purpose} may have {MAX_TARGETS} targets. Send `finish`.")
        self._check_room()
        insort(self.windows, window, key=lambda each: each.start)
        return window

    def _check_room(self) -> None:
        cut = [w.samples for w in self.windows if w.samples] + [s for s, _ in self._pursued]
        waiting_s = sum(w.end - w.start for w in self.windows if w.samples is None)
        if sum(len(samples.t) for samples in cut) + waiting_s * self._rate_hz > MAX_SAMPLES:
            raise GazedError(f"One {self.purpose} may have {MAX_SAMPLES} samples. Send `finish`.")

    def hide(self, t: float) -> None:
        """Whatever was on display is no longer, from time `t`."""
        for window in self.windows:
            if window.onset is not None and window.onset < t < window.end:
                window.end, window.cut_short, window.samples = t, True, None

    def _cut_path(self) -> None:
        path, self._path = np.array(self._path), []
        if len(path) > 1:
            times = path[:, 0]
            samples = self._history.between(times[0], times[-1])
            known = np.diff(times)[np.searchsorted(times, samples.t, "right") - 1] <= PATH_GAP_S
            samples = Stretch(*(column[known] for column in samples))
            target = np.column_stack([np.interp(samples.t, times, path[:, i]) for i in (1, 2)])
            self._pursued.append((samples, target))

    def _unsteadiness(self, window: Window) -> str | None:
        """Eye units mean nothing yet, so a target is judged beside a few of the others."""
        others = [w.seen() for w in self.windows[-9:] if w.samples and w is not window]
        others = [seen[:: 1 + len(seen) // 50] for seen in others if len(seen)]
        if len(others) < 3:
            return None
        usual = np.median([_spread(seen) for seen in others])
        reach = np.hypot(*np.ptp([seen[len(seen) // 2] for seen in others], axis=0))
        if _spread(window.seen()) > max(UNSTEADY_FACTOR * usual, UNSTEADY_SHARE * reach):
            return "The eye was much less steady than on other targets. Show it again."
        return None


def _with_one_target(t: Floats, target: Floats) -> tuple[NDArray[np.intp], list[str]]:
    """A row for each sample, in order of time, less those that two targets claim; and a note."""
    _, rows, sample = np.unique(t, return_index=True, return_inverse=True)
    disputed = np.flatnonzero(np.hypot(*(target - target[rows[sample]]).T) >= SAME_PLACE)
    if not len(disputed):
        return rows, []
    left_out = np.unique(sample[disputed])
    (ax, ay), (bx, by) = target[[rows[sample[disputed[0]]], disputed[0]]]
    return np.delete(rows, left_out), [
        f"Targets overlap in time, such as ({ax:g}, {ay:g}) and ({bx:g}, {by:g}), so "
        f"{len(left_out)} samples were left out. Give each an interval of its own."
    ]


def window_problem(window: Window, rate_hz: float) -> str | None:
    """Why a window that has been cut is of little use, if it is."""
    assert window.samples is not None
    count, epochs = len(window.samples.t), window.samples.epoch
    if window.end <= window.start:
        return "The target went before its window opened. Show each for longer."
    if count < max(1, (window.end - window.start) * rate_hz / 4):
        return f"The tracker gave only {count} samples in that time. Check its connection."
    if epochs[0] != epochs[-1]:
        return "The signal may have shifted in that time. Show the target again."
    if (seen := len(window.seen())) < count / 2:
        return f"The eye was lost in {1 - seen / count:.0%} of the samples. Show the target again."
    return None


def _shortness(window: Window) -> str | None:
    length_ms = 1000 * (window.end - window.start)
    return f"Cut short to {length_ms:.0f} ms, when the target went." if window.cut_short else None


def _spread(seen: Floats) -> float:
    """The root mean square distance from the mean, in the tracker's units."""
    return float(np.sqrt(seen.var(axis=0).sum()))
