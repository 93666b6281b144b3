"""Fixations, saccades, pursuit and blinks, found sample by sample.

Starts and ends are announced as soon as they are known, and dated back to when they happened.
An event that proves to be something else ends `aborted`.
"""

from collections import deque
from collections.abc import Callable
from itertools import islice
from math import hypot, inf

import numpy as np

from gazed.signal import blinks
from gazed.signal.open_event import EyeEvents, OpenEvent
from gazed.signal.pursuit import PursuitClassifier
from gazed.signal.saccades import (
    ONSET_DEG_S,
    ONSET_NOISES,
    GazePoint,
    Movement,
    NoisyOnset,
    T,
    X,
    Y,
    distance_deg,
)

HIGHEST_RATE_HZ = 1000
"""Faster samples are averaged down to this."""
SHORTEST_SPAN_S, LONGEST_SPAN_S = 0.004, 0.024
NOISE_DEG_S = 15.0
"""Speed is measured over the shortest span that keeps its median below this."""
NOISE_RATE_HZ = 4.0
"""How fast the noise estimate can change, in e-folds a second."""
QUIETEST_DEG = 0.005
RESTLESS = 0.55
"""The share of the saccade threshold above which the eye has not settled."""
CONFIRM_S, CONFIRM_LEVEL = 0.009, 1.15
"""Where the next sample comes this soon, it must pass this share of the threshold as well."""
NOISY_SAMPLES = 8
"""Where noise stretches the span to this many, their mean shows a saccade sooner than its ends."""
STEP_S = 0.02
"""Slow movements are judged on means over this long."""
SHORTEST_FIXATION_S = 0.05
SHORTEST_BLINK_S, LONGEST_BLINK_S = 0.03, 1.0
"""A shorter loss is bridged, and a longer one is no blink."""
REOPENED_S, LONGEST_REOPENING_S = 0.025, 0.2
"""After a loss, a blink ends once gaze has been slow for the first, or back for the second."""
REOPENING_LEVEL = 0.775
"""The share of the saccade threshold above which the lid is still opening."""


class EventDetector:
    """The one classifier, live and offline.

    `blinks_in_signal` is for a tracker that does not report loss.
    """

    def __init__(self, rate_hz: float, blinks_in_signal: bool = False) -> None:
        self.blinking = False
        """The newest sample is part of a blink, or looks so, and has no position."""
        self._averaged = max(1, round(rate_hz / HIGHEST_RATE_HZ))
        self._period_s = self._averaged / rate_hz
        self._blinks_in_signal = blinks_in_signal
        self._gap_s = SHORTEST_BLINK_S + 3.5 * self._period_s
        self._step_size = max(1, round(STEP_S / self._period_s))
        self._noise_gain = 1 + min(NOISE_RATE_HZ * self._period_s, 0.03)
        self._recent_size = max(8, 2 * self._step_size)
        self._recent: deque[GazePoint] = deque(maxlen=self._recent_size)
        self._steps: deque[GazePoint] = deque(maxlen=12)
        self._event = OpenEvent()
        self._movement: Movement
        self._crossed = False
        """The last sample was above the saccade threshold, which the next must confirm."""
        self._calm_deg = 0.0
        """A smaller move changes nothing, so that most samples need no visit to `_state`."""
        self._last_t = self._still_lost_t = -inf
        self._lost_t: float | None = None
        self._state: Callable[[GazePoint, float], EyeEvents]
        self.reset()

    def reset(self) -> EyeEvents:
        """Forgets the signal, and ends the event that is under way."""
        events = self._end_shut_blink() + self._interrupt(aborted=self._event.kind == "saccade")
        self._event = OpenEvent()
        self._pursuit = PursuitClassifier(self._step_size * self._period_s)
        self._onset = NoisyOnset(self._period_s, self._noise_gain)
        self._noise_deg = 0.0
        """The running median of the moves over a span."""
        self._noise_votes = 0
        """In this step, the moves above that median less those below it."""
        self._noisy = False
        self._lid = blinks.LiftingLid(self._step_size * self._period_s)
        self._lag = 1
        self._span_s = self._period_s
        self._lost_t = None
        self._summed = 0
        self._sum_x = self._sum_y = 0.0
        return events

    def _end_shut_blink(self) -> EyeEvents:
        """Ends a blink whose eye is still lost, at the latest sample."""
        if self._event.kind != "blink" or self._lost_t is None:
            return ()
        _, x, y = self._recent[-1]
        return self._event.end((self._still_lost_t, x, y))

    def push(self, t: float, x_deg: float, y_deg: float) -> EyeEvents:
        """Takes one sample, NaN where lost, and returns the starts and ends that it reveals."""
        if not -inf < x_deg + y_deg < inf:
            return self._lose(t)
        if self._averaged > 1 and self._lost_t is None:
            self._summed += 1
            self._sum_x += x_deg
            self._sum_y += y_deg
            if self._summed < self._averaged:
                return ()
            x_deg, y_deg = self._sum_x / self._averaged, self._sum_y / self._averaged
            self._summed = 0
            self._sum_x = self._sum_y = 0.0
        point = (t, x_deg, y_deg)
        if not 0 < t - self._last_t < self._gap_s or (self.blinking and self._lost_t is not None):
            return self._resume(point)
        self._last_t = t
        self._lost_t = None
        then, x, y = self._recent[-self._lag]
        self._recent.append(point)
        dx = x_deg - x
        dy = y_deg - y
        if self._pursuit.pursuing:
            vx, vy = self._pursuit.velocity_deg_s
            span_s = max(t - then, self._span_s)
            dx -= vx * span_s
            dy -= vy * span_s
        moved_deg = hypot(dx, dy)
        self._noise_votes += 1 if moved_deg > self._noise_deg else -1
        events: EyeEvents = ()
        if moved_deg >= self._calm_deg:
            self._calm_deg = 0.0
            events = self._state(point, self._level(dx, dy, t - then))
        self._until_step -= 1
        return events if self._until_step else events + self._end_step()

    def _level(self, dx: float, dy: float, taken_s: float) -> float:
        """A move as a share of the saccade threshold."""
        if taken_s < self._span_s:
            taken_s = self._span_s
        if self._lid.speed_deg_s:
            dx, dy = self._lid.unexplained(dx, dy, taken_s)
        return hypot(dx, dy) / self._threshold_deg(taken_s)

    def _threshold_deg(self, taken_s: float) -> float:
        by_noise = ONSET_NOISES * self._noise_deg
        by_speed = ONSET_DEG_S * taken_s
        return by_noise if by_noise > by_speed else by_speed

    # One method for each state. `level` is the speed as a share of the saccade threshold.

    def _warming(self, point: GazePoint, level: float) -> EyeEvents:
        if len(self._recent) == self._recent_size:
            positions = np.array([(x, y) for _, x, y in self._recent])
            moves = positions[self._lag :] - positions[: -self._lag]
            usual_dx, usual_dy = np.median(moves, axis=0)
            spread_deg = np.median(np.hypot(*(moves - (usual_dx, usual_dy)).T))
            # So few samples can look quieter than they are, which would start false saccades.
            self._noise_deg = max(1.5 * float(spread_deg), QUIETEST_DEG)
            self._noise_votes = 0
            self._settle(self._recent[0])
            if abs(usual_dy) > blinks.LIFTING_DEG_S * self._span_s:
                self._lid.begin()
        return ()

    def _slow(self, point: GazePoint, level: float) -> EyeEvents:
        if self._crossed:
            self._crossed = False
            # Measured between two samples that the crossing did not use, so their noise is new.
            before = self._recent[-self._lag - 3]
            dx, dy = point[X] - before[X], point[Y] - before[Y]
            if self._level(dx, dy, point[T] - before[T]) <= CONFIRM_LEVEL:
                return ()
        elif level <= 1:
            if not self._noisy:
                return ()
            onset_deg_s = ONSET_DEG_S + self._lid.speed_deg_s
            if not self._onset.rises(point, self._pursuit.velocity_deg_s, onset_deg_s):
                return ()
        elif self._period_s < CONFIRM_S:
            self._crossed = True
            return ()
        slow_deg_s = self._pursuit.speed_deg_s + self._lid.speed_deg_s / 2
        self._movement = Movement(self._recent, self._noise_deg, slow_deg_s)
        self._movement.peak_deg_s = self._speed_deg_s(point)
        start = self._movement.start
        events = self._begin_slow(start[T]) + self._event.end(start)
        self._state = self._moving
        return events + self._event.start("saccade", start)

    def _moving(self, point: GazePoint, level: float) -> EyeEvents:
        movement = self._movement
        speed_deg_s = self._speed_deg_s(point)
        settled = movement.follow(point, speed_deg_s, level > RESTLESS)
        if self._blinks_in_signal:
            if blinks.looks_like_lid(movement, speed_deg_s, self._period_s):
                self.blinking = True
            if settled and blinks.may_be_blink(movement):
                self._state = self._suspecting
                return ()
        elif movement.duration_s > blinks.SACCADE_S and speed_deg_s < blinks.LID_DEG_S:
            settled = settled or blinks.is_half_blink(movement, self._period_s)
        return self._land(point) if settled else ()

    def _suspecting(self, point: GazePoint, level: float) -> EyeEvents:
        if self._until_step < self._step_size:
            return ()
        is_blink = blinks.is_blink(self._movement, self._steps, self._pursuit.speed_deg_s)
        if is_blink is None:
            return ()
        if not is_blink:
            return self._land(point)
        self._state = self._gliding
        self.blinking = True
        events = self._event.end(self._movement.tip, aborted=True)
        return events + self._event.start("blink", self._movement.start)

    def _gliding(self, point: GazePoint, level: float) -> EyeEvents:
        if not blinks.is_open(self._movement, self._steps[-3], self._steps[-1]):
            return ()
        self._settle(point, distance_deg(self._movement.start, point))
        return self._event.end(point)

    def _reopening(self, point: GazePoint, level: float) -> EyeEvents:
        self._lid.begin()  # It fades from the end of the blink.
        if level > REOPENING_LEVEL:
            self._rest = point
        if point[T] - self._rest[T] < REOPENED_S and point[T] - self._back_t < LONGEST_REOPENING_S:
            return ()
        self._settle(self._rest, distance_deg(self._event.origin, point))
        return self._event.end(self._rest)

    def _speed_deg_s(self, point: GazePoint) -> float:
        t, x, y = point
        then, then_x, then_y = self._recent[-self._lag - 1]
        taken_s = t - then if t - then > self._span_s else self._span_s
        return hypot(x - then_x, y - then_y) / taken_s

    def _land(self, point: GazePoint) -> EyeEvents:
        movement = self._movement
        self._settle(movement.rest, distance_deg(movement.start, point))
        aborted = not movement.is_saccade(point)
        came_back = aborted and movement.reach_deg > blinks.SMALLEST_DEG
        if came_back or blinks.is_half_blink(movement, self._period_s):
            self._lid.begin()
        return self._event.end(movement.tip, peak_deg_s=movement.peak_deg_s, aborted=aborted)

    def _settle(self, rest: GazePoint, jump_deg: float = inf) -> None:
        self._state = self._slow
        self._rest = rest
        self._crossed = self._noisy = self.blinking = False
        self._pursuit.cut(jump_deg)
        self._fit_calm()

    def _fit_calm(self) -> None:
        noisy = self._lag >= NOISY_SAMPLES
        self._calm_deg = 0.0 if noisy else self._threshold_deg(self._span_s)

    def _end_step(self) -> EyeEvents:
        size = self._until_step = self._step_size
        first = len(self._recent) - size
        sum_t = sum_x = sum_y = 0.0
        for t, x, y in islice(self._recent, first, None):
            sum_t += t
            sum_x += x
            sum_y += y
        slow = self._state == self._slow and not self._crossed
        at_rest = slow and self._recent[first][T] >= self._rest[T]
        return self._step((sum_t / size, sum_x / size, sum_y / size), at_rest)

    def _step(self, step: GazePoint, at_rest: bool) -> EyeEvents:
        """Does the slow work, once for every few samples, on their mean."""
        self._steps.append(step)
        if self._lid.speed_deg_s:
            self._lid.fade()
            if at_rest:  # The drag is no noise, and must not blunt the threshold.
                self._noise_votes = min(self._noise_votes, 0)
        self._follow_noise()
        if not at_rest:
            return ()
        noisy = self._lag >= NOISY_SAMPLES
        if noisy and not self._noisy:
            self._onset.restart(step, self._noise_deg)
        self._noisy = noisy
        self._fit_calm()
        if self._lid.speed_deg_s and not self._pursuit.pursuing:
            self._pursuit.cut(0.0)
        turn = self._pursuit.step(step, self._noise_deg / self._step_size**0.5)
        event = self._event
        if event.kind is None:
            return self._begin_slow(self._last_t)
        if turn is None:
            event.add(self._steps[-2], step)
            return ()
        kind = self._pursuit.kind
        if turn[T] - self._rest[T] < 2 * SHORTEST_FIXATION_S:
            return event.end(step, aborted=True) + event.start(kind, self._rest)
        return event.end(turn) + event.start(kind, turn)

    def _follow_noise(self) -> None:
        """Moves the running median, and fits the span to it. Saccades hardly sway the votes."""
        if self._noise_votes > 0 or self._noise_deg > QUIETEST_DEG:
            self._noise_deg *= self._noise_gain**self._noise_votes
        self._noise_votes = 0
        span_s = self._noise_deg / NOISE_DEG_S
        if span_s < SHORTEST_SPAN_S:
            span_s = SHORTEST_SPAN_S
        elif span_s > LONGEST_SPAN_S:
            span_s = LONGEST_SPAN_S
        self._lag = round(span_s / self._period_s) or 1
        self._span_s = self._lag * self._period_s

    def _begin_slow(self, t: float) -> EyeEvents:
        """Starts the fixation or pursuit that is due, if the eye has rested long enough by `t`."""
        resting = self._event.kind is None and self._state == self._slow
        if resting and t - self._rest[T] >= SHORTEST_FIXATION_S:
            return self._event.start(self._pursuit.kind, self._rest)
        return ()

    def _lose(self, t: float) -> EyeEvents:
        self._still_lost_t = t
        if self._lost_t is None:
            self._lost_t = t
            self._summed = 0
            self._sum_x = self._sum_y = 0.0
            if t - self._last_t >= self._gap_s:
                return self._interrupt()
        if not self._recent or t - self._lost_t < SHORTEST_BLINK_S:
            return ()
        if t - self._lost_t > LONGEST_BLINK_S or self._state == self._warming:
            return self._interrupt(aborted=True)
        self.blinking = True
        if self._event.kind == "blink":
            return ()
        # The closing lid drags a video tracker's gaze before it hides the pupil.
        dragged = self._event.kind == "saccade"
        start = self._movement.start if dragged else self._recent[-1]
        events = self._begin_slow(start[T]) + self._event.end(start, aborted=dragged)
        return events + self._event.start("blink", start)

    def _resume(self, point: GazePoint) -> EyeEvents:
        """Takes the first sample after a loss, a silence or a reset."""
        t = point[T]
        if t <= self._last_t:
            return ()
        events: EyeEvents = ()
        after_blink = self._event.kind == "blink" and self._lost_t is not None
        if after_blink and t - self._last_t < LONGEST_BLINK_S + self._gap_s:
            self._state = self._reopening
            self._rest = point
            self._back_t = t
            self.blinking = False
        else:
            events = self._interrupt(aborted=self._event.kind in ("saccade", "blink"))
            if self._noise_deg:
                self._settle(point)
        if self._noise_deg:
            self._lid.begin()
        self._calm_deg = 0.0
        self._last_t = t
        self._lost_t = None
        self._until_step = self._step_size
        self._recent.extend([point] * (self._recent_size if self._noise_deg else self._lag))
        return events

    def _interrupt(self, aborted: bool = False) -> EyeEvents:
        events: EyeEvents = ()
        if self._recent:
            last = self._recent[-1]
            events = self._begin_slow(last[T]) + self._event.end(last, aborted=aborted)
        self._recent.clear()
        self._state = self._warming
        self.blinking = False
        self._last_t = -inf
        self._until_step = self._step_size
        return events
