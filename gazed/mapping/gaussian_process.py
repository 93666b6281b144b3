"""The mean of a Gaussian process: a plane, bent as far as the targets support."""

import warnings
from typing import Any

import numpy as np

from gazed.mapping.condense import condense
from gazed.mapping.model import Kind, Points
from gazed.mapping.radial import Radial

# In spreads of the eye's signal. A dozen targets say too little about it: fitting it gains nothing.
LENGTH_SCALE = 2.0


def train(points: Points) -> Any:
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


def export(process: Any) -> Radial:
    centres, weights = process.X_train_, process.alpha_
    plane = np.vstack([0.5 + weights.sum(axis=0), centres.T @ weights])
    variance = process.kernel_.get_params()["k1__k1__k1__constant_value"]
    return Radial.of(0.5 / LENGTH_SCALE**2, plane, centres, variance * weights)


KIND = Kind(Radial, lambda points: export(train(points)), folds=15)
