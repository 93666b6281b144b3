"""The one definition of a sample period, of a gap, and of data loss.

A steady tracker has a gap wherever a sample is missing. Where the steps between samples vary, as
a webcam's do, a missing sample cannot be told from a slow one, and only a wait that stands out from
the others is a gap.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats

ENOUGH_STEPS = 10
STEADY_SPREAD = 1.25
"""Of a steady tracker: the upper quartile of its steps, over the lower."""
LEAST_WAIT, MOST_WAIT = 1.5, 6.0
"""A gap is longer than the long steps, by a factor between these."""
ALWAYS_A_GAP_S = 0.5
BURST_SHARE = 0.2
"""Samples come in bursts if those between two waits take less than this share of a wait."""
CATCH_UP_SAMPLES = 8
"""Samples that were only stamped late are back on time within so many."""
_INSTANT_S = 1e-6
SILENCE_S, SILENCE_PERIODS = 0.2, 4


def silence_s(rate_hz: float) -> float:
    """The wait for a sample after which a tracker has fallen silent, and its eye events end."""
    return max(SILENCE_S, SILENCE_PERIODS / rate_hz)


class Spacing(NamedTuple):
    period_s: float
    """The mean step between samples, outside gaps."""
    longest_wait_s: float
    """No step up to this long is a gap."""

    @classmethod
    def steady(cls, period_s: float) -> "Spacing":
        """The spacing of a tracker that keeps to this period."""
        return cls(period_s, LEAST_WAIT * period_s)


def spacing_of(t: Floats, otherwise: Spacing | None = None) -> Spacing:
    """Measure the spacing of samples, since a camera often runs below its nominal rate.

    `otherwise` is the answer if there are few. Without it, a single time has a period of 0.
    """
    steps_s = np.diff(t)
    steps_s = steps_s[steps_s > 0]
    if otherwise and len(steps_s) < ENOUGH_STEPS:
        return otherwise
    if not len(steps_s):
        return Spacing.steady(0.0)
    spacing = _of_steps(steps_s)
    waits_s = steps_s[steps_s > spacing.longest_wait_s]
    if len(waits_s) >= ENOUGH_STEPS and (usual_s := np.median(waits_s)) < ALWAYS_A_GAP_S:
        between_s = spacing.period_s * len(steps_s) / len(waits_s)
        if between_s < BURST_SHARE * usual_s:  # The samples are stamped a chunk at a time.
            wait_s = _of_steps(waits_s).longest_wait_s
            return Spacing(float(steps_s[steps_s <= wait_s].mean()), wait_s)
    return spacing


def _of_steps(steps_s: Floats) -> Spacing:
    short_s, usual_s, long_s, longest_s = np.percentile(steps_s, (25, 50, 75, 95), method="lower")
    if long_s <= STEADY_SPREAD * short_s:
        on_time = np.abs(steps_s - usual_s) < usual_s / 2
        return Spacing.steady(float(steps_s[on_time].mean()))
    # The further the longest steps are from the others, the longer an ordinary wait can be.
    factor = np.clip((longest_s / long_s) ** 3, LEAST_WAIT, MOST_WAIT)
    wait_s = max(min(factor * longest_s, ALWAYS_A_GAP_S), LEAST_WAIT * long_s)
    return Spacing(float(steps_s[steps_s <= wait_s].mean()), float(wait_s))


def gaps(t: Floats, spacing: Spacing) -> NDArray[np.bool_]:
    """Whether each step is a gap: a long wait, after which the samples do not catch up."""
    is_gap = np.diff(t) > spacing.longest_wait_s
    steps = np.flatnonzero(is_gap)
    if len(steps):
        late_s = t - spacing.period_s * np.arange(len(t))
        reach = np.arange(CATCH_UP_SAMPLES)
        before_s = late_s.take(steps[:, None] - reach, mode="clip").min(axis=1)
        after_s = late_s.take(steps[:, None] + 1 + reach, mode="clip").min(axis=1)
        is_gap[steps] = after_s - before_s > spacing.period_s / 2
    return is_gap


def sample_ends(t: Floats, spacing: Spacing) -> Floats:
    """Until when each sample stands: the next one's time, or one period if a gap follows."""
    ends = t + spacing.period_s
    np.copyto(ends[:-1], t[1:], where=~gaps(t, spacing))
    return ends


def data_loss(seen_s: float, recorded_s: float) -> float | None:
    """The share of a time without a position, whatever the cause. None if there was no time."""
    if recorded_s < _INSTANT_S:
        return None
    return max(0.0, round(1 - seen_s / recorded_s, 9))
