"""Pupil's `.pldata` files: msgpack pairs of a topic and a packed datum, back to back.

They are read a record at a time, and damage costs only the record that it is in.
"""

import heapq
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import NEIGHBOURS, impossible_times
from gazed.formats.pupil.datum import MALFORMED
from gazed.formats.scanning import find, read_at

MAX_RECORD_BYTES = 1 << 26
_HEAD_BYTES = 3 + 255 + 5 + 1
_HEAD = re.compile(
    rb"\x92(?:[\xa1-\xbf]|\xd9.)([^\x00-\x1f]{1,255}?)"  # A pair, and its topic.
    rb"(\xc4.|\xc5..|\xc6....)(?=[\x80-\x8f\xde\xdf])",  # The length of the bytes of a map.
    re.DOTALL,
)


class PldataRecord(NamedTuple):
    position: int
    topic: str
    packed: bytes


class PupilDatum(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def timestamp(self) -> float: ...


T = TypeVar("T")
D = TypeVar("D", bound=PupilDatum)


class _WithTopic(msgspec.Struct):
    topic: str = ""


_decode_named = msgspec.msgpack.Decoder(_WithTopic).decode


class PlData:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: set[int] = set()
        """The positions, in bytes, of the records that have been found unreadable so far."""

    def records(self, first: int = 0, last: float = math.inf) -> Iterator[PldataRecord]:
        """In the file's order: all, or those between two records' positions."""
        try:
            with self.path.open("rb") as file:
                position = first
                while position <= last and (head := read_at(file, position, _HEAD_BYTES)):
                    try:
                        record = _record(file, position, head)
                    except MALFORMED:
                        self.damage.add(position)
                        position = find(file, _HEAD, position + 1)
                    else:
                        position = file.tell()
                        yield record
        except OSError as error:
            raise GazedError(f"Cannot read {self.path}: {error.strerror}.") from error

    def pupils(self, topics: Collection[str], decode: Callable[[bytes], D]) -> Iterator[D]:
        """The data of these topics as they came, with the eyes side by side.

        Capture writes them so. Player writes one eye after the other, and such a file is read
        through once before this returns.
        """
        spans = (self.records(*span) for span in self._spans(topics))
        parts = (self._decoded((r for r in span if r.topic in topics), decode) for span in spans)
        return heapq.merge(*map(self._timely, parts), key=attrgetter("timestamp"))

    def messages(self, kind: type[T]) -> Iterator[T]:
        """Every datum, as this type."""
        decode = msgspec.msgpack.Decoder(kind).decode
        return (datum for _, datum in self._decoded(self.records(), decode))

    def _spans(self, topics: Collection[str]) -> list[tuple[int, float]]:
        """One for each topic, or the whole file if they are mixed."""
        spans: dict[str, tuple[int, float]] = {}
        previous = None
        for position, topic, _ in self.records():
            if topic in topics:
                if topic != previous and topic in spans:
                    return [(0, math.inf)]
                spans[topic], previous = (spans.get(topic, (position,))[0], position), topic
        return list(spans.values())

    def _decoded(
        self, records: Iterable[PldataRecord], decode: Callable[[bytes], T]
    ) -> Iterator[tuple[int, T]]:
        for position, _, packed in records:
            try:
                yield position, decode(packed)
            except MALFORMED:
                self.damage.add(position)

    def _timely(self, data: Iterator[tuple[int, D]]) -> Iterator[D]:
        """Without those whose time is impossible, which would hold up all that follow."""
        before: list[tuple[int, D]] = []
        blocks = iter(lambda: list(islice(data, NEIGHBOURS)), [])
        for block, after in pairwise(chain(blocks, [[]])):
            rows = np.array([(datum.timestamp, datum.id) for _, datum in before + block + after])
            wrong = impossible_times([rows], ["EyeIndex"])[len(before) :]
            for (position, datum), is_wrong in zip(block, wrong, strict=False):
                if is_wrong:
                    self.damage.add(position)
                else:
                    yield datum
            before = block


def _record(file: BinaryIO, position: int, head: bytes) -> PldataRecord:
    """Leaves the file at the record's end."""
    found = _HEAD.match(head)
    if not found or (size := int.from_bytes(found[2][1:])) > MAX_RECORD_BYTES:
        raise ValueError("not the start of a record")
    topic, packed = found[1].decode(), read_at(file, position + found.end(), size)
    # With a wrong length this fails. Player may lengthen the datum's topic, but never alters it.
    if (named := _decode_named(packed).topic) != topic and len(named) == len(topic):
        raise ValueError("the two copies of the topic differ")
    return PldataRecord(position, topic, packed)
