"""The simulated participant as a tracker. It looks at the targets that the daemon is told of."""

import asyncio
import math
from typing import Annotated

from msgspec import Meta

from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.samples import Sample
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.participant import SimulatedParticipant

Amount = Annotated[float, Meta(ge=0, le=1000)]

READ_PERIOD_S = 0.002
MAX_BACKLOG_S = 1.0


class SimulatedSettings(SourceSettings, kw_only=True, frozen=True):
    seed: int = 0
    latency_ms: Amount = 200.0
    pursuit_lag_ms: Amount = 80.0
    noise_deg: Amount = 0.1
    blinks_per_minute: Amount = 10.0
    drift_deg_per_minute: Amount = 0.3


class Driver(BaseDriver[SimulatedSettings]):
    Settings = SimulatedSettings

    def __init__(self, settings: SimulatedSettings) -> None:
        super().__init__(settings)
        self._eyes = [
            SimulatedParticipant(
                settings.seed + eye,
                latency_s=settings.latency_ms / 1000,
                pursuit_lag_s=settings.pursuit_lag_ms / 1000,
                noise_deg=settings.noise_deg,
                blinks_per_minute=settings.blinks_per_minute,
                drift_deg_per_minute=settings.drift_deg_per_minute,
            )
            for eye in range(len(settings.eyes))
        ]

    def show(self, x: float, y: float, t: float, moving: bool) -> None:
        for eye in self._eyes:
            eye.show(x, y, t, moving)

    async def run(self, feed: Feed) -> None:
        rate_hz, start, done = self.settings.rate_hz, now(), 0
        while True:
            await asyncio.sleep(max(READ_PERIOD_S, start + done / rate_hz - now()))
            due = int((now() - start) * rate_hz) + 1
            # Like a device's buffer, this one overflows when nobody reads it.
            first = max(done, due - int(MAX_BACKLOG_S * rate_hz))
            if first > done:
                self.losses["samples"] += first - done
            if due > first:
                feed.samples([self._sample(start + index / rate_hz) for index in range(first, due)])
            done = due

    def _sample(self, t: float) -> Sample:
        eye = tuple([value for each in self._eyes for value in each.sample(t)])
        return Sample(t, eye, 0.0 if all(map(math.isnan, eye)) else 1.0)
