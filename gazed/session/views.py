"""The session as clients see it: its messages, and its parts of replies."""

from collections.abc import Container, Iterable, Iterator

import msgspec

from gazed.geometry.screen import Pair
from gazed.mapping.identity import OWN_GAZE
from gazed.protocol.results import Body, as_body
from gazed.session import facts, trust
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord, Person
from gazed.session.state import Session

TopicMessage = tuple[str, Body]

_WHY = {"chosen": "chosen with `use`", "undone": "an anchor was undone"}


def messages(fact: facts.Fact, before: Session, after: Session) -> Iterator[TopicMessage]:
    if after.collecting != before.collecting:
        yield "calibration.state", {"collecting": after.collecting}
    if isinstance(fact, facts.Seated | facts.Activated) or _id(after) != _id(before):
        yield _announcement(after, _cause(fact), why_in_use(fact, after), fact.seq)
    elif after.doubtful != before.doubtful:
        why = "gaze is doubtful" if after.doubtful else "gaze is trusted again"
        yield _announcement(after, "trust", why, fact.seq)
    match fact:
        case facts.Activated(cause="calibrated" | "refitted") if fact.mapper.result:
            yield "calibration.result", as_body(fact.mapper.result)
        case facts.FitRefused():
            yield "calibration.result", as_body(fact.result)
        case facts.Validated():
            yield "calibration.validation", as_body(fact.figures)
        case facts.Checked():
            yield "calibration.check", as_body(fact.figures)
        case facts.Anchored():
            yield "calibration.anchor", as_body(fact.outcome)


def why_in_use(fact: facts.Fact, session: Session) -> str:
    if not session.active:
        return "a new participant" if isinstance(fact, facts.Seated) else "no mapper yet"
    cause = fact.cause if isinstance(fact, facts.Activated) else ""
    return _WHY.get(cause, session.active.why)


def _cause(fact: facts.Fact) -> str:
    """Return, as one word for programs, what brought a mapper into use or took it away."""
    match fact:
        case facts.Activated():
            return fact.cause
        case facts.Anchored():
            return "anchored"
        case facts.Inferred():
            return "inferred"
        case facts.Seated():
            return "person"
    return "restored"


def _id(session: Session) -> str | None:
    return session.active.id if session.active else None


def _kind(mapper: MapperRecord | None) -> str | None:
    if mapper and mapper.fit == OWN_GAZE:
        return "own gaze"
    if mapper and mapper.definition:
        return mapper.definition.kind
    return mapper.result.kind if mapper and mapper.result else None


def _announcement(session: Session, cause: str, why: str, seq: int) -> TopicMessage:
    active = session.active
    return "calibration.mapper", {
        "mapper": _id(session),
        "kind": _kind(active),
        "cause": cause,
        "why": why,
        "seq": seq,
        "doubtful": session.doubtful,
        "definition": msgspec.to_builtins(active.definition) if active else None,
    }


def greeting(session: Session, seq: int) -> Iterator[TopicMessage]:
    """What a reader has missed that comes now."""
    active = session.active
    yield _announcement(session, "restored", why_in_use(facts.Fact(), session), seq)
    if active and active.result:
        yield "calibration.result", as_body(active.result)
    if active and active.validation:
        yield "calibration.validation", as_body(active.validation)


def bound_deg(session: Session, t: float, place: Pair | None = None) -> float | None:
    bound = session.bound
    return bound.deg(t, place) if bound else None


def status(session: Session, t: float) -> Body:
    bound, shown = session.bound, session.showings_from(t)[0]
    return {
        "mapper": _id(session),
        "doubtful": session.doubtful,
        "doubt": msgspec.to_builtins(trust.doubt(session)),
        "bound_deg": bound_deg(session, t),
        "widened": msgspec.to_builtins(bound.widening(t)) if bound else None,
        "missed_deg": trust.disagreement_deg(session),
        "announced": session.person.known,
        "frozen": session.is_frozen,
        "participant": {"label": session.person.label, "task": session.task},
        "collecting": session.collecting,
        "person_problem": person_problem(session),
        "trial": {"id": shown.trial.id, "start": shown.trial.start} if shown.trial else None,
        "area_count": len(shown.areas),
    }


def report(session: Session) -> Body:
    active = session.active
    results = {
        "targets": session.targets,
        "result": session.result,
        "refused": session.refusal is not None,
        "active_result": active.result if active else None,
        "validation": active.validation if active else None,
    }
    return as_body(results) | {"trial": session.trial, "areas": session.areas}


def person_problem(session: Session) -> str | None:
    """Return why the person is in question, and what settles it."""
    if not session.person_assumed:
        return None
    return (
        f"gazed was restarted after a crash, and takes it that {_name(session.person)} still sits "
        "there. If so, send `confirm`. If not, send `participant` again."
    )


def person_warnings(moments: Iterable[Moment]) -> list[str]:
    """Return a warning for each person who was assumed after a restart, and never confirmed.

    A file that runs across a restart goes on with its last person, even if gazed forgot them.
    """
    unconfirmed: list[Person] = []
    last_known, in_question = None, False
    for fact, session in moments:
        person = session.person
        if person.known and not session.person_assumed:
            if in_question and person == last_known:
                unconfirmed.pop()
            last_known, in_question = person, False
            continue
        if person.known:
            last_known = person
        at_work = isinstance(fact, facts.TrialBegan | facts.Collected)
        if last_known and not in_question and (session.person_assumed or at_work):
            unconfirmed.append(last_known)
            in_question = True
    return [
        f"gazed was restarted, and nobody confirmed that {_name(person)} still sat there. "
        "What follows the restart may be another person's."
        for person in dict.fromkeys(unconfirmed)
    ]


def _name(person: Person) -> str:
    return person.label or "the same person"


def restorable(session: Session, owner: Person | None) -> Body:
    """Whose the mapper from before a restart is. With `own`, `use` would not borrow it."""
    own = not session.person.known or owner in (None, session.person)
    return {"label": owner.label if owner else None, "own": own}


def listing(session: Session, last_used: Container[str]) -> list[Body]:
    """Return the rows of `mappers`. A mapper that was lent is listed once, as its owner's."""
    rows: dict[str, Body] = {}
    for mapper in session.mappers.values():
        if not (mapper.borrowed and mapper.id in rows):
            rows[mapper.id] = _row(mapper, session) | {"last_used": mapper.id in last_used}
    return list(rows.values())


def _row(mapper: MapperRecord, session: Session) -> Body:
    owner = None if mapper.borrowed else mapper.owner
    result = mapper.result
    return {
        "id": mapper.id,
        "why": mapper.why,
        "t": mapper.t,
        "kind": _kind(mapper),
        "flaw": mapper.flaw,
        "formula": result.formula if result else None,
        "error_deg": result.error_deg if result else None,
        "accepted": result.accepted if result else None,
        "reasons": list(result.reasons) if result else None,
        "accuracy_deg": mapper.validation.accuracy_deg if mapper.validation else None,
        "anchored": mapper.id in (mapper.anchor, mapper.inferred)
        or mapper.fit not in (None, mapper.id),
        "corrected": bool(mapper.anchor or mapper.inferred),
        "usable": mapper.definition is not None,
        "undoable": mapper.before_anchor is not None,
        "participant": owner.label if owner else None,
        "own": owner == session.person,
        "active": mapper.id == _id(session),
    }
