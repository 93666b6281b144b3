"""Gathers the samples of one calibration or validation. Pure: it is told the time.

Windows are cut from the history by timestamp, so markers may come late, out of order, twice, or
for an interval that is long past.
"""

import dataclasses
import math
from bisect import bisect_left, insort
from collections import Counter
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from gazed.drift.looks import SAME_PLACE, Look
from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import split_eyes
from gazed.mapping.rows import Rows
from gazed.protocol.results import Purpose, TargetFeedback
from gazed.signal.history import History

WINDOW_MS = (700, 1800)
"""From Kasprowski et al. (2014): the eye has arrived, and attention has not yet wandered."""
MAX_TARGETS = 200
MAX_SAMPLES = 1_000_000
MAX_PATH_POSITIONS = 200_000
PATH_GAP_S = 0.25
"""Between positions further apart than this, nobody knows where a moving target was."""
PATH_PART_S = 60.0
"""A path is cut in parts, so that a long one does not outlast the history."""
UNPLACED_SHARE = 0.1
UNSTEADY_FACTOR = 6
UNSTEADY_SHARE = 0.05


def check_window(window_ms: tuple[float, float]) -> None:
    start, end = window_ms
    if not 0 <= start <= end - 20 <= 60_000:
        raise GazedError(
            f"The window {list(window_ms)} must be a start and an end in milliseconds, at least 20 "
            "apart and within a minute, such as [700, 1800]."
        )


@dataclass
class Window:
    """A look, and its samples once they have been cut."""

    look: Look
    samples: Rows | None = None

    def seen(self) -> Floats:
        """The samples of whichever eye was seen most."""
        assert self.samples is not None
        eyes = split_eyes(self.samples.eye)
        return np.asarray(max((eye[np.isfinite(eye).all(axis=1)] for eye in eyes), key=len))

    def rows(self) -> Rows:
        """Its samples, with their target."""
        assert self.samples is not None
        target = np.tile((self.look.x, self.look.y), (len(self.samples), 1))
        return dataclasses.replace(self.samples, target=target)

    def describe(self, purpose: str) -> dict[str, Any]:
        """The body of `calibration.window`."""
        return asdict(self.look) | {"purpose": purpose}


class Gathered(NamedTuple):
    """Samples and their targets, all from one epoch of the signal."""

    rows: Rows
    epoch: int
    notes: list[str]
    unseen: list[Look]
    """The targets for which the tracker gave no samples."""


class Collection:
    def __init__(
        self, purpose: Purpose, window_ms: tuple[float, float], history: History, rate_hz: float
    ) -> None:
        self.purpose = purpose
        self.windows: list[Window] = []
        self.discarded: list[Look] = []
        self.path: list[tuple[float, float, float]] = []
        """Time, x and y of a moving target."""
        self.trouble: str | None = None
        """Why targets stopped coming, if that is known."""
        self._window_ms, self._history, self._rate_hz = window_ms, history, rate_hz
        self._pursued: list[Rows] = []
        self._pursued_to = -math.inf

    @property
    def looks(self) -> tuple[Look, ...]:
        return tuple(window.look for window in self.windows)

    @property
    def is_empty(self) -> bool:
        return not (self.windows or self.path)

    @property
    def closes_at(self) -> float:
        ends = [look.end for look in self.looks] + [t for t, _, _ in self.path[-1:]]
        return max(ends, default=-math.inf)

    def show(self, x: float, y: float, onset: float) -> Window | None:
        """A target appeared. None if this is a second marker for one that is being collected."""
        shown = [(look, look.onset) for look in self.looks if look.onset is not None]
        if any(look.is_at(x, y) and began <= onset < look.end for look, began in shown):
            return None
        gone = min((began for _, began in shown if began > onset), default=None)
        window = self.add(Look(x, y, onset, onset, onset, gone).within(self._window_ms))
        self.hide(onset)
        return window

    def fixate(self, x: float, y: float, start: float, end: float) -> Window | None:
        """A target was, or will be, fixated over this interval. None if that is known already."""
        if any(look.is_at(x, y) and (look.start, look.end) == (start, end) for look in self.looks):
            return None
        return self.add(Look(x, y, start, end))

    def move(self, x: float, y: float, t: float) -> None:
        """One position of a moving target."""
        if len(self.path) >= MAX_PATH_POSITIONS:
            raise GazedError(f"A path may have {MAX_PATH_POSITIONS} positions. Send `finish`.")
        self._check_room()
        insort(self.path, (t, x, y))
        self.hide(t)

    def hide(self, t: float) -> None:
        """Whatever was on display is no longer, from time `t`."""
        for window in self.windows:
            look = window.look
            if look.onset is not None and look.onset < t and (look.gone is None or t < look.gone):
                window.look = replace(look, gone=t, end=min(look.end, t))
                window.samples = None if t < look.end else window.samples

    def add(self, look: Look) -> Window:
        if len(self.windows) >= MAX_TARGETS:
            raise GazedError(f"One {self.purpose} may have {MAX_TARGETS} targets. Send `finish`.")
        self._check_room()
        insort(self.windows, window := Window(look), key=lambda each: each.look.start)
        return window

    def reopened(self) -> "Collection":
        """A copy to redo targets in, so that a redo which is cancelled leaves this one whole."""
        other = copy(self)
        other.windows, other._pursued = list(map(copy, self.windows)), list(self._pursued)
        other.path, other.discarded = list(self.path), []
        return other

    def discard(self, x: float, y: float) -> None:
        if not (there := [look for look in self.looks if look.is_at(x, y)]):
            raise GazedError(f"There is no target at ({x:g}, {y:g}) to discard.")
        self.discarded += there
        self.windows = [window for window in self.windows if window.look not in there]

    def cut(self, until: float) -> list[Window]:
        """Cut the windows that the history, now complete up to `until`, holds whole."""
        closed = [w for w in self.windows if w.samples is None and w.look.end <= until]
        for window in closed:
            window.samples = self._history.between(window.look.start, window.look.end)
        first = bisect_left(self.path, (self._pursued_to,))
        if first + 1 < len(self.path) and until > self.path[first][0] + PATH_PART_S:
            self._cut_path(until)
        return closed

    def feedback(self, window: Window, t: float = 0.0) -> TargetFeedback:
        """Return how a target's samples stand, as told at time `t`."""
        look = window.look
        waiting = TargetFeedback(t=t, x=look.x, y=look.y, purpose=self.purpose, state="collecting")
        if window.samples is None:
            return waiting
        seen, cut_short = window.seen(), look.end == look.gone
        problem = window_problem(window, self._rate_hz) or self._unsteadiness(window)
        shortness = f"Cut short to {1000 * (look.end - look.start):.0f} ms, when the target went."
        return replace(
            waiting,
            state="poor" if problem else "good",
            samples=len(seen),
            spread=_spread(seen) if len(seen) else None,
            cut_short=bool(cut_short),
            problem=problem or (shortness if cut_short else None),
        )

    def gather(self) -> Gathered:
        """Everything that has been cut. Where the signal shifted midway, the larger part of it."""
        if self.is_empty:
            raise GazedError(
                self.trouble
                or f"No target arrived during the {self.purpose}. Send a `target` for each; if "
                "they are LSL markers, see whether `status` shows their stream as connected."
            )
        self._cut_path(math.inf)
        parts = self._parts()
        if not any(map(len, parts)):
            raise GazedError(
                "The tracker gave no samples while the targets were shown. Check that it is "
                "connected, and that each target stays longer than the start of `window_ms`."
            )
        rows = Rows.joined(parts)
        empty = [w for w in self.windows if w.samples is not None and not len(w.samples)]
        notes = [
            f"The target at ({w.look.x:g}, {w.look.y:g}) was left out. "
            f"{window_problem(w, self._rate_hz)}"
            for w in empty
        ]
        unplaced = _unplaced_share(rows)
        unseen = f"The screen's tags were not seen in {unplaced:.0%} of the samples."
        if unplaced > 1 / 2:  # That says nothing of the eye or the mapper.
            raise GazedError(f"{unseen} Bring them into the scene camera's view, and start again.")
        if unplaced > UNPLACED_SHARE:
            notes.append(unseen)
        if self.trouble:
            notes.append(self.trouble)
        undisputed, overlap = _with_one_target(rows.t, rows.target)
        if not len(undisputed):
            raise GazedError(*overlap)
        rows = rows[undisputed]
        notes += overlap
        [(epoch, count)] = Counter(rows.epoch[::-1].tolist()).most_common(1)
        # A validation leaves nothing out: a shift is an error like any other.
        kept = (rows.epoch == epoch) | (self.purpose == "validation")
        if not kept.all():
            notes.append(
                "The signal may have shifted during the calibration, as when a cable is pulled, "
                f"so {1 - count / len(rows):.0%} of the samples were left out. Calibrate again."
            )
        return Gathered(rows[kept], int(epoch), notes, [window.look for window in empty])

    def _parts(self) -> list[Rows]:
        return self._pursued + [w.rows() for w in self.windows if w.samples is not None]

    def _check_room(self) -> None:
        cut = self._pursued + [w.samples for w in self.windows if w.samples is not None]
        waiting_s = sum(w.look.end - w.look.start for w in self.windows if w.samples is None)
        if sum(map(len, cut)) + waiting_s * self._rate_hz > MAX_SAMPLES:
            raise GazedError(f"One {self.purpose} may have {MAX_SAMPLES} samples. Send `finish`.")

    def _cut_path(self, until: float) -> None:
        first, last = (bisect_left(self.path, (t,)) for t in (self._pursued_to, until))
        if len(path := np.array(self.path[first:last])) > 1:
            self._pursued_to = path[-1, 0]
            times = path[:, 0]
            samples = self._history.between(times[0], times[-1])
            known = np.diff(times)[np.searchsorted(times, samples.t, "right") - 1] <= PATH_GAP_S
            samples = samples[known]
            target = np.column_stack([np.interp(samples.t, times, path[:, i]) for i in (1, 2)])
            self._pursued.append(dataclasses.replace(samples, target=target))

    def _unsteadiness(self, window: Window) -> str | None:
        """Eye units mean nothing yet, so a target is judged beside a few of the others."""
        others = [w.seen() for w in self.windows[-9:] if w.samples and w is not window]
        others = [seen[:: 1 + len(seen) // 50] for seen in others if len(seen)]
        if len(others) < 3 or self._history.poses:  # An eye is not steady in a head that turns.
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
    if (length_s := window.look.end - window.look.start) <= 0:
        return "The target went before its window opened. Show each for longer."
    if count < max(1, length_s * rate_hz / 4):
        return f"The tracker gave only {count} samples in that time. Check its connection."
    if epochs[0] != epochs[-1]:
        return "The signal may have shifted in that time. Show the target again."
    if (unplaced := _unplaced_share(window.samples)) > 1 / 2:
        return f"The screen's tags were not seen for {unplaced:.0%} of that time. Face the screen."
    if (seen := len(window.seen())) < count / 2:
        return f"The eye was lost in {1 - seen / count:.0%} of the samples. Show the target again."
    return None


def _unplaced_share(rows: Rows) -> float:
    """The share of samples in which the head may move, and the screen's tags were not seen."""
    return 0.0 if rows.poses is None else float(np.isnan(rows.poses).any(axis=1).mean())


def _spread(seen: Floats) -> float:
    """The root mean square distance from the mean, in the tracker's units."""
    return float(np.sqrt(seen.var(axis=0).sum()))
