"""Find the small bright spots around a pupil: the lamps' reflections, and their look-alikes.

Which spot is which lamp is not decided here, but by what a calibration has learnt
(`mapping/reflections`). So a recording holds every spot, and a refit can decide afresh.
"""

from typing import TypeAlias

import cv2
import numpy as np

from gazed.samples import GLINTS_PER_EYE
from gazed.vision.pupil_image import Array, Ellipse, circle, sample

# In pupil diameters: how far a reflection can be from the pupil's centre, and how wide.
_REACH, _WIDEST = 1.8, 0.45
_LEAST_REACH_PX = 24
_SEARCHED_PUPIL_PX = 36  # a larger pupil is searched in a smaller image
_CONTRAST = 28  # grey levels above the surround
_EXAMINED = GLINTS_PER_EYE + 4
_EDGE = 0.3  # the share of a spot's contrast at which it ends
# Spots go half as far as the pupil if the eye turns, and as far if the head moves.
_FOLLOWING, _FOLLOWED_PX = 0.75, 4.0
_MARGIN_PX = 1.5  # of a patch around its spot
_SEARCH_EVERY_FRAMES = 12

_SQUARE = np.add.outer(np.linspace(-1, 1, 13), 1j * np.linspace(-1, 1, 13))
_DISC = _SQUARE[abs(_SQUARE) <= 1]
_RING = 16
_POINTS = np.append(_DISC, 1.1 * circle(_RING))
_PLACING = np.array([np.ones(len(_POINTS)), _POINTS], np.complex64)
_MOMENTS = np.column_stack([np.ones(len(_DISC)), _DISC.real, _DISC.imag]).astype(np.float32)

_Patch: TypeAlias = tuple[complex, float]
"""A centre and a radius that hold one spot."""


class GlintFinder:
    """Takes the frames of one camera in turn."""

    def __init__(self) -> None:
        self._frames_left, self._pupil = 0, 0j
        self._spots: list[_Patch] = []

    def __call__(self, gray: Array, pupil: Ellipse) -> list[complex]:
        """The centres, as x + iy in pixels, of up to `GLINTS_PER_EYE` spots, nearest first."""
        step = pupil.centre - self._pupil
        self._pupil = pupil.centre
        self._frames_left -= 1
        if not (self._frames_left > 0 and abs(step) < _FOLLOWED_PX and self._follow(gray, step)):
            self._frames_left = _SEARCH_EVERY_FRAMES
            self._spots = _centred(gray, _bright_patches(gray, pupil)[:_EXAMINED])
        return [centre for centre, _ in self._spots]

    def _follow(self, gray: Array, step: complex) -> bool:
        """Measure the last frame's spots again. False unless each is where it was due."""
        due = [(centre + _FOLLOWING * step, radius) for centre, radius in self._spots]
        self._spots = _centred(gray, due)
        misses = [abs(new - old) for (new, _), (old, _) in zip(self._spots, due, strict=False)]
        return len(self._spots) == len(due) and max(misses, default=0) < _MARGIN_PX


def _centred(gray: Array, patches: list[_Patch]) -> list[_Patch]:
    """Each patch in which something stands out, moved to the centroid of that."""
    if not patches:
        return []
    levels = sample(gray, np.array(patches, np.complex64).dot(_PLACING)).astype(np.float32)
    disc, ring = levels[:, :-_RING], levels[:, -_RING:]
    ring.sort()
    # By the bright side of the surround, so that the pupil's edge does not pull the centre.
    disc -= ring[:, -3:-2]
    contrast = disc.max(axis=1, keepdims=True)
    moments = np.maximum(disc - _EDGE * contrast, 0).dot(_MOMENTS)
    found: list[_Patch] = []
    for (centre, radius), (mass, x, y), (above,) in zip(
        patches, moments.tolist(), contrast.tolist(), strict=True
    ):
        if above >= _CONTRAST:
            spot = centre + radius * complex(x, y) / mass
            if all(abs(spot - other) > radius for other, _ in found):
                found.append((spot, radius))
    return found[:GLINTS_PER_EYE]


def _bright_patches(gray: Array, pupil: Ellipse) -> list[_Patch]:
    """Everything small that stands out, nearest to the pupil first."""
    middle, diameter = pupil.centre, 2 * pupil.semi_major
    reach = max(_REACH * diameter, _LEAST_REACH_PX)
    left, right, top, bottom = (
        max(round(at + side), 0) for at in (middle.real, middle.imag) for side in (-reach, reach)
    )
    near, step = gray[top:bottom, left:right], max(round(diameter / _SEARCHED_PUPIL_PX), 1)
    if min(near.shape) < 2 * step:
        return []
    if step > 1:
        near = cv2.resize(near, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_LINEAR)
    widest = max(int(_WIDEST * diameter / step), 6) | 1
    standing = cv2.morphologyEx(near, cv2.MORPH_TOPHAT, np.ones((widest, widest), np.uint8))
    # Skin and lashes have texture, which is faint beside the brightest spot.
    least = max(_CONTRAST, 0.25 * cv2.minMaxLoc(standing)[1])
    mask = cv2.threshold(standing, least, 1, cv2.THRESH_BINARY)[1]
    patches = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        centre = complex(left - 0.5 + step * (x + width / 2), top - 0.5 + step * (y + height / 2))
        if 1 < (size := max(width, height)) <= 1.5 * widest and abs(centre - middle) < reach:
            patches.append((centre, step * (size / 2 + _MARGIN_PX)))
    return sorted(patches, key=lambda patch: abs(patch[0] - middle))
