import math

import msgspec
import numpy as np
import pytest

from gazed.calibration.validation import judged, validate
from gazed.cli.describe import describe_validation
from gazed.geometry.screen import Screen
from gazed.mapping.mapper import EyeMap, Mapper
from gazed.mapping.polynomial import Polynomial
from gazed.mapping.rows import Rows
from gazed.protocol.results import Measurement, as_body

SCREEN = Screen((400, 200), (2000, 1000), 500)
SAME = EyeMap(Polynomial((0, 1, 0, *[0] * 7), (0, 0, 1, *[0] * 7)), (0, 0), (1, 1))
ONE_EYE = Mapper("linear", (SAME,), ((1, 1),), (0, 0, 1, 1))
TWO_EYES = Mapper("linear", (SAME, SAME), ((0.5, 0.5),) * 2, (0, 0, 1, 1))
TARGETS = [(0.5, 0.5), (0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]


def right_of_centre(degrees):
    return 0.5 + math.tan(math.radians(degrees)) * 500 / 400


def perfect(targets=TARGETS):
    target = np.repeat(targets, 100, axis=0)
    t = np.concatenate([2 * n + np.arange(100) / 100 for n in range(len(targets))])
    return t, target.copy(), target


def measure(t, eye, target, mapper=ONE_EYE):
    figures = validate(mapper, Rows.of(t, eye, target), SCREEN)
    assert msgspec.convert(as_body(figures), Measurement) == figures  # So none is NaN.
    assert "overall" in describe_validation(judged(figures, 5))
    return figures


def test_figures_follow_their_formulas():
    t, eye, target = perfect([(0.5, 0.5)])
    eye[::2, 0], eye[1::2, 0] = right_of_centre(-1), right_of_centre(5)
    figures = measure(t, eye, target)
    expected = {"accuracy_deg": 2, "e_deg": 3, "precision_sd_deg": 3, "precision_rms_deg": 6}
    assert {key: getattr(figures, key) for key in expected} == pytest.approx(expected)
    assert figures.targets[0].gaze_x == pytest.approx(right_of_centre(2))
    assert figures.r2 == (None, None)


def test_a_large_error_counts_in_full_and_its_target_is_named():
    t, eye, target = perfect()
    eye[:100, 0] = right_of_centre(30)
    figures = measure(t, eye, target)
    assert (figures.accuracy_deg, figures.e_deg) == pytest.approx((6, 6))
    assert figures.r2 == pytest.approx([1 - (right_of_centre(30) - 0.5) ** 2 / 0.64, 1])
    assert [at.redo for at in figures.targets] == [True, False, False, False, False]


def test_false_samples_count_in_accuracy_but_not_in_the_median_offset():
    t, eye, target = perfect([(0.5, 0.5)])
    eye[:10, 0] = right_of_centre(40)
    figures = measure(t, eye, target)
    assert (figures.accuracy_deg, figures.median_offset_deg) == pytest.approx((4, 0))


@pytest.mark.parametrize("arrived", [True, False], ids=["marked lost", "never arrived"])
def test_lost_samples_are_counted_and_make_no_step(arrived):
    t, eye, target = perfect([(0.5, 0.5)])
    eye[40:70], eye[70:, 0] = np.nan, 0.6
    rows = np.isfinite(eye[:, 0]) | arrived
    figures = measure(t[rows], eye[rows], target[rows])
    assert figures.data_loss == pytest.approx(0.3, abs=0.02)
    assert figures.precision_rms_deg == 0


def test_each_eye_has_its_own_figures():
    t, eye, target = perfect([(0.5, 0.5)])
    both = np.c_[eye, eye]
    both[:, 2], both[:25, :2] = right_of_centre(2), np.nan
    figures = measure(t, both, target, TWO_EYES)
    assert [each.accuracy_deg for each in figures.eyes] == pytest.approx([0, 2])
    assert [each.data_loss for each in (*figures.eyes, figures)] == [0.25, 0, 0]


@pytest.mark.parametrize(("rows", "loss"), [(500, 1), (1, 1), (0, None)])
def test_without_data_there_are_no_figures(rows, loss):
    t, eye, target = (column[:rows] for column in perfect())
    figures = measure(t, eye * np.nan, target)
    assert (figures.accuracy_deg, figures.e_deg, figures.data_loss) == (None, None, loss)
    assert all(at.redo for at in figures.targets)
