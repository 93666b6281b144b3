"""AprilTags of the family 36h11: their patterns, and their corners in an image."""

from collections import Counter

import cv2
import numpy as np
from cv2.typing import MatLike

from gazed.geometry.angles import Floats

CELLS = 8
"""Across the black square. One more cell of white must surround it."""
_FAMILY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
_ALONG = np.linspace(0.15, 0.85, 12)
_FINE_PX = 4.0
_ACROSS = np.linspace(-1, 1, 13)


def pattern(number: int) -> list[list[int]]:
    """Rows of cells from the top, 1 for black."""
    cells: list[list[int]] = (1 - _FAMILY.generateImageMarker(number, CELLS) // 255).tolist()
    return cells


class TagFinder:
    def __init__(self) -> None:
        settings = cv2.aruco.DetectorParameters()
        # One threshold in place of three, since the corners are refined here anyway.
        settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 15
        # Or the edge of a narrow white margin passes for the same tag, and is kept in its place.
        settings.minMarkerDistanceRate = 0.03
        self._detector = cv2.aruco.ArucoDetector(_FAMILY, settings)

    def __call__(self, grey: MatLike) -> dict[int, Floats]:
        """Each tag's corners in pixels. An id that is seen twice could be either, so is neither."""
        quads, ids, _ = self._detector.detectMarkers(grey)
        numbers = [int(number) for number in np.ravel(ids)] if len(quads) else []
        counts = Counter(numbers)
        found = {}
        for number, (quad,) in zip(numbers, quads, strict=True):
            if counts[number] == 1:
                rough = _refined(grey, np.asarray(quad, float), np.inf)
                found[number] = _refined(grey, rough, _FINE_PX)
        return found


def _refined(grey: MatLike, corners: Floats, reach_px: float) -> Floats:
    """Where lines through the four edges meet. Blur rounds a corner off, but not an edge."""
    sides = np.roll(corners, -1, axis=0) - corners
    # Clockwise corners have the outside on their left. A whole cell would reach the next edge.
    lengths = np.hypot(*sides.T)[:, None]
    outwards = (
        sides[:, ::-1]
        * (1, -1)
        / lengths
        * np.minimum(np.roll(lengths, 1) * 0.75 / CELLS, reach_px)
    )
    on_edge = corners[:, None] + _ALONG[:, None] * sides[:, None]
    grid = on_edge[:, :, None] + _ACROSS[:, None] * outwards[:, None, None]
    places = grid.reshape(-1, len(_ACROSS), 2).astype(np.float32)
    levels = cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rises = np.maximum(np.diff(levels.astype(float)), 0).reshape(4, len(_ALONG), -1) ** 2 + 1e-9
    offsets = rises @ (_ACROSS[1:] + _ACROSS[:-1]) / 2 / rises.sum(axis=2)
    slope, at_start = np.polyfit(_ALONG, offsets.T, 1)
    starts = corners + at_start[:, None] * outwards
    ends = starts + sides + slope[:, None] * outwards
    lines = np.cross(np.insert(starts, 2, 1, axis=1), np.insert(ends, 2, 1, axis=1))
    met = np.cross(np.roll(lines, 1, axis=0), lines)
    return np.asarray(met[:, :2] / met[:, 2:])
