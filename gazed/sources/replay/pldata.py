"""Replays a Pupil recording's `pupil.pldata`, or the `offline_pupil.pldata` that Player made."""

import asyncio
import math
import statistics
from itertools import islice, pairwise

from msgspec.structs import replace

from gazed.errors import GazedError
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.pupil.datum import EYE_IDS, Eyes, decode_datum, topics
from gazed.sources.replay.pacing import Pacer, ReplaySettings
from gazed.storage.pldata import PlData

RATE_DATA = 400
STEPS_S = (-1.0, 30.0)
"""A step between timestamps that is outside these is a reset of Pupil's clock."""


class Driver(BaseDriver[ReplaySettings]):
    Settings = ReplaySettings
    patience_s = math.inf

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        eyes = tuple(EYE_IDS) if settings.eyes == ("both",) else settings.eyes
        settings = replace(settings, eyes=eyes, unit="normalized", pupil_unit="pixels")
        first = islice(PlData(settings.file).pupils(topics(eyes), decode_datum), RATE_DATA)
        data = sorted((datum.id, datum.timestamp) for datum in first)
        steps = [b - a for (i, a), (j, b) in pairwise(data) if i == j and b > a]
        if not steps:
            raise GazedError(
                f"{settings.file} has no 2d pupil data. Give the pupil.pldata of a recording "
                "made by Pupil Capture 2.0 or later."
            )
        return replace(settings, rate_hz=min(20_000, max(1, round(1 / statistics.median(steps)))))

    async def run(self, feed: Feed) -> None:
        settings, file = self.settings, PlData(self.settings.file)
        data = await asyncio.to_thread(file.pupils, topics(settings.eyes), decode_datum)
        eyes, pacer = Eyes(settings.eyes, settings.min_confidence), Pacer(0.0, settings.speed)
        origins: list[float] = []
        t = -1 / settings.rate_hz
        for datum in data:
            self._count(file)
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
        self._count(file)

    def _count(self, file: PlData) -> None:
        if file.damage:
            self.losses["damaged"] = len(file.damage)
