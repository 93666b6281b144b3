"""The two things that every stage of pupil detection handles: a pyramid and an ellipse.

Points are complex numbers, x + iy, in pixels of the full image. Work on one ellipse is done in
plain Python, where a NumPy call would cost more than the arithmetic.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Ellipse(NamedTuple):
    """The image of the unit circle under z -> centre + radius * z + stretch * conj(z)."""

    centre: complex
    radius: float
    stretch: complex = 0j

    @property
    def semi_major(self) -> float:
        return self.radius + abs(self.stretch)

    @property
    def semi_minor(self) -> float:
        return self.radius - abs(self.stretch)

    def place(self, local: "Ellipse") -> "Ellipse":
        """Where `local` lies, if it is given in the frame in which this is the unit circle."""
        centre = self.centre + self.radius * local.centre + self.stretch * local.centre.conjugate()
        turn = self.radius * local.radius + self.stretch * local.stretch.conjugate()
        stretch = self.radius * local.stretch + self.stretch * local.radius
        return Ellipse(centre, abs(turn), stretch * turn / abs(turn))


class Pyramid:
    """An image and its halvings, made on demand, so that any pupil costs the same to examine."""

    def __init__(self, gray: Array) -> None:
        self.height, self.width = gray.shape
        self._levels = [gray]

    def level(self, pixel: float) -> tuple[Array, float]:
        """The level whose pixels are nearest to this size, and its scale against the full image."""
        n = max(round(math.log2(pixel)), 0)
        while len(self._levels) <= n:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[n], 0.5**n

    @cached_property
    def patches(self) -> Array:
        """The image at about 48 pixels across, in which noise has averaged out."""
        return self.level(max(min(self.width, self.height) / 48, 2))[0]

    @cached_property
    def darkest_level(self) -> float:
        """The grey level of the darkest patch."""
        return cv2.minMaxLoc(self.patches)[0]

    @cached_property
    def mean_level(self) -> float:
        return cv2.mean(self.patches)[0]

    @cached_property
    def relief(self) -> float:
        """The share of the patches' spread that is in broad shapes. Noise alone has hardly any."""
        broad = cv2.resize(self.patches, (4, 4), interpolation=cv2.INTER_AREA)
        return _spread(broad) / (_spread(self.patches) + 0.5)

    def margin(self, point: complex) -> float:
        """The distance to the nearest border; negative outside the image."""
        return min(point.real, point.imag, self.width - point.real, self.height - point.imag)


def _spread(image: Array) -> float:
    return float(cv2.meanStdDev(image)[1][0, 0])


def circle(points: int) -> Array:
    """Evenly spaced points on the unit circle."""
    return np.exp(2j * np.pi * np.arange(points) / points).astype(np.complex64)


def sample(image: Array, points: Array) -> Array:
    """Interpolated grey levels at a two-dimensional array of points."""
    pairs = np.asarray(points, np.complex64)[..., None].view(np.float32)
    # OpenCV 4 and 5 interpolate differently between floats, but alike in fixed point (1/32 px).
    whole, fraction = cv2.convertMaps(pairs, np.empty(0), cv2.CV_16SC2)
    return cv2.remap(image, whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


# NumPy's own mean and median cost several times more on the few dozen values that these are given.
def mean(values: Array) -> float:
    return float(sum(values.tolist())) / len(values)


def median(values: Array) -> float:
    ordered = values.flatten()
    ordered.sort()
    return float(ordered[values.size // 2])
