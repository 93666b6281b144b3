"""Areas of interest, and the one definition of what is inside them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct, field

from gazed.errors import GazedError
from gazed.geometry.screen import POSITION_RANGE, Pair, Screen

MAX_AREAS = 1000
MAX_CORNERS = 1000
MAX_RADIUS_DEG = 45.0
_LOW, _HIGH = POSITION_RANGE
_FURTHEST_RAD = math.radians(89)

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom."""
Depth: TypeAlias = Callable[[float, float], float]
"""How many degrees a position is inside an area's edge. It is negative outside."""


class Area(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A named part of the screen, in screen fractions."""

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    rect: Box | None = None
    circle: tuple[float, float, float] | None = None
    """x, y, and the radius in degrees."""
    polygon: Annotated[tuple[Pair, ...], Meta(min_length=3, max_length=MAX_CORNERS)] | None = None
    anchor: bool = False
    """It is small and is looked straight at, so drift may be learnt from it."""
    text: Annotated[str, Meta(max_length=1000)] | None = None
    """The words that it shows."""
    line: Annotated[int, Meta(ge=1, le=MAX_AREAS)] | None = None
    """The line of a text that it is on."""
    keys: dict[str, Any] = field(default_factory=dict)
    """The experiment's own, which become columns."""

    def __hash__(self) -> int:
        return hash((self.name, self.rect, self.circle, self.polygon))

    def fault(self) -> str | None:
        """What is wrong with it, in words that follow its name."""
        if (self.rect, self.circle, self.polygon).count(None) != 2:
            return "needs exactly one of `rect`, `circle` and `polygon`"
        if self.rect:
            left, top, right, bottom = self.rect
            if _LOW <= left < right <= _HIGH and _LOW <= top < bottom <= _HIGH:
                return None
        for x, y in self._points():
            if not (_LOW <= x <= _HIGH and _LOW <= y <= _HIGH):
                return "is far off the screen. Give fractions from 0 to 1, not pixels"
        if self.rect:
            return "is empty. Give left, top, right and bottom, with the origin at the top left"
        if self.circle and not 0 < self.circle[2] <= MAX_RADIUS_DEG:
            return f"needs a radius in degrees, above 0 and up to {MAX_RADIUS_DEG:g}"
        if self.polygon and _is_flat(self.polygon):
            return "is empty, since its points lie on one line"
        return None

    def _points(self) -> Sequence[Pair]:
        if self.rect:
            return self.rect[:2], self.rect[2:]
        if self.circle:
            return (self.circle[:2],)
        return self.polygon or ()

    @property
    def centre(self) -> Pair:
        """Its centre of gravity."""
        if self.polygon and (centroid := _centroid(self.polygon)):
            return centroid
        points = self._points()
        xs, ys = zip(*points, strict=True)
        return sum(xs) / len(xs), sum(ys) / len(ys)

    def size_deg(self, screen: Screen) -> Pair:
        """Its whole width and height."""
        if self.circle:
            _, _, radius_deg = self.circle
            return 2 * radius_deg, 2 * radius_deg
        box = self.box(screen)
        (left, top), (right, bottom) = screen.to_deg(*box[:2]), screen.to_deg(*box[2:])
        return right - left, bottom - top

    def box(self, screen: Screen) -> Box:
        """A rectangle that holds it."""
        if self.rect:
            return self.rect
        if self.circle:
            x, y, radius_deg = self.circle
            # On a flat screen, a circle reaches furthest on the side away from the eye.
            out = math.radians(screen.apart_deg((x, y), screen.centre))
            far = min(out + math.radians(radius_deg), _FURTHEST_RAD)
            reach_mm = screen.distance_mm * abs(math.tan(far) - math.tan(out))
            dx, dy = reach_mm / screen.size_mm[0], reach_mm / screen.size_mm[1]
            return x - dx, y - dy, x + dx, y + dy
        xs, ys = zip(*self._points(), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def depth(self, screen: Screen) -> Depth:
        """What measures depth in it. The edge is inside, and straight ones go by `flat_deg`."""
        sx, sy = flat_deg(screen)
        if self.rect:
            left, top, right, bottom = self.rect
            return lambda x, y: min(
                (x - left) * sx, (right - x) * sx, (y - top) * sy, (bottom - y) * sy
            )
        if self.circle:
            centre_x, centre_y, radius_deg = self.circle
            centre = centre_x, centre_y
            return lambda x, y: radius_deg - screen.apart_deg((x, y), centre)
        corners = [complex(x * sx, y * sy) for x, y in self._points()]
        edges = [(a, b) for a, b in pairwise((*corners, corners[0])) if a != b]
        return partial(_polygon_depth, edges, sx, sy)


def flat_deg(screen: Screen) -> Pair:
    """The degrees in a whole width and height, at the scale straight ahead of the eye."""
    width, height = (math.degrees(side / screen.distance_mm) for side in screen.size_mm)
    return width, height


def check_areas(areas: Sequence[Area]) -> None:
    if len(areas) > MAX_AREAS:
        raise GazedError(f"there may be {MAX_AREAS} areas at once, not {len(areas)}.")
    names = set()
    for area in areas:
        if fault := area.fault():
            raise GazedError(f"the area {area.name!r} {fault}.")
        if area.name in names:
            raise GazedError(f"two areas are named {area.name!r}. Give each a name of its own.")
        names.add(area.name)


def _centroid(corners: Sequence[Pair]) -> Pair | None:
    """A polygon's centre of gravity. None if it crosses itself so that its halves cancel out."""
    x = y = total = unsigned = 0.0
    for (ax, ay), (bx, by) in pairwise((*corners, corners[0])):
        weight = ax * by - bx * ay
        x += weight * (ax + bx)
        y += weight * (ay + by)
        total += weight
        unsigned += abs(weight)
    if abs(total) <= unsigned * 1e-6:
        return None
    return x / (3 * total), y / (3 * total)


def _is_flat(points: Sequence[Pair]) -> bool:
    x, y = points[0]
    for (ax, ay), (bx, by) in pairwise(points):
        if abs((ax - x) * (by - y) - (bx - x) * (ay - y)) > 1e-12:
            return False
    return True


def _polygon_depth(
    edges: list[tuple[complex, complex]], sx: float, sy: float, x: float, y: float
) -> float:
    """A position's depth. From inside, a ray to the right crosses an odd number of edges."""
    point = complex(x * sx, y * sy)
    nearest, inside = math.inf, False
    for start, end in edges:
        offset, along = point - start, end - start
        # In units of the edge: how far along it, and how far to its side.
        relative = offset / along
        nearest = min(nearest, abs(offset - along * min(1.0, max(0.0, relative.real))))
        if (start.imag > point.imag) != (end.imag > point.imag):
            inside ^= (relative.imag > 0) == (along.imag > 0)
    return nearest if inside else -nearest
