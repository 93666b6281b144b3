"""Spend a given number of looks on an image, each on the guess that is most promising by then.

Nothing in a closed eye is convincing, so without a limit it would cost a look at everything.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice, tee
from typing import NamedTuple, TypeAlias

from gazed.vision.pupil_image import Ellipse, Pyramid
from gazed.vision.pupil_outline import CLOSE, ROUGH, SHARP, SOFT, Outline, trace
from gazed.vision.pupil_seeds import deepest_region, overview, seeds, widest_disc

Lead: TypeAlias = Iterator[Outline]
"""Successive looks at one guess. Each is paid for only when it is asked for."""

SURE = 2.5  # log odds that end the search
# Log odds by which each new guess is less promising than the last, and each look at the same one.
_PER_GUESS, _PER_LOOK = 0.5, 1.0
_BLOBS = 5
_BLOB_LOOKS = 2  # finding the blobs takes as long as this many looks


class Candidate(NamedTuple):
    outline: Outline
    alone: float  # log odds from this frame
    odds: float  # log odds given the earlier frames too

    def reaches(self, log_odds: float) -> bool:
        return min(self.alone, self.odds) >= log_odds


class _Begun(NamedTuple):
    """A guess that may get another look."""

    doubt: float
    order: int  # breaks ties, since leads cannot be compared
    lead: Lead
    spent: int  # looks so far


def search(
    pyramid: Pyramid, judge: Callable[[Outline], Candidate], last: Ellipse | None, looks: int
) -> Iterator[Candidate]:
    """What each look shows. `last` is where the pupil was last seen."""
    quick, blobs = leads(pyramid, last)
    guesses = 0
    toll = _BLOB_LOOKS
    begun: list[_Begun] = []  # a heap, with the least doubtful first
    while looks > 0:
        looks -= 1
        lead, spent = None, 0
        if not begun or begun[0].doubt > _PER_GUESS * guesses:
            guesses += 1
            lead = next(quick, None)
            if lead is None and looks >= toll:
                lead = next(blobs, None)
                looks -= toll
                toll = 0
        if lead is None:
            if not begun:
                return
            resumed = heapq.heappop(begun)
            lead, spent = resumed.lead, resumed.spent
        outline = next(lead, None)
        if outline is None:
            continue
        candidate = judge(outline)
        yield candidate
        if outline.is_exact and candidate.reaches(SURE):
            return
        following = second_view(pyramid, outline) if outline.final else lead
        if following:
            doubt = _PER_LOOK * spent - candidate.odds
            heapq.heappush(begun, _Begun(doubt, -looks, following, spent + 1))


def leads(pyramid: Pyramid, last: Ellipse | None = None) -> tuple[Iterator[Lead], Iterator[Lead]]:
    """Guesses that are quick to make, and those from blobs; the most promising first."""
    image, scale = overview(pyramid)

    def quick() -> Iterator[Lead]:
        if deepest := deepest_region(image, scale):
            yield trace(pyramid, deepest, CLOSE, SHARP)
        if last:
            yield trace(pyramid, last, CLOSE, SOFT)
        if wide := widest_disc(image, scale):
            yield trace(pyramid, wide, CLOSE, SHARP)

    def blobs() -> Iterator[Lead]:
        sharp, soft = tee(islice(seeds(image, scale), _BLOBS))
        yield from (trace(pyramid, seed, ROUGH, SHARP) for seed in sharp)
        yield from (trace(pyramid, seed, ROUGH, SOFT) for seed in soft)

    return quick(), blobs()


def second_view(pyramid: Pyramid, outline: Outline) -> Lead | None:
    """What is left to try on an outline that has settled."""
    return None if outline.soft else trace(pyramid, outline.ellipse, CLOSE, SOFT)
