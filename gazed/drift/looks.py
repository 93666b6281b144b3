"""The times in which the eye was on a known point, or was inferred to be."""

import math
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

SAME_PLACE = 0.005


class Look(Struct, frozen=True, omit_defaults=True):
    """The time in which one point was to be fixated."""

    x: float
    y: float
    start: float
    end: float
    onset: float | None = None
    """When the target appeared; None where the interval was given outright."""
    gone: float | None = None
    """When it disappeared, if that is known."""

    def is_at(self, x: float, y: float) -> bool:
        return math.dist((self.x, self.y), (x, y)) < SAME_PLACE

    def repeats(self, other: "Look | None") -> bool:
        """Whether this is mostly the other's time, and so no second piece of evidence."""
        return other is not None and any(
            a.start <= (b.start + b.end) / 2 <= a.end for a, b in ((self, other), (other, self))
        )

    def overlaps(self, other: "Look | None") -> bool:
        return other is not None and self.start < other.end and other.start < self.end

    def within(self, window_ms: tuple[float, float]) -> "Look":
        """The same showing of a target, with another window."""
        if self.onset is None:
            return self
        start, end = (self.onset + ms / 1000 for ms in window_ms)
        return replace(self, start=start, end=end if self.gone is None else min(end, self.gone))


class InferredAnchor(Struct, frozen=True, omit_defaults=True):
    """A fixation that was probably on this place, give or take `vague_deg`."""

    look: Look
    vague_deg: Annotated[float, Meta(ge=0)] = 0.0
    slipped: bool = False
    """The headset slipped just before it."""
