import numpy as np
import pytest

from gazed.errors import GazedError
from gazed.geometry.angles import to_deg
from gazed.geometry.lens import Lens

GEOMETRY = (1280, 720), (830.0, 800.0), (660.0, 373.0)
WIDE = Lens(*GEOMETRY, (-0.44, 0.19, -0.001, 0.002, -0.04))
FISHEYE = Lens(*GEOMETRY, (-0.18, 0.12, -0.05, 0.01), fisheye=True)


@pytest.mark.parametrize("lens", [Lens(*GEOMETRY), WIDE, FISHEYE])
def test_a_direction_is_found_again_from_its_pixel(lens):
    directions = np.random.default_rng(0).uniform((-0.9, -0.5), (0.9, 0.5), (200, 2))
    pixels = lens.pixels(directions)
    assert lens.directions(pixels) == pytest.approx(directions, abs=1e-5)
    degrees = to_deg(lens.screen(), lens.fractions(pixels))
    assert degrees == pytest.approx(np.degrees(np.arctan(directions)), abs=1e-3)
    assert lens.directions([]).shape == (0, 2)


def test_a_fisheye_spaces_angles_evenly():
    lens = Lens(*GEOMETRY, (0, 0, 0, 0), fisheye=True)
    assert lens.directions([[660 + 830 * 0.7, 373]])[0] == pytest.approx([np.tan(0.7), 0])


@pytest.mark.parametrize("fisheye", [False, True])
def test_whole_coefficients_are_the_same_as_floats(fisheye):
    whole, floats = (Lens(*GEOMETRY, (one, 0, 0, 0), fisheye) for one in (1, 1.0))
    assert whole.directions([[900, 500]]) == pytest.approx(floats.directions([[900, 500]]))
    assert whole.pixels([[0.3, 0.2]]) == pytest.approx(floats.pixels([[0.3, 0.2]]))


def test_a_pixel_that_the_model_does_not_reach_has_no_direction():
    assert np.isnan(WIDE.directions([[0, 0], [np.nan, 5]])).all()


def test_a_lens_is_read_from_a_matrix_and_checked():
    matrix = [[830, 0, 660], [0, 800, 373], [0, 0, 1]]
    assert Lens.of_matrix((1280, 720), matrix, [WIDE.distortion], False) == WIDE
    with pytest.raises(GazedError, match="4 coefficients"):
        Lens.of_matrix((1280, 720), matrix, WIDE.distortion, True)
