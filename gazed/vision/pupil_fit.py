"""Fit an ellipse to one edge point on each ray, many of which may be on a lid, a lash or a glint.

With z a point, the ellipse is |z|² = Re(conj(s) z²) + Re(conj(l) z) + f, which is linear in the
five real coefficients of s, l and f. A circle has s = 0.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gazed.vision.pupil_image import Array, Ellipse, circle, mean, median

RAYS = 48
DIRECTIONS = circle(RAYS)

_TOLERANCE = 0.05  # how far an edge point may lie from the ellipse, in radii
_FIRST_TOLERANCE = 0.13  # and from the circle that the fit starts with
# The five terms of the equation and its left side: a function of direction times a power of |z|.
_TERMS = np.array(
    [
        *((DIRECTIONS**2).real, (DIRECTIONS**2).imag),
        *(DIRECTIONS.real, DIRECTIONS.imag),
        *np.ones((2, RAYS)),
    ]
)
_POWERS = np.array([2, 2, 1, 1, 0, 2])
# A short arc does not determine an ellipse, so every fit leans a little towards a circle.
_RIDGE = np.diag([0.15, 0.15, 1e-6, 1e-6, 1e-6])
# Sets of rays, of which some should avoid whatever hides the edge: one arc, two or three.
_ARCS = np.array(
    [
        (np.arange(RAYS) - start) % period < length
        for length, period in ((18, RAYS), (30, RAYS), (9, RAYS // 2), (6, RAYS // 3))
        for start in range(0, period, 4)
    ],
    float,
)


class EdgeFit(NamedTuple):
    ellipse: Ellipse | None
    agreement: Array  # for each ray, from 0 to 1
    support: float  # its mean


def fit_ellipse(distances: Array, weights: Array, enough: float) -> EdgeFit:
    """Start from a circle. Unless a share `enough` of the rays then agrees, try every arc too."""
    terms = _TERMS * np.array([_TERMS[4], distances, distances * distances]).take(_POWERS, axis=0)
    weighted = terms[:5] * weights
    radius = median(distances)

    def solve(chosen: Array) -> Array:
        normal = (weighted * chosen).dot(terms.T)
        solution: Array = cv2.solve(normal[:, :5] + _RIDGE, normal[:, 5:])[1]
        return solution[:, 0]

    def agreement_with(conics: Array, radius_squared: Array | float) -> Array:
        return _bell(conics.dot(terms[:5]) - terms[5], 2 * _TOLERANCE * radius_squared)

    conic = solve(_bell(distances - radius, _FIRST_TOLERANCE * radius))
    agreement = agreement_with(conic, radius**2)
    if (support := mean(agreement)) < enough:
        normals = _ARCS.dot((weighted[:, None] * terms).reshape(-1, RAYS).T).reshape(-1, 5, 6)
        conics = np.linalg.solve(normals[..., :5] + _RIDGE, normals[..., 5:])[..., 0]
        conics = np.concatenate([conics, conic[None]])
        squares = conics.T**2
        radii_squared = np.maximum(conics[:, 4] + (squares[2] + squares[3]) / 4, 1e-3)
        votes = agreement_with(conics, radii_squared[:, None])
        best = (votes.dot(weights) * (1 - squares[0] - squares[1])).argmax()
        agreement = agreement_with(solve(votes[best]), radii_squared[best])
        support = mean(agreement)
    return EdgeFit(_ellipse_of(solve(agreement)), agreement, support)


def _bell(misses: Array, width: Array | float) -> Array:
    # Arithmetic is many times slower on the subnormal numbers that far misses would give.
    return np.asarray(np.exp(np.maximum(misses * misses * (-0.5 / width**2), -30)))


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
