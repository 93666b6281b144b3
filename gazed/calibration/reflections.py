"""Whether and how a calibration uses corneal reflections, judged on its own targets.

A head may rest for a calibration and move later, so a good showing of the pupil alone proves
little. Reflections that are less exact are kept, to correct slips that exceed their error.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from gazed.geometry.angles import Floats, to_deg
from gazed.geometry.screen import Screen
from gazed.mapping.reflections.lamps import Complexes, Lamps
from gazed.mapping.reflections.learning import learn_lamps, learn_rest
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows

_LEAST_SEEN, _MOSTLY_SEEN = 0.5, 0.75  # of the samples that show a pupil
# The most error that reflections may have: a factor on the pupil's, and degrees that are added.
# Several lamps vouch for each other, and a single one has only the targets to speak for it.
_SEVERAL, _SINGLE, _FOR_SLIPS = (2.0, 1.0), (0.5, -0.25), (4.0, 2.0)
_SLACK = 2.4  # times the error of the pupil and the reflections together


def choose_lamps(
    rows: Rows, screen: Screen, error_deg: Callable[[Rows], float]
) -> tuple[Lamps | None, ...]:
    """Each eye's lamps, or nothing if neither has any. `error_deg` cross-validates one eye."""
    chosen = tuple(_choose(rows.of_eye(index), screen, error_deg) for index in range(rows.eyes))
    return chosen if any(chosen) else ()


def _choose(rows: Rows, screen: Screen, error_deg: Callable[[Rows], float]) -> Lamps | None:
    if rows.glints is None:
        return None
    pupil, places = _points(rows.eye).ravel(), _points(to_deg(screen, rows.target)).ravel()
    if not (lamps := learn_lamps(pupil, _points(rows.glints), places)):
        return None
    corrected = reduced([lamps], rows)
    pairs = corrected.eye
    if (seen := np.isfinite(pairs[:, 0]).sum() / np.isfinite(pupil).sum()) < _LEAST_SEEN:
        return None
    uncorrected = dataclasses.replace(corrected, eye=np.where(np.isnan(pairs), np.nan, rows.eye))
    own_deg, pupil_deg = error_deg(corrected), error_deg(uncorrected)

    def is_within(factor: float, added_deg: float) -> bool:
        return own_deg < factor * pupil_deg + added_deg

    allowed = _SEVERAL if len(lamps.lamps) > 1 else _SINGLE
    if seen >= _MOSTLY_SEEN and is_within(*allowed):
        return lamps
    if not is_within(*_FOR_SLIPS):
        return None
    slack = float(_SLACK * np.hypot(own_deg, pupil_deg) * np.nanstd(pupil) / places.std())
    return replace(lamps, rest=learn_rest(lamps, pupil, _points(pairs)[:, 0], places, slack))


def _points(pairs: Floats) -> Complexes:
    return np.ascontiguousarray(pairs).view(np.complex128)
