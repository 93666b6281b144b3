from itertools import pairwise

import numpy as np
import pytest

from gazed.config import config_from
from gazed.sources.serial.jazz import JazzDriver
from simulation.rig import SCREEN, jazz_packet


@pytest.fixture
def driver(tmp_path):
    return JazzDriver(
        config_from({"source": {"device": "jazz-novo"}, "screen": SCREEN}, tmp_path).source
    )


def packets(signal, new_variant=False, counter=range(10**6)):
    """What a device with a sliding window would send for this signal."""
    offset, raw, flags = np.zeros(2, int), [], []
    for point in np.round(signal).astype(int):
        raw.append(np.clip(point - offset, 0, 4095).tolist())
        move = np.array([(value > 3839) - (value < 256) for value in raw[-1]])
        flags.append(0x40 * bool(move[0]) | 0x80 * bool(move[1]))
        offset += 1700 * move
    return [
        jazz_packet(*raw[i : i + 2], counter[i // 2], flags[i : i + 2] if new_variant else None)
        for i in range(0, len(raw), 2)
    ]


def decode(driver, sent, start=100.0):
    """Each packet at its time; None is one that is lost."""
    return [s for n, data in enumerate(sent) if data for s in driver.decode(data, start + n / 500)]


def still(x, y, samples=200):
    return np.tile((x, y), (samples, 1))


def test_a_packet_gives_two_samples_a_millisecond_apart(driver):
    first, second = driver.decode(jazz_packet((2100, 2000), (2102, 2001), 258), 50.0)
    assert (first.eye, second.eye) == ((2100, 2000), (2102, 2001))
    assert second.t - first.t == pytest.approx(0.001)
    assert second.t == pytest.approx(50 - 56 * 10 / 300_000)


def test_the_vendors_jump_estimate(driver):
    sent = [jazz_packet((3830, 2000), (3850, 2000), 0), jazz_packet((1870, 2000), (1890, 2000), 1)]
    assert [s.eye[0] for s in decode(driver, sent)] == [3830, 3850, 3870, 3890]


@pytest.mark.parametrize("new_variant", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_wide_signal_is_put_together_again(driver, seed, new_variant):
    random, t = np.random.default_rng(seed), np.arange(4000)[:, None] / 1000
    signal = 2048 + random.uniform(3000, 6000, 2) * np.sin(random.uniform(3, 6, 2) * t)
    samples = decode(driver, packets(signal, new_variant))
    assert abs([s.eye for s in samples] - signal[: len(samples)]).max() < 15
    assert len(samples) >= len(signal) - 1
    assert {s.epoch for s in samples} == {0}


@pytest.mark.parametrize("seed", range(20))
def test_any_split_and_any_noise_between_packets_loses_nothing(driver, seed):
    random = np.random.default_rng(seed)
    signal = random.integers(300, 3800, (400, 2))
    noises = [b"", bytes(5), b"\0\0\0\xff", *(random.bytes(n) for n in (1, 55, 57, 300))]
    data = b"".join(noises[random.integers(len(noises))] + each for each in packets(signal))
    cuts = [0, *sorted(random.integers(0, len(data), 150)), len(data)]
    reads = [data[a:b] for a, b in pairwise(cuts)]
    samples = [s for n, read in enumerate(reads) for s in driver.decode(read, 9 + n * 1e-4)]
    assert [list(s.eye) for s in samples] == signal.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_damage_never_gives_a_wrong_value_or_time(driver, seed):
    random = np.random.default_rng(seed)
    sent = [bytearray(each) for each in packets(np.c_[1000:3000, 3000:1000:-1])]
    for n in random.integers(5, len(sent), 60):
        at = random.integers(len(sent[n]))
        sent[n][at : at + 1] = random.bytes(random.integers(3))
    samples = decode(driver, map(bytes, sent))
    index = np.array([s.eye[0] - 1000 for s in samples])
    assert all(sum(s.eye) == 4000 for s in samples)
    assert abs(np.array([s.t for s in samples]) - samples[0].t - index / 1000).max() < 1e-4
    assert driver.losses["samples"] == index[-1] + 1 - len(samples) > 0


def test_three_zeros_inside_a_packet_are_no_sync(driver):
    sent = b"".join(jazz_packet((2000, 2000), (2000, 2000), n, (0, 0)) for n in range(3))
    assert sent[24:28] == bytes(4) or sent[26:28] == bytes(2)
    assert len(driver.decode(sent[1:], 5.0)) == 4


@pytest.mark.parametrize(
    ("x", "lost", "doubt"), [(2048, 2, False), (3800, 1, True), (300, 1, True), (2048, 40, True)]
)
def test_a_loss_is_doubted_only_if_the_window_could_have_moved(driver, x, lost, doubt):
    sent = packets(still(x, 2048))
    sent[20 : 20 + lost] = [None] * lost
    samples = decode(driver, sent)
    assert (samples[-1].epoch != samples[0].epoch) == doubt
    assert driver.losses["samples"] == 2 * lost


@pytest.mark.parametrize(
    "counter",
    [range(65_500, 10**6), range(65_400, 10**6, 2), [n % 4096 for n in range(4050, 4200)]],
    ids=["16 bits", "by samples", "12 bits"],
)
def test_a_counter_that_wraps_is_no_loss(driver, counter):
    samples = decode(driver, packets(still(2048, 2048), counter=counter))
    assert np.diff([s.t for s in samples]) == pytest.approx(0.001)
    assert (samples[-1].epoch, driver.losses) == (0, {})


def test_a_device_that_restarts_is_doubted_and_dated_anew(driver):
    before = decode(driver, packets(still(2048, 2048), counter=range(900, 10**6)))
    after = decode(driver, packets(still(2048, 2048, 600)), start=101.0)
    assert after[0].epoch != before[-1].epoch
    assert after[0].t == pytest.approx(101, abs=0.004)


def test_the_windows_offset_can_be_stored_and_is_doubted_when_restored(driver):
    last = decode(driver, packets(np.c_[np.linspace(3000, 5000, 400), np.full(400, 2000)]))[-1]
    restarted = JazzDriver(driver.settings)
    restarted.restore(driver.state())
    assert decode(restarted, packets(still(3300, 2000)))[0].eye == pytest.approx(last.eye, abs=2)
    driver.restart()
    assert decode(driver, packets(still(3300, 2000)), 200.0)[0].epoch != last.epoch


def saccades(count, noise, seed=0):
    """To and fro, so that each moves the window, at about 50 counts a degree."""
    random, path = np.random.default_rng(seed), (1 - np.cos(np.linspace(0, np.pi, 100))) / 2
    ends = np.resize([1900, 4500], count + 1) + random.uniform(-150, 150, count + 1)
    x = np.concatenate([a + (b - a) * path for a, b in pairwise(ends)])
    return np.c_[x, np.full(len(x), 2000)] + random.normal(0, noise, (len(x), 2))


@pytest.mark.parametrize("noise", [1.5, 4])
def test_the_windows_errors_raise_doubt_before_they_add_up_to_two_degrees(driver, noise):
    signal = saccades(400, noise)
    samples = decode(driver, packets(signal))
    error = np.array([s.eye[0] for s in samples]) - signal[: len(samples), 0]
    epochs = np.array([s.epoch for s in samples])
    assert epochs[100 * 15] == 0 < epochs[-1]
    assert abs(error[epochs == 0]).max() < 100


def test_a_calibration_takes_up_the_windows_errors(driver):
    epochs = set()
    for n, data in enumerate(packets(saccades(150, 3))):
        if n % 1000 == 0:
            driver.calibrating()
        epochs |= {s.epoch for s in driver.decode(data, n / 500)}
    assert epochs == {0}


def test_a_jump_that_spoils_the_estimate_is_doubted(driver):
    samples = decode(driver, packets(np.r_[still(2000, 2000), still(3900, 2000)]))
    assert samples[-1].epoch != samples[0].epoch
