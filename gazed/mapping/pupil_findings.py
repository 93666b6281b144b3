"""What a mapper knows of the pupil's shift, in degrees of gaze."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import median
from gazed.mapping.mapper import Mapper
from gazed.mapping.pupil import LIKE_SEEN, PupilShift
from gazed.mapping.rows import Rows
from gazed.protocol.results import EyeShift, PupilFindings
from gazed.samples import of_eye

_STEP = 0.1
_RADII = 1.5
"""The radius that holds 90% of normal errors, in their root mean square."""
_CURVING = 0.3
"""The share by which the slope may differ beyond the sizes that it was learnt from."""
_UNSIZED_DEG = 1.8
"""The allowance for a usual shift, if the pupil is a third wider or narrower than it was."""
_USUAL_SLOPE_DEG = 3 * _UNSIZED_DEG


class _Eye(NamedTuple):
    number: int
    shift: PupilShift
    to_deg: Floats
    """Degrees of gaze for a step in each channel of the normalised signal, as a (2, 2) matrix."""


def pupil_findings(mapper: Mapper[Any], screen: Screen) -> PupilFindings | None:
    """What was found, or None if no size of a pupil has been seen."""
    eyes: list[EyeShift | None] = [None] * len(mapper.eyes)
    together, learnt = np.zeros(2), False
    for number, shift, degrees in _eyes(mapper, screen):
        least, greatest = shift.seen
        moved_deg = (greatest - least) * (shift.slope @ degrees)
        x_deg, y_deg = moved_deg.tolist()
        eyes[number] = EyeShift(x_deg, y_deg, (shift.size_at(least), shift.size_at(greatest)))
        together += moved_deg * mapper.weights[number]
        learnt |= shift.is_learnt
    if not any(eyes):
        return None
    return PupilFindings(math.hypot(*together) if learnt else None, tuple(eyes))


def allowance_deg(
    mapper: Mapper[Any], screen: Screen, rows: Rows, calibrated: bool
) -> float | None:
    """`unseen_size_deg` for the samples of a moment. None if no eye is seen in most of them."""
    if rows.pupil is None:
        return 0.0
    eyes, sizes = np.full((rows.eyes, 2), np.nan), np.full(rows.eyes, np.nan)
    for index in range(rows.eyes):
        eye, size = rows.eye[:, of_eye(index)], rows.pupil[:, index]
        seen = np.isfinite(eye).all(axis=1)
        if seen.sum() > len(rows) / 2:
            eyes[index] = median(eye[seen])
            if (sized := seen & (size > 0)).any():
                sizes[index] = median(size[sized])
    if np.isnan(eyes).all():
        return None
    return unseen_size_deg(mapper, screen, sizes, calibrated, eyes)


def unseen_size_deg(
    mapper: Mapper[Any],
    screen: Screen,
    pupil: ArrayLike,
    calibrated: bool,
    eye: Floats | None = None,
) -> float:
    """What the bound must allow for a pupil of this size, or of one for each eye.

    If the mapper was `calibrated` while no size was seen, any size may be a new one.
    `eye` is the signal at the time, by which foreshortening is told from a narrow pupil. An
    eye without a signal gives no gaze, and does not count.
    """
    sizes = as_floats(pupil, "pupil")
    if sizes.shape not in ((), (1,), (len(mapper.eyes),)):
        raise GazedError(f"pupil must be one size, or one for each eye, not {sizes.shape}.")
    sizes = np.broadcast_to(sizes, len(mapper.eyes))
    if calibrated and not mapper.pupil_shifts and (sizes > 0).any():
        return _UNSIZED_DEG
    allowed_deg, weights = [], []
    for each in _eyes(mapper, screen):
        signal = np.array(each.shift.centre) if eye is None else eye.reshape(-1, 2)[each.number]
        if np.isfinite(signal).all():
            allowed_deg.append(_one_eye_deg(each, signal, sizes[each.number]))
            weights.append(np.mean(mapper.weights[each.number]))
    return float(np.average(allowed_deg, weights=weights)) if weights else 0.0


def _one_eye_deg(eye: _Eye, signal: Floats, size: float) -> float:
    """How far one eye's gaze may be off for want of known fixations at this size."""
    shift = eye.shift
    slope_deg = float(np.hypot(*shift.slope @ eye.to_deg))
    doubt_deg = _RADII * float(np.linalg.norm(np.diag(shift.doubt) @ eye.to_deg))
    if not size > 0:  # Nothing is taken off, and the pupil may be of any size that it has had.
        least, greatest = shift.seen
        return (greatest - least) * slope_deg
    dilation = shift.dilations(np.array([signal]), np.array([size])).item()
    beyond = shift.beyond(dilation)
    not_followed = abs(dilation - float(np.clip(dilation, *shift.reach)))
    unseen_deg = beyond * (doubt_deg + _CURVING * slope_deg) + not_followed * slope_deg
    unpinned = max((abs(dilation - pinned) for pinned in shift.pinned), default=0.0)
    # All of the slope may have been a slip, and then the true one is still unknown.
    unconfirmed_deg = unpinned * math.hypot(slope_deg, doubt_deg, _USUAL_SLOPE_DEG)
    return max(unseen_deg * _unlikeness(beyond), unconfirmed_deg * _unlikeness(unpinned))


def _unlikeness(apart: float) -> float:
    """From 0 for dilations that are alike, to 1 for those that are twice as far apart."""
    return max(0.0, min(apart / LIKE_SEEN - 1, 1.0))


def _eyes(mapper: Mapper[Any], screen: Screen) -> Iterator[_Eye]:
    for number, (mapped, shift) in enumerate(zip(mapper.eyes, mapper.pupil_shifts, strict=False)):
        if mapped and shift:
            (x, y), dx, dy = mapped.centre, _STEP * shift.scale[0], _STEP * shift.scale[1]
            around = [(x + dx, y), (x, y + dy), (x - dx, y), (x, y - dy)]
            places_deg = np.array([screen.to_deg(*mapped.point(*signal)) for signal in around])
            yield _Eye(number, shift, (places_deg[:2] - places_deg[2:]) / (2 * _STEP))
