"""Read XDF a block at a time. Memory grows with the number of chunks only, by 20 bytes each.

Damage costs the sample that it is in, or the chunk if that no longer says whose it is. A chunk's
length and its count of samples each tell where it ends, so either can stand in for the other.
"""

import re
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import NEIGHBOURS, RowMask, astray, impossible_times, impossible_values
from gazed.formats.scanning import find, read_at
from gazed.formats.xdf import BOUNDARY, MAGIC, STAMPED, ChunkTag
from gazed.geometry.angles import Floats
from gazed.samples import MAX_VALUE

MAX_CHUNK_BYTES = 1 << 28
_HEAD_BYTES = 32
_STAMP = struct.Struct("<Bd")
_STAMP_BYTES = _STAMP.size
_OFFSET_JUMP_S = 1.0

_WIDTHS = (4, 1, 8)
"""Of a number of variable length, in the order in which a guess is least often wrong."""
_AFTER_LENGTH = re.compile(
    rb"\x01\x00<|[\x02\x06]\x00.{4}<|[\x03\x04]\x00|\x05\x00" + re.escape(BOUNDARY), re.DOTALL
)
_CHUNK = re.compile(rb"(?:\x01.|\x04.{4}|\x08.{8})(?:%b)" % _AFTER_LENGTH.pattern, re.DOTALL)
_JSON_OBJECT = re.compile(rb'\{"[^\x00-\x1f]*\}')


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

    @property
    def sample_bytes(self) -> int:
        """Of a double64 sample that has its stamp. No other format is wider, but for strings."""
        return _STAMP_BYTES + 8 * self.channels

    def text(self, path: str) -> str:
        return self.info.findtext(path) or ""


class _Head(NamedTuple):
    """The start of a chunk. `body` and `end` are positions in the file."""

    tag: int
    number: int
    samples: int
    body: int
    end: int
    intact: bool


class XdfFile:
    """Indexes a file on opening. What is cut short or damaged is skipped, and noted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = ElementTree.Element("info")
        self.streams: dict[int, XdfStream] = {}
        self.damage: set[int] = set()
        """The positions, in bytes, of what has been found unreadable so far."""
        self._offsets: dict[int, array[float]] = {}
        try:
            with path.open("rb", buffering=0) as file:
                if file.read(len(MAGIC)) != MAGIC:
                    raise GazedError(f"{path} is not an XDF file. Unpack it if it is compressed.")
                self._index(file, path.stat().st_size)
        except OSError as error:
            raise GazedError(f"Cannot read {path}: {error.strerror}.") from error

    def numbers(self, stream: XdfStream, rows: int, first_chunk: int = 0) -> Iterator[Floats]:
        """A double64 stream in blocks of about `rows` rows: the time, then the channels."""
        types = [kind.text or "" for kind in stream.info.iterfind("desc/channels/channel/type")]
        types = types if len(types) == stream.channels else []
        before = nothing = np.empty((0, 2 + stream.channels))
        read = self._blocks(stream, rows, first_chunk)
        blocks = (self._without(block, impossible_values(block, types)) for block in read)
        for block, after in pairwise(chain(blocks, [nothing])):
            wrong = impossible_times([before, block, after[:NEIGHBOURS]], types)
            block = self._without(block, wrong[len(before) :][: len(block)])
            before = np.vstack([before, block[-NEIGHBOURS:]])[-NEIGHBOURS:]
            if len(block):
                yield block[:, :-1]

    def texts(self, stream: XdfStream) -> Iterator[tuple[int, bytes]]:
        """The samples of a stream of JSON objects, each after its chunk's position."""
        for position, count, body in self._chunks(stream):
            try:
                texts = _texts(body, count)
            except (ValueError, IndexError):
                self.damage.add(position)
                texts = _JSON_OBJECT.findall(body)
            yield from ((position, text) for text in texts)

    def _blocks(self, stream: XdfStream, rows: int, first_chunk: int) -> Iterator[Floats]:
        """With each row's chunk's position in a last column. A column's values lie together."""
        bodies: dict[int, bytes] = {}
        held, last_t, width = 0, 0.0, stream.sample_bytes
        for position, count, body in self._chunks(stream, first_chunk):
            try:
                body = _stamped(body, count, stream, last_t)
            except (ValueError, IndexError):
                self.damage.add(position)
                body = _salvage(body, count, stream)
            if body:
                bodies[position], held = body, held + len(body)
                _, last_t = _STAMP.unpack_from(body, len(body) - width)
            if held >= rows * width:
                yield _table(bodies, width)
                bodies, held = {}, 0
        if bodies:
            yield _table(bodies, width)

    def _without(self, block: Floats, wrong: RowMask) -> Floats:
        if not wrong.any():
            return block
        self.damage.update(map(int, block[wrong, -1]))
        return block[~wrong]

    def _chunks(self, stream: XdfStream, first: int = 0) -> Iterator[tuple[int, int, bytes]]:
        index = stream.positions[first:], stream.sizes[first:], stream.counts[first:]
        with self.path.open("rb", buffering=0) as file:
            for at, size, count in zip(*index, strict=True):
                yield at, count, read_at(file, at, size)

    def _index(self, file: BinaryIO, file_bytes: int) -> None:
        position, head = len(MAGIC), _head(file, len(MAGIC))
        while position < file_bytes:
            following = _head(file, head.end) if head and head.end < file_bytes else None
            if head and (following or head.end == file_bytes) and not self._overlong(head):
                end = head.end
            else:
                end = find(file, _CHUNK, head.body if head else position + 1)
                following = _head(file, end)
            if not (head and head.intact and head.end == end):
                self.damage.add(position)
            try:
                if head:
                    self._note(file, head, min(end - head.body, MAX_CHUNK_BYTES))
            except (ValueError, LookupError, struct.error, ElementTree.ParseError):
                self.damage.add(position)
            position, head = end, following
        for number, measured in self._offsets.items():
            self.streams[number].clock_offsets.extend(self._sound_offsets(measured))

    def _overlong(self, head: _Head) -> bool:
        """A wrong length may happen to lead to the start of a later chunk."""
        stream = self.streams.get(head.number) if head.tag == ChunkTag.SAMPLES else None
        if stream is None or head.end - head.body <= head.samples * stream.sample_bytes:
            return False
        return stream.text("channel_format") != "string"

    def _note(self, file: BinaryIO, head: _Head, size: int) -> None:
        if size < 0:
            raise ValueError("cut short")
        if head.tag == ChunkTag.SAMPLES:
            stream = self.streams[head.number]
            if size:
                stream.positions.append(head.body)
                stream.sizes.append(size)
                stream.counts.append(min(head.samples, size))
        elif head.tag == ChunkTag.CLOCK_OFFSET:
            t, offset_s = struct.unpack("<dd", read_at(file, head.body, size))
            self._offsets[head.number].extend((t, offset_s, head.body))
        elif head.tag == ChunkTag.FILE_HEADER:
            self.header = _xml(read_at(file, head.body, size))
        elif head.tag == ChunkTag.STREAM_HEADER:
            info = _xml(read_at(file, head.body, size))
            rate, channels = info.findtext("nominal_srate"), info.findtext("channel_count") or ""
            if head.number in self.streams or not channels.isdigit():
                raise ValueError("not a new stream's header")
            self.streams[head.number] = XdfStream(info, float(rate or 0), int(channels))
            self._offsets[head.number] = array("d")
        elif head.tag == ChunkTag.STREAM_FOOTER:
            self.streams[head.number].closed = True

    def _sound_offsets(self, measured: "array[float]") -> Floats:
        rows = np.reshape(measured, (-1, 3))
        rows = self._without(rows, ~(np.abs(rows) < MAX_VALUE).all(axis=1))
        # While the daemon is down, LabRecorder writes zeros for the measurements that fail.
        rows = rows[rows[:, 0] != 0]
        jumps = astray(rows[:, 1], _OFFSET_JUMP_S, _OFFSET_JUMP_S)
        jumps[-1:] = False  # The last is often wild, with no damage: labstreaminglayer/pylsl#67.
        return self._without(rows, jumps | astray(rows[:, 0]))[:, :2].ravel()


def _head(file: BinaryIO, position: int) -> _Head | None:
    """The head of the chunk that begins here, if one does. A damaged width is guessed."""
    data = read_at(file, position, _HEAD_BYTES).ljust(_HEAD_BYTES)
    intact = data[0] in _WIDTHS
    widths = data[:1] if intact else _WIDTHS
    at = next((1 + width for width in widths if _AFTER_LENGTH.match(data, 1 + width)), None)
    if at is None:
        return None
    end = position + at + int.from_bytes(data[1:at], "little")
    tag, number, width = struct.unpack_from("<HIB", data, at)
    at += 2 if tag == ChunkTag.FILE_HEADER else 6  # The tag, and any stream's number.
    samples = 0
    if tag == ChunkTag.SAMPLES:
        if width not in _WIDTHS:
            intact = False
            width = 1 if data[at + 2] == STAMPED else 4
        samples = int.from_bytes(data[at + 1 : at + 1 + width], "little")
        at += 1 + width
    return _Head(tag, number, samples, position + at, end, intact)


def _xml(document: bytes) -> ElementTree.Element:
    # Other devices write their units in any encoding, which must not cost us the file.
    text, end, _ = document.decode(errors="replace").rpartition("</info>")
    return ElementTree.fromstring(text + end)


def _texts(body: bytes, count: int) -> list[bytes]:
    texts, at = [], 0
    for _ in range(count):
        at += 1 + body[at]
        start = at + 1 + body[at]
        at = start + int.from_bytes(body[at + 1 : start], "little")
        texts.append(body[start:at])
    if at != len(body):
        raise ValueError("samples do not fill their chunk")
    return texts


def _table(bodies: dict[int, bytes], width: int) -> Floats:
    """From stamped samples, by their chunk's position."""
    samples = np.frombuffer(b"".join(bodies.values()), np.uint8).reshape(-1, width)
    values = samples[:, 1:].view("<f8")
    table = np.empty((len(values), values.shape[1] + 1), order="F")
    table[:, :-1] = values
    table[:, -1] = np.repeat(list(bodies), [len(body) // width for body in bodies.values()])
    return table


def _stamped(body: bytes, count: int, stream: XdfStream, last_t: float) -> bytes:
    width = stream.sample_bytes
    if len(body) != count * width:
        body = _stamp_all(body, count, stream, last_t)
    if body[::width].count(STAMPED) != count or len(body) != count * width:
        raise ValueError("not timestamps")
    return body


def _salvage(body: bytes, count: int, stream: XdfStream) -> bytes:
    """The samples of a damaged chunk that have their own stamp, and are where they should be."""
    width = stream.sample_bytes
    fit, rest = divmod(len(body), width)
    count = min(count, fit) if rest else fit
    size = (count + 1) * width
    table = np.frombuffer(body[:size].ljust(size, b"\xff"), np.uint8).reshape(-1, width)
    # A hole of zeros in the file may have begun within the sample before.
    sound = (table[:-1, 0] == STAMPED) & table[1:, :_STAMP_BYTES].any(axis=1)
    return bytes(table[:-1][sound])


def _stamp_all(body: bytes, count: int, stream: XdfStream, t: float) -> bytes:
    """LabRecorder leaves out a stamp that is one nominal period after the last. Put those back."""
    period_s, size = 1 / stream.rate_hz if stream.rate_hz else 0.0, 8 * stream.channels
    parts, at = [], 0
    for _ in range(count):
        if body[at]:
            parts.append(body[at : at + _STAMP_BYTES + size])
            t = _STAMP.unpack_from(parts[-1].ljust(_STAMP_BYTES))[1]
            at += _STAMP_BYTES + size
        else:
            t += period_s
            parts.append(_STAMP.pack(STAMPED, t) + body[at + 1 : at + 1 + size])
            at += 1 + size
    if at != len(body):
        raise ValueError("samples do not fill their chunk")
    return b"".join(parts)
