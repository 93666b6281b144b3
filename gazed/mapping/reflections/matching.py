"""Which bright spot is which lamp.

Any spot may be any lamp, and each such guess says where the other lamps should show. A guess gains
by each that is there, and loses by each that is missing although it usually shows at that gaze.
Scores are log odds.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gazed.mapping.reflections.lamps import Lamps, Linear

_FOUND = 4.0  # for a further lamp that is exactly in its place
DISTANCE_SD = 0.12  # of the pattern's size, which the head's distance changes
_TURN_SD = 0.03  # radians
_LEAST_CHANCE, _MOST_CHANCE = 0.1, 0.95  # no lamp is sure to show, or not to
_OFF_TARGETS, _OFF_TARGETS_SD = 4.0, 0.25  # the most that gaze beyond them loses; in reaches
_ALL_MISSING = -7.0  # lamps go together, as behind a lid
_LEAST = -3.0
_AHEAD = 1.0  # of any guess that means another gaze

Match = dict[int, complex]
"""The arm of each lamp that was found, by the lamp's number."""


class _Assignment(NamedTuple):
    """One guess at which spot is which lamp."""

    score: float
    arms: Match


class Pattern:
    """`Lamps`, ready for use on each sample."""

    def __init__(self, lamps: Lamps) -> None:
        self.arm_at = [Linear.read(lamp.arm) for lamp in lamps.lamps]
        self.signal_at = [arm.inverse() for arm in self.arm_at]
        self._seen = [lamp.seen for lamp in lamps.lamps]
        self._lamps = lamps

    def chance(self, lamp: int, signal: complex) -> float:
        """The chance that this lamp shows at this gaze."""
        middle, along_x, along_y = self._seen[lamp]
        chance = middle + along_x * signal.real + along_y * signal.imag
        if chance < _LEAST_CHANCE:
            return _LEAST_CHANCE
        return chance if chance < _MOST_CHANCE else _MOST_CHANCE

    def match(
        self, arms: Sequence[complex], scale: float, expected: Callable[[complex, Match], float]
    ) -> Match:
        """The lamps among these spots: none, unless one reading of them is plainly the best.

        `expected` scores a guess by what else is known, such as the last sample.
        """
        guesses: list[_Assignment] = []
        tried: set[tuple[int, complex]] = set()
        for arm in arms:
            for lamp, signal_at in enumerate(self.signal_at):
                if (lamp, arm) not in tried:
                    signal = signal_at(arm / scale)
                    score, found = self._around(lamp, arm, signal, arms, scale)
                    if len(found) == len(self.arm_at) > 2 and score > _FOUND * (len(found) - 2):
                        return found
                    tried.update(found.items())
                    score = max(score, _ALL_MISSING) + expected(signal, found)
                    score -= self._off_targets(signal)
                    guesses.append(_Assignment(score, found))
        best = max(guesses, key=lambda guess: guess.score, default=None)
        if best is None or best.score < _LEAST:
            return {}
        rivals = (each for each in guesses if not each.arms.items() & best.arms.items())
        return {} if any(each.score > best.score - _AHEAD for each in rivals) else best.arms

    def _around(
        self, first: int, arm: complex, signal: complex, arms: Sequence[complex], scale: float
    ) -> tuple[float, Match]:
        """The other lamps, if the spot at the end of `arm` is lamp `first`."""
        found = {first: arm}
        score = math.log(self.chance(first, signal))
        for lamp, arm_at in enumerate(self.arm_at):
            if lamp == first:
                continue
            chance = self.chance(lamp, signal)
            step = scale * arm_at(signal) - arm
            gain, length = math.log(1 - chance), abs(step)
            for other in arms:
                if abs(other - arm - step) < length / 2 and other not in found.values():
                    miss = (other - arm) / step - 1
                    loose = (self._lamps.scatter / length) ** 2
                    along = miss.real**2 / (loose + DISTANCE_SD**2)
                    across = miss.imag**2 / (loose + _TURN_SD**2)
                    if (fit := math.log(chance) + _FOUND - (along + across) / 2) > gain:
                        gain, found[lamp] = fit, other
            score += gain
        return score, found

    def _off_targets(self, signal: complex) -> float:
        left, top, right, bottom = self._lamps.extent
        x, y = signal.real, signal.imag
        beyond = math.hypot(max(left - x, 0, x - right), max(top - y, 0, y - bottom))
        return min((beyond / (_OFF_TARGETS_SD * self._lamps.reach)) ** 2 / 2, _OFF_TARGETS)
