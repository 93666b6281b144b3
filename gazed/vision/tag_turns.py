"""Which way up the tags are.

OpenCV, and so gazed, draws the family 36h11 turned by 180° from its official images. A tag that is
said to be upright may be either. Several tags show where the screen's top is by their places. For
one alone, the camera is taken to be about as it last was, and at first upright.
"""

import cmath
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from gazed.geometry.angles import Floats
from gazed.geometry.tags import Corners, TagLayout

_OPPOSED_RAD = math.radians(120)


class TagTurns:
    def __init__(self) -> None:
        self._roll = 1 + 0j
        """The direction in which the screen's x axis was last seen."""

    def __call__(self, seen: Mapping[int, Floats], layout: TagLayout) -> dict[int, Floats]:
        """The seen corners, each tag's in the order of the layout's."""
        known = [n for n in seen if n in layout and np.isfinite(seen[n]).all()]
        if len(known) > 1:
            middles = [np.mean(layout[n], axis=0) for n in known]
            self._roll = _roll(middles, [seen[n].mean(axis=0) for n in known])
        ordered = dict(seen)
        # Two tags that are swapped look like turned ones to a camera that is upside down.
        if not _opposed(self._roll, 1):
            for n in known:
                if _is_upright(layout[n]) and _opposed(_roll(layout[n], seen[n]), self._roll):
                    ordered[n] = half_turned(seen[n])
        if len(known) == 1:
            self._roll = _roll(layout[known[0]], ordered[known[0]])
        return ordered


def half_turned(corners: Floats) -> Floats:
    """The same corners, starting from the opposite one."""
    return np.roll(corners, 2, axis=0)


def _is_upright(corners: Corners) -> bool:
    """Whether it was given by its place and side. A located tag has its corners as they are."""
    (_, left_y), (_, right_y), *_ = corners
    return left_y == right_y


def _roll(places: ArrayLike, seen: ArrayLike) -> complex:
    """The direction of the x axis, by the rotation that best takes `places` to `seen`."""
    before, after = (np.asarray(points) @ (1, 1j) for points in (places, seen))
    return complex(np.vdot(before - before.mean(), after))


def _opposed(a: complex, b: complex) -> bool:
    return abs(cmath.phase(a * b.conjugate())) > _OPPOSED_RAD
