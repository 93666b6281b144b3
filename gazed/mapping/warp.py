"""Where a tracker's own gaze may have tilted, stretched or bent, unseen by any known fixation.

That happens when the head settles elsewhere. It is too seldom to be estimated, so it moves no gaze
and only adds doubt: none near known fixations, and its whole size far from them in place or time.
"""

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.response import UNIT_DEG
from gazed.mapping.timing import matern

WARP = 2.6
"""Its size, in the scatter of a usual fixation, since a poor signal warps the most."""
WARP_S = (20.0, 90.0)
"""It does not count until so long after gaze was seen all over the screen, and then in full."""

_REACH_DEG, _LASTS_S = 18.0, 120.0
_OVERLOOKED = 0.02
"""The share of its variance that even a sure fixation does not show."""
_UNSHOWN = (0.25, 0.45)
"""The shares of its variance that fixations leave open, where it begins to count and is whole."""


def unwatched(places: Floats, known: Floats, ago_s: Floats, vague: Floats) -> Floats:
    """How far a warp counts at each of some `directions`, from 0 to 1.

    The `known` ones were looked at so long ago, give or take `vague` times its size.
    """
    among = _alike(known, known, ago_s[:, None] - ago_s) + np.diag(_OVERLOOKED + vague**2)
    alike = _alike(known, places, ago_s[:, None])
    shown = (alike * np.linalg.solve(among, alike)).sum(axis=0)
    return np.asarray(np.interp(1 - shown, _UNSHOWN, (0, 1)))


def _alike(a: Floats, b: Floats, apart_s: Floats) -> Floats:
    apart_deg = UNIT_DEG * np.linalg.norm(a[:, None] - b, axis=2)
    return matern(apart_deg / _REACH_DEG) * matern(abs(apart_s) / _LASTS_S)
