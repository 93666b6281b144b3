"""From what the model does not know to a forecast of the error of gaze."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from gazed.drift.anchors import Track
from gazed.drift.forecast import Forecast, Knot, Lattice
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.mapper import EyeMap
from gazed.mapping.posterior import Posterior
from gazed.mapping.response import directions
from gazed.mapping.timing import DRIFT_S

RADII = 2.05
"""A normal error would need 1.5 to 1.65 of its root mean square. Real ones have longer tails."""
_SHARED = 0.3
"""Of the variance of two eyes' errors in a tracker's own gaze."""


def lattice_of(tracks: Sequence[Track | None]) -> Lattice:
    """The places at which the forecast of these eyes is worked out."""
    return Lattice.over(np.vstack([track.targets for track in tracks if track]))


def knot(
    fixation: Fixation,
    posterior: Posterior,
    at: int,
    track: Track,
    mapped: EyeMap[Any],
    screen: Screen,
    lattice: Lattice,
) -> Knot:
    """One eye's forecast, at the posterior's fixation number `at`.

    It adds up a fixation's noise, the doubt about the response, how far the map is from that, and
    any warp that may have gone unseen.
    """
    spots = lattice.spots
    places = np.vstack([spots, lattice.places])
    signal = track.response.expect(screen, places) * track.scale + track.centre
    misfit_deg = error_deg(screen, mapped.predict(signal), places)
    sights = directions(screen, places)
    warp_deg2 = posterior.unseen_warp_deg2(at, sights)
    squares = RADII**2 * (posterior.variance_deg(at, sights) + misfit_deg**2 + warp_deg2)
    whole, each = np.split(squares, [len(spots)])
    warp = RADII**2 * float((posterior.warp_deg2 - warp_deg2[: len(spots)]).mean())

    # Growth is read off beyond the last fixation, where nothing pins it.
    last, soon, later = (
        RADII**2 * float(posterior.variance_deg(-1, directions(screen, spots), n * DRIFT_S).mean())
        for n in range(3)
    )
    trend = max((later - 2 * soon + last) / 2, 0)
    walk = max(soon - last - trend, 0)
    square = float(whole.mean())
    return Knot(fixation.t, square, walk, trend, fixation.jumped, _radii_deg(each), warp)


def joined(
    eyes: Sequence[Sequence[Knot]], weights: Sequence[Pair], lattice: Lattice, own_gaze: bool
) -> Forecast:
    """The forecast of the eyes together.

    On a headset both slip as one, so their errors are taken to be alike. In a tracker's `own_gaze`,
    a part of them is each eye's own, and cancels.
    """
    shares = [share for share in np.mean(weights, axis=1).tolist() if share]
    each = [Forecast(tuple(sorted(knots, key=lambda knot: knot.t)), lattice) for knots in eyes]
    if len(each) == 1:
        return each[0]
    places = lattice.places

    weight = np.array(shares)
    if own_gaze:
        weight = _SHARED * weight + (1 - _SHARED) * weight**2

    def together(own: Knot) -> Knot:
        square = weight @ [eye.deg(own.t) ** 2 for eye in each]
        squares = weight @ [eye.deg_at(own.t, places) ** 2 for eye in each]
        warp = own.warp * float(weight.sum())
        return replace(own, square=float(square), lattice_deg=_radii_deg(squares), warp=warp)

    leading = each[int(np.argmax(shares))]
    return Forecast(tuple(map(together, leading.knots)), lattice)


def _radii_deg(squares: Floats) -> tuple[float, ...]:
    """Their roots, rounded up so that they take little room in a recording."""
    return tuple((np.ceil(100 * np.sqrt(squares)) / 100).tolist())
