"""Cuts the targets' windows from a file of samples, as the daemon does from its history."""

import numpy as np
from numpy.typing import NDArray

from gazed.calibration.collection import WINDOW_MS, check_window
from gazed.calibration.showings import STEP_S, find_fixations
from gazed.errors import GazedError
from gazed.geometry.angles import Floats

SLOWEST_PERIOD_S = 0.25


def cut_windows(
    t: Floats, target: Floats, window_ms: tuple[float, float] | None = None
) -> tuple[NDArray[np.bool_], tuple[float, float] | None]:
    """The rows to use, and the window that chose them. Moving targets are kept whole.

    A window counts from the first row of its target. Without `window_ms` it is the paper's, unless
    the file is plainly cut already: then every row with a target is kept, and None is returned.
    """
    if window_ms:
        check_window(window_ms)
    pauses = np.diff(np.unique(t))
    if len(pauses) and np.median(pauses) > SLOWEST_PERIOD_S:
        raise GazedError(f"Samples are {np.median(pauses):g} s apart. Give t in seconds.")
    keep = np.asarray(np.isfinite(target).all(axis=1))
    shown = np.flatnonzero(keep)
    showings = [shown[rows] for rows in find_fixations(t[shown], target[shown])[0]]
    if not showings or (window_ms is None and _already_cut(t, showings)):
        return keep, None
    start_ms, end_ms = window_ms or WINDOW_MS
    for rows in showings:
        # Rounded, so that a sample on the window's edge is kept whatever the clock's origin.
        since_ms = np.round(1000 * (t[rows] - t[rows[0]]), 3)
        keep[rows] = (start_ms <= since_ms) & (since_ms <= end_ms)
    if not keep.any():
        raise GazedError(
            f"No target has samples {start_ms:g} to {end_ms:g} ms after its first row. "
            "Choose an earlier window with --window-ms."
        )
    return keep, (start_ms, end_ms)


def _already_cut(t: Floats, showings: list[NDArray[np.intp]]) -> bool:
    """Targets are too brief to hold the window, and the file has no rows just before them."""
    first, last = np.array([rows[[0, -1]] for rows in showings]).T
    brief = np.median(t[last] - t[first]) < WINDOW_MS[1] / 1000
    return bool(brief and (len(first) == 1 or np.median(t[first[1:]] - t[first[1:] - 1]) > STEP_S))
