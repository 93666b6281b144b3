import json
from dataclasses import replace

import numpy as np
import pytest

from gazed import Calibration, GazedError
from gazed.calibration.fit import calibrate_rows
from gazed.geometry.angles import error_deg
from gazed.mapping.reflections.follower import CARRY_S
from gazed.mapping.reflections.reducer import Reducer
from gazed.mapping.rows import Rows
from gazed.samples import NO_GLINTS
from simulation.lit_eye import LAMPS, SCREEN, LitEye
from simulation.rig import GRID

RATE_HZ = 50
GLASSES = (-30 + 10j, 25 + 45j)


def shown(eye, sway_mm=0.5, targets=GRID):
    rows = []
    for target in targets:
        swayed = replace(eye, head=eye.random.normal(0, sway_mm, 3))
        rows += [swayed.row(*target) for _ in range(8)]
    number = np.arange(len(rows))
    return number / RATE_HZ + 2 * (number // 8), np.array(rows), np.repeat(targets, 8, axis=0)


def rows_of(t, signal, target=None):
    """From each eye's pupil, and any reflections after them."""
    signal = np.array(signal)
    pupils, glints = np.hsplit(signal, [4 if signal.shape[1] > 2 + len(NO_GLINTS) else 2])
    return Rows.of(t, pupils, target, glints=glints if glints.size else None)


def calibrate(t, signal, target, **options):
    return calibrate_rows(rows_of(t, signal, target), **options)


def predict(calibration, signal):
    rows = rows_of(np.zeros(len(signal)), signal)
    return calibration.predict(rows.eye, glints=rows.glints)


def calibrated(eye, sway_mm=0.5, **options):
    return calibrate(*shown(eye, sway_mm), screen=SCREEN, **options)


def followed(calibration, rows):
    """Gaze for consecutive samples, and whether it is `ok`."""
    pairs, sure = Reducer(calibration.mapper.lamps).rows(
        rows_of(np.arange(len(rows)) / RATE_HZ, rows)
    )
    return calibration.predict(pairs), sure


def wandering(eye, reach_mm, seconds=8):
    """Rows and targets: a new target every 0.4 s, while the head goes round."""
    t = np.arange(seconds * RATE_HZ) / RATE_HZ
    targets = np.repeat(eye.random.uniform(0.1, 0.9, (len(t) // 20, 2)), 20, axis=0)
    heads = np.sin(np.outer(t, (1.0, 1.7, 0.6))) * reach_mm
    return [replace(eye, head=h).row(*at) for h, at in zip(heads, targets, strict=True)], targets


@pytest.mark.parametrize("look_alikes", [(), GLASSES], ids=["plain", "glasses"])
@pytest.mark.parametrize("count", LAMPS)
def test_each_lamp_is_learnt_and_the_head_may_move(count, look_alikes):
    eye = LitEye(LAMPS[count], look_alikes=look_alikes)
    fitted = calibrated(eye)
    assert len(fitted.mapper.lamps[0].lamps) == count
    # One lamp cannot tell the distance.
    rows, targets = wandering(eye, (60, 40, 100 if count > 1 else 10))
    gaze, sure = followed(fitted, rows)
    errors = error_deg(SCREEN, gaze, targets)[sure]
    assert sure.mean() > 0.9 and np.median(errors) < 1.2 and np.mean(errors > 5) < 0.01


def test_the_head_may_move_in_the_calibration_too():
    fitted = calibrated(eye := LitEye(), sway_mm=15)
    rows, targets = wandering(eye, (30, 30, 30), seconds=4)
    assert fitted.accepted
    assert np.median(error_deg(SCREEN, followed(fitted, rows)[0], targets)) < 1


def test_lamps_are_learnt_from_a_pursuit():
    eye, t = LitEye(), np.arange(0, 16, 0.04)
    path = 0.5 + 0.4 * np.sin(np.outer(t, (1.2, 0.8)))
    fitted = calibrate(t, [eye.row(*at) for at in path], path, screen=SCREEN)
    eye.head = (30, -20, 40)
    assert error_deg(SCREEN, predict(fitted, [eye.row(0.3, 0.6)]), (0.3, 0.6)) < 1


def test_gaze_does_not_jump_as_lamps_come_and_go():
    fitted = calibrated(eye := LitEye(noise_px=0.0))
    eye.head, rows = (50, -30, 60), []
    for dark in [(), (0,), (0, 1), (0, 1, 2), (0, 1), (1, 3), (), (1, 2, 3), ()]:
        rows += [replace(eye, dark=dark).row(0.4, 0.6)] * 20
    gaze, sure = followed(fitted, rows)
    assert sure.all() and error_deg(SCREEN, gaze[1:], gaze[:-1]).max() < 0.08


@pytest.mark.parametrize("count", [1, 4])
def test_without_reflections_the_pupil_serves_for_a_moment_and_no_look_alike_does(count):
    fitted = calibrated(eye := LitEye(LAMPS[count]))
    eye.head, eye.look_alikes = (10, 5, 0), (15 + 30j,)
    dark = replace(eye, dark=range(count))
    rows = [replace(eye, look_alikes=()).row(0.5, 0.5)] * 10 + [eye.row(0.5, 0.5)] * 10
    gaze, sure = followed(fitted, rows + [dark.row(0.6, 0.4)] * 50 + rows[10:])
    assert error_deg(SCREEN, gaze[20:70], (0.6, 0.4)).max() < 1
    assert sure[: 20 + int(CARRY_S * RATE_HZ) - 1].all() and not sure[26:70].any()
    assert sure[70:].all()


def test_inexact_reflections_leave_a_resting_head_to_the_pupil_but_correct_a_slip():
    t, rows, targets = shown(eye := LitEye(LAMPS[1]), sway_mm=0)
    rows[:, 2:4] += np.repeat(eye.random.normal(0, 0.4, (9, 2)), 8, axis=0)
    fitted, plain = (calibrate(t, each, targets, screen=SCREEN) for each in (rows, rows[:, :2]))
    row = eye.row(0.3, 0.7)
    assert predict(fitted, [row]) == pytest.approx(plain.predict([row[:2]]))
    assert error_deg(SCREEN, predict(fitted, [row + 12]), (0.3, 0.7)) < 1.5
    assert error_deg(SCREEN, plain.predict([row[:2] + 12]), (0.3, 0.7)) > 8


@pytest.mark.parametrize(("shifted", "is_slip"), [(1, False), (20, True)])
def test_a_slip_outlasts_a_blink_unless_it_was_only_the_closing_lid(shifted, is_slip):
    t, rows, targets = shown(eye := LitEye(LAMPS[1]), sway_mm=0)
    rows[:, 2:4] += np.repeat(eye.random.normal(0, 0.4, (9, 2)), 8, axis=0)
    fitted, row = calibrate(t, rows, targets, screen=SCREEN), np.array(eye.row(0.3, 0.7))
    unlit = np.append(row[:2] + 12 * is_slip, NO_GLINTS)
    gaze, _ = followed(fitted, [row] * 10 + [row + 12] * shifted + [row * np.nan] * 10 + [unlit])
    assert error_deg(SCREEN, gaze[-1], (0.3, 0.7)) < 1.5


@pytest.mark.parametrize("spots", ["none", "glasses", "random", "on two targets"])
def test_without_lamps_the_calibration_is_that_of_the_pupil(spots):
    eye = LitEye(
        LAMPS[4] if spots == "on two targets" else (), look_alikes=GLASSES * (spots == "glasses")
    )
    t, rows, targets = shown(eye, sway_mm=0.02)
    if spots == "random":
        rows[:, 2:10] = np.tile(rows[:, :2], 4) + eye.random.uniform(-50, 50, (len(t), 8))
    rows[16:, 2:] = np.nan if spots == "on two targets" else rows[16:, 2:]
    fitted, plain = (calibrate(t, each, targets, screen=SCREEN) for each in (rows, rows[:, :2]))
    assert fitted.to_dict() == plain.to_dict() and "lamps" not in plain.to_dict()["mapper"]


def test_an_eye_with_reflections_stands_in_for_one_without():
    t, rows, targets = shown(eye := LitEye())

    def both(first, second):
        return np.hstack(
            [first[..., :2], second[..., :2] + 500, first[..., 2:], second[..., 2:] + 500]
        )

    fitted = calibrate(t, both(rows, rows), targets, screen=SCREEN)
    eye.head = (20, 10, 0)
    row = eye.row(0.7, 0.3)
    bare = np.array([*row[:2], *NO_GLINTS])
    gaze = predict(fitted, [both(row, bare), both(bare, row), both(bare, bare)])
    assert error_deg(SCREEN, gaze[:2], (0.7, 0.3)).max() < 0.7 and np.isnan(gaze[2]).all()


def test_the_pattern_is_stored_and_checked():
    fitted = calibrated(LitEye(), mapper="quadratic")
    stored = json.loads(json.dumps(fitted.to_dict()))
    assert Calibration.from_dict(stored).mapper == fitted.mapper
    stored["mapper"]["lamps"][0]["lamps"][0]["arm"] = [0] * 6
    with pytest.raises(GazedError, match="damaged"):
        Calibration.from_dict(stored)
