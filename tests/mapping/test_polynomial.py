import numpy as np
import pytest

from gazed import calibrate
from simulation.sessions import SCREEN, UNSEEN, curved, fixate, grid

# The exponents of (u, v) in the papers' equations: one list for both axes, or one for each.
LINEAR = ["00", "10", "01"]
EQUATIONS = {
    "linear": [LINEAR] * 2,
    "quadratic-paper": [[*LINEAR, "20", "02"]] * 2,
    "quadratic": [[*LINEAR, "20", "02", "11"]] * 2,
    "cubic": [[*LINEAR, "20", "02", "11", "30", "03", "21", "12"]] * 2,
    "cerrolaza": [[*LINEAR, "20"], ["00", "01", "20", "11", "21"]],
    "blignaut": [["00", "10", "30", "02", "11"], [*LINEAR, "20", "02", "11", "21"]],
}


@pytest.mark.parametrize("kind", EQUATIONS)
def test_each_is_plain_least_squares_on_the_papers_terms(kind):
    t, eye, target = fixate(grid(5, 4), miss_deg=1)
    calibration = calibrate(t, eye, target, screen=SCREEN, mapper=kind)
    mapped = calibration.mapper.eyes[0]

    def design(signal, powers):
        u, v = ((signal - mapped.centre) / mapped.scale).T
        return np.column_stack([u ** int(i) * v ** int(j) for i, j in powers])

    for axis, powers in enumerate(EQUATIONS[kind]):
        weights = np.linalg.lstsq(design(eye, powers), target[:, axis], rcond=None)[0]
        expected = design(curved(UNSEEN), powers) @ weights
        assert calibration.predict(curved(UNSEEN))[:, axis] == pytest.approx(expected)
    assert calibration.accepted


def test_the_formula_names_only_the_terms_in_use():
    samples = fixate(grid(3, 3), lambda gaze: gaze, miss_deg=0)
    formula = calibrate(*samples, screen=SCREEN, mapper="linear").mapper.formula
    assert formula.startswith("x = 0.5")
    assert "0.326" in formula
    assert "^" not in formula
