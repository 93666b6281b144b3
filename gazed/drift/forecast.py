"""What the model expects of its own error: a few numbers, so that any reader can evaluate them."""

import math
from bisect import bisect_right

import numpy as np
from msgspec import Struct

from gazed.geometry.angles import Floats
from gazed.mapping.timing import DRIFT_S
from gazed.mapping.warp import WARP_S

_SPOTS = np.array([(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.5, 0.9)])
_INNER_LINES = 5
_MARGIN = 0.15


class Knot(Struct, frozen=True, array_like=True):
    """The forecast's square at a fixation that was learnt from, and its growth away from there.

    `walk` goes with the time since, and `trend` with the square of it. All are in square degrees,
    and for the calibrated area as a whole.
    """

    t: float
    square: float
    walk: float
    trend: float
    jumped: bool = False
    lattice_deg: tuple[float, ...] = ()
    """The forecast itself at each place of the lattice, row by row. Old recordings have none."""
    warp: float = 0.0
    """What a warp adds in the end, since the places that have been seen do not stay so."""

    def growth(self, t: float) -> float:
        pause_s, (begins_s, whole_s) = abs(t - self.t), WARP_S
        warped = min(max(pause_s - begins_s, 0) / (whole_s - begins_s), 1)
        pause = pause_s / DRIFT_S
        if pause > 1:
            pause = 1 + math.log(pause)
        return pause * (self.walk + pause * self.trend) + warped * self.warp


class Lattice(Struct, frozen=True, array_like=True):
    """Where some columns and rows cross. All but the outermost are in the calibrated area."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    @staticmethod
    def over(targets: Floats) -> "Lattice":
        """The lattice that spans these (n, 2) targets, and reaches at least the screen's edges."""

        def lines(at: Floats) -> tuple[float, ...]:
            inner = np.linspace(at.min(), at.max(), _INNER_LINES)
            margin = _MARGIN * np.ptp(at)
            every = [min(at.min() - margin, 0), *inner, max(at.max() + margin, 1)]
            return tuple(np.round(every, 3).tolist())

        return Lattice(lines(targets[:, 0]), lines(targets[:, 1]))

    @property
    def spots(self) -> Floats:
        """Some places that stand for the calibrated area."""
        low, high = np.array([(self.x[1], self.y[1]), (self.x[-2], self.y[-2])])
        return np.asarray(low + _SPOTS * (high - low))

    @property
    def places(self) -> Floats:
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    def interpolate(self, values: tuple[float, ...], places: Floats) -> Floats:
        """The value at each of some (n, 2) places. Beyond the lattice, it is that at its edge."""
        across, down = _shares(self.x, places[:, 0]), _shares(self.y, places[:, 1])
        table = np.reshape(values, (len(self.y), len(self.x)))
        return np.asarray((down @ table * across).sum(axis=1))


def _shares(lines: tuple[float, ...], at: Floats) -> Floats:
    """Each line's share in a linear interpolation, with shape (len(at), len(lines))."""
    numbers = np.arange(len(lines))
    return np.asarray(np.maximum(1 - abs(np.interp(at, lines, numbers)[:, None] - numbers), 0))


class Forecast(Struct, frozen=True, array_like=True):
    """The radius that holds 90% of fixations, if the model is right.

    Live it has one knot, and in hindsight one for each anchor.
    """

    knots: tuple[Knot, ...]
    lattice: Lattice | None = None
    assumed: bool = False
    """It rests on no fixation of this person, but only on what such trackers are like."""

    @property
    def spots(self) -> Floats:
        return self.lattice.spots if self.lattice else _SPOTS

    def deg(self, t: float) -> float:
        """The radius for the calibrated area as a whole."""
        before, after = self._around(t)
        since, until = before.growth(t), after.growth(t)
        if before is after or after.jumped:
            return math.sqrt(max(before.square + since, after.square + until))
        # A drift that is pinned at both ends is freest in the middle.
        share = since / (since + until) if since else 0.0
        return math.sqrt(before.square + share * (after.square - before.square + until))

    def deg_at(self, t: float, places: Floats) -> Floats:
        """The radius at each of some (n, 2) places."""
        whole_deg = self.deg(t)
        if self.lattice is None:
            return np.full(len(places), whole_deg)
        nearest = min(self._around(t), key=lambda knot: abs(knot.t - t))
        grown = max(whole_deg**2 - nearest.square, 0)
        return np.sqrt(self.lattice.interpolate(nearest.lattice_deg, places) ** 2 + grown)

    def _around(self, t: float) -> tuple[Knot, Knot]:
        """The knots before and after a time. Beyond either end, both are the same."""
        following = bisect_right(self.knots, t, key=lambda knot: knot.t)
        near = self.knots[max(following - 1, 0) : following + 1]
        return near[0], near[-1]
