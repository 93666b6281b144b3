import pytest

from gazed.calibration.layouts import layout
from gazed.calibration.study import Score, Summary, choose_layouts


def test_a_study_tries_the_named_layouts_and_no_layout_twice():
    targets = tuple(sorted(layout(13)))
    layouts = choose_layouts(targets, [5, 12, 20], 15, seed=0)
    assert [len(each) for each in dict.fromkeys(layouts)] == [5] * 15 + [12] * 13 + [13]
    assert tuple(sorted(layout(5, "edges"))) in layouts


def test_rejected_models_leave_the_mean_but_not_the_median():
    figures = [(1, 0.9, 0.9), (3, 0.5, 0.5), (20, 0.9, -1), (None, None, None)]
    summary = Summary.of([Score("a", "linear", (), *each) for each in figures])
    assert summary == Summary(2, pytest.approx(2**0.5), 11.5, 0.5)
