"""Open Gaze's messages as text, for gazed as a server and as a client.

Each is one empty XML element and CR LF, which programs write loosely.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias
from xml.sax.saxutils import escape, unescape

Fields: TypeAlias = Mapping[str, float | str]

NOWHERE = (-1.0, -1.0)
"""Stands for no position. Clients overlook the valid flags, so it is well off the screen."""

_END = "/>\r\n"
_QUOTES = {"&quot;": '"', "&apos;": "'"}
_OPENING = re.compile(r'<(GET|SET)\s+ID\s*=\s*"(\w{1,64})"', re.ASCII)
_ANSWER = re.compile(r"<(REC|CAL|ACK|NACK|UPDATE)\b")
_ATTRIBUTE = re.compile(r'\b(\w++)\s*+=\s*+"([^"]*+)"')
# PyGaze and PsychoPy escape nothing, so a marker's text may hold quotation marks and line breaks.
_MARKER = re.compile(r'\s*+VALUE="(.*?)"(?:\s*+DUR="(\d+)")?\s*+', re.DOTALL)
_BETWEEN = re.compile(rb"(?<=/>)\s*+(?=<[GS]ET\s++ID\s*+=)")
_UNPRINTABLE = re.compile("[\0-\x1f\ufffe\uffff]")


class Request(NamedTuple):
    sets: bool
    id: str
    values: dict[str, str]


class ServerMessage(NamedTuple):
    tag: str
    values: dict[str, str]


def is_unfinished_marker(line: bytes) -> bool:
    return line.startswith(b'<SET ID="USER_DATA" VALUE="') and not line.rstrip().endswith(b"/>")


def elements(line: bytes) -> list[bytes]:
    """The line's requests, since a client may leave out the line ends between them."""
    return _BETWEEN.split(line)


def decode(line: bytes) -> Request | None:
    """A client's request, or None if this is not a GET or a SET."""
    text = line.decode(errors="backslashreplace").strip()
    if not ((opening := _OPENING.match(text)) and text.endswith("/>")):
        return None
    rest = text[opening.end() : -2]
    if opening[2] == "USER_DATA" and (marker := _MARKER.fullmatch(rest)):
        values = [("VALUE", marker[1]), ("DUR", marker[2] or "0")]
    else:
        values = _ATTRIBUTE.findall(rest)
    plain = {name: unescape(value, _QUOTES) for name, value in values}
    return Request(opening[1] == "SET", opening[2], plain)


def decode_answer(line: bytes) -> ServerMessage | None:
    """What a server has sent, or None if this is no message of Open Gaze."""
    text = line.decode(errors="backslashreplace").strip()
    opening = _ANSWER.match(text)
    return ServerMessage(opening[1], dict(_ATTRIBUTE.findall(text))) if opening else None


def encode(tag: str, fields: Fields) -> bytes:
    """A message in ASCII, and in a multiple of four bytes.

    PyGaze reads 4096 bytes at a time, and stops for good at a read that ends within a character
    or holds only the end of a line. Other clients match a record's spaces exactly, so it is padded
    with a number's decimals where it can be.
    """
    element = f"<{tag} "
    decimals_end = None
    for name, value in fields.items():
        element += f'{name}="{_text(value)}" '
        if decimals_end is None and isinstance(value, float):
            decimals_end = len(element) - len('" ')
    missing = -(len(element) + len(_END)) % 4
    if decimals_end is None:
        element += " " * missing
    else:
        element = element[:decimals_end] + "0" * missing + element[decimals_end:]
    return (element + _END).encode("ascii")


def _text(value: float | str) -> str:
    if isinstance(value, str):
        # A tab or a line break would shift the columns of PyGaze's log.
        text = escape(_UNPRINTABLE.sub(" ", value), {'"': "&quot;"})
        return text.encode("ascii", "xmlcharrefreplace").decode()
    return f"{value:.6f}" if isinstance(value, float) else f"{value:d}"
