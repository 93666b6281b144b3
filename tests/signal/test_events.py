import math
import random
from itertools import pairwise

import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.signal.events import EventDetector
from gazed.signal.labels import BlockDetector, label_samples
from simulation.eye import Eye

RATES_HZ = [25, 30, 60, 120, 200, 500, 1000, 5000]
ANGLES = [math.tau * eighth / 8 for eighth in range(8)]


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("noise_deg", [0, 0.03, 0.2])
def test_a_saccade_between_two_fixations_is_measured(rate_hz, noise_deg):
    eye = Eye(rate_hz, noise_deg).fixate(1).saccade(10).fixate(1)
    assert eye.story() == ["fixation", "saccade", "fixation"]
    _, fixation, start, end, landing = eye.events()
    slack_s = 1 / rate_hz + 0.008
    assert start["t"] == pytest.approx(eye.marks[1], abs=slack_s)
    assert end["t"] == pytest.approx(eye.marks[2], abs=slack_s)
    assert end["amplitude_deg"] == pytest.approx(10, abs=0.2 + 4 * noise_deg)
    assert fixation["x_deg"] == pytest.approx(0, abs=0.1)
    assert fixation["duration_s"] == pytest.approx(1, abs=slack_s)
    assert landing["x_deg"] == pytest.approx(10, abs=0.2 + 3 * noise_deg)
    if rate_hz >= 120:
        assert end["peak_velocity_deg_s"] == pytest.approx(10 * math.pi / 2 / 0.043, rel=0.15)


@pytest.mark.parametrize("amplitude_deg", [1, 2, 5, 10, 25])
@pytest.mark.parametrize("seed", range(4))
def test_a_saccade_is_announced_within_10_ms_at_1000_hz(amplitude_deg, seed):
    eye = Eye(1000, 0.02, seed).fixate(0.5).saccade(amplitude_deg, seed).fixate(0.1)
    assert 0 < eye.events("saccade")[0]["announced"] - eye.marks[1] <= 0.010


@pytest.mark.parametrize("amplitude_deg", [2, 5, 10])
def test_in_noise_a_saccade_is_still_announced_within_10_ms_at_the_median(amplitude_deg):
    eyes = [Eye(1000, 0.1, seed).fixate(1).saccade(amplitude_deg, seed) for seed in range(15)]
    assert np.median([eye.events("saccade")[0]["announced"] - 1 for eye in eyes]) <= 0.0101


@pytest.mark.parametrize("rate_hz", RATES_HZ[:-1])
@pytest.mark.parametrize("noise_deg", [0.02, 0.1, 0.5])
def test_noise_does_not_break_a_fixation(rate_hz, noise_deg):
    assert Eye(rate_hz, noise_deg).fixate(10).story() == ["fixation"]


def test_the_threshold_follows_the_noise_up_and_down():
    eye = Eye(500, 0.01).fixate(1)
    eye.noise_deg = 0.4
    eye.fixate(3)
    eye.noise_deg = 0.01
    eye.fixate(1).saccade(0.7).fixate(0.2)
    late = [event["t"] for event in eye.events("saccade") if event["t"] > 2]
    assert late == pytest.approx(eye.marks[3:5], abs=0.008)


@pytest.mark.parametrize("noise_deg", [0.02, 0.1])
def test_one_wild_sample_does_not_end_a_fixation(noise_deg):
    eye = Eye(1000, noise_deg).fixate(1).move(0.001, lambda t: 3 if t < 0.0005 else 0).fixate(0.5)
    assert eye.story() == ["fixation"]


def test_an_oscillation_after_a_saccade_is_neither_saccade_nor_fixation():
    eye = Eye(500).fixate(0.5).saccade(10)
    eye.move(0.04, lambda t: -math.sin(math.tau * t / 0.04) * math.exp(-t / 0.03)).fixate(0.5)
    assert eye.story() == ["fixation", "saccade", "fixation"]
    assert eye.events("fixation")[-1]["t"] > eye.marks[2] + 0.025


@pytest.mark.parametrize("rate_hz", RATES_HZ[:-1])
@pytest.mark.parametrize("speed_deg_s", [4, 10, 25])
def test_pursuit_is_not_cut_into_fixations(rate_hz, speed_deg_s):
    eye = Eye(rate_hz, 0.03).fixate(1).pursue(0.9, speed_deg_s)
    for _ in range(3):
        eye.saccade(2.5).pursue(0.3, speed_deg_s)
    story = eye.fixate(1).story()
    assert [story[0], story[1], story[-1]] == ["fixation", "pursuit", "fixation"]
    assert story.count("fixation") == 2


@pytest.mark.parametrize("rate_hz", [30, 1000])
@pytest.mark.parametrize("cycles_hz", [0.2, 0.4])
def test_pursuit_goes_on_through_its_turning_points(rate_hz, cycles_hz):
    eye = Eye(rate_hz).fixate(1).move(6, lambda t: 10 * math.sin(math.tau * cycles_hz * t))
    assert eye.story() == ["fixation", "pursuit"]


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_loss_is_a_blink_and_gaze_is_good_at_once_after_it(rate_hz):
    eye = Eye(rate_hz).fixate(1).lose(0.2).fixate(1)
    assert eye.story() == ["fixation", "blink", "fixation"]
    assert eye.events("blink")[1]["duration_s"] == pytest.approx(0.2, abs=2 / rate_hz + 0.005)
    assert eye.marks[1] < eye.blinking[0] <= eye.blinking[-1] < eye.marks[2]


def test_the_lid_dragging_the_pupil_is_part_of_the_blink():
    eye = Eye(500).fixate(1).pursue(0.03, 150, 1.6).lose(0.1).pursue(0.05, -90, 1.6).fixate(1)
    assert eye.story() == ["fixation", "blink", "fixation"]
    assert [e["t"] for e in eye.events("blink")] == pytest.approx([1, 1.18], abs=0.008)


def lifting(eye, reach_deg=8, fade_s=0.18):
    """The creep of a video tracker's gaze while the lid still covers the top of the pupil."""
    return eye.move(0.5, lambda t: reach_deg * (math.exp(-t / fade_s) - 1), math.pi / 2)


@pytest.mark.parametrize("rate_hz", [250, 500, 1000])
@pytest.mark.parametrize("reach_deg", [3, 6, 10])
def test_a_lifting_lid_is_neither_saccade_nor_pursuit(rate_hz, reach_deg):
    eye = lifting(Eye(rate_hz).fixate(1).lose(0.1), reach_deg).fixate(0.2)
    assert eye.story() == ["fixation", "blink", "fixation"]
    assert eye.events("fixation")[-1]["t"] == pytest.approx(1.1, abs=0.02)


def test_a_signal_may_begin_under_a_lifting_lid():
    assert lifting(Eye(1000)).fixate(0.2).story() == ["fixation"]


def test_a_small_saccade_along_the_line_is_found_under_a_lifting_lid():
    eye = Eye(1000).fixate(1).lose(0.1).pursue(0.1, -30, math.pi / 2).saccade(1.5).fixate(0.3)
    assert eye.story() == ["fixation", "blink", "fixation", "saccade", "fixation"]


def test_the_fixation_after_half_a_blink_is_not_lost_to_a_saccade():
    eye = lifting(Eye(1000).fixate(1).saccade(9, math.pi / 2, slowness=2), 9, 0.12).fixate(0.2)
    assert "pursuit" not in eye.story()
    assert eye.events("fixation")[-1]["t"] < eye.marks[2] + 0.06


@pytest.mark.parametrize("delay_ms", range(0, 20, 4))
def test_a_short_fixation_is_found_wherever_it_falls(delay_ms):
    eye = Eye(1000, 0.005).fixate(1 + delay_ms / 1000).saccade(4).fixate(0.056).saccade(4)
    assert eye.fixate(0.2).story().count("fixation") == 3


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_dropped_sample_is_bridged_and_a_long_loss_is_no_blink(rate_hz):
    assert Eye(rate_hz).fixate(1).lose(1 / rate_hz).fixate(1).story() == ["fixation"]
    eye = Eye(rate_hz).fixate(1).lose(3).fixate(1)
    assert eye.story() == ["fixation", "fixation"]
    assert eye.blinking[-1] < 2.1


def test_a_blink_before_the_noise_is_known_does_no_harm():
    eye = Eye(1000, 0.3).fixate(0.005).lose(0.1).fixate(1).saccade(10).fixate(1)
    assert eye.story() == ["fixation", "saccade", "fixation"]


def test_a_silence_is_not_taken_for_a_saccade():
    eye = Eye(200).fixate(1).saccade(10).fixate(2)
    del eye.samples[190:300]
    assert eye.story() == ["fixation", "fixation"]


@pytest.mark.parametrize("rate_hz", [50, 1000])
@pytest.mark.parametrize("reach_deg", [5, 20])
@pytest.mark.parametrize("angle", ANGLES[::3])
def test_blinks_are_found_in_the_signal(rate_hz, reach_deg, angle):
    eye = Eye(rate_hz, 0.05).fixate(1).eyelid(reach_deg, angle).fixate(0.3)
    assert eye.story(blinks_in_signal=True) == ["fixation", "blink", "fixation"]
    assert eye.events("blink", True)[0]["t"] == pytest.approx(1, abs=0.025)
    assert eye.blinking[0] < 1.21
    assert 1.25 < eye.blinking[-1] < 1.6


MOVEMENTS = {
    "saccade": lambda eye, angle: eye.saccade(15, angle),
    "slow saccade": lambda eye, angle: eye.saccade(25, angle, slowness=2),
    "step": lambda eye, angle: eye.move(0.001, lambda t: 25, angle),
    "overshoot": lambda eye, angle: eye.saccade(12, angle).saccade(2, angle + math.pi),
    "glance": lambda eye, angle: eye.saccade(15, angle).fixate(0.08).saccade(15, angle + math.pi),
    "fast pursuit": lambda eye, angle: eye.saccade(3, angle).fixate(0.3).pursue(0.5, 40, angle),
    "step-ramp": lambda eye, angle: eye.saccade(12, angle).pursue(0.5, -15, angle),
}


@pytest.mark.parametrize("rate_hz", [50, 1000])
@pytest.mark.parametrize("movement", MOVEMENTS)
def test_eye_movements_are_not_blinks(rate_hz, movement):
    for angle in ANGLES:
        eye = MOVEMENTS[movement](Eye(rate_hz, 0.05).fixate(0.5), angle).fixate(0.4)
        story = eye.story(blinks_in_signal=True)
        assert "saccade" in story
        assert "blink" not in story
        assert not eye.blinking or movement == "slow saccade"


@pytest.mark.parametrize("reach_deg", [4, 8, 12])
def test_a_closing_lid_is_hidden_before_it_is_proven(reach_deg):
    eye = Eye(1000, 0.05).fixate(1).eyelid(reach_deg, 1.3).fixate(0.3)
    assert eye.events("blink", True)[0]["announced"] > 1.13
    assert eye.blinking[0] < 1.055
    assert np.diff(eye.blinking).max() < 0.0011


def test_a_slow_saccade_is_hidden_only_briefly_and_never_sideways():
    for angle, most_s in (0, 0), (math.pi / 2, 0.15):
        eye = Eye(1000, 0.05).fixate(1).saccade(15, angle, slowness=2).fixate(1)
        assert eye.story(blinks_in_signal=True) == ["fixation", "saccade", "fixation"]
        assert len(eye.blinking) / 1000 <= most_s


def erratic_eye(seed):
    chance = random.Random(seed)
    eye = Eye(chance.choice(RATES_HZ[:-1]), chance.choice([0, 0.02, 0.5]), seed)
    for _ in range(40):
        seconds, size, angle = chance.expovariate(8), chance.uniform(1, 30), chance.uniform(0, 7)
        method, *arguments = chance.choice(
            [
                (eye.fixate, seconds),
                (eye.lose, seconds * chance.choice([0.1, 1, 5])),
                (eye.saccade, size, angle),
                (eye.pursue, seconds, size * chance.choice([1, 5]), angle),
                (eye.eyelid, size, angle),
            ]
        )
        method(*arguments)
    for _ in range(5):
        cut = chance.randrange(len(eye.samples))
        eye.samples[cut : cut + chance.choice([1, 5, 50])] = eye.samples[cut - 1 : cut]
    return eye


@pytest.mark.parametrize("seed", range(40))
def test_blocks_of_any_size_give_the_very_events_that_single_samples_do(seed):
    eye = erratic_eye(seed)
    single, events, blinking = EventDetector(eye.rate_hz, seed % 2), [], []
    for row, sample in enumerate(eye.samples):
        events += [(row, event.message()) for event in single.push(*sample)]
        blinking.append(single.blinking)
    detector, samples = BlockDetector(eye.rate_hz, seed % 2), np.array(eye.samples)
    cuts = sorted(random.Random(seed).choices(range(len(samples)), k=seed % 7))
    block_events, block_blinking = [], []
    for start, end in pairwise([0, *cuts, len(samples)]):
        found = detector.push_block(samples[start:end, 0], samples[start:end, 1:])
        block_events += [(start + row, event.message()) for row, event in found.events]
        block_blinking += found.blinking.tolist()
    assert repr(block_events) == repr(events)
    assert block_blinking == blinking


@pytest.mark.parametrize("seed", range(80))
def test_any_signal_gives_paired_ordered_events_and_blinking_never_sticks(seed):
    eye = erratic_eye(seed)
    eye.samples += [(eye.marks[-1] + i / eye.rate_hz, 0, 0) for i in range(2 * eye.rate_hz)]
    events = eye.events(blinks_in_signal=seed % 2)
    pairs = list(zip(events[::2], events[1::2], strict=False))
    for start, end in pairs:
        assert (start["phase"], end["phase"], start["kind"]) == ("start", "end", end["kind"])
        assert start["t"] <= end["t"] <= end["announced"]
        assert all(
            math.isfinite(value) for key, value in end.items() if key.endswith(("_deg", "_s"))
        )
    kept = [(start["t"], end["t"]) for start, end in pairs if not end["aborted"]]
    assert all(before[1] <= after[0] for before, after in pairwise(kept))
    assert events[-1]["kind"] == "fixation"
    assert max(eye.blinking, default=0) < eye.marks[-1] + 0.7


def test_reset_ends_the_open_event():
    detector = EventDetector(100)
    for sample in Eye(100).fixate(1).samples:
        detector.push(*sample)
    (event,) = detector.reset()
    topic, body = event.message()
    assert (topic, body["phase"], body["t"]) == ("event.fixation", "end", 0.99)
    assert detector.reset() == ()


def test_label_samples_follows_the_events():
    eye = Eye(250).fixate(1).saccade(10).pursue(1, 10).fixate(1).lose(0.2).fixate(1).lose(2)
    samples = np.array(eye.samples)
    labels = label_samples(samples[:, 0], samples[:, 1:])
    middles = [round(250 * (a + b) / 2) for a, b in pairwise(eye.marks)]
    expected = ["fixation", "saccade", "pursuit", "fixation", "blink", "fixation", "lost"]
    assert labels[middles].tolist() == expected


def test_label_samples_checks_its_input():
    assert len(label_samples([], np.empty((0, 2)))) == 0
    with pytest.raises(GazedError, match="shape"):
        label_samples([0, 1, 2], np.zeros((2, 3)))
    with pytest.raises(GazedError, match="in order"):
        label_samples([0, 2, 1], np.zeros((3, 2)))
    with pytest.raises(GazedError, match="seconds"):
        label_samples(np.arange(0, 1000, 2), np.zeros((500, 2)))
