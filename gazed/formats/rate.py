"""The rate of a file's samples, where only their times say."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError


def usual_rate_hz(t: ArrayLike, path: Path) -> float:
    """The rate of one eye's samples in a file, whatever gaps they have."""
    steps_s = np.diff(np.unique(t))
    if not len(steps_s) or not 1 / 20_000 <= np.median(steps_s) <= 1:
        raise GazedError(f"{path} must have 1 to 20000 samples a second, with times in seconds.")
    usual_s = steps_s[steps_s <= min(np.percentile(steps_s, 95), 1)].mean()
    return min(round(float(1 / usual_s), 1), 20_000)
