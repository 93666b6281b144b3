"""The stored result of a search: named steps, and a weighted sum of terms for each axis."""

import ast
import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any

from gazed.mapping.mapper import REACH
from gazed.mapping.model import Model, Values
from gazed.mapping.symbolic.tree import (
    ON_ARRAYS,
    Node,
    Steps,
    Term,
    Tree,
    bounds,
    depth,
    show,
    size,
    weighted_sum,
)

MAX_TERMS = 24
MAX_NODES = 800
MAX_DEPTH = 60
STEP_NAMES = ("s", "w", "a", "b", "p", "q")

_OPERATORS = {"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div()}
_ON_FLOATS: dict[str, Callable[..., float]] = {
    "sin": math.sin,
    "cos": math.cos,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "clip": lambda value, low, high: low if value < low else high if value > high else value,
}


class Formula(Model, frozen=True, dict=True):
    """Each of the `steps` may use u, v and the steps before it; the terms may use them all.

    A formula exists only if interval arithmetic shows it to be finite for every input.
    """

    steps: Steps
    x: tuple[Term, ...]
    y: tuple[Term, ...]

    def __post_init__(self) -> None:
        if not all(0 < len(terms) <= MAX_TERMS for terms in (self.x, self.y)):
            raise ValueError(f"a formula has 1 to {MAX_TERMS} terms for each axis")
        if not all(name in STEP_NAMES for name, _ in self.steps):
            raise ValueError(f"a formula's steps are named {', '.join(STEP_NAMES)}")
        lines = self._lines()
        if sum(size(tree) for _, tree in lines) > MAX_NODES:
            raise ValueError(f"a formula has at most {MAX_NODES} nodes")
        if max(depth(tree) for _, tree in lines) > MAX_DEPTH:
            raise ValueError(f"a formula is at most {MAX_DEPTH} levels deep")
        ranges = {"u": (-REACH, REACH), "v": (-REACH, REACH)}
        for name, tree in lines[:-2]:
            ranges[name] = bounds(tree, ranges)
        for _, tree in lines[-2:]:
            bounds(tree, ranges)

    def evaluate(self, u: Values, v: Values) -> tuple[Values, Values]:
        on_arrays, on_floats = self._functions
        gaze: tuple[Values, Values] = on_floats(u, v) if isinstance(u, float) else on_arrays(u, v)
        return gaze

    def formula(self) -> str:
        return "; ".join(f"{name} = {show(tree)}" for name, tree in self._lines())

    def _lines(self) -> list[tuple[str, Tree]]:
        return [*self.steps, ("x", weighted_sum(self.x)), ("y", weighted_sum(self.y))]

    @cached_property
    def _functions(self) -> tuple[Callable[..., Any], ...]:
        return _compiled(tuple(self._lines()))


@lru_cache(maxsize=8)  # Each anchor makes a new mapper with the same formulas.
def _compiled(lines: tuple[tuple[str, Tree], ...]) -> tuple[Callable[..., Any], ...]:
    """The formula as bytecode, for arrays and for floats: walking trees is ten times slower.

    No text is parsed. The syntax tree is built from checked operators, names and numbers.
    """
    steps = [ast.NamedExpr(ast.Name(n, ast.Store()), _syntax(tree)) for n, tree in lines]
    last_two = ast.Slice(ast.Constant(len(lines) - 2))
    body = ast.Subscript(ast.Tuple([*steps], ast.Load()), last_two, ast.Load())
    inputs = ast.arguments([], [ast.arg("u"), ast.arg("v")], None, [], [], None, [])
    function = ast.fix_missing_locations(ast.Expression(ast.Lambda(inputs, body)))
    constants = compile(function, "<formula>", "eval").co_consts
    code = next(constant for constant in constants if isinstance(constant, CodeType))
    # Each gets its own copy, since Python specialises code for the types that it meets.
    return tuple(FunctionType(code.replace(), dict(f)) for f in (ON_ARRAYS, _ON_FLOATS))


def _syntax(tree: Tree) -> ast.expr:
    if not isinstance(tree, Node):
        return ast.Name(tree, ast.Load()) if isinstance(tree, str) else ast.Constant(float(tree))
    args = [_syntax(arg) for arg in tree.args]
    if tree.op in _OPERATORS:
        return ast.BinOp(args[0], _OPERATORS[tree.op], args[1])
    return ast.Call(ast.Name(tree.op, ast.Load()), args, [])
