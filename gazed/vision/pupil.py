"""Find a dark pupil in a grey image of one eye."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Pupil(NamedTuple):
    """An ellipse in pixels, with (0, 0) at the centre of the top left pixel.

    `major` and `minor` are full axes. `angle_deg` turns from the x axis towards the y axis to the
    major axis, from 0 up to 180.
    """

    x: float
    y: float
    major: float
    minor: float
    angle_deg: float
    confidence: float

    @property
    def axes(self) -> tuple[float, float]:
        return self.major, self.minor


class PupilDetector:
    """Call it with each frame of one camera; it returns None unless it trusts what it found."""

    def __call__(self, gray: NDArray[np.uint8]) -> Pupil | None:
        smooth = cv2.GaussianBlur(gray, (5, 5), 0)
        darkest, best = cv2.minMaxLoc(smooth)[0], None
        for step in (10, 20, 35):
            dark = cv2.threshold(smooth, darkest + step, 1, cv2.THRESH_BINARY_INV)[1]
            for outline in cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
                if len(outline) < 20:
                    continue
                (x, y), (minor, major), angle = cv2.fitEllipse(outline)
                areas = sorted((cv2.contourArea(outline), np.pi * minor * major / 4))
                fill = areas[0] / areas[1] if minor > 0.4 * major else 0
                if fill > (best.confidence if best else 0.9):
                    best = Pupil(x, y, major, minor, (angle + 90) % 180, fill)
        return best
