"""Finds the targets in a file's rows, and cuts their windows by the daemon's own `Collection`."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gazed.calibration.collection import Collection, Gathered
from gazed.calibration.showings import STEP_S, find_fixations
from gazed.calibration.targets import ListedTarget
from gazed.errors import GazedError
from gazed.mapping.fixations import gap_s
from gazed.mapping.rows import Rows
from gazed.protocol.results import Purpose
from gazed.signal.history import History

_MARGIN_S = 1e-6
"""Keeps a window's edges off the samples' own times, where the clock's origin would decide."""


def listed_targets(rows: Rows, phase: NDArray[np.str_]) -> list[ListedTarget]:
    """The targets of rows that are in order of time. A still one is `fixated` over all its rows."""
    shown = np.isfinite(rows.target).all(axis=1)
    targets: list[ListedTarget] = []
    for name in ("calibration", "validation"):
        targets += _collected(rows[shown & (phase == name)], name)
    for name in ("anchor", "check"):
        targets += _known_fixations(rows[shown & (phase == name)], name)
    return targets


def _collected(rows: Rows, phase: str) -> Iterator[ListedTarget]:
    showings, moves = find_fixations(rows.t, rows.target)
    for showing in showings:
        yield _fixated(rows[showing], phase)
    path = rows[moves]
    has_moved = np.diff(path.target, axis=0, prepend=np.inf).any(axis=1)
    for t, (x, y) in zip(path.t[has_moved].tolist(), path.target[has_moved].tolist(), strict=True):
        yield ListedTarget(phase, x, y, t, t, "passing")


def _known_fixations(rows: Rows, phase: str) -> Iterator[ListedTarget]:
    if not rows:
        return
    parted = np.diff(rows.target, axis=0).any(axis=1) | (np.diff(rows.t) > gap_s(rows.t))
    for showing in np.split(np.arange(len(rows)), np.flatnonzero(parted) + 1):
        yield _fixated(rows[showing], phase)


def _fixated(showing: Rows, phase: str) -> ListedTarget:
    x, y = showing.target[0].tolist()
    return ListedTarget(phase, x, y, float(showing.t[0]), float(showing.t[-1]) + _MARGIN_S)


def _has_window(target: ListedTarget) -> bool:
    return target.manner == "fixated" and target.phase in ("calibration", "validation")


def is_cut(rows: Rows, targets: Sequence[ListedTarget], window_ms: tuple[float, float]) -> bool:
    """Whether the targets are too brief to hold the window, with no rows just before them."""
    still = sorted(filter(_has_window, targets), key=lambda target: target.start)
    if not still:
        return True
    if np.median([target.end - target.start for target in still]) >= window_ms[1] / 1000:
        return False
    if len(still) == 1:
        return True
    firsts = np.searchsorted(rows.t, [target.start for target in still[1:]])
    return bool(np.median(rows.t[firsts] - rows.t[firsts - 1]) > STEP_S)


def with_windows(
    targets: Sequence[ListedTarget], window_ms: tuple[float, float]
) -> list[ListedTarget]:
    """The same targets, of which each still one is `shown` from its first row."""
    longest_s = max((each.end - each.start for each in targets if _has_window(each)), default=None)
    if longest_s is not None and longest_s < window_ms[0] / 1000:
        raise GazedError(
            "No target has samples {:g} to {:g} ms after its first row. ".format(*window_ms)
            + "Choose an earlier window with --window-ms."
        )
    return [
        each._replace(start=each.start - _MARGIN_S, manner="shown") if _has_window(each) else each
        for each in targets
    ]


class _RowHistory(History):
    """Rows in order of time, as the history that a `Collection` cuts from."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.eyes)
        self._rows = rows

    def between(self, start: float, end: float) -> Rows:
        first, last = np.searchsorted(self._rows.t, (start, end))
        return self._rows[first:last]


def collect(
    purpose: Purpose,
    targets: Sequence[ListedTarget],
    rows: Rows,
    window_ms: tuple[float, float],
    rate_hz: float,
) -> Gathered:
    """The samples that the daemon gathers when it is told of these targets."""
    collection = Collection(purpose, window_ms, _RowHistory(rows), rate_hz)
    for target in targets:
        if target.manner == "passing":
            collection.move(target.x, target.y, target.start)
        elif target.manner == "fixated":
            collection.fixate(target.x, target.y, target.start, target.end)
        else:
            collection.show(target.x, target.y, target.start)
            collection.hide(target.end)
    collection.cut(np.inf)
    return collection.gather()
