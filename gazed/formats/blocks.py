"""Samples in blocks of named columns, and how each raw sample finds the gaze that it made."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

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


def hide_blinks(block: Block, starts: Floats, ends: Floats, positions: Sequence[str]) -> None:
    """Make the gaze within these intervals a `blink`, which has none of these positions.

    Live gaze follows a closing lid until it knows better. Only the event has the true start.
    """
    in_blink = np.searchsorted(starts, block["t"]) > np.searchsorted(ends, block["t"])
    hidden = in_blink & (block["state"] < UNCALIBRATED)
    for label in positions:
        block[label][hidden] = np.nan
    block["state"][hidden] = BLINK
    block["outside"][hidden] = 0
