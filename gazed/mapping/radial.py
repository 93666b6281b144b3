"""The two kinds whose fit is a plane plus Gaussian bumps: `svr` and `gaussian-process`."""

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.mapper import Affine, affine
from gazed.mapping.model import Kind, Model, Points, Values, condense

MAX_BUMPS = 2000
MAX_GAMMA = 100
_CHUNK_ROWS = 1000

# Those of Kasprowski et al. (2014), who give neither the spread of their inputs nor epsilon, which
# is in screen fractions here. `python -m benchmarks.mappers` measures the alternatives.
SVR_C, SVR_GAMMA = 10.0, 8.0
SVR_SPREAD = 0.03
SVR_EPSILON = 0.005

# In spreads of the eye's signal. A dozen targets say too little about it: fitting it gains nothing.
LENGTH_SCALE = 2.0


class Radial(Model, frozen=True, dict=True):
    """plane · (1, u, v) + Σ height × exp(−gamma × |(u, v) − centre|²), for x and for y."""

    gamma: float
    plane: Affine
    bumps: tuple[tuple[float, float, float, float], ...]
    """The centre in u and v, and the height in x and y."""

    def __post_init__(self) -> None:
        if not 0 < self.gamma <= MAX_GAMMA or len(self.bumps) > MAX_BUMPS:
            raise ValueError(f"gamma is from 0 to {MAX_GAMMA}, and bumps number up to {MAX_BUMPS}")

    @classmethod
    def of(cls, gamma: float, plane: Floats, centres: Floats, heights: Floats) -> Self:
        """From arrays of shape (3, 2), (n, 2) and (n, 2)."""
        bumps = np.hstack([centres, heights])[heights.any(axis=1)]
        return cls(gamma, affine(plane), tuple(map(tuple, bumps.tolist())))

    @cached_property
    def _matrices(self) -> tuple[Floats, Floats]:
        """With the square multiplied out, every exponent comes from one matrix product."""
        u, v, x, y = np.reshape(self.bumps, (-1, 4)).T
        exponents = np.column_stack([2 * u, 2 * v, -np.ones_like(u), -u * u - v * v])
        return self.gamma * exponents, np.array([x, y])

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        if isinstance(u, np.ndarray):
            terms = np.array([u, v, u * u + v * v, np.ones_like(u)])
            chunks = np.array_split(terms, 1 + len(u) // _CHUNK_ROWS, axis=1)
            x, y = np.hstack([self._bumps(chunk) for chunk in chunks])
        else:
            x, y = self._bumps((u, v, u * u + v * v, 1.0)).tolist()
        a, au, av, b, bu, bv = self.plane
        return x + a + au * u + av * v, y + b + bu * u + bv * v

    def _bumps(self, terms: Floats | tuple[float, ...]) -> Floats:
        exponents, heights = self._matrices
        total: Floats = heights.dot(np.exp(exponents.dot(terms)))
        return total


def train_svr(
    points: Points, spread: float = SVR_SPREAD, epsilon: float = SVR_EPSILON
) -> list[Any]:
    """scikit-learn's regressors for x and y. Scaling gamma is the same as scaling the inputs."""
    from sklearn import svm

    eye, target = condense(points, per_target=5, most=150)
    return [
        svm.SVR(C=SVR_C, gamma=SVR_GAMMA * spread**2, epsilon=epsilon).fit(eye, axis)
        for axis in target.T
    ]


def export_svr(regressors: list[Any]) -> Radial:
    """Both axes as one model. They share most support vectors, so each is evaluated once."""
    count = regressors[0].shape_fit_[0]
    plane = np.zeros((3, 2))
    centres, heights = np.zeros((2, count, 2))
    for axis, regressor in enumerate(regressors):
        plane[0, axis] = regressor.intercept_[0]
        centres[regressor.support_] = regressor.support_vectors_
        heights[regressor.support_, axis] = regressor.dual_coef_[0]
    return Radial.of(regressors[0].gamma, plane, centres, heights)


def train_process(points: Points) -> Any:
    """scikit-learn's regressor, of the target's offset from the middle of the screen."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

    # One point a target: its samples share one error, which the kernel would take for signal.
    eye, target = condense(points, per_target=1, most=80)
    bend = ConstantKernel(0.03, (1e-6, 10)) * RBF(LENGTH_SCALE, "fixed")
    kernel = bend + WhiteKernel(1e-3, (1e-7, 0.1)) + DotProduct(1, "fixed")
    # A variance at its bound only means a tracker that is linear, or free of noise.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianProcessRegressor(kernel).fit(eye, target - 0.5)


def export_process(process: Any) -> Radial:
    """The process's mean: a plane, bent as far as the targets support."""
    centres, weights = process.X_train_, process.alpha_
    plane = np.vstack([0.5 + weights.sum(axis=0), centres.T @ weights])
    variance = process.kernel_.get_params()["k1__k1__k1__constant_value"]
    return Radial.of(0.5 / LENGTH_SCALE**2, plane, centres, variance * weights)


SVR = Kind(Radial, lambda points: export_svr(train_svr(points)))
GAUSSIAN_PROCESS = Kind(Radial, lambda points: export_process(train_process(points)), folds=15)
