"""From one eye's calibration points to a formula: a sound start, then only clear improvements."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement, islice

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import median
from gazed.mapping.model import Points
from gazed.mapping.polynomial import QUADRATIC
from gazed.mapping.symbolic.evolution import MIN_GROUPS, Engine, champions, clearly_less
from gazed.mapping.symbolic.evolution import generations as evolve
from gazed.mapping.symbolic.eyeball import eyeball_steps
from gazed.mapping.symbolic.formula import Formula
from gazed.mapping.symbolic.regression import Domain, Regression, Terms
from gazed.mapping.symbolic.tree import evaluate, node, product, subtrees

GENERATIONS_PER_S = 100
"""About what one core manages. Counting them, and not the time, makes a search repeatable."""
_BEND = 0.15
_MARGIN = 0.25  # of the calibrated range, on each side; beyond it only the linear terms go on
_MAX_PHASE = 16.0
_BETWEEN_POINTS, _BETWEEN_FACTOR = 1000, 3.0
_MOVING_WEIGHT = 0.2  # a pursuit point is 0.1 s, and the eye's error lasts about half a second
_POINTS_TO_BEND = 13
_START_Z = 0.5  # a start is one of only four, so a slight lead will do


class _Form:
    """The steps of a formula and a regression for each axis, to which terms can be offered."""

    def __init__(self, points: Points, eyeball: bool) -> None:
        weight = np.where(points.moving, _MOVING_WEIGHT, 1.0)
        steps = eyeball_steps(points.eye, points.target, weight, points.screen) if eyeball else ()
        self._steps = list(steps)
        linear = "ab" if steps else "uv"
        inputs = {"u": points.eye[:, 0], "v": points.eye[:, 1]}
        for name, tree in steps:
            inputs[name] = evaluate(tree, inputs)

        ranges, probes = {}, {}
        lattice = np.meshgrid(*[np.linspace(-0.05, 1.05, 9)] * 2)
        for name, clipped, spots in zip(linear, "pq", lattice, strict=True):
            low = float(inputs[name].min())
            span = max(float(np.ptp(inputs[name])), 0.01)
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
        return Formula(
            tuple((name, tree) for name, tree in self._steps if name not in unused), x, y
        )


def _condensed(points: Points) -> Points:
    """The path, and the median of each target's samples, which are near copies."""
    keep, eye = points.moving.copy(), points.eye.copy()
    for group in np.unique(points.group[~points.moving]):
        rows = np.flatnonzero(points.group == group)
        keep[rows[0]] = True
        eye[rows[0]] = median(points.eye[rows])
    return replace(points, eye=eye)[keep]


def _polynomial(degree: int) -> Terms:
    orders = range(2, degree + 1)
    return tuple(
        product(*f) for order in orders for f in combinations_with_replacement("pq", order)
    )


def start(points: Points) -> Formula:
    """The eyeball, the eyeball with a cubic, a quadratic or a quartic: the first not beaten."""
    points = _condensed(points)
    eyeball, plain = _Form(points, eyeball=True), _Form(points, eyeball=False)

    def tried(form: _Form, terms: Terms) -> tuple[Formula, Floats]:
        return form.formula([terms, terms]), np.hypot(*(axis.held_out(terms) for axis in form.axes))

    best, least = tried(eyeball, ())
    if _is_searchable(points):
        # The eyeball has seen the held-out points too. With few, that alone makes its cubic win.
        bent = [(eyeball, 3)] if len(points) >= _POINTS_TO_BEND else []
        for form, degree in (*bent, (plain, 2), (plain, 4)):
            formula, errors = tried(form, _polynomial(degree))
            if clearly_less(errors, least, _START_Z):
                best, least = formula, errors
    return best


def _is_searchable(points: Points) -> bool:
    return len(np.unique(points.group)) >= MIN_GROUPS


def _parts(formula: Formula, points: Points) -> tuple[_Form, list[Terms]]:
    form = _Form(_condensed(points), eyeball="s" in dict(formula.steps))
    return form, [tuple(term for _, term in axis[3:]) for axis in (formula.x, formula.y)]


def refit(formula: Formula, points: Points) -> Formula:
    """The same terms, with their weights solved for other points."""
    form, terms = _parts(formula, points)
    return form.formula(terms)


def search(formula: Formula, points: Points, engine: Engine = evolve) -> Iterator[Formula]:
    """The best formula so far, after each generation. It is the same object until it is beaten.

    The sequence depends only on the points and their seed. It is empty if there are too few groups
    to tell a better formula from a luckier one.
    """
    if not _is_searchable(points):
        return
    form, held = _parts(formula, points)
    runs = [
        champions(axis, terms, engine, points.seed)
        for axis, terms in zip(form.axes, held, strict=True)
    ]
    first, tried = formula, held
    for best in map(list, zip(*runs, strict=False)):
        if best != tried:
            tried = best
            seen = _change_is_seen(form.formula(best), first, points)
            chosen = [new if ok else old for new, old, ok in zip(best, held, seen, strict=True)]
            if chosen != held:
                held, formula = chosen, form.formula(chosen)
        yield formula


def _change_is_seen(rival: Formula, first: Formula, points: Points) -> list[bool]:
    """For each axis, whether the rival differs little more between the points than at them.

    On a grid, a wave whose period is the spacing wins on every held-out target, and is wrong
    everywhere else.
    """
    known = _condensed(points).eye
    rng = np.random.default_rng(points.seed)
    a, b = known[rng.integers(len(known), size=(2, _BETWEEN_POINTS))]
    between = a + rng.random((_BETWEEN_POINTS, 1)) * (b - a)
    at, off = (
        np.abs(rival.predict(eye) - first.predict(eye)).max(axis=0) for eye in (known, between)
    )
    return list(off <= _BETWEEN_FACTOR * at)


def fit(points: Points, *, generations: int | None = None, error: float = 0.0) -> Formula:
    """The best formula after about `points.seconds` of searching, or after fewer `generations`.

    The search also ends once the mean absolute error on the points, in screen fractions, is down to
    `error`. The same points and seed always give the same formula.
    """
    formula, judged = start(points), _condensed(points)
    allowed = points.seconds * GENERATIONS_PER_S
    if allowed < (math.inf if generations is None else generations):
        generations = max(0, math.ceil(allowed))
    better = islice(search(formula, points), generations)
    while np.abs(formula.predict(judged.eye) - judged.target).mean() > error:
        if (found := next(better, None)) is None:
            break
        formula = found
    return formula


def determined(points: Points) -> bool:
    """Whether the points suffice. Any fixations do, but a circle says nothing about its inside."""
    return not points.moving.all() or QUADRATIC.determined is None or QUADRATIC.determined(points)
