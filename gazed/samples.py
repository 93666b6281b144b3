"""The two records that flow through the daemon, and each as a block of arrays."""

import math
from collections.abc import Sequence
from itertools import count, repeat
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

State: TypeAlias = Literal["ok", "doubtful", "lost", "blink", "uncalibrated"]
STRAIGHT_AFTER_S = 1e-6
MAX_VALUE = 1e15
MIN_CONFIDENCE = 0.6
"""The default of a profile's `min_confidence`: the threshold that Pupil Labs uses."""

EYE_CHANNELS = (("eye_x", "eye_y"), ("eye2_x", "eye2_y"))
"""What `Sample.eye` holds for each eye, under the names that streams and files give it."""
PER_EYE = len(EYE_CHANNELS[0])
PUPIL_CHANNELS = ("pupil", "pupil2")
"""What `Sample.pupil` holds."""

GLINTS_PER_EYE = 8
"""Places in a sample for one eye's corneal reflections. Those that are not needed hold NaN."""
GLINT_CHANNELS = tuple(
    tuple(f"{eye}_glint{n + 1}_{axis}" for n in range(GLINTS_PER_EYE) for axis in "xy")
    for eye in ("eye", "eye2")
)
"""What `Sample.glints` holds for each eye."""
NO_GLINTS = (math.nan,) * len(GLINT_CHANNELS[0])
NO_REFLECTION_EPOCH = -2
"""The `epoch` under which a sample is mapped when its mapper needs reflections, and it has none."""


def eye_labels(eyes: int) -> tuple[str, ...]:
    return tuple(label for channels in EYE_CHANNELS[:eyes] for label in channels)


def glint_labels(eyes: int) -> tuple[str, ...]:
    return tuple(label for channels in GLINT_CHANNELS[:eyes] for label in channels)


def of_glints(index: int) -> slice:
    """Where one eye's reflections are in `Sample.glints`."""
    return slice(len(NO_GLINTS) * index, len(NO_GLINTS) * (index + 1))


def packed_glints(points: Sequence[complex]) -> tuple[float, ...]:
    """One eye's part of `Sample.glints`, from points x + iy."""
    values = [value for point in points for value in (point.real, point.imag)]
    return (*values, *NO_GLINTS[len(values) :])


def glints_of(glints: Sequence[float], index: int) -> list[complex]:
    """The reflections that one eye shows, from `Sample.glints`."""
    own = glints[of_glints(index)]
    return [point for point in map(complex, own[::2], own[1::2]) if point == point]


def as_pairs(points: Sequence[complex]) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]


def of_eye(index: int) -> slice:
    """Where one eye's channels are."""
    return slice(PER_EYE * index, PER_EYE * (index + 1))


def is_seen(x: Any, y: Any, confidence: Any, min_confidence: float) -> Any:
    """Whether the tracker saw an eye: the one rule for every source and file.

    It takes numbers, or arrays of them. A validity flag is a confidence of 0 or 1.
    """
    return (confidence >= min_confidence) & (abs(x) + abs(y) < MAX_VALUE)


class Sample(Struct, gc=False):
    """One reading of the tracker, in its own units."""

    t: float
    """When the eye was sampled, in seconds on the LSL clock."""
    eye: tuple[float, ...]
    """x and y for each eye of the profile; NaN where that eye is lost."""
    confidence: float = 1.0
    """NaN for a damaged frame, which says nothing of the eye, not even that it was shut."""
    pupil: tuple[float, ...] = ()
    """A size for each eye, or nothing where the tracker has none; NaN where lost."""
    eye_index: int = -1
    """The eye that this reading is of, where eyes are read apart. The other is its last value."""
    epoch: int = 0
    """Goes up whenever the signal may have shifted, which puts a calibration in doubt."""
    seq: int = 0
    """Set by the pipeline: counts every sample."""
    glints: tuple[float, ...] = ()
    """x and y of the bright spots on each eye, in the units of `eye` and in no fixed order."""
    frames: tuple[float, ...] = ()
    """From an imported video: each eye's frame, counted from 0. NaN if this is not of that eye."""


class Gaze(Struct, gc=False, omit_defaults=True):
    """One message of `gaze.fast` or `gaze.smooth`, field for field as it is published."""

    t: float
    seq: int
    x: float | None
    y: float | None
    state: State
    confidence: float
    mapper: str | None
    outside: bool = False
    """Far outside the calibrated area, where the mapper extrapolates."""
    eyes: tuple[tuple[float, float] | None, ...] = ()
    """Each eye's own position, for a tracker with two."""
    pupil: tuple[float | None, ...] = ()


class SampleBlock(Struct):
    """Consecutive samples of one epoch, without reflections, as arrays with a row for each."""

    t: NDArray[np.float64]
    eye: NDArray[np.float64]
    confidence: NDArray[np.float64]
    pupil: NDArray[np.float64] | None = None
    epoch: int = 0
    seq: int = 0
    """Of the first sample. Set by the pipeline."""

    @staticmethod
    def of(sample: Sample) -> "SampleBlock":
        """A block of this sample alone."""
        pupil = np.array([sample.pupil]) if sample.pupil else None
        t, confidence = np.array([sample.t]), np.array([sample.confidence])
        return SampleBlock(t, np.array([sample.eye]), confidence, pupil, sample.epoch, sample.seq)

    @staticmethod
    def joined(parts: Sequence["SampleBlock"]) -> "SampleBlock":
        """The blocks of one tracker and epoch, one after another."""
        pupils = [part.pupil for part in parts if part.pupil is not None]
        return SampleBlock(
            t=np.concatenate([part.t for part in parts]),
            eye=np.concatenate([part.eye for part in parts]),
            confidence=np.concatenate([part.confidence for part in parts]),
            pupil=np.concatenate(pupils) if pupils else None,
            epoch=parts[0].epoch,
            seq=parts[0].seq,
        )

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice) -> "SampleBlock":
        pupil = None if self.pupil is None else self.pupil[rows]
        seq = self.seq + range(len(self))[rows].start
        return SampleBlock(
            self.t[rows], self.eye[rows], self.confidence[rows], pupil, self.epoch, seq
        )

    def samples(self) -> list[Sample]:
        """The same samples, as a record for each."""
        eyes = map(tuple, self.eye.tolist())
        pupils = repeat(()) if self.pupil is None else map(tuple, self.pupil.tolist())
        rows = zip(self.t.tolist(), eyes, self.confidence.tolist(), pupils, count(self.seq))
        return [
            Sample(t, eye, confidence, pupil, epoch=self.epoch, seq=seq)
            for t, eye, confidence, pupil, seq in rows
        ]


class GazeBlock(Struct):
    """Consecutive `Gaze` of one mapper, as arrays with a row for each, and NaN for None."""

    t: NDArray[np.float64]
    seq: int
    """Of the first row."""
    xy: NDArray[np.float64]
    states: dict[State, NDArray[np.bool_]]
    """The rows that have each state."""
    confidence: NDArray[np.float64]
    mapper: str | None
    outside: NDArray[np.bool_]
    eyes: NDArray[np.float64] | None = None
    pupil: NDArray[np.float64] | None = None


def or_missing(columns: NDArray[np.float64] | None, rows: int, width: int) -> NDArray[np.float64]:
    """The first `width` of a block's columns, or NaN where it has none."""
    return np.full((rows, width), np.nan) if columns is None else columns[:, :width]
