"""Holds a mapper to known fixations: from their samples at first, and later from one reading."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from gazed.drift.evidence import Evidence, KnownFixation, Reading
from gazed.drift.looks import Look
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.pose import to_ahead
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import median
from gazed.mapping.rows import Rows

Gazer: TypeAlias = Callable[[Rows], Floats]


def known_fixation(rows: Rows, gaze: Floats, screen: Screen) -> KnownFixation | None:
    """One fixation's miss, from a mapper's gaze for each of its rows. None if the eye was unseen.

    The median counts, since a blink that the tracker does not flag is no error of the mapper.
    """
    targets = rows.target if rows.poses is None else to_ahead(rows.target, rows.poses, screen)
    offsets = gaze - targets
    seen = np.flatnonzero(np.isfinite(offsets).all(axis=1))
    if not len(seen):
        return None
    offset = median(offsets[seen])
    typical = seen[np.linalg.norm(offsets[seen] - offset, axis=1).argmin()]
    target = targets[typical]
    miss_deg = round(float(error_deg(screen, target + offset, target)), 3)
    look = Look(float(target[0]), float(target[1]), float(rows.t[0]), float(rows.t[-1]))
    reading = Reading(
        _stored(rows.eye[typical]),
        None if rows.pupil is None else _stored(rows.pupil[typical]),
        None if rows.glints is None else _stored(rows.glints[typical]),
    )
    return KnownFixation(look, miss_deg, miss_deg, reading)


def known_fixations(
    rows: Rows, gaze: Floats, showings: Sequence[slice], screen: Screen
) -> tuple[KnownFixation, ...]:
    """The miss at each showing of a target that was seen. A moving target counts as one."""
    known = (known_fixation(rows[at], gaze[at], screen) for at in showings or [slice(0, None)])
    return tuple(filter(None, known))


def held_to(gaze: Gazer, fixations: Sequence[KnownFixation], screen: Screen) -> list[KnownFixation]:
    """The same fixations with the misses of this gaze, as far as those can be measured."""
    measured = list(fixations)
    readings = {number: each.reading for number, each in enumerate(fixations) if each.reading}
    if not readings:
        return measured
    pupil = [reading.pupil for reading in readings.values()]
    glints = [reading.glints for reading in readings.values()]
    rows = Rows.of(
        [fixations[number].look.start for number in readings],
        np.array([reading.eye for reading in readings.values()], float),
        [fixations[number].place for number in readings],
        pupil=np.array(pupil, float) if all(pupil) else None,
        glints=np.array(glints, float) if all(glints) else None,
    )
    misses_deg = error_deg(screen, gaze(rows), rows.target)
    for number, miss_deg in zip(readings, misses_deg.tolist(), strict=True):
        if math.isfinite(miss_deg):
            measured[number] = replace(fixations[number], miss_deg=round(miss_deg, 3))
    return measured


def corrected(evidence: Evidence, gaze: Gazer, screen: Screen) -> Evidence:
    """The evidence, less the misses that the gaze of a later mapper has corrected.

    No miss grows, since a mapper that follows a drift must leave the older fixations behind.
    """
    measured = held_to(gaze, evidence.fixations, screen)
    lesser = [
        min(was, now, key=lambda each: each.miss_deg)
        for was, now in zip(evidence.fixations, measured, strict=True)
    ]
    return replace(evidence, fixations=tuple(lesser))


def _stored(values: Floats) -> tuple[float | None, ...]:
    return tuple(value if math.isfinite(value) else None for value in values.tolist())
