"""Which fit is in use when. It is read off the session's states."""

import dataclasses
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gazed.calibration.calibration import Calibration
from gazed.drift.hindsight import Hindsight
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import combine
from gazed.mapping.rows import Rows
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord
from gazed.session.state import Session


@dataclass(frozen=True)
class Refit:
    """One calibration of the recording, fitted again."""

    record: MapperRecord
    calibration: Calibration
    began: float
    """When its collection began."""
    first_t: float
    """The time of its first sample. It is -inf if that is from before the file began."""
    ended: float
    epoch: int

    def replaces(self, live: MapperRecord | None) -> bool:
        """Whether a live mapper goes back to the same calibration."""
        return live is not None and live.origin == self.record.origin


@dataclass(frozen=True)
class Correction:
    """Gaze from `start` on, between two possible shifts of the signal."""

    start: float
    hindsight: Hindsight
    earliest_t: float
    """A shift came at `start`, so the first anchor after it holds back to there."""

    def each_eye(self, rows: Rows) -> Floats:
        rows = self.hindsight.prepared(rows)
        t = np.maximum(rows.t, self.earliest_t)
        return self.hindsight.each_eye(dataclasses.replace(rows, t=t))

    def gaze(self, rows: Rows, t: float | None = None) -> Floats:
        """The gaze of these samples, or what they would give at the time `t`."""
        if t is not None:
            rows = self.hindsight.prepared(rows)
            rows = dataclasses.replace(rows, t=np.full(len(rows), t))
        return combine(self.each_eye(rows), self.hindsight.weights)


@dataclass
class FitInUse:
    """The time from `start` in which one refit is in use, or else the live mappers."""

    start: float
    fit: Refit | None
    moments: list[Moment] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)

    def correction_at(self, t: float) -> Correction:
        return self.corrections[bisect_right(self.corrections, t, key=lambda c: c.start) - 1]


def fits_in_use(moments: Sequence[Moment], fits: Sequence[Refit]) -> list[FitInUse]:
    """Each calibration applies from its own start, until another mapper or person takes over."""
    collected_here = [fit for fit in fits if math.isfinite(fit.first_t)]
    waiting = sorted(collected_here, key=lambda fit: -fit.began)
    by_origin = {fit.record.origin: fit for fit in fits}
    found, before = [FitInUse(-math.inf, None)], Session.new(0.0)
    for moment in moments:
        fact, session = moment
        # In virtual time, what came just before a calibration can bear the same time.
        until = fact.t if isinstance(fact, facts.Began) else math.nextafter(fact.t, -math.inf)
        while waiting and waiting[-1].began <= until:
            found.append(FitInUse(fact.t, waiting.pop()))
        fit = by_origin.get(session.active.origin) if session.active else None
        if _takes_over(fact, before, session) and (fit is not found[-1].fit or _is_choice(fact)):
            found.append(FitInUse(fact.t, fit))
        found[-1].moments.append(moment)
        before = session
    return [each for each in found if each.moments]


def _is_choice(fact: facts.Fact) -> bool:
    return isinstance(fact, facts.Activated) and fact.cause in ("chosen", "own gaze")


def _takes_over(fact: facts.Fact, before: Session, after: Session) -> bool:
    if isinstance(fact, facts.Activated):
        return fact.cause not in ("undone", "improved")
    if isinstance(fact, facts.Snapshot):
        return _sitting(before) != _sitting(after)
    return isinstance(fact, facts.Seated)


def _sitting(session: Session) -> tuple[object, ...]:
    """What a snapshot must change to be more than a repeat."""
    return session.run, session.person, session.active.origin if session.active else None
