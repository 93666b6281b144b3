"""Support vector regression with the RBF kernel, C and gamma of Kasprowski et al. (2014)."""

from typing import Any

import numpy as np

from gazed.mapping.condense import condense
from gazed.mapping.model import Kind, Points
from gazed.mapping.radial import Radial

C = 10.0
GAMMA = 8.0
# The paper gives neither the spread of its inputs nor epsilon, which is in screen fractions here.
# `python -m benchmarks.mappers` measures the alternatives.
SPREAD = 0.03
EPSILON = 0.005


def train(points: Points, spread: float = SPREAD, epsilon: float = EPSILON) -> list[Any]:
    """scikit-learn's regressors for x and y. Scaling gamma is the same as scaling the inputs."""
    from sklearn.svm import SVR

    eye, target = condense(points, per_target=5, most=150)
    return [SVR(C=C, gamma=GAMMA * spread**2, epsilon=epsilon).fit(eye, axis) for axis in target.T]


def export(regressors: list[Any]) -> Radial:
    # The axes share most of their support vectors, so each is stored and evaluated once.
    count = regressors[0].shape_fit_[0]
    plane, centres, heights = np.zeros((3, 2)), np.zeros((count, 2)), np.zeros((count, 2))
    for axis, regressor in enumerate(regressors):
        plane[0, axis] = regressor.intercept_[0]
        centres[regressor.support_] = regressor.support_vectors_
        heights[regressor.support_, axis] = regressor.dual_coef_[0]
    return Radial.of(regressors[0].gamma, plane, centres, heights)


KIND = Kind(Radial, lambda points: export(train(points)))
