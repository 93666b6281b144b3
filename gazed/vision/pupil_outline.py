"""From a rough guess to a sub-pixel ellipse, by finding the edge along rays.

The image is warped so that the guess becomes a circle of fixed size. Every length below is
therefore relative to the pupil, and neither the settings nor the cost depend on the camera.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from gazed.vision.pupil_fit import DIRECTIONS, RAYS, fit_ellipse
from gazed.vision.pupil_image import Array, Ellipse, Pyramid, median, sample

RIM = 12  # the guess's radius, in pixels of the patch and in steps along a ray
STEPS = 24
_RADII = np.arange(STEPS, dtype=np.float32)
_PATCH_CENTRE = STEPS - 1
_PATCH_OFFSETS = np.arange(-_PATCH_CENTRE, _PATCH_CENTRE + 1).astype(np.complex64)
_PATCH_ORIGIN = _PATCH_CENTRE * (1 + 1j)

# A sharp look places a clean edge best; a soft one sees through noise and lashes.
SHARP, SOFT = cv2.getGaussianKernel(5, 0.8, cv2.CV_32F), cv2.getGaussianKernel(11, 1.8, cv2.CV_32F)

# The widest bright spot that each of them removes.
_GLINT, _SOFT_GLINT = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (n, n)) for n in (5, 9))
_SLOPE = np.asarray(np.eye(STEPS, k=-1) - np.eye(STEPS, k=1), np.float32) / 2
# The strongest step lies a little inside the true edge, so the window around it leans outwards.
_AROUND_STEP = np.arange(-1.0, 3.0)
_ONES = np.ones(len(_AROUND_STEP))
_WINDOWS = np.arange(RAYS) * STEPS + _AROUND_STEP.astype(int)[:, None]
# A fit is final if it changes the guess by less than this, in radii. A clean one may change more.
_SETTLED, _SETTLED_IF_CLEAN = 0.1, 0.25
_MOST_LOOKS = 3
_LEAST_CONTRAST = 2.5
"""In grey levels. Rounding and compression draw smooth shapes of a level or two into the dark."""


def _reach(spread: float) -> Array:
    """A preference along the ray for edges near the guess; `spread` is in log radius."""
    preference = np.exp(-0.5 * (np.log(np.maximum(_RADII, 1) / RIM) / spread) ** 2)
    preference[:2] = preference[-3:] = -1
    return np.tile(preference, (RAYS, 1))


def _ray_points(local: Ellipse) -> Array:
    """Rays through the patch that cross this ellipse at step RIM."""
    directions = local.radius * DIRECTIONS + local.stretch * DIRECTIONS.conj()
    return np.asarray(directions[:, None] * _RADII + (RIM * local.centre + _PATCH_ORIGIN))


_FAR, _NEAR = _reach(0.8), _reach(0.3)
_RAY_POINTS = _ray_points(Ellipse(0j, 1))


class Outline(NamedTuple):
    """A fitted ellipse and the evidence for it. Arrays have a row for each ray."""

    ellipse: Ellipse
    rays: Array  # grey levels outwards, without glints; the ellipse is at step RIM
    agreement: Array  # from 0 to 1: whether the ray's edge lies on the ellipse
    support: float  # the mean agreement
    darkest: float  # grey level inside
    contrast: float  # from there to the typical level outside
    soft: bool
    change: float  # how far it is from the guess that led to it, in radii
    final: bool  # whether another look would be wasted

    @property
    def is_exact(self) -> bool:
        """Whether it came to rest, and did not merely run out of looks."""
        return self.final and self.change < _SETTLED_IF_CLEAN


class Trust(NamedTuple):
    """How good a guess is."""

    reach: Array  # where to look for the edge at first
    enough: float  # the share of agreeing rays at which arcs need not be tried


ROUGH = Trust(_FAR, 0.8)  # it may be wrong in size by a factor of two
CLOSE = Trust(_NEAR, 0.75)
FITTED = Trust(_NEAR, 0.55)  # the last frame's ellipse


def trace(pyramid: Pyramid, guess: Ellipse, trust: Trust, blur: Array) -> Iterator[Outline]:
    """Fit the edge near `guess`, then near that fit, until one is final or implausible."""
    soft = blur is SOFT
    glint = _SOFT_GLINT if soft else _GLINT
    for look in range(_MOST_LOOKS):
        reach = _NEAR if look else trust.reach
        without_glints = cv2.morphologyEx(_warp(pyramid, guess), cv2.MORPH_OPEN, glint)
        patch = cv2.sepFilter2D(without_glints, cv2.CV_32F, blur, blur)
        rays = sample(patch, _RAY_POINTS)
        darkest = cv2.minMaxLoc(rays[:, : RIM * 2 // 3])[0]
        contrast = median(rays[:, RIM * 3 // 2]) - darkest
        if contrast < _LEAST_CONTRAST:
            return
        edge = _edge(rays, reach, darkest, contrast)
        local, agreement, support = fit_ellipse(*edge, trust.enough)
        if local is None or not _plausible(pyramid, guess := guess.place(local)):
            return
        change = abs(local.centre) + abs(local.radius - 1) + abs(local.stretch)
        if change >= _SETTLED:
            rays = sample(patch, _ray_points(local))
        settled = change < (_SETTLED_IF_CLEAN if support > trust.enough else _SETTLED)
        final = settled or look == _MOST_LOOKS - 1
        yield Outline(guess, rays, agreement, support, darkest, contrast, soft, change, final)
        if final:
            return


def _plausible(pyramid: Pyramid, ellipse: Ellipse) -> bool:
    narrowest, widest = max(1.5, ellipse.semi_major / 4), min(pyramid.width, pyramid.height) / 2
    return narrowest < ellipse.semi_minor < widest and pyramid.margin(ellipse.centre) >= 0


def _warp(pyramid: Pyramid, guess: Ellipse) -> Array:
    image, scale = pyramid.level(guess.radius / RIM)
    right = (guess.radius + guess.stretch) * scale / RIM
    down = (guess.radius - guess.stretch) * scale / RIM * 1j
    middle_row = guess.centre * scale + right * _PATCH_OFFSETS
    return sample(image, middle_row + down * _PATCH_OFFSETS[:, None])


def _edge(rays: Array, reach: Array, darkest: float, contrast: float) -> tuple[Array, Array]:
    """The distance to the pupil's edge along each ray, in radii, and a weight for each."""
    rising = np.maximum(rays.dot(_SLOPE), 1e-4)
    # Dividing by the height above the darkest level favours the step out of the pupil over the
    # steeper steps out of the iris and into a glint.
    floor = 0.07 * contrast + 1
    strength = rising / np.maximum(rays - (darkest - floor), floor)
    steps = (strength * reach).argmax(axis=1)
    windows = _WINDOWS + steps
    mass = np.square(rising.take(windows), dtype=float)
    distances = (steps + _AROUND_STEP.dot(mass) / _ONES.dot(mass)) / RIM
    return distances, np.sqrt(strength.take(windows[1]), dtype=float)
