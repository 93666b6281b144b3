"""From one state to the next. A fact about a mapper that the reader has missed changes nothing."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gazed.drift.hazards import Hazard
from gazed.session import facts, older_evidence, trust
from gazed.session.facts import Fact
from gazed.session.records import Person
from gazed.session.state import Session
from gazed.session.timetable import DisplayChange, changes_to


class Moment(NamedTuple):
    fact: Fact
    session: Session
    """From then until the next."""


def moments(recorded: Iterable[Fact]) -> Iterator[Moment]:
    session = Session.new(0.0)
    for fact in recorded:
        session = apply(session, fact)
        yield Moment(fact, session)


def from_the_start(recorded: list[Fact]) -> list[Fact]:
    """The facts, with each run's first snapshot also put before any that a reader heard sooner.

    Its mapper was in use even then, unless one of those facts changed it.
    """
    found: list[Fact] = []
    run = None
    for fact in recorded:
        if isinstance(fact, facts.Snapshot) and fact.session.run != run:
            run, active = fact.session.run, fact.session.active
            first = bisect_left(found, run, key=lambda each: each.t)
            changes = (facts.Activated, facts.Anchored, facts.Inferred, facts.Seated, facts.Named)
            if found[first:] and not any(isinstance(each, changes) for each in found[first:]):
                since = min(found[first].t, max(run, (active.t if active else None) or run))
                found.insert(first, replace(fact, t=since, seq=-1))
        found.append(fact)
    return found


def display_changes(before: Session, moment: Moment) -> list[DisplayChange]:
    """Return a moment's trial command, or else those that a reader has missed by then."""
    fact, session = moment
    if isinstance(fact, facts.TrialFact):
        return [fact.change()]
    if session.changes == before.changes:
        return []
    present, *coming = session.showings_from(fact.t)
    since = present.start or fact.t
    return [*changes_to(present.trial, present.areas, since), *(each.change for each in coming)]


def apply(session: Session, fact: Fact) -> Session:
    match fact:
        case facts.Snapshot(session=told):
            told = replace(told, mappers=session.mappers if told.run == session.run else {})
            if told.areas_t and not told.changes:  # Format 2 has only what they led to.
                told = replace(
                    told, changes=tuple(changes_to(told.trial, told.areas, told.areas_t))
                )
            return trust.after_snapshot(session, told)
        case facts.Seated(person=person, task=task):
            fresh = Session(session.run, person, session.shift, session.epoch)
            fresh = replace(fresh, first_run=session.first_run)
            return replace(fresh, task=task, hazards=session.hazards, mappers=session.mappers)
        case facts.Named(person=person):
            return _named(session, person)
        case facts.Tasked(task=task):
            return replace(session, task=task)
        case facts.TrialFact():
            return session.with_change(fact.change(), fact.t)
        case facts.Frozen(on=on):
            return replace(session, frozen=on, validated=False)
        case facts.Shifted(shift=shift, epoch=epoch):
            return replace(trust.after_shift(session, shift), epoch=epoch)
        case facts.Impaired(hazard=hazard):
            return replace(session, hazards=(*_hazards_but(session, hazard.cause), hazard))
        case facts.Mended(cause=cause):
            return replace(session, hazards=_hazards_but(session, cause))
        case facts.Began(purpose=purpose):
            return replace(session, collecting=purpose)
        case facts.Collected(id=None):
            return replace(session, collecting=None)
        case facts.Collected(targets=targets, purpose=purpose):
            validated = purpose == "validation"
            return replace(session, collecting=None, targets=targets, validated=validated)
        case facts.FitRefused(mapper=mapper):
            session = session.keeping(mapper) if mapper else session
            return session if fact.refit else replace(session, refusal=fact.result)
        case facts.Activated(mapper=mapper, cause="improved" | "undone"):
            return trust.after_activation(session, mapper)
        case facts.Activated(mapper=mapper):
            return replace(trust.after_activation(session, mapper), refusal=None)
        case facts.Validated() if session.active:
            return trust.after_validation(session, session.active, fact)
        case facts.Checked() if session.active:
            return trust.after_check(session, session.active, fact)
        case facts.Anchored() if session.active:
            return trust.after_anchor(session, session.active, fact)
        case facts.Inferred() if session.active:
            mapper = session.active.with_inferred(fact.mapper, fact.t)
            mapper = replace(mapper, definition=fact.definition, forecast=fact.forecast)
            evidence = fact.evidence or older_evidence.of_inferred(session.active, fact)
            return session.superseding(replace(mapper, evidence=evidence))
    return session


def _hazards_but(session: Session, cause: str) -> tuple[Hazard, ...]:
    return tuple(hazard for hazard in session.hazards if hazard.cause != cause)


def _named(session: Session, person: Person) -> Session:
    others = {key: m for key, m in session.mappers.items() if m.owner != session.person}
    named = replace(session, person=person, mappers=others, person_assumed=False)
    for mapper in session.mappers.values():
        if mapper.owner == session.person:
            named = named.keeping(replace(mapper, owner=person))
    return named.using(replace(named.active, owner=person)) if named.active else named
