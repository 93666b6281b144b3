"""One eye's signal, sample after sample, while lamps come and go and the head moves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gazed.mapping.reflections.lamps import Lamps, Linear, Rest, bends, unstored
from gazed.mapping.reflections.matching import DISTANCE_SD, Match, Pattern

CARRY_S = 0.1
"""How long the pupil alone is believed. A head can move by a degree's worth in that time."""

_HANDOVER_S = 0.3  # over which the last lamps' disagreement with the present ones fades
_HANDOVER_REACH = 0.15  # or over this much of a saccade, which hides the correction
_DISTANCE_S = 0.15  # over which the pattern's size is averaged
_SEARCH_EVERY_S = 0.2  # among spare spots for missing lamps, while the others are simply followed
_BLIND = 0.25  # reaches from a target that showed reflections, within which they must show
_SLACK_AWAY = 0.4  # more slack for each unit of signal from such a target
_ALL_SLIP = 1.5  # slacks
_LEAST_SCALE, _MOST_SCALE = 0.5, 2.0
# How far the signal may be from where the pupil's movement leads, in reaches: at least, for each
# second since the lamps were last seen, and at most. A share of that movement is added.
_SURE = 0.08
_UNSURE_PER_S = 0.6
_UNSURE = 0.35
_UNSURE_SHARE = 0.3
_LOOK_ALIKE = 4.0  # log odds against a lone spot that was no lamp a moment ago
_EXCUSED = 0.7  # the share of a lamp's absence that is forgiven the second time
_SAME_SPOT, _SACCADE = 0.1, 0.5  # reaches, from one sample to the next


class Posture(NamedTuple):
    """Where the head was at a sample, against where it was in the calibration."""

    t: float
    shift: complex = 0j
    """Across the camera's image, in the tracker's units."""
    scale: float = 1.0
    """The pattern's size, as last measured. It grows as the head comes nearer."""
    knows_distance: bool = True
    discord: float = 0.0
    """How far the lamps are from agreeing on the signal, beyond their usual scatter."""


class Follower:
    def __init__(self, lamps: Lamps) -> None:
        self._pattern = Pattern(lamps)
        self._reach, self._scatter = lamps.reach, lamps.scatter
        self._resting = resting = Linear.read(lamps.pupil)
        self._rest = lamps.rest
        self._slip = 0j
        self._pupil_t = self._unslipped_t = math.inf
        """When the pupil was last seen, and when the lamps last showed no slip."""
        self._searched_t = -math.inf
        self._moved = resting._replace(shift=0j)
        self._turned = self._moved.inverse()
        # As of the last sample that showed a lamp.
        self._t = -math.inf
        self._pupil = resting.shift
        self._signal = 0j
        self._scale = 1.0
        self._found: Match = {}
        self._leads: dict[int, complex] = {}
        """How far each lamp's own signal was from the one that was given out."""
        self._look_alikes: list[complex] = []
        self._head_step = 0j

    def __call__(self, t: float, pupil: complex, spots: Sequence[complex]) -> tuple[complex, bool]:
        """Where the pupil would be had the head not moved, and whether that can be relied on."""
        since_s = abs(t - self._t)
        turn = self._turned(pupil - self._pupil) / self._scale
        arms = [pupil - spot for spot in spots]
        found = self._followed(t, pupil, arms) or self._searched(t, pupil, arms, turn)
        signal = self._measured(found, since_s, abs(turn)) if found else self._signal + turn
        if found:
            # Look-alikes move with the head, which is taken to go on as it has just done.
            head = pupil - self._pupil - self._scale * self._moved(signal - self._signal)
            self._head_step = head if since_s <= CARRY_S else 0j
            self._look_alikes = [pupil - arm for arm in arms if arm not in found.values()]
            self._t, self._found = t, found
            self._pupil, self._signal = pupil, signal
        sure = bool(found) or since_s <= CARRY_S
        if not (rest := self._rest):
            return self._resting(signal), sure
        was_shut = abs(t - self._pupil_t) > CARRY_S
        self._pupil_t = t
        if found:
            self._slip = self._slipped(rest, pupil, signal)
            if not self._slip:
                self._unslipped_t = t
        elif was_shut and abs(self._t - self._unslipped_t) <= CARRY_S:
            # A closing lid shifts the pupil's centre, which passes for a slip until the eye shuts.
            self._slip = 0j
        if not (sure or self._slip):
            sure = self._is_blind(rest, pupil)
        return pupil - self._slip, sure

    def posture(self) -> Posture:
        """The head's place at the last sample that showed a lamp."""
        if not self._found or (self._rest and not self._slip):
            return Posture(self._t)
        shift = self._pupil - self._resting.shift - self._scale * self._moved(self._signal)
        discord = max(max(map(abs, self._leads.values())) - 2 * self._scatter, 0.0)
        return Posture(self._t, shift, self._scale, len(self._found) > 1, discord)

    def _is_blind(self, rest: Rest, pupil: complex) -> bool:
        """Whether the eye has turned further than on any target that showed reflections."""
        turn = self._turned(pupil - self._resting.shift)
        furthest = max(x * turn.real + y * turn.imag for x, y in rest.sighted)
        return abs(turn) ** 2 > furthest and _from_sighted(rest, turn) > _BLIND * self._reach

    def _slipped(self, rest: Rest, pupil: complex, signal: complex) -> complex:
        """The slip to correct: nothing within the slack, and soon beyond that all of it."""
        terms = zip(unstored(rest.bend), bends(signal), strict=True)
        finer = Linear.read(rest.linear)(signal) + sum(weight * term for weight, term in terms)
        slip = pupil - self._resting(signal) - finer
        if abs(slip) <= rest.slack:
            return 0j
        slack = math.hypot(rest.slack, _SLACK_AWAY * _from_sighted(rest, signal))
        return slip * min(max((abs(slip) / slack - 1) / (_ALL_SLIP - 1), 0), 1)

    def _followed(self, t: float, pupil: complex, arms: list[complex]) -> Match:
        """The last sample's lamps, if each is still in its place."""
        more = len(self._found) < min(len(arms), len(self._pattern.arm_at))
        jumped = abs(pupil - self._pupil - self._head_step) > _SACCADE * self._reach
        due = more and abs(t - self._searched_t) > _SEARCH_EVERY_S
        if jumped or due or abs(t - self._t) > CARRY_S:
            return {}
        near, last = _SAME_SPOT * self._reach, self._found.items()
        same = [(lamp, arm) for lamp, was in last for arm in arms if abs(arm - was) < near]
        found = dict(same)
        return found if len(found) == len(same) == len(last) else {}

    def _searched(self, t: float, pupil: complex, arms: list[complex], turn: complex) -> Match:
        since_s, near = abs(t - self._t), 2 * _SAME_SPOT * self._reach
        due = [old + step for old in self._look_alikes for step in (0, self._head_step)]
        known = {arm for arm in arms for place in due if abs(pupil - arm - place) < near}
        gone = set(range(len(self._pattern.arm_at))) - self._found.keys() if self._found else ()

        def expected(signal: complex, found: Match) -> float:
            doubted = _LOOK_ALIKE if known.issuperset(found.values()) else 0.0
            # A lamp that was missing before is hardly missed again: it may be covered, or off.
            again = (self._pattern.chance(n, signal) for n in gone if n not in found)
            excused = -_EXCUSED * sum(math.log(1 - chance) for chance in again)
            return self._continuity(signal - self._signal, turn, since_s) - doubted + excused

        found = self._pattern.match(arms, self._scale, expected)
        if len(found) < 2 and abs(self._scale - 1) > DISTANCE_SD:
            # The head may have come back to its usual distance unseen.
            usual = self._pattern.match(arms, 1.0, expected)
            if len(usual) > 2:
                found, self._scale = usual, 1.0
        self._searched_t = t
        self._look_alikes = [pupil - arm for arm in known]
        return found

    def _continuity(self, change: complex, turn: complex, since_s: float) -> float:
        """Log odds of this change of the signal, which is `turn` if only the eye has moved."""
        if since_s <= CARRY_S and turn:
            # As far as it was the head that moved the pupil, the signal has stayed.
            change -= turn * min(max((change / turn).real, 0), 1)
        else:
            change -= turn
        unsure = min(_SURE + _UNSURE_PER_S * since_s, _UNSURE)
        if since_s <= CARRY_S:
            unsure += _UNSURE_SHARE * abs(turn) / self._reach
        near = -2 * math.log(unsure) - (abs(change) / (unsure * self._reach)) ** 2 / 2
        return max(near, min(4 * math.log(unsure / _UNSURE), 0))

    def _measured(self, found: Match, since_s: float, turn: float) -> complex:
        pattern = self._pattern
        first, arm = next(iter(found.items()))
        rough = pattern.signal_at[first](arm / self._scale)
        # A lamp that is about to slide off the cornea is smeared.
        weights = {lamp: pattern.chance(lamp, rough) ** 2 for lamp in found}
        fade = math.exp(-since_s / _HANDOVER_S - turn / (_HANDOVER_REACH * self._reach))
        if len(found) > 1:
            self._rescale(found, weights, rough, since_s)
        own = {lamp: pattern.signal_at[lamp](arm / self._scale) for lamp, arm in found.items()}
        signal = _mean(own, weights)
        # The lamps that were there before say how far gaze has really moved since.
        if kept := {lamp: own[lamp] - lead for lamp, lead in self._leads.items() if lamp in own}:
            signal += fade * (_mean(kept, weights) - signal)
        self._leads = {lamp: each - signal for lamp, each in own.items()}
        return signal

    def _rescale(
        self, found: Match, weights: dict[int, float], signal: complex, since_s: float
    ) -> None:
        """Updates the pattern's size against the calibration's, which the head's distance sets."""
        usual = {lamp: self._pattern.arm_at[lamp](signal) for lamp in found}
        middle = _mean(usual, weights)
        size = overlap = 0.0
        for lamp, arm in found.items():
            spoke = usual[lamp] - middle
            size += weights[lamp] * abs(spoke) ** 2
            overlap += weights[lamp] * (arm * spoke.conjugate()).real
        doubt = (self._scatter / DISTANCE_SD) ** 2
        scale = min(max((overlap + doubt) / (size + doubt), _LEAST_SCALE), _MOST_SCALE)
        self._scale += (scale - self._scale) * (1 - math.exp(-since_s / _DISTANCE_S))


def _from_sighted(rest: Rest, signal: complex) -> float:
    return min(abs(signal - complex(x, y)) for x, y in rest.sighted)


def _mean(values: dict[int, complex], weights: dict[int, float]) -> complex:
    total, weight = 0j, 0.0
    for lamp, value in values.items():
        total += weights[lamp] * value
        weight += weights[lamp]
    return total / weight
