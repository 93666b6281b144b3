"""Puts Pupil's timestamps on the LSL clock, although any client may reset Pupil's unannounced.

The offset comes from probes: a request for the time, whose round trip bounds the error. Between
probes, a reset shows in the data. Dropped frames disturb the spacing of the timestamps, and a slow
link disturbs their age on arrival, but a reset disturbs both. Such a datum is held until a later
probe says whether the clock has moved. If it has, all data that could bear either clock is dropped.
"""

import math
from collections import Counter
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

TOLERANCE_S = 0.002
"""A smaller reset passes for jitter until the next probe."""
MAX_SKEW = 200e-6
IN_FLIGHT_S = 0.25
"""How long after a reset Pupil may still send what it stamped before."""
YOUNGEST_S, OLDEST_S = -0.02, 10.0
"""What a live datum's age on arrival can be."""


class _Unprobed(NamedTuple, Generic[T]):
    datum: T
    stamp: float
    arrived: float


class PupilClock(Generic[T]):
    def __init__(self, losses: Counter[str]) -> None:
        self.held: list[_Unprobed[T]] = []
        """Data that wait for a probe."""
        self._losses = losses
        self._offset_s, self._error_s = 0.0, math.inf
        self._probed = 0.0
        self._trusted_from = -math.inf
        self._rhythms: dict[int, tuple[float, float, float]] = {}
        """For each camera: its last time, the step that led there, and its age on arrival."""

    def convert(self, datum: T, eye: int, stamp: float, now: float) -> float | None:
        """When the datum was sampled, or None if it is now held."""
        t = stamp - self._offset_s
        age = now - t
        last_t, last_step, last_age = self._rhythms.get(eye, (-math.inf, 0.0, math.inf))
        step = t - last_t
        self._rhythms[eye] = t, step, age
        if (
            not self.held
            and (abs(step - last_step) < TOLERANCE_S or abs(age - last_age) < TOLERANCE_S)
            and self._believable(t, now)
        ):
            return t
        self.held.append(_Unprobed(datum, stamp, now))
        return None

    def probe(self, sent: float, stamp: float, received: float) -> list[tuple[T, float]]:
        """Learn from Pupil's reply to `t`. Returns the held data that it clears, with times."""
        offset_s, error_s = stamp - (sent + received) / 2, (received - sent) / 2
        known_error_s = self._error_s + MAX_SKEW * (received - self._probed)
        reset = abs(offset_s - self._offset_s) > error_s + known_error_s
        if reset:
            self._trusted_from = received + IN_FLIGHT_S
            self._losses["clock"] += len(self.held)
            self.held = []
        if reset or error_s <= known_error_s:
            self._offset_s, self._error_s = offset_s, error_s
            self._probed = received
        elif error_s > known_error_s + TOLERANCE_S and self._waited_s(received) < IN_FLIGHT_S:
            # So slow a round trip could hide a small reset. The next may be quicker.
            return []

        cleared = []
        for datum, held_stamp, arrived in self.held:
            if arrived > sent:
                continue
            if self._believable(t := held_stamp - self._offset_s, arrived):
                cleared.append((datum, t))
            else:
                self._losses["clock"] += 1
        self.held = [held for held in self.held if held.arrived > sent]
        return cleared

    def _waited_s(self, now: float) -> float:
        return now - self.held[0].arrived if self.held else 0.0

    def _believable(self, t: float, arrived: float) -> bool:
        return t > self._trusted_from and YOUNGEST_S < arrived - t < OLDEST_S
