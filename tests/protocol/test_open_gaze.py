from xml.etree import ElementTree

import pytest

from gazed.protocol.open_gaze import decode, encode


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b'<GET ID="API_ID" />\r\n', (False, "API_ID", {})),
        (b'<SET ID="A"  X="0.5" Y = "1"/>\n', (True, "A", {"X": "0.5", "Y": "1"})),
        (
            b'<SET ID="USER_DATA" DUR="1" VALUE="a" />',
            (True, "USER_DATA", {"VALUE": "a", "DUR": "1"}),
        ),
        (b"POST / HTTP/1.1\r\n", None),
        (b'GET /<GET ID="API_ID" />\r\n', None),
        (b'<GET ID="API_ID"\r\n', None),
        (b"\xff\0\r\n", None),
    ],
)
def test_requests(line, expected):
    assert decode(line) == expected


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (b'said "a<b" & left', 'said "a<b" & left'),
        (b'word="x" n="2"', 'word="x" n="2"'),
        (b"a &amp; b &quot;", 'a & b "'),
        (b"two\nlines", "two\nlines"),
        ("Grüße".encode(), "Grüße"),
        ("Grüße".encode("latin-1"), r"Gr\xfc\xdfe"),
        (b"", ""),
    ],
)
def test_a_marker_keeps_its_text_whether_escaped_or_not(sent, text):
    line = b'<SET ID="USER_DATA" VALUE="%s" DUR="1" />\r\n' % sent
    assert decode(line).values == {"VALUE": text, "DUR": "1"}


@pytest.mark.parametrize("text", ["", "a", '"/> <&', "a\tb\r\n\0\uffff", "ü\x85\u2028👁"])
def test_any_text_makes_one_line_that_pygaze_can_read_in_pieces(text):
    line = encode("REC", {"CNT": 3, "BPOGV": True, "TIME": 0.25, "USER": text})
    assert line.isascii() and len(line) % 4 == 0 and len(line.decode().splitlines()) == 1
    user = "".join(" " if each < " " or each in "\ufffe\uffff" else each for each in text)
    expected = {"CNT": "3", "BPOGV": "1", "TIME": "0.250000", "USER": user}
    found = ElementTree.fromstring(line).attrib
    assert found | {"TIME": found["TIME"][:8]} == expected and line.endswith(b'" />\r\n')
