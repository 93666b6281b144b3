"""The two filters of `gaze.smooth`: a median that thins the samples, and the 1€ filter."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from gazed.geometry.angles import Floats
from gazed.samples import Sample, SampleBlock

MAX_GAP_S = 0.15
"""After a longer gap the eye may be anywhere, and the 1€ filter starts afresh."""


class Medians:
    """Makes one sample of every `size`, as Kasprowski et al. (2014) do for the JAZZ-novo.

    Groups are aligned on `Sample.seq`, so that a replay makes the same ones wherever it starts.
    Each median is stamped at its group's centre.
    """

    def __init__(self, size: int, rate_hz: float) -> None:
        self._size = size
        self._max_gap_s = max(2, size / 2) / rate_hz
        self._group: list[Sample] = []

    def push(self, sample: Sample) -> Sample | None:
        """The median of the group that this sample completes, if it does."""
        if self._size == 1:
            return sample
        group = self._group
        if group and (sample.t - group[-1].t > self._max_gap_s or sample.epoch != group[-1].epoch):
            group.clear()
        group.append(sample)
        if (sample.seq + 1) % self._size and len(group) < self._size:
            return None
        self._group = []
        return Sample(
            t=(group[0].t + sample.t) / 2,
            eye=_medians([each.eye for each in group]),
            confidence=sum([each.confidence for each in group]) / len(group),
            pupil=_medians([each.pupil for each in group]) if sample.pupil else (),
            epoch=sample.epoch,
        )

    def push_block(self, block: SampleBlock) -> tuple[SampleBlock, list[int]]:
        """What `push` would return for these samples, and the row that completes each."""
        size = self._size
        if size == 1:
            return block, list(range(len(block)))
        parts, rows = [block[:0]], []
        gaps = np.flatnonzero(np.diff(block.t) > self._max_gap_s) + 1
        for start, end in pairwise([0, *gaps.tolist(), len(block)]):
            # The first group may have begun earlier, and the last may end later.
            whole_from = min(start + size - (block.seq + start) % size, end)
            whole_to = end - (end - whole_from) % size
            for row, sample in enumerate(block[start:whole_from].samples(), start):
                if completed := self.push(sample):
                    parts.append(SampleBlock.of(completed))
                    rows.append(row)
            if whole_from < whole_to:
                parts.append(_of_groups(block[whole_from:whole_to], size))
                rows += range(whole_from + size - 1, whole_to, size)
            self._group += block[whole_to:end].samples()
        return SampleBlock.joined(parts), rows


def _medians(rows: Sequence[tuple[float, ...]]) -> tuple[float, ...]:
    """For each column, the median of what was seen, or NaN if that is under half."""
    medians = []
    for column in zip(*rows, strict=True):
        seen = [v for v in column if not math.isnan(v)] if math.isnan(sum(column)) else column
        medians.append(median(seen) if 2 * len(seen) >= len(rows) else math.nan)
    return tuple(medians)


def _of_groups(block: SampleBlock, size: int) -> SampleBlock:
    """One sample for each whole group."""
    return SampleBlock(
        t=(block.t[::size] + block.t[size - 1 :: size]) / 2,
        eye=_medians_of_groups(block.eye, size),
        confidence=block.confidence.reshape(-1, size).mean(axis=1),
        pupil=None if block.pupil is None else _medians_of_groups(block.pupil, size),
        epoch=block.epoch,
    )


def _medians_of_groups(rows: Floats, size: int) -> Floats:
    """`_medians` of each `size` rows."""
    groups = np.sort(rows.T.reshape(rows.shape[1], -1, size))  # NaN goes last.
    seen = size - np.isnan(groups).sum(axis=2, keepdims=True)
    lower, upper = (np.take_along_axis(groups, at // 2, axis=2) for at in (seen - 1, seen))
    return np.where(2 * seen >= size, (lower + upper) / 2, np.nan)[..., 0].T


class OneEuro:
    """The filter of Casiez, Roussel and Vogel (2012) for one coordinate: quick only in motion.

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
        change = value - self._value
        if step_s > MAX_GAP_S or math.isnan(change):
            self._t = t
            self._value = value
            self._speed = 0.0
        elif step_s > 0:
            speed_change = change / step_s - self._speed
            self._speed += _share(self.derivative_cutoff_hz, step_s) * speed_change
            cutoff_hz = self.min_cutoff_hz + self.beta * abs(self._speed)
            self._t = t
            self._value += _share(cutoff_hz, step_s) * change
        return self._value


def _share(cutoff_hz: float, step_s: float) -> float:
    """How much of a change a low-pass filter follows in one step."""
    turn = math.tau * cutoff_hz * step_s
    return turn / (turn + 1)
