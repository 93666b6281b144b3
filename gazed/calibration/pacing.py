"""Pacing by gaze: when the eye has settled on a target, and which target comes next.

There is no mapper yet, so the eye's own jump to the target is the ruler: it is as many degrees as
the target has moved. An eye that has not moved gives no ruler, and never counts as settled.
"""

from collections.abc import Iterable

import numpy as np

from gazed.calibration.collection import Window
from gazed.drift.looks import Look
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.mapper import split_eyes
from gazed.signal.history import History

CENTRE = (0.5, 0.5)
REACTION_S = 0.1
"""Until then, the eye is still where it was before the target appeared."""
REST_S, PARTS = 0.36, 6
"""The parts' medians must agree. The first part may hold a saccade's end, and is not used."""
LEAST_SAMPLES = 4
STEADY_DEG = 0.5
NOISES, NOISY_DEG = 4, 1.5
"""A noisy tracker is allowed this many times its noise instead, up to this much."""
LEAST_GAIN = 0.4
"""A jump that is smaller than this share of the usual, for its distance, fell short."""
MOST_REPEATS = 2
FLATTERS = (
    "Paced by gaze: only moments in which the eye was seen and steady were measured, so precision "
    "and data loss look better than in a timed validation."
)


class Settling:
    """Follows the eye from one target to the next."""

    def __init__(self, history: History, screen: Screen) -> None:
        self._history, self._screen = history, screen
        self._gains: list[float] = []

    def shorten(self, windows: list[Window], now: float) -> None:
        """End the last window `now`, if the eye has settled. Otherwise it keeps its usual time."""
        if not windows or now >= windows[-1].look.end:
            return
        *earlier, last = windows
        previous = (earlier[-1].look.x, earlier[-1].look.y) if earlier else CENTRE
        if rest := self._rest(last.look, previous, now):
            last.look = rest

    def _rest(self, look: Look, previous: Pair, now: float) -> Look | None:
        """The look up to `now`, if an eye has jumped to its target and come to rest."""
        if look.onset is None or now - REST_S < look.onset + REACTION_S:
            return None
        before = self._history.between(look.onset - REACTION_S, look.onset + REACTION_S)
        recent = self._history.between(now - REST_S, now)
        if len(recent) < LEAST_SAMPLES or recent.epoch[0] != recent.epoch[-1]:
            return None
        moved_deg = self._screen.apart_deg(previous, (look.x, look.y))
        least = LEAST_GAIN * np.median(self._gains or [0])
        for was, eye in zip(split_eyes(before.eye), split_eyes(recent.eye), strict=True):
            was = was[np.isfinite(was).all(axis=1)]
            if not (moved_deg and len(was) and np.isfinite(eye).all()):
                continue
            parts = np.array_split(eye, min(PARTS, len(eye)))
            course = np.array([np.median(part, axis=0) for part in parts])
            gain = float(np.hypot(*(course[-1] - np.median(was, axis=0)))) / moved_deg
            noise = np.median(np.hypot(*np.diff(eye, axis=0).T)) / np.sqrt(len(parts[0]))
            steady = min(max(STEADY_DEG * gain, NOISES * noise), NOISY_DEG * gain)
            if gain > least and np.hypot(*np.ptp(course, axis=0)) < steady:
                self._gains.append(gain)
                return Look(look.x, look.y, now - REST_S + REST_S / PARTS, now)
        return None


class Plan:
    """The targets that are still to be shown."""

    def __init__(self, places: Iterable[Pair]) -> None:
        self.left = list(places)
        self._repeated: list[Pair] = []
        # Where more than half go badly, the trouble is not one that repeating mends.
        self._most = (len(self.left) + 1) // 2

    def shown(self, place: Pair) -> bool:
        """Strike it off, and return whether this takes the place of a showing that went badly."""
        if place not in self.left:
            return False
        self.left.remove(place)
        return place in self._repeated

    def add(self, place: Pair) -> None:
        """Put it last. Its earlier showing is forgotten already."""
        self._repeated = [each for each in self._repeated if each != place]
        self.left = [each for each in self.left if each != place] + [place]

    def repeat(self, place: Pair) -> None:
        """Show it again, unless too much has been repeated."""
        room = len(self._repeated) < self._most and self._repeated.count(place) < MOST_REPEATS
        if room and place not in self.left:
            self._repeated.append(place)
            self.left.append(place)
