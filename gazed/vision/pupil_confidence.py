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
# Log odds from a comparison with the pupil that was last seen well.
_FAMILIAR, _RESIZED, _PALE = 3.0, -2.0, -4.0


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
    soft: float  # 1 for a soft look, whose blur flatters the cues above
    coarseness: float  # one over the semi-minor axis in pixels
    too_small: float  # log of the factor by which it is under 6% of the image across


# Printed by `python -m benchmarks.detector_weights`.
WEIGHTS = Cues(
    arc=3.08,
    squareness=3.16,
    roundness=2.86,
    darker_core=-7.8,
    support=6.51,
    no_iris=-5.47,
    clutter=-2.9,
    in_view=3.32,
    soft=-0.34,
    coarseness=-5.38,
    too_small=-3.54,
)
BIAS = -20.62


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
        soft=outline.soft,
        coarseness=1 / ellipse.semi_minor,
        too_small=max(math.log(0.06 / size), 0),
    )


def history_log_odds(outline: Outline, known: Outline) -> float:
    """What an earlier view of the pupil adds to the log odds of this outline."""
    now, then = outline.ellipse, known.ellipse
    paler = (outline.darkest - known.darkest) / (known.contrast + 1)
    # Hardly darker than the iris was: the lashes of a closed eye.
    if paler > 0.8:
        return _PALE
    resized = abs(math.log(now.radius / then.radius))
    if resized > 0.55:
        return _RESIZED
    near = abs(now.centre - then.centre) < 3 * then.semi_major
    return _FAMILIAR if near and resized < 0.35 and paler < 0.35 else 0


def as_good(outline: Outline, judged: Outline) -> bool:
    """Whether so little has changed since an outline was judged that its confidence stands."""
    now, then = outline.ellipse, judged.ellipse
    reshaped = abs(now.radius - then.radius) + abs(now.stretch - then.stretch)
    relit = abs(outline.darkest - judged.darkest) + abs(outline.contrast - judged.contrast)
    return (
        outline.support > judged.support - 0.1
        and reshaped < then.radius / 10
        and relit < judged.contrast / 4
    )
