"""The paths that a pursuit target follows, in screen fractions."""

import math
from collections.abc import Callable

import numpy as np

from gazed.errors import GazedError, suggest
from gazed.geometry.angles import Floats

MARGIN = 0.07
MAX_POSITIONS = 1_000_000
_SPIRAL_TURNS = 3
_CORNER_SLOWING = 0.8


def _circle(progress: Floats, aspect: float) -> Floats:
    angle = 2 * np.pi * progress
    return np.column_stack([np.cos(angle) * min(1, 1 / aspect), np.sin(angle) * min(1, aspect)])


def _spiral(progress: Floats, aspect: float) -> Floats:
    """An Archimedean spiral, stretched to the screen and travelled at constant speed on it."""
    radius = np.linspace(0, 1, 20_000)
    angle = 2 * np.pi * _SPIRAL_TURNS * radius
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    travelled = np.r_[0, np.cumsum(np.hypot(np.diff(x) * aspect, np.diff(y)))]
    return np.column_stack([np.interp(progress * travelled[-1], travelled, u) for u in (x, y)])


def _polygon(corners: Floats, progress: Floats, aspect: float) -> Floats:
    """Straight sides, slowed towards each corner so that the eye does not overshoot it."""
    travelled = np.r_[0, np.cumsum(np.hypot(*(np.diff(corners, axis=0) * (aspect, 1)).T))]
    steps = np.arange(len(corners))
    side = np.interp(progress * travelled[-1], travelled, steps)
    side -= _CORNER_SLOWING * np.sin(2 * np.pi * side) / (2 * np.pi)
    return np.column_stack([np.interp(side, steps, u) for u in corners.T])


def _rectangle(progress: Floats, aspect: float) -> Floats:
    # Starting mid-side and overlapping keeps the outline whole once its ends are trimmed.
    corners = [(-0.5, -1), (1, -1), (1, 1), (-1, 1), (-1, -1), (0.5, -1)]
    return _polygon(np.array(corners, dtype=float), progress, aspect)


def _star(progress: Floats, aspect: float) -> Floats:
    """An eight-pointed star through the corners and the middles of the sides."""
    border = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
    corners = [border[(1 + 3 * step) % 8] for step in range(9)]
    return _polygon(np.array(corners, dtype=float), progress, aspect)


def _lissajous(progress: Floats, aspect: float) -> Floats:
    angle = 2 * np.pi * progress
    return np.column_stack([np.sin(2 * angle), np.sin(3 * angle)])


_SHAPES: dict[str, Callable[[Floats, float], Floats]] = {
    "circle": _circle,
    "spiral": _spiral,
    "rectangle": _rectangle,
    "lissajous": _lissajous,
    "star": _star,
}
PATHS = tuple(_SHAPES)
DEFAULT_PATH = "lissajous"


def path(name: str, seconds: float, rate_hz: float, aspect: float) -> Floats:
    """Positions (n, 2), one every 1 / `rate_hz` seconds, on a screen `aspect` wide by 1 high."""
    if name not in _SHAPES:
        raise GazedError(f"There is no pursuit path {name!r}. {suggest(name, PATHS)}")
    if not (seconds > 0 and 2 <= seconds * rate_hz <= MAX_POSITIONS):
        raise GazedError(
            f"A path of {seconds} s at {rate_hz} Hz cannot be drawn. "
            f"Choose values that give 2 to {MAX_POSITIONS:,} positions."
        )
    if not 0 < aspect < math.inf:
        raise GazedError(f"The aspect is the screen's width over its height, not {aspect}.")
    progress = np.linspace(0, 1, round(seconds * rate_hz), endpoint=False, dtype=float)
    return 0.5 + (0.5 - MARGIN) * _SHAPES[name](progress, aspect)
