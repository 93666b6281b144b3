"""The last minutes of raw samples, from which calibration windows are cut by time."""

from array import array
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.pose import PoseLog
from gazed.samples import NO_GLINTS, Sample, signal_labels

HISTORY_S = 300.0
MAX_SAMPLES = 1_000_000
CHUNK_SAMPLES = 2000
PACK_SAMPLES = 100
"""Between two reads the caches go cold, so work costs less in a batch."""


class Stretch(NamedTuple):
    t: Floats
    eye: Floats
    epoch: Floats
    poses: Floats
    """Without columns where the head rests."""


class History:
    """Samples in increasing time, packed as doubles so that appending needs no NumPy."""

    def __init__(self, eyes: int, glints: bool = False) -> None:
        self._width = 2 + len(signal_labels(eyes, glints))
        self._no_glints = NO_GLINTS * eyes * glints
        self.poses: PoseLog | None = None
        self._unpacked: list[Sample] = []
        self._chunk = array("d")
        self._chunks = deque([self._chunk], maxlen=MAX_SAMPLES // CHUNK_SAMPLES)

    def extend(self, samples: list[Sample]) -> None:
        self._unpacked += samples
        if len(self._unpacked) >= PACK_SAMPLES:
            self._pack()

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
            if self._no_glints:
                self._chunk.extend(sample.glints or self._no_glints)

    def between(self, start: float, end: float) -> Stretch:
        """A copy of the samples with `start <= t < end`."""
        self._pack()
        chunks = [c for c in self._chunks if c and c[0] < end and c[-self._width] >= start]
        return self._cut(chunks, start, end)

    def _cut(self, chunks: Iterable["array[float] | bytes"], start: float, end: float) -> Stretch:
        """From rows of a time, an epoch and the signal."""
        rows = np.frombuffer(b"".join(chunks)).reshape(-1, self._width)
        first, last = np.searchsorted(rows[:, 0], (start, end))
        rows = rows[first:last].copy()
        t = rows[:, 0]
        poses = self.poses.at(t) if self.poses else np.empty((len(t), 0))
        return Stretch(t, rows[:, 2:], rows[:, 1], poses)
