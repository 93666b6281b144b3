"""Operon and gplearn, as they come and inside gazed's guards. Budgets are in processor time."""

import ast
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

import numpy as np
from gplearn.genetic import SymbolicRegressor as Gplearn
from pyoperon.sklearn import SymbolicRegressor as Operon

from gazed.geometry.angles import Floats
from gazed.mapping.symbolic.evolution import MAX_TERMS, cost
from gazed.mapping.symbolic.regression import Regression, Terms
from gazed.mapping.symbolic.tree import Node, Tree, bare, evaluate, node, size, weighted_sum

SYMBOLS = "add,sub,mul,div,sin,cos,log,exp,constant,variable"
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def _operon(inputs: Floats, output: Floats, evaluations: int, seed: int, **settings) -> Operon:
    return Operon(
        allowed_symbols=SYMBOLS,
        objectives=["mae", "length"],
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=evaluations,
        uncertainty=[0.005],
        random_state=seed,
        **settings,
    ).fit(np.asfortranarray(inputs), np.ascontiguousarray(output))


def operon(inputs: Floats, output: Floats, seconds: float, seed: int):
    """Operon can only be stopped by the wall clock or by a count, so its pace is measured first."""
    return _operon(inputs, output, int(seconds * _pace(len(output))), seed).predict


@cache
def _pace(rows: int) -> float:
    inputs, start = np.random.default_rng(0).normal(size=(rows, 2)), time.process_time()
    _operon(inputs, np.tanh(inputs @ (0.5, 0.1)), 60_000, 0)
    return 60_000 / (time.process_time() - start)


def gplearn(inputs: Floats, output: Floats, budgets_s: Sequence[float], seed: int) -> Iterator:
    """The predictor as it is when each budget runs out. gplearn has no exp."""
    functions = ("add", "sub", "mul", "div", "sin", "cos", "log")
    model = Gplearn(
        population_size=300,
        generations=0,
        function_set=functions,
        parsimony_coefficient=1e-4,
        warm_start=True,
        low_memory=True,
        random_state=seed,
    )
    start, centre, scale = time.process_time(), output.mean(), output.std()
    for seconds in budgets_s:
        while time.process_time() - start < seconds:
            model.set_params(generations=model.generations + 1)
            model.fit(inputs, (output - centre) / scale)
        yield lambda inputs, best=model._program: centre + scale * best.execute(inputs)


def guarded_operon(regression: Regression, start: Terms, seed: int) -> Iterator[Terms]:
    """An engine for gazed's search: short Operon runs on the residual propose the terms."""
    names, best = regression.domain.variables, start
    inputs = np.column_stack([regression.inputs[name] for name in names])
    for run in count(1000 * seed):
        base = best if run % 2 else ()
        fitted = evaluate(weighted_sum(regression.settle(base)), regression.inputs)
        residual = regression.output - fitted
        model = _operon(inputs, residual, 12_000, run, population_size=100, max_length=15)
        offers = [best]
        for member in model.pareto_front_:
            text = model.get_model_string(member["tree"], 9, list(names))
            try:
                whole = bare(_tree(ast.parse(text, mode="eval").body))
            except (KeyError, SyntaxError):
                continue
            for terms in ((whole,), _summands(whole)):
                new = tuple(filter(regression.allows, terms))
                offers += [tuple(dict.fromkeys(kept + new)) for kept in (base, best)]
        regression.settle(best)
        offers = [t for t in offers if len(t) <= MAX_TERMS and sum(map(size, t)) <= 150]
        best = min(offers, key=lambda terms: cost(regression, terms, start))
        yield best


def _tree(syntax: ast.expr) -> Tree:
    match syntax:
        case ast.BinOp(left, operator, right):
            return node(_OPERATORS[type(operator)], _tree(left), _tree(right))
        case ast.Call(ast.Name(name), [argument]):
            return node(name, _tree(argument))
        case ast.Name(name):
            return name
    return float(ast.literal_eval(syntax))


def _summands(tree: Tree) -> Terms:
    if isinstance(tree, Node) and tree.op in "+-":
        return tuple(term for arg in tree.args for term in _summands(bare(arg)))
    return (tree,)
