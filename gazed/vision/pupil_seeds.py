"""Where to look for a pupil: dark, roundish regions of any size, the most eye-like first."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from gazed.vision.pupil_image import Array, Ellipse, Pyramid, circle, sample

_MOST_PIXELS = 200 * 200
_BLOBS_PER_SCALE = 12
_TOE = 0.04  # the share of the range of grey levels within which the scale is about linear
# How far up from the deepest point to flood, in shares of its depth, until an ellipse fills.
_FLOOD_SHARES = (0.25, 0.16, 0.1, 0.06, 0.035)
_DARK = 0.06  # the share of the range of grey levels that a wide pupil may span
_WIDE = 0.12  # its least radius, as a share of the image
_FILL = 0.8  # of the ellipse with the region's moments
_FLOOD_FLAGS = cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 4
# Two blurs an octave, each with the radius of the disc that responds to it most.
_SCALES = ((1.0, 1.9), (1.55, 2.7))
_SQUARE = np.ones((3, 3), np.uint8)
_LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], np.float32)
# The two parts of the gap between the principal curvatures. A lash or a crease curves one way
# only, so most of that gap is taken off the Laplacian.
_UPRIGHT_GAP = 0.7 * np.array([[0, -1, 0], [1, 0, 1], [0, -1, 0]], np.float32)
_DIAGONAL_GAP = 0.35 * np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32)
# In radii: two rings inside a pupil, two on its iris, and two on the sclera or the skin.
_RINGS = np.outer([0.3, 0.6, 1.3, 2, 3.2, 5], circle(16)).astype(np.complex64).ravel()


def overview(pyramid: Pyramid) -> tuple[Array, float]:
    """The image at a size that is quick to search and without glints, and its scale."""
    pixel = math.sqrt(2 * pyramid.width * pyramid.height / _MOST_PIXELS)
    # However long and thin the image is, eight pixels remain across it.
    image, scale = pyramid.level(max(min(pixel, min(pyramid.width, pyramid.height) / 12), 2))
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, _SQUARE), scale


def deepest_region(image: Array, scale: float) -> Ellipse | None:
    """The quick guess: the region around the point that is darkest against its surroundings."""
    x, y, depth = _deepest_point(image)
    for share in _FLOOD_SHARES:
        flooded = np.zeros((image.shape[0] + 2, image.shape[1] + 2), np.uint8)
        _, _, _, (left, top, width, height) = cv2.floodFill(
            image, flooded, (x, y), (0,), (255,), (share * depth,), _FLOOD_FLAGS
        )
        moments = cv2.moments(flooded[top + 1 : top + height + 1, left + 1 : left + width + 1])
        area = moments["m00"]
        spread = 2 * (moments["mu20"] + moments["mu02"]) / area
        lean = 2 * complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / area
        # An ellipse with these moments has this product of its semi-axes.
        axes_product = math.sqrt(max(spread**2 - abs(lean) ** 2, 0))
        if area > 12 and area > _FILL * math.pi * axes_product > 0 and abs(lean) < 0.7 * spread:
            radius = math.sqrt((spread + axes_product) / 2)
            centre = complex(left + moments["m10"] / area, top + moments["m01"] / area)
            return Ellipse(centre / scale, radius / scale, lean / (2 * radius) / scale)
    return None


def _deepest_point(image: Array) -> tuple[int, int, float]:
    smooth = cv2.blur(image, (5, 5))
    reach, border = min(image.shape) // 4, min(image.shape) // 10 + 1
    # Closing fills every hollow to its brim. With the padding, a dark corner is not a hollow.
    padded = cv2.copyMakeBorder(smooth, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    brim = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))
    inner, padded_inner = slice(border, -border), slice(border + reach, -border - reach)
    # Of two hollows that are equally deep, the darker wins.
    depths = cv2.addWeighted(brim[padded_inner, padded_inner], 0.85, smooth[inner, inner], -1, 40)
    x, y = (border + place for place in cv2.minMaxLoc(depths)[3])
    return x, y, float(brim[y + reach, x + reach]) - float(smooth[y, x])


def widest_disc(image: Array, scale: float) -> Ellipse | None:
    """The largest disc that is nearly as dark as anything, if it is too wide to be a blob."""
    darkest, brightest, _, _ = cv2.minMaxLoc(cv2.blur(image, (5, 5)))
    dark = (image <= darkest + _DARK * (brightest - darkest)).astype(np.uint8)
    outlines, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Filling them takes out the glints. The border counts as bright.
    cv2.drawContours(dark, outlines, -1, (255,), cv2.FILLED)
    dark[[0, -1]] = dark[:, [0, -1]] = 0
    _, radius, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(dark, cv2.DIST_L2, 3))
    if radius < _WIDE * min(image.shape):
        return None
    return Ellipse(complex(x, y) / scale, 1.1 * radius / scale)


def seeds(image: Array, scale: float) -> Iterator[Ellipse]:
    """The thorough search: distinct circles that may each be roughly a pupil."""
    # On a logarithmic scale, a faint pupil in a dark eye stands out as much as the gaps in fur.
    darkest, brightest, _, _ = cv2.minMaxLoc(image)
    image = 50 * np.log(image.astype(np.float32) + (_TOE * (brightest - darkest) + 1 - darkest))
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
    scales, peaks_by_scale = [], []
    step = 1
    while min(image.shape) >= 8:
        for sigma, radius in _SCALES:
            blurred = cv2.GaussianBlur(image, (0, 0), sigma)
            gap = cv2.magnitude(
                cv2.filter2D(blurred, -1, _UPRIGHT_GAP), cv2.filter2D(blurred, -1, _DIAGONAL_GAP)
            )
            response = cv2.filter2D(blurred, -1, _LAPLACIAN) - gap
            highest = np.maximum(cv2.dilate(response, _SQUARE), 0.01)
            peaks = (response >= highest).ravel().nonzero()[0]
            peaks_by_scale.append(peaks[response.take(peaks).argsort()[-_BLOBS_PER_SCALE:]])
            scales.append((image.shape[1], step, radius))
        image, step = cv2.pyrDown(image), step * 2
    widths, steps, radii = np.repeat(scales, [len(peaks) for peaks in peaks_by_scale], axis=0).T
    y, x = np.divmod(np.concatenate(peaks_by_scale), widths)
    return ((x + 1j * y) * steps).astype(np.complex64), (radii * steps).astype(np.float32)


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
