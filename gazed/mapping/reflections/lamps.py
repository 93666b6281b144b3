"""What a calibration knows of the lamps. Complexes are x + iy, in the tracker's units.

The *signal* is the pupil's place in the pattern of reflections, at the calibration's distance and
counted from the middle of its targets. An *arm* leads from a reflection to the pupil.
"""

from typing import Annotated, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazed.samples import GLINTS_PER_EYE

Complexes: TypeAlias = NDArray[np.complex128]
Z = TypeVar("Z", complex, Complexes)
Stored: TypeAlias = tuple[float, float, float, float, float, float]
Length: TypeAlias = Annotated[float, msgspec.Meta(gt=1e-15)]


def stored(a: complex, b: complex, c: complex) -> Stored:
    return a.real, a.imag, b.real, b.imag, c.real, c.imag


def unstored(numbers: Stored) -> list[complex]:
    return list(map(complex, numbers[::2], numbers[1::2]))


class Linear(NamedTuple):
    """z -> shift + turn * z + stretch * conj(z), which is any affine map of the plane."""

    shift: complex
    turn: complex
    stretch: complex

    def __call__(self, z: Z) -> Z:
        shift, turn, stretch = self
        return shift + turn * z + stretch * z.conjugate()

    @property
    def determinant(self) -> float:
        return abs(self.turn) ** 2 - abs(self.stretch) ** 2

    def inverse(self) -> "Linear":
        back = Linear(0, self.turn.conjugate() / self.determinant, -self.stretch / self.determinant)
        return back._replace(shift=-back(self.shift))

    def stored(self) -> Stored:
        return stored(*self)

    @staticmethod
    def read(numbers: Stored) -> "Linear":
        return Linear(*unstored(numbers))


class Lamp(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Both are functions of the signal, since the cornea flattens and ends towards its rim."""

    arm: Stored
    seen: tuple[float, float, float]
    """The chance that it shows: a constant, and its slopes along x and y."""


class Rest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For reflections that are less exact than the pupil. They only correct a slip of the head."""

    linear: Stored
    bend: Stored
    """What `Lamps.pupil` leaves out: a `Linear`, and the weights of `bends`."""
    slack: Length
    """How far the pupil may seem to be from that place without any slip."""
    sighted: Annotated[tuple[tuple[float, float], ...], msgspec.Meta(min_length=1)]
    """The signal, by the pupil alone, of each target that showed reflections."""


def bends(signal: Z) -> tuple[Z, Z, Z]:
    return signal * signal, signal * signal.conjugate(), (signal * signal).conjugate()


class Lamps(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lamps: Annotated[tuple[Lamp, ...], msgspec.Meta(min_length=1, max_length=GLINTS_PER_EYE)]
    pupil: Stored
    """Where a signal puts the pupil while the head is as it was in the calibration."""
    extent: tuple[float, float, float, float]
    """Left, top, right and bottom of the signal on the targets."""
    reach: Length
    """Its root mean square there."""
    scatter: Length
    """How far a reflection typically is from its place in the pattern."""
    rest: Rest | None = None

    def __post_init__(self) -> None:
        maps = (self.pupil, *(lamp.arm for lamp in self.lamps))
        if any(abs(Linear.read(each).determinant) < 1e-9 for each in maps):
            raise ValueError("a lamp's reflection must move with the eye")
