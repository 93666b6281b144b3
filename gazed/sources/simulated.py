"""The simulated participant as a tracker. It looks at what the daemon is told is on display."""

import asyncio
import math
import random
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from gazed.geometry.areas import Area
from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.runtime.processes import Child
from gazed.samples import Sample
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.participant import SimulatedParticipant

Amount = Annotated[float, Meta(ge=0, le=1000)]

READ_PERIOD_S = 0.002
MAX_BACKLOG_S = 1.0
LOOK_S = (0.2, 0.5)
ELSEWHERE_SHARE = 0.15
"""Of the looks while areas are on display, so many go anywhere on the screen."""


class SimulatedSettings(SourceSettings, kw_only=True, frozen=True):
    seed: int = 0
    latency_ms: Amount = 200.0
    pursuit_lag_ms: Amount = 80.0
    noise_deg: Amount = 0.1
    blinks_per_minute: Amount = 10.0
    drift_deg_per_minute: Amount = 0.3
    shift_deg_per_mm: Amount = 0.3
    mouse: bool = False
    """The eye goes wherever the mouse is moved, and does not look around by itself."""


class SimulatedDriver(BaseDriver[SimulatedSettings]):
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
                shift_deg_per_mm=settings.shift_deg_per_mm,
            )
            for eye in range(len(settings.eyes))
        ]
        self._random = random.Random(settings.seed)
        self._areas: Sequence[Area] = ()
        self._looked_t, self._next_look_t = -math.inf, math.inf

    def show(self, x: float, y: float, t: float, moving: bool) -> None:
        self._next_look_t = math.inf
        for eye in self._eyes:
            eye.show(x, y, max(t, self._looked_t), moving)

    def light(self, brightness: float) -> None:
        for eye in self._eyes:
            eye.light(brightness)

    def display(self, areas: Sequence[Area], t: float) -> None:
        self._areas = areas
        first_t = min(self._next_look_t, t + self.settings.latency_ms / 1000)
        self._next_look_t = first_t if areas and not self.settings.mouse else math.inf

    async def run(self, feed: Feed) -> None:
        rate_hz = self.settings.rate_hz
        start, done = math.inf, 0
        async with aclosing(self._reads()) as reads:
            async for t in reads:
                start = min(start, t)
                due = int((t - start) * rate_hz) + 1
                # Like a device's buffer, this one overflows when nobody reads it.
                first = max(done, due - int(MAX_BACKLOG_S * rate_hz))
                if first > done:
                    self.losses["samples"] += first - done
                if due > first:
                    feed.samples([self.sample(start + n / rate_hz) for n in range(first, due)])
                done = due

    async def _reads(self) -> AsyncGenerator[float, None]:
        """The times at which to deliver what is due."""
        while not self.settings.mouse:
            await asyncio.sleep(max(READ_PERIOD_S, 0.25 / self.settings.rate_hz))
            yield now()
        async with Child("mouse") as child:
            before = None
            async for place in child.iterate("gazed.sources.mouse:pointer", READ_PERIOD_S):
                if place != before:
                    before = place
                    x, y = place
                    self._look(x, y, now())
                yield now()

    def sample(self, t: float) -> Sample:
        if t >= self._next_look_t:
            anywhere = self._random.uniform(0.1, 0.9), self._random.uniform(0.1, 0.9)
            astray = self._random.random() < ELSEWHERE_SHARE
            x, y = anywhere if astray else self._random.choice(self._areas).centre
            self._look(x, y, t)
            self._next_look_t = t + self._random.uniform(*LOOK_S)
        eye = tuple([value for each in self._eyes for value in each.sample(t)])
        pupil = tuple([each.pupil_mm for each in self._eyes]) if self.settings.pupil_unit else ()
        return Sample(t, eye, 0.0 if all(map(math.isnan, eye)) else 1.0, pupil)

    def _look(self, x: float, y: float, t: float) -> None:
        self._looked_t = t
        for eye in self._eyes:
            eye.look(x, y, t)
