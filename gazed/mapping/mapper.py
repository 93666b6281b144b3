"""A mapper: immutable data that turns the signal of one or two eyes into a screen position."""

import math
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.screen import Pair
from gazed.mapping.field import Field
from gazed.mapping.kinds import find_kind
from gazed.mapping.model import M, Values
from gazed.mapping.pupil import PupilShift, unshifted, unshifted_without_times
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.protocol.results import as_body
from gazed.samples import MAX_VALUE, PER_EYE

Affine: TypeAlias = tuple[float, float, float, float, float, float]
T = TypeVar("T")

# Normalised input is held within this reach, and stored numbers within the other, so that no
# polynomial overflows. The calibration itself spans about ±2.
REACH = 1000.0
LARGEST = 1e50
_APART_S = 60.0
"""Samples that come without times are taken to be so far apart that each stands alone."""


class EyeMap(
    msgspec.Struct, Generic[M], frozen=True, forbid_unknown_fields=True, omit_defaults=True
):
    """One eye's function: model(u, v) + drift, with (u, v) = (eye − centre) / scale.

    `drift` holds the coefficients of 1, u and v, for x and then for y. Any `field` is added last,
    at the place which that gives.
    """

    model: M
    centre: Pair
    scale: Pair
    drift: Affine = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    field: Field | None = None

    def __post_init__(self) -> None:
        if min(map(abs, self.scale)) < 1 / MAX_VALUE:
            raise ValueError("an eye's scale cannot be zero")

    def point(self, x: float, y: float) -> Pair:
        u = (x - self.centre[0]) / self.scale[0]
        v = (y - self.centre[1]) / self.scale[1]
        if not (-REACH < u < REACH and -REACH < v < REACH):
            if math.isnan(u) or math.isnan(v):
                return math.nan, math.nan
            u, v = max(-REACH, min(u, REACH)), max(-REACH, min(v, REACH))
        gaze_x, gaze_y = self._evaluate(u, v)
        if self.field:
            dx, dy = self.field.point(gaze_x, gaze_y)
            return gaze_x + dx, gaze_y + dy
        return float(gaze_x), float(gaze_y)

    def predict(self, eye: Floats) -> Floats:
        """`point` from shape (n, 2) to shape (n, 2); NaN where the eye was lost."""
        eye = np.asfortranarray(eye)  # NumPy is several times faster along a column.
        seen = np.isfinite(eye).all(axis=1)
        if not seen.any():
            return np.full(eye.shape, np.nan)
        u, v = np.where(seen, normalise(eye, self.centre, self.scale).T, 0.0)
        gaze = np.transpose(self._evaluate(u, v))
        if self.field:
            gaze += self.field.at(gaze)
        return np.where(seen, gaze.T, np.nan).T

    def _evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        x, y = self.model.evaluate(u, v)
        a, au, av, b, bu, bv = self.drift
        return x + a + au * u + av * v, y + b + bu * u + bv * v


class _AsIs(EyeMap[Any], frozen=True):
    def point(self, x: float, y: float) -> Pair:
        return x, y

    def predict(self, eye: Floats) -> Floats:
        return eye


AS_IS = _AsIs(None, (0.0, 0.0), (1.0, 1.0))
"""For a signal that is a screen position already."""


class Definition(
    msgspec.Struct, Generic[M], frozen=True, forbid_unknown_fields=True, omit_defaults=True
):
    """A mapper as plain data, which can be read without its kind being installed.

    `eyes` holds None for an eye that gave no usable data, and `weights` each eye's share in x
    and y. Gaze beyond `area` (x0, y0, x1, y1) is far from anything that was calibrated.
    With `lamps`, the eyes' maps take pupils that the corneal reflections have corrected.
    Any `pupil_shifts` are taken off after that.
    """

    kind: str
    eyes: tuple[EyeMap[M] | None, ...]
    weights: tuple[Pair, ...]
    area: tuple[float, float, float, float]
    lamps: tuple[Lamps | None, ...] = ()
    pupil_shifts: tuple[PupilShift | None, ...] = ()

    def __post_init__(self) -> None:
        if len(self.eyes) > 2 or len(self.weights) != len(self.eyes) or not any(self.eyes):
            raise ValueError("a mapper has one or two eyes, and weights for each")
        if not {len(self.lamps), len(self.pupil_shifts)} <= {0, len(self.eyes)}:
            raise ValueError("lamps and pupil shifts are given for each eye")
        for eye, shares in zip(self.eyes, self.weights, strict=True):
            if not all(share > 0 if eye else share == 0 for share in shares):
                raise ValueError("weights are positive for a mapped eye, and zero for another")
        totals = map(sum, zip(*self.weights, strict=True))
        if not all(math.isclose(total, 1, abs_tol=1e-5) for total in totals):
            raise ValueError("the eyes' weights must sum to 1")


class Mapper(Definition[M], frozen=True):
    """A definition whose models are of their kind's own type, and so can be evaluated."""

    @property
    def formula(self) -> str | None:
        """Each eye's function of its normalised signal, without the drift."""
        formulas = [eye.model.formula() for eye in self.eyes if eye]
        return " | ".join(filter(None, formulas)) or None

    def predict(
        self,
        eye: ArrayLike,
        *,
        pupil: ArrayLike | None = None,
        glints: ArrayLike | None = None,
        t: ArrayLike | None = None,
    ) -> Floats:
        """From shape (n, 2 or 4) to shape (n, 2); NaN where no calibrated eye was seen.

        With the samples' times `t`, the pupil's size and the reflections are followed as live.
        """
        if t is not None:
            return self.gaze(Rows.of(t, eye, pupil=pupil, glints=glints))
        count = split_eyes(eye, len(self.eyes)).shape[1]
        rows = Rows.of(_APART_S * np.arange(count), eye, pupil=pupil, glints=glints)
        return self.gaze(unshifted_without_times(self.pupil_shifts, reduced(self.lamps, rows)))

    def gaze(self, rows: Rows) -> Floats:
        """The eyes' gaze together, with shape (n, 2)."""
        return combine(self.each_eye(rows), self.weights)

    def each_eye(self, rows: Rows) -> Floats:
        """Each eye's own gaze, with shape (eyes, n, 2)."""
        eye = unshifted(self.pupil_shifts, reduced(self.lamps, rows)).eye
        pairs = zip(self.eyes, split_eyes(eye, len(self.eyes)), strict=True)
        return np.array(
            [mapped.predict(one) if mapped else np.full(one.shape, np.nan) for mapped, one in pairs]
        )

    def to_dict(self) -> dict[str, Any]:
        return as_body(self)

    def definition(self) -> Definition[Any]:
        return msgspec.convert(self.to_dict(), Definition[Any])

    @staticmethod
    def of(definition: Definition[Any] | None) -> "Mapper[Any]":
        return Mapper.from_dict(msgspec.to_builtins(definition))

    @staticmethod
    def from_dict(stored: object) -> "Mapper[Any]":
        model = find_kind(decode(stored, _OfKind, "mapper").kind).model
        mapper: Mapper[Any] = decode(stored, Mapper[model], "mapper")  # type: ignore[valid-type]
        return mapper


class _OfKind(msgspec.Struct):
    kind: str


def affine(weights: Floats) -> Affine:
    """From the weights of 1, u and v for the two axes, with shape (3, 2)."""
    (a, b), (au, bu), (av, bv) = weights.tolist()
    return a, au, av, b, bu, bv


def normalise(eye: Floats, centre: Pair, scale: Pair) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((eye - centre) / scale, -REACH, REACH))


def require_eyes(eye: Floats, count: int) -> None:
    """Refuse samples that are not of so many eyes."""
    if eye.ndim != 2 or eye.shape[1] != PER_EYE * count:
        shape = f"(n, {PER_EYE * count})"
        raise GazedError(f"This calibration needs eye samples of shape {shape}, not {eye.shape}.")


def split_eyes(eye: ArrayLike, count: int | None = None) -> Floats:
    """From shape (n, channels) to (eyes, n, 2). With `count`, of that many eyes."""
    rows = as_floats(eye, "eye")
    if count:
        require_eyes(rows, count)
    return rows.reshape(len(rows), rows.shape[1] // PER_EYE, PER_EYE).swapaxes(0, 1)


def combine(gaze: Floats, weights: ArrayLike) -> Floats:
    """The weighted mean, over the eyes that were seen, of gaze with shape (eyes, n, 2)."""
    seen = np.isfinite(gaze)
    shares = np.where(seen, np.asarray(weights)[:, None], 0)
    with np.errstate(invalid="ignore"):
        return np.asarray((np.where(seen, gaze, 0) * shares).sum(axis=0) / shares.sum(axis=0))


def decode(stored: object, record: type[T], what: str) -> T:
    """The inverse of `as_body`, for data that may be damaged."""
    try:
        _check_numbers(stored)
        return msgspec.convert(stored, record)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise GazedError(f"The stored {what} is damaged: {error}. Calibrate again.") from error


def _check_numbers(value: object) -> None:
    if isinstance(value, (float, int)):
        if not abs(value) <= LARGEST:
            raise ValueError("it holds a number that is not finite")
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_numbers(item)
