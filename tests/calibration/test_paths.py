import numpy as np
import pytest

from gazed.calibration.paths import DEFAULT_PATH, MARGIN, PATHS, path
from gazed.calibration.pursuit.coverage import coverage, determined_degree
from gazed.errors import GazedError


def steps(name, aspect=1.6):
    return np.hypot(*(np.diff(path(name, 20, 60, aspect), axis=0) * (aspect, 1)).T)


@pytest.mark.parametrize("name", PATHS)
@pytest.mark.parametrize("aspect", [0.6, 1.0, 2.4])
def test_a_path_stays_on_the_screen_and_never_jumps(name, aspect):
    positions = path(name, 20, 60, aspect)
    assert positions.shape == (1200, 2)
    assert abs(positions - 0.5).max() <= 0.5 - MARGIN + 1e-9
    assert steps(name, aspect).max() < 2 * steps(name, aspect).mean()


@pytest.mark.parametrize("name", ["circle", "spiral"])
def test_speed_is_constant_on_a_wide_screen(name):
    assert steps(name) == pytest.approx(steps(name).mean(), rel=0.01)


def test_the_rectangle_slows_at_its_corners():
    at_corner = (abs(path("rectangle", 20, 60, 1.6)[1:] - 0.5) > 0.42).all(axis=1)
    assert steps("rectangle")[at_corner].max() < 0.4 * steps("rectangle").mean()


def test_only_the_circle_leaves_a_quadratic_undetermined():
    degrees = {name: determined_degree(path(name, 20, 10, 1.6)) for name in PATHS}
    assert degrees == dict.fromkeys(PATHS, 3) | {"circle": 1}


def test_a_circle_drawn_by_hand_is_still_a_circle():
    angle = np.linspace(0, 4 * np.pi, 200)
    radius = 0.3 + 0.01 * np.sin(3.3 * angle)
    assert determined_degree(0.5 + (radius * [np.cos(angle), np.sin(angle)]).T) == 1


def test_coverage_is_the_area_of_the_hull():
    assert coverage(path("circle", 20, 10, 1)) == pytest.approx(np.pi * 0.43**2, abs=0.02)
    assert coverage(path(DEFAULT_PATH, 20, 10, 1.6)) > 0.68


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("spirl", 20, 60, 1.6), "Did you mean 'spiral'"),
        (("circle", -20, -60, 1.6), "cannot be drawn"),
        (("circle", 1e9, 60, 1.6), "cannot be drawn"),
        (("circle", np.nan, 60, 1.6), "cannot be drawn"),
        (("circle", 20, 60, 0), "aspect"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(GazedError, match=message):
        path(*arguments)
