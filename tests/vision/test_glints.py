from dataclasses import replace

import cv2
import numpy as np
import pytest

from gazed import PupilDetector, calibrate
from gazed.geometry.angles import error_deg
from gazed.samples import GLINTS_PER_EYE, packed_glints
from simulation.drawn_eye import DrawnEye
from simulation.lit_eye import SCREEN, LitEye
from simulation.rig import GRID


@pytest.mark.parametrize("zoom", [0.6, 1, 3])
def test_reflections_are_found_to_a_fraction_of_a_pixel(zoom):
    eye, detect, misses = LitEye(), PupilDetector(), []
    for x, y in np.random.default_rng(0).uniform(0.3, 0.7, (8, 2)):
        gray, corner = eye.draw(x, y)
        detect(gray := cv2.resize(gray, None, fx=zoom, fy=zoom))
        found = (np.array(detect.glints(gray)) + 0.5 + 0.5j) / zoom - 0.5 - 0.5j + corner
        misses += [abs(found - spot).min() for spot in eye.points(x, y)[1]]
    assert np.median(misses) < 0.15 and max(misses) < 0.6


@pytest.mark.parametrize("eye", [DrawnEye(), DrawnEye(x=12, y=14), DrawnEye(glint=0.5).closed()])
def test_an_eye_without_lamps_or_pupil_has_none(eye):
    detect = PupilDetector()
    detect(gray := eye.draw())
    assert detect.glints(gray) == []


def test_a_lamp_that_goes_is_missed_at_once_and_one_that_comes_is_soon_found():
    detect, counts = PupilDetector(), []
    for glint in [0.4j] * 2 + [None] * 9 + [0.4j] * 12:
        detect(gray := DrawnEye(glint=glint).draw())
        counts.append(len(detect.glints(gray)))
    assert counts[:11] == [1, 1] + [0] * 9 and counts[-1] == 1


def test_reflections_are_followed_through_a_smooth_movement():
    eye, detect = DrawnEye(), PupilDetector()
    for step in range(12):
        eye = replace(eye, x=80 + 3 * step, glint=0.6 - 0.1 * step + 0.3j)
        detect(gray := eye.draw(step))
        spot = complex(eye.x, eye.y) + 15 * eye.glint
        assert detect.glints(gray)[0] == pytest.approx(spot, abs=0.25)


def test_of_too_many_spots_the_nearest_are_kept():
    gray, detect = DrawnEye(96, 96, 36, 36, iris_ratio=4, lid=4).draw(), PupilDetector()
    spots = 96 + 96j + np.linspace(26, 50, 12) * np.exp(2.4j * np.arange(12))
    for spot in spots:
        cv2.circle(gray, (round(spot.real), round(spot.imag)), 2, 255, -1)
    detect(gray)
    assert detect.glints(gray) == pytest.approx(spots[:GLINTS_PER_EYE].tolist(), abs=0.9)


def test_gaze_from_images_holds_while_the_head_moves_and_lamps_go():
    eye, detect, random = (
        LitEye(look_alikes=(-45 + 25j,)),
        PupilDetector(),
        np.random.default_rng(1),
    )

    def seen(x, y):
        gray, corner = eye.draw(x, y)
        pupil = detect(gray)
        spots = packed_glints([spot + corner for spot in detect.glints(gray)])
        return (pupil.x + corner.real, pupil.y + corner.imag), spots

    pupils, glints = zip(*(seen(*at) for at in GRID), strict=True)
    fitted = calibrate(2.0 * np.arange(9), pupils, GRID, glints=glints, screen=SCREEN)
    rows = []
    for target in (targets := random.uniform(0.1, 0.9, (20, 2))):
        eye.head, eye.dark = random.uniform(-1, 1, 3) * (80, 50, 80), (random.integers(6),)
        rows.append(seen(*target))
    pupils, glints = zip(*rows, strict=True)
    errors = error_deg(SCREEN, fitted.predict(pupils, glints=glints), targets)
    assert np.nanmedian(errors) < 1.2 and np.nanmax(errors) < 3 and np.isnan(errors).sum() <= 2
