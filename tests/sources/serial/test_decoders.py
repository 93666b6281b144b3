import math
import os
import random
from pathlib import Path

import numpy as np
import pytest

from gazed.config import config_from
from gazed.errors import GazedError
from gazed.samples import glints_of
from gazed.sources.drivers import DRIVERS
from simulation.rig import SCREEN, jazz_packet
from simulation.standins import SERIAL

BINARY = ["iscan", "openbci-cyton", "chords"]


def driver(device, **keys):
    source = config_from({"source": {"device": device, **keys}, "screen": SCREEN}, Path()).source
    return DRIVERS.find(source.driver)(source)


def play(decoder, reads):
    return [sample for data, now in reads for sample in decoder.decode(data, now)]


def stream(device, count):
    """Reads of one frame each. The eye's x is 1000 more than the frame's number; its y is 3x."""
    encode, rate_hz, _ = SERIAL[device]
    return [(encode(n, 1000 + n, 3 * (1000 + n)), 50 + n / rate_hz) for n in range(count)]


def numbers(samples):
    assert all(abs(sample.eye[1]) == 3 * sample.eye[0] for sample in samples)
    return [int(sample.eye[0]) - 1000 for sample in samples]


@pytest.mark.parametrize("device", SERIAL)
@pytest.mark.parametrize("seed", range(3))
def test_any_split_of_the_bytes_gives_the_same_values(device, seed):
    rng, reads = random.Random(seed), []
    for data, now in stream(device, 600):
        cut = rng.randrange(len(data))
        reads += [(data[:cut], now), (data[cut:], now)]
    assert numbers(play(driver(device), reads[5:]))[-590:] == list(range(10, 600))


@pytest.mark.parametrize("device", BINARY)
@pytest.mark.parametrize("seed", range(5))
def test_lost_bytes_never_give_a_wrong_value_or_time(device, seed):
    rng, reads, decoder = random.Random(seed), stream(device, 2000), driver(device)
    for n in range(20, 2000, 20):
        data, now = reads[n]
        cut = rng.randrange(len(data))
        reads[n] = data[:cut] + data[cut + rng.randint(1, 3) :], now
    samples = play(decoder, reads)
    assert len(samples) > 1750 and decoder.losses["corrupt_stretches"] >= 95
    late_s = [reads[n][1] - sample.t for n, sample in zip(numbers(samples), samples, strict=True)]
    assert min(late_s) > -1e-3 and max(late_s) < 4e-3


@pytest.mark.parametrize("device", SERIAL)
@pytest.mark.parametrize("seed", range(5))
def test_noise_is_survived_in_bounded_memory(device, seed):
    rng, decoder, reads = random.Random(seed), driver(device), stream(device, 400)
    for n in range(50, 250):
        data = bytearray(reads[n][0])
        data[rng.randrange(len(data))] = rng.randrange(256)
        reads[n] = rng.choice([bytes(data), rng.randbytes(200), b"7" * 500]), reads[n][1]
    samples = play(decoder, reads)
    assert numbers(samples[-50:]) == list(range(350, 400))
    assert np.diff([sample.t for sample in samples]).min() > 0
    play(decoder, [(b"7" * 4096, 60)] * 5)
    assert len(decoder._pending) <= 4096


@pytest.mark.parametrize("device", ["openbci-cyton", "chords"])
@pytest.mark.parametrize("gap", [1, 100, 256, 700])
def test_time_stays_true_across_missing_frames(device, gap):
    reads, decoder = stream(device, 2000), driver(device)
    samples = play(decoder, reads[:500] + reads[500 + gap :])
    late_s = [reads[n][1] - sample.t for n, sample in zip(numbers(samples), samples, strict=True)]
    assert len(samples) > 1990 - gap and min(late_s) > -1e-3 and max(late_s) < 4e-3
    assert decoder.losses["samples"] == gap % 256


@pytest.mark.parametrize("device", SERIAL)
def test_samples_of_a_burst_are_a_period_apart(device):
    reads = stream(device, 400)
    bursts = [(b"".join(d for d, _ in reads[n : n + 4]), reads[n + 3][1]) for n in range(0, 400, 4)]
    steps = np.diff([sample.t for sample in play(driver(device), bursts)])
    assert steps == pytest.approx(1 / SERIAL[device][1], rel=0.03)


def test_a_steady_value_that_looks_like_sync_does_not_shift_the_frames():
    data = SERIAL["iscan"][0](0, 0x0544, 2000) * 20
    samples = driver("iscan").decode(data[1:], 1.0)
    assert {sample.eye for sample in samples} == {(0x0544, 2000)}


@pytest.mark.parametrize(
    ("device", "x"), [("iscan", 0), ("openbci-cyton", 2**23 - 1), ("chords", 16383)]
)
def test_a_lost_pupil_or_a_saturated_amplifier_is_a_lost_sample(device, x):
    samples = driver(device).decode(b"".join(SERIAL[device][0](n, x, 5) for n in range(4)), 1.0)
    assert len(samples) == 4
    assert all(np.isnan(s.eye + s.pupil).all() and s.confidence == 0 for s in samples)


@pytest.mark.parametrize(
    "line",
    [
        b"7,1.5,-2\n",
        b"7 1.5  -2\r\n",
        b"7\t1.5\t-2\r",
        b" 7; 15e-1; -2;\n",
        b"t:7,x1:1.5,y_1: -2\n",
        b"Lead 1:7,Lead 2:1.5,Lead 3:-2\n",
        b"Lead 1: ovf Lead 2: 1.5 Lead 3 = -2\n",
        "T(s):7,H (µV):1.5\tEOG-V [mV]:-2\n".encode(),
        b"nan 1.5 y:-2\n",
        b"(7, 1.5, -2)\n",
        b'{"t": 7, "eye": [1.5, -2]}\n',
    ],
)
def test_lines_as_sketches_print_them(line):
    samples = driver("text-lines", channels=[2, 3]).decode(line * 5, 1.0)
    assert [sample.eye for sample in samples] == [(1.5, -2)] * 3


@pytest.mark.parametrize("line", [b"512,5;498,25", b"512,5\t498,25", b"512,5 -498", b"x:1,5 y:2,5"])
def test_decimal_commas_are_not_taken_for_separators(line):
    decoder = driver("text-lines")
    assert decoder.decode((line + b"\n") * 9, 1.0) == []
    assert decoder.losses == {"decimal_commas": 8}


def test_banners_joined_lines_and_gaps_do_not_become_positions():
    decoder = driver("text-lines")
    samples = decoder.decode(b"2\nReady\n1,2\n1,2\n1,21,2\n1,2\n12\n1,\n1,2\nnan,inf\n", 1.0)
    assert [sample.eye for sample in samples[:-1]] == [(1, 2)] * 3
    assert math.isnan(samples[-1].eye[0]) and decoder.losses["malformed_lines"] == 3


def test_each_of_two_eyes_is_lost_on_its_own():
    keys = {"channels": [1, 2, 4, 5], "pupil_channels": [3, 6], "pupil_unit": "mm"}
    decoder = driver("text-lines", eyes=["left", "right"], lost_values=[-1], **keys)
    (sample,) = decoder.decode(b"-1,-1,3,4,5,6\n" * 3, 1.0)
    np.testing.assert_equal(sample.eye + sample.pupil, [np.nan, np.nan, 4, 5, np.nan, 6])


@pytest.mark.parametrize(
    ("device", "keys", "message"),
    [
        ("chords", {"channels": [1, 7]}, "channel 7"),
        ("chords", {"channels": [0, 1]}, "channels"),
        ("openbci-cyton", {"channels": [1, 9]}, "channel 9"),
        ("text-lines", {"channels": [1]}, "x and y"),
        ("text-lines", {"pupil_channels": [3]}, "pupil_unit"),
        ("text-lines", {"confidence_channels": [3, 4]}, "one for each eye"),
        ("pupil-core", {"eyes": ["both"]}, "right"),
        ("pupil-core", {"address": "localhost"}, "address"),
        ("webcam", {"eyes": ["left", "right"]}, "one eye"),
        ("lsl", {}, "stream"),
    ],
)
def test_impossible_settings_are_refused(device, keys, message):
    with pytest.raises(GazedError, match=message):
        driver(device, **keys)


def test_an_empty_cell_between_tabs_moves_no_column():
    reads = [(b"\n" + b"1\t2\t7\t8\n" * 3, 1.0), (b"\t\t7\t8\n" * 5, 1.1)]
    assert {sample.eye for sample in play(driver("text-lines"), reads)} == {(1, 2)}


def test_without_a_counter_a_long_backlog_is_dropped_rather_than_misdated():
    decoder, reads = driver("text-lines"), stream("text-lines", 1000)
    backlog = b"".join(data for data, _ in reads[100:700])
    reads[100:700] = [(backlog[:4095], 56.995), (backlog[4095:], 56.996)]
    samples = play(decoder, reads)
    assert [s.t for s in samples] == pytest.approx(
        [50 + n / 100 for n in numbers(samples)], abs=0.002
    )
    assert decoder.losses["undatable_samples"] == 600


def test_each_eye_is_lost_under_its_own_confidence():
    keys = {"channels": [1, 2, 3, 4], "pupil_channels": [5, 5], "confidence_channels": [6, 7]}
    decoder = driver("text-lines", eyes=["left", "right"], pupil_unit="mm", **keys)
    (sample,) = decoder.decode(b"1,2,3,4,5,0.5,0.7\n" * 3, 1.0)
    np.testing.assert_equal(sample.eye + sample.pupil, [np.nan, np.nan, 3, 4, np.nan, 5])
    assert sample.confidence == 0.7


@pytest.mark.parametrize(("device", "silent_s"), [("chords", 0.02), *((d, 1.5) for d in SERIAL)])
def test_a_board_that_restarts_may_have_another_offset(device, silent_s):
    decoder, reads = driver(device), stream(device, 300)
    play(decoder, reads)
    assert decoder.epoch == 0
    play(decoder, [(data, now - 50 + reads[-1][1] + silent_s) for data, now in reads])
    assert bool(decoder.epoch) == bool(decoder.state()) == (device != "iscan")


@pytest.mark.parametrize("device", [*SERIAL, "jazz-novo"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", "4"))))
def test_any_bytes_at_any_times_give_ordered_samples_and_the_decoder_recovers(device, seed):
    jazz = (lambda n, x, y: jazz_packet((x, y), (x, y), n % 65536), 500)
    encode, rate_hz = SERIAL.get(device, jazz)[:2]
    rng, decoder, reads, now, n = random.Random(seed), driver(device), [], 50.0, 0
    for _ in range(60):
        n = rng.choice([n, n, 0, n + 3, max(0, n - 2), rng.randrange(70_000)])
        now += rng.choice([0, 0, 0.005, 0.05, 3])
        pace, batch = rng.choice([0.001, 0.5, 1, 1, 1, 2]), rng.choice([1, 1, 8, 70])
        for _ in range(rng.randrange(40) // batch + 1):
            frames = (encode(n + i, *rng.choices([0, 255, 2000, 4095], k=2)) for i in range(batch))
            data, n, now = bytearray(b"".join(frames)), n + batch, now + pace * batch / rate_hz
            if rng.random() < 0.1:
                at = rng.randrange(len(data))
                junk = [b"", rng.randbytes(9), data[:at], b"1e999,", b"a (" * 99, b":\n"]
                data[at : at + rng.randrange(4)] = rng.choice(junk)
            reads.append((bytes(data[:4096]), now))
    reads += [(encode(n + i, 1000, 1000), now + (i + 1) / rate_hz) for i in range(8 * rate_hz)]
    dated = [(sample, now) for data, now in reads for sample in decoder.decode(data, now)]
    assert np.diff([sample.t for sample, _ in dated]).min() > 0
    assert all(sample.t < now + 1e-3 for sample, now in dated)
    assert not np.isinf([sample.eye for sample, _ in dated]).any()
    assert dated[-1][0].t == pytest.approx(reads[-1][1], abs=0.01)


def test_a_tracker_s_own_reflections_are_read_from_its_channels(tmp_path):
    def last(**keys):
        (tmp_path / "own.toml").write_text('driver = "serial_lines"\nport = "none"\nrate_hz = 100')
        keys |= {"baud": 9600, "channels": [1, 2, 3, 4], "eyes": ["left", "right"]}
        lines = driver(str(tmp_path / "own.toml"), lost_values=[0], **keys)
        reads = [(b"1,2,3,4,5,6,0,0,nan,7,8,9\n", 50 + n / 100) for n in range(9)]
        return play(lines, reads)[-1]

    both = last(glint_channels=list(range(5, 13)))
    assert (both.eye, both.confidence) == ((1, 2, 3, 4), 1)
    assert [glints_of(both.glints, eye) for eye in (0, 1)] == [[5 + 6j], [8 + 9j]]
    assert last().glints == last(glint_channels=[5, 6, 7, 8], glints=False).glints == ()
    with pytest.raises(GazedError, match="as many for one eye"):
        last(glint_channels=[5, 6])
