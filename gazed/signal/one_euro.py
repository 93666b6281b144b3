"""The 1€ filter of Casiez, Roussel and Vogel (2012): smooth at rest, quick in motion."""

import math

MAX_GAP_S = 0.15
"""After a longer gap the eye may be anywhere, and the filter starts afresh."""


class OneEuro:
    """Filters one coordinate.

    Its cutoff is `min_cutoff_hz + beta * speed`, with speed in the signal's units a second.
    """

    def __init__(self, min_cutoff_hz: float, beta: float, derivative_cutoff_hz: float = 1.0):
        self.min_cutoff_hz = min_cutoff_hz
        self.beta = beta
        self.derivative_cutoff_hz = derivative_cutoff_hz
        self._t = -math.inf
        self._value = math.nan
        self._speed = 0.0

    def __call__(self, t: float, value: float) -> float:
        """The filtered value. NaN passes through and leaves no trace on what follows."""
        step_s = t - self._t
        if step_s > MAX_GAP_S or math.isnan(value - self._value):
            self._t, self._value, self._speed = t, value, 0.0
        elif step_s > 0:
            change = value - self._value
            self._speed += _share(self.derivative_cutoff_hz, step_s) * (
                change / step_s - self._speed
            )
            cutoff_hz = self.min_cutoff_hz + self.beta * abs(self._speed)
            self._t, self._value = t, self._value + _share(cutoff_hz, step_s) * change
        return self._value


def _share(cutoff_hz: float, step_s: float) -> float:
    turn = math.tau * cutoff_hz * step_s
    return turn / (turn + 1)
