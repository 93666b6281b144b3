"""For trackers that send rows of numbers: which channels are the eye, and when it is lost."""

import math
from collections.abc import Container, Sequence, Sized
from typing import Annotated, TypeAlias

from msgspec import Meta
from msgspec.structs import force_setattr

from gazed.errors import GazedError
from gazed.profiles import SourceSettings
from gazed.samples import GLINTS_PER_EYE, MAX_VALUE, PER_EYE, Sample, is_seen, of_eye, packed_glints

ChannelNumber: TypeAlias = Annotated[int, Meta(ge=1, le=4096)]
"""Counted from 1, as the devices' manuals do."""

_LOST = (math.nan, math.nan)


def check_channels(
    source: SourceSettings, eye: Sized, pupil: Sized, confidence: Sized, glints: Sized
) -> None:
    """Refuses channels that do not suit the eyes, and turns `glints` off if it has none."""
    each, odd = divmod(len(glints), PER_EYE * len(source.eyes))
    if odd or each > GLINTS_PER_EYE:
        raise GazedError(
            f"glint_channels must give x and y of up to {GLINTS_PER_EYE} reflections, and as many "
            f"for one eye as for the other, which {len(glints)} channels cannot."
        )
    force_setattr(source, "glints", source.glints and each > 0)
    if len(eye) != PER_EYE * len(source.eyes):
        raise GazedError(
            f"channels must give x and y for each of eyes = {list(source.eyes)}, so "
            f"{PER_EYE * len(source.eyes)} channels, not {len(eye)}."
        )
    if len(pupil) != (len(source.eyes) if source.pupil_unit else 0):
        raise GazedError("pupil_channels (one for each eye) and pupil_unit go together.")
    if len(confidence) not in (0, len(source.eyes)):
        raise GazedError("confidence_channels needs one for each eye. Both may name the same.")


def to_sample(
    t: float, values: Sequence[float], source: SourceSettings, lost: Container[float], glints: int
) -> Sample:
    """A sample from x and y of each eye, then any pupil sizes, then any confidences.

    The last `glints` values are x and y of the reflections, one eye's after the other's.
    """
    if glints:
        sample = to_sample(t, values[:-glints], source, lost, 0)
        sample.glints = _reflections(values[-glints:], source, lost) if source.glints else ()
        return sample
    eye: tuple[float, ...] = ()
    pupil: tuple[float, ...] = ()
    eyes, best = len(source.eyes), 0.0
    sizes_at = PER_EYE * eyes
    confidences = values[sizes_at + eyes if source.pupil_unit else sizes_at :]
    for index in range(eyes):
        x, y = values[of_eye(index)]
        confidence = confidences[index] if confidences else math.inf
        seen = is_seen(x, y, confidence, source.min_confidence) and x not in lost and y not in lost
        eye += (float(x), float(y)) if seen else _LOST
        if seen and confidence > best:
            best = confidence if confidence < 1 else 1.0
        if source.pupil_unit:
            size = values[sizes_at + index]
            pupil += (float(size) if seen and 0 < size < MAX_VALUE else math.nan,)
    return Sample(t, eye, best, pupil)


def _reflections(
    values: Sequence[float], source: SourceSettings, lost: Container[float]
) -> tuple[float, ...]:
    packed: tuple[float, ...] = ()
    each = len(values) // len(source.eyes)
    for first in range(0, len(values), each):
        own = values[first : first + each]
        points = [
            complex(x, y)
            for x, y in zip(own[::2], own[1::2], strict=True)
            if abs(x) + abs(y) < MAX_VALUE and x not in lost and y not in lost
        ]
        packed += packed_glints(points)
    return packed
