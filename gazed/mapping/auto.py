"""`auto`: the eye's response to the target, turned round into a polynomial that is quick to run."""

import numpy as np

from gazed.angles import Floats
from gazed.mapping.fixations import summarise
from gazed.mapping.mapper import Affine
from gazed.mapping.model import Kind, Model, Points, Values
from gazed.mapping.prior import UNKNOWN_TRACKER
from gazed.mapping.response import Posterior, Response
from gazed.screen import Screen

_POWERS = np.array([(i, j) for j in range(5) for i in range(5 - j)])
_IS_CURVED = _POWERS.sum(axis=1) > 1
_LATTICE = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
_BLUR = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]) * np.sqrt(2)
_STIFFNESS = 10.0
_EDGE = 1.4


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

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        p0, pu, pv, q0, qu, qv = self.frame
        far_p = p = p0 + pu * u + pv * v
        far_q = q = q0 + qu * u + qv * v
        if not isinstance(p, float):
            p, q = np.clip(p, -_EDGE, _EDGE), np.clip(q, -_EDGE, _EDGE)
        elif not (-_EDGE < p < _EDGE and -_EDGE < q < _EDGE):
            p, q = max(-_EDGE, min(p, _EDGE)), max(-_EDGE, min(q, _EDGE))
        return _quartic(self.x, p, q, far_p, far_q), _quartic(self.y, p, q, far_p, far_q)


def _quartic(
    weights: tuple[float, ...], p: Values, q: Values, far_p: Values, far_q: Values
) -> Values:
    c00, c10, c20, c30, c40, c01, c11, c21, c31, c02, c12, c22, c03, c13, c04 = weights
    in_q = c02 + p * (c12 + p * c22) + q * (c03 + p * c13 + q * c04)
    in_p = p * (c20 + p * (c30 + p * c40)) + q * (c11 + p * (c21 + p * c31))
    return c00 + c10 * far_p + c01 * far_q + p * in_p + q * q * in_q


def invert(response: Response, screen: Screen, targets: Floats) -> Surface:
    """The least-squares inverse over the area of the targets, given the signal's own doubt.

    The doubt draws gaze towards the middle where the signal says little, instead of amplifying
    noise, and is negligible on a good tracker.
    """
    spots = targets.min(axis=0) + _LATTICE * np.ptp(targets, axis=0)
    signal = response.expect(screen, spots) + (_BLUR * response.doubt)[:, None]
    design = np.column_stack([np.ones(len(_BLUR) * len(spots)), signal.reshape(-1, 2)])
    square = np.tile(2 * _LATTICE - 1, (len(_BLUR), 1))
    middle = design.mean(axis=0) * (0, 1, 1)
    frame = np.linalg.lstsq(design - middle, square, rcond=None)[0]
    frame[0] -= middle @ frame

    far = design @ frame
    p, q = (np.vander(side, 5, increasing=True) for side in np.clip(far, -_EDGE, _EDGE).T)
    terms = p[:, _POWERS[:, 0]] * q[:, _POWERS[:, 1]]
    terms[:, _POWERS.sum(axis=1) == 1] = far
    blur = float(((np.array(response.doubt)[:, None] * frame[1:]) ** 2).sum())
    ridge = np.diag(1e-9 + _STIFFNESS * blur * _IS_CURVED)
    weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ np.tile(spots, (len(_BLUR), 1)))
    return Surface(tuple(frame.T.ravel().tolist()), *map(tuple, weights.T.tolist()))


def fit(points: Points) -> Surface:
    fixations, _ = summarise(points)
    posterior = Posterior(fixations, len(fixations), points.screen, UNKNOWN_TRACKER)
    return invert(posterior.response(), points.screen, points.target)


KIND = Kind(Surface, fit)
