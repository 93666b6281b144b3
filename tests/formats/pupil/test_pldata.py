import random

import msgpack
import pytest

from gazed.formats.pupil.datum import decode_datum
from gazed.formats.pupil.pldata import PlData
from simulation.standins import pupil_datum

TOPICS = ["pupil.0.2d", "pupil.1.2d"]
DATA = [(eye, 900 + n / 128 + eye / 256) for n in range(100) for eye in (0, 1)]


def packed(eye, stamp, method="2d"):
    topic, datum = pupil_datum(eye, stamp, (0.4, 0.5), method)
    return msgpack.packb([topic.decode(), datum])


def read(folder, records):
    (path := folder / "pupil.pldata").write_bytes(b"".join(records))
    file = PlData(path)
    return [(datum.id, datum.timestamp) for datum in file.pupils(TOPICS, decode_datum)], file.damage


def test_players_one_eye_after_the_other_is_read_side_by_side(tmp_path):
    order = [(1, "2d"), (1, "3d"), (0, "2d"), (0, "3d")]
    records = [packed(eye, t, method) for eye, method in order for _, t in DATA[eye::2]]
    assert read(tmp_path, records) == (DATA, set())


@pytest.mark.parametrize("order", [list, sorted], ids=["capture", "player"])
def test_a_changed_byte_of_a_head_or_a_time_costs_at_most_its_record_and_is_noted(tmp_path, order):
    chance, data = random.Random(0), order(DATA)
    whole = [packed(*datum) for datum in data]
    stamp = whole[0].index(b"timestamp") + len(b"timestamp")
    places = [0, *range(2, 15), 13, 13, stamp + 1, stamp + 2]
    for _ in range(150):
        records, n = whole.copy(), chance.randrange(len(whole))
        records[n] = record = bytearray(whole[n])
        record[chance.choice(places)] ^= chance.randrange(1, 256)
        found, damage = read(tmp_path, records)
        assert (found, len(damage)) == ([datum for datum in DATA if datum != data[n]], 1)
