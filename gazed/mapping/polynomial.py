"""The least-squares polynomials of Kasprowski et al. (2014) and Hassoumi et al. (2019)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.model import Kind, Model, Points, Values

TERMS = ("1", "u", "v", "u*v", "u^2", "v^2", "u^2*v", "u*v^2", "u^3", "v^3")

# Below this ratio of singular values, the targets cannot tell some terms from one another.
MIN_CONDITION = 0.01


def terms(points: Floats) -> Floats:
    """The values of `TERMS`, from shape (n, 2) to shape (n, 10)."""
    u, v = points.T
    uu, vv = u * u, v * v
    return np.stack([np.ones_like(u), u, v, u * v, uu, vv, uu * v, u * vv, uu * u, vv * v], axis=1)


class Polynomial(Model, frozen=True):
    """The coefficients of `TERMS` for each axis of the screen."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(TERMS):
            raise ValueError(f"a polynomial has {len(TERMS)} coefficients for each axis")

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        a, au, av, auv, auu, avv, auuv, auvv, auuu, avvv = self.x
        b, bu, bv, buv, buu, bvv, buuv, buvv, buuu, bvvv = self.y
        return (
            a
            + u * (au + u * (auu + u * auuu + v * auuv))
            + v * (av + u * auv + v * (avv + u * auvv + v * avvv)),
            b
            + u * (bu + u * (buu + u * buuu + v * buuv))
            + v * (bv + u * buv + v * (bvv + u * buvv + v * bvvv)),
        )

    def formula(self) -> str:
        def side(weights: Sequence[float]) -> str:
            rest = [(w, term) for w, term in zip(weights[1:], TERMS[1:], strict=True) if w]
            signed = (f" {'-' if w < 0 else '+'} {abs(w):.4g}*{term}" for w, term in rest)
            return f"{weights[0]:.4g}{''.join(signed)}"

        return f"x = {side(self.x)}; y = {side(self.y)}"


def _fit(axes: Sequence[list[int]], points: Points) -> Polynomial:
    design, weights = terms(points.eye), np.zeros((2, len(TERMS)))
    for axis, used in enumerate(axes):
        wanted = points.target[:, axis]
        weights[axis, used] = np.linalg.lstsq(design[:, used], wanted, rcond=None)[0]
    return Polynomial(*map(tuple, weights.tolist()))


def _determined(axes: Sequence[list[int]], points: Points) -> bool:
    """Judged on the targets, since noise in the eye's signal makes any design look full."""
    targets = np.unique(points.target, axis=0)
    design = terms((targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-9))
    return all(
        np.linalg.matrix_rank(design[:, used], MIN_CONDITION * np.sqrt(len(design))) == len(used)
        for used in axes
    )


def _kind(x: str, y: str | None = None) -> Kind[Polynomial]:
    axes = [[TERMS.index(term) for term in side.split()] for side in (x, y or x)]
    return Kind(
        Polynomial,
        partial(_fit, axes),
        min_targets=max(map(len, axes)) + 1,  # one to hold out
        determined=partial(_determined, axes),
    )


LINEAR = _kind("1 u v")
QUADRATIC = _kind("1 u v u*v u^2 v^2")
QUADRATIC_PAPER = _kind("1 u v u^2 v^2")
CUBIC = _kind(" ".join(TERMS))
CERROLAZA = _kind("1 u v u^2", "1 v u^2 u*v u^2*v")
BLIGNAUT = _kind("1 u u^3 v^2 u*v", "1 u u^2 v v^2 u*v u^2*v")
