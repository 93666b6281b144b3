"""How good a set of terms is. The search proposes shapes; their weights are solved for here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import MAD_TO_SD, median
from gazed.mapping.symbolic.tree import (
    Interval,
    Term,
    Tree,
    bounds,
    evaluate,
    grafted,
    size,
    subtrees,
)

Terms: TypeAlias = tuple[Tree, ...]

MAX_FOLDS = 30
_MIN_BEND = 0.005  # a term that is more nearly linear would need huge weights that cancel
_MAX_PEAK = 6.0  # a term that peaks higher, against its own spread, is close to a pole
_MAX_CACHED = 20_000


def robust_weights(residual: Floats, weight: Floats, fitted: float) -> tuple[Floats, float]:
    """The weights reduced for outliers, and the noise's sd once `fitted` parameters are allowed."""
    count = weight.sum()
    spread = MAD_TO_SD * float(median(np.abs(residual)))
    noise = spread * math.sqrt(count / max(count - fitted, 1))
    noise = max(noise, 1e-12)
    return weight / (1 + (residual / (3 * noise)) ** 2), noise


@dataclass(frozen=True)
class Domain:
    """Where a formula has to behave: the `ranges` of its variables, and `probes` spread over them.

    The `linear` terms are in every formula and are not shrunk. Further terms are built from the
    `variables`. `bend` is how much a simple one is expected to add, as a share of the output's
    spread; larger terms are allowed less.
    """

    ranges: Mapping[str, Interval]
    probes: Mapping[str, Floats]
    linear: Terms
    variables: tuple[str, ...]
    bend: float = 100.0
    max_phase: float = math.inf


class Regression:
    """One output, to be explained by a weighted sum of terms.

    Rows of one `group` are held out together. `weight` is each row's worth in independent
    observations. The weights of terms are shrunk by how much they move the output over the whole
    domain, so a term gains nothing by being quiet on the data and wild beside it.
    """

    def __init__(
        self,
        inputs: Mapping[str, Floats],
        output: Floats,
        group: NDArray[np.intp],
        weight: Floats,
        domain: Domain,
    ) -> None:
        self.domain, self.observations = domain, float(weight.sum())
        self.output = output
        self._rows = len(output)
        self._weight = weight
        self.inputs = {name: inputs[name] for name in domain.ranges}
        self._values = {name: np.r_[inputs[name], domain.probes[name]] for name in domain.ranges}
        self._spread = float(np.std(output)) or 1.0
        self._trust, self._shrinkage = weight, 1.0
        self._columns: dict[Tree, tuple[Floats, float] | None] = {}

        self._fold = np.unique(group, return_inverse=True)[1] % MAX_FOLDS
        counts = np.bincount(self._fold)
        self._filled = np.arange(counts.max()) < counts[:, None]
        self._members = np.zeros(self._filled.shape, np.intp)
        self._members[self._filled] = np.argsort(self._fold, kind="stable")

        linear = np.column_stack([self._value(term) for term in domain.linear])
        self._flat = np.linalg.qr(linear[self._rows :])[0]
        self._linear = linear[: self._rows]

    def without(self, folds: slice) -> "Regression":
        """The same problem, as it looks to someone who has never seen these folds."""
        rows = np.flatnonzero(~np.isin(self._fold, np.arange(MAX_FOLDS)[folds]))
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        return Regression(
            inputs, self.output[rows], self._fold[rows], self._weight[rows], self.domain
        )

    def allows(self, term: Tree) -> bool:
        """Whether the term is finite and tame over the domain, and adds to the linear terms."""
        if term not in self._columns:
            if len(self._columns) > _MAX_CACHED:
                self._columns.clear()
            self._columns[term] = self._column(term)
        return self._columns[term] is not None

    def settle(self, terms: Terms) -> tuple[Term, ...]:
        """Fit robustly. The outliers and the noise found here then apply to every candidate."""
        design, scales = self._design(terms)
        self._trust, self._shrinkage = self._weight, (0.01 * self._spread) ** 2
        linear = len(self.domain.linear)
        for _ in range(20):
            before = self._shrinkage
            gram = design.T * self._trust @ design
            inverse = np.linalg.inv(self._shrunk(gram))
            solution = inverse @ (self._trust * self.output @ design)
            fitted = float(np.sum(inverse * gram))
            residual = self.output - design @ solution
            self._trust, noise = robust_weights(residual, self._weight, fitted)
            # MacKay's estimate of the weights' variance, with the prior counted as two weights.
            variance = (2 + np.sum(solution[linear:] ** 2)) / (2 + max(fitted - linear, 0))
            self._shrinkage = max(noise, 1e-5 * self._spread) ** 2 / float(variance)
            if math.isclose(self._shrinkage, before, rel_tol=0.02):
                break
        return tuple(zip((solution * scales).tolist(), self.domain.linear + terms, strict=True))

    def held_out(self, terms: Terms) -> Floats:
        """Each fold's mean absolute error, under weights that were solved without it."""
        whole, _ = self._design(terms)
        design = whole[self._members]
        output = self.output[self._members][:, :, None]
        trust = np.where(self._filled, self._trust[self._members], 0)
        weighted = (design * trust[:, :, None]).swapaxes(1, 2)
        grams, moments = weighted @ design, weighted @ output
        others = self._shrunk(grams.sum(axis=0)) - grams
        solutions = np.linalg.solve(others, moments.sum(axis=0) - moments)
        misses = np.abs(output - design @ solutions)[:, :, 0]
        return np.asarray(misses.mean(axis=1, where=self._filled))

    def error(self, terms: Terms) -> float:
        """The held-out mean absolute error. Below a floor, all formulas count as exact."""
        return max(float(self.held_out(terms).mean()), 1e-7 * self._spread)

    def tuned(self, terms: Terms, index: int) -> Tree:
        """One of the terms, after a Gauss-Newton step on the constants inside it."""
        term = terms[index]
        constants = [(i, c) for i, c in enumerate(subtrees(term)) if isinstance(c, float)]
        if not constants:
            return term
        design, scales = self._design(terms)
        with np.errstate(all="ignore"):
            nudged = [self._value(grafted(term, i, c + 1e-7)) for i, c in constants]
            slopes = (np.array(nudged) - self._value(term)).T[: self._rows] / 1e-7
        if not np.isfinite(slopes).all():
            return term
        root = np.sqrt(self._trust)
        both = np.hstack([design, slopes]) * root[:, None]
        solution = np.linalg.lstsq(both, self.output * root, rcond=1e-7)[0]
        at = len(self.domain.linear) + index
        steps = solution[len(scales) :] / (solution[at] * scales[at] or math.inf)
        for (i, constant), step in zip(constants, np.clip(steps, -1, 1).tolist(), strict=True):
            term = grafted(term, i, constant + step)
        return term

    def _value(self, term: Tree) -> Floats:
        rows = len(next(iter(self._values.values())))
        return np.asarray(np.zeros(rows) + evaluate(term, self._values))

    def _column(self, term: Tree) -> tuple[Floats, float] | None:
        """The term's values, scaled so that its weight has a prior sd of 1, and that scale."""
        try:
            bounds(term, self.domain.ranges, self.domain.max_phase)
        except ValueError:
            return None
        values = self._value(term)
        probed = values[self._rows :]
        bend = probed - self._flat @ (probed @ self._flat)
        spread = math.sqrt(bend @ bend / len(bend))
        if spread <= _MIN_BEND * abs(values).max() + 1e-9 or abs(bend).max() > _MAX_PEAK * spread:
            return None
        scale = self.domain.bend * self._spread * min(1, 3 / size(term)) ** 2 / spread
        return values[: self._rows] * scale, scale

    def _design(self, terms: Terms) -> tuple[Floats, Floats]:
        found = [self._columns[term] if self.allows(term) else None for term in terms]
        columns = [column or (np.zeros(self._rows), 0.0) for column in found]
        scales = [1.0] * len(self.domain.linear) + [scale for _, scale in columns]
        return np.column_stack([self._linear, *(values for values, _ in columns)]), np.array(scales)

    def _shrunk(self, gram: Floats) -> Floats:
        """The normal equations with the prior added, and enough more that they can be solved."""
        prior = np.where(np.arange(len(gram)) < len(self.domain.linear), 1e-9, self._shrinkage)
        return np.asarray(gram + np.diag(prior + 1e-13 * gram.diagonal()))
