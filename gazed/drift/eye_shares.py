"""Each eye's share in a tracker's own gaze, by how far known fixations have missed with it.

Anchors that were held back count too, since an eye that is often far off should have little say.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.mapping.fixations import pair

# In the normalised signal, in which the screen spans 2.
_LEAST, _WILD = 0.003, 0.5
_REMEMBERED = 100
_BY_CHANCE = 1.5
"""How far the log ratio of two equal eyes' misses may be from 0, times the root of their count."""

_Miss = Annotated[float, Meta(ge=0)]


class Tally(Struct, frozen=True, array_like=True):
    """The mean size of one eye's recent misses on each axis, each before it was learnt from."""

    count: Annotated[int, Meta(ge=0)] = 0
    mean: tuple[_Miss, _Miss] = (0.0, 0.0)

    def adding(self, misses: Floats) -> "Tally":
        """With these (n, 2) misses too."""
        earlier = min(self.count, _REMEMBERED)
        total = earlier * np.array(self.mean) + np.minimum(abs(misses), _WILD).sum(axis=0)
        count = earlier + len(misses)
        return Tally(count, pair(total / count))


def shares(first: Tally, second: Tally) -> tuple[Pair, Pair]:
    """The two eyes' shares on each axis. They are even, unless one is worse by more than chance."""
    lead = np.log(np.add(second.mean, _LEAST) / np.add(first.mean, _LEAST))
    chance = _BY_CHANCE / np.sqrt(min(first.count, second.count))
    share = 1 / (1 + np.exp(-2 * (lead - np.clip(lead, -chance, chance))))
    return pair(share), pair(1 - share)
