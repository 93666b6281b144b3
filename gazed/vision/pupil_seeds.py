"""Where to look for a pupil: dark, roundish regions of any size, the most eye-like first."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from gazed.vision.pupil_image import Array, Ellipse, Pyramid, circle, sample

_MOST_PIXELS = 200 * 200
_BLOBS_PER_SCALE = 16
# Two blurs an octave, each with the radius of the disc that responds to it most.
_SCALES = ((1.0, 1.9), (1.55, 2.7))
_SQUARE = np.ones((3, 3), np.uint8)
_SECOND_DIFFERENCE = np.array([[1, -2, 1]], np.float32)
_TWICE_MIXED_DIFFERENCE = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32) / 2
# In radii: two rings inside a pupil, two on its iris, and two on the sclera or the skin.
_RINGS = np.outer([0.3, 0.6, 1.3, 2, 3.2, 5], circle(16)).astype(np.complex64).ravel()


def seeds(pyramid: Pyramid) -> Iterator[Ellipse]:
    """Distinct circles that may each be roughly a pupil."""
    image, scale = pyramid.level(max(2, math.sqrt(2 * pyramid.levels[0].size / _MOST_PIXELS)))
    without_glints = cv2.morphologyEx(image, cv2.MORPH_OPEN, _SQUARE)
    image = without_glints.astype(np.float32)
    centres, radii = _dark_blobs(image)
    if not len(radii):
        return
    given: list[Ellipse] = []
    for n in np.argsort(-_promise(image, centres, radii)):
        seed = Ellipse(complex(centres[n]) / scale, float(radii[n]) / scale)
        if not any(_alike(seed, other) for other in given):
            given.append(seed)
            yield seed


def _dark_blobs(image: Array) -> tuple[Array, Array]:
    """Centres and radii of the places where brightness curves upwards in every direction."""
    centres: list[complex] = []
    radii: list[float] = []
    step = 1
    while min(image.shape) >= 8:
        for sigma, radius in _SCALES:
            blurred = cv2.GaussianBlur(image, (0, 0), sigma)
            xx = cv2.filter2D(blurred, -1, _SECOND_DIFFERENCE)
            yy = cv2.filter2D(blurred, -1, _SECOND_DIFFERENCE.T)
            xy = cv2.filter2D(blurred, -1, _TWICE_MIXED_DIFFERENCE)
            # The Laplacian, less most of the gap between the two principal curvatures: a lash or
            # a crease curves one way only.
            response = xx + yy - 0.7 * cv2.magnitude(xx - yy, xy)
            peaks = np.flatnonzero(response >= np.maximum(cv2.dilate(response, _SQUARE), 0.01))
            peaks = peaks[response.take(peaks).argsort()[-_BLOBS_PER_SCALE:]]
            width = image.shape[1]
            centres += [complex(n % width, n // width) * step for n in peaks.tolist()]
            radii += [radius * step] * len(peaks)
        image, step = cv2.pyrDown(image), step * 2
    return np.array(centres, np.complex64), np.array(radii, np.float32)


def _promise(image: Array, centres: Array, radii: Array) -> Array:
    """How much each blob looks like a pupil in an iris in a face. Only the order matters.

    The blob response itself ranks badly: an iris, a brow or a vignetted corner is stronger than a
    faint pupil. The weights are a rounded logistic regression on labelled eyes.
    """
    rings = sample(cv2.GaussianBlur(image, (3, 3), 0), centres[:, None] + radii[:, None] * _RINGS)
    core, inner, rim, iris, _, face = np.sort(rings.reshape(-1, 6, 16)).transpose(1, 2, 0)
    level = core[8]
    contrast = np.maximum(rim[8] - level, 0) + 0.5
    height, width = image.shape
    x, y = centres.real, centres.imag
    margin = np.minimum(np.minimum(x, width - x), np.minimum(y, height - y))

    depth = np.log(np.maximum(face[8] - level, 0) / (np.ptp(image) + 1) + 0.05)
    in_view = np.minimum(margin / radii, 2)
    enclosed = np.clip((rim[3] - level) / contrast, -1, 1)
    still_rising = np.clip((iris[8] - level) / contrast, -1, 4)
    uneven = np.log(np.maximum(inner[12] - core[2], 0) / contrast + 0.05)
    dark_around = (rings[:, 32:] < (level + contrast)[:, None]).mean(axis=1)
    return np.asarray(
        4 * depth + 3 * in_view + 2.2 * enclosed - 1.4 * (still_rising + uneven) - 5 * dark_around
    )


def _alike(a: Ellipse, b: Ellipse) -> bool:
    smaller, larger = sorted((a.radius, b.radius))
    return abs(a.centre - b.centre) < 0.7 * larger and larger < 1.7 * smaller
