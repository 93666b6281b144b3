"""Which anchors an eye's track remembers, once there are more than a fit has time for.

The latest show the drift. Of the older ones, those are kept that alone show some size of the pupil
or, where the tracker gives gaze, some part of the screen.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import Fixation


class Room(NamedTuple):
    """For how many known anchors there is room, and how many of those are simply the latest."""

    known: int
    latest: int


RAW_ROOM = Room(known=24, latest=16)
GAZE_ROOM = Room(known=80, latest=24)
MAX_INFERRED = 32
"""Inferred anchors have their own room, and never push the known ones out."""

# Anchors that differ by less than this, in screens or in the logarithm of the pupil's size, are
# alike. One is spare once it has enough others that are.
_ALIKE_PLACE, _ALIKE_SIZE = 0.08, 0.12
_ENOUGH = 2
_UNLIKE = 1e3


def remembered(anchors: Sequence[Fixation], gives_gaze: bool) -> tuple[Fixation, ...]:
    """The anchors that there is room for, since the tracker was last calibrated."""
    renewals = [number for number, anchor in enumerate(anchors) if anchor.renewed]
    anchors = anchors[max(renewals, default=0) :]
    known = telling(anchors, gives_gaze)
    inferred = [number for number, anchor in enumerate(anchors) if anchor.inferred]
    if len(known) + len(inferred) < len(anchors):
        # None is older than the oldest known one, lest a known jump pass to an inferred one.
        inferred = [number for number in inferred if number > known[0]]
    return chosen(anchors, {*known, *inferred[-MAX_INFERRED:]})


def telling(anchors: Sequence[Fixation], gives_gaze: bool) -> list[int]:
    """The numbers of the known anchors that there is room for."""
    room = GAZE_ROOM if gives_gaze else RAW_ROOM
    known = [number for number, anchor in enumerate(anchors) if not anchor.inferred]
    kept = known[: room.known]
    if len(known) == len(kept):
        return kept
    traits = _traits(anchors, gives_gaze)
    for number in known[room.known :]:
        kept.append(number)
        apart = np.linalg.norm(traits[kept[: -room.latest], None] - traits[kept], axis=2)
        # Each is nearest to itself, so this is the distance within which it has enough company.
        lonely = np.partition(apart, _ENOUGH, axis=1)[:, _ENOUGH]
        del kept[int(np.maximum(lonely, 1).argmin())]
    return kept


def chosen(anchors: Sequence[Fixation], numbers: Collection[int]) -> tuple[Fixation, ...]:
    """Some of the anchors, in order. The jump of one that is left out passes to the next."""
    kept = []
    jumped = renewed = remounted = False
    for number, anchor in enumerate(anchors):
        jumped |= anchor.jumped
        renewed |= anchor.renewed
        remounted |= anchor.remounted
        if number in numbers:
            kept.append(replace(anchor, jumped=jumped, renewed=renewed, remounted=remounted))
            jumped = renewed = remounted = False
    return tuple(kept)


def _traits(anchors: Sequence[Fixation], gives_gaze: bool) -> Floats:
    """A row for each anchor, so that those which are alike are within a distance of 1."""
    sizes = np.log([anchor.pupil or math.nan for anchor in anchors])
    traits = [np.nan_to_num(sizes) / _ALIKE_SIZE]
    if gives_gaze:
        traits.append(np.array([anchor.target for anchor in anchors]) / _ALIKE_PLACE)
        traits.append(_UNLIKE * np.cumsum([anchor.renewed for anchor in anchors]))
    return np.column_stack(traits)
