"""Fixations, saccades, pursuit and blinks, found sample by sample.

Starts and ends are announced as soon as they are known, and dated back to when they happened.
An event that proves to be something else ends `aborted`.
"""

from collections import deque
from collections.abc import Callable
from itertools import islice
from math import hypot, inf

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import as_floats
from gazed.signal import blinks
from gazed.signal.onset import SaccadeOnset
from gazed.signal.open_event import Events, OpenEvent
from gazed.signal.pursuit import PursuitClassifier
from gazed.signal.saccades import Movement, Point, distance_deg

LOWEST_RATE_HZ = 5
HIGHEST_RATE_HZ = 1000
"""Faster samples are averaged down to this."""
SPAN_S = (0.004, 0.024)
NOISE_DEG_S = 15.0
"""Speed is measured over the shortest span that keeps its median below this."""
NOISE_RATE_HZ = 4.0
"""How fast the noise estimate can change, in e-folds a second."""
QUIETEST_DEG = 0.005
ONSET_DEG_S, ONSET_NOISES = 30.0, 4.0
"""A saccade starts above both a speed and a multiple of the median speed."""
RESTLESS = 0.55
"""The share of that threshold above which the eye has not settled."""
CONFIRM_S = 0.009
"""A crossing is confirmed by the next sample, where that comes this soon."""
ONSET_SAMPLES = 8
"""Where noise stretches the span to this many, their mean shows a saccade sooner than its ends."""
STEP_S = 0.02
"""Slow movements are judged on means over this long."""
SHORTEST_FIXATION_S = 0.05
BLINK_S = (0.03, 1.0)
"""A shorter loss is bridged, and a longer one is no blink."""
REOPENING_S = (0.025, 0.2)
"""After a loss, a blink ends once gaze has been still for the first, or back for the second."""


class EventDetector:
    """The live classifier. `blinks_in_signal` is for a tracker that does not report loss.

    `blinking` says that the newest sample is part of a blink, or looks so, and has no position.
    """

    def __init__(self, rate_hz: float, blinks_in_signal: bool = False) -> None:
        self._block = max(1, round(rate_hz / HIGHEST_RATE_HZ))
        self._period_s = self._block / rate_hz
        self._blinks_in_signal = blinks_in_signal
        self._gap_s = BLINK_S[0] + 3.5 * self._period_s
        self._step_size = max(1, round(STEP_S / self._period_s))
        self._noise_gain = 1 + min(NOISE_RATE_HZ * self._period_s, 0.03)
        self._recent_size = max(8, 2 * self._step_size)
        self._recent: deque[Point] = deque(maxlen=self._recent_size)
        self._steps: deque[Point] = deque(maxlen=12)
        self._event = OpenEvent()
        self._movement: Movement
        self._crossed, self._last_t = False, -inf
        self._state: Callable[[Point, float], Events]
        self.reset()

    def reset(self) -> Events:
        """Forgets the signal, and ends the event that is under way."""
        events = self._interrupt(aborted=self._event.kind == "saccade")
        self._event = OpenEvent()
        self._pursuit = PursuitClassifier(self._step_size * self._period_s)
        self._onset = SaccadeOnset(self._period_s, ONSET_DEG_S, self._noise_gain)
        self._noise_deg, self._noisy = 0.0, False
        self._lag, self._span_s = 1, self._period_s
        self._lost_t: float | None = None
        self._summed, self._sum_x, self._sum_y = 0, 0.0, 0.0
        return events

    def push(self, t: float, x_deg: float, y_deg: float) -> Events:
        """Takes one sample, NaN where lost, and returns the `(topic, body)` pairs it reveals."""
        if not -inf < x_deg + y_deg < inf:
            return self._lose(t)
        if self._block > 1 and self._lost_t is None:
            self._summed += 1
            self._sum_x += x_deg
            self._sum_y += y_deg
            if self._summed < self._block:
                return ()
            x_deg, y_deg = self._sum_x / self._block, self._sum_y / self._block
            self._summed, self._sum_x, self._sum_y = 0, 0.0, 0.0
        point = (t, x_deg, y_deg)
        if not 0 < t - self._last_t < self._gap_s or (self.blinking and self._lost_t is not None):
            return self._resume(point)
        self._last_t, self._lost_t = t, None
        then, x, y = self._recent[-self._lag]
        self._recent.append(point)
        span_s = t - then if t - then > self._span_s else self._span_s
        vx, vy = self._pursuit.velocity_deg_s
        moved_deg = hypot(x_deg - x - vx * span_s, y_deg - y - vy * span_s)
        # A running median in one multiplication: saccades hardly move it, and it cannot stick.
        if moved_deg > self._noise_deg:
            self._noise_deg *= self._noise_gain
        elif self._noise_deg > QUIETEST_DEG:
            self._noise_deg /= self._noise_gain
        limit_deg = ONSET_NOISES * self._noise_deg
        if limit_deg < ONSET_DEG_S * span_s:
            limit_deg = ONSET_DEG_S * span_s
        events = self._state(point, moved_deg / limit_deg)
        self._until_step -= 1
        return events if self._until_step else events + self._step()

    # One method for each state. `level` is the speed as a share of the saccade threshold.

    def _warming(self, point: Point, level: float) -> Events:
        if len(self._recent) == self._recent_size:
            positions = np.array(self._recent)[:, 1:]
            moves = positions[self._lag :] - positions[: -self._lag]
            spread_deg = np.median(np.hypot(*(moves - np.median(moves, axis=0)).T))
            # So few samples can look quieter than they are, which would start false saccades.
            self._noise_deg = max(1.5 * float(spread_deg), QUIETEST_DEG)
            self._settle(self._recent[0])
        return ()

    def _slow(self, point: Point, level: float) -> Events:
        if self._crossed:
            # Measured between two samples that the crossing did not use, so their noise is new.
            before, self._crossed = self._recent[-self._lag - 3], False
            limit_deg = max(ONSET_NOISES * self._noise_deg, ONSET_DEG_S * (point[0] - before[0]))
            if distance_deg(before, point) <= limit_deg:
                return ()
        elif level <= 1:
            if not (self._noisy and self._onset.rises(point, self._pursuit.velocity_deg_s)):
                return ()
        elif self._period_s < CONFIRM_S:
            self._crossed = True
            return ()
        self._movement = Movement(self._recent, self._noise_deg, self._pursuit.speed_deg_s)
        self._movement.peak_deg_s = self._speed_deg_s(point)
        self._state, start = self._moving, self._movement.start
        return self._event.end(start) + self._event.start("saccade", start)

    def _moving(self, point: Point, level: float) -> Events:
        movement, speed_deg_s = self._movement, self._speed_deg_s(point)
        settled = movement.follow(point, speed_deg_s, level > RESTLESS)
        if self._blinks_in_signal and blinks.looks_like_lid(movement, speed_deg_s, self._period_s):
            self.blinking = True
        if not settled:
            return ()
        if self._blinks_in_signal and blinks.may_be_blink(movement):
            self._state = self._suspecting
            return ()
        return self._land(point)

    def _suspecting(self, point: Point, level: float) -> Events:
        if self._until_step < self._step_size:
            return ()
        verdict = blinks.is_blink(self._movement, self._steps, self._pursuit.speed_deg_s)
        if not verdict:
            return () if verdict is None else self._land(point)
        self._state, self.blinking = self._gliding, True
        events = self._event.end(self._movement.tip, aborted=True)
        return events + self._event.start("blink", self._movement.start)

    def _gliding(self, point: Point, level: float) -> Events:
        if not blinks.is_open(self._movement, self._steps[-3], self._steps[-1]):
            return ()
        self._settle(point, distance_deg(self._movement.start, point))
        return self._event.end(point)

    def _reopening(self, point: Point, level: float) -> Events:
        if level > (1 + RESTLESS) / 2:
            self._rest = point
        if point[0] - self._rest[0] < REOPENING_S[0] and point[0] - self._back_t < REOPENING_S[1]:
            return ()
        self._settle(self._rest, distance_deg(self._event.origin, point))
        return self._event.end(self._rest)

    def _speed_deg_s(self, point: Point) -> float:
        before = self._recent[-self._lag - 1]
        return distance_deg(before, point) / max(point[0] - before[0], self._span_s)

    def _land(self, point: Point) -> Events:
        movement = self._movement
        self._settle(movement.rest, distance_deg(movement.start, point))
        aborted = not movement.is_saccade(point)
        return self._event.end(movement.tip, peak_deg_s=movement.peak_deg_s, aborted=aborted)

    def _settle(self, rest: Point, jump_deg: float = inf) -> None:
        self._state = self._slow
        self._rest, self._crossed, self.blinking = rest, False, False
        self._pursuit.cut(jump_deg)
        self._noisy = False

    def _step(self) -> Events:
        """The slow work, done once for every few samples, on their mean."""
        size = self._until_step = self._step_size
        t, x, y = zip(*islice(reversed(self._recent), size), strict=True)
        step = (sum(t) / size, sum(x) / size, sum(y) / size)
        self._steps.append(step)
        span_s = min(max(self._noise_deg / NOISE_DEG_S, SPAN_S[0]), SPAN_S[1])
        self._lag = max(1, round(span_s / self._period_s))
        self._span_s = self._lag * self._period_s
        if self._state != self._slow or self._crossed or t[-1] < self._rest[0]:
            return ()
        noisy = self._lag >= ONSET_SAMPLES
        if noisy and not self._noisy:
            self._onset.restart(step, self._noise_deg)
        self._noisy = noisy
        turn = self._pursuit.step(step, self._noise_deg / size**0.5)
        kind, event = "pursuit" if self._pursuit.pursuing else "fixation", self._event
        if event.kind is None:
            ripe = t[0] - self._rest[0] >= SHORTEST_FIXATION_S
            return event.start(kind, self._rest) if ripe else ()
        if turn is None:
            event.add(self._steps[-2], step)
            return ()
        if turn[0] - self._rest[0] < 2 * SHORTEST_FIXATION_S:
            return event.end(step, aborted=True) + event.start(kind, self._rest)
        return event.end(turn) + event.start(kind, turn)

    def _lose(self, t: float) -> Events:
        if self._lost_t is None:
            self._lost_t = t
            self._summed, self._sum_x, self._sum_y = 0, 0.0, 0.0
            if t - self._last_t >= self._gap_s:
                return self._interrupt()
        if not self._recent or t - self._lost_t < BLINK_S[0]:
            return ()
        if t - self._lost_t > BLINK_S[1] or self._state == self._warming:
            return self._interrupt(aborted=True)
        self.blinking = True
        if self._event.kind == "blink":
            return ()
        # The closing lid drags a video tracker's gaze before it hides the pupil.
        dragged = self._event.kind == "saccade"
        start = self._movement.start if dragged else self._recent[-1]
        return self._event.end(start, aborted=dragged) + self._event.start("blink", start)

    def _resume(self, point: Point) -> Events:
        """Takes the first sample after a loss, a silence or a reset."""
        t = point[0]
        if t <= self._last_t:
            return ()
        events: Events = ()
        if (
            self._event.kind == "blink"
            and self._lost_t is not None
            and t - self._last_t < BLINK_S[1] + self._gap_s
        ):
            self._state, self._rest, self._back_t = self._reopening, point, t
            self.blinking = False
        else:
            events = self._interrupt(aborted=self._event.kind in ("saccade", "blink"))
            if self._noise_deg:
                self._settle(point)
        self._last_t, self._lost_t, self._until_step = t, None, self._step_size
        self._recent.extend([point] * (self._recent_size if self._noise_deg else self._lag))
        return events

    def _interrupt(self, aborted: bool = False) -> Events:
        events = self._event.end(self._recent[-1], aborted=aborted) if self._recent else ()
        self._recent.clear()
        self._state, self.blinking = self._warming, False
        self._last_t, self._until_step = -inf, self._step_size
        return events


def label_samples(t: ArrayLike, xy_deg: ArrayLike) -> NDArray[np.str_]:
    """The live classifier, run over times in seconds (n,) and positions in degrees (n, 2).

    Each sample is "fixation", "saccade", "pursuit" or "blink". One that is in no event is "lost"
    if it is NaN, and otherwise "settling": mostly the oscillation that follows a saccade.
    """
    times, positions = as_floats(t, "t"), as_floats(xy_deg, "xy_deg")
    if times.ndim != 1 or positions.shape != (len(times), 2):
        raise GazedError(
            f"t must have shape (n,) and xy_deg (n, 2), not {times.shape} and {positions.shape}."
        )
    periods = np.diff(times)
    if not (np.isfinite(times).all() and (periods >= 0).all()):
        raise GazedError("t must be finite and in order. Label each recording on its own.")
    labels = np.where(np.isfinite(positions).all(axis=1), "settling", "lost")
    if not periods.any():
        return labels
    period_s = float(np.median(periods[periods > 0]))
    if period_s > 1 / LOWEST_RATE_HZ:
        raise GazedError(
            f"Samples are {period_s:g} s apart, and events need {LOWEST_RATE_HZ} a second or more. "
            "Give t in seconds."
        )
    detector = EventDetector(1 / period_s)
    pushed = map(detector.push, times.tolist(), *positions.T.tolist())
    first = 0
    for topic, body in [event for events in pushed for event in events] + list(detector.reset()):
        index = int(np.searchsorted(times, body["t"]))
        if body["phase"] == "start":
            first = index
        elif not body["aborted"]:
            labels[first : index + 1] = topic.removeprefix("event.")
    return labels
