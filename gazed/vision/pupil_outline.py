"""From a rough guess to a sub-pixel ellipse, by fitting arcs of the edge around it.

The image is warped so that the guess becomes a circle of fixed size. Every length below is
therefore relative to the pupil, and neither the settings nor the cost depend on the camera.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gazed.vision.pupil_image import Array, Ellipse, Pyramid, circle, sample

RAYS = 48
RIM = 12  # the guess's radius, in pixels of the patch and in steps along a ray
_STEPS = np.arange(27)
_PATCH_CENTRE = 28
_PATCH_SIZE = (2 * _PATCH_CENTRE + 1,) * 2
_DIRECTIONS = circle(RAYS)
_RAY_POINTS = (np.outer(_DIRECTIONS, _STEPS) + _PATCH_CENTRE * (1 + 1j)).astype(np.complex64)

_GLINT = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_SLOPE = np.array([[-0.5, 0, 0.5]], np.float32)
_RAY_STARTS = np.arange(RAYS) * len(_STEPS)
_AROUND_PEAK = np.arange(-1, 3)
_TOLERANCE = 0.05  # how far an edge point may lie from the ellipse, in radii
_SETTLED = 0.08  # a fit that changes the guess by less, in radii, is final


def _reach(spread: float) -> Array:
    """A preference along the ray for edges near the guess; `spread` is in log radius."""
    preference = np.exp(-0.5 * (np.log(np.maximum(_STEPS, 1) / RIM) / spread) ** 2)
    preference[:2] = preference[-2:] = -1e-9
    return np.asarray(preference, np.float32)


def _arcs() -> Array:
    """Sets of rays to fit on their own, so that some set avoids whatever hides the edge."""
    rays = np.arange(RAYS)
    return np.array(
        [
            (rays - start) % period < length
            for length, period in ((18, RAYS), (30, RAYS), (9, RAYS // 2), (6, RAYS // 3))
            for start in range(0, period, 4)
        ]
        + [rays >= 0],
        float,
    )


_FAR, _NEAR = _reach(0.8), _reach(0.3)
_ARCS = _arcs()
# A conic is r² = s·z² + l·z + f, in the five coefficients of these terms; the sixth term is r².
_TERMS = np.array(
    [
        *((_DIRECTIONS**2).real, (_DIRECTIONS**2).imag),
        *(_DIRECTIONS.real, _DIRECTIONS.imag),
        *np.ones((2, RAYS)),
    ]
)
_POWERS = np.array([2, 2, 1, 1, 0, 2])
# A short arc does not determine an ellipse, so the fit leans towards the shape of the guess.
_KEEP_SHAPE = np.diag([0.01, 0.01, 1e-7, 1e-7, 1e-7])


class Outline(NamedTuple):
    """A fitted ellipse and the evidence for it. Arrays have a row for each ray."""

    ellipse: Ellipse
    rays: Array  # grey levels outwards, smoothed and without glints
    slopes: Array
    agreement: Array  # from 0 to 1: whether the ray's edge lies on the ellipse
    change: float  # from the guess, in radii


def trace(pyramid: Pyramid, guess: Ellipse, blur: float, *, rough: bool) -> Outline | None:
    """Fit the edge near `guess`, or None if that gives no plausible ellipse.

    `blur` is in twelfths of the radius. A `rough` guess may be wrong in size by a factor of two.
    """
    outline = None
    for reach in (_FAR, _NEAR, _NEAR) if rough else (_NEAR, _NEAR, _NEAR):
        outline = _refit(pyramid, guess, blur, reach)
        if outline is None or (reach is _NEAR and outline.change < _SETTLED):
            break
        guess = outline.ellipse
    return outline


def _refit(pyramid: Pyramid, guess: Ellipse, blur: float, reach: Array) -> Outline | None:
    patch = _warp(pyramid, guess)
    without_glints = cv2.morphologyEx(patch, cv2.MORPH_OPEN, _GLINT).astype(np.float32)
    rays = sample(cv2.GaussianBlur(without_glints, (0, 0), blur), _RAY_POINTS)
    slopes = cv2.filter2D(rays, -1, _SLOPE)
    conic, agreement = _fit_conic(*_edge(rays, slopes, reach))
    local = _ellipse_of(conic)
    if local is None:
        return None
    ellipse = guess.place(local)
    widest = min(pyramid.width, pyramid.height) / 2
    if pyramid.margin(ellipse.centre) < 0:
        return None
    if not max(1.5, ellipse.semi_major / 4) < ellipse.semi_minor < widest:
        return None
    change = abs(local.centre) + abs(local.radius - 1) + abs(local.stretch)
    return Outline(ellipse, rays, slopes, agreement, change)


def _warp(pyramid: Pyramid, guess: Ellipse) -> Array:
    image, scale = pyramid.level(guess.radius / RIM)
    right = (guess.radius + guess.stretch) * scale / RIM
    down = (guess.radius - guess.stretch) * scale / RIM * 1j
    corner = guess.centre * scale - _PATCH_CENTRE * (right + down)
    matrix = np.array([[right.real, down.real, corner.real], [right.imag, down.imag, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, _PATCH_SIZE, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _edge(rays: Array, slopes: Array, reach: Array) -> tuple[Array, Array]:
    """The distance to the pupil's edge along each ray, in radii, and a weight for each."""
    darkest = float(rays[:, :8].min())
    contrast = max(float(rays[:, 18].sum()) / RAYS - darkest, 0)
    # Dividing by the height above the darkest level favours the step out of the pupil over the
    # steeper steps out of the iris and into a glint.
    rising = np.maximum(slopes, 1e-4)
    strength = rising / (np.maximum(rays - darkest, 0) + (0.07 * contrast + 1))
    steps = (strength * reach).argmax(axis=1)
    peaks = _RAY_STARTS + steps
    # That peak lies a little inside the true edge, so the window around it leans outwards.
    mass = rising.take(peaks[:, None] + _AROUND_PEAK) ** 2
    weights = np.sqrt(strength.take(peaks))
    return (steps + mass @ _AROUND_PEAK / mass.sum(axis=1)) / RIM, weights / weights.sum()


def _fit_conic(distances: Array, weights: Array) -> tuple[Array, Array]:
    """Fit every arc at once, take the one that most rays agree with, and refit to those rays."""
    terms = _TERMS * np.array([np.ones(RAYS), distances, distances**2])[_POWERS]
    products = (terms[:5, None] * (terms * weights)).reshape(-1, RAYS).T
    ridge = _KEEP_SHAPE * float(weights @ distances) ** 4

    def solve(chosen: Array) -> Array:
        normal = (chosen @ products).reshape(-1, 5, 6)
        return np.linalg.solve(normal[..., :5] + ridge, normal[..., 5:])[..., 0]

    def agreement(conics: Array, radius_squared: Array) -> Array:
        misses = (conics @ terms[:5] - terms[5]) / (2 * _TOLERANCE * radius_squared)
        return np.asarray(np.exp(-0.5 * misses**2))

    conics = solve(_ARCS)
    squares = conics**2
    radius_squared = np.maximum(conics[:, 4] + (squares[:, 2] + squares[:, 3]) / 4, 1e-3)
    votes = agreement(conics, radius_squared[:, None])
    best = (votes @ weights * (1 - squares[:, 0] - squares[:, 1])).argmax()
    agreed = votes[best]
    for _ in range(2):
        conic = solve(agreed)[0]
        agreed = agreement(conic, radius_squared[best])
    return conic, agreed


def _ellipse_of(conic: Array) -> Ellipse | None:
    s_real, s_imag, l_real, l_imag, constant = conic.tolist()
    square, linear = complex(s_real, s_imag), complex(l_real, l_imag)
    oblong = abs(square)
    if oblong > 0.95:
        return None
    centre = (linear + square * linear.conjugate()) / (2 * (1 - oblong**2))
    size = constant + (linear.conjugate() * centre).real / 2
    if size < 0.01:
        return None
    major, minor = math.sqrt(size / (1 - oblong)), math.sqrt(size / (1 + oblong))
    return Ellipse(centre, (major + minor) / 2, (major - minor) / 2 * square / (oblong or 1))
