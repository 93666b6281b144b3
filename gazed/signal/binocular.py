"""One position from two eyes, with no jump when either is lost."""

import math
from collections.abc import Callable, Sequence

Pair = tuple[float, float]

DISPARITY_S = 0.1
"""How long the eyes' disagreement is averaged: longer than a closing lid takes to spoil it."""
FADE_S = 1.0
"""How long it outlasts an eye. The disagreement differs over the screen, and so goes stale."""


class EyePair:
    """The weighted mean of two eyes. The other eye and their disparity stand in for a lost one."""

    def __init__(
        self,
        points: Sequence[Callable[[float, float], Pair] | None],
        second_weight: Pair,
        rate_hz: float,
    ) -> None:
        self._first, self._second = (point or _nowhere for point in points)
        self._weight = second_weight
        self._least_share = 1 / (1 + DISPARITY_S * rate_hz)
        self._fade = math.exp(-1 / (FADE_S * rate_hz))
        self._count = 0
        self._dx = self._dy = 0.0
        self.each: tuple[Pair | None, Pair | None] = (None, None)
        """Each eye's own position at the last call."""

    def point(self, x0: float, y0: float, x1: float, y1: float) -> Pair:
        (ax, ay), (bx, by) = a, b = self._first(x0, y0), self._second(x1, y1)
        wx, wy = self._weight
        if math.isnan(ax + bx):
            self._dx *= self._fade
            self._dy *= self._fade
        if math.isnan(bx):
            self.each = (a, None)
            return ax + wx * self._dx, ay + wy * self._dy
        if math.isnan(ax):
            self.each = (None, b)
            return bx - (1 - wx) * self._dx, by - (1 - wy) * self._dy
        self.each = (a, b)
        self._count += 1
        share = max(self._least_share, 1 / self._count)
        self._dx += share * (bx - ax - self._dx)
        self._dy += share * (by - ay - self._dy)
        return ax + wx * (bx - ax), ay + wy * (by - ay)


def _nowhere(x: float, y: float) -> Pair:
    return math.nan, math.nan
