"""From the samples of one anchor to the fixations that an eye's track takes."""

import numpy as np

from gazed.calibration.data import thinned
from gazed.calibration.showings import checked
from gazed.drift.anchors import Track
from gazed.errors import GazedError
from gazed.mapping.dilation import LEAST_RANGE
from gazed.mapping.fixations import Fixation, median, settle
from gazed.mapping.rows import Rows

_MOST_MOTION = 0.05
_PART_S = 1.0
_MOST_PARTS = 12


def one_fixation(rows: Rows) -> Rows:
    """The rows, checked to be those of an anchor."""
    rows = checked(rows)
    if not rows or np.ptp(rows.target, axis=0).max() > _MOST_MOTION:
        raise GazedError("An anchor needs the samples of one fixation on one still target.")
    return rows


def fixations_in(rows: Rows, track: Track, whole: bool) -> list[Fixation]:
    """The fixation in one eye's rows, or none if the eye was not seen.

    Unless it is wanted `whole`, a long one in which the pupil's size changes comes in seconds.
    """
    rows = rows[np.flatnonzero(np.isfinite(rows.eye).all(axis=1))]
    if not rows:
        return []
    count = 1 if whole or rows.pupil is None else min(int(np.ptp(rows.t) / _PART_S), _MOST_PARTS)
    numbers = np.array_split(np.arange(len(rows)), np.clip(count, 1, len(rows)))
    parts = [_settled(rows[each], track) for each in numbers]
    sizes = [part.pupil for part in parts if part.pupil] or [1.0]
    if len(parts) > 1 and max(sizes) < (1 + LEAST_RANGE) * min(sizes):
        parts = [_settled(rows, track)]
    return parts


def _settled(rows: Rows, track: Track) -> Fixation:
    rows = thinned(rows)
    signal = (rows.eye - track.centre) / track.scale
    return settle(rows.t, signal, median(rows.target), rows.pupil)
