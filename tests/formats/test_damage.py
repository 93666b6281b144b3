"""Flipped bits in a recording that 0.1.0 wrote."""

import random
import sys
from pathlib import Path

import pytest

from gazed.cli.main import main
from gazed.formats.schema import sealed, unsealed
from gazed.formats.xdf_reader import XdfFile

SEED_FILE = Path(__file__).with_name("format-1") / "recording.xdf"
FAST, RAW, RESULTS = 1, 3, 5
STATE = 9 + 3 * 8
"""Where that channel is in a sample."""


def flipped(folder, at, bit):
    data = bytearray(SEED_FILE.read_bytes())
    data[at] ^= 1 << bit
    (path := folder / "damaged.xdf").write_bytes(data)
    return path


def samples(file):
    found = set()
    for number, stream in file.streams.items():
        if stream.text("channel_format") == "string":
            found |= {text for _, text in file.texts(stream)}
        else:
            found |= {(number, row.tobytes()) for rows in file.numbers(stream, 99) for row in rows}
    return found


@pytest.mark.parametrize(
    ("number", "offsets", "cost"),
    [
        pytest.param(RAW, range(-13, -8), 1, id="a chunk's length"),
        pytest.param(RAW, (-2, -1), 0, id="its count"),
        pytest.param(RAW, (0,), 1, id="a sample's first byte"),
        pytest.param(RAW, (7, 8), 1, id="a raw time"),
        pytest.param(FAST, (6, 7, 8), 1, id="a gaze time"),
        pytest.param(FAST, range(STATE, STATE + 6), 1, id="a state"),
        pytest.param(RESULTS, (-1, 0, 9, 10), 0, id="the length of a message"),
    ],
)
def test_a_flipped_bit_costs_only_its_sample_and_is_noted(tmp_path, number, offsets, cost):
    whole, chance = XdfFile(SEED_FILE), random.Random(0)
    expected = samples(whole)
    for _ in range(15):
        at = chance.choice(whole.streams[number].positions[1:-1]) + chance.choice(offsets)
        file = XdfFile(flipped(tmp_path, at, chance.randrange(8)))
        found = samples(file)
        assert found <= expected and len(expected - found) <= cost and file.damage, at


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    def export(path):
        """The exit status, the warnings, and the number of rows and of those with gaze."""
        table = tmp_path / "samples.csv"
        outputs = ["--force", "--csv", table, "--events", tmp_path / "events.csv"]
        monkeypatch.setattr(sys, "argv", ["gazed", "export", *map(str, [path, *outputs])])
        status, text = main(), table.read_text()
        return status, capsys.readouterr().err, text.count("\n"), text.count(",ok")

    return export


def test_export_says_so_whenever_a_flipped_bit_costs_a_sample(tmp_path, export):
    whole, chance = XdfFile(SEED_FILE).streams, random.Random(1)
    _, _, rows, with_gaze = export(SEED_FILE)
    results = whole[RESULTS]
    places = [
        range(results.positions[0]),
        *(range(at, at + size) for at, size in zip(results.positions, results.sizes, strict=True)),
        *(range(at + 1, at + 9) for n in (RAW, FAST) for at in whole[n].positions[-4:-1]),
        range(SEED_FILE.stat().st_size),
    ]
    for place in places * 3:
        at = chance.choice(place)
        status, said, *found = export(flipped(tmp_path, at, chance.randrange(8)))
        assert said or (status, found) == (0, [rows, with_gaze]), at
        assert at < results.positions[0] or (status == 0 and found[0] >= rows - 1), at


def test_a_messages_checksum_finds_every_flipped_bit():
    text = sealed(message := b'{"t":1.5,"crc32":7,"topic":"marker"}')
    assert unsealed(text) == message
    for bit in range(8 * len(text)):
        assert unsealed((int.from_bytes(text) ^ 1 << bit).to_bytes(len(text))) is None
