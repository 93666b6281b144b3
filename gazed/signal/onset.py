"""The first milliseconds of a saccade, where single samples are still lost in the noise."""

from math import exp, hypot

from gazed.signal.saccades import Point

QUICK_S, SLOW_S = 0.0015, 0.008
NOISES = 4.6
"""White noise passes this multiple of its median about once in two million samples."""


class SaccadeOnset:
    """The gap between a quick and a slow running mean of gaze, which averages the noise away."""

    def __init__(self, period_s: float, onset_deg_s: float, noise_gain: float) -> None:
        self._quick, self._slow = (1 - exp(-period_s / tau_s) for tau_s in (QUICK_S, SLOW_S))
        self._span_s = period_s * (1 / self._slow - 1 / self._quick)
        self._least_deg, self._noise_gain = onset_deg_s * self._span_s, noise_gain
        self._noise_deg = 0.0

    def restart(self, point: Point, most_noise_deg: float) -> None:
        """Begins at `point`, and keeps what has been learnt of the noise."""
        self._noise_deg = self._noise_deg or most_noise_deg
        self._qx, self._qy = self._sx, self._sy = point[1:]

    def rises(self, point: Point, pursuit_deg_s: tuple[float, float]) -> bool:
        """Takes the next sample, and says whether a saccade has begun."""
        _, x, y = point
        self._qx = qx = self._qx + self._quick * (x - self._qx)
        self._qy = qy = self._qy + self._quick * (y - self._qy)
        self._sx = sx = self._sx + self._slow * (x - self._sx)
        self._sy = sy = self._sy + self._slow * (y - self._sy)
        vx, vy = pursuit_deg_s
        gap_deg = hypot(qx - sx - vx * self._span_s, qy - sy - vy * self._span_s)
        if gap_deg > self._noise_deg:
            self._noise_deg *= self._noise_gain
            return gap_deg > max(self._least_deg + self._noise_deg, NOISES * self._noise_deg)
        self._noise_deg /= self._noise_gain
        return False
