import heapq
import math
import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest

from gazed.config import config_from
from gazed.errors import GazedError
from gazed.formats.pupil.datum import MALFORMED, Eyes, decode_datum
from gazed.sources.drivers import DRIVERS
from gazed.sources.pupil.clock import PupilClock
from simulation.rig import SCREEN
from simulation.standins import pupil_datum


def source(**keys):
    return config_from({"source": keys, "screen": SCREEN}, Path()).source


def session(pupil_time, seconds, seed, rate_hz=200, keep=1.0, delay_s=0.001):
    """Two eyes and the probes in virtual time. Returns each true time with its given one."""
    rng, clock, given = random.Random(seed), PupilClock(Counter()), []
    events = [(-1.0, "probe", 0, 0.0)]
    for n in range(int(seconds * rate_hz)):
        for eye in (0, 1):
            t = (n + 0.3 * eye) / rate_hz + rng.gauss(0, 1e-4)
            if rng.random() < keep:
                events.append((t + 0.006 + rng.expovariate(1 / delay_s), "datum", eye, t))
    heapq.heapify(events)
    probing, probed = True, -1.0
    while events:
        now, kind, eye, t = heapq.heappop(events)
        if kind == "probe":
            sent = now - 3e-4 if now < 0 else t
            given += clock.probe(sent, pupil_time(rng.uniform(sent, now)), now)
            probing, probed = False, now
        elif (converted := clock.convert(t, eye, pupil_time(t), now)) is not None:
            given.append((t, converted))
        if not probing and (clock.held or now - probed > 0.25):
            probing = True
            heapq.heappush(events, (now + 2e-4 + rng.expovariate(3000), "probe", 0, now))
    return np.array(given)


@pytest.mark.parametrize("step_s", [1000, -1000, 1, -1, 0.1, -0.1, 0.02, -0.02, 0.005, -0.005])
def test_no_wrong_time_goes_out_around_a_reset(step_s):
    for seed in range(8):
        at = random.Random(seed).uniform(0.5, 1)
        times = session(lambda t, at=at: t - 5000 + step_s * (t > at), 2, seed, delay_s=3e-4)
        assert np.abs(np.diff(times)).max() < 1e-3
        assert len(times) > 2 * 200 * 1.7


def test_a_skew_of_200_ppm_is_followed_for_an_hour():
    times = session(lambda t: 77 + t * (1 + 200e-6), 3600, seed=0, rate_hz=5)
    assert len(times) == 2 * 5 * 3600 and np.abs(np.diff(times)).max() < 1e-3


def test_dropped_frames_and_a_jittery_link_lose_nothing():
    times = session(lambda t: t + 9, 10, seed=0, keep=0.9, delay_s=0.02)
    assert len(times) > 0.88 * 4000 and np.abs(np.diff(times)).max() < 1e-3


def datum(eye, position):
    return decode_datum(pupil_datum(eye, 0.0, position)[1])


@pytest.mark.parametrize("order", [["right", "left"], ["left", "right"]])
def test_each_datum_carries_the_other_eye_only_while_that_is_fresh(order):
    eyes, right = Eyes(order, 0.6), order.index("right")

    def expect(sample, only, *right_left):
        assert sample.eye_index == (right if only == "right" else 1 - right)
        np.testing.assert_equal(np.reshape(sample.eye, (2, 2))[[right, 1 - right]], right_left)

    lost = (math.nan, math.nan)
    expect(eyes.sample(datum(0, (0.1, 0.2)), 1.000), "right", (0.1, 0.2), lost)
    expect(eyes.sample(datum(1, (0.3, 0.4)), 0.998), "left", (0.1, 0.2), (0.3, 0.4))
    expect(eyes.sample(datum(0, None), 1.008), "right", lost, (0.3, 0.4))
    expect(eyes.sample(datum(0, (0.5, 0.6)), 1.100), "right", (0.5, 0.6), lost)


def test_damaged_data_are_refused_or_harmless():
    rng, eyes, refused = random.Random(0), Eyes(["right", "left"], 0.6), 0
    for _ in range(5000):
        packed = bytearray(pupil_datum(rng.randrange(2), 1.0, (0.4, 0.5))[1])
        for _ in range(rng.randint(1, 3)):
            packed[rng.randrange(len(packed))] = rng.randrange(256)
        try:
            sample = eyes.sample(decode_datum(packed[: rng.choice([999, rng.randrange(200)])]), 1)
        except MALFORMED:
            refused += 1
        else:
            assert not np.isinf(sample.eye + sample.pupil).any() and 0 <= sample.confidence < 1.01
    assert 0 < refused < 5000


def recording(path, stamps, tail=b""):
    """Two eyes at each stamp, with their 3d twins."""
    records = (
        pupil_datum(eye, stamp - 0.001 * eye, (0.4, 0.5), method)
        for stamp in stamps
        for eye in (0, 1)
        for method in ("2d", "3d")
    )
    path.write_bytes(b"".join(msgpack.packb([t.decode(), p]) for t, p in records) + tail)
    return source(device="replay", file=str(path), speed=1000)


@pytest.mark.parametrize("tail", [b"", b"\x92\xaapupil.0", b"\xc1\xc1", bytes(50)])
async def test_a_recording_keeps_its_spacing_through_a_reset_and_a_damaged_end(tmp_path, tail):
    stamps = [n / 200 + (900 if n < 50 else 0) for n in range(100)]
    settings, samples = recording(tmp_path / "pupil.pldata", stamps, tail), []
    assert (settings.rate_hz, settings.eyes) == (200, ("right", "left"))
    await DRIVERS.find(settings.driver)(settings).run(SimpleNamespace(samples=samples.extend))
    assert [sample.eye_index for sample in samples] == [0, 1] * 100
    assert np.diff([sample.t for sample in samples[::2]]) == pytest.approx(0.005, abs=0.0011)


@pytest.mark.parametrize("seed", range(20))
def test_a_file_that_is_no_recording_is_refused(tmp_path, seed):
    with pytest.raises(GazedError, match="no 2d pupil data"):
        recording(tmp_path / "pupil.pldata", [], random.Random(seed).randbytes(20 * seed))
