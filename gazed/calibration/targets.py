"""The targets that a file lists, and how they form calibrations and validations."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

PAUSE_S = 30.0
LEAST_CALIBRATION = 5
LEAST_VALIDATION = 3
"""Fewer validation targets in a row were only held out of the calibration around them."""


class ListedTarget(NamedTuple):
    """A point that was to be looked at."""

    phase: str
    """Calibration, validation, anchor or check."""
    x: float
    y: float
    start: float
    end: float
    manner: Literal["fixated", "shown", "passing"] = "fixated"
    """The eye rested on it throughout; or it was on display, and has a window within that time; or
    it is the position of a moving target at `start`."""


class Phases(NamedTuple):
    """A file's targets, in order of time within each list."""

    calibrations: Sequence[Sequence[ListedTarget]] = ()
    validations: Sequence[Sequence[ListedTarget]] = ()
    others: Sequence[ListedTarget] = ()
    """Anchors and checks."""

    def last_calibration(self) -> Sequence[ListedTarget]:
        """The targets of the last calibration, or none."""
        return self.calibrations[-1] if self.calibrations else ()

    def its_validation(self) -> list[ListedTarget]:
        """Every validation target that no earlier calibration has a claim to."""
        targets = [target for validation in self.validations for target in validation]
        if len(self.calibrations) < 2:
            return targets
        return [target for target in targets if target.end > self.calibrations[-1][0].start]


def in_phases(targets: Iterable[ListedTarget], one_calibration: bool = False) -> Phases:
    """The targets, grouped as they were meant. `one_calibration` says that there is no second."""
    ordered = sorted(targets, key=lambda target: target.start)
    calibration = [target for target in ordered if target.phase == "calibration"]
    validation = [target for target in ordered if target.phase == "validation"]
    others = [target for target in ordered if target.phase in ("anchor", "check")]
    if not calibration:
        calibrations = []
    elif one_calibration:
        calibrations = [calibration]
    else:
        calibrations = _calibrations(calibration, validation)
    later_starts = [each[0].start for each in calibrations[1:]]
    return Phases(calibrations, _validations(validation, later_starts), others)


def _calibrations(
    targets: list[ListedTarget], validation: list[ListedTarget]
) -> list[list[ListedTarget]]:
    """The calibrations that these targets form. Each has targets enough to stand alone."""
    breaks = [index for index in range(1, len(targets)) if _begins_anew(targets, index, validation)]
    found: list[list[ListedTarget]] = []
    for first, last in pairwise([0, *breaks, len(targets)]):
        if not found or min(len(found[-1]), last - first) >= LEAST_CALIBRATION:
            found.append([])
        found[-1] += targets[first:last]
    return found


def _begins_anew(targets: list[ListedTarget], index: int, validation: list[ListedTarget]) -> bool:
    """Whether this target follows a pause, or a validation after which a place is shown again.

    Where no place comes again, the two phases were only shuffled.
    """
    before, target = targets[index - 1], targets[index]
    if target.start - before.end > PAUSE_S:
        return True
    end = attrgetter("end")
    first = bisect_right(validation, before.end, key=end)
    if bisect_left(validation, target.end, key=end) - first < LEAST_VALIDATION:
        return False
    earlier_places = {(each.x, each.y) for each in targets[:index]}
    return any((each.x, each.y) in earlier_places for each in targets[index:])


def _validations(
    targets: list[ListedTarget], calibration_starts: list[float]
) -> list[list[ListedTarget]]:
    """The validations that these targets form. A pause or a new calibration parts two."""
    found = [[target] for target in targets[:1]]
    for before, target in pairwise(targets):
        recalibrated = any(before.end <= t < target.end for t in calibration_starts)
        if recalibrated or target.start - before.end > PAUSE_S:
            found.append([])
        found[-1].append(target)
    return found
