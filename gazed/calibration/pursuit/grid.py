"""Signals of shape (n, 2) on a uniform grid in time, with NaN where they are missing.

One grid for every tracker makes the thresholds of the later steps independent of the sampling rate.
"""

from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import MAD_TO_SD

CellMask: TypeAlias = NDArray[np.bool_]

STEP_S = 0.02
MIN_CELLS = 50
PAUSE_S = 1.0  # a longer silence separates two passes of the target

_BRIDGED_S = 0.11  # shorter gaps are dropped frames
_MAX_FITTED_CELLS = 1000


def resample(clock: Floats, signal: Floats, grid: Floats) -> Floats:
    """The median of each cell's samples, without duplicates, interpolated to the grid."""
    seen = np.isfinite(signal).all(axis=1)
    clock, signal = clock[seen], signal[seen]
    instants = np.unique(clock)
    if len(instants) < 3:
        return np.full((len(grid), 2), np.nan)
    gaps = np.diff(instants, prepend=-np.inf, append=np.inf)
    longest_s = np.clip(2.5 * np.median(gaps), _BRIDGED_S, PAUSE_S)
    bridged = gaps[np.searchsorted(instants, grid)] <= longest_s

    fresh = np.diff(signal, axis=0, prepend=np.nan).any(axis=1)
    clock, signal = clock[fresh], signal[fresh]
    cell = (clock / STEP_S).astype(int)
    _, first, count = np.unique(cell, return_index=True, return_counts=True)

    def medians(values: Floats) -> Floats:
        ordered = values[np.lexsort((values, cell))]
        return np.asarray((ordered[first + (count - 1) // 2] + ordered[first + count // 2]) / 2)

    times = medians(clock)
    values = np.column_stack([np.interp(grid, times, medians(axis)) for axis in signal.T])
    return np.where(bridged[:, None], values, np.nan)


def delayed(signal: Floats, lag_s: float) -> Floats:
    """The signal as it was `lag_s` before each cell."""
    cells = np.arange(len(signal))
    then = cells - lag_s / STEP_S
    return np.column_stack([np.interp(then, cells, axis, np.nan, np.nan) for axis in signal.T])


def windows(signal: Floats, cells: int) -> Floats:
    """A view (n, 2, cells) of each cell's neighbourhood, NaN beyond the ends."""
    padded = np.pad(signal, [(cells // 2, cells // 2), (0, 0)], constant_values=np.nan)
    return sliding_window_view(padded, cells, axis=0)


def widen(mask: CellMask, cells: int) -> CellMask:
    """The mask, extended by `cells` on both sides."""
    return np.convolve(mask, np.ones(2 * cells + 1))[cells : cells + len(mask)] > 0


def robust_sd(values: Floats) -> Floats:
    """The spread about zero of each column, ignoring outliers and rows with NaN."""
    finite = values[np.isfinite(values[:, 0])]
    return MAD_TO_SD * np.median(np.abs(finite), axis=0) if len(finite) else np.zeros(2)


def thinned(mask: CellMask) -> NDArray[np.intp]:
    """Enough of the marked cells for a fit, evenly spread."""
    cells = np.flatnonzero(mask)
    return cells[:: 1 + len(cells) // _MAX_FITTED_CELLS]
