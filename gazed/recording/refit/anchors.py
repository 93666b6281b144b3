"""Which anchors correct a refit's gaze.

They are those that the last live mapper of a fit's time had met. So an anchor that was undone is
left out, and so is an inferred one that was withdrawn. Each is then judged afresh.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.drift.hindsight import AnchorRows
from gazed.drift.looks import InferredAnchor, Look
from gazed.recording.refit.fits import Correction, FitInUse, Refit
from gazed.recording.refit.samples import RecordedHistory
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord, Shift
from gazed.session.review import told_late

_INFERRED_GAP_S = 1.0
"""Each anchor costs a map of its own, and closer ones show no more of the drift."""


@dataclass(frozen=True)
class _Measured:
    """A known fixation that was only measured at `t`."""

    t: float
    look: Look


@dataclass(frozen=True)
class _Step:
    """A fact by which one live mapper gave way to the next."""

    fact: facts.Anchored | facts.Inferred | _Measured
    corrected: MapperRecord | None
    shift: Shift
    """The signal's last, as far as was known then."""
    checked_t: float = -math.inf
    """When a check or a validation had last seen gaze fit."""


@dataclass(frozen=True)
class _KnownAnchor:
    look: Look
    is_first_after_shift: bool = False
    remounted: bool = False


@dataclass
class _Side:
    """The anchors on one side of a shift, which say nothing about the other side."""

    start: float = -math.inf
    earliest_t: float = -math.inf
    anchors: list[_KnownAnchor | InferredAnchor] = field(default_factory=list)


class RefitAnchors:
    def __init__(
        self, moments: Sequence[Moment], history: RecordedHistory, inferred: bool, checks: bool
    ) -> None:
        """With `inferred` those anchors count too. With `checks`, so do checks and validations."""
        self._history, self._inferred, self._checks = history, inferred, checks
        self._told_late = list(told_late(moments))
        self._made_by: dict[str, _Step] = {}
        checked_t = -math.inf
        for (_, before), (fact, after) in pairwise(moments):
            if before.active is None or after.active is None:
                continue
            if isinstance(fact, facts.Anchored | facts.Inferred):
                step = _Step(fact, before.active, before.shift, checked_t)
                self._made_by[after.active.id] = step
            elif isinstance(fact, facts.Checked | facts.Validated) and not checks:
                has_fitted = after.active.seen_t != before.active.seen_t
                checked_t = fact.t if has_fitted else checked_t

    def corrections(self, in_use: FitInUse, fit: Refit) -> list[Correction]:
        """The corrected gaze of a fit's time, for each side of each shift."""
        last = in_use.moments[-1].session.active
        steps = self._steps_to(last)
        first = steps[0].corrected if steps else last
        calibration = self._history.with_earlier_anchors(fit.calibration, first, self._inferred)
        if self._checks:
            steps = sorted([*steps, *self._measured(in_use)], key=lambda step: step.fact.t)
        steps = [step for step in steps if step.fact.t > fit.ended and not self._is_misled(step)]
        corrections = []
        for side in self._sides(steps, fit):
            # Their samples are fetched one at a time, since all of them grow with the recording.
            hindsight = calibration.hindsight(map(self._rows, side.anchors))
            corrections.append(Correction(side.start, hindsight, side.earliest_t))
            if hindsight.outlasts_shifts:
                calibration = replace(calibration, tracks=hindsight.tracks)
        return corrections

    def _is_misled(self, step: _Step) -> bool:
        """Whether it came after a shift that gazed was only told of later, such as a new person."""
        return any(step.shift.t < since < step.fact.t <= told for since, told in self._told_late)

    def _measured(self, in_use: FitInUse) -> Iterator[_Step]:
        """The checks and validation targets that were never made anchors, as in an import.

        One that was made an anchor counts as that, and so not at all if it was undone.
        """
        collections = {each.id: each for each in self._history.collections}
        anchored = {
            step.fact.look
            for step in self._made_by.values()
            if isinstance(step.fact, facts.Anchored)
        }
        for fact, session in in_use.moments:
            looks: Sequence[Look] = ()
            if isinstance(fact, facts.Checked):
                looks = [fact.look]
            elif isinstance(fact, facts.Validated) and fact.samples in collections:
                looks = collections[fact.samples].looks
            elif isinstance(fact, facts.Validated):  # A tracker's own, whose samples are carried.
                looks = [known.look for known in fact.known]
            for look in looks:
                if look not in anchored and not session.shifted:
                    yield _Step(_Measured(fact.t, look), session.active, session.shift)

    def _steps_to(self, mapper: MapperRecord | None) -> list[_Step]:
        """The steps that led to a mapper, from the first."""
        steps: list[_Step] = []
        # The limit is for a damaged file, whose mappers may go round in a circle.
        while mapper and len(steps) < len(self._made_by):
            step = self._made_by.get(mapper.inferred or mapper.anchor or "")
            if step is None:
                break
            steps.append(step)
            mapper = step.corrected
        return steps[::-1]

    def _sides(self, steps: list[_Step], fit: Refit) -> list[_Side]:
        sides = [_Side()]
        inferred: dict[float, InferredAnchor] = {}
        for step in steps:
            fact = step.fact
            if isinstance(fact, facts.Inferred):
                inferred |= {anchor.look.start: anchor for anchor in fact.anchors}
                for start in fact.withdrawn:
                    inferred.pop(start, None)
            elif rows := self._history.fixation(fact.look):
                sides[-1].anchors += self._spaced(inferred)
                inferred = {}
                jumped = isinstance(fact, facts.Anchored) and fact.effect is Effect.JUMP
                after_shift = jumped and step.shift.t > fit.first_t
                if after_shift and step.shift.t > sides[-1].start:
                    sides.append(_Side(step.shift.t, earliest_t=float(rows.t[-1])))
                if isinstance(fact, facts.Anchored) and fact.effect is Effect.SLIP:
                    sides += _after_a_check(sides[-1], step.checked_t, fit)
                remounted = after_shift and step.shift.cause != "misses"
                sides[-1].anchors.append(_KnownAnchor(fact.look, after_shift, remounted))
        sides[-1].anchors += self._spaced(inferred)
        return sides

    def _spaced(self, by_start: dict[float, InferredAnchor]) -> Iterator[InferredAnchor]:
        """The inferred anchors that count, spaced out.

        Those on both sides of a slip stay, since it is put halfway between two anchors.
        """
        if not self._inferred:
            return
        ordered = [by_start[start] for start in sorted(by_start)]
        due_t = -math.inf
        for anchor, following in zip_longest(ordered, ordered[1:]):
            at_a_slip = anchor.slipped or (following is not None and following.slipped)
            if (anchor.look.start >= due_t or at_a_slip) and self._history.fixation(anchor.look):
                due_t = anchor.look.start + _INFERRED_GAP_S
                yield anchor

    def _rows(self, anchor: _KnownAnchor | InferredAnchor) -> AnchorRows:
        rows = self._history.fixation(anchor.look)
        if isinstance(anchor, InferredAnchor):
            return AnchorRows(rows, anchor.slipped, anchor.vague_deg)
        return AnchorRows(rows, anchor.is_first_after_shift, remounted=anchor.remounted)


def _after_a_check(side: _Side, checked_t: float, fit: Refit) -> list[_Side]:
    """A side of its own for a slip, if gaze was seen to fit since the anchor before it.

    The side's last anchor is the first of the slip, and moves there. Left where it is, the slip
    would be put halfway between two anchors, which may be before that check.
    """
    if not side.anchors or not isinstance(first := side.anchors[-1], _KnownAnchor):
        return []
    anchored_t = max([fit.ended, side.start, *(each.look.end for each in side.anchors[-2:-1])])
    if not anchored_t < checked_t < first.look.start:
        return []
    side.anchors.pop()
    start = (checked_t + first.look.start) / 2
    return [_Side(start, first.look.end, [_KnownAnchor(first.look, is_first_after_shift=True)])]
