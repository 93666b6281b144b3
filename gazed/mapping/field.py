"""A smooth field over the screen: two values at each node of a lattice, interpolated between."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair

_COLUMNS, _ROWS = 15, 11
_LOW, _SPAN = -1 / 12, 7 / 6
_DECIMALS = 5
NODES = np.array(
    [
        (x, y)
        for y in np.linspace(_LOW, _LOW + _SPAN, _ROWS)
        for x in np.linspace(_LOW, _LOW + _SPAN, _COLUMNS)
    ]
)
"""In screen fractions, row by row. They reach a little past the edges."""

_ACROSS, _DOWN = (_COLUMNS - 1) / _SPAN, (_ROWS - 1) / _SPAN
# Just short of the last node, so that every place has a cell.
_RIGHT, _BOTTOM = _COLUMNS - 1 - 1e-9, _ROWS - 1 - 1e-9


class Field(msgspec.Struct, frozen=True, array_like=True, dict=True):
    """Beyond the outermost nodes, it keeps their values."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(NODES):
            raise ValueError(f"a field has {len(NODES)} values for each axis")

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The field with these (n, 2) values at `NODES`."""
        x, y = values.round(_DECIMALS).T.tolist()
        return cls(tuple(x), tuple(y))

    def point(self, x: float, y: float) -> Pair:
        """The values at one place."""
        across, down = (x - _LOW) * _ACROSS, (y - _LOW) * _DOWN
        if not (0 <= across <= _RIGHT and 0 <= down <= _BOTTOM):
            across, down = max(0.0, min(across, _RIGHT)), max(0.0, min(down, _BOTTOM))
        column, row = int(across), int(down)
        right, lower = across - column, down - row
        left, upper = 1 - right, 1 - lower
        above = row * _COLUMNS + column
        below = above + _COLUMNS
        xs, ys = self.x, self.y
        return (
            upper * (left * xs[above] + right * xs[above + 1])
            + lower * (left * xs[below] + right * xs[below + 1]),
            upper * (left * ys[above] + right * ys[above + 1])
            + lower * (left * ys[below] + right * ys[below + 1]),
        )

    def at(self, places: Floats) -> Floats:
        """`point`, from shape (n, 2) to shape (n, 2). The places must be finite."""
        x, y = places.T
        right, column = np.modf(((x - _LOW) * _ACROSS).clip(0, _RIGHT))
        lower, row = np.modf(((y - _LOW) * _DOWN).clip(0, _BOTTOM))
        above = (row * _COLUMNS + column).astype(np.intp)
        below = above + _COLUMNS
        values = self._values
        top = (1 - right) * values[above] + right * values[above + 1]
        bottom = (1 - right) * values[below] + right * values[below + 1]
        found = (1 - lower) * top + lower * bottom
        return np.array([found.real, found.imag]).T

    @cached_property
    def _values(self) -> NDArray[np.complex128]:
        """x + iy, so that both are interpolated at once."""
        return np.asarray(np.array(self.x) + 1j * np.array(self.y))
