"""Targets on a screen, for a head that moves. `pose.py` has the terms.

Where the head moves, each row's target is followed by that row's pose. A fixation is then no still
point ahead, since the eye turns against the head. It is made one again here, so that every mapper
and the learning of drift take it as they take any other.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gazed.calibration.pursuit import Pursuit, prepare
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.pose import POSE_CHANNELS, to_ahead
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import median

_LAG_S = 0.1
_FEWEST_STEPS = 8
_ROUNDS = 8
_SETTLED_MS = 4.0


def split_poses(target: ArrayLike) -> tuple[Floats, Floats]:
    """The places on the screen, and the poses. These have no columns where the head rests."""
    rows = as_floats(target, "target")
    if rows.shape[1:] == (2 + len(POSE_CHANNELS),):
        return rows[:, :2], rows[:, 2:]
    return rows, np.empty((*rows.shape[:1], 0))


def usual_pose(poses: Floats) -> Floats:
    """The mean of those that are known, which is near enough to a pose. NaN if none is."""
    known = poses[np.isfinite(poses).all(axis=1)]
    return np.asarray(known.mean(axis=0) if len(known) else poses[0])


def held_still(
    t: Floats, eye: Floats, places: Floats, poses: Floats, showings: Sequence[slice], screen: Screen
) -> tuple[Floats, Floats]:
    """The signal and the targets ahead, as if the head had kept one pose during each showing."""
    if not poses.size:
        return eye, places
    ahead = to_ahead(places, poses, screen)
    eye = np.where(np.isnan(ahead[:, :1]), np.nan, eye)
    for rows in showings:
        usual = to_ahead(places[rows.start], usual_pose(poses[rows]), screen)
        eye[rows] = _without_turns(t[rows], eye[rows], ahead[rows] - usual)
        ahead[rows] = usual
    return eye, ahead


def pursued(t: Floats, eye: Floats, places: Floats, poses: Floats, screen: Screen) -> Pursuit:
    """`prepare`, for an eye that trails the target, but not the head."""
    if not poses.size:
        return prepare(t, eye, places, screen)
    lag_ms = 0.0
    for _ in range(_ROUNDS):
        # Only the path on the screen is delayed, and then what lag remains is measured.
        delayed = np.column_stack([np.interp(t - lag_ms / 1000, t, axis) for axis in places.T])
        path = prepare(t, eye, to_ahead(delayed, poses, screen), screen)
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
    moves, eye = turned[later[first]] - turned[first], eye.copy()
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
