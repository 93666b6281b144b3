"""Find a red marker on a fingertip, as in Hassoumi et al. (2019), in a scene image.

Colour alone would take any red thing in the room. The marker is also compact, and on a finger.
"""

import math

import cv2
import numpy as np
from cv2.typing import MatLike

from gazed.vision.marker import Spot

# Hue, saturation and value. Blue and red are swapped beforehand, which moves red from the seam
# of OpenCV's hue circle to 120; skin lies below it, towards what was yellow.
_RED = (114, 140, 45), (131, 255, 255)
_SKIN = (100, 35, 30), (118, 190, 255)
_MIN_AREA_PX = 36
_MAX_CANDIDATES = 20
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_REACHES = np.array([1.1, 1.4, 1.7, 2.0, 2.3, 2.6, 5.0])
"""In radii of the marker: rings that cross the finger, and a last one that is mostly beside it."""


def find_finger(image: MatLike) -> Spot | None:
    """The middle of the red marker in a BGR image of bytes; None if absent or ambiguous."""
    half = cv2.pyrDown(image)
    red = _within(half, _RED)
    contours, _ = cv2.findContours(red, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    found = []
    for outline in sorted(contours, key=cv2.contourArea, reverse=True)[:_MAX_CANDIDATES]:
        area = cv2.contourArea(outline)
        (x, y), radius = cv2.minEnclosingCircle(outline)
        if (
            4 * area >= _MIN_AREA_PX
            and radius < min(red.shape) / 6
            and area > 0.35 * math.pi * radius**2
            and area > 0.88 * cv2.contourArea(cv2.convexHull(outline))
            and _is_on_finger(half, x, y, radius)
        ):
            found.append(outline)
    return _centre(image, 2 * found[0]) if len(found) == 1 else None


def _within(image: MatLike, bounds: tuple[tuple[int, ...], ...]) -> MatLike:
    return cv2.inRange(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), *map(np.array, bounds))


def _is_on_finger(image: MatLike, x: float, y: float, radius: float) -> bool:
    """Whether a band of skin leads away from this spot.

    Wood and cardboard have the colour of skin too, but go on all round.
    """
    reach = (radius * _REACHES + 1.5)[:, None]
    columns, rows = np.array([x + reach * np.cos(_ANGLES), y + reach * np.sin(_ANGLES)], np.float32)
    rings = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    skin = _within(rings, _SKIN) > _within(rings, _RED)
    along = skin[:-1].all(axis=0)
    # Three rays side by side: a finger is no thinner than most of its marker.
    along &= np.roll(along, 1) & np.roll(along, -1)
    colours = rings[len(_REACHES) // 2, along].astype(float)[:, None]
    alike = np.abs(rings[-1] - colours).max(axis=2) < 0.15 * colours.max(axis=2)
    return bool(skin[0].mean() > 0.2 and alike.size and alike.mean(axis=1).min() < 0.3)


def _centre(image: MatLike, outline: MatLike) -> Spot | None:
    """The centroid, with each edge pixel weighted by how much of it the marker covers."""
    left, top, width, height = cv2.boundingRect(outline)
    # The part of a marker that is still in view has its middle in the wrong place.
    if min(left, top, image.shape[1] - left - width - 1, image.shape[0] - top - height - 1) < 2:
        return None
    margin = 8
    x0, y0 = max(0, left - margin), max(0, top - margin)
    patch = image[y0 : top + height + margin, x0 : left + width + margin].astype(np.float32)
    blue, green, red = cv2.split(cv2.GaussianBlur(patch, (0, 0), 1))
    # Skin, orange and purple all come to about zero, so that an edge against the finger is
    # weighted like one against the room.
    redness = np.maximum(red - green - np.abs(green - blue), 0)
    inside = np.zeros(redness.shape, np.uint8)
    cv2.fillPoly(inside, [outline], 1, offset=(-x0, -y0))
    core = np.median(redness[inside > 0])
    if core <= 0:
        return None
    cover = np.clip((redness / core - 0.35) / 0.35, 0, 1)
    # A highlight on glossy tape is white, but part of the marker all the same.
    cover = np.maximum(cover, cv2.erode(inside, np.ones((5, 5), np.uint8)))
    moments = cv2.moments(cover * cv2.dilate(inside, np.ones((9, 9), np.uint8)))
    area = moments["m00"]
    return Spot(x0 + moments["m10"] / area, y0 + moments["m01"] / area, math.sqrt(area / math.pi))
