"""How likely an outline is to be the pupil's. Every candidate is judged here, in one way."""

import json
import math
from importlib.resources import files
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
    size: float  # log of the major axis as a share of the image
    change: float  # how far the last look moved it
    enclosed: float  # the step on its weakest side, against the typical one
    mottle: float  # log of the unevenness inside, against the contrast
    paleness: float  # log of its height above the image's darkest patch, against the contrast
    depth: float  # log of the contrast, against the image's mean height above that patch
    sharpness: float  # the share of the step that is made right at the edge
    still_rising: float  # the rise beyond the step, against the step: an iris is level
    dark_around: float  # the share of the surroundings that is about as dark as the inside
    flanked: float  # the rise on two opposite sides, against that to the face: none in a shadow
    relief: float  # how much of the image is broad shapes: hardly any with the lamp off


# One hidden layer of rectified units, written by `python -m benchmarks.detector_weights`.
_NETWORK = json.loads(files(__package__).joinpath("pupil_weights.json").read_bytes())
_HIDDEN, _BIASES, _OUTPUT = (np.array(_NETWORK[key]) for key in ("hidden", "biases", "output"))


def log_odds(pyramid: Pyramid, outline: Outline) -> float:
    """The log of the odds that the outline is the pupil's, from this image alone."""
    hidden = np.maximum(_HIDDEN.dot(cues(pyramid, outline)) + _BIASES, 0)
    return float(_OUTPUT.dot(hidden) + _NETWORK["bias"])


def cues(pyramid: Pyramid, outline: Outline) -> Cues:
    ellipse, rays = outline.ellipse, outline.rays
    inside = np.sort(rays[:, 2 : _INSIDE + 1 : 2], axis=None)
    level, unevenness = inside.item(inside.size // 2), inside.item(-RAYS) - inside.item(RAYS // 4)
    around = np.sort(rays[:, _OUTSIDE::4], axis=0)
    rim, _, beyond = around[RAYS // 2].tolist()
    contrast = max(rim - level, 0) + 0.5
    black, grey = pyramid.darkest_level, pyramid.mean_level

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
    # Each direction has its brighter ring, and each diameter its darker end.
    flanks = ring.reshape(2, 2, -1).max(axis=0).min(axis=0)
    flank = np.sort(flanks).item(-2)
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
        size=math.log(2 * ellipse.semi_major / math.sqrt(pyramid.width * pyramid.height)),
        change=min(outline.change, 1),
        enclosed=max((around.item(RAYS // 8, 0) - level) / contrast, -1),
        mottle=math.log(min(unevenness / contrast, 3) + 0.05),
        paleness=math.log(min(max(level - black, 0) / contrast, 10) + 0.2),
        depth=math.log(contrast / (grey - black + 1)),
        sharpness=min(median(rises[0]) / contrast, 1),
        still_rising=math.asinh((beyond - rim) / contrast),
        dark_around=np.count_nonzero(ring < level + contrast / 2) / RAYS,
        flanked=min(max((flank - rim) / (max(face - rim, 0) + contrast), -0.5), 1),
        relief=pyramid.relief,
    )


def history_log_odds(outline: Outline, known: Outline, gain: float) -> float:
    """What an earlier view of the pupil adds to the log odds of this outline.

    `gain` is how many times brighter the whole image has become since.
    """
    now, then = outline.ellipse, known.ellipse
    paler = (outline.darkest / max(gain, 1) - known.darkest) / (known.contrast + 1)
    # Hardly darker than the iris was: the lashes of a closed eye.
    if paler > 0.8:
        return _PALE
    resized = abs(math.log(now.radius / then.radius))
    if resized > 0.55:
        return _RESIZED
    near = abs(now.centre - then.centre) < 3 * then.semi_major
    # With the lamp off, noise can have the pupil's place and size, but not its depth.
    as_deep = outline.contrast > known.contrast / 3
    return _FAMILIAR if near and as_deep and resized < 0.35 and paler < 0.35 else 0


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
