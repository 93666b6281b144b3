"""The geometry that turns screen fractions into pixels and degrees."""

import math
from dataclasses import dataclass
from math import atan2, degrees
from typing import TypeAlias

from gazed.errors import GazedError

Pair: TypeAlias = tuple[float, float]
"""An x and a y, or a width and a height."""

POSITION_RANGE = (-0.5, 1.5)
"""A fixation target beyond this is taken to be in other units."""
_LEAST, _MOST = 1e-3, 1e12  # lengths beyond these overflow the angles


@dataclass(frozen=True)
class Screen:
    """A flat screen, or a scene camera's image plane.

    Positions on it are fractions: origin top left, y down. The eye is `distance_mm` in front of
    the point `centre`.
    """

    size_mm: Pair
    size_px: tuple[int, int]
    distance_mm: float
    centre: Pair = (0.5, 0.5)

    def __post_init__(self) -> None:
        for name in ("size_mm", "size_px", "centre"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("size_mm", "size_px"):
            size = getattr(self, name)
            if len(size) != 2 or not all(_LEAST < side < _MOST for side in size):
                raise GazedError(f"{name} must be a positive width and height, not {list(size)}.")
        if not _LEAST < self.distance_mm < _MOST:
            raise GazedError(f"distance_mm must be positive and in mm, not {self.distance_mm}.")

    @property
    def plane_mm(self) -> tuple[float, float, float]:
        """The width, the height and the distance."""
        return *self.size_mm, self.distance_mm

    @property
    def span_deg(self) -> Pair:
        """The angles of its width and its height, each through its middle."""
        return self.apart_deg((0, 0.5), (1, 0.5)), self.apart_deg((0.5, 0), (0.5, 1))

    def to_px(self, x: float, y: float) -> Pair:
        """Pixels from the top left corner, y down."""
        return x * self.size_px[0], y * self.size_px[1]

    def from_px(self, x_px: float, y_px: float) -> Pair:
        """The inverse of `to_px`."""
        return x_px / self.size_px[0], y_px / self.size_px[1]

    def apart_deg(self, a: Pair, b: Pair) -> float:
        """The angle at the eye between two positions."""
        width, height = self.size_mm
        cx, cy = self.centre
        z = self.distance_mm
        ax, ay = (a[0] - cx) * width, (a[1] - cy) * height
        bx, by = (b[0] - cx) * width, (b[1] - cy) * height
        cross = math.hypot((ay - by) * z, (ax - bx) * z, ax * by - ay * bx)
        return degrees(atan2(cross, ax * bx + ay * by + z * z))

    def to_deg(self, x: float, y: float) -> Pair:
        """Degrees right of and below `centre`, each axis on its own."""
        width, height = self.size_mm
        cx, cy = self.centre
        z = self.distance_mm
        return degrees(atan2((x - cx) * width, z)), degrees(atan2((y - cy) * height, z))

    def from_deg(self, x_deg: float, y_deg: float) -> Pair:
        """The inverse of `to_deg`."""
        return (
            self.centre[0] + math.tan(math.radians(x_deg)) * self.distance_mm / self.size_mm[0],
            self.centre[1] + math.tan(math.radians(y_deg)) * self.distance_mm / self.size_mm[1],
        )
