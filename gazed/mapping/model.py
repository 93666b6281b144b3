"""What a kind of mapper is made of: the points it is fitted to, its parameters, and its fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen

Values = TypeVar("Values", float, Floats)

# In spreads of the eye's signal: about a sixth of the screen.
_STRAY = 0.5


@dataclass(frozen=True)
class Points:
    """One eye's calibration data: finite, in order of time, and not cleaned of outliers.

    `eye` is normalised: the calibration lies around 0 with a spread of 1 on each axis. Rows of one
    `group` (a target, or a stretch of path) are near copies, and must be held out together.
    """

    t: Floats
    eye: Floats
    target: Floats
    group: NDArray[np.intp]
    moving: NDArray[np.bool_]
    screen: Screen
    seconds: float = 0.0
    seed: int = 0
    pupil: Floats | None = None
    """The pupil's sizes. A kind may ignore them: their shift has been taken off `eye`."""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(
            self,
            t=self.t[rows],
            eye=self.eye[rows],
            target=self.target[rows],
            group=self.group[rows],
            moving=self.moving[rows],
            pupil=None if self.pupil is None else self.pupil[rows],
        )

    def thinned(self, rows: int) -> Self:
        """At most so many rows, evenly spaced."""
        return self[evenly(len(self), rows)]


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def condense(points: Points, per_target: int, most: int) -> tuple[Floats, Floats]:
    """Few eye and target positions in place of many near copies, for a kind that costs by them.

    They are medians of each target's samples, and a thinned path. A target's samples are split into
    `per_target` runs, or fewer if that would make over `most` points.
    """
    still, path = points[~points.moving], points[points.moving].thinned(most)
    groups = np.unique(still.group)
    count = min(per_target, max(1, most // max(1, len(groups))))
    pairs = np.hstack([still.eye, still.target])
    medians = [_run_medians(pairs[still.group == group], count) for group in groups]
    eye, target = np.hsplit(np.vstack([*medians, np.hstack([path.eye, path.target])]), 2)
    return eye, target


def _run_medians(rows: Floats, count: int) -> Floats:
    """Each run's median, or that of all rows if a blink or a false pupil has taken it over."""
    runs = np.array([np.median(run, axis=0) for run in np.array_split(rows, min(count, len(rows)))])
    middle = np.median(rows, axis=0)
    runs[np.linalg.norm(runs - middle, axis=1) > _STRAY] = middle
    return runs


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A fitted function, as plain JSON parameters.

    A subclass checks its shapes in `__post_init__` and raises ValueError, since parameters are
    also read from files. That every number is finite is checked for it.
    """

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        """Screen position from normalised eye position, finite wherever |u| and |v| ≤ 1000."""
        raise NotImplementedError

    def formula(self) -> str | None:
        """The function in u and v, if it is short enough for people to read."""
        return None

    def predict(self, eye: Floats) -> Floats:
        """`evaluate` from shape (n, 2) to shape (n, 2)."""
        gaze = np.empty(eye.shape)
        gaze[:, 0], gaze[:, 1] = self.evaluate(eye[:, 0], eye[:, 1])
        return gaze


M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Kind(Generic[M]):
    """A kind of mapper. A package offers one through the entry point group `gazed.mappers`.

    Cross-validation calls `fit` once more for each of at most `folds` folds, or `refit` with the
    full fit if there is one: a search keeps its form there, and solves only for its constants.
    """

    model: type[M]
    fit: Callable[[Points], M]
    min_targets: int = 5
    folds: int = 30
    refit: Callable[[M, Points], M] | None = None
    determined: Callable[[Points], bool] | None = None
