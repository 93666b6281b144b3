"""Arrays of screen positions, and the visual angles between them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.screen import Screen

Floats: TypeAlias = NDArray[np.float64]


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A caller's array, with NaN for whatever it masks."""
    try:
        if type(values) is np.ndarray:
            return np.asarray(values, dtype=float)
        return np.asarray(np.ma.asarray(values, dtype=float).filled(np.nan))
    except (TypeError, ValueError) as error:
        raise GazedError(f"{name} must be an array of numbers: {error}.") from error


def _tangents(screen: Screen, positions: ArrayLike) -> Floats:
    # In column order, NumPy is several times faster over many pairs.
    offsets = np.asarray(positions, dtype=float, order="F") - screen.centre
    return np.asarray(offsets * screen.size_mm / screen.distance_mm)


def to_deg(screen: Screen, positions: ArrayLike) -> Floats:
    """`Screen.to_deg` for positions of shape (..., 2)."""
    return np.degrees(np.arctan(_tangents(screen, positions)))


def error_deg(screen: Screen, a: ArrayLike, b: ArrayLike) -> Floats:
    """The angle at the eye between positions of shape (..., 2)."""
    p, q = _tangents(screen, a), _tangents(screen, b)
    px, py = p[..., 0], p[..., 1]
    qx, qy = q[..., 0], q[..., 1]
    cross = np.sqrt((py - qy) ** 2 + (px - qx) ** 2 + (px * qy - py * qx) ** 2)
    return np.asarray(np.degrees(np.arctan2(cross, px * qx + py * qy + 1)))
