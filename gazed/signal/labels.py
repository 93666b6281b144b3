"""The live event detector, run over arrays of samples."""

from bisect import bisect_left, bisect_right
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.signal.events import EventDetector
from gazed.signal.open_event import EventEnd, EyeEvent
from gazed.signal.saccades import T

LOWEST_RATE_HZ = 5
MOST_STEPS = 50
"""Measured at once. More would often be in vain, as the noise changes the span."""


class Detected(NamedTuple):
    """What a run of samples revealed."""

    events: list[tuple[int, EyeEvent]]
    """Each after the number of the sample that revealed it."""
    blinking: NDArray[np.bool_]
    """`EventDetector.blinking` after each sample."""


class BlockDetector(EventDetector):
    """The same detector, which can also take arrays.

    In a fixation, most steps have no move that is near the threshold. NumPy measures those, and
    they go to the rules as whole steps. Every other sample goes through `push`.
    """

    def push_block(self, t: Floats, xy_deg: Floats) -> Detected:
        """Takes times (n,) in order and positions (n, 2), with the result that `push` has."""
        signal = _Signal(t, xy_deg, self._gap_s)
        found = Detected([], np.zeros(len(t), bool))
        row = 0
        while row < len(t):
            end = row + self._until_step
            for events in starmap(self.push, signal.points[row:end].tolist()):
                if events:
                    found.events.extend((row, event) for event in events)
                if self.blinking:
                    found.blinking[row] = True
                row += 1
            while (skimmed := self._skim(signal, row, found)) > row:
                row = skimmed
        return found

    def _skim(self, signal: "_Signal", start: int, found: Detected) -> int:
        """Takes the calm steps from row `start` on, and returns the row after them."""
        size, lag = self._step_size, self._lag
        is_plain = self._averaged == 1 and not self._pursuit.pursuing
        if not (self._calm_deg and self._until_step == size and is_plain):
            return start
        moves_deg = signal.calm_moves(start, lag, self._calm_deg, MOST_STEPS * size)
        steps = len(moves_deg) // size
        if not steps:
            return start
        each_step = np.sort(moves_deg[: steps * size].reshape(steps, size)).tolist()
        points = signal.points[start : start + steps * size]
        means = (points.reshape(steps, size, 3).sum(axis=1) / size).tolist()
        last_times = points[size - 1 :: size, T].tolist()
        row = start
        for moves, mean, last_t in zip(each_step, means, last_times, strict=True):
            if moves[-1] >= self._calm_deg or self._lag != lag or self._pursuit.pursuing:
                break
            row += size
            self._last_t = last_t
            self._noise_votes = size - 2 * bisect_right(moves, self._noise_deg)
            if events := self._step(mean, at_rest=True):
                found.events.extend((row - 1, event) for event in events)
        self._recent.extend(points[: row - start][-self._recent_size :].tolist())
        return row


class _Signal:
    """A block of samples, and how far gaze has moved at each."""

    def __init__(self, t: Floats, xy_deg: Floats, gap_s: float) -> None:
        self.points = np.column_stack([t, xy_deg])
        steps_s = np.diff(t, prepend=-np.inf)
        unbroken = (steps_s > 0) & (steps_s < gap_s) & np.isfinite(np.add(*xy_deg.T))
        self._breaks: list[int] = [*np.flatnonzero(~unbroken).tolist(), len(t)]
        """The rows that are lost, or do not follow on from the one before."""
        self._moves_deg: dict[int, Floats] = {}

    def calm_moves(self, start: int, lag: int, calm_deg: float, most: int) -> Floats:
        """From row `start`, the moves over `lag` rows, until a break or one that is not calm."""
        end = self._breaks[bisect_left(self._breaks, start - lag)]
        if end <= start:
            return np.empty(0)
        if lag not in self._moves_deg:
            _, x, y = self.points.T
            with np.errstate(all="ignore"):
                dx, dy = x[lag:] - x[:-lag], y[lag:] - y[:-lag]
                self._moves_deg[lag] = np.sqrt(dx * dx + dy * dy)
        moves_deg = self._moves_deg[lag][start - lag : min(end, start + most) - lag]
        first = (moves_deg >= calm_deg).argmax()
        return moves_deg[:first] if moves_deg[first] >= calm_deg else moves_deg


def label_samples(t: ArrayLike, xy_deg: ArrayLike) -> NDArray[np.str_]:
    """The live classifier, run over times in seconds (n,) and positions in degrees (n, 2).

    Each sample is "fixation", "saccade", "pursuit" or "blink". One that is in no event is "lost"
    if it is NaN, and otherwise "settling": mostly the oscillation that follows a saccade.
    """
    times, positions = as_floats(t, "t"), as_floats(xy_deg, "xy_deg")
    if times.ndim != 1 or positions.shape != (len(times), 2):
        raise GazedError(
            f"t must have shape (n,) and xy_deg (n, 2), not {times.shape} and {positions.shape}."
        )
    periods = np.diff(times)
    if not (np.isfinite(times).all() and (periods >= 0).all()):
        raise GazedError("t must be finite and in order. Label each recording on its own.")
    labels = np.where(np.isfinite(positions).all(axis=1), "settling", "lost")
    if not periods.any():
        return labels
    period_s = float(np.median(periods[periods > 0]))
    if period_s > 1 / LOWEST_RATE_HZ:
        raise GazedError(
            f"Samples are {period_s:g} s apart, and events need {LOWEST_RATE_HZ} a second or more. "
            "Give t in seconds."
        )
    detector = BlockDetector(1 / period_s)
    events = [event for _, event in detector.push_block(times, positions).events]
    first = 0
    for event in [*events, *detector.reset()]:
        index = int(np.searchsorted(times, event.t))
        if not isinstance(event, EventEnd):
            first = index
        elif not event.aborted:
            labels[first : index + 1] = event.kind
    return labels
