"""What a mapper knows of the pupil's shift, in degrees of gaze."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats, to_deg
from gazed.geometry.screen import Screen
from gazed.mapping.mapper import Mapper
from gazed.mapping.pupil import LIKE_SEEN, PupilShift
from gazed.protocol.results import EyeShift, PupilFindings

_STEP = 0.1
_RADII = 1.5
"""The radius that holds 90% of normal errors, in their root mean square."""
_CURVING = 0.3
"""The share by which the slope may differ beyond the sizes that it was learnt from."""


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


def unseen_size_deg(
    mapper: Mapper[Any], screen: Screen, pupil: ArrayLike, eye: Floats | None = None
) -> float:
    """What the bound must allow for a pupil of this size, or of one for each eye.

    `eye` is the signal at the time, by which foreshortening is told from a narrow pupil.
    """
    sizes = as_floats(pupil, "pupil")
    if sizes.shape not in ((), (1,), (len(mapper.eyes),)):
        raise GazedError(f"pupil must be one size, or one for each eye, not {sizes.shape}.")
    sizes = np.broadcast_to(sizes, len(mapper.eyes))
    allowed_deg = 0.0
    for number, shift, degrees in _eyes(mapper, screen):
        signal = shift.centre if eye is None else eye.reshape(-1, 2)[number]
        dilation = shift.dilations(np.array([signal]), sizes[[number]]).item()
        beyond = shift.beyond(dilation)
        if beyond <= LIKE_SEEN:
            continue
        slope_deg = float(np.hypot(*shift.slope @ degrees))
        doubt_deg = float(np.linalg.norm(np.diag(shift.doubt) @ degrees))
        not_followed = abs(dilation - float(np.clip(dilation, *shift.reach)))
        own_deg = beyond * (_RADII * doubt_deg + _CURVING * slope_deg) + not_followed * slope_deg
        allowed_deg += (
            own_deg * min(beyond / LIKE_SEEN - 1, 1) * float(np.mean(mapper.weights[number]))
        )
    return allowed_deg


def _eyes(mapper: Mapper[Any], screen: Screen) -> Iterator[_Eye]:
    for number, (mapped, shift) in enumerate(zip(mapper.eyes, mapper.pupil_shifts, strict=False)):
        if mapped and shift:
            steps = _STEP * np.diag(shift.scale)
            ahead, behind = (mapped.predict(mapped.centre + way * steps) for way in (1, -1))
            yield _Eye(
                number, shift, (to_deg(screen, ahead) - to_deg(screen, behind)) / (2 * _STEP)
            )
