import json

import numpy as np
import pytest

from gazed import Calibration, GazedError, calibrate
from gazed.calibration.layouts import layout
from gazed.drift.memory import MAX_INFERRED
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

DOTS = [(0.2, 0.2), (0.8, 0.2), (0.2, 0.8), (0.8, 0.8)]


@pytest.fixture(scope="module")
def steady():
    return fit()


def glance(calibration, looks, tracker=curved, places=DOTS, start=30.0, **size):
    for number, look in enumerate(looks):
        t, eye, _ = fixate(look, tracker, start=start + 2 * number, seed=number)
        calibration = calibration.anchor_among(t, eye, places, **size)
    return calibration


def guesses(calibration):
    return [anchor.target for anchor in calibration.tracks[0].anchors if anchor.inferred]


@pytest.mark.parametrize("by", [(20, 0), (70, 0), (-60, 70)])
def test_misses_alike_at_several_places_are_learnt(steady, by):
    after = glance(steady, [*DOTS, MIDDLE], moved(by))
    assert error_of(after, moved(by)) < 0.25
    assert MIDDLE not in guesses(after)


def test_two_eyes_guess_together_though_one_is_shut_at_times():
    def slipped(gaze):
        signal = both(gaze + np.array([0.03, 0]))
        signal[:, :2] = np.nan if gaze[0, 1] > 0.5 else signal[:, :2]
        return signal

    after = glance(fit(tracker=both), DOTS * 2, slipped)
    assert error_of(after, lambda gaze: both(gaze + np.array([0.03, 0]))) < 0.3


@pytest.mark.parametrize("beside", [0.04, 0.1])
def test_staring_at_something_beside_a_place_teaches_nothing(steady, beside):
    assert error_of(glance(steady, [(0.2 + beside, 0.2)] * 16)) < error_of(steady) + 0.05


def test_looking_about_does_not_run_away(steady):
    looks = np.random.default_rng(0).uniform(0.1, 0.9, (60, 2))
    assert error_of(glance(steady, looks)) < 0.3


def test_a_wrong_guess_is_outvoted(steady):
    """After an hour the drift is not known, so a look just beside a dot is taken for one."""
    misled = glance(steady, [(0.215, 0.2)], start=3600)
    assert error_of(misled) > 0.3
    after = glance(misled, DOTS[1:] * 2, start=3602)
    assert guesses(after) == DOTS[1:] * 2
    assert error_of(after) < 0.15


@pytest.mark.parametrize("start", [30, 36000])
def test_looks_at_labels_beside_the_places_are_covered_whether_or_not_gaze_moves(start):
    scatter = np.random.default_rng(0).normal(0, 10, (13, 2))
    looks = [fixate(at, moved(scatter[n]), start=2 * n) for n, at in enumerate(THIRTEEN)]
    before = calibrate(
        *map(np.concatenate, zip(*looks, strict=True)), screen=SCREEN, device="jazz-novo"
    )
    after = glance(before, DOTS * 4, moved((0, -150)), start=start)
    assert (error_of(after) > 2) == (before.bound_deg(start) > 3)
    assert after.bound_deg(start + 32) > max(error_of(after), 2.5)


def test_a_known_anchor_overrules_guesses(steady):
    misled = glance(steady, DOTS * 4, moved((80, 0)))
    assert error_of(misled) > 1.4
    after = misled.anchor(*fixate(MIDDLE, start=70))
    assert after.last_anchor["applied"]
    assert error_of(after) < 0.15


def test_a_fixation_between_two_places_or_on_a_large_one_says_little(steady):
    twins = [(0.49, 0.5), (0.51, 0.5)]
    assert glance(steady, [MIDDLE], places=twins, start=600).mapper == steady.mapper
    small, large = (
        error_of(glance(steady, [(0.215, 0.2)], start=600, radius_deg=size)) for size in (0.2, 5)
    )
    assert large < small / 2


def test_a_page_of_letters_does_not_narrow_the_bound(steady):
    letters = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 40), np.linspace(0.1, 0.9, 25)), axis=-1)
    letters = letters.reshape(-1, 2)
    after = glance(steady, letters[::170], moved((45, 0)), letters, radius_deg=0.8)
    assert after.bound_deg(40) == steady.bound_deg(40)


def test_guesses_have_bounded_room_and_leave_known_anchors_theirs(steady):
    known = steady.anchor(*fixate(MIDDLE, start=28))
    after = glance(known, DOTS * 12, moved((70, 0)))
    assert [a for a in after.tracks[0].anchors if not a.inferred] == [*known.tracks[0].anchors]
    assert len(guesses(after)) == MAX_INFERRED
    assert error_of(after, moved((70, 0))) < 0.15
    assert Calibration.from_dict(json.loads(json.dumps(after.to_dict()))) == after


def test_nothing_to_learn_from_and_bad_places(steady):
    t, eye, _ = fixate(MIDDLE, start=30)
    for arguments in (t, eye, []), (t, eye * np.nan, DOTS), (t[:0], eye[:0], DOTS):
        assert steady.anchor_among(*arguments) == steady
    for places in [(640, 512)], [(np.nan, 0.5)], [0.5, 0.5, 0.5]:
        with pytest.raises(GazedError, match="fractions of the screen"):
            steady.anchor_among(t, eye, places)
    with pytest.raises(GazedError, match="one for each place"):
        steady.anchor_among(t, eye, DOTS, [1, 2])


def test_the_bound_holds_for_a_wandering_signal_and_follows_the_anchors():
    rng, held = np.random.default_rng(0), []
    for _ in range(8):
        walk = np.cumsum(rng.normal(0, 4, (70, 2)), axis=0) + rng.normal(0, 8, (70, 2))
        places = [*THIRTEEN, *rng.uniform(0.1, 0.9, (57, 2))]
        looks = [fixate(at, moved(walk[n]), start=2 * n, seed=n) for n, at in enumerate(places)]
        calibration = calibrate(*map(np.concatenate, zip(*looks[:13], strict=True)), screen=SCREEN)
        for number, (t, eye, target) in enumerate(looks[13:]):
            gaze, bound_deg = calibration.predict(eye).mean(axis=0), calibration.bound_deg(t[0])
            held.append(error_deg(SCREEN, gaze, target[0]) / bound_deg)
            if number == 40:
                assert calibration.bound_deg(26) < bound_deg < calibration.bound_deg(36000) < 90
                calibration = calibration.anchor(t, eye, target)
                assert calibration.forecast().deg(t[-1]) < bound_deg
    assert 0.5 < np.quantile(held, 0.9) < 1


def test_in_hindsight_the_bound_is_narrowest_at_the_anchors(steady):
    bound = steady.hindsight([fixate(MIDDLE, start=start) for start in (100, 200)]).forecast()
    live = steady.anchor(*fixate(MIDDLE, start=100))
    assert max(bound.deg(101), bound.deg(200)) < bound.deg(150) < live.bound_deg(150)
    assert bound.deg(201) < bound.deg(300)


def test_anchors_do_a_noisy_tracker_that_never_drifts_no_harm():
    rng, errors = np.random.default_rng(0), []
    for _ in range(12):
        places = [*layout(9), *rng.uniform(0.1, 0.9, (2, 2))]
        looks = [
            fixate(at, moved(rng.normal(0, 20, 2)), start=4 * n) for n, at in enumerate(places)
        ]
        before = calibrate(*map(np.concatenate, zip(*looks[:9], strict=True)), screen=SCREEN)
        errors.append((error_of(before), error_of(before.anchor(*looks[9]).anchor(*looks[10]))))
    before, after = np.mean(errors, axis=0)
    assert after < 1.01 * before


def test_a_plane_from_five_targets_outlasts_an_anchor():
    def linear(gaze):
        return 2000 * gaze

    before = calibrate(*fixate(layout(5), linear), screen=SCREEN)
    after = before.anchor(*fixate(MIDDLE, lambda gaze: linear(gaze) + 10, start=60))
    assert error_deg(SCREEN, after.predict(linear(UNSEEN) + 10), UNSEEN).mean() < 0.2
    assert after.mapper.eyes[0].model == before.mapper.eyes[0].model
