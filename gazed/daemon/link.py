"""Keeps the tracker's driver running, and knows whether samples flow."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from gazed.daemon.hub import Hub
from gazed.daemon.problems import Problems, log
from gazed.errors import GazedError
from gazed.formats.rate import MAX_RATE_HZ
from gazed.samples import Sample
from gazed.signal.spacing import SILENCE_S, silence_s, spacing_of
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.replay.pacing import ReplaySettings

RETRY_S = 0.25
RATE_TICKS = 21
WRONG_RATE_FACTOR = 1.5
FIRST_S, FIRST_SAMPLES = 0.3, 20
"""A rate is found from this much, which is not passed on: everything after it depends on it."""
SAME_RATE_SHARE = 0.15


class _Tally(NamedTuple):
    """How many samples had come by a tick."""

    t: float
    samples: int


class Link:
    def __init__(self, driver: BaseDriver[Any], hub: Hub, problems: Problems) -> None:
        self.driver, self._hub, self._problems = driver, hub, problems
        self._counts: deque[_Tally] = deque([_Tally(hub.now(), 0)], maxlen=RATE_TICKS)
        self._heard_at = -math.inf
        self._ahead_s = 0.0
        """How far a fast replay had run ahead of the clock when it ended."""
        self._patience: asyncio.Timeout | None = None
        self._started_at = self._lost_at = self._timely_at = hub.now()
        self._late = 0
        self._first_times: list[float] | None = None
        """The times of a connection's first samples, while its rate is being found."""
        self._rate_is_due = asyncio.Event()

    @property
    def _silence_s(self) -> float:
        driver = self.driver
        return silence_s(driver.settings.rate_hz) + driver.lateness_s

    @property
    def connected(self) -> bool:
        """Whether samples are flowing, which an open port alone does not show."""
        fresh = self._hub.pipeline.next_seq != self._counts[-1].samples
        return fresh or self._counts[-1].t - self._heard_at < self._silence_s

    @property
    def problem(self) -> str | None:
        starting = None if self.connected else "The tracker has not sent a sample yet."
        return self._problems.get("source") or starting

    def samples(self, samples: list[Sample]) -> None:
        """Pass a read on, with the driver's interruptions added to each sample's epoch."""
        if self._first_times is not None:
            self._note_times(self._first_times, samples)
            return
        if epoch := self.driver.epoch:
            for sample in samples:
                sample.epoch += epoch
        self._hub.samples(samples)

    def _note_times(self, times: list[float], samples: list[Sample]) -> None:
        times.extend(sample.t for sample in samples)
        if len(times) >= FIRST_SAMPLES and times[-1] - times[0] >= FIRST_S:
            self._rate_is_due.set()

    async def find_rates(self, take: Callable[[float], Awaitable[None]]) -> None:
        """Has each connection's rate taken on, if it is new, before its samples are passed on."""
        while True:
            await self._rate_is_due.wait()
            times = self._first_times
            if not (times and self._rate_is_due.is_set()):
                continue
            measured_hz = 1 / spacing_of(np.array(times)).period_s
            # Two digits make 119.8 the nominal 120.
            rate_hz = min(max(float(f"{measured_hz:.2g}"), 1), MAX_RATE_HZ)
            if abs(rate_hz / self.driver.settings.rate_hz - 1) > SAME_RATE_SHARE:
                await take(rate_hz)
            if self._first_times is times:  # or the tracker has reconnected meanwhile
                self._first_times = None
                self._rate_is_due.clear()

    async def run(self, feed: Feed) -> None:
        while True:
            first_seq = self._hub.pipeline.next_seq
            self._first_times = [] if self.driver.settings.finds_rate else None
            self._rate_is_due.clear()
            try:
                async with asyncio.timeout(None) as self._patience:
                    self._started_at = self._hub.now()
                    await self.driver.run(feed)
                self._problems.set("source", "The file has ended.")
                self._ahead_s = max(0.0, self._hub.pipeline.newest.t - self._hub.now())
                return
            except TimeoutError:
                problem = (
                    f"The tracker has sent nothing usable for {self.driver.patience_s:g} s. Check "
                    "that it is switched on, and that `device` and its settings are the right ones."
                )
            except GazedError as error:
                problem = str(error)
            except Exception as error:
                log.exception("The driver failed.")
                problem = f"The driver failed: {error!r}."
            finally:
                self._patience = None
            if self._hub.pipeline.next_seq != first_seq:
                self.driver.interrupted()
            self._problems.set("source", problem)
            await asyncio.sleep(RETRY_S)

    def tick(self, t: float) -> None:
        before, count = self._counts[-1], self._hub.pipeline.next_seq
        self._counts.append(_Tally(t, count))
        late = self._hub.pipeline.late - self._late
        self._late += late
        if count - before.samples > late or not self.connected:
            self._timely_at = t
        if count != before.samples:
            self._heard_at = t
            if t - self._timely_at > self._silence_s:
                self._problems.set("source", "The tracker's timestamps have gone back.")
                self._hub.silent(None)
            elif self._patience:
                self._problems.set("source", self._rate_problem())
        elif t - before.t > 2 * self._silence_s:
            # The daemon itself stood still, and has yet to read what came meanwhile.
            self._heard_at += t - before.t
            self._started_at += t - before.t
        elif not self.connected:
            self._in_silence(t)

    def _in_silence(self, t: float) -> None:
        overdue = t - max(self._heard_at, self._started_at) > self.driver.patience_s
        if overdue and self._patience and not self._patience.expired():
            self._patience.reschedule(0)
        if self._heard_at > -math.inf and not self._problems.get("source"):
            self._problems.set("source", "The tracker has gone silent.")
        if t - self._lost_at >= SILENCE_S:
            self._lost_at = t
            held_up = t - self._heard_at < self.driver.backlog_s
            # Dated back, so that a sample which is on its way is not behind it.
            back_s = self._silence_s + self.driver.settings.delay_ms / 1000
            self._hub.silent(None if held_up else t + self._ahead_s - back_s)

    def _rate_hz(self, earlier: _Tally, later: _Tally) -> float:
        """Return one eye's rate between two counts, also where each eye has its own camera."""
        cameras = sum(seq >= self._counts[0].samples for seq in self._hub.last_seq_of_eye.values())
        if not cameras or later.t <= earlier.t:
            return 0.0
        return (later.samples - earlier.samples) / (later.t - earlier.t) / cameras

    def _rate_problem(self) -> str | None:
        settings = self.driver.settings
        if isinstance(settings, ReplaySettings) or len(self._counts) < RATE_TICKS:
            return None
        # The median, since the backlog after a stall comes all in one tick.
        usual_hz = median(self._rate_hz(*pair) for pair in pairwise(self._counts))
        mean_hz = self._rate_hz(self._counts[0], self._counts[-1])
        if min(usual_hz, mean_hz) > WRONG_RATE_FACTOR * settings.rate_hz:
            return (
                f"The tracker sends far more than {settings.rate_hz:g} samples a second. "
                "Check `rate_hz`: times and filters depend on it."
            )
        return None

    def status(self) -> dict[str, Any]:
        settings, late = self.driver.settings, self._hub.pipeline.late
        return {
            "device": settings.device,
            "connected": self.connected,
            "rate_hz": round(self._rate_hz(self._counts[0], self._counts[-1]), 1),
            "nominal_rate_hz": settings.rate_hz,
            "eyes": settings.eyes,
            "losses": dict(self.driver.losses) | ({"out_of_order": late} if late else {}),
            "problem": self.problem,
        }
