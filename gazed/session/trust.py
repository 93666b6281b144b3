"""When gaze is `ok`. Doubt comes from measurements, and goes only on evidence.

There are two doubts. A *flaw* speaks against a mapper as a whole: it stays with the mapper, passes
to those made from it, and only a validation clears it. A *shift* says that the signal may have
moved: it holds for every mapper that has not been seen to fit since, and one point can clear it.

The known fixations that raise and clear a doubt are kept as the mapper's evidence, from which
`drift/bound.py` also works out the bound.
"""

import math

from msgspec import Struct
from msgspec.structs import replace

from gazed.drift.anchoring import Effect, Footing
from gazed.drift.bound import Mend
from gazed.drift.evidence import Evidence, KnownFixation
from gazed.drift.looks import Look
from gazed.protocol.results import Validation
from gazed.session import older_evidence
from gazed.session.facts import Anchored, Checked, Validated
from gazed.session.records import Flaw, MapperRecord, Shift, ShiftCause
from gazed.session.state import Session

LEAST_AGREEMENT_DEG = 1.0
AGREEMENT_FACTOR = 1.5

_FLAWS: dict[Flaw, str] = {
    "failed": "the mapper failed its validation",
    "refused": "the mapper was refused when it was fitted",
    "borrowed": "the mapper was made for another person",
    "contradicted": "the mapper misses the targets that were shown last",
}
_SHIFTS: dict[ShiftCause, str] = {
    "restart": "the mapper is from before gazed was started, so the signal may have shifted",
    "signal": "the tracker was reconnected or lost its place, so the signal may have shifted",
    "screen": "the screen has changed",
    "person": "someone else has sat there since, so the signal may have shifted",
    "recalibrated": "the tracker itself has been calibrated again since",
    "misses": "two known fixations in a row were missed, so the signal may have shifted",
}


class Doubt(Struct, frozen=True):
    """Why gaze is doubtful, as a code and in words, and what mends that."""

    cause: str
    why: str
    mend: Mend | None
    """None if no command does."""
    remedy: str


def doubt(session: Session) -> Doubt | None:
    """What speaks against gaze, if anything does."""
    active = session.active
    if active is None:
        return None
    if active.flaw:
        # A validation that did not see the eye says nothing against the calibration.
        is_wrong = active.flaw == "failed" and is_too_far(active.validation)
        remedy = "Pass a validation, or calibrate again."
        mend: Mend = "calibrate" if is_wrong else "validate"
        return Doubt(active.flaw, _FLAWS[active.flaw], mend, remedy)
    if session.shifted:
        cause: ShiftCause = "restart" if active.seen_t is None else session.shift.cause
        wanted = "a second anchor or a check" if active.unconfirmed else "a check or an anchor"
        mend = "anchor" if cause == "misses" or disagreement_deg(session) else "check"
        return Doubt(cause, _SHIFTS[cause], mend, f"Send {wanted}, or calibrate again.")
    unbounded = (hazard for hazard in session.hazards if hazard.deg is None)
    return next((Doubt(each.cause, each.why, None, each.remedy) for each in unbounded), None)


def problem(session: Session, t: float) -> str | None:
    """A sentence for `status.problems`, if gaze is doubtful or likely to be off."""
    if found := doubt(session):
        return f"Gaze is doubtful: {found.why}. {found.remedy}"
    bound = session.bound
    if bound and (widening := bound.widening(t)) and widening.serious:
        return f"Gaze may be off: {widening.why}. {widening.remedy}"
    return None


def is_too_far(validation: Validation | None) -> bool:
    """Whether its error is past the limit. A moving target has no fixations to judge by."""
    if validation is None:
        return False
    error_deg = validation.accuracy_deg if validation.targets else validation.e_deg
    return (error_deg or 0) > validation.limit_deg


def footing(session: Session, mapper: MapperRecord) -> Footing:
    """What the next anchor has to go on, if it corrects this mapper."""
    if mapper.seen_t is not None and mapper.seen_t >= session.shift.t:
        return Footing.STEADY
    look = mapper.anchor_look
    if mapper.unconfirmed and look and look.start >= session.shift.t:
        return Footing.UNCONFIRMED
    if mapper.seen_t is not None and session.shift.cause == "misses":
        return Footing.MISSED
    return Footing.SHIFTED


def agreement_deg(mapper: MapperRecord, limit_deg: float) -> float:
    """A known fixation agrees with the mapper if it misses by no more than this."""
    error_deg = None
    if mapper.result:
        error_deg = mapper.result.error_deg
    elif mapper.validation:
        error_deg = mapper.validation.accuracy_deg
    return min(max(LEAST_AGREEMENT_DEG, AGREEMENT_FACTOR * (error_deg or 0)), limit_deg)


def disagreement_deg(session: Session) -> float | None:
    """The miss at the latest check or anchor, while that does not agree with the mapper."""
    active = session.active
    if active is None or session.limit_deg is None:
        return None
    since = max(session.shift.t, active.validation.t if active.validation else -math.inf)
    for latest in _since(active.evidence, since)[-1:]:
        if latest.miss_deg > agreement_deg(active, session.limit_deg):
            return latest.miss_deg
    return None


def remounted(session: Session, mapper: MapperRecord) -> MapperRecord:
    """The mapper with its gain unknown, if the headset may have come off since it last fitted."""
    if footing(session, mapper) is not Footing.SHIFTED:
        return mapper
    return replace(mapper, evidence=mapper.evidence.remounted(session.shift.t))


def after_snapshot(session: Session, told: Session) -> Session:
    if told.active is None:
        return told
    mapper = older_evidence.of_mapper(told.active, session if session.run == told.run else None)
    return told.using(remounted(told, mapper))


def after_shift(session: Session, shift: Shift) -> Session:
    session = replace(session, shift=max(shift, session.shift, key=lambda each: each.t))
    return session.using(remounted(session, session.active)) if session.active else session


def after_activation(session: Session, mapper: MapperRecord) -> Session:
    """The misses that another mapper had corrected count again."""
    mapper = remounted(session, older_evidence.of_mapper(mapper, session))
    return _after_misses(session.using(mapper), _since(mapper.evidence, session.shift.t)[-2:])


def after_validation(session: Session, mapper: MapperRecord, fact: Validated) -> Session:
    evidence = mapper.evidence.adding(fact.known or older_evidence.of_validation(fact))
    forecast = fact.forecast or mapper.forecast
    mapper = replace(mapper, validation=fact.figures, evidence=evidence, forecast=forecast)
    if fact.figures.passed:
        mapper = replace(mapper.seen(fact.start), flaw=None)
    else:
        mapper = replace(mapper, flaw="failed")
    return replace(session.using(mapper), limit_deg=fact.figures.limit_deg)


def after_check(session: Session, mapper: MapperRecord, fact: Checked) -> Session:
    if fact.miss_deg is None:
        return session
    known = fact.known or KnownFixation(fact.look, fact.miss_deg, fact.miss_deg)
    forecast = fact.forecast or mapper.forecast
    checked = replace(mapper, evidence=mapper.evidence.adding([known]), forecast=forecast)
    return _after_fixation(session, mapper, checked, fact)


def after_anchor(session: Session, mapper: MapperRecord, fact: Anchored) -> Session:
    anchored = replace(
        mapper.anchored(fact.outcome.mapper, fact.t, fact.look, fact.effect),
        definition=fact.definition,
        forecast=fact.forecast,
        evidence=fact.evidence or older_evidence.of_anchor(mapper, fact),
    )
    if fact.effect is not Effect.SLIP:
        return _after_fixation(session, mapper, anchored, fact)
    if (fact.miss_deg or 0) > fact.limit_deg:
        # The mappers from before it are as far off as these two anchors were.
        session = replace(session, shift=Shift(fact.look.start, "misses"))
    return replace(session.using(anchored.seen(fact.look.start)), limit_deg=fact.limit_deg)


def _after_fixation(
    session: Session, before: MapperRecord, after: MapperRecord, fact: Checked | Anchored
) -> Session:
    """The session with the mapper `after` a known fixation. The miss is by the one `before`."""
    look, session = fact.look, replace(session.using(after), limit_deg=fact.limit_deg)
    if fact.miss_deg is None or look.start < session.shift.t:
        return session
    is_news = not any(look.repeats(earlier) for earlier in _looks(before))
    if fact.miss_deg <= agreement_deg(after, fact.limit_deg):
        # A fixation that gaze was moved to fit cannot confirm the move.
        return session.using(after.seen(look.start)) if is_news or not session.shifted else session
    was_learnt = isinstance(fact, Anchored) and fact.effect is not Effect.HELD_BACK
    if was_learnt or not is_news:
        return session
    this = KnownFixation(look, fact.miss_deg, fact.miss_deg)
    return _after_misses(session, [*_since(before.evidence, session.shift.t)[-1:], this])


def _after_misses(session: Session, last_two: list[KnownFixation]) -> Session:
    """The session in doubt, if the active mapper misses both by more than the limit."""
    limit_deg, active = session.limit_deg, session.active
    if active is None or limit_deg is None or session.shifted or len(last_two) < 2:
        return session
    if any(fixation.miss_deg <= limit_deg for fixation in last_two):
        return session
    # The shift came before the first of the two, but after the mapper was last seen to fit.
    first_t = min(fixation.look.start for fixation in last_two)
    since_t = max(first_t, math.nextafter(active.seen_t or 0, math.inf))
    return replace(session, shift=Shift(since_t, "misses"))


def _since(evidence: Evidence, t: float) -> list[KnownFixation]:
    return [each for each in evidence.fixations if each.look.start >= t and not each.fitted]


def _looks(mapper: MapperRecord) -> list[Look | None]:
    """The known fixations that a mapper has met."""
    return [mapper.anchor_look, *(fixation.look for fixation in mapper.evidence.fixations)]
