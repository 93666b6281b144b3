"""How far off gaze may be at a given time: a few numbers, so that any reader can evaluate them."""

import math
from bisect import bisect_right

from msgspec import Struct
from msgspec.structs import replace

from gazed.mapping.timing import DRIFT_S

_MOST_DEG = 90.0


class Knot(Struct, frozen=True, array_like=True):
    """The bound's square at a fixation that was learnt from, and its growth away from there.

    `walk` goes with the time since, and `trend` with the square of it. All are in square degrees.
    """

    t: float
    square: float
    walk: float
    trend: float
    jumped: bool = False

    def growth(self, t: float) -> float:
        pause = abs(t - self.t) / DRIFT_S
        pause = pause if pause < 1 else 1 + math.log(pause)
        return pause * (self.walk + pause * self.trend)


class Bound(Struct, frozen=True, array_like=True):
    """The radius that holds 90% of fixations. Live it has one knot, and in hindsight all."""

    knots: tuple[Knot, ...]

    def at_least(self, t: float, deg: float) -> "Bound":
        """Widened throughout, if a measurement at `t` has shown it to be too narrow."""
        more = max(deg**2 - self.deg(t) ** 2, 0)
        return Bound(tuple(replace(knot, square=knot.square + more) for knot in self.knots))

    def deg(self, t: float) -> float:
        following = bisect_right(self.knots, t, key=lambda knot: knot.t)
        near = self.knots[max(following - 1, 0) : following + 1]
        before, after = near[0], near[-1]
        since, until = before.growth(t), after.growth(t)
        if before is after or after.jumped:
            square = max(before.square + since, after.square + until)
        else:
            # A drift that is pinned at both ends is freest in the middle.
            share = since / (since + until) if since else 0.0
            square = before.square + share * (after.square - before.square + until)
        return min(math.sqrt(square), _MOST_DEG)
