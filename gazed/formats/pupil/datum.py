"""Pupil's 2d pupil data as samples. Its two eye cameras run apart, and arrive in any order."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from gazed.errors import GazedError
from gazed.samples import Sample, is_seen

EYE_IDS: dict[str, Literal[0, 1]] = {"right": 0, "left": 1}
FRESH_PERIODS = 2.5
LEAST_FRESH_S, MOST_FRESH_S = 0.025, 0.06
"""The other eye's last value counts for that many periods, within these bounds."""
MALFORMED = (ValueError, RecursionError, msgspec.DecodeError)

_LOST = (math.nan, math.nan, math.nan, 0.0)


def topics(eyes: Sequence[str]) -> list[str]:
    """The topics of these eyes. Each 2d datum has a 3d twin, which would double the data."""
    if "both" in eyes or len(set(eyes)) < len(eyes):
        raise GazedError('eyes must be ["right", "left"], or one of the two.')
    return [f"pupil.{EYE_IDS[eye]}.2d" for eye in eyes]


class Datum(Struct, gc=False):
    """The fields that gazed uses; the decoder skips the others."""

    id: Literal[0, 1]
    timestamp: Annotated[float, Meta(ge=-1e12, le=1e12)]
    confidence: Annotated[float, Meta(ge=0, le=1.001)]
    norm_pos: tuple[float, float]
    diameter: float


decode_datum = msgspec.msgpack.Decoder(Datum).decode


class Eyes:
    """Makes a sample of each datum, without waiting for the other eye."""

    def __init__(self, eyes: Sequence[str], min_confidence: float) -> None:
        self._min_confidence = min_confidence
        self._alone = len(eyes) == 1
        self._first_id = EYE_IDS[eyes[0]]
        self._times = [-math.inf, -math.inf]
        self._values = [_LOST, _LOST]

    def sample(self, datum: Datum, t: float) -> Sample:
        x, y = datum.norm_pos
        size, confidence = datum.diameter, datum.confidence
        # A lost pupil is published too, at (0, 1) with a confidence of 0.
        if not (is_seen(x, y, confidence, self._min_confidence) and math.isfinite(size)):
            x, y, size, confidence = _LOST
        if self._alone:
            return Sample(t, (x, y), confidence, (size,))
        index = 0 if datum.id == self._first_id else 1
        apart_s, period_s = abs(t - self._times[1 - index]), t - self._times[index]
        fresh = apart_s < LEAST_FRESH_S or apart_s < min(MOST_FRESH_S, FRESH_PERIODS * period_s)
        self._times[index] = t
        self._values[index] = x, y, size, confidence
        other_x, other_y, other_size, other_confidence = self._values[1 - index] if fresh else _LOST
        confidence = confidence or other_confidence
        if index:
            return Sample(t, (other_x, other_y, x, y), confidence, (other_size, size), eye_index=1)
        return Sample(t, (x, y, other_x, other_y), confidence, (size, other_size), eye_index=0)
