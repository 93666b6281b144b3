"""The XDF container (https://github.com/sccn/xdf): its constants, and its chunks as bytes."""

import struct
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any
from xml.etree import ElementTree

import numpy as np

from gazed.geometry.angles import Floats

MAGIC = b"XDF:"
BOUNDARY = bytes.fromhex("43a546dccbf5410fb30ed5467383cbe4")
STAMPED = 8
"""The first byte of a sample that has its own timestamp. One without begins with zero."""


class ChunkTag(IntEnum):
    FILE_HEADER = 1
    STREAM_HEADER = 2
    SAMPLES = 3
    CLOCK_OFFSET = 4
    BOUNDARY = 5
    STREAM_FOOTER = 6


def varlen(number: int) -> bytes:
    return struct.pack("<BB", 1, number) if number < 256 else struct.pack("<BI", 4, number)


def chunk(tag: ChunkTag, body: bytes, stream: int | None = None) -> bytes:
    head = struct.pack("<H", tag) if stream is None else struct.pack("<HI", tag, stream)
    return varlen(len(head) + len(body)) + head + body


def number_sample(channels: int) -> struct.Struct:
    """Packs `STAMPED`, the time, and a double for each channel."""
    return struct.Struct(f"<Bd{channels}d")


def number_samples(rows: Floats) -> bytes:
    """What `number_sample` makes of each row."""
    samples = np.empty(len(rows), [("stamped", "u1"), ("row", "<f8", rows.shape[1:])])
    samples["stamped"] = STAMPED
    samples["row"] = rows
    return samples.tobytes()


def text_sample(t: float, text: bytes) -> bytes:
    return struct.pack("<Bd", STAMPED, t) + varlen(len(text)) + text


def children(tree: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The elements of nested dictionaries that stand for XML, where a list repeats its tag."""
    for tag, value in tree.items():
        for item in value if isinstance(value, list) else [value]:
            yield tag, item


def info_xml(tree: Mapping[str, Any]) -> bytes:
    """The document of a header or a footer."""

    def element(tag: str, value: Any) -> ElementTree.Element:
        node = ElementTree.Element(tag)
        if isinstance(value, Mapping):
            node.extend(element(*child) for child in children(value))
        else:
            node.text = str(value)
        return node

    return b'<?xml version="1.0"?>' + ElementTree.tostring(element("info", tree))
