"""`auto`: the eye's response to the target, turned round into a polynomial that is quick to run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen
from gazed.mapping.dilation import without_shift
from gazed.mapping.fixations import Fixation, summarise
from gazed.mapping.mapper import Affine, affine
from gazed.mapping.model import Kind, Model, Points, Values
from gazed.mapping.posterior import Posterior
from gazed.mapping.prior import UNKNOWN_TRACKER, Prior
from gazed.mapping.response import Response

_POWERS = np.array([(i, j) for j in range(5) for i in range(5 - j)])
_DEGREES = _POWERS.sum(axis=1)
_LATTICE = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
_STIFFNESS = 10.0
_EDGE = 1.4

# A plain fit may miss by this much, and by this factor more than the Gaussian process does.
_PLAIN_DEG = 0.25
# Targets too few to test a quadratic cannot tell a slight curvature from noise.
_FEW_PLAIN_DEG, _FEW = 0.9, 7
_PLAIN_BONUS = 1.2
_MAX_CONDITION = 20.0


class Surface(Model, frozen=True):
    """A quartic in (p, q), an affine `frame` in which the calibrated area spans about ±1.

    Past ±1.4 only the linear terms go on, so that gaze off the screen never folds back onto it.
    """

    frame: Affine
    x: tuple[float, ...]
    y: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(_POWERS):
            raise ValueError(f"a surface has {len(_POWERS)} coefficients for each axis")

    @property
    def is_plain(self) -> bool:
        return not np.array([self.x, self.y])[:, _DEGREES > 2].any()

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        p0, pu, pv, q0, qu, qv = self.frame
        far_p = p = p0 + pu * u + pv * v
        far_q = q = q0 + qu * u + qv * v
        if not isinstance(p, float):
            p, q = np.clip(p, -_EDGE, _EDGE), np.clip(q, -_EDGE, _EDGE)
        elif not (-_EDGE < p < _EDGE and -_EDGE < q < _EDGE):
            p, q = max(-_EDGE, min(p, _EDGE)), max(-_EDGE, min(q, _EDGE))
        return _quartic(self.x, p, q, far_p, far_q), _quartic(self.y, p, q, far_p, far_q)


UNCHANGED = Surface(
    frame=(0.0, 1.0, 0.0, 0.0, 0.0, 1.0),
    x=tuple(0.5 if (i, j) in ((0, 0), (1, 0)) else 0.0 for i, j in _POWERS.tolist()),
    y=tuple(0.5 if (i, j) in ((0, 0), (0, 1)) else 0.0 for i, j in _POWERS.tolist()),
)
"""For a signal that is gaze already, and spans the screen from -1 to 1."""


def _quartic(
    weights: tuple[float, ...], p: Values, q: Values, far_p: Values, far_q: Values
) -> Values:
    c00, c10, c20, c30, c40, c01, c11, c21, c31, c02, c12, c22, c03, c13, c04 = weights
    in_q = c02 + p * (c12 + p * c22) + q * (c03 + p * c13 + q * c04)
    in_p = p * (c20 + p * (c30 + p * c40)) + q * (c11 + p * (c21 + p * c31))
    return c00 + c10 * far_p + c01 * far_q + p * in_p + q * q * in_q


def invert(response: Response, screen: Screen, targets: Floats) -> Surface:
    """The least-squares inverse over the targets' bounding box; stiffer for a noisier signal."""
    lattice = targets.min(axis=0) + _LATTICE * np.ptp(targets, axis=0)
    signals, spots = response.scatter(screen, lattice)
    frame, terms = _terms(signals, spots)
    blur = float(((np.array(response.doubt)[:, None] * frame[1:]) ** 2).sum())
    ridge = np.diag(1e-9 + np.where(_DEGREES > 1, _STIFFNESS * blur, 0.0))
    weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ spots)
    return _surface(frame, np.asarray(weights, float))


class AutoFit(NamedTuple):
    """`held_out` is the gaze for each fixation, by the response that the other groups give.

    `drift_deg` is how far the signal moved between the first fixation and the last.
    """

    surface: Surface
    response: Response
    held_out: Floats
    drift_deg: float


def fit_fixations(
    fixations: Sequence[Fixation], groups: NDArray[np.intp], screen: Screen, prior: Prior
) -> AutoFit:
    """The map that these fixations give, and how well it does on each that is held out."""
    targets = np.array([fixation.target for fixation in fixations])
    posterior = Posterior(fixations, len(fixations), screen, prior)
    response = posterior.coming()
    surface = invert(response, screen, targets)
    held_out = surface.predict(response.expect(screen, targets) + posterior.held_out(groups))
    at_first = surface.predict(posterior.response(0).expect(screen, targets))
    at_last = surface.predict(posterior.response(-1).expect(screen, targets))
    drift_deg = float(error_deg(screen, at_first, at_last).mean())
    if not any(fixation.moving for fixation in fixations):
        reached_deg = float(np.sqrt(np.mean(error_deg(screen, held_out, targets) ** 2)))
        bound_deg = min(_PLAIN_BONUS * reached_deg, plain_deg(len(np.unique(groups))))
        signals = np.array([without_shift(each, response.pupil).eye for each in fixations])
        surface = _plain(signals, targets, screen, bound_deg) or surface
    return AutoFit(surface, response, held_out, drift_deg)


def plain_deg(places: int) -> float:
    """By how much a plain fit may miss, once fixations at so many places are known."""
    return _FEW_PLAIN_DEG if places <= _FEW else _PLAIN_DEG


def _plain(signals: Floats, targets: Floats, screen: Screen, bound_deg: float) -> Surface | None:
    """A least-squares plane or quadratic, if its standard error is under the bound.

    There is then nothing left for drift and higher terms to explain, and they only add variance.
    """
    frame, terms = _terms(signals, targets)
    best, distinct = None, np.unique(targets, axis=0)
    for degree in (1, 2):
        used = degree >= _DEGREES
        if len(distinct) < used.sum() + 2 or np.linalg.cond(terms[:, used]) > _MAX_CONDITION:
            break
        weights = np.linalg.lstsq(terms * used, targets, rcond=None)[0]
        misses_deg = error_deg(screen, terms @ weights, targets)
        standard_deg = float(np.sqrt((misses_deg**2).sum() / (len(targets) - used.sum())))
        if standard_deg < bound_deg:
            best, bound_deg = _surface(frame, weights), standard_deg
    return best


def _terms(signals: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The frame (3, 2) that puts the targets' signals near ±1, and a surface's terms in it."""
    low, span = targets.min(axis=0), np.maximum(np.ptp(targets, axis=0), 1e-9)
    design = np.column_stack([np.ones(len(signals)), signals])
    middle = design.mean(axis=0) * (0, 1, 1)
    frame = np.linalg.lstsq(design - middle, 2 * (targets - low) / span - 1, rcond=None)[0]
    frame[0] -= middle @ frame
    far = design @ frame
    p, q = (np.vander(side, 5, increasing=True) for side in np.clip(far, -_EDGE, _EDGE).T)
    terms = p[:, _POWERS[:, 0]] * q[:, _POWERS[:, 1]]
    terms[:, _DEGREES == 1] = far
    return frame, terms


def _surface(frame: Floats, weights: Floats) -> Surface:
    return Surface(affine(frame), *map(tuple, weights.T.tolist()))


def _fit(points: Points) -> Surface:
    return fit_fixations(*summarise(points), points.screen, UNKNOWN_TRACKER).surface


KIND = Kind(Surface, _fit)
