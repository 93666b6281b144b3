import json

import numpy as np
import pytest

from gazed import GazedError
from gazed.drift.memory import RAW_ROOM
from gazed.geometry.angles import error_deg
from simulation.sessions import (
    MIDDLE,
    SCREEN,
    THIRTEEN,
    UNSEEN,
    both,
    curved,
    error_of,
    fit,
    fixate,
    moved,
)


@pytest.fixture(scope="module", params=["auto", "quadratic", "gaussian-process", "symbolic"])
def calibration(request):
    return fit(request.param)


def test_an_anchor_without_drift_changes_little(calibration):
    after = calibration.anchor(*fixate(MIDDLE, start=30))
    assert after.last_anchor["applied"]
    assert calibration.last_anchor is None
    assert error_of(after) < error_of(calibration) + 0.05


@pytest.mark.parametrize("start", [28, 600])
def test_one_anchor_takes_off_most_of_a_small_drift(calibration, start):
    drifted = moved((40, -30))
    after = calibration.anchor(*fixate(MIDDLE, drifted, start=start))
    assert after.last_anchor["error_deg"] == pytest.approx(1.05, abs=0.2)
    assert error_of(after, drifted) < 0.4


@pytest.mark.parametrize("every_s", [3, 12])
def test_a_steady_drift_is_met_halfway_to_the_next_anchor(every_s):
    after, speed = fit(), np.array((4, -3))
    for n in range(1, 13):
        by = speed * n * every_s
        after = after.anchor(*fixate(MIDDLE, moved(by), start=26 + n * every_s, seed=n))
    now, halfway, due = (error_of(after, moved(by + speed * every_s * k)) for k in (0, 0.5, 1))
    assert halfway < min(now, due, 0.2)


def test_looks_elsewhere_do_no_harm(calibration):
    after = calibration
    for number, look in enumerate([(0.6, 0.5), (0.2, 0.8), (0.9, 0.4)]):
        after = after.anchor(*fixate(MIDDLE, looks=look, start=3600 + 2 * number))
        assert not after.last_anchor["applied"]
        assert "looked elsewhere" in after.last_anchor["reason"]
    assert after.mapper == calibration.mapper


def test_a_good_anchor_between_two_like_misses_means_no_slip():
    after = fit()
    for number, look in enumerate([(0.7, 0.5), MIDDLE, (0.7, 0.5)]):
        after = after.anchor(*fixate(MIDDLE, looks=look, start=30 + 2 * number))
    assert error_of(after) < 0.15


@pytest.mark.parametrize("by", [(150, 0), (-400, 500), (9000, 9000)])
def test_a_slip_is_followed_once_the_next_anchor_confirms_it(calibration, by):
    once = calibration.anchor(*fixate(MIDDLE, moved(by), start=30))
    twice = once.anchor(*fixate((0.2, 0.7), moved(by), start=35, seed=1))
    assert once.mapper == calibration.mapper
    assert twice.last_anchor["applied"]
    assert error_of(twice, moved(by)) < 0.2


def test_a_known_shift_is_believed_at_once_even_after_a_reboot(calibration):
    for by in (1800, -3600), (-1e7, 20), (0, 0):
        calibration = calibration.anchor(*fixate(MIDDLE, moved(by), start=-500), shifted=True)
        assert error_of(calibration, moved(by)) < 0.2


def test_a_change_of_gain_is_learned():
    def nearer(gaze):
        return curved(0.5 + 1.06 * (gaze - 0.5))

    before = after = fit()
    for number, target in enumerate(np.random.default_rng(0).permutation(UNSEEN)[:10]):
        after = after.anchor(*fixate(target, nearer, start=60 + 10 * number, seed=number))
    assert error_of(after, nearer) < 0.3 * error_of(before, nearer)


def test_the_gain_is_learned_again_after_the_headset_was_put_on_again():
    def nearer(gaze):
        return curved(0.55 + 1.15 * (gaze - 0.5))

    shifted = after = fit().anchor(*fixate(MIDDLE, nearer, start=60), shifted=True)
    for number, target in enumerate([(0.2, 0.2), (0.8, 0.3), (0.3, 0.8), (0.8, 0.8)]):
        after = after.anchor(*fixate(target, nearer, start=65 + 5 * number, seed=number))
    assert error_of(after, nearer) < 0.2 * error_of(shifted, nearer)


def test_each_eye_slips_by_itself():
    def slipped(gaze):
        return both(gaze) + np.array([300, 0, 0, 0])

    after = fit(tracker=both)
    for start in 30, 35:
        after = after.anchor(*fixate(MIDDLE, slipped, start=start))
    assert error_of(after, slipped) < 0.15


def test_an_anchor_that_missed_an_eye_is_not_applied():
    before = fit(tracker=both)
    t, eye, target = fixate(MIDDLE, both, start=30)
    eye[:, :2] = np.nan
    assert before.anchor(t, eye, target).last_anchor["applied"]
    assert not before.anchor(t, eye, target, shifted=True).last_anchor["applied"]
    unseen = before.anchor(t, eye * np.nan, target)
    assert unseen.mapper == before.mapper
    assert unseen.last_anchor["error_deg"] is None
    with pytest.raises(GazedError, match="one still target"):
        before.anchor(*fixate(THIRTEEN, both))


def test_hours_of_anchors_follow_the_drift_in_bounded_size():
    rng, after, by, sizes = np.random.default_rng(0), fit(), np.zeros(2), []
    for number in range(20 * RAW_ROOM.known):
        by = by + rng.normal(2, 4, 2) + 2000 * (number == 50)
        look = rng.random(2) if number % 10 == 5 else MIDDLE
        anchor = fixate(MIDDLE, moved(by), looks=look, start=30 + 20 * number, seed=number)
        after = after.anchor(*anchor)
        if number % 100 == 99:
            sizes.append(len(json.dumps(after.to_dict())))
            assert error_of(after, moved(by)) < 0.35
    assert max(sizes) < 1.05 * sizes[0]


def test_anchors_outlive_a_swap(calibration):
    anchored = fit("linear").anchor(*fixate(MIDDLE, moved(900), start=30), shifted=True)
    anchored = anchored.anchor(*fixate(MIDDLE, moved(300), start=35))
    swapped = calibration.with_anchors_of(anchored)
    assert swapped.mapper.kind == calibration.mapper.kind
    assert error_of(swapped, moved(900)) < 0.2
    assert error_of(swapped.anchor(*fixate(MIDDLE, moved(300), start=40)), moved(300)) < 0.2
    assert calibration.with_anchors_of(fit()).mapper == calibration.mapper


def test_hindsight_uses_the_anchors_on_both_sides(calibration):
    def signal(t, gaze):
        return curved(gaze) + ((t - 25) * 2 + 1000 * (t > 305))[:, None] * (1, -0.5)

    anchors = []
    for number, start in enumerate(range(40, 640, 20)):
        look = (0.9, 0.1) if number == 5 else MIDDLE
        t, gaze, target = fixate(MIDDLE, lambda gaze: gaze, looks=look, start=start, seed=number)
        anchors.append((t, signal(t, gaze), target))
    t = np.linspace(618, 33, len(UNSEEN))
    hindsight = calibration.hindsight(anchors)
    assert error_deg(SCREEN, hindsight.predict(t, signal(t, UNSEEN)), UNSEEN).mean() < 0.2
    assert hindsight.predict(t[:0], UNSEEN[:0]).shape == (0, 2)
    unchanged = calibration.hindsight([]).predict(t, curved(UNSEEN))
    np.testing.assert_allclose(unchanged, calibration.predict(curved(UNSEEN)))
