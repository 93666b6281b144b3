"""Read XDF a block at a time. Memory grows with the number of chunks only, by 20 bytes each."""

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np

from gazed.angles import Floats
from gazed.errors import GazedError
from gazed.storage.xdf import BOUNDARY, MAGIC, STAMPED, Tag

MAX_CHUNK_BYTES = 1 << 28
_HEAD_BYTES = 9 + 2 + 4 + 9
"""The longest length, the tag, the stream's number, and the longest sample count."""
_SCAN_BYTES = 1 << 20


@dataclass
class XdfStream:
    """A stream's header, and where in the file its samples are."""

    info: ElementTree.Element
    rate_hz: float
    channels: int
    clock_offsets: "array[float]" = field(default_factory=lambda: array("d"))
    """Pairs of a time on the sender's clock and what to add to it to get the recorder's."""
    positions: "array[int]" = field(default_factory=lambda: array("Q"))
    sizes: "array[int]" = field(default_factory=lambda: array("I"))
    counts: "array[int]" = field(default_factory=lambda: array("Q"))
    closed: bool = False
    """It has a footer, which a recorder that was killed does not write."""

    def text(self, path: str) -> str:
        return self.info.findtext(path) or ""


class XdfFile:
    """Indexes a file on opening. What is cut short or damaged is skipped, and noted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = ElementTree.Element("info")
        self.streams: dict[int, XdfStream] = {}
        self.damage: set[int] = set()
        """The positions, in bytes, of what has been found unreadable so far."""
        try:
            with path.open("rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise GazedError(f"{path} is not an XDF file. Unpack it if it is compressed.")
                self._index(file, path.stat().st_size)
        except OSError as error:
            raise GazedError(f"Cannot read {path}: {error.strerror}.") from error

    def numbers(self, stream: XdfStream, rows: int) -> Iterator[Floats]:
        """A double64 stream in blocks of about `rows` rows: the time, then the channels."""
        block: list[Floats] = []
        held, last_t = 0, 0.0
        for position, count, body in self._chunks(stream):
            try:
                block.append(_numbers(body, count, stream, last_t))
            except (ValueError, IndexError):
                self.damage.add(position)
                continue
            held, last_t = held + count, float(block[-1][-1, 0])
            if held >= rows:
                yield np.concatenate(block)
                block, held = [], 0
        if block:
            yield np.concatenate(block)

    def texts(self, stream: XdfStream) -> Iterator[tuple[int, bytes]]:
        """The samples of a stream with one string channel, each after its chunk's position."""
        for position, count, body in self._chunks(stream):
            at = 0
            try:
                for _ in range(count):
                    size, at = _varlen(body, at + 1 + body[at])
                    yield position, body[at : at + size]
                    at += size
            except (ValueError, IndexError):
                self.damage.add(position)

    def _chunks(self, stream: XdfStream) -> Iterator[tuple[int, int, bytes]]:
        with self.path.open("rb") as file:
            for at, size, count in zip(stream.positions, stream.sizes, stream.counts, strict=True):
                file.seek(at)
                yield at, count, file.read(size)

    def _index(self, file: BinaryIO, file_bytes: int) -> None:
        position = len(MAGIC)
        while position < file_bytes:
            try:
                position = self._index_chunk(file, position, file_bytes)
            except (ValueError, LookupError, struct.error, ElementTree.ParseError):
                self.damage.add(position)
                position = _after_next_boundary(file, position)

    def _index_chunk(self, file: BinaryIO, position: int, file_bytes: int) -> int:
        """Note what one chunk holds, and return the position of the next."""
        file.seek(position)
        head = file.read(_HEAD_BYTES)
        size, at = _varlen(head, 0)
        end = position + at + size
        if not 2 <= size <= MAX_CHUNK_BYTES or end > file_bytes:
            raise ValueError("impossible length")
        tag, number = struct.unpack_from("<HI", head.ljust(_HEAD_BYTES), at)

        def body(skip: int) -> bytes:
            file.seek(position + at + skip)
            return file.read(max(0, size - skip))

        if tag == Tag.FILE_HEADER:
            self.header = _xml(body(2))
        elif tag == Tag.STREAM_HEADER:
            info = _xml(body(6))
            rate, channels = info.findtext("nominal_srate"), info.findtext("channel_count")
            self.streams[number] = XdfStream(info, float(rate or 0), int(channels or 0))
        elif (stream := self.streams.get(number)) is None:
            pass  # A boundary, or a chunk of another device's stream whose header is unreadable.
        elif tag == Tag.SAMPLES:
            count, at = _varlen(head, at + 6)
            if count > end - position - at:
                raise ValueError("impossible count")
            if count:
                stream.positions.append(position + at)
                stream.sizes.append(end - position - at)
                stream.counts.append(count)
        elif tag == Tag.CLOCK_OFFSET:
            stream.clock_offsets.extend(struct.unpack("<dd", body(6)))
        elif tag == Tag.STREAM_FOOTER:
            stream.closed = True
        return end


def _xml(document: bytes) -> ElementTree.Element:
    # Other devices write their units in any encoding, which must not cost us the file.
    return ElementTree.fromstring(document.decode(errors="replace"))


def _varlen(data: bytes, at: int) -> tuple[int, int]:
    """A number, and the position after it."""
    end = at + 1 + data[at]
    if data[at] not in (1, 4, 8) or end > len(data):
        raise ValueError("not a variable-length number")
    return int.from_bytes(data[at + 1 : end], "little"), end


def _after_next_boundary(file: BinaryIO, position: int) -> int:
    while True:
        file.seek(position)
        data = file.read(_SCAN_BYTES)
        if (found := data.find(BOUNDARY)) >= 0:
            return position + found + len(BOUNDARY)
        if len(data) < _SCAN_BYTES:
            return position + _SCAN_BYTES
        position += _SCAN_BYTES - len(BOUNDARY)


def _numbers(body: bytes, count: int, stream: XdfStream, last_t: float) -> Floats:
    width = 9 + 8 * stream.channels
    if len(body) != count * width:
        body = _stamp_all(body, count, stream, last_t)
    table = np.frombuffer(body, np.uint8).reshape(count, width)
    rows: Floats = np.ascontiguousarray(table[:, 1:]).view("<f8")
    if (table[:, 0] != STAMPED).any() or not np.isfinite(rows[:, 0]).all():
        raise ValueError("not timestamps")
    return rows


def _stamp_all(body: bytes, count: int, stream: XdfStream, t: float) -> bytes:
    """LabRecorder leaves out a stamp that is one nominal period after the last. Put those back."""
    period_s, size = 1 / stream.rate_hz if stream.rate_hz else 0.0, 8 * stream.channels
    stamp, parts, at = struct.Struct("<Bd"), [], 0
    for _ in range(count):
        if body[at]:
            parts.append(body[at : at + 9 + size])
            t = stamp.unpack_from(parts[-1].ljust(9))[1]
            at += 9 + size
        else:
            t += period_s
            parts.append(stamp.pack(STAMPED, t) + body[at + 1 : at + 1 + size])
            at += 1 + size
    if at != len(body):
        raise ValueError("samples do not fill their chunk")
    return b"".join(parts)
