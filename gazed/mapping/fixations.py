"""Where the eye rested within each showing of a target."""

from typing import Annotated, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.mapping.model import Points, evenly
from gazed.samples import MAX_VALUE

MAX_SUMMARY = 300
_MAX_PATH_POINTS = 200
_SIZE_ROWS = 5
_MOST_SCATTER = 0.4
_GAP_S = 1.0
_SEEKERS = 40
_LATE_BIAS = 0.7
_RADII = 3.0
MAD_TO_SD = 1.4826

_Spread: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]


class Fixation(msgspec.Struct, frozen=True, array_like=True):
    """One eye's signal while it was on a known point, normalised as in `Points`.

    `jumped` says that the signal may have moved by any amount since the fixation before.
    An `inferred` one is only believed to have been on the point, give or take `vague_deg`.
    """

    t: float
    eye: Pair
    spread: tuple[_Spread, _Spread]
    target: Pair
    moving: bool = False
    jumped: bool = False
    inferred: bool = False
    vague_deg: _Spread = 0.0
    pupil: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """The pupil's size, in the tracker's unit."""
    renewed: bool = False
    """It is the first after a jump in which a tracker that gives gaze was calibrated again."""
    remounted: bool = False
    """It is the first after a jump in which the headset may have come off, and changed the gain."""


def settle(t: Floats, eye: Floats, target: Floats, pupil: Floats | None = None) -> Fixation:
    """The middle of the densest half of a window's finite samples.

    A median alone is dragged by blinks, false pupils and a late saccade, which all lie to one
    side. Late samples count for more, since the eye may arrive late but seldom leaves early.
    """
    late = (np.linspace(0, 1, min(len(eye), _SEEKERS)) ** _LATE_BIAS * (len(eye) - 1)).round()
    places = eye @ [1, 1j]
    seekers = places[late.astype(np.intp)]
    half = len(seekers) // 2
    radii = np.partition(abs(seekers[:, None] - seekers), half)[:, half]
    middle = median(eye[abs(places - seekers[radii.argmin()]) <= _RADII * radii.min()])
    spread = MAD_TO_SD * median(abs(eye - middle))
    size = None if pupil is None else _usual_size(pupil)
    return Fixation(float(t[len(t) // 2]), pair(middle), pair(spread), pair(target), pupil=size)


def _usual_size(pupil: Floats) -> float | None:
    """The median size. None if there is none, or if they scatter as no pupil's do."""
    sizes = pupil[(pupil > 0) & (pupil < MAX_VALUE)]
    if not len(sizes):
        return None
    usual = float(median(sizes))
    return usual if median(abs(sizes - usual)) < _MOST_SCATTER * usual else None


def summarise(points: Points) -> tuple[list[Fixation], NDArray[np.intp]]:
    """One fixation for each showing of a target and a few for each stretch, with their groups."""
    still, path = np.flatnonzero(~points.moving), np.flatnonzero(points.moving)
    t, eye, target = points.t, points.eye, points.target
    pupil = np.full(len(t), np.nan) if points.pupil is None else points.pupil
    found: dict[int, Fixation] = {}
    for row in path[evenly(len(path), _MAX_PATH_POINTS)]:
        size = _usual_size(pupil[max(row - _SIZE_ROWS, 0) : row + _SIZE_ROWS + 1])
        found[row] = Fixation(
            float(t[row]), pair(eye[row]), (0.0, 0.0), pair(target[row]), moving=True, pupil=size
        )
    ended = (np.diff(points.group[still]) != 0) | (np.diff(t[still]) > gap_s(t[still]))
    for rows in filter(len, np.split(still, np.flatnonzero(ended) + 1)):
        found[rows[0]] = settle(t[rows], eye[rows], target[rows[0]], pupil[rows])
    kept = np.sort(list(found))[evenly(len(found), MAX_SUMMARY)]
    return [found[row] for row in kept], points.group[kept]


def gap_s(t: Floats) -> float:
    """The pause between samples that ends a showing of a target."""
    return max(_GAP_S, 3 * float(median(np.diff(t)))) if len(t) > 1 else _GAP_S


def median(rows: Floats) -> Floats:
    """`np.median` over the first axis, without its overhead of 50 µs."""
    ordered = np.sort(rows, axis=0)
    return np.asarray((ordered[(len(rows) - 1) // 2] + ordered[len(rows) // 2]) / 2)


def pair(values: Floats) -> Pair:
    x, y = values.tolist()
    return x, y
