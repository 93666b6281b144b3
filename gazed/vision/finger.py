"""Find a red marker on a fingertip, as in Hassoumi et al. (2019), in a scene image.

Colour alone would take any red thing in the room. The marker is also compact and touches skin.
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


def find_finger(image: MatLike) -> Spot | None:
    """The middle of the red marker in a BGR image of bytes; None if absent or ambiguous."""
    half = cv2.cvtColor(cv2.pyrDown(image), cv2.COLOR_RGB2HSV)
    red = cv2.inRange(half, np.array(_RED[0]), np.array(_RED[1]))
    skin = cv2.subtract(cv2.inRange(half, np.array(_SKIN[0]), np.array(_SKIN[1])), red)
    contours, _ = cv2.findContours(red, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    on_finger: list[MatLike] = []
    on_skin_colour: list[MatLike] = []
    for outline in sorted(contours, key=cv2.contourArea, reverse=True)[:_MAX_CANDIDATES]:
        area = cv2.contourArea(outline)
        (x, y), radius = cv2.minEnclosingCircle(outline)
        if (
            4 * area < _MIN_AREA_PX
            or radius > min(red.shape) / 6
            or area < 0.35 * math.pi * radius**2
            or area < 0.88 * cv2.contourArea(cv2.convexHull(outline))
        ):
            continue
        near, far = (_share(skin, x, y, radius * reach + 2) for reach in (1.15, 2.5))
        if near >= 0.12 and far >= 0.04:
            # A finger is narrow. Wood and cardboard have the colour of skin, but go on all round.
            (on_finger if far < 0.6 else on_skin_colour).append(outline)
    candidates = on_finger or on_skin_colour
    return _centre(image, 2 * candidates[0]) if len(candidates) == 1 else None


def _share(mask: MatLike, x: float, y: float, radius: float) -> float:
    """How much of a circle lies on the mask."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    columns = np.clip(np.rint(x + radius * np.cos(angles)), 0, mask.shape[1] - 1).astype(int)
    rows = np.clip(np.rint(y + radius * np.sin(angles)), 0, mask.shape[0] - 1).astype(int)
    return float(np.mean(mask[rows, columns] > 0))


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
