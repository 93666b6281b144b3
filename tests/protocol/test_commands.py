import json
import math
import random

import msgspec
import pytest

from gazed.client.wire import encode_request
from gazed.errors import GazedError
from gazed.protocol.commands import COMMANDS, Target
from gazed.protocol.decoding import command_from, decode


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b"", "JSON object"),
        (b"\xff\xfe", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"cmd": 7}', "needs `cmd`"),
        (b'{"cmd": "calibrat"}', "Did you mean 'calibrate'"),
        (b'{"cmd": "calibrate", "maper": "svr"}', "Did you mean 'mapper'"),
        (b'{"cmd": "target", "x": 640, "y": 512}', "not pixels"),
        (b'{"cmd": "target", "x": "left", "y": 0}', "x = 'left'"),
        (b'{"cmd": "target", "x": 0.5}', "`y`"),
        (b'{"cmd": "target", "x": 0, "y": 0, "start": 5}', "Give both"),
        (b'{"cmd": "anchor", "x": 0, "y": 0, "start": 2, "end": 1}', "must follow"),
        (b'{"cmd": "anchor", "x": NaN}', "x = None"),
        (b'{"cmd": "mark", "text": "a", "t": NaN}', "`t` is not a number"),
        (b'{"cmd": "mark", "text": "NaN%b' % (b'\\"' * 200_000), "JSON object"),
        (b'{"cmd": "use"}', "either"),
        (b'{"a":' * 3000, "JSON object"),
        (b'{"cmd": "status", "a": [[[[[[[[1]]]]]]]]}', "nested"),
        (b'{"cmd": "mark", "text": "%b"}' % (b"a" * 20_000), "16384 bytes"),
        (b" " * 600_000, "524288 with its `areas`"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_command_is_refused_with_its_cause(message, words):
    with pytest.raises(GazedError, match=words):
        command_from(decode(message))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"areas": [{"name": "a"}]}, "'a' needs exactly one"),
        ({"areas": [{"name": "a", "rect": [0, 0, 1, 1], "circle": [0, 0, 1]}]}, "exactly one"),
        ({"areas": [{"name": "a", "rect": [10, 10, 200, 90]}]}, "not pixels"),
        ({"areas": [{"name": "a", "rect": [0.5, 0.5, 0.2, 0.2]}]}, "left, top, right and bottom"),
        ({"areas": [{"name": "a", "circle": [0.5, 0.5, 0]}]}, "radius in degrees"),
        ({"areas": [{"name": "a", "polygon": [[0, 0], [0.5, 0.5], [1, 1]]}]}, "one line"),
        ({"areas": [{"name": "a", "polygon": [[0, 0], [1, 1]]}]}, "length >= 3"),
        ({"areas": [{"name": "a", "circle": [0, 0, 1], "ancor": True}]}, "ancor"),
        ({"areas": [{"name": "a", "circle": [0, 0, 1]}] * 2}, "two areas are named 'a'"),
        ({"areas": [{"name": "a", "circle": [0, 0, 1]}] * 1001}, "1000 areas at once"),
        ({"areas": [{"name": "a", "circle": [0, 0, 1]}] * 9 + [7]}, r"areas\[9\]: expected"),
        ({"areas": [{"circle": [0, 0, 1], "Name": "a"}]}, "Did you mean 'name'"),
        ({"areas": [{"circle": [0, 0, 1], "line": 0}]}, ">= 1"),
        ({"areas": [{"circle": [0, 0, 1], f"k{n}": 1} for n in range(33)]}, "32 keys"),
        ({"areas": [{"circle": [0, 0, 1], "a": [[[[[[[[1]]]]]]]]}]}, "nested"),
        ({"aeras": []}, "Did you mean 'areas'"),
        ({"dwell_s": 1}, "`dwell_s` is a column"),
        ({"cmd": "end_trial", "x": 1}, "`x` is a column"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_trial_is_refused_with_its_cause(keys, words):
    with pytest.raises(GazedError, match=words):
        command_from(decode(json.dumps({"cmd": "trial", "id": 1} | keys).encode()))


def test_an_experiment_may_add_keys_of_its_own():
    message = b'{"cmd": "target", "x": 1, "y": 0.25, "trial": 3, "colour": [1, 0, 0]}'
    assert command_from(decode(message)) == Target(x=1.0, y=0.25)


def test_an_area_is_named_by_its_number_and_keeps_keys_of_its_own():
    words = [
        {"rect": [0, 0, 0.5, 1], "text": "In", "line": 1, "frequency": 3.5, "skipped": "no"},
        {"rect": [0.5, 0, 1, 1], "text": 1984, "line": 1, "keys": "f j"},
    ]
    areas = command_from({"cmd": "trial", "id": 1, "areas": words}).areas
    assert [(area.name, area.text, area.line, area.keys) for area in areas] == [
        ("1", "In", 1, {"frequency": 3.5, "skipped": "no"}),
        ("2", "1984", 1, {"keys": "f j"}),
    ]
    reported = json.loads(msgspec.json.encode(areas))
    assert set(command_from({"cmd": "areas", "areas": reported}).areas) == set(areas)


def test_a_number_that_is_not_finite_is_missing():
    keys = {"text": 'a "NaN" Infinity', "rt": math.nan, "all": [1, -math.inf]}
    assert decode(encode_request("mark", keys)) == keys | {
        "cmd": "mark",
        "rt": None,
        "all": [1, None],
    }


def test_a_variable_cannot_make_a_trial_another_command():
    with pytest.raises(GazedError, match="Choose another name"):
        encode_request("trial", {"id": 3, "cmd": "undo"})


@pytest.mark.parametrize("seed", range(5))
def test_any_message_is_a_sound_command_or_a_clear_error(seed):
    chance, accepted = random.Random(seed), 0
    values = [0.5, 1, -1e308, 10**400, math.nan, True, None, "", "auto", "\ud800", [], {"x": 1}]
    for _ in range(2000):
        name = chance.choice(list(COMMANDS))
        keys = {
            k: chance.choice(values)
            for k in COMMANDS[name].__struct_fields__
            if chance.random() < 0.6
        }
        message = bytearray(json.dumps({"cmd": name} | keys).encode())
        if chance.random() < 0.3:
            message[chance.randrange(len(message))] = chance.randrange(256)
        try:
            command = command_from(decode(bytes(message)))
        except GazedError as error:
            assert str(error).endswith((".", "?"))
            continue
        accepted += 1
        numbers = [getattr(command, key, None) for key in ("t", "x", "y", "start", "end")]
        assert all(number is None or abs(number) <= 1e12 for number in numbers)
    assert accepted > 100
