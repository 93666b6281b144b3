"""Targets on a screen, for a head that moves. `pose.py` has the terms.

Where the head moves, a fixation is no still point ahead, since the eye turns against the head. It
is made one again here, so that every mapper and the learning of drift take it like any other.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gazed.calibration.pursuit import Pursuit, prepare
from gazed.geometry.angles import Floats
from gazed.geometry.pose import to_ahead
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import median
from gazed.mapping.rows import Rows

_LAG_S = 0.1
_FEWEST_STEPS = 8
_ROUNDS = 8
_SETTLED_MS = 4.0


def usual_pose(poses: Floats) -> Floats:
    """The mean of those that are known, which is near enough to a pose. NaN if none is."""
    known = poses[np.isfinite(poses).all(axis=1)]
    return np.asarray(known.mean(axis=0) if len(known) else poses[0])


def held_still(rows: Rows, showings: Sequence[slice], screen: Screen) -> Rows:
    """The rows with their targets ahead, as if the head had kept one pose during each showing."""
    if rows.poses is None:
        return rows
    ahead = to_ahead(rows.target, rows.poses, screen)
    eye = np.where(np.isnan(ahead[:, :1]), np.nan, rows.eye)
    for shown in showings:
        usual = to_ahead(rows.target[shown.start], usual_pose(rows.poses[shown]), screen)
        eye[shown] = _without_turns(rows.t[shown], eye[shown], ahead[shown] - usual)
        ahead[shown] = usual
    return replace(rows, eye=eye, target=ahead, poses=None)


def pursued(rows: Rows, screen: Screen) -> Pursuit:
    """`prepare`, for an eye that trails the target, but not the head."""
    t, eye, places = rows.t, rows.eye, rows.target
    if rows.poses is None:
        return prepare(t, eye, places, screen)
    lag_ms = 0.0
    for _ in range(_ROUNDS):
        # Only the path on the screen is delayed, and then what lag remains is measured.
        delayed = np.column_stack([np.interp(t - lag_ms / 1000, t, axis) for axis in places.T])
        path = prepare(t, eye, to_ahead(delayed, rows.poses, screen), screen)
        lag_ms += path.lag_ms
        if abs(path.lag_ms) < _SETTLED_MS or path.turned_deg:
            break
    return replace(path, lag_ms=lag_ms)


def _without_turns(t: Floats, eye: Floats, turned: Floats) -> Floats:
    """One fixation's signal, less the part that follows its target's displacement ahead.

    That part is learnt from changes over a tenth of a second, by least absolute deviations. A late
    saccade or a blink spoils few of those, though it may fill much of the window.
    """
    later = np.searchsorted(t, t + _LAG_S)
    first = np.flatnonzero(later < len(t))
    moves = turned[later[first]] - turned[first]
    eye = eye.copy()
    for channel in eye.T:
        changes = channel[later[first]] - channel[first]
        if (seen := np.isfinite(changes + moves[:, 0])).sum() >= _FEWEST_STEPS:
            channel -= turned @ _slopes(moves[seen], changes[seen])
    return eye


def _slopes(moves: Floats, changes: Floats) -> Floats:
    slopes: Floats = np.zeros(2)
    for _ in range(_ROUNDS):
        misses = abs(changes - moves @ slopes)
        weights = 1 / np.sqrt(misses + median(misses) / 4 + 1e-12)
        found = np.linalg.lstsq(moves * weights[:, None], changes * weights, rcond=1e-3)[0]
        slopes = np.asarray(found, float)
    return slopes
