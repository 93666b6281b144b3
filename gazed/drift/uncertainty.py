"""From what the model does not know to a bound on the error of gaze."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gazed.drift.anchors import Track
from gazed.drift.bound import Bound, Knot
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.mapper import EyeMap, Pair
from gazed.mapping.response import Posterior, directions
from gazed.mapping.timing import DRIFT_S

# A normal error would need 1.5 to 1.65 of its root mean square. Real ones have longer tails.
_RADII = 2.1


def knot(
    fixation: Fixation,
    posterior: Posterior,
    at: int,
    track: Track,
    mapped: EyeMap[Any],
    screen: Screen,
) -> Knot:
    """One eye's bound over the calibrated area, at the posterior's fixation number `at`.

    It adds up a fixation's noise, the doubt about the response, and how far the map is from that.
    """
    places, misfit = directions(screen, track.spots), track.misfit(mapped, screen)
    now = posterior.variance_deg(at, places)
    # Growth is read off beyond the last fixation, where nothing pins it.
    last, soon, later = (posterior.variance_deg(-1, places, n * DRIFT_S) for n in range(3))
    trend = max((later - 2 * soon + last) / 2, 0)
    walk = max(soon - last - trend, 0)
    square, walk, trend = (float(_RADII**2 * part) for part in (now + misfit, walk, trend))
    return Knot(fixation.t, square, walk, trend, fixation.jumped)


def joined(eyes: Sequence[Sequence[Knot]], weights: Sequence[Pair]) -> Bound:
    """The bound of the mapped eyes together. Their errors are taken to be alike, not to cancel."""
    shares = [share for share in np.mean(weights, axis=1).tolist() if share]
    bounds = [Bound(tuple(sorted(knots, key=lambda knot: knot.t))) for knots in eyes]
    leading = bounds[int(np.argmax(shares))]

    def together(own: Knot) -> Knot:
        square = sum(w * bound.deg(own.t) ** 2 for w, bound in zip(shares, bounds, strict=True))
        return Knot(own.t, square, own.walk, own.trend, own.jumped)

    return Bound(tuple(map(together, leading.knots)))
