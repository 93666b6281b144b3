"""An ASC file in pieces of whole lines, so that memory does not grow with its length."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gazed.errors import GazedError

PIECE_BYTES = 1 << 20
_HEAD_BYTES = 1 << 16
_SIGN_OF_ASC = re.compile(
    rb"^(\*\* (CONVERTED FROM|TYPE: EDF_FILE)|(MSG|START)\s+\d)", re.MULTILINE
)
# EyeLink's own fixations, saccades and blinks are left out, since gazed finds them afresh.
_KEYWORD_LINE = re.compile(rb"\n *(\*\*|MSG|START|END|SAMPLES|PUPIL|BUTTON|INPUT)[ \t]([^\r\n]*)")
_COLOUR_CODE = re.compile(rb"\x1b\[[\d;]*m")
_PLAINLY_WHOLE = re.compile(rb"MSG.* TRIAL_RESULT \S+\s*|END.*RES(\s+\d+[.,]\d\d){2}\s*")
BROKEN_OFF = "broken off"
"""The keyword of a last line that lacks its line break, and may lack more."""


class Line(NamedTuple):
    """A line that is no sample."""

    position: int
    keyword: str
    rest: str


def is_asc(path: Path) -> bool:
    """Whether the file begins as an ASC file does, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_SIGN_OF_ASC.search(file.read(_HEAD_BYTES)))


def pieces(path: Path, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """The lines between two positions, about a megabyte at a time, each piece after its position.

    A last line without its line break is left out, since any number in it may have been cut.
    """
    with path.open("rb") as file:
        while start < end:
            file.seek(start)
            piece = file.read(min(PIECE_BYTES, end - start))
            length = piece.rfind(b"\n") + 1
            if length:
                yield start, piece[:length]
            elif len(piece) == PIECE_BYTES:
                raise GazedError(
                    f"{path} has a line of over {PIECE_BYTES} bytes, at byte {start}. "
                    "Convert its EDF file again with edf2asc."
                )
            else:
                return
            start += length


def keyword_lines(path: Path) -> Iterator[Line]:
    """The header, the messages, and the lines that begin, describe and end a block of samples."""
    end = 0
    for position, piece in pieces(path, 0, path.stat().st_size):
        yield from _lines_in(piece, position)
        end = position + len(piece)
    with path.open("rb") as file:
        file.seek(end)
        unfinished = file.read()
    if _PLAINLY_WHOLE.fullmatch(unfinished):
        yield from _lines_in(unfinished, end)
    elif unfinished.strip():
        yield Line(end, BROKEN_OFF, "")


def _lines_in(piece: bytes, position: int) -> Iterator[Line]:
    # Text that has been through a terminal or a word processor looks the same, and is not.
    # The spaces keep each line at its position.
    piece = _COLOUR_CODE.sub(lambda code: b" " * len(code[0]), piece)
    for found in _KEYWORD_LINE.finditer(b"\n" + piece):
        # Bytes that are not UTF-8 stay, as escapes such as \xe4.
        rest = found[2].decode(errors="backslashreplace").replace("\N{NO-BREAK SPACE}", " ").strip()
        yield Line(position + found.start(), found[1].decode(), rest)


def number(word: str) -> float:
    """The value of a word, which has a decimal comma if the converting computer used one."""
    return float(word.replace(",", "."))
