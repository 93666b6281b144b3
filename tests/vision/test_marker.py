import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazed.vision.finger import find_finger
from gazed.vision.marker import MarkerTracker, find_marker
from simulation import scenes

SIZE = (640, 360)
X, Y = 301.3, 170.8


def shot(card, radius, tilt_deg=0, seed=0, **camera):
    random = np.random.default_rng(seed)
    image = scenes.paste(scenes.room(random, SIZE), card, X, Y, radius, tilt_deg, 35)
    return scenes.photograph(image, random, **camera)


def miss_px(spot, x=X, y=Y):
    return np.hypot(spot.x - x, spot.y - y)


def wall(colour=(150, 150, 150)):
    return np.full((*SIZE[::-1], 3), colour, np.uint8)


@pytest.mark.parametrize(
    ("radius", "tilt_deg", "camera"),
    [
        pytest.param(12, 0, {}, id="far"),
        pytest.param(120, 50, {}, id="near, in strong perspective"),
        pytest.param(40, 60, {}, id="tilted"),
        pytest.param(40, 20, {"blur_px": 3}, id="defocused"),
        pytest.param(50, 20, {"smear_px": 15}, id="moving"),
        pytest.param(40, 20, {"gain": 0.35, "noise": 6}, id="dim"),
    ],
)
def test_marker_is_placed_to_a_fraction_of_a_pixel(radius, tilt_deg, camera):
    assert miss_px(find_marker(shot(scenes.marker_card(), radius, tilt_deg, **camera))) < 0.3


@pytest.mark.parametrize("radii", [(14, 36, 60), (22, 45, 60)])
def test_other_printings_of_pupils_marker_work(radii):
    assert miss_px(find_marker(shot(scenes.marker_card(radii), 50))) < 0.3


def test_a_thumb_may_cover_part_of_the_marker():
    image = shot(scenes.marker_card(), 60)
    cv2.circle(image, (round(X) + 70, round(Y)), 22, scenes.SKINS[0], -1)
    assert miss_px(find_marker(image)) < 0.5


def test_the_stop_marker_and_nested_squares_are_not_the_marker():
    assert find_marker(255 - shot(scenes.marker_card(), 50)) is None
    image = wall((255, 255, 255))
    for half, shade in ((60, 0), (38, 255), (19, 0)):
        image[170 - half : 170 + half, 300 - half : 300 + half] = shade
    assert find_marker(image) is None


def test_a_second_marker_is_ignored_only_if_much_smaller():
    image, card = shot(scenes.marker_card(), 50), scenes.marker_card()
    assert miss_px(find_marker(scenes.paste(image, card, 520, 200, 20))) < 0.3
    assert find_marker(scenes.paste(image, card, 520, 200, 45)) is None


def test_tracking_follows_drifts_jumps_and_absences():
    track = MarkerTracker()
    for x in (60.2, 70.5, 95.9, 500.4, None, 480.1):
        if x is None:
            assert track(wall()) is None
        else:
            assert miss_px(track(scenes.paste(wall(), scenes.marker_card(), x, Y, 30)), x) < 0.2


@pytest.mark.parametrize("find", [find_marker, find_finger])
def test_nothing_is_found_in_clutter_noise_or_a_tiny_image(find):
    random = np.random.default_rng(1)
    images = [scenes.photograph(scenes.room(random, SIZE), random) for _ in range(4)]
    images += [random.integers(0, 256, (side, side, 3), np.uint8) for side in (2, 16, 200)]
    assert [find(image) for image in images] == [None] * len(images)


@pytest.mark.parametrize("skin", scenes.SKINS)
@pytest.mark.parametrize("camera", [{}, {"smear_px": 9}])
def test_fingertip_is_placed_within_a_pixel(skin, camera):
    assert miss_px(find_finger(shot(scenes.finger_card(skin), 18, 20, **camera))) < 1


def test_a_red_thing_on_wood_is_no_finger_but_a_finger_before_wood_is():
    image = wall(scenes.SKINS[2])
    cv2.circle(image, (550, 180), 25, (40, 30, 200), -1)
    assert find_finger(image) is None
    assert miss_px(find_finger(scenes.paste(image, scenes.finger_card(), X, Y, 15))) < 1


def test_two_red_fingertips_or_half_of_one_give_nothing():
    card = scenes.finger_card()
    assert find_finger(scenes.paste(shot(card, 15), card, 500, 100, 15)) is None
    assert find_finger(scenes.paste(wall(), card, 6, Y, 15)) is None


def test_the_printed_marker_is_detected_at_its_size_and_never_overwritten(tmp_path):
    command = [Path(sys.executable).with_name("gazed"), "marker", "--diameter-mm", "40", "m.png"]
    subprocess.run(command, cwd=tmp_path, check=True)
    image = cv2.imread(str(tmp_path / "m.png"))
    spot, middle = find_marker(image), (len(image) - 1) / 2
    assert miss_px(spot, middle, middle) < 1
    assert 2 * spot.radius * 25.4 / 300 == pytest.approx(40, rel=0.01)
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode and "exists already" in again.stderr
