"""How a long pass over a recording lets its progress be shown."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from gazed.formats.blocks import Block
from gazed.formats.recording import Recording

Progress: TypeAlias = Callable[[Recording, Iterable[Block]], Iterable[Block]]
"""Passes a recording's blocks through unchanged, and may count them on the way."""


def silently(recording: Recording, blocks: Iterable[Block]) -> Iterable[Block]:
    """The blocks, with nothing shown."""
    return blocks
