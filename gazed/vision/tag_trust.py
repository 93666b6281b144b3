"""Which tags are still where gazed expects them.

A tag that is alone in view cannot be checked. So what was found while others were beside it is
remembered, until it is seen to fit them again or is given a new place.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.tags import Corners, TagFault, TagFaults, TagLayout
from gazed.vision.head_tracker import MISPLACED, Sighting
from gazed.vision.tag_turns import half_turned

_FRAMES = 3
"""So many in a row must agree on a fault, since one may be blurred."""
_BACK_SHARE = 0.3
"""A tag that had moved is back once it is within this share of that distance."""
_USUAL_FRAMES, _LEAST_USUAL_FRAMES = 300, 15
_POOR_FACTOR, _POOR_MARGIN_DEG = 3.0, 0.015
"""Lenses and paper always misfit a little. A poor fit is this much worse than the usual one."""
_GAZE_PER_MISFIT = 25.0
"""The pose takes up most of a small move, so gaze is this much further off than the corners."""


class Misled(NamedTuple):
    """A past stretch in which poses may have rested on a tag that had moved."""

    since: float
    deg: float
    """Infinite if it is not known how far."""


@dataclass
class _Standing:
    """What is known of one tag, for as long as it is expected at these corners."""

    corners: Corners
    misfits: int = 0
    """The frames in a row in which it has not fitted the others."""
    moved_mm: float = 0.0
    """Above zero if the others outvoted it."""
    doubt_deg: float = 0.0
    """How far off it may put gaze, where it is not known which of the tags has moved."""
    unchecked_since: float = math.inf
    """When a pose first rested on it after it was last seen to fit."""


class TagTrust:
    def __init__(self, earlier: TagFaults) -> None:
        """It goes on from the faults that an `earlier` one had found."""
        self._tags: dict[int, _Standing] = {}
        self._unexpected: dict[int, _Standing] = {}
        """Tags that are not in the layout now, but may come back to it."""
        for number, fault in earlier.tags.items():
            doubt_deg = math.inf if fault.doubt_deg is None else fault.doubt_deg
            self._unexpected[number] = _Standing(fault.corners, _FRAMES, fault.moved_mm, doubt_deg)
        # A small move shows only against how well the tags fitted before it.
        self._usual_misfit_deg = earlier.usual_misfit_deg
        self._fitting_frames = _LEAST_USUAL_FRAMES if earlier.usual_misfit_deg else 0

    def expect(self, layout: TagLayout) -> TagLayout:
        """Takes the tags' places, and returns those of the tags that have not moved from them."""
        known = self._unexpected | self._tags
        for number, corners in layout.items():
            if number not in known or known[number].corners != corners:
                known[number] = _Standing(corners)
        self._tags = {number: known.pop(number) for number in layout}
        self._unexpected = known
        return {number: tag.corners for number, tag in self._tags.items() if not tag.moved_mm}

    def faults(self, printed: TagLayout) -> TagFaults:
        """What speaks against any of these tags."""
        tags = {
            number: TagFault(
                tag.corners, tag.moved_mm, tag.doubt_deg if tag.doubt_deg < math.inf else None
            )
            for number, tag in (self._unexpected | self._tags).items()
            if printed.get(number) == tag.corners and (tag.moved_mm or tag.doubt_deg)
        }
        is_measured = self._fitting_frames >= _LEAST_USUAL_FRAMES
        return TagFaults(tags, self._usual_misfit_deg if tags and is_measured else 0.0)

    @property
    def moved_mm(self) -> dict[int, float]:
        """How far each outvoted tag is from its place."""
        return {number: tag.moved_mm for number, tag in self._tags.items() if tag.moved_mm}

    @property
    def disputed(self) -> list[int]:
        """Tags that do not fit each other at all, with too few beside them to say which moved."""
        return sorted(number for number, tag in self._tags.items() if tag.doubt_deg == math.inf)

    def doubt_deg(self, used: tuple[int, ...]) -> float:
        """How far off a pose from these tags may be. Infinite if it must not be used."""
        tags = [self._tags[number] for number in used if number in self._tags]
        return max((math.inf if tag.moved_mm else tag.doubt_deg for tag in tags), default=0.0)

    def take(self, sighting: Sighting) -> Misled | None:
        """Learns from a frame. Returns what that shows of earlier ones."""
        used = [self._tags[number] for number in sighting.used if number in self._tags]
        others = {number: self._tags[number] for number in sighting.others if number in self._tags}
        if sighting.problem == MISPLACED:
            in_view = [tag for tag in others.values() if not tag.moved_mm]
            return self._doubt(in_view, math.inf) if len(in_view) > 1 else None
        if len(used) > 1 and not self._fits_poorly(sighting.misfit_deg):
            return self._confirm(used, others, sighting)
        if not self.doubt_deg(sighting.used):
            for tag in used:
                tag.unchecked_since = min(tag.unchecked_since, sighting.pose.t)
        return self._doubt(used, _GAZE_PER_MISFIT * sighting.misfit_deg) if len(used) > 1 else None

    def _fits_poorly(self, misfit_deg: float) -> bool:
        if self._fitting_frames < _LEAST_USUAL_FRAMES:
            return False
        return misfit_deg > _POOR_FACTOR * self._usual_misfit_deg + _POOR_MARGIN_DEG

    def _confirm(
        self, used: list[_Standing], others: dict[int, _Standing], sighting: Sighting
    ) -> Misled | None:
        """The used tags vouch for each other, and show where the others are."""
        self._fitting_frames = min(self._fitting_frames + 1, _USUAL_FRAMES)
        surprise_deg = sighting.misfit_deg - self._usual_misfit_deg
        self._usual_misfit_deg += surprise_deg / self._fitting_frames
        for tag in used:
            tag.misfits, tag.doubt_deg = 0, 0.0
            tag.unchecked_since = math.inf
        misled = None
        for number, tag in others.items():
            off_mm = _off_mm(sighting.others[number], tag.corners)
            if off_mm < _BACK_SHARE * tag.moved_mm:
                self._tags[number] = _Standing(tag.corners)
            elif math.isfinite(off_mm) and not tag.moved_mm:
                tag.misfits += 1
                if tag.misfits >= _FRAMES:
                    tag.moved_mm, tag.doubt_deg = off_mm, 0.0
                    off_deg = math.degrees(math.atan(off_mm / sighting.pose.distance_mm))
                    misled = _misled([tag], off_deg) or misled
        return misled

    def _doubt(self, tags: list[_Standing], deg: float) -> Misled | None:
        """These do not fit each other, and any of them may be the cause."""
        for tag in tags:
            tag.misfits += 1
        lasting = [tag for tag in tags if tag.misfits >= _FRAMES]
        for tag in lasting:
            tag.doubt_deg = deg
        return _misled(lasting, deg)


def _off_mm(seen: Floats, expected: Corners) -> float:
    """How far a tag's corners are from their places, whichever way up it was drawn."""
    return min(float(np.hypot(*(each - expected).T).max()) for each in (seen, half_turned(seen)))


def _misled(tags: list[_Standing], deg: float) -> Misled | None:
    """The stretch in which these were relied on unchecked, which is told only once."""
    since = min((tag.unchecked_since for tag in tags), default=math.inf)
    for tag in tags:
        tag.unchecked_since = math.inf
    return Misled(since, deg) if since < math.inf else None
