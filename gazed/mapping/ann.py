"""The network of Kasprowski et al. (2014): two inputs, ten sigmoid units, two outputs.

It is trained by L-BFGS, where the paper uses back-propagation.
"""

import math
import warnings
from typing import Any

import numpy as np

from gazed.mapping.model import Kind, Model, Points, Values, condense

UNITS = 10
# Weight decay per point takes the place of the paper's early stop, whose units it does not give.
DECAY = 3e-4
ITERATIONS = 200
TARGET_SPREAD = 0.3


class Network(Model, frozen=True):
    """offset + Σ output × sigmoid(weights · (u, v) + bias), for x and for y."""

    offset: tuple[float, float]
    units: tuple[tuple[float, float, float, float, float], ...]
    """The weights of u and v, the bias, and the output in x and y."""

    def __post_init__(self) -> None:
        if len(self.units) != UNITS:
            raise ValueError(f"the network has {UNITS} units")

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        tanh: Any = np.tanh if isinstance(u, np.ndarray) else math.tanh
        x: Any
        y: Any
        x, y = self.offset
        for weight_u, weight_v, bias, output_x, output_y in self.units:
            # The sigmoid, in a form that cannot overflow.
            active = 0.5 + 0.5 * tanh(0.5 * (weight_u * u + weight_v * v + bias))
            x, y = x + output_x * active, y + output_y * active
        return x, y


def train(points: Points) -> Any:
    """scikit-learn's network, of the target's offset from the middle in `TARGET_SPREAD`s."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    eye, target = condense(points, per_target=5, most=150)
    network = MLPRegressor(
        hidden_layer_sizes=(UNITS,),
        activation="logistic",
        solver="lbfgs",
        alpha=DECAY * len(eye),
        max_iter=ITERATIONS,
        tol=1e-6,
        random_state=points.seed % 2**32,
    )
    # The iterations are a budget; whether they were enough is for cross-validation to say.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(eye, (target - 0.5) / TARGET_SPREAD)


def export(network: Any) -> Network:
    """The trained network as plain numbers, with its output in screen fractions."""
    weights, output = network.coefs_
    bias, offset = network.intercepts_
    units = np.column_stack([weights.T, bias, TARGET_SPREAD * output])
    return Network(
        tuple((0.5 + TARGET_SPREAD * offset).tolist()), tuple(map(tuple, units.tolist()))
    )


KIND = Kind(Network, lambda points: export(train(points)), folds=13)
