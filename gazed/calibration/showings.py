"""A caller's rows of samples and targets: checked, and parted into fixations and paths."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import Floats
from gazed.mapping.fixations import gap_s, median
from gazed.mapping.rows import Rows
from gazed.samples import MAX_VALUE

MAX_SAMPLES = 5_000_000
MAX_FIXATIONS = 200
MAX_TARGET_OFFSET = 3.0

# A moving target stays for less than STEP_S at each position, then moves by under STEP screens.
STEP_S = 0.15
STEP = 0.1
_PATH_S = 1.0
# A still marker's detected position stays within this many screens. _CELLS outvote a false one.
_JITTER = 0.04
_CELL_S, _CELLS = 0.02, 11
# A head that is still settling moves a marker by less than this, and for less than _SETTLING_S.
_SETTLING = 0.15
_SETTLING_S = 3.0

Numbers: TypeAlias = NDArray[np.intp]
"""Those of the rows of one showing."""

FAR_OFF = (
    "The target {} is far off the screen. Give targets as fractions of the screen, from 0 to 1 "
    "with the origin at the top left, not as pixels or degrees."
)


def checked(rows: Rows) -> Rows:
    """The rows that have a time and a target, in order of time and `steadied`.

    Anything not finite is NaN.
    """
    if len(rows) > MAX_SAMPLES:
        raise GazedError(
            f"{len(rows)} samples are over the limit of {MAX_SAMPLES}. "
            "Pass only the samples within the targets' windows."
        )
    order = np.flatnonzero(abs(rows.t) < MAX_VALUE)
    if len(rows) and not len(order):
        raise GazedError(f"t starts at {rows.t[0]:g}. Give it in seconds.")
    order = order[np.argsort(rows.t[order], kind="stable")]
    target = steadied(rows.t[order], rows.target[order])
    shown = np.isfinite(target).all(axis=1)
    rows = replace(rows[order[shown]], target=target[shown])
    if (np.diff(order[shown]) < 0).any():
        _refuse_overlap(rows.t, rows.target)
    if (far := (abs(rows.target - 0.5) > MAX_TARGET_OFFSET).any(axis=1)).any():
        raise GazedError(FAR_OFF.format(rows.target[far][0].tolist()))
    glints = None if rows.glints is None else _finite(rows.glints)
    return replace(rows, eye=_finite(rows.eye), glints=glints)


def _finite(values: Floats) -> Floats:
    return np.where(abs(values) < MAX_VALUE, values, np.nan)


def steadied(t: Floats, target: Floats) -> Floats:
    """The targets, with each still one whose detected position jitters put at its median.

    That goes for its missed and false detections too. Exact targets and paths stay as they are.
    """
    target = target.copy()
    shown = np.flatnonzero((abs(target) < MAX_VALUE).all(axis=1))
    changes = shown[1:][np.diff(target[shown], axis=0).any(axis=1)]
    if not (np.diff(t[changes]) < 2 * STEP_S).any():
        return target
    cells = np.flatnonzero(np.diff(t[shown] // _CELL_S, prepend=-np.inf))
    padded = np.pad(target[shown[cells]], [(_CELLS // 2,) * 2, (0, 0)], "edge")
    course = np.median(sliding_window_view(padded, _CELLS, axis=0), axis=2)
    jumps = abs(np.diff(course, axis=0)).max(axis=1) > _JITTER
    cuts = 1 + np.flatnonzero(jumps | (np.diff(t[shown[cells]]) > gap_s(t[shown])))
    brief: list[Numbers] = []
    still: list[Numbers] = []
    wandering: list[Numbers] = []
    for rows, places in zip(np.split(shown, cells[cuts]), np.split(course, cuts), strict=True):
        if _lasted_s(t, rows) < STEP_S:
            brief.append(rows)
        elif np.ptp(places, axis=0).max() > _JITTER:
            wandering.append(rows)
        elif _jitters(t, target, rows):
            still.append(rows)
    if not still:
        return target
    unused = brief  # false detections between two showings
    if _are_settling(t, target, wandering, still):
        unused = brief + wandering
        settled = (_settled(target, rows) for rows in wandering)
        still += [rows for rows in settled if _lasted_s(t, rows) >= STEP_S]
    found = target.copy()
    for rows in unused:
        target[rows] = np.nan
    for parts in _one_marker_each(t, found, still):
        middle = median(found[np.concatenate(parts)])
        for rows in parts:
            near = _near_middle(found, rows)
            target[rows] = np.nan  # a cell at either end may hold rows of the next target
            target[near[0] : near[-1] + 1] = middle
    return target


def _lasted_s(t: Floats, rows: Numbers) -> float:
    return float(t[rows[-1]] - t[rows[0]])


def _near_middle(target: Floats, rows: Numbers) -> Numbers:
    """The rows of a showing, less its false detections."""
    is_near: NDArray[np.bool_] = abs(target[rows] - median(target[rows])).max(axis=1) <= _JITTER
    return rows[is_near]


def _jitters(t: Floats, target: Floats, rows: Numbers) -> bool:
    """Whether a showing changes its place more often than exact targets could."""
    changes = np.diff(target[_near_middle(target, rows)], axis=0).any(axis=1).sum()
    return bool(changes > 1 + _lasted_s(t, rows) / (2 * STEP_S))


def _are_settling(
    t: Floats, target: Floats, wandering: list[Numbers], still: list[Numbers]
) -> bool:
    """Whether these few showings among still ones moved only as a head does that is settling."""
    if len(wandering) >= len(still):
        return False
    return all(
        _lasted_s(t, rows) < _SETTLING_S and np.ptp(target[rows], axis=0).max() < _SETTLING
        for rows in wandering
    )


def _settled(target: Floats, rows: Numbers) -> Numbers:
    """The last rows of a showing, from when the marker had come to rest."""
    backwards = target[rows[::-1]]
    reach = np.maximum.accumulate(backwards) - np.minimum.accumulate(backwards)
    return rows[-int((reach.max(axis=1) <= _JITTER / 2).sum()) :]


def _one_marker_each(t: Floats, target: Floats, still: list[Numbers]) -> list[list[Numbers]]:
    """The showings, with those together that only a pause in the marker's detection has parted."""
    markers: list[list[Numbers]] = []
    for rows in sorted(still, key=lambda rows: rows[0]):
        if markers:
            last = markers[-1][-1]
            moved = abs(median(target[rows]) - median(target[last])).max()
            if moved <= _JITTER and t[rows[0]] - t[last[-1]] < _SETTLING_S:
                markers[-1].append(rows)
                continue
        markers.append([rows])
    return markers


def _refuse_overlap(t: Floats, target: Floats) -> None:
    """Refuse windows that overlap. Sorting interleaves them, so each row would pass for one."""
    there_and_back = (target[:-2] != target[1:-1]).any(axis=1) & (target[:-2] == target[2:]).all(1)
    if len(rows := np.flatnonzero(there_and_back[:-1] & there_and_back[1:])):
        raise GazedError(
            f"The targets {target[rows[0]].tolist()} and {target[rows[0] + 1].tolist()} overlap in "
            f"time at {t[rows[0]]:.3f} s. Give each sample one target, and check that t runs on "
            "across targets."
        )


def find_fixations(t: Floats, target: Floats) -> tuple[list[slice], NDArray[np.bool_]]:
    """The rows of each showing of a still target, and a mask of the rows where it moves."""
    if not len(t):
        return [], np.zeros(0, bool)
    pause, step = np.diff(t), np.hypot(*np.diff(target, axis=0).T)
    cuts = np.flatnonzero((step > 0) | (pause > gap_s(t)))
    starts, ends = np.r_[0, cuts + 1], np.r_[cuts + 1, len(t)]
    glides = (step[cuts] < STEP) & (pause[cuts] < 2 * STEP_S)
    onsets = t[starts]
    brief = t[ends - 1] - onsets < STEP_S
    beside_glide = np.r_[glides, False] | np.r_[False, glides]
    gliding = np.r_[-np.inf, onsets[brief & beside_glide], np.inf]
    # A brief showing amid a path is a false detection of the marker, which pursuit weeds out.
    after = np.searchsorted(gliding, onsets)
    moves = brief & (np.minimum(onsets - gliding[after - 1], gliding[after] - onsets) < _PATH_S)
    if (count := int((~moves).sum())) > MAX_FIXATIONS:
        raise GazedError(
            f"{count} targets are over the limit of {MAX_FIXATIONS}. "
            "Calibrate on fewer, and hand over the rest as anchors. If there are not so many, "
            "check that t is in seconds and runs on across targets."
        )
    return list(map(slice, starts[~moves], ends[~moves])), np.repeat(moves, ends - starts)
