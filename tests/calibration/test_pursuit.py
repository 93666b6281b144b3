import re

import numpy as np
import pytest

from gazed.calibration.fit import calibrate
from gazed.calibration.layouts import layout
from gazed.calibration.paths import PATHS, path
from gazed.calibration.pursuit import prepare, smoothed
from gazed.calibration.pursuit.preparation import MAX_POINTS
from gazed.geometry.angles import error_deg
from simulation.pursuers import SCREEN, session


def misfit(pursuit, one, columns=slice(0, 2)):
    """How far each point is from the tracker's true reading, in spreads of the signal."""
    eye = pursuit.eye[:, columns]
    return np.linalg.norm((eye - one.tracker(pursuit.target)) / np.nanstd(eye, axis=0), axis=1)


@pytest.mark.parametrize("rate_hz", [25, 60, 250, 1000])
@pytest.mark.parametrize("tracker", ["head camera", "limbus"])
def test_the_lag_is_found_and_only_pursuit_is_kept(rate_hz, tracker):
    one = session(rate_hz, tracker, rate_hz=rate_hz, gain=1)
    pursuit = prepare(*one.samples, SCREEN)
    assert pursuit.lag_ms == pytest.approx(1000 * one.lag_s, abs=10)
    assert 0.65 < pursuit.kept_share < 0.97
    assert misfit(pursuit, one).max() < 0.15
    assert (pursuit.degree, pursuit.notes, pursuit.reasons) == (3, (), ())


def test_a_spiral_gives_its_lag_though_it_is_nearly_a_circle():
    sessions = [session(seed, shape="spiral", seconds=12, gain=1) for seed in range(6)]
    misses_ms = [prepare(*one.samples, SCREEN).lag_ms - 1000 * one.lag_s for one in sessions]
    assert np.mean(np.abs(misses_ms)) < 15


@pytest.mark.parametrize("seed", range(4))
def test_vor_with_jittery_missing_and_false_detections(seed):
    one = session(seed, shape="vor")
    pursuit = prepare(*one.samples, SCREEN)
    assert pursuit.lag_ms == pytest.approx(1000 * one.lag_s, abs=10)
    assert misfit(pursuit, one).max() < 0.2
    assert one.error_deg(calibrate(*one.samples, screen=SCREEN).predict) < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_a_third_of_the_path_may_be_missed(seed):
    one = session(seed, lapses=10, gain=1)
    pursuit = prepare(*one.samples, SCREEN)
    assert pursuit.lag_ms == pytest.approx(1000 * one.lag_s, abs=10)
    assert misfit(pursuit, one).max() < 0.2


def test_someone_who_gives_up_halfway_is_calibrated_on_the_first_half():
    one = session(0, gain=1)
    stare = one.eye[1200] + np.random.default_rng(0).normal(0, 0.3, one.eye.shape)
    pursuit = prepare(one.t, np.where(one.t[:, None] > 11, stare, one.eye), one.target, SCREEN)
    assert 10.5 < pursuit.t.max() < 11
    assert pursuit.lag_ms == pytest.approx(1000 * one.lag_s, abs=15)


def test_a_tracker_whose_noise_is_as_wide_as_the_path_is_calibrated():
    one = session(0, "glint", seconds=40, rate_hz=30)
    noise = np.random.default_rng(0).normal(0, (1.1, 0.3), one.eye.shape) * np.nanstd(one.eye, 0)
    fitted = calibrate(one.t, one.eye + noise, one.target, screen=SCREEN, device="replay")
    assert fitted.accepted
    assert one.error_deg(fitted.predict) < 4


def test_a_sway_that_comes_back_is_not_taken_for_drift():
    one = session(0, "glint", seconds=60, rate_hz=30)
    sway = 0.1 * np.nanstd(one.eye, axis=0) * np.cos(2 * np.pi * one.t[:, None] / (20, 30))
    usual, without = (
        one.error_deg(calibrate(one.t, one.eye + sway, one.target, screen=SCREEN, device=d).predict)
        for d in (None, {"prior": {"sway": [1e-6, 1e-6]}})
    )
    assert usual < 0.7 * without


def test_a_coarse_sensor_that_repeats_itself_is_not_taken_to_blink():
    one = session(0)
    assert prepare(one.t, np.round(one.eye / 3), one.target, SCREEN).kept_share > 0.5


def test_the_ends_are_trimmed_and_stretches_are_contiguous():
    one = session(0, lapses=0)
    pursuit = prepare(one.t + 1e6, one.eye, one.target, SCREEN)
    assert 1.0 <= pursuit.t.min() - 1e6 < 1.5
    assert 18.5 < pursuit.t.max() - 1e6 <= 19.0
    assert set(np.diff(pursuit.stretch)) == {0, 1}
    assert pursuit.stretch[0] == 0


def test_catch_up_saccades_are_dropped():
    one = session(0, lapses=0, gain=1)
    behind = 0.03 * (one.t % 1)[:, None]
    pursuit = prepare(one.t, one.tracker(one.target - behind), one.target, SCREEN)
    assert abs(pursuit.t - pursuit.t.round()).min() > 0.05
    assert pursuit.kept_share > 0.8


def test_duplicates_and_order_change_nothing():
    one = session(0)
    rows = np.random.default_rng(0).permutation(np.tile(np.arange(len(one.t)), 2))
    doubled = prepare(*(column[rows] for column in one.samples), SCREEN)
    assert doubled.eye == pytest.approx(prepare(*one.samples, SCREEN).eye)


@pytest.mark.parametrize("other", ["lost", "noise", "stuck", "alternating", "half"])
def test_each_eye_is_judged_alone(other):
    one = session(1)
    first, second = one.eye.copy(), one.eye.copy()
    match other:
        case "lost":
            first[:] = np.nan
        case "noise":
            first = np.random.default_rng(0).normal(size=first.shape)
        case "stuck":
            first[:] = 7
        case "alternating":
            first[::2] = second[1::2] = np.nan
        case "half":
            first[one.t > 10] = np.nan
    pursuit = prepare(one.t, np.hstack([first, second]), one.target, SCREEN)
    shares = np.isfinite(pursuit.eye).mean(axis=0)
    assert shares[0] == pytest.approx({"alternating": 1, "half": 0.5}.get(other, 0), abs=0.12)
    assert shares[2] > 0.9
    assert np.nanmax(misfit(pursuit, one, slice(2, 4))) < 0.15


def test_a_long_path_gives_few_points():
    one = session(0, seconds=120, rate_hz=30)
    pursuit = prepare(*one.samples, SCREEN)
    assert len(pursuit.t) == MAX_POINTS
    assert pursuit.t[-1] > 110


HOPELESS = {
    "empty": (lambda t, eye, target: (t[:0], eye[:0], target[:0]), "seen for 0.0 s"),
    "brief": (lambda t, eye, target: (t[:120], eye[:120], target[:120]), "seen for 1.0 s"),
    "milliseconds": (lambda t, eye, target: (t * 1000, eye, target), "t is in seconds"),
    "no target": (lambda t, eye, target: (t, eye, target * np.nan), "in view"),
    "line": (lambda t, eye, target: (t, eye, target[:, [0, 0]]), "one line"),
    "no eye": (lambda t, eye, target: (t, eye * np.nan, target), "only 0%"),
    "one axis dead": (lambda t, eye, target: (t, eye * (1, 0), target), "followed"),
    "elsewhere": (lambda t, eye, target: (t, session(9, shape="vor").eye, target), "followed"),
}


@pytest.mark.parametrize("case", HOPELESS)
def test_hopeless_data_is_refused_with_its_cause(case):
    spoil, cause = HOPELESS[case]
    pursuit = prepare(*spoil(*session(0).samples), SCREEN)
    assert len(pursuit.t) == len(pursuit.eye) == len(pursuit.stretch) == 0
    assert cause in pursuit.reasons[0]


@pytest.mark.parametrize("shape", PATHS)
@pytest.mark.parametrize("lag_s", [-0.1, 0.2, 0.6, 1.5])
def test_a_lag_is_taken_out_or_counted_in_the_error_or_refused(shape, lag_s):
    target = path(shape, 20, 50, 1.6)
    t = np.arange(len(target)) / 50
    eye = np.column_stack([np.interp(t - lag_s, t, axis) for axis in target.T])
    eye += np.random.default_rng(0).normal(0, 0.003, eye.shape)
    fitted = calibrate(t, eye, target, screen=SCREEN)
    if lag_s < 0.4:
        off_deg = error_deg(SCREEN, fitted.predict(target), target).mean()
        assert off_deg < fitted.report()["error_deg"] < (0.1 if shape != "circle" else 3)
    else:
        assert re.search("out of step|followed", fitted.reasons[0])


@pytest.mark.parametrize("waits", [True, False], ids=["from rest", "already moving"])
@pytest.mark.parametrize("lag_s", [-0.3, 0.08, 0.25, 0.33, 0.4, 0.6])
def test_the_error_on_a_circle_covers_its_lag(lag_s, waits):
    one = session(2, shape="circle", rate_hz=50)
    # From rest, the eye stays on the start for its reaction time, and then catches up.
    then = np.where(one.t < lag_s + 0.13, 0, one.t - lag_s) if waits else (one.t - lag_s) % 20
    gaze = np.column_stack([np.interp(then, one.t, axis) for axis in one.target.T])
    gaze += np.random.default_rng(0).normal(0, 0.003, gaze.shape)
    fitted = calibrate(one.t, one.tracker(gaze), one.target, screen=SCREEN)
    if waits and lag_s >= 0.4:
        assert "out of step" in fitted.reasons[0]
        return
    off_deg = error_deg(SCREEN, fitted.predict(one.tracker(one.target)), one.target).mean()
    assert off_deg < fitted.report()["error_deg"] < (0.5 if waits and lag_s > 0 else 3)
    assert off_deg < fitted.bound_deg(one.t[-1], tuple(one.target[0]))


@pytest.mark.parametrize("lag_s", [0.8, 2.5])
def test_an_eye_that_is_late_to_follow_a_circle_may_lag_by_as_much(lag_s):
    one = session(2, shape="circle", rate_hz=50)
    gaze = np.column_stack([np.interp(one.t - lag_s, one.t, axis, 0.5) for axis in one.target.T])
    gaze += np.random.default_rng(0).normal(0, 0.015, gaze.shape)
    assert not calibrate(one.t, one.tracker(gaze), one.target, screen=SCREEN).accepted


def test_a_circle_falls_back_and_says_so():
    report = calibrate(
        *session(0, shape="circle").samples, screen=SCREEN, mapper="symbolic"
    ).report()
    assert report["kind"] == "linear"
    assert "does not determine a quadratic" in " ".join(report["notes"])
    assert "lag cannot be told" in " ".join(report["notes"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("turns", [2, 5])
def test_a_lag_hidden_by_steady_turning_is_announced_with_its_size(seed, turns):
    def spiral(t):
        place = (0.1 + 0.03 * t) * np.exp(2j * np.pi * turns * t / 10)
        return 0.5 + np.column_stack([place.real / 1.6, place.imag])

    one, t = session(seed), np.arange(0, 10, 0.01)
    gaze = spiral(t - 0.15) + np.random.default_rng(seed).normal(0, 0.003, (len(t), 2))
    pursuit = prepare(t, one.tracker(gaze), spiral(t), SCREEN)
    off_deg = np.median(error_deg(SCREEN, pursuit.target, spiral(pursuit.t - 0.15)))
    announced = re.search(r"off by ([\d.]+)°", " ".join(pursuit.notes))
    assert off_deg < (float(announced[1]) if announced else 0.4)


def test_fixations_complete_a_circle():
    one = session(0, shape="circle")
    still = np.repeat(layout(5), 50, axis=0)
    t = np.r_[one.t, 22 + np.arange(len(still)) / 50]
    eye, target = np.vstack([one.eye, one.tracker(still)]), np.vstack([one.target, still])
    calibration = calibrate(t, eye, target, screen=SCREEN, mapper="symbolic", seconds=0)
    assert calibration.report()["kind"] == "symbolic"
    assert one.error_deg(calibration.predict) < 0.5


def test_smoothing_removes_noise_and_its_delay_joins_the_lag():
    one = session(0, gain=1)
    eye = smoothed(one.t, one.eye)
    assert np.array_equal(np.isnan(eye), np.isnan(one.eye))
    assert (
        np.nanmedian(abs(np.diff(eye, 2, axis=0))) < np.nanmedian(abs(np.diff(one.eye, 2, 0))) / 3
    )
    pursuit = prepare(one.t, eye, one.target, SCREEN)
    assert pursuit.lag_ms > 1000 * one.lag_s + 20
    assert misfit(pursuit, one).max() < 0.15


def test_a_circle_of_unknown_lag_does_not_spoil_enough_fixations():
    t, grid = np.arange(2000) / 100, np.repeat(layout(9), 100, axis=0)
    circle, late = (0.5 + 0.35 * np.c_[np.cos(a), np.sin(a)] for a in (t, t - 0.16))
    eye = np.vstack([late, grid]) + np.random.default_rng(0).normal(0, 0.001, (2900, 2))
    fitted = calibrate(np.r_[t, 25 + t[:900]], eye, np.vstack([circle, grid]), screen=SCREEN)
    assert error_deg(SCREEN, fitted.predict(circle), circle).max() < 0.1
    assert "left out" in fitted.report()["notes"][0]


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_a_plus_sign_is_accepted_with_advice_to_add_the_corners(noise):
    t, turns = np.arange(0, 18, 1 / 60), [0, 2.5, 7.5, 10, 12, 16, 18]

    def plus(at):
        x = np.interp(at, turns, [0.5, 1, 0, 0.5, 0.5, 0.5, 0.5])
        return np.column_stack([x, np.interp(at, turns, [0.5, 0.5, 0.5, 0.5, 0, 1, 0.5])])

    eye = 100 * plus(t - 0.06) + np.random.default_rng(0).normal(0, noise, (len(t), 2))
    calibration = calibrate(t, eye, plus(t), screen=SCREEN)
    assert calibration.accepted
    assert "says nothing of the corners" in " ".join(calibration.report()["notes"])
    assert calibration.predict([(80, 30)])[0] == pytest.approx((0.8, 0.3), abs=0.02)
