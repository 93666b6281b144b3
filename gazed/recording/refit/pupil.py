"""Widens a refit's bound while the pupil is of a size at which the refit is unconfirmed.

The live allowance is for the live mapper, which may have learnt from other fixations or from none.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from gazed.drift.hazards import PUPIL, Hazard, for_pupil
from gazed.geometry.screen import Screen
from gazed.mapping.pupil_findings import allowance_deg
from gazed.mapping.rows import Rows, runs
from gazed.recording.refit.fits import FitInUse
from gazed.session import facts
from gazed.session.apply import Moment

_OVER_S = 1.0


def allow_for_pupil(fits: Sequence[FitInUse], outline: Rows, screen: Screen) -> None:
    """Adds the hazards to each fit's moments. `outline` has a few samples of every second."""
    ends = [in_use.start for in_use in fits[1:]] + [math.inf]
    for in_use, end in zip(fits, ends, strict=True):
        start = in_use.moments[0].fact.t
        rows = outline[np.flatnonzero((outline.t > start) & (outline.t < end))]
        if rows and (changes := list(_changes(in_use, rows, screen))):
            in_use.moments = list(_with_changes(in_use.moments, changes))


def _changes(in_use: FitInUse, rows: Rows, screen: Screen) -> Iterator[facts.Fact]:
    """The facts by which the refit's own allowance comes, changes and goes."""
    if not (in_use.fit and (mapper := in_use.fit.calibration.mapper)):
        return
    standing, calibrated = None, in_use.fit.record.samples is not None
    for each in runs(rows.t // _OVER_S):
        moment = rows[each]
        t = float(moment.t[0])
        hindsight = in_use.correction_at(t).hindsight
        if mapper.pupil_shifts is not hindsight.pupil_shifts:
            weights = tuple(hindsight.weights)
            mapper = replace(mapper, weights=weights, pupil_shifts=hindsight.pupil_shifts)
        if (needed_deg := allowance_deg(mapper, screen, moment, calibrated)) is None:
            continue
        hazard = for_pupil(standing, t - _OVER_S / 2, needed_deg)
        if hazard is not standing:
            yield facts.Impaired(hazard, t=t) if hazard else facts.Mended(PUPIL, t=t)
        standing = hazard


def _with_changes(moments: list[Moment], changes: list[facts.Fact]) -> Iterator[Moment]:
    """The moments with these facts among them. Of two hazards of one cause, the larger counts."""
    session = moments[0].session
    own: tuple[Hazard, ...] = ()
    merged: Iterable[Moment | facts.Fact] = heapq.merge(moments, changes, key=_time)
    for each in merged:
        if isinstance(each, Moment):
            fact, session = each
        else:
            fact = each
            own = (each.hazard,) if isinstance(each, facts.Impaired) else ()
        yield Moment(fact, replace(session, hazards=(*session.hazards, *own)))


def _time(each: Moment | facts.Fact) -> float:
    return each.fact.t if isinstance(each, Moment) else each.t
