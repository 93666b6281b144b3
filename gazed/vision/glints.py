"""Find the small bright spots around a pupil: the lamps' reflections, and their look-alikes.

Which spot is which lamp is not decided here, but by what a calibration has learnt
(`mapping/lamps.py`). So a recording holds every spot, and a refit can decide afresh.
"""

import cv2
import numpy as np

from gazed.samples import GLINTS_PER_EYE
from gazed.vision.pupil import Pupil
from gazed.vision.pupil_image import Array, circle, sample

# In pupil diameters: how far a reflection can be from the pupil's centre, and how wide.
_REACH, _WIDEST = 1.8, 0.45
_LEAST_REACH_PX = 24
_SEARCHED_PUPIL_PX = 36  # a larger pupil is searched in a smaller image
_CONTRAST = 28  # grey levels above the surround
_EXAMINED = GLINTS_PER_EYE + 4
_EDGE = 0.3  # the share of a spot's contrast at which it ends

_SQUARE = np.add.outer(np.linspace(-1, 1, 13), 1j * np.linspace(-1, 1, 13))
_DISC = _SQUARE[abs(_SQUARE) <= 1]
_RING = 16
_POINTS = np.append(_DISC, 1.1 * circle(_RING)).astype(np.complex64)
_MOMENTS = np.column_stack([np.ones(len(_DISC)), _DISC.real, _DISC.imag]).astype(np.float32)


def find_glints(gray: Array, pupil: Pupil) -> list[complex]:
    """The centres, as x + iy in pixels, of up to `GLINTS_PER_EYE` spots, nearest first."""
    boxes = _bright_boxes(gray, pupil)[:_EXAMINED]
    if not boxes:
        return []
    centres, radii = np.array(boxes, np.complex64).T[:, :, None]
    levels = sample(gray, centres + radii * _POINTS).astype(np.float32)
    disc, ring = levels[:, :-_RING], np.sort(levels[:, -_RING:])
    # By the bright side of the surround, so that the pupil's edge does not pull the centre.
    surround = ring[:, -3:-2]
    contrast = disc.max(axis=1, keepdims=True) - surround
    moments = np.maximum(disc - (surround + _EDGE * contrast), 0) @ _MOMENTS
    found: list[complex] = []
    for (centre, radius), (mass, x, y), (above,) in zip(
        boxes, moments.tolist(), contrast.tolist(), strict=True
    ):
        if above >= _CONTRAST:
            spot = centre + radius * complex(x, y) / mass
            if all(abs(spot - other) > radius for other in found):
                found.append(spot)
    return found[:GLINTS_PER_EYE]


def _bright_boxes(gray: Array, pupil: Pupil) -> list[tuple[complex, float]]:
    """The centre and a generous radius of everything small that stands out, nearest first."""
    reach, middle = max(_REACH * pupil.major, _LEAST_REACH_PX), complex(pupil.x, pupil.y)
    left, top = max(round(pupil.x - reach), 0), max(round(pupil.y - reach), 0)
    near = gray[top : max(round(pupil.y + reach), 0), left : max(round(pupil.x + reach), 0)]
    step = max(round(pupil.major / _SEARCHED_PUPIL_PX), 1)
    if min(near.shape) < 2 * step:
        return []
    if step > 1:
        near = cv2.resize(near, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_LINEAR)
    widest = max(int(_WIDEST * pupil.major / step), 6) | 1
    standing = cv2.morphologyEx(near, cv2.MORPH_TOPHAT, np.ones((widest, widest), np.uint8))
    # Skin and lashes have texture, which is faint beside the brightest spot.
    least = max(_CONTRAST, 0.25 * cv2.minMaxLoc(standing)[1])
    mask = cv2.threshold(standing, least, 1, cv2.THRESH_BINARY)[1]
    boxes = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        centre = complex(left - 0.5 + step * (x + width / 2), top - 0.5 + step * (y + height / 2))
        if 1 < (size := max(width, height)) <= 1.5 * widest and abs(centre - middle) < reach:
            boxes.append((centre, step * (size / 2 + 1.5)))
    return sorted(boxes, key=lambda box: abs(box[0] - middle))
