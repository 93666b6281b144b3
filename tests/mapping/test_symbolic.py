import copy
import json
import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from gazed.calibration.data import gather
from gazed.calibration.fit import calibrate
from gazed.errors import GazedError
from gazed.mapping.mapper import Mapper
from gazed.mapping.model import Points
from gazed.mapping.symbolic import Formula, fitting
from gazed.mapping.symbolic.evolution import OPERATORS, generations
from gazed.mapping.symbolic.regression import Domain, Regression
from gazed.mapping.symbolic.tree import ARITY, bounds, evaluate, node, show, weighted_sum
from simulation.pursuers import SCREEN, TRACKERS, session

BETWEEN = np.linspace(0, 100, 500)


def cubic(x):
    return x**3 + 8 * x**2 + 10 * x - 427


def recovers(x, y, truth, operators=OPERATORS):
    """Whether a search from a straight line comes within 0.01 of the truth between the points."""
    domain = Domain({"x": (0, 100)}, {"x": BETWEEN}, linear=(1.0, "x"), variables=("x",))
    problem = Regression({"x": x}, y, np.arange(len(x)), np.ones(len(x)), domain)
    found = (
        evaluate(weighted_sum(copy.copy(problem).settle(terms)), {"x": BETWEEN})
        for terms in islice(generations(problem, (), 0, operators), 300)
    )
    return any(abs(values - truth(BETWEEN)).mean() < 0.01 for values in found)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("corrupted", [0, 6])
def test_the_papers_cubic_is_recovered(seed, corrupted):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, 30)
    y = cubic(x)
    y[:corrupted] *= rng.uniform(0.3, 1.7, corrupted)
    assert recovers(x, y, cubic)


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_sine_is_recovered_without_sin(seed):
    x = np.random.default_rng(seed).uniform(0, 100, 30)
    operators = [op for op in OPERATORS if op != "sin"]
    assert recovers(x, np.sin(x) + 8, lambda x: np.sin(x) + 8, operators)


def random_tree(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["u", "v", rng.uniform(-5, 5)])
    op = rng.choice(list(ARITY))
    return node(op, *(random_tree(rng, depth - 1) for _ in range(ARITY[op])))


def test_bounds_hold_for_random_trees():
    rng, values = random.Random(0), np.random.default_rng(0).uniform(-2, 3, (2, 500))
    proved = 0
    for tree in (random_tree(rng, 4) for _ in range(2000)):
        try:
            low, high = bounds(tree, {"u": (-2, 3), "v": (-2, 3)})
        except ValueError:
            continue
        proved += 1
        found = evaluate(tree, dict(zip("uv", values, strict=True)))
        assert low - 1e-9 <= np.min(found) <= np.max(found) <= high + 1e-9, show(tree)
    assert proved > 500


def test_a_formula_is_printed_as_people_write_it():
    inner = node("/", node("-", "u", -2.5), node("*", 3.0, node("exp", node("sin", "v"))))
    formula = Formula((), ((0.5, 1.0), (-0.25, "u")), ((0.123456, inner),))
    assert formula.formula() == "x = 0.5 - 0.25*u; y = 0.12346*(u + 2.5)/(3*exp(sin(v)))"


@pytest.fixture(scope="module")
def points():
    return gather(*session(4, "irregular").samples, screen=SCREEN, seconds=600).eyes[0].points


def test_a_search_improves_and_repeats_from_its_seed(points):
    def found(seed):
        return fitting.fit(replace(points, seed=seed), generations=25)

    # Which seeds are lucky depends on the last bits of the linear algebra.
    seed, better = next((n, f) for n in range(8) if (f := found(n)) != fitting.start(points))
    assert found(seed) == better != found(seed + 1)


def test_a_search_ends_on_time_or_on_error(points):
    assert fitting.fit(replace(points, seconds=0)) == fitting.start(points)
    assert fitting.fit(points, error=0.1) == fitting.start(points)


@pytest.mark.parametrize("tracker", TRACKERS)
def test_it_beats_the_quadratic_and_is_finite_everywhere(tracker):
    one = session(0, tracker)
    quadratic, symbolic = (
        calibrate(*one.samples, screen=SCREEN, mapper=name, seconds=0)
        for name in ("quadratic", "symbolic")
    )
    assert one.error_deg(symbolic.predict) < 0.7 * one.error_deg(quadratic.predict)

    mapper = Mapper.from_dict(json.loads(json.dumps(symbolic.mapper.to_dict())))
    assert mapper == symbolic.mapper
    eye = mapper.eyes[0]
    wild = eye.centre + eye.scale * np.random.default_rng(0).standard_cauchy((2000, 2))
    wild = np.vstack([wild, [[1e300, -1e300]]])
    assert np.isfinite(mapper.predict(wild)).all()
    assert [eye.point(*row) for row in wild.tolist()] == pytest.approx(mapper.predict(wild))


@pytest.mark.parametrize("tracker", TRACKERS)
def test_an_eye_far_off_the_screen_is_not_mapped_onto_it(tracker):
    mapper = calibrate(
        *session(1, tracker).samples, screen=SCREEN, mapper="symbolic", seconds=0
    ).mapper
    around = np.exp(2j * np.pi * np.arange(72) / 72) * np.array([[5], [10], [50], [900]])
    gaze = mapper.eyes[0].model.predict(np.column_stack([around.real.ravel(), around.imag.ravel()]))
    assert abs(gaze - 0.5).max(axis=1).min() > 0.5


@pytest.mark.parametrize("targets", [1, 3, 12, 60])
@pytest.mark.parametrize("signal", ["constant", "stuck", "collinear", "noise", "exact"])
def test_degenerate_points_still_give_a_finite_formula(targets, signal):
    rng = np.random.default_rng(0)
    target = rng.random((targets, 2))
    eye = {
        "constant": 0 * target,
        "stuck": 0 * target + 1000,
        "collinear": target[:, [0, 0]],
        "noise": rng.normal(size=target.shape),
        "exact": 3 * target - 1.5,
    }[signal]
    group = np.arange(targets)
    points = Points(1.0 * group, eye, target, group, np.zeros(targets, bool), SCREEN, seconds=600)
    assert np.isfinite(fitting.fit(points, generations=2).predict(eye)).all()


def operation(op, *args):
    return {"op": op, "args": list(args)}


def nested(depth):
    tree = "u"
    for _ in range(depth):
        tree = operation("sin", tree)
    return tree


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (operation("/", 1.0, "u"), "'/' is not safe"),
        (operation("log", "u"), "'log' is not safe"),
        (operation("exp", "u"), "'exp' is not safe"),
        (operation("*", 1e29, "u"), "overflow"),
        (operation("open", "u"), "no operator"),
        (operation("sin", "u", "v"), "no operator"),
        ("print('u')", "does not define"),
        (float("nan"), "not finite"),
        (nested(100), "deep"),
        (nested(5000), "damaged"),
    ],
)
def test_an_unsafe_stored_formula_is_refused(term, cause):
    model = {"steps": [], "x": [[1.0, term]], "y": [[1.0, "v"]]}
    eye = {"model": model, "centre": [0, 0], "scale": [1, 1]}
    stored = {"kind": "symbolic", "eyes": [eye], "weights": [[1, 1]], "area": [0, 0, 1, 1]}
    with pytest.raises(GazedError, match=cause):
        Mapper.from_dict(stored)
    model["x"] = [[1.0, "u"]]
    assert Mapper.from_dict(stored).eyes[0].point(0.25, 0.5) == (0.25, 0.5)


def test_the_size_of_a_formula_is_limited():
    tree = "u"
    for _ in range(9):
        tree = node("+", tree, tree)
    with pytest.raises(ValueError, match="at most 800 nodes"):
        Formula((), ((1.0, tree),), ((1.0, "v"),))
