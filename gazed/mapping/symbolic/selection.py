"""Whether one formula is better than another, or only luckier.

The best of thousands of formulas beats its start on any data that steered the search, even if that
data was cross-validated. So every third group is sealed: the search never sees it, and a rival has
to win there.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

from gazed.geometry.angles import Floats
from gazed.mapping.symbolic.evolution import cost
from gazed.mapping.symbolic.regression import Regression, Terms

Engine: TypeAlias = Callable[[Regression, Terms, int], Iterator[Terms]]

MIN_GROUPS = 9

_SEALED = slice(1, None, 3)
_MIN_GAIN = 0.05
_RIVAL_Z = 1.65
_RIVAL_NATS = 8.0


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
            latest, (rival_cost, errors) = rival, judged(rival)
            if rival_cost < held_cost - _RIVAL_NATS and clearly_less(errors, held_errors, _RIVAL_Z):
                held, held_cost, held_errors = rival, rival_cost, errors
        yield held
