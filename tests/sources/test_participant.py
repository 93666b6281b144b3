import math
import os
import shutil
import subprocess

import numpy as np
import pytest

from gazed import SimulatedParticipant
from gazed.geometry.areas import Area
from gazed.sources.simulated import SimulatedDriver
from simulation.rig import PATIENCE_S, QUICK_PARTICIPANT, Daemon
from simulation.virtual import make_config

T = np.arange(3000) / 1000


def true_gaze(participant):
    return np.array([(participant.sample(t), participant.gaze)[1] for t in T])


def test_it_waits_then_makes_a_saccade():
    participant = SimulatedParticipant(latency_s=0.2)
    participant.show(0.9, 0.5, t=1.0)
    x = true_gaze(participant)[:, 0]
    moving = T[(x > 0.5) & (x < 0.9)]
    assert 1.16 < moving[0] < 1.24
    assert 0.04 < np.ptp(moving) < 0.07
    assert x[-1] == 0.9


def test_it_pursues_with_a_lag():
    participant = SimulatedParticipant(pursuit_lag_s=0.1)
    for t in T[::16]:
        participant.show(0.5 + 0.1 * t, 0.5, t, moving=True)
    assert true_gaze(participant)[2000, 0] == pytest.approx(0.5 + 0.1 * 1.9)


def test_it_blinks_and_drifts_and_repeats_from_its_seed():
    first, second = (
        np.array([each.sample(t / 100) for t in range(30_000)])
        for each in (SimulatedParticipant(4, drift_deg_per_minute=2) for _ in "ab")
    )
    np.testing.assert_array_equal(first, second)
    assert 30 < (np.diff(np.isnan(first[:, 0]).astype(int)) == 1).sum() < 70
    assert abs(np.nanmedian(first[:500], axis=0) - np.nanmedian(first[-500:], axis=0)).max() > 20


def test_it_has_a_pupil_and_looks_around_the_areas_until_it_is_shown_a_point(tmp_path):
    driver = SimulatedDriver(make_config(tmp_path, pupil_unit="mm", eyes=["left", "right"]).source)
    places = [(0.2, 0.2), (0.8, 0.3), (0.5, 0.9)]
    driver.display([Area(str(place), circle=(*place, 1)) for place in places], 0.0)
    sizes, gaze = [], []
    for t in np.arange(0, 21, 0.01).tolist():
        if t == 20:
            driver.show(0.1, 0.6, t - 0.3, False)
        sizes += driver.sample(t).pupil
        gaze.append([eye.gaze for eye in driver._eyes])
    assert all(gaze.count([place, place]) > 200 for place in places)
    assert gaze[-50:] == [[(0.1, 0.6)] * 2] * 50
    assert 3 < np.nanmedian(sizes) < np.nanmax(sizes) - 0.15 < 5 and np.isnan(sizes).any()


def test_its_pupil_answers_to_brightness_and_shifts_the_signal():
    eye = SimulatedParticipant(noise_deg=0, drift_deg_per_minute=0, blinks_per_minute=0)
    sizes, signals = [], []
    for second, brightness in ((0, 0.0), (5, 1.0)):
        eye.light(brightness)
        signals.append([eye.sample(second + step / 100) for step in range(500)][-1])
        sizes.append(eye.pupil_mm)
    assert sizes == pytest.approx((6.3, 2.5), abs=0.3)
    counts_per_deg = 38
    assert math.dist(*signals) / counts_per_deg == pytest.approx(0.3 * 3.8, abs=0.2)


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs X")
def test_the_eye_follows_the_mouse(tmp_path):
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "800x600x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as desktop:
        try:
            env = {"DISPLAY": f":{desktop.stdout.readline().strip()}"}
            with Daemon(tmp_path, QUICK_PARTICIPANT | {"mouse": True}, env=env) as daemon:
                assert daemon.calibrate()["accepted"]
                subprocess.run(["xdotool", "mousemove", "200", "420"], env=os.environ | env)
                assert daemon.client.wait_for_fixation(0.25, 0.7, 1, 0.1, PATIENCE_S)
        finally:
            desktop.terminate()
