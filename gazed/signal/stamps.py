"""Times that a sender has stamped on the host's clock, checked against their arrival.

Stamps are left as they are for as long as their age on arrival is steady. When it jumps, samples
are held until it is clear why. A backlog clears. After a step of the sender's clock the new age
stays, and the stamps have jumped by as much, so they are moved back to the age that they had.
"""

import math
from collections import Counter
from itertools import pairwise

from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.signal.clock import STEADY_S, VERDICT_S

STEP_S = 0.02
"""A smaller step passes for jitter."""
HICCUP_S = 0.25
"""Stamps that do not go back may be this much older than usual: a sender can be busy."""
MAX_AGE_S = 1.0
"""Stamps that start further off than this, or creep that far, are from a clock that is wrong."""
MAX_BACKLOG_S = 5.0
"""They may be this much older if they fell behind at once, as no clock does: the sender stalled."""
SYNC_ERROR_S = 0.002
"""How far into the future the error of LSL's clock correction can put a true stamp."""
BUCKET_S = 0.25
REPEATS = 3
"""Two samples may share a stamp, one for each eye."""
_WILD_S = 60.0
"""Older than anything that LSL keeps for a reader, such as a stamp of 0."""

_REMEDY = "Its sender must stamp each sample with LSL's local_clock(), and send it at once."


class StampClock:
    """For one connection. It raises `GazedError` where no right time can be had."""

    def __init__(self, rate_hz: float, losses: Counter[str]) -> None:
        self._period_s = 1 / rate_hz
        self._losses = losses
        self._shift_s = self._backlog_s = 0.0
        self._earlier_age_s = self._least_age_s = math.inf
        """The least age of the sender's own stamps, in the last bucket and in this one."""
        self._bucket_ends = -math.inf
        self._last_stamp = self._passed_stamp = math.nan
        self._repeats = 0
        self._held: list[Sample] = []
        self._back_s = 0.0
        """The furthest that a held sample's stamp went back."""
        self._held_age_s = math.inf
        self._steady_since = 0.0

    def stamp(self, samples: list[Sample], now: float) -> list[Sample]:
        """Takes one read. Returns the samples whose time is now known, which may be none."""
        self._follow(samples)
        if not self._held:
            return []
        age_s = now - self._last_stamp
        usual_s = min(self._earlier_age_s, self._least_age_s)
        youngest_s = usual_s - STEP_S if self._shift_s else -STEP_S
        oldest_s = usual_s + (STEP_S if self._back_s else HICCUP_S)
        if not youngest_s < age_s < min(oldest_s, self._shift_s + self._backlog_s + MAX_AGE_S):
            if age_s < self._held_age_s - STEADY_S:
                self._held_age_s, self._steady_since = age_s, now
            if now - self._steady_since < VERDICT_S:
                return []
            age_s = min(age_s, self._held_age_s)
            self._judge(age_s, usual_s - self._shift_s)
        if now > self._bucket_ends:
            self._earlier_age_s = self._least_age_s
            self._least_age_s = age_s
            self._bucket_ends = now + BUCKET_S
        self._least_age_s = min(self._least_age_s, age_s)
        self._backlog_s = max(0.0, min(self._backlog_s, age_s - self._shift_s))
        return self._release(now)

    def _follow(self, samples: list[Sample]) -> None:
        for sample in samples:
            self._repeats = self._repeats + 1 if sample.t == self._last_stamp else 1
            if self._repeats >= REPEATS:
                raise GazedError(f"The tracker's samples share their timestamps. {_REMEDY}")
            if math.isfinite(sample.t):
                if sample.t < self._last_stamp:
                    self._go_back(self._last_stamp - sample.t)
                self._last_stamp = sample.t
                self._held.append(sample)
            else:
                self._losses["undatable_samples"] += 1

    def _go_back(self, back_s: float) -> None:
        if back_s > self._back_s + STEP_S:
            self._held_age_s = math.inf  # An age from before a step does not measure it.
        self._back_s = max(self._back_s, back_s)

    def _judge(self, age_s: float, latency_s: float) -> None:
        """Decides why the held samples' new age has lasted. `latency_s` is the true one before."""
        stamps = [self._passed_stamp, *(sample.t for sample in self._held)]
        jumps_s = [abs(b - a - self._period_s) for a, b in pairwise(stamps)]
        fallen_s = age_s - self._shift_s - latency_s
        stepped = max(jumps_s) > abs(fallen_s) / 2
        if fallen_s > HICCUP_S and not stepped:
            self._backlog_s = min(self._backlog_s + fallen_s, MAX_BACKLOG_S)
        if stepped:
            shift_s = 0.0 if -SYNC_ERROR_S < age_s < latency_s + STEP_S else age_s - latency_s
            for sample in self._held[: jumps_s.index(max(jumps_s))]:
                sample.t += self._shift_s - shift_s
        elif -MAX_AGE_S < age_s - self._shift_s < MAX_AGE_S + self._backlog_s:
            # A slower link, or a clock that has crept ahead: no sample is from the future.
            shift_s = min(self._shift_s, age_s)
        else:
            off_s = self._shift_s - age_s
            raise GazedError(f"The tracker's timestamps are {off_s:+.1f} s off. {_REMEDY}")
        if shift_s != self._shift_s:
            self._losses["clock_steps"] += 1
        self._shift_s = shift_s
        self._earlier_age_s = self._least_age_s = age_s

    def _release(self, now: float) -> list[Sample]:
        held, self._held = self._held, []
        self._passed_stamp = self._last_stamp
        self._back_s = 0.0
        self._held_age_s = math.inf
        for sample in held:
            sample.t += self._shift_s
        # One stamp from the future would make all that follow it seem out of order.
        dated = [sample for sample in held if now - _WILD_S < sample.t < now + STEP_S]
        if len(dated) < len(held):
            self._losses["undatable_samples"] += len(held) - len(dated)
        return dated
