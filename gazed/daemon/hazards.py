"""Enters a hazard in the session's account, and keeps it in step with what is measured."""

import math
from collections import deque
from typing import NamedTuple

from gazed.daemon.live_session import LiveSession
from gazed.drift.hazards import Hazard
from gazed.session import facts

LEAST_DEG = 0.3
HEADROOM = 1.2
"""A hazard is entered this much larger, and stands until it is as much too small or too large."""
HOLD_S = 2.0
"""It shrinks only once it has been smaller for this long, so that facts stay few."""


class Explanation(NamedTuple):
    why: str
    remedy: str


class Gauge:
    """Keeps the hazard of one cause in step with a size that is measured again and again."""

    def __init__(self, live: LiveSession, cause: str) -> None:
        self._live, self._cause = live, cause
        self._recent: deque[tuple[float, float]] = deque()
        """The time and size of the last `HOLD_S` of readings."""

    def read(self, t: float, deg: float, explanation: Explanation) -> None:
        """Takes the size at time `t`. If it is infinite, gaze is doubtful."""
        last_t, _ = self._recent[-1] if self._recent else (t, deg)
        self._recent.append((t, deg))
        while self._recent[0][0] < t - HOLD_S:
            self._recent.popleft()
        peak_deg, standing_deg = max(size for _, size in self._recent), self._standing_deg()
        if deg > max(standing_deg, LEAST_DEG):
            self._enter(last_t, deg, explanation)  # It grew at some time after the last reading.
        elif standing_deg and peak_deg < LEAST_DEG:
            self.clear()
        elif HEADROOM**2 * peak_deg < standing_deg:
            self._enter(t, peak_deg, explanation)

    def clear(self) -> None:
        self._recent.clear()
        if self._standing_deg():
            self._live.enter(facts.Mended(self._cause))

    def _standing_deg(self) -> float:
        for hazard in self._live.session.hazards:
            if hazard.cause == self._cause:
                return math.inf if hazard.deg is None else hazard.deg
        return 0.0

    def _enter(self, since: float, deg: float, explanation: Explanation) -> None:
        self._live.enter(facts.Impaired(hazard_of(self._cause, since, deg, explanation)))


def hazard_of(cause: str, since: float, deg: float, explanation: Explanation) -> Hazard:
    size_deg = round(HEADROOM * deg, 2) if math.isfinite(deg) else None
    return Hazard(cause, since, size_deg, explanation.why, explanation.remedy)
