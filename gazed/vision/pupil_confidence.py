"""How likely an outline is to be the pupil's. Every candidate is judged here, in one way."""

import math
from typing import NamedTuple

import numpy as np

from gazed.vision.pupil_image import Array, Pyramid, circle, sample
from gazed.vision.pupil_outline import RAYS, RIM, Outline

_INSIDE, _OUTSIDE = RIM - 3, RIM + 3
_INDICES = np.arange(RAYS)
_RAY_SPACING = 2 * math.pi * RIM / RAYS
_ALONG_RIM = (np.roll(np.eye(RAYS), 1, 1) - np.roll(np.eye(RAYS), -1, 1)) / (2 * _RAY_SPACING)
_ARC_MEANS = ((_INDICES - _INDICES[:, None]) % RAYS < 20) / 20
_FACE_RING = 5 * circle(RAYS)[None]


class Cues(NamedTuple):
    """What speaks for or against an outline. None depends on the image's brightness."""

    arc: float  # how well the best 150° of the ellipse follow a step from dark to light
    squareness: float  # how directly brightness rises across the ellipse, all the way round
    roundness: float  # minor over major axis
    darker_core: float  # something darker lies inside, so this may be the iris
    depth: float  # how much darker than the face, as a share of the image's range
    clutter: float  # log of the texture just outside, against the contrast: lashes or noise
    in_view: float  # distance from the image's border, in radii
    coarseness: float  # one over the semi-minor axis in pixels
    too_small: float  # log of the factor by which it is under 6% of the image across
    too_large: float  # the same, over 24%


# Printed by `python -m benchmarks.detector_weights`.
WEIGHTS = Cues(
    arc=8.47,
    squareness=9.14,
    roundness=3.42,
    darker_core=-10.89,
    depth=1.88,
    clutter=-2.19,
    in_view=3.91,
    coarseness=-2.53,
    too_small=-2.46,
    too_large=-1.21,
)
BIAS = -28.36


def log_odds(pyramid: Pyramid, outline: Outline) -> float:
    """The log of the odds that the outline is the pupil's, from this image alone."""
    return BIAS + sum(w * cue for w, cue in zip(WEIGHTS, cues(pyramid, outline), strict=True))


def cues(pyramid: Pyramid, outline: Outline) -> Cues:
    ellipse, rays = outline.ellipse, outline.rays
    level = _median(rays[:, 2 : _INSIDE + 1])
    contrast = max(_median(rays[:, _OUTSIDE]) - level, 0) + 0.5

    across, along = outline.slopes[:, RIM], _ALONG_RIM @ rays[:, RIM]
    squareness = np.maximum(across, 0) ** 2 / (across**2 + along**2 + 1e-3)
    step = ((rays[:, _OUTSIDE] - rays[:, _INSIDE]) * (2 / contrast)).clip(0, 1)
    core = rays[:, _INSIDE - 1 : RIM - 1].min() - rays[:, : _INSIDE - 1].min()
    surround = rays[:, _OUTSIDE : _OUTSIDE + 7]

    image, scale = pyramid.level(ellipse.semi_major / 3)
    face = _median(sample(image, (ellipse.centre + ellipse.semi_major * _FACE_RING) * scale))
    size = 2 * ellipse.semi_major / math.sqrt(pyramid.width * pyramid.height)
    return Cues(
        arc=float((_ARC_MEANS @ (outline.agreement * squareness * step)).max()),
        squareness=float(squareness.sum()) / RAYS,
        roundness=ellipse.semi_minor / ellipse.semi_major,
        darker_core=min(max(float(core) / contrast, 0), 1),
        depth=min(max((face - level) / pyramid.grey_range, 0), 0.6),
        clutter=math.log(_median(np.abs(surround[1:] - surround[:-1])) / contrast + 0.03),
        in_view=min(pyramid.margin(ellipse.centre) / ellipse.semi_major, 1.5),
        coarseness=1 / ellipse.semi_minor,
        too_small=max(math.log(0.06 / size), 0),
        too_large=max(math.log(size / 0.24), 0),
    )


def _median(values: Array) -> float:
    """The upper median, at a tenth of the cost of `np.median` on so few values."""
    return float(np.sort(values, axis=None)[values.size // 2])
