"""How likely an outline is to be the pupil's. Every candidate is judged here, in one way."""

import math
import operator
from typing import NamedTuple

import numpy as np

from gazed.vision.pupil_fit import DIRECTIONS, RAYS
from gazed.vision.pupil_image import Pyramid, mean, median, sample
from gazed.vision.pupil_outline import RIM, STEPS, Outline

_INSIDE, _OUTSIDE = RIM - 3, RIM + 3
_NEXT = np.roll(np.eye(RAYS, dtype=np.float32), 1, axis=1)
_ALONG_RIM = (_NEXT - _NEXT.T) * (RAYS / (2 * math.pi * RIM))
# Beyond the iris, in pupil radii: one ring for a wide pupil and one for a narrow one.
_FACE_RINGS = np.concatenate([4 * DIRECTIONS[::2], 8 * DIRECTIONS[1::2]])[None]
_ARC_MEANS = ((np.arange(RAYS) - np.arange(0, RAYS, 2)[:, None]) % RAYS < 20) / 20
# The change of grey level along a ray, right at the ellipse and from well inside to well outside.
_AT_STEP = np.eye(STEPS, dtype=np.float32)
_RISES = _AT_STEP[[RIM + 1, _OUTSIDE]] - _AT_STEP[[RIM - 1, _INSIDE]]


class Cues(NamedTuple):
    """What speaks for or against an outline. None depends on the image's brightness."""

    arc: float  # how well the best 150° of the ellipse follow a step from dark to light
    squareness: float  # how directly brightness rises across the ellipse, all the way round
    roundness: float  # minor over major axis
    darker_core: float  # something darker lies inside, so this may be the iris
    support: float  # the share of rays whose edge lies on the ellipse
    no_iris: float  # the step at the edge against the whole rise to the face: 1 for a spot on skin
    clutter: float  # log of the texture just outside, against the contrast: lashes or noise
    in_view: float  # distance from the image's border, in radii
    coarseness: float  # one over the semi-minor axis in pixels
    too_small: float  # log of the factor by which it is under 6% of the image across


# Printed by `python -m benchmarks.detector_weights`.
WEIGHTS = Cues(
    arc=3.12,
    squareness=3.21,
    roundness=2.91,
    darker_core=-8.0,
    support=6.06,
    no_iris=-5.31,
    clutter=-2.91,
    in_view=3.29,
    coarseness=-5.4,
    too_small=-3.59,
)
BIAS = -20.55


def log_odds(pyramid: Pyramid, outline: Outline) -> float:
    """The log of the odds that the outline is the pupil's, from this image alone."""
    return BIAS + float(sum(map(operator.mul, WEIGHTS, cues(pyramid, outline))))


def cues(pyramid: Pyramid, outline: Outline) -> Cues:
    ellipse, rays = outline.ellipse, outline.rays
    level = median(rays[:, 2 : _INSIDE + 1 : 2])
    contrast = max(median(rays[:, _OUTSIDE]) - level, 0) + 0.5

    rises = np.maximum(_RISES.dot(rays.T), 0)
    across, along = rises[0] * rises[0], _ALONG_RIM.dot(rays[:, RIM])
    squareness = across / (across + along * along + 1e-3)
    step = np.minimum(rises[1], contrast / 2)
    arcs = _ARC_MEANS.dot(squareness * step * outline.agreement)
    darkest = rays.min(axis=0).tolist()
    core = min(darkest[_INSIDE - 1 : RIM - 1]) - min(darkest[: _INSIDE - 1])
    surround = rays[:, _OUTSIDE : _OUTSIDE + 7 : 2]
    image, scale = pyramid.level(ellipse.semi_major / 3)
    ring = sample(image, ellipse.centre * scale + ellipse.semi_major * scale * _FACE_RINGS)
    face = np.sort(ring[0]).item(RAYS * 3 // 4)
    size = 2 * ellipse.semi_major / math.sqrt(pyramid.width * pyramid.height)
    return Cues(
        arc=max(arcs.tolist()) / (contrast / 2),
        squareness=mean(squareness),
        roundness=ellipse.semi_minor / ellipse.semi_major,
        darker_core=min(max(core / contrast, 0), 1),
        support=outline.support,
        no_iris=min(contrast / (max(face - level, 0) + 1), 1),
        clutter=math.log(median(abs(surround[1:] - surround[:-1])) / contrast + 0.03),
        in_view=min(pyramid.margin(ellipse.centre) / ellipse.semi_major, 1.5),
        coarseness=1 / ellipse.semi_minor,
        too_small=max(math.log(0.06 / size), 0),
    )
