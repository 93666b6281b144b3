"""From one eye's calibration points to a formula: a sound start, then only clear improvements."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from gazed.angles import Floats, error_deg
from gazed.mapping.model import Points
from gazed.mapping.polynomial import QUADRATIC
from gazed.mapping.symbolic.evolution import cost, generations, until
from gazed.mapping.symbolic.eyeball import eyeball_steps
from gazed.mapping.symbolic.formula import Formula
from gazed.mapping.symbolic.regression import Domain, Regression, Terms
from gazed.mapping.symbolic.tree import Tree, evaluate, node, product, subtrees

_BEND = 0.06
_MARGIN = 0.25  # of the calibrated range, on each side; beyond it only the linear terms go on
_MAX_PHASE = 8.0
_MOVING_WEIGHT = 0.2  # a pursuit point is 0.1 s, and the eye's error lasts about half a second
_MIN_GROUPS = 7
_MIN_GAIN = 0.05
_MIN_T = 2.0
_START_T = 1.0
DEG=(3,5)
FORCE=None

class Form:
    """The steps of a formula and a regression for each axis, to which terms can be offered."""

    def __init__(self, points: Points, eyeball: bool) -> None:
        weight = np.where(points.moving, _MOVING_WEIGHT, 1.0)
        inputs = {"u": points.eye[:, 0], "v": points.eye[:, 1]}
        steps = eyeball and eyeball_steps(points.eye, points.target, weight, points.screen)
        self.eyeball = bool(steps)
        self._steps = list(steps or ())
        for name, tree in self._steps:
            inputs[name] = evaluate(tree, inputs)
        linear = ("a", "b") if steps else ("u", "v")

        ranges, probes = {}, {}
        lattice = np.meshgrid(*[np.linspace(-0.05, 1.05, 9)] * 2)
        for name, clipped, spots in zip(linear, "pq", lattice, strict=True):
            low, span = float(inputs[name].min()), float(np.ptp(inputs[name])) or 1.0
            limits = low - _MARGIN * span, low + (1 + _MARGIN) * span
            self._steps.append((clipped, node("clip", name, *limits)))
            inputs[clipped] = inputs[name]
            ranges[name] = ranges[clipped] = limits
            probes[name] = probes[clipped] = low + span * spots.ravel()
        domain = Domain(ranges, probes, (1.0, *linear), ("p", "q"), _BEND, _MAX_PHASE)
        self.axes = [Regression(inputs, y, points.group, weight, domain) for y in points.target.T]

    def formula(self, terms: list[Terms]) -> Formula:
        x, y = (
            axis.settle(tuple(filter(axis.allows, chosen)))
            for axis, chosen in zip(self.axes, terms, strict=True)
        )
        unused = {"p", "q"} - {leaf for _, term in x + y for leaf in subtrees(term)}
        return Formula(tuple(step for step in self._steps if step[0] not in unused), x, y)


def condensed(points: Points) -> Points:
    from dataclasses import replace
    keep = points.moving.copy(); eye = points.eye.copy()
    for g in np.unique(points.group[~points.moving]):
        rows = np.flatnonzero(points.group == g)
        eye[rows[0]] = np.median(points.eye[rows], axis=0); keep[rows[0]] = True
    return replace(points, eye=eye)[keep]


def clearly_less(errors: Floats, than: Floats, min_t: float = _MIN_T) -> bool:
    """Whether errors on held-out groups fell by a useful amount that noise does not explain."""
    gain = than - errors
    if len(gain) < _MIN_GROUPS or gain.mean() < _MIN_GAIN * than.mean():
        return False
    return bool(gain.mean() * np.sqrt(len(gain)) > min_t * gain.std(ddof=1))


def start(points: Points) -> Formula:
    """The eyeball's formula, or a shrunk polynomial where that predicts held-out groups better."""
    points = condensed(points)
    degree = DEG[int(points.moving.any())]
    monomials: list[Tree] = [
        product(*factors)
        for order in range(2, degree + 1)
        for factors in combinations_with_replacement("pq", order)
    ]
    form = Form(points, eyeball=False)
    polynomial = form.formula([tuple(monomials)] * 2)
    if FORCE=='poly': return polynomial
    ball = Form(points, eyeball=True)
    if not ball.eyeball:
        return polynomial
    eyeball = ball.formula([(), ()])
    if FORCE=='ball': return eyeball
    a = sum(axis.held_out(tuple(monomials)) for axis in form.axes)
    b = sum(axis.held_out(()) for axis in ball.axes)
    return polynomial if clearly_less(a, b, _START_T) else eyeball


def _parts(formula: Formula, points: Points) -> tuple[Form, list[Terms]]:
    form = Form(condensed(points), eyeball="s" in dict(formula.steps))
    return form, [tuple(term for _, term in axis[3:]) for axis in (formula.x, formula.y)]


def refit(formula: Formula, points: Points) -> Formula:
    """The same terms, with their weights solved for other points."""
    form, terms = _parts(formula, points)
    return form.formula(terms)


def search(formula: Formula, points: Points) -> Iterator[Formula]:
    """The best formula so far, after each generation of one axis; the same object until beaten."""
    form, held = _parts(formula, points)
    runs = [generations(axis, terms, points.seed) for axis, terms in zip(form.axes, held, strict=True)]
    while True:
        for number, (axis, run) in enumerate(zip(form.axes, runs, strict=True)):
            rival = next(run)
            if cost(axis, rival) < cost(axis, held[number]) - NATS and clearly_less(axis.held_out(rival), axis.held_out(held[number]), _MIN_T):
                held[number] = rival
                formula = form.formula(held)
            yield formula
NATS=3

def fit(points: Points) -> Formula:
    budget = until(points.seconds)
    formula = start(points)
    for _, formula in zip(budget, search(formula, points), strict=False):
        pass
    return formula


def determined(points: Points) -> bool:
    return not points.moving.all() or QUADRATIC.determined(points)
