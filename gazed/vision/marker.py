"""Find the concentric-circle calibration marker in a scene image.

A dark blob inside a hole is a candidate, at any level of an image pyramid. Rays from its centre
must then cross three edges that are ellipses in the marker's proportions.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from gazed.geometry.angles import Floats

RADII = (19, 38, 60)
"""Black dot, white ring, black ring: the proportions of Pupil Capture's marker."""

_RAYS = 48
_STEPS = np.linspace(0.2, 2.4, 89)
"""Where a ray is sampled, in radii of the white ring."""
_ANGLES = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_MIN_CONTRAST = 8
_MAX_CANDIDATES = 40
"""Per pyramid level, so that a patterned wall cannot stall the detector."""
_FULL_SEARCH_FRAMES = 15
"""A larger marker may have come into view since the tracked one was found."""


class Spot(NamedTuple):
    """A target in an image, in pixels; (0, 0) is the middle of the top left pixel."""

    x: float
    y: float
    radius: float


class _Ring(NamedTuple):
    centre: Floats
    shape: Floats
    """Takes the unit circle to the ellipse."""

    @classmethod
    def fit(cls, points: MatLike) -> "_Ring":
        centre, (width, height), angle_deg = cv2.fitEllipse(points.astype(np.float32))
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
        return cls(np.array(centre), np.array([[cos, -sin], [sin, cos]]) * (width / 2, height / 2))

    @property
    def radius(self) -> float:
        (a, b), (c, d) = self.shape.tolist()
        return math.sqrt(abs(a * d - b * c))

    def misfit(self, points: Floats) -> Floats:
        """How far each point is from the outline, in radii."""
        local = np.linalg.solve(self.shape, (points - self.centre).T)
        return np.asarray(np.abs(np.hypot(*local) - 1))


class MarkerTracker:
    """`find_marker` for video: it looks where the marker just was before it looks everywhere."""

    def __init__(self) -> None:
        self._last: Spot | None = None
        self._frames = 0

    def __call__(self, image: MatLike) -> Spot | None:
        last, spot = self._last, None
        self._frames += 1
        if last and self._frames % _FULL_SEARCH_FRAMES:
            reach = round(2.5 * last.radius + 40)
            left, top = max(0, round(last.x) - reach), max(0, round(last.y) - reach)
            if near := find_marker(image[top : top + 2 * reach, left : left + 2 * reach]):
                spot = Spot(near.x + left, near.y + top, near.radius)
        self._last = spot or find_marker(image)
        return self._last


def find_marker(image: MatLike) -> Spot | None:
    """The marker's centre in a grey or BGR image of bytes.

    A much smaller copy, as on an operator's monitor, is ignored. Two of similar size give None,
    since nobody can tell which one the participant is looking at.
    """
    level = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    pyramid = [level]
    while min(pyramid[-1].shape) >= 80:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    found: list[Spot] = []
    for depth, level in reversed(list(enumerate(pyramid))):
        # What only the finer levels can show is too small to rival a marker already found.
        if any(spot.radius > 48 * 2**depth for spot in found):
            break
        for ring in _white_rings(level):
            x, y = ring.centre * 2**depth
            if any(math.hypot(x - spot.x, y - spot.y) < spot.radius for spot in found):
                continue
            # Sparse rays over a large marker would alias its noise: use a level that suits them.
            best = min(depth, max(0, int(math.log2(ring.radius * 2**depth / 20))))
            zoom = 2 ** (depth - best)
            if spot := _measure(pyramid[best], _Ring(ring.centre * zoom, ring.shape * zoom)):
                found.append(Spot(*(value * 2**best for value in spot)))
    found.sort(key=lambda spot: -spot.radius)
    if not found or (len(found) > 1 and found[1].radius > found[0].radius * 2 / 3):
        return None
    return found[0]


def _white_rings(gray: MatLike) -> Iterator[_Ring]:
    dark = cv2.adaptiveThreshold(
        cv2.blur(gray, (3, 3)), 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 15, 4
    )
    contours, tree = cv2.findContours(dark, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return
    first_child, parent = tree[0, :, 2], tree[0, :, 3]
    candidates = 0
    for index in np.flatnonzero((first_child >= 0) & (parent >= 0)).tolist():
        outline = contours[index]
        # Holes run clockwise, which OpenCV reports as a positive area.
        area = cv2.contourArea(outline, oriented=True)
        if area < 25 or len(outline) ** 2 > 20 * area:
            continue
        ring = _Ring.fit(outline)
        if not 0.9 < math.pi * ring.radius**2 / area < 1.1:
            continue
        if cv2.contourArea(cv2.convexHull(outline)) < 1.05 * area + 0.3 * len(outline):
            yield ring
            candidates += 1
            if candidates == _MAX_CANDIDATES:
                return


def _measure(gray: MatLike, ring: _Ring) -> Spot | None:
    """Confirm a candidate, and place the image of its circles' common centre."""
    rough = _edges(gray, ring)
    if not rough:
        return None
    _, white_ring, _ = rough
    edges = _edges(gray, white_ring)
    if not edges:
        return None
    dot, white, black = (edge.radius for edge in edges)
    if not (1.2 < black / white < 2 and 2.2 < black / dot < 6):
        return None
    # Perspective moves an ellipse's centre off its circle's, in proportion to the squared radius.
    centres = np.array([edge.centre for edge in edges])
    squares = np.square([dot, white, black])
    shift, (x, y) = np.polyfit(squares, centres, 1)
    unexplained = np.abs(centres - np.outer(squares, shift) - (x, y)).max()
    if unexplained > 0.05 + 0.008 * black or np.hypot(*shift) * black > 0.25:
        return None
    return Spot(float(x), float(y), black)


def _edges(gray: MatLike, ring: _Ring) -> list[_Ring] | None:
    """The outlines of the dot, the white ring and the black ring, if all three are there."""
    rays = _DIRECTIONS @ ring.shape.T
    points = (ring.centre + rays[:, None] * _STEPS[:, None]).astype(np.float32)
    polar = cv2.remap(
        gray, points[..., 0], points[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    slopes = np.diff(cv2.blur(polar.astype(np.float32), (5, 1)), axis=1)
    steps = (_STEPS[1:] + _STEPS[:-1]) / 2
    mean_slope = slopes.mean(axis=0)
    outlines = []
    for sign, low, high in ((1, 0.25, 0.8), (-1, 0.8, 1.2), (1, 1.2, 2.05)):
        middle = steps[np.argmax(sign * mean_slope * ((low < steps) & (steps < high)))]
        rise = np.where(np.abs(steps - middle) < 0.3, np.maximum(sign * slopes, 0), 0)
        seen = rise.sum(axis=1) > _MIN_CONTRAST
        if seen.mean() < 0.8:
            return None
        weights = rise[seen] ** 2
        reach = weights @ steps / weights.sum(axis=1)
        if np.abs(reach - reach.mean()).mean() > 0.1:
            return None
        outlines.append(ring.centre + rays[seen] * reach[:, None])
    edges = [edge for edge in map(_fit_robustly, outlines) if edge]
    return edges if len(edges) == len(RADII) else None


def _fit_robustly(outline: Floats) -> _Ring | None:
    """An ellipse through most of the points: a thumb may cover part of the marker."""
    ellipse = _Ring.fit(outline)
    for _ in range(2):
        if not ellipse.radius > 1:
            return None
        misfit = ellipse.misfit(outline)
        ellipse = _Ring.fit(outline[misfit <= 3.5 * np.sort(misfit)[len(misfit) // 2]])
    # A square misses its ellipse by up to a fifth of the radius, at half the points by 0.07.
    return ellipse if np.mean(misfit < 0.03 + 0.1 / max(ellipse.radius, 1)) > 0.7 else None
