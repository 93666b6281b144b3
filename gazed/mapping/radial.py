"""A plane plus Gaussian bumps: the form of a fitted SVR and of a Gaussian process's mean."""

from functools import cached_property
from typing import Self

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.mapper import Affine, affine
from gazed.mapping.model import Model, Values

MAX_BUMPS = 2000
MAX_GAMMA = 100
_CHUNK_ROWS = 1000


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
