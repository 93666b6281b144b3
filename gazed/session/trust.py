"""When gaze is `ok`. Doubt comes from measurements, and goes only on evidence.

There are two doubts. A *flaw* speaks against a mapper as a whole: it stays with the mapper, passes
to those made from it, and only a validation clears it. A *shift* says that the signal may have
moved: it holds for every mapper that has not been seen to fit since, and one point can clear it.
"""

import math

from msgspec.structs import replace

from gazed.session.facts import Anchored, Checked, Validated
from gazed.session.records import Flaw, MapperRecord, Shift, ShiftCause
from gazed.session.state import Session

LEAST_AGREEMENT_DEG = 1.0
AGREEMENT_FACTOR = 1.5
_BOUND_PER_MEAN = 1.7  # The radius that holds 90% of normal errors, in their mean size.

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


def grounds(session: Session) -> tuple[Flaw | ShiftCause, str] | None:
    """Why gaze is doubtful, as a code and in words."""
    if not (session.doubtful and (active := session.active)):
        return None
    if active.flaw:
        return active.flaw, _FLAWS[active.flaw]
    cause = "restart" if active.seen_t is None else session.shift.cause
    return cause, _SHIFTS[cause]


def doubt(session: Session) -> str | None:
    """Why gaze is doubtful, and what mends it."""
    if not ((found := grounds(session)) and (active := session.active)):
        return None
    evidence = "a second anchor or a check" if active.unconfirmed else "a check or an anchor"
    remedy = "Pass a validation" if active.flaw else f"Send {evidence}"
    return f"Gaze is doubtful: {found[1]}. {remedy}, or calibrate again."


def agreement_deg(mapper: MapperRecord, limit_deg: float) -> float:
    """A known fixation agrees with the mapper if it misses by no more than this."""
    error_deg = None
    if mapper.result:
        error_deg = mapper.result.error_deg
    elif mapper.validation:
        error_deg = mapper.validation.accuracy_deg
    return min(max(LEAST_AGREEMENT_DEG, AGREEMENT_FACTOR * (error_deg or 0)), limit_deg)


def after_shift(session: Session, shift: Shift) -> Session:
    return replace(session, shift=max(shift, session.shift, key=lambda s: s.t), missed=False)


def after_validation(session: Session, mapper: MapperRecord, fact: Validated) -> Session:
    shown_deg = _BOUND_PER_MEAN * (fact.figures.accuracy_deg or 0)
    bound = mapper.bound and mapper.bound.at_least(fact.start, shown_deg)
    mapper = replace(mapper, validation=fact.figures, bound=bound)
    if not fact.figures.passed:
        return session.using(replace(mapper, flaw="failed"))
    # A redo passes on targets from before the last miss, and so does not outweigh it.
    missed = session.missed and bool(session.last_look and session.last_look.start > fact.start)
    return replace(session.using(replace(mapper.seen(fact.start), flaw=None)), missed=missed)


def after_fixation(session: Session, mapper: MapperRecord, fact: Checked | Anchored) -> Session:
    """An anchor's `miss_deg` is by the mapper from before it."""
    look = fact.look
    effect = fact.effect if isinstance(fact, Anchored) else None
    if fact.miss_deg is None or look.start < session.shift.t:
        return session
    far, learnt = fact.miss_deg > fact.limit_deg, effect not in (None, "held back")
    checks_an_anchor = effect is None and look.repeats(mapper.anchor_look)
    is_news = not (checks_an_anchor or look.repeats(session.last_look))
    if effect == "slip":
        # The mappers from before it are as far off as these two anchors were.
        session = after_shift(session, Shift(look.start, "misses")) if far else session
        session = session.using(mapper.seen(look.start))
    elif fact.miss_deg <= agreement_deg(mapper, fact.limit_deg):
        if is_news or not session.shifted:
            session = session.using(mapper.seen(look.start))
    elif far and is_news and not learnt and session.missed and not session.shifted:
        # It came before the first of the two, but after the mapper was last seen to fit.
        first_t = min(look.start, (session.last_look or look).start)
        since_t = max(first_t, math.nextafter(mapper.seen_t or 0, math.inf))
        session = after_shift(session, Shift(since_t, "misses"))
    missed = not learnt and (far if is_news else session.missed)
    return replace(session, last_look=look, missed=missed)
