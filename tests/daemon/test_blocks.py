"""A block of samples as arrays makes the same recording as its samples do, one by one."""

import random
from itertools import pairwise

import numpy as np
import pytest
import pyxdf
from msgspec.json import decode

from gazed.samples import SampleBlock
from simulation.eye import Eye
from simulation.rig import SCREEN
from simulation.virtual import VirtualDaemon

WORDS = [{"name": f"word {n}", "rect": [n / 6, 0.2, (n + 1) / 6, 0.8]} for n in range(6)]


def rough_signal(chance, rate_hz, eyes, pupil):
    """In pixels, with blinks, a lost eye, damaged frames, gaps and a sample that is late."""
    eye = Eye(rate_hz, chance.choice([0.02, 0.1]), chance.random())
    while len(eye.samples) < 2000:
        home = np.arctan2(-eye.y, -eye.x) + chance.uniform(-1, 1)
        eye.fixate(chance.uniform(0.02, 0.3))
        match chance.randrange(5):
            case 0:
                eye.lose(chance.choice([0.01, 0.15]))
            case 1:
                eye.eyelid(8, 1.4)
            case 2:
                eye.pursue(0.4, 12, home)
            case _:
                eye.saccade(chance.uniform(1, 12), home)
    t, x_deg, y_deg = np.array(eye.samples).T
    place = np.column_stack([x_deg, y_deg]) * 35 + np.divide(SCREEN["size_px"], 2)
    signal = np.hstack([place + 12 * index for index in range(eyes)])
    confidence, kept = np.linspace(0.7, 1, len(t)), np.ones(len(t), bool)
    for _ in range(3):
        signal[_stretch(chance, t), -2:] = np.nan
        damaged = _stretch(chance, t)
        signal[damaged] = confidence[damaged] = np.nan
        kept[_stretch(chance, t)] = False
    t[chance.randrange(len(t))] -= 2.5 / rate_hz
    sizes = 3 + signal[:, ::2] / 1000
    return SampleBlock(
        501 + t[kept], signal[kept], confidence[kept], sizes[kept] if pupil else None
    )


def _stretch(chance, t):
    start = chance.randrange(len(t))
    return slice(start, start + chance.choice([1, 7, 60]))


def recorded(folder, settings, parts, as_blocks):
    """Each stream's times and values, and the history. A trial begins after the first part."""
    daemon = VirtualDaemon(folder, **settings)
    hub = daemon.core.hub
    for part in parts:
        if as_blocks:
            daemon.run(hub.block, part[:])
        else:
            for sample in part.samples():
                hub.samples([sample])
        daemon.t = float(part.t[-1])
        if part is parts[0]:
            daemon.ask("trial", id=1, areas=WORDS)
    history = hub.pipeline.history.between(0, np.inf)
    streams, _ = pyxdf.load_xdf(daemon.finish(), dejitter_timestamps=False)
    return {stream["info"]["name"][0].split(".")[-1]: stream for stream in streams}, history


@pytest.mark.parametrize("seed", range(16))
def test_any_cutting_into_blocks_records_what_single_samples_do(tmp_path, seed):
    chance = random.Random(seed)
    eyes, pupil, rate_hz = 1 + seed % 2, seed % 4 < 2, chance.choice([120, 500, 1000, 2000])
    settings = {
        "rate_hz": rate_hz,
        "eyes": ["left", "right"][:eyes],
        "pupil_unit": "mm" if pupil else "",
        "median_samples": chance.choice([1, 5, 20]),
        "blinks_in_signal": chance.random() < 0.5,
        "delay_ms": chance.choice([0, 7]),
    }
    if seed > 1:  # The first two have no mapper.
        settings["gaze"] = {"unit": "px"}
    signal = rough_signal(chance, rate_hz, eyes, pupil)
    cuts = sorted({0, 300, 301, *chance.sample(range(300, len(signal)), 8), len(signal)})
    parts = [signal[start:end] for start, end in pairwise(cuts)]

    ours, history = recorded(tmp_path / "blocks", settings, parts, as_blocks=True)
    theirs, their_history = recorded(tmp_path / "samples", settings, parts, as_blocks=False)

    assert np.array_equal(history.eye, their_history.eye, equal_nan=True)
    for role in "raw", "fast", "smooth":
        assert np.array_equal(ours[role]["time_stamps"], theirs[role]["time_stamps"])
        assert ours[role]["footer"] == theirs[role]["footer"]
        np.testing.assert_allclose(ours[role]["time_series"], theirs[role]["time_series"], 1e-9)
    events, their_events = (
        [decode(text) | {"crc32": 0} for (text,) in streams["events"]["time_series"]]
        for streams in (ours, theirs)
    )
    assert events == [pytest.approx(event, abs=1e-7) for event in their_events]
    assert seed < 2 or {"event.area", "event.fixation"} <= {event["topic"] for event in events}
