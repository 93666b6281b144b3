"""Downsampling by the median of each block, as Kasprowski et al. (2014) do for the JAZZ-novo."""

import math
from collections.abc import Sequence
from statistics import median

from gazed.samples import Sample


class MedianBlocks:
    """Makes one sample of every `size`, stamped at the centre of its block.

    Blocks are aligned on `Sample.seq`, so that a replay makes the same ones wherever it starts.
    """

    def __init__(self, size: int, rate_hz: float) -> None:
        self._size = size
        self._max_gap_s = max(2, size / 2) / rate_hz
        self._block: list[Sample] = []

    def push(self, sample: Sample) -> Sample | None:
        if self._size == 1:
            return sample
        block = self._block
        if block and (sample.t - block[-1].t > self._max_gap_s or sample.epoch != block[-1].epoch):
            block.clear()
        block.append(sample)
        if (sample.seq + 1) % self._size and len(block) < self._size:
            return None
        self._block = []
        return Sample(
            t=(block[0].t + sample.t) / 2,
            eye=_medians([each.eye for each in block]),
            confidence=sum([each.confidence for each in block]) / len(block),
            pupil=_medians([each.pupil for each in block]) if sample.pupil else (),
            epoch=sample.epoch,
        )


def _medians(rows: Sequence[tuple[float, ...]]) -> tuple[float, ...]:
    """Per column: the median of what was seen, or NaN if that is under half."""
    medians = []
    for column in zip(*rows, strict=True):
        seen = [v for v in column if not math.isnan(v)] if math.isnan(sum(column)) else column
        medians.append(median(seen) if 2 * len(seen) >= len(rows) else math.nan)
    return tuple(medians)
