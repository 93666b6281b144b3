"""Which samples of a stream gazed cannot have written. XDF has no checksums to tell by."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gazed.formats.schema import DOUBTFUL, STATES
from gazed.geometry.angles import Floats
from gazed.samples import MAX_VALUE

RowMask = NDArray[np.bool_]

LATE_S = 1.0
"""A raw sample may come that long after its time. Gaze is always in order."""
NEIGHBOURS = 64
"""The rows on either side of a block by which the times at its ends are judged."""
EDGE_S = 10.0
"""The longest pause after a stream's first sample, or before its last."""

_WHOLE_NUMBERS = {
    "State": (0, len(STATES) - 1),
    "Outside": (0, 1),
    "Mapper": (0, 2**32),
    "FrameNumber": (0, MAX_VALUE),
    "Epoch": (0, 2**32),
    "EyeIndex": (-1, 1),
    "FirstOfRead": (0, 1),
}
"""The range of each type of channel that counts or names."""


def impossible_values(rows: Floats, types: Sequence[str]) -> RowMask:
    """Which rows have such a value. They hold the time, and then a channel for each of `types`."""
    with np.errstate(invalid="ignore"):  # Damage can make a NaN that signals.
        wrong: RowMask = np.isnan(rows[:, 0]) | (np.abs(rows) > MAX_VALUE).any(axis=1)
        for kind, values in zip(types, rows.T[1:], strict=False):
            if limits := _WHOLE_NUMBERS.get(kind):
                wrong |= values != np.clip(np.round(values), *limits)
            if kind == "State" and "ScreenX" in types:
                needs_position = values <= DOUBTFUL
                for axis in ("ScreenX", "ScreenY"):
                    has_position = ~np.isnan(rows[:, 1 + types.index(axis)])
                    wrong |= has_position != needs_position
    return wrong


def impossible_times(parts: Sequence[Floats], types: Sequence[str]) -> RowMask:
    """Which rows of all `parts`, one after another, have a time that is out of place."""
    t = np.concatenate([rows[:, 0] for rows in parts])
    if "EyeIndex" not in types:
        return astray(t)
    # Eyes that are read apart are in order only each for itself.
    eyes = np.concatenate([rows[:, 1 + types.index("EyeIndex")] for rows in parts])
    wrong = np.zeros(len(t), bool)
    for eye in np.unique(eyes):
        wrong[eyes == eye] = astray(t[eyes == eye], below=LATE_S)
    return wrong


def astray(values: Floats, below: float = 0.0, above: float = 0.0) -> RowMask:
    """Single values that are further from their two neighbours than those are from each other.

    A gap or a step is none. `below` and `above` are how far off a value may be in any case.
    """
    steps = np.diff(values)
    if len(values) < 3 or (steps.min() > 0 and steps.max() < EDGE_S):
        return np.zeros(len(values), bool)
    before, after = np.append(values[2], values[:-1]), np.append(values[1:], values[-3])
    low, high = np.minimum(before, after), np.maximum(before, after)
    under, over = low - values, values - high
    under[0] -= EDGE_S
    over[-1] -= EDGE_S
    wrong: RowMask = (under > np.maximum(high - low, below)) | (
        over > np.maximum(high - low, above)
    )
    return wrong
