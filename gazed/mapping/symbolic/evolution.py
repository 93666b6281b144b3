"""Genetic programming over sums of terms, and the test that tells better from luckier.

The best of thousands of formulas beats its start on any data that steered the search, even if that
data was cross-validated. So every third group is sealed: the search never sees it, and a rival has
to win there.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from gazed.geometry.angles import Floats
from gazed.mapping.symbolic.regression import Regression, Terms
from gazed.mapping.symbolic.tree import ARITY, Node, Tree, bare, grafted, node, size, subtrees

Engine: TypeAlias = Callable[[Regression, Terms, int], Iterator[Terms]]

OPERATORS = ("+", "-", "*", "/", "sin", "cos", "log", "exp")
MAX_TERMS = 18
MAX_TERM_NODES = 13

_POPULATION = 24
_SURVIVORS = 4
_TOURNAMENT = 3
_CROSSOVER_SHARE = 0.25
_MUTATIONS = {"add": 3, "swap": 2, "drop": 2, "extend": 1, "alter": 3, "tune": 2}  # their odds
_DEPTHS = (1, 1, 2, 3)
_PATIENCE = 8  # generations without progress, after which the population starts afresh
_NATS_PER_NEW_NODE = 0.4
_NATS_PER_DROPPED_TERM = 0.7

MIN_GROUPS = 9

_SEALED = slice(1, None, 3)
_MIN_GAIN = 0.05
_RIVAL_Z = 1.65
_RIVAL_NATS = 8.0


def cost(regression: Regression, terms: Terms, start: Terms) -> float:
    """The held-out mean absolute error as a negative log likelihood, plus a charge for size.

    Each new node is a choice that could have been made to suit the noise. So is dropping a term of
    the start, which costs little to keep, since its weight is shrunk.
    """
    charge = _NATS_PER_NEW_NODE * sum(size(term) for term in terms if term not in start)
    charge += _NATS_PER_DROPPED_TERM * sum(term not in terms for term in start)
    return regression.observations * math.log(regression.error(terms)) + charge


def generations(
    regression: Regression, start: Terms, seed: int, operators: Sequence[str] = OPERATORS
) -> Iterator[Terms]:
    """The fittest terms of each generation, without end. A seed gives the same sequence."""
    breeder = _Breeder(regression, random.Random(seed), operators)
    while True:
        ranked = [start]
        best = None
        stalled = 0
        while stalled < _PATIENCE:
            if ranked[0] != best:
                best = ranked[0]
                regression.settle(best)
                costs = {best: cost(regression, best, start)}
            children = [breeder.child(ranked) for _ in range(_POPULATION - _SURVIVORS)]
            population = dict.fromkeys([*ranked[:_SURVIVORS], *children])
            costs |= {t: cost(regression, t, start) for t in population if t not in costs}
            ranked = sorted(population, key=costs.__getitem__)
            stalled = 0 if costs[ranked[0]] < costs[best] - 0.1 else stalled + 1
            yield ranked[0]


def clearly_less(errors: Floats, than: Floats, z: float) -> bool:
    """Whether errors fell by a useful share, and by a paired t-test as strict as `z` sds."""
    gain = than - errors
    if len(gain) < 3 or gain.mean() < _MIN_GAIN * than.mean() + 1e-6:
        return False
    critical_t = z * (1 + 1.5 / (len(gain) - 1))
    return bool(gain.mean() * math.sqrt(len(gain)) > critical_t * gain.std(ddof=1))


def champions(regression: Regression, start: Terms, engine: Engine, seed: int) -> Iterator[Terms]:
    """After each of the engine's generations, the terms that hold the title."""

    def judged(terms: Terms) -> tuple[float, Floats]:
        regression.settle(terms)
        return cost(regression, terms, start), regression.held_out(terms)[_SEALED]

    held = latest = start
    held_cost, held_errors = judged(held)
    for rival in engine(regression.without(_SEALED), start, seed):
        if rival != latest:
            latest = rival
            rival_cost, errors = judged(rival)
            if rival_cost < held_cost - _RIVAL_NATS and clearly_less(errors, held_errors, _RIVAL_Z):
                held, held_cost, held_errors = rival, rival_cost, errors
        yield held


class _Breeder:
    def __init__(self, regression: Regression, rng: random.Random, operators: Sequence[str]):
        self._regression = regression
        self._rng = rng
        self._operators = operators
        self._variables = regression.domain.variables

    def child(self, ranked: list[Terms]) -> Terms:
        """A varied copy of a fit parent, with only terms that the regression allows."""
        parent = self._select(ranked)
        for _ in range(10):
            if self._rng.random() < _CROSSOVER_SHARE:
                terms = self._crossed(list(parent), self._select(ranked))
            else:
                terms = self._mutated(list(parent))
            terms = list(map(bare, terms))
            new = [term for term in terms if term not in parent]
            if len(terms) <= MAX_TERMS and all(map(self._allows, new)):
                return tuple(dict.fromkeys(terms))
        return parent

    def _allows(self, term: Tree) -> bool:
        return size(term) <= MAX_TERM_NODES and self._regression.allows(term)

    def _select(self, ranked: list[Terms]) -> Terms:
        return ranked[min(self._rng.randrange(len(ranked)) for _ in range(_TOURNAMENT))]

    def _crossed(self, terms: list[Tree], other: Terms) -> list[Tree]:
        """Exchange whole terms, or graft a branch of the other parent into one term."""
        rng = self._rng
        if not terms or not other or rng.random() < 0.5:
            return [term for term in [*terms, *other] if rng.random() < 0.7]
        branch = rng.choice(list(subtrees(rng.choice(other))))
        term = terms.pop(rng.randrange(len(terms)))
        return [*terms, grafted(term, rng.randrange(size(term)), branch)]

    def _mutated(self, terms: list[Tree]) -> list[Tree]:
        rng = self._rng
        [choice] = rng.choices(list(_MUTATIONS), list(_MUTATIONS.values()))
        if choice == "add" or not terms:
            return self._with_tuned(terms, self._grown(rng.choice(_DEPTHS)))
        term = terms.pop(rng.randrange(len(terms)))
        match choice:
            case "swap":
                return self._with_tuned(terms, self._grown(rng.choice(_DEPTHS)))
            case "extend":
                return [*terms, term, node("*", term, self._grown(rng.randint(0, 1)))]
            case "alter":
                at, branch = rng.choice(list(enumerate(subtrees(term))))
                return self._with_tuned(terms, grafted(term, at, self._altered(branch)))
            case "tune":
                return self._with_tuned(terms, term)
        return terms

    def _with_tuned(self, terms: list[Tree], term: Tree) -> list[Tree]:
        if self._allows(term):
            tuned = self._regression.tuned((*terms, term), len(terms))
            term = tuned if self._allows(tuned) else term
        return [*terms, term]

    def _altered(self, branch: Tree) -> Tree:
        """Another operator, a new branch, one of its own branches, or the branch in a function."""
        rng, chance = self._rng, self._rng.random()
        if isinstance(branch, Node) and chance < 0.25:
            alike = [op for op in self._operators if ARITY[op] == len(branch.args)]
            return Node(rng.choice(alike or [branch.op]), branch.args)
        if isinstance(branch, Node) and chance < 0.45:
            return rng.choice(branch.args)
        return self._around(branch, 1) if chance < 0.75 else self._grown(rng.randint(0, 2))

    def _grown(self, depth: int) -> Tree:
        if depth == 0:
            return self._rng.choice(self._variables)
        return self._around(self._grown(depth - 1), depth)

    def _around(self, branch: Tree, depth: int) -> Node:
        rng = self._rng
        op = rng.choice(self._operators)
        if ARITY[op] == 1:
            # Stretched and shifted, so that tuning has constants to move the function with.
            if rng.random() < 0.9:
                branch = node("*", rng.lognormvariate(0.4, 0.7), branch)
            if op != "exp" and rng.random() < 0.5:
                branch = node("+", branch, rng.uniform(0, 2 * math.pi))
            return node(op, branch)
        constant = rng.gauss(0, 0.5 if op == "*" else 4)
        other = constant if rng.random() < 0.4 else self._grown(rng.randrange(depth))
        return node(op, branch, other) if rng.random() < 0.5 else node(op, other, branch)
