"""Sample times for a device that sends only a steady stream, perhaps with a counter.

Bytes arrive late by a varying amount, but never early. So the true relation between the device's
time and the host's is the line that runs just under the arrivals: its slope is the skew, found as
in Moon, Skelly and Towsley (1999), and its height comes from the last few seconds.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence

from gazed.samples import Sample

BUCKET_S = 0.5
FIT_BUCKETS = 3
SKEW_BUCKETS = 64
OFFSET_BUCKETS = 4
MAX_SLEW = 0.02
"""A correction may stretch or shrink the step between samples by this share."""
LATE_S = 0.04
"""Later than USB bursts explain: either a backlog, or the device stood still."""
FIRST_READ_S = 0.1
"""A first read that is longer is a backlog, of an age that nothing shows yet."""
STEADY_S = 0.005
BURST_S = 0.02
VERDICT_READS = 4
VERDICT_S = 0.1
"""A backlog has cleared after this long."""
LONGEST_HOLD_S = 1.0
"""What has not cleared after this much reading is no backlog: the skew was learnt wrongly."""
PAUSE_S, PAUSE_JITTERS = 0.0025, 1.5
"""Reads that are late by this, and by so many times their usual lateness, may follow a pause."""
PAUSE_VERDICT_S = 0.06
JITTER_GAIN = 0.1
STOP_S = 0.25
"""A device that stood still for this long may have restarted."""


class DeviceClock:
    """Moves samples from the device's time to the host's. Times strictly increase."""

    def __init__(self, losses: Counter[str], on_stop: Callable[[], None] = lambda: None) -> None:
        self._losses = losses
        self._on_stop = on_stop
        self._jitter_s = self._pause_s = self._holding_s = self._held_at = 0.0
        self._host_s = -math.inf
        self._slope = 1.0
        self._steady_offset_s = self._last_offset_s = self._steady_since = 0.0
        self._steady_from = self._steady_reads = 0
        self.reset()

    def reset(self) -> None:
        """Forget the device's time, as after a reconnection."""
        self._floors: deque[tuple[float, float]] = deque(maxlen=SKEW_BUCKETS)
        self._floor = (0.0, 0.0)
        self._floor_lag_s = self._offset_s = math.inf
        self._device_s: float | None = None
        self._bucket_ends = -math.inf
        self._held: list[Sample] = []
        self._late: list[tuple[float, float]] = []
        """The time and offset of each read since the last that was on time."""

    def device_time(self, now: float) -> float:
        """The device's time at host time `now`; minus infinity before the first sample."""
        return (now - self._offset_s) / self._slope

    def stamp(self, samples: list[Sample], now: float) -> list[Sample]:
        """Restamp the samples of one read, whose `t` is the device's time in seconds.

        Samples that come very late are kept back until it is clear why, and returned by a later
        call, so that neither a backlog nor a pause of the device gets wrong times.
        """
        newest = samples[-1].t
        offset = now - self._slope * newest
        if offset - self._offset_s > LATE_S:
            return self._hold(samples, offset, now)
        if self._offset_s == math.inf and (self._held or newest - samples[0].t > FIRST_READ_S):
            return self._hold(samples, offset, now)
        if self._held:
            samples, self._held = self._held + samples, []
        if offset - self._offset_s > PAUSE_S:
            self._watch(offset, now)
        elif self._late:
            self._late.clear()
        lag_s = offset - self._offset_s
        self._jitter_s += JITTER_GAIN * ((lag_s if lag_s > 0 else 0.0) - self._jitter_s)
        if offset < self._floor_lag_s:
            self._floor, self._floor_lag_s = (newest, now), offset
            self._offset_s = min(self._offset_s, offset)

        host = self._slope * newest + self._offset_s
        pace = self._slope
        if self._device_s is not None:
            span = newest - self._device_s
            steady = self._host_s + pace * span
            room = MAX_SLEW * span
            if not steady - room <= host <= steady + room or host > now:
                host = min(max(host, steady - room), steady + room, now)
            pace = (host - self._host_s) / span
        elif host - (newest - samples[0].t) * pace <= self._host_s:
            pace = (host - self._host_s) / (newest - samples[0].t + 1e-4)
        self._device_s, self._host_s = newest, host
        for sample in samples:
            sample.t = host - (newest - sample.t) * pace
        if now > self._bucket_ends:
            self._refit(now)
        return samples

    def _watch(self, offset: float, now: float) -> None:
        """Notices a pause that is too short to keep samples back for: all reads stay late alike."""
        late = self._late
        if not late:
            self._pause_s = PAUSE_S + PAUSE_JITTERS * self._jitter_s
        if offset - self._offset_s < self._pause_s:
            late.clear()
            return
        late.append((now, offset))
        late_since, _ = late[0]
        if now - late_since < PAUSE_VERDICT_S or len(late) < VERDICT_READS:
            return
        half = len(late) // 2
        before, after = (min(each for _, each in reads) for reads in (late[:half], late[half:]))
        if abs(after - before) > self._pause_s / 2:
            del late[:half]  # A backlog that drains, or a device that is slow.
        else:
            self._jitter_s = (self._pause_s - PAUSE_S) / PAUSE_JITTERS
            self._losses["pauses"] += 1
            self.reset()
            self._offset_s = min(before, after)

    def _hold(self, samples: list[Sample], offset: float, now: float) -> list[Sample]:
        """Keeps a late read back. Once reads are steady again, returns what can be dated."""
        self._holding_s = self._holding_s + min(now - self._held_at, BURST_S) if self._held else 0
        self._held_at = now
        if self._holding_s > LONGEST_HOLD_S:
            self._losses["undatable_samples"] += len(self._held) + len(samples)
            self._slope = 1.0
            self.reset()
            return []
        sooner = offset < self._steady_offset_s - STEADY_S
        if sooner or offset > self._last_offset_s + BURST_S or not self._held:
            self._steady_since = now
            self._steady_offset_s = offset
            self._steady_from = len(self._held) + len(samples)
            self._steady_reads = 0
        self._held += samples
        self._last_offset_s = offset
        self._steady_reads += 1
        if now - self._steady_since < VERDICT_S or self._steady_reads < VERDICT_READS:
            return []
        held = self._held
        late_s = self._steady_offset_s - self._offset_s
        if len(self._floors) < FIT_BUCKETS and 0 < late_s < 2 * LATE_S:
            # It crept up before any skew was known: the device is slower than its nominal rate.
            device, host = self._floors[0] if self._floors else self._floor
            self._set_slope((now - host) / (held[-1].t - device))
        elif late_s > 0:
            self._losses["pauses"] += 1
            if late_s > STOP_S:
                self._on_stop()
        # Only what has come at a steady pace since can be dated.
        self._losses["undatable_samples"] += self._steady_from
        self.reset()
        self._offset_s = now - self._slope * held[-1].t
        return self.stamp(held[self._steady_from :], now)

    def _set_slope(self, slope: float) -> None:
        self._slope = min(2.0, max(0.5, slope))

    def _refit(self, now: float) -> None:
        """Closes the bucket, and fits the skew and the offset again."""
        # The very first read is a bucket of its own, and says little.
        if self._bucket_ends > -math.inf:
            if len(self._floors) >= FIT_BUCKETS and self._floor_lag_s > self._offset_s + STEADY_S:
                # No read of a whole bucket was on time: a short pause, which is not skew.
                self._losses["pauses"] += 1
                self._floors.clear()
                self._device_s = None
            self._floors.append(self._floor)
            if len(self._floors) >= FIT_BUCKETS:
                self._set_slope(_slope_under(self._floors))
            recent = list(self._floors)[-OFFSET_BUCKETS:]
            self._offset_s = min(host - self._slope * device for device, host in recent)
        self._floor_lag_s = math.inf
        self._bucket_ends = now + BUCKET_S


def _slope_under(points: Sequence[tuple[float, float]]) -> float:
    """The slope of the lower convex hull, half way along."""
    hull: list[tuple[float, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    (first_x, _), (last_x, _) = hull[0], hull[-1]
    middle = (first_x + last_x) / 2
    right = next(i for i, (x, _) in enumerate(hull) if x > middle)
    (x0, y0), (x1, y1) = hull[right - 1], hull[right]
    return (y1 - y0) / (x1 - x0)


class ArrivalClock:
    """Times for a device that has no counter, so that nothing tells of a lost sample.

    Counting samples would go wrong at each loss, and wherever the true rate is not the nominal one.
    """

    def __init__(self, rate_hz: float, losses: Counter[str], on_stop: Callable[[], None]) -> None:
        self._period_s = 1 / rate_hz
        self._losses = losses
        self._on_stop = on_stop
        self._behind = False
        self._last = -math.inf

    def stamp(self, samples: list[Sample], now: float, full_read: bool) -> list[Sample]:
        """Dates the newest sample of a read at `now`, and the others evenly before it."""
        # A full read, and the rest after it, is a backlog from a buffer that may have overflowed.
        was_behind, self._behind = self._behind, full_read
        if samples and (was_behind or self._behind):
            self._losses["undatable_samples"] += len(samples)
            self._last = now
            return []
        if not samples:
            return samples
        if 2 * STOP_S < now - self._last - len(samples) * self._period_s < math.inf:
            self._on_stop()
        now = max(now, self._last + 1e-6 * len(samples))
        step_s = min(self._period_s, (now - self._last) / len(samples))
        for age, sample in enumerate(reversed(samples)):
            sample.t = now - age * step_s
        self._last = now
        return samples


class PacketCounter:
    """Tells from a wrapping counter how many packets went missing. Learns the counter's step."""

    def __init__(self, modulo: int) -> None:
        self._modulo = modulo
        self._step = modulo
        self._last: int | None = None

    def missing(self, value: int) -> int:
        """The packets between the previous one and this, if fewer than one turn of the counter."""
        last, self._last = self._last, value
        if last is None:
            return 0
        advance = (value - last) % self._modulo
        if 0 < advance < self._step:
            self._step = advance
        return max(0, advance // self._step - 1)
