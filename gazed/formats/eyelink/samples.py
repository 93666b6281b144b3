"""The samples of an ASC file, which lie in blocks between `START` and `END`."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazed.formats.eyelink.lines import pieces
from gazed.formats.tracker_file import Side, sample_block
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.samples import SampleBlock

_NO_SAMPLE = re.compile(rb"\n[^\d\n][^\n]*")
_PER_EYE = 3  # x, y and the pupil's size
_MISSING = 1e7
"""Some converters write 1e8 for a lost value, in place of a point."""
_TAIL_BYTES = 1 << 14
_DIAMETER_PER_RADIUS = 256
"""The tracker's `DIAMETER` is this many times the radius of a circle that has its `AREA`."""


@dataclass
class RecordingBlock:
    """The samples from one `START`. Its times are in ms, as the file has them."""

    start_ms: float
    first_byte: int
    end_ms: float = math.inf
    end_byte: int = 0
    eyes: tuple[Side, ...] = ()
    """Empty if the block has no samples."""
    rate_hz: float = 0.0
    pupil: str = "AREA"


class SampleReader:
    def __init__(self, path: Path, eyes: Sequence[Side], origin_px: Pair, pupil: str) -> None:
        """Every block is given these eyes, and this kind of pupil size."""
        self._path, self._eyes, self._origin_px, self._pupil = path, eyes, origin_px, pupil
        self.unreadable = 0
        """How many lines have been left out so far."""

    def blocks(self, block: RecordingBlock) -> Iterator[SampleBlock]:
        """The block's samples, a piece at a time."""
        previous_ms = -math.inf
        for _, piece in pieces(self._path, block.first_byte, block.end_byte):
            rows = self._rows(piece, block)
            if not len(rows):
                continue
            t_ms = rows[:, 0]
            if block.rate_hz > 1000:  # Two samples then share a millisecond.
                t_ms = np.where(np.diff(t_ms, prepend=previous_ms) == 0, t_ms + 0.5, t_ms)
            previous_ms = rows[-1, 0]
            yield self._samples(t_ms / 1000, rows[:, 1:], block)

    def last_ms(self, block: RecordingBlock) -> float:
        """The time of the last sample of a block that has no `END`."""
        start = max(block.first_byte, block.end_byte - _TAIL_BYTES)
        tail = b"".join(piece for _, piece in pieces(self._path, start, block.end_byte))
        _, _, whole_lines = tail.partition(b"\n")
        rows, _ = _numbers(whole_lines, 1 + _PER_EYE * len(block.eyes))
        return float(rows[-1, 0]) if len(rows) else block.start_ms

    def _rows(self, piece: bytes, block: RecordingBlock) -> Floats:
        """The time, and then the values of each of the block's eyes."""
        rows, unreadable = _numbers(piece, 1 + _PER_EYE * len(block.eyes))
        # A damaged line, or the second line of a message, can begin with any number.
        inside = (block.start_ms - 1 <= rows[:, 0]) & (rows[:, 0] <= block.end_ms + 1)
        self.unreadable += unreadable + int((~inside).sum())
        return rows[inside]

    def _samples(self, t: Floats, values: Floats, block: RecordingBlock) -> SampleBlock:
        values = np.where(np.abs(values) < _MISSING, values, np.nan)
        gaze = np.full((len(t), len(self._eyes), 2), np.nan)
        pupil = np.full((len(t), len(self._eyes)), np.nan)
        for side, own in zip(block.eyes, np.hsplit(values, len(block.eyes)), strict=True):
            x, y, size = own.T
            index = self._eyes.index(side)
            gaze[:, index] = np.column_stack([x, y]) - self._origin_px
            pupil[:, index] = size
        if (block.pupil, self._pupil) == ("DIAMETER", "AREA"):
            pupil = np.pi * (pupil / _DIAMETER_PER_RADIUS) ** 2
        return sample_block(t, gaze.reshape(len(t), -1), pupil)


def _numbers(lines: bytes, width: int) -> tuple[Floats, int]:
    """The first `width` numbers of each sample, and how many samples lacked them."""
    samples = _NO_SAMPLE.sub(b"", b"\n" + lines).replace(b",", b".")
    if not samples.strip():
        return np.empty((0, width)), 0
    with suppress(ValueError):  # Nearly every file is as edf2asc wrote it, and is read at once.
        text = io.BytesIO(samples.replace(b" .\t", b" nan\t"))
        return np.loadtxt(text, usecols=range(width), comments=None, ndmin=2), 0
    rows = [_row(line, width) for line in samples.splitlines() if line.strip()]
    readable = [row for row in rows if row]
    return np.reshape(readable, (-1, width)), len(rows) - len(readable)


def _row(line: bytes, width: int) -> list[float] | None:
    try:
        row = [math.nan if word == b"." else float(word) for word in line.split()[:width]]
    except ValueError:
        return None
    return row if len(row) == width else None
