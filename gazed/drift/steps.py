"""A step of the signal in the middle of a long anchor, which the pupil's size does not explain.

The headset slipped there, or the person looked away. Unless it is taken for a jump, it passes for
the pupil's shift, and so spoils gaze at every size but one.
"""

from collections.abc import Sequence

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.response import UNIT_DEG, Response, directions

_FEWEST_PARTS = 6
_EACH_SIDE = 2
"""One part that stands apart is a glance elsewhere, and the fit outvotes it."""
_LEAST_DEG = 0.6
_STANDS_OUT = 2.0
"""Without the step, the parts lie this many times as far from their fit."""
_AROUND = 0.02 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def before_step(parts: Sequence[Fixation], response: Response, screen: Screen) -> int:
    """How many of an anchor's parts come before a step: 0 if there is none."""
    count = len(parts)
    sizes = np.array([part.pupil for part in parts], float)
    if count < _FEWEST_PARTS or np.isnan(sizes).any():
        return 0
    eye_deg = np.array([part.eye for part in parts]) @ _to_deg(parts[0], response, screen)
    by_size = np.vander(np.log(sizes) - np.log(sizes).mean(), 3)
    _, plain_deg = _fit(by_size, eye_deg)
    fits = {
        first: _fit(np.column_stack([by_size, np.arange(count) >= first]), eye_deg)
        for first in range(1, count)
    }
    first = min(fits, key=lambda first: fits[first][1])
    step_deg, left_deg = fits[first]
    is_clear = step_deg > _LEAST_DEG and plain_deg > _STANDS_OUT * left_deg
    return first if is_clear and min(first, count - first) >= _EACH_SIDE else 0


def _fit(terms: Floats, eye_deg: Floats) -> tuple[float, float]:
    """The size of the last term's weight, and the scatter of the parts around the fit."""
    weights = np.linalg.lstsq(terms, eye_deg, rcond=None)[0]
    squares = ((eye_deg - terms @ weights) ** 2).sum()
    return float(np.hypot(*weights[-1])), float(np.sqrt(squares / (len(terms) - len(weights))))


def _to_deg(anchor: Fixation, response: Response, screen: Screen) -> Floats:
    """Degrees of gaze for a step in each channel of the signal there, as a (2, 2) matrix."""
    around = anchor.target + _AROUND
    signal, places = response.expect(screen, around), directions(screen, around)
    return np.asarray(
        np.linalg.pinv(signal[:2] - signal[2:]) @ (places[:2] - places[2:]) * UNIT_DEG
    )
