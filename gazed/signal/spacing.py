"""How far apart samples usually are, which tells a gap from an ordinary wait."""

import numpy as np

from gazed.geometry.angles import Floats

GAP_PERIODS = 2.5
"""A longer wait for a sample is a gap. A shorter one is jitter."""
ENOUGH_STEPS = 10


def usual_period_s(steps_s: Floats, otherwise_s: float, least_steps: int = ENOUGH_STEPS) -> float:
    """From the steps between samples, since a camera often runs below its nominal rate.

    Where two eye cameras take turns, the median may be the shorter of their two steps. The upper
    quartile is the longer.
    """
    steps_s = steps_s[steps_s > 0]
    return float(np.percentile(steps_s, 75)) if len(steps_s) >= least_steps else otherwise_s
