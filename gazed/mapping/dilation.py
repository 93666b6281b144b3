"""How wide the pupil was in each known fixation, apart from how the eye was turned."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import Fixation, median, pair
from gazed.mapping.pupil import MOST_TURN, PupilShift, diameters, turn_terms

LEAST_RANGE = 0.2
"""A pupil varies by less under steady light, too little to tell its shift from other errors."""

# The logarithm of the apparent diameter: how much it is expected to vary with each of `turn_terms`,
# and how much the true one usually changes from one fixation to the next.
_FORESHORTENING = np.array([0.06, 0.06, 0.03, 0.02, 0.03])
_CHANGE = 0.03
_MOST = 0.5
_FURTHEST = 2.5  # no pupil is further from its usual size, even as an area
_ROUNDS = 6
_LEVELS = 20
_CONFIRMED_SHARE = 1 / 3


def dilations(
    fixations: Sequence[Fixation], trusted: int, is_area: bool
) -> tuple[PupilShift | None, Floats]:
    """What the sizes alone show, and each fixation's dilation: 0 where it has no size.

    The usual diameter is that of the first `trusted` fixations, or of all if those have none.
    """
    found = np.zeros(len(fixations))
    sized = np.flatnonzero([fixation.pupil is not None for fixation in fixations])
    if not len(sized):
        return None, found
    sizes: Floats = np.array([fixation.pupil or np.nan for fixation in fixations])[sized]
    apparent = np.log(diameters(sizes, is_area))
    eye = np.array([fixation.eye for fixation in fixations])[sized]
    terms = np.column_stack(turn_terms(*np.clip(eye, -MOST_TURN, MOST_TURN).T))
    foreshortening = _foreshortening(terms, apparent)
    true = apparent - terms @ foreshortening
    usual = float(median(true[sized < trusted]) if sized[0] < trusted else true.mean())
    found[sized] = np.expm1(np.clip(true - usual, -_FURTHEST, _FURTHEST))
    a, b, c, d, e = foreshortening.tolist()
    seen = float(found[sized].min()), float(found[sized].max())
    shift = PupilShift(float(np.exp(usual)), seen, (a, b, c, d, e), is_area=is_area)
    if not is_varied(shift):
        return shift, found
    if fixations[-1].pupil is None:  # It may have taken the shift at any size for drift.
        return replace(shift, pinned=seen), found
    sides = np.cumsum([fixation.jumped for fixation in fixations])
    if _is_confirmed(found[sized], sides[sized]):
        return shift, found
    return replace(shift, pinned=tuple(found[sized][-2:].tolist())), found


def without_shift(fixation: Fixation, shift: PupilShift | None) -> Fixation:
    """The fixation as it would be with a pupil of the usual size, and with no size of its own."""
    if shift is None or fixation.pupil is None:
        return fixation
    eye = fixation.eye - dilation_of(fixation, shift) * np.array(shift.slope)
    return replace(fixation, eye=pair(eye), pupil=None)


def dilation_of(fixation: Fixation, shift: PupilShift) -> float:
    """A fixation's dilation; 0 if it has no size."""
    return shift.dilations(np.array([fixation.eye]), np.array([fixation.pupil], float)).item()


def is_varied(shift: PupilShift) -> bool:
    """Whether the sizes that were seen differ enough to learn from."""
    least, greatest = shift.seen
    return (1 + greatest) / (1 + least) > 1 + LEAST_RANGE


def _is_confirmed(dilation: Floats, sides: NDArray[np.intp]) -> bool:
    """Whether the size has twice passed through a fair share of its range, in separate steps.

    One step may have come with a slip, and two that share a fixation with a stray look. A step
    between the `sides` of a jump shows nothing.
    """
    levels = np.linspace(dilation.min(), dilation.max(), _LEVELS + 2)[1:-1]
    confirmed = 0
    for level in levels:
        passes = np.flatnonzero(np.diff(dilation > level) & (np.diff(sides) == 0))
        if len(passes) and passes[-1] - passes[0] > 1:
            confirmed += 1
    return confirmed >= _CONFIRMED_SHARE * _LEVELS


def _foreshortening(terms: Floats, apparent: Floats) -> Floats:
    """The weights of the terms, from the changes between one fixation and the next.

    A change of light spoils few of those, and a Cauchy loss sets them aside.
    """
    turns, changes = np.diff(terms, axis=0), np.diff(apparent)
    weights = np.zeros(terms.shape[1])
    for _ in range(_ROUNDS):
        weighted = turns.T / (_CHANGE**2 + (changes - turns @ weights) ** 2)
        weights = np.linalg.solve(
            weighted @ turns + np.diag(_FORESHORTENING**-2), weighted @ changes
        )
    return np.clip(weights, -_MOST, _MOST)
