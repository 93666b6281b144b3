"""Samples in blocks of named columns, and how each raw sample finds the gaze that it made."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gazed.formats.schema import BLINK, LOST, STATES, UNCALIBRATED
from gazed.geometry.angles import Floats

Block: TypeAlias = dict[str, Floats]
"""Consecutive samples: `t`, and a column for each channel, by its label."""

BLOCK_ROWS = 1 << 14
NO_GAZE = len(STATES)
"""The `state` of a raw sample for which no gaze was recorded, such as a late eye's."""

_WITHOUT_GAZE = {"t": np.inf, "state": NO_GAZE, "outside": 0, "mapper": 0}
"""What such a sample has in these columns. In the others it has NaN."""
_ROUNDING_S = 1e-9
_FEW_ORPHANS = 4
"""More gaze in a row without its raw samples is a recorder's reconnection, not a damaged time."""


def rows_of(block: Block, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Block:
    """These rows of every column."""
    return {label: column[rows] for label, column in block.items()}


def with_gaze(
    raw: Iterable[Block], gaze: Iterator[Block], labels: Sequence[str], damaged_t: set[float]
) -> Iterator[Block]:
    """Each raw block, with these columns of the gaze that has exactly its times.

    The time of any gaze whose raw sample must have been damaged is added to `damaged_t`.
    """
    last_row = {label: [_WITHOUT_GAZE.get(label, np.nan)] for label in ("t", *labels)}
    # The gaze that has been read ahead. Its last row stands for none.
    ahead = {label: np.array(value, float) for label, value in last_row.items()}
    for block in raw:
        t = block["t"]
        while ahead["t"][:-1].max(initial=-np.inf) < t.max() and (more := next(gaze, None)):
            needed = ahead["t"][:-1] >= t.min()
            ahead = {
                label: np.concatenate([column[:-1][needed], more[label], last_row[label]])
                for label, column in ahead.items()
            }
        found = np.searchsorted(ahead["t"], t)
        paired = (ahead["t"][found] == t) & (block["late"] == 0)
        damaged_t.update(_orphans(ahead, found[paired]))
        yield rows_of(ahead, np.where(paired, found, -1)) | block


def _orphans(gaze: Block, paired: NDArray[np.intp]) -> list[float]:
    """The times of gaze that no raw sample made. Only `lost` is ever sent without one."""
    skipped = np.diff(paired) - 1
    first_skipped = paired[:-1][(skipped > 0) & (skipped <= _FEW_ORPHANS)] + 1
    orphans = rows_of(gaze, first_skipped)
    times: list[float] = orphans["t"][orphans["state"] != LOST].tolist()
    return times


class Blinks:
    """A recording's blinks, for its blocks in turn. They are read only as far as is needed."""

    def __init__(self, events: Iterable[dict[str, Any]]) -> None:
        """`events` are the ends of the blinks, and of any other eye events, in order of time."""
        self._events = iter(events)
        self._known_t = -np.inf
        self._spans: list[tuple[float, float]] = []

    def during(self, t: Floats) -> NDArray[np.bool_]:
        """Which of the next block's times are within a blink."""
        last_t = t.max()
        # Events never overlap, so one that ends later shows that no blink is still to come.
        while self._known_t <= last_t and (event := next(self._events, None)):
            self._known_t = end = event["t"]
            if event["topic"] == "event.blink":
                self._spans.append((end - event["duration_s"] - _ROUNDING_S, end))
        starts, ends = np.sort(np.reshape(self._spans, (-1, 2)), axis=0).T
        self._spans = [(start, end) for start, end in self._spans if end >= last_t]
        return np.searchsorted(starts, t) > np.searchsorted(ends, t)


def hide_blinks(block: Block, in_blink: NDArray[np.bool_], positions: Sequence[str]) -> None:
    """Make the gaze of these rows a `blink`, which has none of these positions, and no other.

    Live gaze follows a closing lid until it knows better, and takes any loss for a blink until it
    has lasted too long. Only the event has the truth.
    """
    state = block["state"]
    state[state == BLINK] = LOST
    hidden = in_blink & (state < UNCALIBRATED)
    for label in positions:
        block[label][hidden] = np.nan
    state[hidden] = BLINK
    block["outside"][hidden] = 0
