"""For trackers that send rows of numbers: which channels are the eye, and when it is lost."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, TypeAlias

from msgspec import Meta

from gazed.errors import GazedError
from gazed.profiles import SourceSettings
from gazed.samples import MAX_VALUE, PER_EYE, Sample, of_eye
from gazed.sources.serial.port import READ_BYTES, SerialSettings

Channel: TypeAlias = Annotated[int, Meta(ge=1, le=4096)]
"""Counted from 1, as the devices' manuals do."""

_LOST = (math.nan, math.nan)


def check_channels(source: SourceSettings, eye: Sequence[object], pupil: Sequence[object]) -> None:
    if len(eye) != PER_EYE * len(source.eyes):
        raise GazedError(
            f"channels must give x and y for each of eyes = {list(source.eyes)}, so "
            f"{PER_EYE * len(source.eyes)} channels, not {len(eye)}."
        )
    if len(pupil) != (len(source.eyes) if source.pupil_unit else 0):
        raise GazedError("pupil_channels (one for each eye) and pupil_unit go together.")


class SerialChannelSettings(SerialSettings, kw_only=True, frozen=True):
    channels: tuple[Channel, ...]
    """x and y of each eye."""
    pupil_channels: tuple[Channel, ...] = ()
    lost_values: tuple[float, ...] = ()
    """What the tracker sends as x or y when it has no eye, or when its amplifier saturates."""

    def __post_init__(self) -> None:
        check_channels(self, self.channels, self.pupil_channels)


def to_sample(t: float, values: Sequence[float], eyes: int, lost: Sequence[float]) -> Sample:
    """A sample from x and y of each eye, followed by the pupil sizes if there are any."""
    eye: tuple[float, ...] = ()
    pupil: tuple[float, ...] = ()
    confidence = 0.0
    for index in range(eyes):
        x, y = values[of_eye(index)]
        seen = abs(x) + abs(y) < MAX_VALUE and x not in lost and y not in lost
        eye += (float(x), float(y)) if seen else _LOST
        if seen:
            confidence = 1.0
        if len(values) > PER_EYE * eyes:
            size = values[PER_EYE * eyes + index]
            pupil += (float(size) if seen and 0 < size < MAX_VALUE else math.nan,)
    return Sample(t, eye, confidence, pupil)


class ArrivalClock:
    """Times for a device that has no counter, so that nothing tells of a lost sample.

    Counting samples would go wrong at each loss, and wherever the true rate is not the nominal one.
    """

    def __init__(self, rate_hz: float, losses: Counter[str]) -> None:
        self._period_s, self._losses = 1 / rate_hz, losses
        self._behind = False
        self._last = -math.inf

    def stamp(self, samples: list[Sample], now: float, read_bytes: int) -> list[Sample]:
        """The newest sample of a read is from `now`, and the others precede it evenly."""
        # A full read, and the rest after it, is a backlog from a buffer that may have overflowed.
        was_behind, self._behind = self._behind, read_bytes >= READ_BYTES - 1
        if samples and (was_behind or self._behind):
            self._losses["undatable_samples"] += len(samples)
            return []
        if not samples:
            return samples
        now = max(now, self._last + 1e-6 * len(samples))
        step_s = min(self._period_s, (now - self._last) / len(samples))
        for age, sample in enumerate(reversed(samples)):
            sample.t = now - age * step_s
        self._last = now
        return samples
