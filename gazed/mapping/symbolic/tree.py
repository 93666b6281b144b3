"""Expression trees: their values, their printed form, and proof that they stay finite."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, TypeAlias

import msgspec
import numpy as np

from gazed.geometry.angles import Floats

Interval: TypeAlias = tuple[float, float]

ARITY = {"+": 2, "-": 2, "*": 2, "/": 2, "sin": 1, "cos": 1, "log": 1, "exp": 1}
ARITY |= {"sqrt": 1, "clip": 3}
ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "sin": np.sin,
    "cos": np.cos,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "clip": np.clip,
}
LARGEST = 1e30
_NEAREST_TO_ZERO = 1e-6
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


class Node(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An operator and its arguments: other nodes, constants and the names of variables."""

    op: str
    args: tuple["Node | float | str", ...]

    def __post_init__(self) -> None:
        if ARITY.get(self.op) != len(self.args):
            raise ValueError(f"no operator {self.op[:20]!r} takes {len(self.args)} arguments")


Tree: TypeAlias = Node | float | str
Term: TypeAlias = tuple[float, Tree]
Steps: TypeAlias = tuple[tuple[str, Tree], ...]


def node(op: str, *args: Tree) -> Node:
    return Node(op, args)


def subtrees(tree: Tree) -> Iterator[Tree]:
    """The tree and everything in it, parents first."""
    yield tree
    if isinstance(tree, Node):
        for arg in tree.args:
            yield from subtrees(arg)


def size(tree: Tree) -> int:
    return 1 + sum(map(size, tree.args)) if isinstance(tree, Node) else 1


def depth(tree: Tree) -> int:
    return 1 + max(map(depth, tree.args)) if isinstance(tree, Node) else 0


def grafted(tree: Tree, index: int, branch: Tree) -> Tree:
    """The tree with `branch` in place of its subtree number `index`."""
    if index == 0 or not isinstance(tree, Node):
        return branch
    args, index = [], index - 1
    for arg in tree.args:
        args.append(grafted(arg, index, branch) if 0 <= index < size(arg) else arg)
        index -= size(arg)
    return Node(tree.op, tuple(args))


def product(*factors: Tree) -> Tree:
    return reduce(lambda left, right: node("*", left, right), factors)


def bare(term: Tree) -> Tree:
    """The term without the constant factors and offsets that its weight and the intercept cover."""
    match term:
        case Node("+" | "-" | "*", (float(), rest)) | Node("+" | "-" | "*" | "/", (rest, float())):
            return bare(rest)
        case Node("+", (left, right)) if left == right:
            return bare(left)
    return term


def weighted_sum(terms: tuple[Term, ...]) -> Tree:
    def scaled(weight: float, tree: Tree) -> Tree:
        return weight * tree if isinstance(tree, float) else node("*", weight, tree)

    total = scaled(*terms[0])
    for weight, tree in terms[1:]:
        total = node("-" if weight < 0 else "+", total, scaled(abs(weight), tree))
    return total


def evaluate(tree: Tree, variables: Mapping[str, Floats]) -> Any:
    """An array, or a number if the tree has no variable."""
    if isinstance(tree, Node):
        return ON_ARRAYS[tree.op](*[evaluate(arg, variables) for arg in tree.args])
    return variables[tree] if isinstance(tree, str) else tree


def show(tree: Tree, context: int = 0) -> str:
    """The tree in ordinary notation, with constants to five digits."""
    if not isinstance(tree, Node):
        return tree if isinstance(tree, str) else f"{tree:.5g}"
    if tree.op not in _PRECEDENCE:
        return f"{tree.op}({', '.join(map(show, tree.args))})"
    level = _PRECEDENCE[tree.op]
    left, right = tree.args
    if level == 1 and isinstance(right, float) and right < 0:
        return show(node("+" if tree.op == "-" else "-", left, -right), context)
    sign = f" {tree.op} " if level == 1 else tree.op
    right_level = level + 1 if tree.op in "-/" else level
    text = show(left, level) + sign + show(right, right_level)
    return f"({text})" if level < context else text


def bounds(tree: Tree, ranges: Mapping[str, Interval], max_phase: float = math.inf) -> Interval:
    """An interval that holds the tree's value whenever its variables are within `ranges`.

    Raises ValueError if a pole or an overflow cannot be ruled out, or if the argument of a sine or
    cosine can sweep more than `max_phase`.
    """
    if isinstance(tree, str):
        if tree not in ranges:
            raise ValueError(f"the formula uses {tree[:20]!r}, which it does not define")
        return ranges[tree]
    if isinstance(tree, Node):
        low, high = _apply(tree, [bounds(arg, ranges, max_phase) for arg in tree.args], max_phase)
    else:
        low = high = tree
    if not -LARGEST < low <= high < LARGEST:
        raise ValueError("the formula can overflow")
    return low, high


def _apply(tree: Node, args: list[Interval], max_phase: float) -> Interval:
    """The interval of an operator's value, from those of its arguments."""
    low, high = args[0]
    least, most = args[-1]
    match tree.op:
        case "+":
            return low + least, high + most
        case "-":
            return low - most, high - least
        case "*":
            corners = low * least, low * most, high * least, high * most
            is_square = tree.args[0] == tree.args[1]
            return max(min(corners), 0) if is_square else min(corners), max(corners)
        case "/" if least > _NEAREST_TO_ZERO or most < -_NEAREST_TO_ZERO:
            corners = low / least, low / most, high / least, high / most
            return min(corners), max(corners)
        case "sin" | "cos" if high - low <= max_phase:
            return -1, 1
        case "log" if low > _NEAREST_TO_ZERO:
            return math.log(low), math.log(high)
        case "sqrt" if low > _NEAREST_TO_ZERO:
            return math.sqrt(low), math.sqrt(high)
        case "exp" if high < math.log(LARGEST):
            return math.exp(low), math.exp(high)
        case "clip":
            lowest_floor, highest_floor = args[1]
            if highest_floor <= least:
                return lowest_floor, most
    raise ValueError(f"the formula's {tree.op!r} is not safe for every eye position")
