"""The comparison of Kasprowski et al. (2014): mappers, numbers of targets, and their layouts.

Each mapper is fitted to some of a recording's calibration targets, and measured on all of its
validation targets. The gate is not asked: as in the paper, a negative R² rejects a model.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from gazed.calibration.data import gather_rows
from gazed.calibration.device import DeviceLike
from gazed.calibration.fit import fit_mapper
from gazed.calibration.layouts import FAMILIES, SIZES, layout
from gazed.calibration.showings import checked, find_fixations
from gazed.calibration.validation import sample_errors
from gazed.errors import GazedError
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.rows import Rows

TargetSet: TypeAlias = tuple[Pair, ...]
K = TypeVar("K", bound=Hashable)

PAPER_MAPPERS = ("linear", "quadratic-paper", "cubic", "ann", "svr")
MIN_TARGETS = min(SIZES)


@dataclass(frozen=True)
class Studied:
    """One recording's samples of each phase, cut to their windows."""

    name: str
    screen: Screen
    calibration: Rows
    validation: Rows
    device: DeviceLike = None

    def __post_init__(self) -> None:
        rows = checked(self.calibration)
        if rows.poses is not None:
            raise GazedError("A study compares layouts for a resting head, and this one moved.")
        _, moves = find_fixations(rows.t, rows.target)
        if moves.any() or len(self.targets) < MIN_TARGETS:
            raise GazedError(f"A study needs {MIN_TARGETS} or more calibration targets, all still.")
        if any(len(set(axis)) < 2 for axis in checked(self.validation).target.T):
            raise GazedError(
                'A study needs targets with the phase "validation", spread in x and y.'
            )

    @property
    def targets(self) -> TargetSet:
        return tuple((x, y) for x, y in np.unique(self.calibration.target, axis=0).tolist())


@dataclass(frozen=True)
class Score:
    """How one mapper did on one layout of one recording: None where it gave no position."""

    file: str
    mapper: str
    layout: TargetSet
    e_deg: float | None
    r2_x: float | None
    r2_y: float | None

    @property
    def rejected(self) -> bool:
        return any(r2 is None or r2 < 0 for r2 in (self.r2_x, self.r2_y))


@dataclass(frozen=True)
class Summary:
    """The mean and SD leave rejected models out, as the paper's do; the median does not."""

    mean_deg: float | None
    sd_deg: float | None
    median_deg: float
    rejected: float

    @classmethod
    def of(cls, scores: Sequence[Score]) -> "Summary":
        errors = np.array([math.inf if each.e_deg is None else each.e_deg for each in scores])
        kept = errors[[not each.rejected for each in scores]]
        return cls(
            float(kept.mean()) if len(kept) else None,
            float(kept.std(ddof=1)) if len(kept) > 1 else None,
            float(np.median(errors)),
            1 - len(kept) / len(errors),
        )


def named_layouts() -> dict[TargetSet, list[str]]:
    """The families that offer each layout."""
    families = defaultdict(list)
    for family in FAMILIES:
        for size in SIZES:
            families[tuple(sorted(layout(size, family)))].append(family)
    return dict(families)


def choose_layouts(
    targets: TargetSet, sizes: Iterable[int], count: int, seed: int
) -> list[TargetSet]:
    """Up to `count` subsets of each size, the named layouts first, and then all of the targets.

    The same targets give the same subsets, so that recordings can be compared on them.
    """
    chosen: list[TargetSet] = []
    for size in sorted({size for size in sizes if size < len(targets)}):
        chance = random.Random(f"{seed} {size}")
        found = {
            named: None
            for named in named_layouts()
            if len(named) == size and set(named) <= set(targets)
        }
        while len(found) < min(count, math.comb(len(targets), size)):
            found[tuple(sorted(chance.sample(targets, size)))] = None
        chosen += list(found)[:count]
    return [*chosen, targets]


def score_layout(
    studied: Studied, mapper: str, points: TargetSet, seconds: float = 0.0, seed: int = 0
) -> Score:
    chosen = (studied.calibration.target[:, None] == points).all(axis=2).any(axis=1)
    data = gather_rows(studied.calibration[chosen], studied.screen, seconds, seed)
    fitted = fit_mapper(data, mapper, studied.device)
    target = studied.validation.target
    gaze = fitted.gaze(studied.validation) if fitted else np.full(target.shape, np.nan)
    errors = sample_errors(gaze, target, studied.screen)
    return Score(studied.name, mapper, points, errors.e_deg, *errors.r2)


def summarise(scores: Iterable[Score], key: Callable[[Score], K]) -> dict[K, Summary]:
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return {name: Summary.of(group) for name, group in groups.items()}
