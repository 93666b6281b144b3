"""What the writers and the readers of gazed's streams agree on."""

import zlib
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from gazed.geometry.screen import Screen
from gazed.profiles import SourceSettings

FORMAT_VERSION = 3
"""Of recordings. Format 3 has all that format 2 has, and further facts and fields."""

PAUSE_TOPIC = "pause"
"""A message that says that an imported tracker was not recording from `t` until `end`."""
RATE_TOPIC = "rate"
"""A message that says that an imported tracker ran at another `rate_hz` from `t`."""

STATES = ("ok", "doubtful", "lost", "blink", "uncalibrated")
"""A gaze stream's `state` channel is an index into this. The order is part of the format."""
OK, DOUBTFUL, LOST, BLINK, UNCALIBRATED = range(len(STATES))


class Setup(Struct, frozen=True):
    """What it takes to interpret the samples. Every stream's header has it as JSON."""

    source: dict[str, Any]
    """The keys of `SourceSettings`, without a driver's own, such as the port."""
    screen: Screen
    screen_delay_ms: float
    window_ms: tuple[float, float]
    scene: bool = False
    """`screen` is a scene camera's image."""
    frames: bool = False
    """The samples are from video files, and have their frames' numbers."""
    screen_from_data: bool = False
    """An import worked `screen` out. Its degrees are right, but its millimetres may be nominal."""

    def settings(self) -> SourceSettings:
        return msgspec.convert(self.source, SourceSettings)

    @property
    def follows_head(self) -> bool:
        """Whether the samples come with the head's poses."""
        return self.settings().follows_head


@lru_cache(maxsize=16)
def mapper_code(mapper: str | None) -> int:
    """A mapper's id as a number, which a numeric stream can carry. Zero is no mapper."""
    return zlib.crc32(mapper.encode()) if mapper else 0


def sealed(message: bytes) -> bytes:
    """A JSON object with a last key, `crc32`, that is the checksum of the object without it."""
    return b'%b,"crc32":%d}' % (message[:-1], zlib.crc32(message))


def unsealed(text: bytes) -> bytes | None:
    """The object that `sealed` was given, or None if it has been damaged."""
    message = text.rpartition(b',"crc32":')[0] + b"}"
    return message if sealed(message) == text else None
