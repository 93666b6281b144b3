"""What a path of targets can tell about the screen that it does not touch."""

import numpy as np

from gazed.geometry.angles import Floats

_LATTICE = np.stack(np.meshgrid(*[(np.arange(40) + 0.5) / 40] * 2), axis=-1).reshape(-1, 2)
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_MAX_VARIANCE_RATIO = 3.0


def monomials(points: Floats, degree: int) -> Floats:
    """Columns 1, x, y, x², xy, y², ... up to `degree`."""
    x, y = points.T
    blocks = [np.ones((len(points), 1))]
    for _ in range(degree):
        blocks.append(np.column_stack([blocks[-1] * x[:, None], blocks[-1][:, -1] * y]))
    return np.hstack(blocks)


def _enclosed(path: Floats, points: Floats) -> Floats:
    """Those `points` that lie in the convex hull of `path`."""
    reach = (path @ _DIRECTIONS).max(axis=0)
    return np.asarray(points[(points @ _DIRECTIONS <= reach).all(axis=1)])


def coverage(path: Floats) -> float:
    """The share of the screen that lies in the path's convex hull."""
    return len(_enclosed(path, _LATTICE)) / len(_LATTICE)


def determined_degree(path: Floats) -> int:
    """The highest degree, from 1 to 3, of polynomial that the path pins down inside its hull.

    On a circle x² + y² is constant, so a quadratic can take any value in the middle. In general
    the test is whether a least-squares fit is much less certain inside the path than along it.
    """
    unit = (path - path.min(axis=0)) / np.ptp(path, axis=0)
    inside = _enclosed(unit, _LATTICE)
    for degree in (3, 2):
        along, within = monomials(unit - 0.5, degree), monomials(inside - 0.5, degree)
        terms = along.shape[1]
        gram = along.T @ along / len(along) + 1e-12 * np.eye(terms)
        variance = np.sum(within.T * np.linalg.solve(gram, within.T))
        if variance < _MAX_VARIANCE_RATIO * terms * len(inside):
            return degree
    return 1
