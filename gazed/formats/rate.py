"""The rate of a file's samples, where only their times say."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError
from gazed.signal.spacing import spacing_of

MAX_RATE_HZ = 20_000


def usual_rate_hz(t: ArrayLike, path: Path) -> float:
    """The rate of one eye's samples in a file, whatever gaps they have."""
    period_s = spacing_of(np.unique(np.asarray(t, float))).period_s
    if not period_s or not 1 <= round(1 / period_s, 1) <= MAX_RATE_HZ:
        raise GazedError(
            f"{path} must have 1 to {MAX_RATE_HZ} samples a second, with times in seconds."
        )
    return round(1 / period_s, 1)
