import numpy as np
import pytest

from gazed.calibration.fit import calibrate
from gazed.calibration.layouts import FAMILIES, SIZES, layout
from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.profiles import load_profile, profile_names


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", SIZES)
def test_a_layout_spans_the_screen_and_passes_the_gate(size, family):
    points = layout(size, family)
    assert len(points) == size
    assert np.ptp(points, axis=0) == pytest.approx([0.9, 0.9])
    target = np.repeat(points, 30, axis=0)
    eye = target + np.random.default_rng(0).normal(0, 0.003, target.shape)
    t, screen = np.arange(len(eye)) / 30, Screen((370, 295), (1280, 1024), 500)
    for mapper in ("auto", "linear" if size == 5 else "quadratic-paper"):
        assert calibrate(t, eye, target, screen=screen, mapper=mapper).reasons == []


def test_every_profile_names_a_family():
    assert {load_profile(name).get("layouts", "corners") for name in profile_names()} == {*FAMILIES}


@pytest.mark.parametrize(("asked", "help"), [((8,), "5, 7, 9"), ((9, "edge"), "mean 'edges'")])
def test_an_unknown_layout_is_refused(asked, help):
    with pytest.raises(GazedError, match=help):
        layout(*asked)
