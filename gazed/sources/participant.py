"""A simulated participant, so that experiments can be written and tested without a tracker."""

import math
import random
from bisect import bisect_right, insort
from typing import NamedTuple

from gazed.geometry.screen import Pair

SCREEN_DEG = (40.0, 32.0)
BLINK_S = 0.15
LID_S = 0.03
CATCH_UP_DEG = 2.0
PURSUIT_GAP_S = 0.25
PUPIL_MM = 4.0
"""Before a screen of medium brightness."""
DARK_TO_BRIGHT = 0.4
"""The pupil before a white screen, as a share of that before a black one."""
NARROWING_S, WIDENING_S = 0.35, 1.0
_SHIFT_DIRECTION = (0.6, -0.8)


class _Goal(NamedTuple):
    """Where the eye is to be from a time on."""

    t: float
    x: float
    y: float
    moving: bool


class _Jump(NamedTuple):
    """A saccade that is under way."""

    start: float
    duration_s: float
    origin: Pair


class SimulatedParticipant:
    """An eye that looks where targets are shown, seen through an imperfect sensor.

    It reacts after a latency, makes saccades of realistic duration, follows moving targets with a
    lag, and blinks. Its pupil answers to the screen's brightness. The sensor is non-linear and
    noisy, drifts, and shifts with the pupil's size. Time is whatever the caller says, so it also
    runs faster than real time.

        participant = SimulatedParticipant(seed=1)
        participant.show(0.2, 0.8, t=0.0)
        eye = [participant.sample(i / 1000) for i in range(1000)]
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        latency_s: float = 0.2,
        pursuit_lag_s: float = 0.08,
        noise_deg: float = 0.1,
        blinks_per_minute: float = 10.0,
        drift_deg_per_minute: float = 0.3,
        shift_deg_per_mm: float = 0.3,
    ) -> None:
        self._random = random.Random(seed)
        self._latency_s = latency_s
        self._lag_s = pursuit_lag_s
        self._noise_deg = noise_deg
        self._blink_rate_hz = blinks_per_minute / 60
        self._drift_deg = drift_deg_per_minute
        self._drift = (0.0, 0.0)
        self._plan = [_Goal(-math.inf, 0.5, 0.5, False)]
        self._saccade: _Jump | None = None
        self._t: float | None = None
        self._blink_at = math.inf
        self.gaze: Pair = (0.5, 0.5)
        """Where the eye truly pointed at the last sample."""
        self.pupil_mm = PUPIL_MM
        """The pupil's diameter at the last sample. It swells and shrinks; NaN in a blink."""
        self._phase = float(seed)
        self._shift_deg = shift_deg_per_mm
        self._adapted_mm = self._wanted_mm = PUPIL_MM

    def show(self, x: float, y: float, t: float, moving: bool = False) -> None:
        """A target appeared at time `t`, or a moving one was there then."""
        delay_s = self._lag_s if moving else self._latency_s * self._random.uniform(0.85, 1.15)
        insort(self._plan, _Goal(t + delay_s, x, y, moving))

    def look(self, x: float, y: float, t: float) -> None:
        """The eye sets out for a point at time `t`, of its own accord."""
        insort(self._plan, _Goal(t, x, y, False))

    def light(self, brightness: float) -> None:
        """The screen is this bright from now on, from 0 for black to 1 for white."""
        self._wanted_mm = PUPIL_MM * math.pow(DARK_TO_BRIGHT, brightness - 0.5)

    def sample(self, t: float) -> Pair:
        """The sensor's reading at time `t`, which must not go back. NaN while the eye is shut."""
        if self._t is None:
            self._t, self._blink_at = t, self._next_blink(t)
        step_s = t - self._t
        self._t = t
        self._move(t)
        gauss = self._random.gauss
        wander = self._drift_deg * math.sqrt(step_s / 60)
        self._drift = (self._drift[0] + gauss(0, wander), self._drift[1] + gauss(0, wander))
        x_deg, y_deg = (
            (position - 0.5) * span + drift + gauss(0, self._noise_deg)
            for position, span, drift in zip(self.gaze, SCREEN_DEG, self._drift, strict=True)
        )
        self._adapt(t, step_s)
        shift_deg = self._shift_deg * (self.pupil_mm - PUPIL_MM)
        x_deg += shift_deg * _SHIFT_DIRECTION[0]
        y_deg += shift_deg * _SHIFT_DIRECTION[1]
        into_blink_s = t - self._blink_at
        if into_blink_s > BLINK_S:
            self._blink_at = self._next_blink(t)
        elif into_blink_s > 0:
            open_share = 1 - min(into_blink_s, BLINK_S - into_blink_s) / LID_S
            if open_share <= 0:
                self.pupil_mm = math.nan
                return math.nan, math.nan
            y_deg += 3 * (1 - open_share)  # the lid drags the pupil's centre down
            self.pupil_mm *= open_share
        return _sensor(x_deg, y_deg)

    def _adapt(self, t: float, step_s: float) -> None:
        lag_s = NARROWING_S if self._wanted_mm < self._adapted_mm else WIDENING_S
        self._adapted_mm -= (self._wanted_mm - self._adapted_mm) * math.expm1(-step_s / lag_s)
        swell = math.sin(0.7 * t + self._phase) + 0.4 * math.sin(1.9 * t)
        self.pupil_mm = self._adapted_mm + 0.15 * swell

    def _next_blink(self, t: float) -> float:
        if not self._blink_rate_hz:
            return math.inf
        return t + 0.5 + self._random.expovariate(self._blink_rate_hz)

    def _goal(self, t: float) -> tuple[Pair, bool]:
        del self._plan[: bisect_right(self._plan, (t,)) - 1]
        since, x, y, moving = self._plan[0]
        if moving and len(self._plan) > 1:
            until, next_x, next_y, still_moving = self._plan[1]
            if still_moving and 0 < until - since < PURSUIT_GAP_S:
                share = (t - since) / (until - since)
                return (x + share * (next_x - x), y + share * (next_y - y)), True
        return (x, y), moving

    def _move(self, t: float) -> None:
        goal, moving = self._goal(t)
        if self._saccade is None:
            off_deg = math.hypot(
                (goal[0] - self.gaze[0]) * SCREEN_DEG[0], (goal[1] - self.gaze[1]) * SCREEN_DEG[1]
            )
            if off_deg <= (CATCH_UP_DEG if moving else 0):
                self.gaze = goal
                return
            # The main sequence: 21 ms, and 2.2 ms more for each degree.
            self._saccade = _Jump(t, 0.021 + 0.0022 * off_deg, self.gaze)
        start, duration_s, (x, y) = self._saccade
        progress = min(1.0, (t - start) / duration_s)
        share = (1 - math.cos(math.pi * progress)) / 2
        self.gaze = (x + share * (goal[0] - x), y + share * (goal[1] - y))
        if progress == 1:
            self.gaze, self._saccade = goal, None


def _sensor(x_deg: float, y_deg: float) -> Pair:
    """Counts from a sensor that is off the eye's axis and slightly turned."""
    u, v = math.sin(math.radians(x_deg + 8)), math.sin(math.radians(y_deg - 12))
    return 1700 + 2400 * (u + 0.06 * v + 0.15 * v * v), 2500 + 2100 * (v - 0.04 * u + 0.2 * u * v)
