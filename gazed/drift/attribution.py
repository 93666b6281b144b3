"""Which place each of some fixations was on, if any, when the tracker's own error is in doubt too.

A *story* gives every fixation a place or none, and says where the headset slipped. The fixations
share their drift, so each one that a story places tells it where to expect the next, as in a Kalman
filter. The likeliest stories are kept side by side (multiple hypothesis tracking; Reid 1979).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats

NOWHERE = -1
_STORIES = 48

# The chance at each fixation of no slip, a small one and a large one, and their sizes on each axis.
_SLIP_CHANCES = np.array([0.985, 0.012, 0.003])
_SLIPS_DEG = np.array([0.0, 1.2, 4.0])
# One place that is missed again and again may have something else beside it.
_SLIP_PLACES, _SLIP_FIXATIONS = 2, 3

# People return to what they have looked at, this closely. A new spot has the weight of two old.
_RETURN_DEG = 0.3
_NEW_SPOTS = 2.0


@dataclass(frozen=True)
class Candidates:
    """For n fixations with c candidates each, in degrees. A candidate that is absent has no chance.

    `drift` is the covariance of the error that the fixations share, and `noise` is each one's own.
    """

    places: Floats  # (n, c, 2)
    misses: Floats  # (n, c, 2)
    sizes: Floats  # (n, c), as a standard deviation
    chances: Floats  # (n, c), given that a place was looked at
    drift: Floats  # (2, n, n)
    noise: Floats  # (n, 2)
    field: float
    """The area over which a look at none of the places may fall."""
    habit: tuple[float, float]
    """How many earlier fixations were on a place, and how many were not."""


class Attribution(NamedTuple):
    candidate: int
    chance: float
    slipped: bool


def attribute(candidates: Candidates) -> list[Attribution]:
    """Each fixation's likeliest candidate. A slip that is not confirmed yet places nothing."""
    choices, slips, weights = _stories(candidates)
    for story, slipped in zip(choices, slips, strict=True):
        starts = np.flatnonzero(slipped)
        for start, stop in zip(starts, [*starts[1:], len(story)], strict=False):
            rows = start + np.flatnonzero(story[start:stop] != NOWHERE)
            places = set(map(tuple, candidates.places[rows, story[rows]].tolist()))
            if len(rows) < _SLIP_FIXATIONS or len(places) < _SLIP_PLACES:
                story[rows] = NOWHERE
                slipped[start] = False
    chances = np.tensordot(weights, choices[..., None] == np.arange(candidates.chances.shape[1]), 1)
    best = chances.argmax(axis=1)
    with_slip = np.where(slips.any(axis=1), weights, 0)
    slipped = slips[with_slip.argmax()] if with_slip.sum() > 0.5 else np.zeros(len(best), bool)
    return list(map(Attribution, best.tolist(), chances.max(axis=1).tolist(), slipped.tolist()))


def _stories(candidates: Candidates) -> tuple[NDArray[np.intp], NDArray[np.bool_], Floats]:
    """The likeliest stories' candidates and slips, with shape (stories, n), and their chances."""
    count, choice_count = candidates.chances.shape
    choices, slips = np.full((1, count), NOWHERE), np.zeros((1, count), bool)
    mean, covariance, weights = np.zeros((1, 2, count)), candidates.drift[None], np.ones(1)
    gaze = candidates.places[:, 0] + candidates.misses[:, 0]
    for now in range(count):
        astray = choices[:, :now] == NOWHERE
        strays = astray.sum(axis=1)
        on_place = (candidates.habit[0] + now - strays) / (sum(candidates.habit) + now)
        apart = candidates.noise[now] + candidates.noise[:now] + _RETURN_DEG**2
        returning = astray @ _normal(gaze[now] - gaze[:now], apart)
        elsewhere = (_NEW_SPOTS / candidates.field + returning) / (_NEW_SPOTS + strays)

        # The axes are story, slip, candidate, and x and y.
        own = candidates.noise[now] + candidates.sizes[now, :, None] ** 2
        variance = covariance[:, None, None, :, 0, 0] + _SLIPS_DEG[:, None, None] ** 2 + own
        surprise = candidates.misses[now] - mean[:, None, None, :, 0]
        placed = _normal(surprise, variance) * _SLIP_CHANCES[:, None] * candidates.chances[now]
        placed = placed.reshape(len(weights), -1) * on_place[:, None]
        options = np.column_stack([placed, (1 - on_place) * elsewhere]) * weights[:, None]

        kept = np.argsort(-options, axis=None)[: min(_STORIES, np.count_nonzero(options))]
        story, option = np.divmod(kept, options.shape[1])
        weights = options.flat[kept] / options.flat[kept].sum()
        hit = option < placed.shape[1]
        slip, candidate = np.divmod(np.where(hit, option, 0), choice_count)
        choices, slips = choices[story], slips[story]
        choices[hit, now] = candidate[hit]
        slips[:, now] = slip > 0

        covariance = covariance[story] + _SLIPS_DEG[slip, None, None, None] ** 2
        shared = covariance[:, :, 0, 1:]
        precision = np.where(hit[:, None], 1 / variance[story, slip, candidate], 0)
        gain = shared * precision[..., None]
        mean = mean[story, :, 1:] + gain * surprise[story, 0, candidate, :, None]
        covariance = covariance[:, :, 1:, 1:] - gain[..., None] * shared[:, :, None]
    return choices, slips, weights


def _normal(miss: Floats, variance: Floats) -> Floats:
    """The density of independent normal errors along the last axis."""
    return np.asarray(
        (np.exp(-(miss**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)).prod(-1)
    )
