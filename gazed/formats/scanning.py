"""Finding one's place again in a binary file, after damage."""

import re
from typing import BinaryIO

_SCAN_BYTES = 1 << 16
_LONGEST_MATCH_BYTES = 1 << 9


def read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def find(file: BinaryIO, pattern: re.Pattern[bytes], position: int) -> int:
    """Where the pattern next begins, or else the end of the file."""
    while True:
        data = read_at(file, position, _SCAN_BYTES + _LONGEST_MATCH_BYTES)
        if found := pattern.search(data):
            return position + found.start()
        if len(data) < _SCAN_BYTES + _LONGEST_MATCH_BYTES:
            return position + len(data)
        position += _SCAN_BYTES
