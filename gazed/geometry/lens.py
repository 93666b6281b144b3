"""A camera's lens, by OpenCV's two models: which direction each pixel sees.

Pixels are counted as OpenCV does, from the middle of the top left one. A direction is a pair of
tangents, rightwards and downwards from the optical axis.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.screen import Screen

# OpenCV's default of five iterations leaves pixels of error with a wide lens.
_ENOUGH = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-6)
_ROUND_TRIP_PX = 0.1


@dataclass(frozen=True)
class Lens:
    size_px: tuple[int, int]
    focal_px: tuple[float, float]
    principal_px: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        numbers = (*self.focal_px, *self.principal_px, *self.distortion)
        if not (math.isfinite(sum(numbers)) and min(*self.size_px, *self.focal_px) > 0):
            raise GazedError("a lens needs finite numbers, and a positive size and focal length.")
        if self.fisheye and len(self.distortion) != 4:
            raise GazedError("a fisheye's distortion must be OpenCV's 4 coefficients.")
        if len(self.distortion) not in (0, 4, 5, 8):
            raise GazedError("distortion must be OpenCV's 4, 5 or 8 coefficients.")

    @classmethod
    def of_matrix(
        cls, size_px: tuple[int, int], matrix: ArrayLike, distortion: ArrayLike, fisheye: bool
    ) -> "Lens":
        """From what `cv2.calibrateCamera` or `cv2.fisheye.calibrate` gives."""
        (fx, _, cx), (_, fy, cy), _ = np.asarray(matrix, float).tolist()
        coefficients = np.asarray(distortion, float).ravel().tolist()
        return cls(size_px, (fx, fy), (cx, cy), tuple(coefficients), fisheye)

    def screen(self) -> Screen:
        """The image as a camera without distortion would have taken it, a metre from the eye."""
        width, height = self.size_px
        fx, fy = self.focal_px
        cx, cy = self.principal_px
        centre = (cx + 0.5) / width, (cy + 0.5) / height
        return Screen((1000 * width / fx, 1000 * height / fy), self.size_px, 1000, centre)

    def fractions(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Where pixels of shape (n, 2) are on `screen()`. NaN as for `directions`."""
        undistorted = self.directions(pixels) * self.focal_px + self.principal_px
        return np.asarray((undistorted + 0.5) / self.size_px)

    def directions(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Those of pixels (n, 2). NaN where there is none, as in the corners of a wide lens."""
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        if not (self.distortion and len(points)):
            return np.asarray((points[:, 0] - self.principal_px) / self.focal_px)
        model = self._model
        if self.fisheye:
            found = cv2.fisheye.undistortPoints(points, *model, criteria=_ENOUGH)
        else:
            found = cv2.undistortImagePoints(points, *model, None, _ENOUGH)
            found = (np.asarray(found, float) - self.principal_px) / self.focal_px
        directions = np.asarray(found, float).reshape(-1, 2)
        missed_px = np.hypot(*(self.pixels(directions) - points[:, 0]).T)
        return np.where((missed_px < _ROUND_TRIP_PX)[:, None], directions, np.nan)

    def pixels(self, directions: ArrayLike) -> NDArray[np.float64]:
        """The inverse of `directions`."""
        points = np.asarray(directions, float).reshape(-1, 1, 2)
        if not (self.distortion and len(points)):
            return np.asarray(points[:, 0] * self.focal_px + self.principal_px)
        model, still = self._model, np.zeros(3)
        if self.fisheye:
            found = cv2.fisheye.distortPoints(points, *model)
        else:
            found, _ = cv2.projectPoints(np.insert(points, 2, 1, axis=2), still, still, *model)
        return np.asarray(found, float).reshape(-1, 2)

    @property
    def _model(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The matrix and the coefficients, as floats: OpenCV's fisheye code misreads integers."""
        (fx, fy), (cx, cy) = self.focal_px, self.principal_px
        matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
        return np.array(matrix, float), np.array(self.distortion, float)
