"""Replays the `pupil.pldata` of a Pupil recording: msgpack pairs of a topic and a packed datum."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

import msgpack
from msgspec.structs import replace

from gazed.errors import GazedError
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.pupil.datum import EYE_IDS, MALFORMED, Datum, Eyes, decode_datum, topics
from gazed.sources.replay.pacing import Pacer, ReplaySettings

MAX_RECORD_BYTES = 1 << 20
RATE_DATA = 400
STEPS_S = (-1.0, 30.0)
"""A step between timestamps that is outside these is a reset of Pupil's clock."""


def _read(settings: ReplaySettings, losses: Counter[str]) -> Iterator[Datum]:
    wanted = topics(settings.eyes)
    try:
        with settings.file.open("rb") as file:
            for topic, packed in msgpack.Unpacker(file, max_buffer_size=MAX_RECORD_BYTES):
                if topic in wanted:
                    try:
                        yield decode_datum(packed)
                    except MALFORMED:
                        losses["malformed"] += 1
    except OSError as error:
        raise GazedError(f"Cannot read {settings.file}: {error.strerror}.") from error
    except (ValueError, TypeError, msgpack.UnpackException):
        # Records have no separator by which to find the next one.
        losses["damaged_ends"] += 1


class Driver(BaseDriver[ReplaySettings]):
    Settings = ReplaySettings
    patience_s = math.inf

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        eyes = tuple(EYE_IDS) if settings.eyes == ("both",) else settings.eyes
        settings = replace(settings, eyes=eyes, unit="normalized", pupil_unit="pixels")
        data = sorted((d.id, d.timestamp) for d in islice(_read(settings, Counter()), RATE_DATA))
        steps = [b - a for (i, a), (j, b) in pairwise(data) if i == j and b > a]
        if not steps:
            raise GazedError(
                f"{settings.file} has no 2d pupil data. Give the pupil.pldata of a recording "
                "made by Pupil Capture 2.0 or later."
            )
        return replace(settings, rate_hz=min(20_000, max(1, round(1 / statistics.median(steps)))))

    async def run(self, feed: Feed) -> None:
        settings = self.settings
        eyes, pacer = Eyes(settings.eyes, settings.min_confidence), Pacer(0.0, settings.speed)
        origins: list[float] = []
        t = -1 / settings.rate_hz
        for datum in _read(settings, self.losses):
            # Around a reset, one eye's data may still bear the clock that the other has left.
            times = [datum.timestamp - origin for origin in origins]
            if plausible := [new for new in times if STEPS_S[0] < new - t < STEPS_S[1]]:
                t = plausible[0]
            else:
                if origins:
                    self.losses["clock_resets"] += 1
                t += 1 / settings.rate_hz
                origins = [datum.timestamp - t, *origins[:1]]
            await pacer.until(t)
            feed.samples([eyes.sample(datum, t + pacer.shift_s)])
