"""The last minutes of raw samples, from which calibration windows are cut by time."""

import math
from array import array
from collections import deque
from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from gazed.geometry.pose import PoseLog
from gazed.mapping.rows import Rows
from gazed.samples import NO_GLINTS, PER_EYE, Sample, SampleBlock, or_missing

HISTORY_S = 300.0
MAX_SAMPLES = 1_000_000
CHUNK_SAMPLES = 2000
PACK_SAMPLES = 100
"""Between two reads the caches go cold, so work costs less in a batch."""


class History:
    """Samples in increasing time, packed as doubles so that appending needs no NumPy."""

    def __init__(self, eyes: int, glints: bool = False, pupil: bool = False) -> None:
        self._no_pupil = (math.nan,) * eyes if pupil else ()
        self._no_glints = NO_GLINTS * eyes if glints else ()
        widths = 1, 1, PER_EYE * eyes, len(self._no_pupil), len(self._no_glints)
        self._columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self._width = sum(widths)
        self.poses: PoseLog | None = None
        self._unpacked: list[Sample] = []
        self._chunk = array("d")
        self._chunks = deque([self._chunk], maxlen=MAX_SAMPLES // CHUNK_SAMPLES)

    def extend(self, samples: list[Sample]) -> None:
        self._unpacked += samples
        if len(self._unpacked) >= PACK_SAMPLES:
            self._pack()

    def extend_block(self, block: SampleBlock) -> None:
        self._pack()
        columns = [block.t, np.full(len(block), block.epoch), block.eye]
        if self._no_pupil:
            columns.append(or_missing(block.pupil, len(block), len(self._no_pupil)))
        columns.append(or_missing(None, len(block), len(self._no_glints)))
        self._chunk.frombytes(np.column_stack(columns).tobytes())

    def between(self, start: float, end: float) -> Rows:
        """A copy of the samples with `start <= t < end`, without targets."""
        self._pack()
        chunks = [c for c in self._chunks if c and c[0] < end and c[-self._width] >= start]
        return self._cut(chunks, start, end)

    def _pack(self) -> None:
        samples, self._unpacked = self._unpacked, []
        if len(self._chunk) >= CHUNK_SAMPLES * self._width:
            oldest = self._chunk[-self._width] - HISTORY_S
            while self._chunks[0][-self._width] < oldest:
                self._chunks.popleft()
            self._chunk = array("d")
            self._chunks.append(self._chunk)
        for sample in samples:
            self._chunk.fromlist([sample.t, sample.epoch, *sample.eye])
            if self._no_pupil:
                self._chunk.extend(sample.pupil or self._no_pupil)
            if self._no_glints:
                self._chunk.extend(sample.glints or self._no_glints)

    def _cut(self, chunks: Iterable["array[float] | bytes"], start: float, end: float) -> Rows:
        table = np.frombuffer(b"".join(chunks)).reshape(-1, self._width)
        first, last = table[:, 0].searchsorted((start, end))
        table = table[first:last].copy()
        t, epoch, eye, pupil, glints = (table[:, columns] for columns in self._columns)
        return Rows(
            t=t.ravel(),
            eye=eye,
            target=np.full((len(t), 2), np.nan),
            epoch=epoch.ravel(),
            pupil=pupil if self._no_pupil else None,
            glints=glints if self._no_glints else None,
            poses=self.poses.at(t.ravel()) if self.poses else None,
        )


def packed(rows: Rows) -> bytes:
    """The rows as a `History` keeps them."""
    channels = rows.t, rows.epoch, rows.eye, rows.pupil, rows.glints
    return np.column_stack([channel for channel in channels if channel is not None]).tobytes()
