import numpy as np
import pytest

from gazed import calibrate
from gazed.calibration.paths import path
from gazed.errors import GazedError
from simulation.sessions import (
    DEGREE,
    FIVE,
    NINE,
    SCREEN,
    THIRTEEN,
    UNSEEN,
    both,
    curved,
    error_of,
    exactly_quadratic,
    eyeball,
    fixate,
    flat,
    grid,
)


@pytest.mark.parametrize("device", [None, "jazz-novo"])
@pytest.mark.parametrize("tracker", [curved, flat, exactly_quadratic])
@pytest.mark.parametrize("targets", [NINE, THIRTEEN, grid(10, 5)], ids=len)
def test_matches_a_quadratic_where_that_is_the_truth(targets, tracker, device):
    ratios = []
    for seed in range(4):
        shuffled = np.random.default_rng(seed).permutation(targets)
        samples = fixate(shuffled, tracker, miss_deg=0.1, seed=seed)
        auto = calibrate(*samples, screen=SCREEN, device=device)
        plain = calibrate(*samples, screen=SCREEN, mapper="quadratic")
        assert auto.accepted
        ratios.append(error_of(auto, tracker) / error_of(plain, tracker))
    assert np.exp(np.log(ratios).mean()) < 1.05


@pytest.mark.parametrize("device", [None, "webcam", "jazz-novo"])
@pytest.mark.parametrize("targets", [FIVE, NINE, grid(10, 5)], ids=len)
def test_beats_a_quadratic_on_a_precise_camera_beside_an_eyeball(targets, device):
    samples = fixate(targets, eyeball, miss_deg=0.1)
    auto = calibrate(*samples, screen=SCREEN, device=device)
    plain = calibrate(*samples, screen=SCREEN, mapper="quadratic")
    assert auto.accepted
    assert error_of(auto, eyeball) < 0.7 * error_of(plain, eyeball)


def test_finds_the_fixation_among_blinks_false_pupils_and_late_saccades():
    t, eye, target = fixate(THIRTEEN, miss_deg=0)
    windows = eye.reshape(len(THIRTEEN), -1, 2)
    windows[1:5, :15] = windows[:4, 15:].copy()
    windows[5:9, ::3] = (300, 4000)
    windows[9:, 10:22, 1] += np.linspace(50, 900, 12)
    windows[:, 25] = np.nan
    assert error_of(calibrate(t, eye, target, screen=SCREEN)) < 0.1


def test_maps_for_the_present_when_the_signal_drifts():
    t, eye, target = fixate(np.random.default_rng(0).permutation(THIRTEEN))
    drift = t[:, None] * (6, -5)
    auto, plain = (
        error_of(
            calibrate(t, eye + drift, target, screen=SCREEN, mapper=kind),
            lambda gaze: curved(gaze) + drift[-1],
        )
        for kind in ("auto", "quadratic")
    )
    assert auto < 0.3 * plain


@pytest.mark.parametrize("device", ["jazz-novo", "replay", "webcam"])
def test_drift_is_noted_once_it_is_past_the_devices_limit(device):
    t, eye, target = fixate(np.random.default_rng(0).permutation(THIRTEEN))
    usual, unusual = (
        calibrate(t, eye + t[:, None] * speed, target, screen=SCREEN, device=device).report()
        for speed in (5, 20)
    )
    assert not usual["notes"]
    assert "drifted by" in unusual["notes"][0]


@pytest.mark.parametrize("miss_deg", [0.28, 0.4])
def test_matches_a_plane_on_five_noisy_targets_where_that_is_the_truth(miss_deg):
    sessions = [fixate(FIVE, flat, miss_deg=miss_deg, seed=seed) for seed in range(20)]
    auto, plane = (
        np.median([error_of(calibrate(*one, screen=SCREEN, mapper=kind), flat) for one in sessions])
        for kind in ("auto", "linear")
    )
    assert auto < 1.1 * plane


@pytest.mark.parametrize("speed", [(6, -5), (0, 0)])
def test_a_steady_drift_is_carried_on_for_a_tracker_that_is_prone_to_it(speed):
    t, eye, target = fixate(np.random.default_rng(0).permutation(THIRTEEN))
    device = {"prior": {"trend": [0.05, 0.05]}}
    fitted = calibrate(t, eye + t[:, None] * speed, target, screen=SCREEN, device=device)
    assert error_of(fitted, lambda gaze: curved(gaze) + np.multiply(t[-1] + 10, speed)) < 0.25


def test_windows_that_overlap_are_refused_and_shuffled_rows_are_not():
    t, eye, target = fixate(NINE)
    rows = np.random.default_rng(0).permutation(len(t))
    assert calibrate(t[rows], eye[rows], target[rows], screen=SCREEN).accepted
    second = (target == NINE[1]).all(axis=1)
    with pytest.raises(GazedError, match="overlap in time"):
        calibrate(t - second * (t[second][0] - t[1] / 2), eye, target, screen=SCREEN)


@pytest.mark.parametrize("change", [lambda e: e * 1e-6, lambda e: 1e9 - e, lambda e: e[:, ::-1]])
def test_units_and_the_cameras_turn_do_not_matter(change):
    t, eye, target = fixate(NINE, miss_deg=0.3)
    usual = calibrate(t, eye, target, screen=SCREEN).predict(curved(UNSEEN))
    other = calibrate(t, change(eye), target, screen=SCREEN).predict(change(curved(UNSEEN)))
    np.testing.assert_allclose(other, usual, atol=1e-3)


def test_gaze_far_off_the_screen_does_not_fold_back():
    mapper = calibrate(*fixate(NINE, exactly_quadratic), screen=SCREEN).mapper
    along = np.linspace(-20, 20, 400)
    assert (np.diff(mapper.predict(np.column_stack([0 * along, along]))[:, 1]) > 0).all()
    assert mapper.area == pytest.approx((-0.1, -0.1, 1.1, 1.1))


def test_the_better_eye_counts_for_more():
    t, good, target = fixate(THIRTEEN)
    poor = fixate(THIRTEEN, miss_deg=1, seed=1)[1]
    calibration = calibrate(t, np.hstack([poor, good]), target, screen=SCREEN)
    assert min(calibration.mapper.weights[1]) > 0.9


@pytest.mark.parametrize("signal", ["lost", "stuck", "noise", "seldom seen"])
def test_a_useless_eye_is_left_out(signal):
    t, eye, target = fixate(NINE, both)
    eye[:, :2] = {
        "lost": np.nan,
        "stuck": 7.0,
        "noise": fixate(NINE, looks=np.random.default_rng(0).random((9, 2)))[1],
        "seldom seen": np.where(t[:, None] < 4, eye[:, :2], np.nan),
    }[signal]
    calibration = calibrate(t, eye, target, screen=SCREEN)
    assert calibration.accepted
    assert calibration.mapper.eyes[0] is None
    assert error_of(calibration, both) < 0.15


def pursue(name, seconds=12, rate_hz=60):
    target = path(name, seconds, rate_hz, 370 / 295)
    t = np.arange(len(target)) / rate_hz
    gaze = np.column_stack([np.interp(t - 0.1, t, axis) for axis in target.T])
    return t, curved(gaze + np.random.default_rng(0).normal(0, 0.1, gaze.shape) * DEGREE), target


def test_pursuit_alone_and_mixed_with_fixations():
    moving = pursue("lissajous")
    mixed = map(np.concatenate, zip(moving, fixate(FIVE, start=15), strict=True))
    for samples, targets in (moving, 0), (mixed, 5):
        calibration = calibrate(*samples, screen=SCREEN)
        report = calibration.report()
        assert calibration.accepted
        assert error_of(calibration) < 0.2
        assert len(report["targets"]) == targets
        assert report["pursuit"]["lag_ms"] == pytest.approx(100, abs=20)


@pytest.mark.parametrize(("asked", "used"), [("auto", "auto"), ("quadratic", "linear")])
def test_a_circle_gives_what_it_can_determine_and_says_so(asked, used):
    calibration = calibrate(*pursue("circle"), screen=SCREEN, mapper=asked)
    assert calibration.accepted
    assert calibration.mapper.kind == used
    assert any("determine" in note for note in calibration.report()["notes"])
    assert error_of(calibration) < 1
