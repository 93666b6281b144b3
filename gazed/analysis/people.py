"""Whose eyes are where in a recording. LabRecorder's file can run across several people."""

import math
from dataclasses import dataclass, field

from gazed.formats.recording import Recording
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import Person
from gazed.session.state import Session


@dataclass
class Part:
    """The time from `start` to `end`, in which one person wore the tracker."""

    start: float
    person: Person
    tasks: set[str] = field(default_factory=set)
    end: float = math.inf
    moments: list[Moment] = field(default_factory=list)
    """Not cut by time, since the last of one person's can be as old as the next one's first."""

    @property
    def task(self) -> str | None:
        """The task of a part that has no more than one."""
        return min(self.tasks, default=None)

    def participant(self, unannounced: str) -> str:
        """The name that tables give the person, which tells apart those without a label too."""
        if self.person.label:
            return self.person.label
        return f"unlabelled-{self.person.key}" if self.person.known else unannounced

    def of(self, recording: Recording) -> Recording:
        """The view of the recording that has only this part."""
        return recording.between(self.start, self.end, self.moments)


def people(recording: Recording) -> list[Part]:
    """A part for each person in turn. After a restart, it is the same until another is named."""
    before = Session.new(0.0)
    parts = [Part(-math.inf, before.person)]
    for moment in recording.moments:
        fact, session = moment
        last, person = parts[-1], session.person
        if person.known and person != last.person:
            only_named = isinstance(fact, facts.Named) or before.may_be(person)
            if only_named and not last.person.known:
                last.person = person
            else:
                last.end = fact.t
                parts.append(Part(fact.t, person))
        if session.task:
            parts[-1].tasks.add(session.task)
        parts[-1].moments.append(moment)
        before = session
    if task := recording.participant.get("task"):
        parts[0].tasks = {task}
    return parts


def people_by_task(recording: Recording) -> list[Part]:
    """A part for each person and task in turn."""
    return [part for whole in people(recording) for part in _by_task(whole)]


def _by_task(whole: Part) -> list[Part]:
    if len(whole.tasks) <= 1:
        return [whole]
    parts = [Part(whole.start, whole.person)]
    for moment in whole.moments:
        task = moment.session.task
        if task and parts[-1].task not in (None, task):
            parts[-1].end = moment.fact.t
            parts.append(Part(moment.fact.t, whole.person))
        if task:
            parts[-1].tasks.add(task)
        parts[-1].moments.append(moment)
    parts[-1].end = whole.end
    return parts
