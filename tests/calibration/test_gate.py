import json

import numpy as np
import pytest

from gazed import Calibration, GazedError, calibrate
from gazed.calibration.showings import MAX_FIXATIONS, MAX_SAMPLES
from simulation.sessions import (
    FIVE,
    NINE,
    SCREEN,
    THIRTEEN,
    curved,
    error_of,
    eyeball,
    fixate,
    grid,
)

KINDS = ["auto", "quadratic"]
LINE = np.linspace((0.1, 0.1), (0.9, 0.9), 9)


def refusal(samples, **options):
    calibration = calibrate(*samples, screen=SCREEN, **options)
    assert not calibration.accepted
    return " ".join(calibration.reasons)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [1, 5, 1000])
def test_a_good_grid_passes(kind, rows):
    calibration = calibrate(
        *fixate(NINE, rows=rows), screen=SCREEN, mapper=kind, device="jazz-novo"
    )
    report = calibration.report()
    assert report["accepted"]
    assert report["reasons"] == report["notes"] == report["redo"] == []
    assert min(report["r2"]) > 0.99
    assert error_of(calibration) < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_staring_and_wandering_are_refused(kind):
    for seed in range(20):
        options = {"mapper": kind, "device": "jazz-novo"}
        staring = fixate(NINE, looks=[(0.5, 0.5)] * 9, miss_deg=0, seed=seed)
        assert "did not move" in refusal(staring, **options)
        assert refusal(fixate(NINE, looks=[(0.5, 0.5)] * 9, miss_deg=0.3, seed=seed), **options)
        assert refusal(fixate(NINE, looks=np.random.default_rng(seed).random((9, 2))), **options)


def test_five_targets_are_judged_by_the_error_inside_them():
    calibration = calibrate(*fixate(FIVE, eyeball), screen=SCREEN, device={"error_limit_deg": 2.5})
    report = calibration.report()
    assert calibration.accepted
    assert np.mean([target["error_deg"] for target in report["targets"]]) > 2.5
    assert error_of(calibration, eyeball) < report["error_deg"]


@pytest.mark.parametrize("seed", range(20))
def test_five_bad_targets_are_refused(seed):
    rng, astray = np.random.default_rng(seed), FIVE.copy()
    astray[seed % 5] = FIVE[seed % 5 - 1 - seed // 5]
    for looks in [(0.5, 0.5)] * 5, rng.random((5, 2)), astray:
        fitted = calibrate(*fixate(FIVE, looks=looks, miss_deg=0.3, seed=seed), screen=SCREEN)
        assert not fitted.accepted


def test_a_dead_axis_is_named():
    for seed in range(10):
        samples = fixate(THIRTEEN, lambda gaze: gaze, looks=THIRTEEN * (1, 0), seed=seed)
        assert "did not move up and down" in refusal(samples)


def test_gaze_that_follows_no_better_than_chance_is_refused_whatever_the_limit():
    samples = fixate(THIRTEEN, looks=np.random.default_rng(0).random((13, 2)))
    assert "does not follow the targets (R²" in refusal(samples, device={"error_limit_deg": 90})


@pytest.mark.parametrize(
    ("targets", "kind", "words"),
    [
        (NINE[:1], "auto", "1 different target, but 'auto' needs 5"),
        (NINE[[0, 2, 7, 0, 2, 7]], "auto", "3 different targets"),
        (NINE, "cubic", "'cubic' needs 11"),
        (LINE, "auto", "along one line"),
        (grid(3, 3, 0.49), "auto", "close together"),
        (grid(5, 2), "quadratic", "badly placed"),
    ],
)
def test_too_few_or_badly_placed_targets(targets, kind, words):
    assert words in refusal(fixate(targets), mapper=kind)


def test_the_limit_is_the_devices():
    samples = fixate(THIRTEEN, miss_deg=1)
    assert calibrate(*samples, screen=SCREEN, device={"prior": None}).accepted
    assert "limit of 0.5°" in refusal(samples, device={"error_limit_deg": 0.5})


@pytest.mark.parametrize("spoilt", range(9))
def test_one_spoilt_target_is_named_counted_and_harmless(spoilt):
    looks = NINE.copy()
    looks[spoilt] = (0.35, 0.7)
    samples = fixate(NINE, looks=looks)
    auto, plain = (calibrate(*samples, screen=SCREEN, mapper=kind) for kind in KINDS)
    report = auto.report()
    assert report["redo"] == plain.report()["redo"] == [NINE[spoilt].tolist()]
    assert report["error_deg"] == pytest.approx(
        np.mean([t["error_deg"] for t in report["targets"]])
    )
    assert report["targets"][spoilt]["error_deg"] > 8
    assert auto.accepted
    assert error_of(auto) < 0.25


def test_a_target_with_no_samples_is_to_be_redone():
    t, eye, target = fixate(NINE)
    eye[t < 2] = np.nan
    report = calibrate(t, eye, target, screen=SCREEN).report()
    assert report["redo"] == [[0.1, 0.1]]
    assert report["targets"][0]["error_deg"] is None


def test_a_target_shown_twice_is_held_out_whole():
    targets = np.vstack([THIRTEEN, THIRTEEN[9]])
    looks = targets + 0.1 * (targets == THIRTEEN[9]).all(axis=1, keepdims=True)
    for kind in KINDS:
        report = calibrate(*fixate(targets, looks=looks), screen=SCREEN, mapper=kind).report()
        assert len(report["targets"]) == 13
        assert report["targets"][9]["error_deg"] == pytest.approx(5.2, abs=0.4)


@pytest.mark.parametrize("kind", KINDS)
def test_any_data_gives_a_report_that_can_be_stored(kind):
    rng = np.random.default_rng(0)
    for _ in range(80):
        targets = rng.choice([0.1, 0.5, 0.9], (rng.integers(0, 9), 2))
        t, eye, target = fixate(targets, rows=rng.integers(1, 4))
        t, eye = t * rng.choice([0, 1, -1e9]), eye * rng.choice([0, 1e-30, 1, 1e11])
        for column in t, eye, target:
            column[rng.random(column.shape) < rng.choice([0, 0.1])] = rng.choice([np.nan, np.inf])
        eye[rng.random(len(eye)) < rng.choice([0, 0.3, 1])] = rng.choice([np.nan, -1e14, 1e300])
        calibration = calibrate(t, eye, target, screen=SCREEN, mapper=kind)
        stored = json.loads(json.dumps(calibration.to_dict(), allow_nan=False))
        assert Calibration.from_dict(stored).report() == calibration.report()
        assert not calibration.mapper or np.isfinite(calibration.predict(curved(NINE))).all()


def test_mistakes_are_explained():
    t, eye, target = fixate(NINE)
    many = np.broadcast_to(0.5, (MAX_SAMPLES + 1, 2))
    for samples, options, words in [
        ((t, eye[:, :1], target), {}, "shapes"),
        ((t, [["a", "b"]], target), {}, "array of numbers"),
        ((t, eye, target * 1280), {}, "not as pixels"),
        ((many[:, 0], many, many), {}, "over the limit"),
        (fixate(grid(MAX_FIXATIONS, 2), rows=2), {}, "400 targets are over the limit"),
        ((t, eye, target), {"device": "jaz-novo"}, "Did you mean 'jazz-novo'"),
        ((t, eye, target), {"device": {"prior": {"noise": [0, 1]}}}, "prior.noise"),
    ]:
        with pytest.raises(GazedError, match=words):
            calibrate(*samples, screen=SCREEN, **options)
