"""Many samples at once, as arrays with a row for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.pose import POSE_CHANNELS
from gazed.samples import NO_GLINTS, PER_EYE, of_eye, of_glints


@dataclass(frozen=True, eq=False)
class Rows:
    """A channel is None where the tracker lacks it, and NaN where a sample does."""

    t: Floats
    eye: Floats
    """x and y of each eye, as in `Sample.eye`."""
    target: Floats
    """x and y of the point on the screen that was to be looked at."""
    epoch: Floats
    pupil: Floats | None = None
    """The size of each eye's pupil."""
    glints: Floats | None = None
    """The corneal reflections, as in `Sample.glints`."""
    poses: Floats | None = None
    """The head's `POSE_CHANNELS`, where it may move."""

    @staticmethod
    def of(
        t: ArrayLike,
        eye: ArrayLike,
        target: ArrayLike | None = None,
        *,
        pupil: ArrayLike | None = None,
        glints: ArrayLike | None = None,
        poses: ArrayLike | None = None,
    ) -> "Rows":
        """Rows from a caller's arrays, or an error that names the shapes that they need."""
        t, eye = as_floats(t, "t"), as_floats(eye, "eye")
        count = t.size
        target = np.full((count, 2), np.nan) if target is None else as_floats(target, "target")
        has_eyes = eye.shape in ((count, PER_EYE), (count, 2 * PER_EYE))
        if t.ndim != 1 or not has_eyes or target.shape != (count, 2):
            raise GazedError(
                "t, eye and target must have the shapes (n,), (n, 2 or 4) and (n, 2), "
                f"not {t.shape}, {eye.shape} and {target.shape}."
            )
        eyes = eye.shape[1] // PER_EYE
        if pupil is not None and (sizes := as_floats(pupil, "pupil")).shape == (count,):
            pupil = np.column_stack([sizes] * eyes)
        return Rows(
            t,
            eye,
            target,
            epoch=np.zeros(count),
            pupil=_channel("pupil", pupil, (count, eyes)),
            glints=_channel("glints", glints, (count, eyes * len(NO_GLINTS))),
            poses=_channel("poses", poses, (count, len(POSE_CHANNELS))),
        )

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        """The rows of one tracker's parts, one after another."""
        each = [part._channels() for part in parts]
        return Rows(**{name: np.concatenate([part[name] for part in each]) for name in each[0]})

    @property
    def eyes(self) -> int:
        return int(self.eye.shape[1]) // PER_EYE

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Rows":
        return Rows(**{name: channel[which] for name, channel in self._channels().items()})

    def of_eye(self, index: int) -> "Rows":
        """The same rows, as if the tracker had only this eye."""
        pupil = None if self.pupil is None else self.pupil[:, [index]]
        glints = None if self.glints is None else self.glints[:, of_glints(index)]
        eye = self.eye[:, of_eye(index)]
        return Rows(self.t, eye, self.target, self.epoch, pupil, glints, self.poses)

    def _channels(self) -> dict[str, Floats]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: channel for name, channel in named.items() if channel is not None}


def _channel(name: str, values: ArrayLike | None, shape: tuple[int, int]) -> Floats | None:
    if values is None:
        return None
    channel = as_floats(values, name)
    if channel.shape != shape:
        raise GazedError(f"{name} must have the shape {shape} here, not {channel.shape}.")
    return channel


def runs(values: NDArray[Any]) -> list[slice]:
    """The stretches of rows over which the values stay the same."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    return [slice(start, end) for start, end in pairwise([*starts.tolist(), len(values)])]
