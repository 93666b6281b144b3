"""Whose eyes are where in a recording. LabRecorder's file can run across several people."""

import math
import re
from dataclasses import dataclass, field

from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import Person
from gazed.session.state import Session


@dataclass
class Sitting:
    """The time from `start` to `end` in which one person wore the tracker."""

    start: float
    person: Person
    tasks: set[str] = field(default_factory=set)
    end: float = math.inf
    moments: list[Moment] = field(default_factory=list)
    """Not cut by time, since the last of one person's can be as old as the next one's first."""

    def part_of(self, recording: Recording) -> Recording:
        return recording.between(self.start, self.end, self.moments)


def bids_label(text: str, entity: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text.removeprefix(f"{entity}-"))


def sittings(recording: Recording) -> list[Sitting]:
    """After a restart, the person is taken to be the same until another is announced."""
    before = Session.new(0.0)
    found = [Sitting(-math.inf, before.person)]
    for fact, session in recording.moments:
        last, person = found[-1], session.person
        if person.known and person != last.person:
            if not last.person.known and (isinstance(fact, facts.Named) or before.may_be(person)):
                last.person = person
            else:
                last.end = fact.t
                found.append(Sitting(fact.t, person))
        found[-1].tasks |= {session.task} if session.task else set()
        found[-1].moments.append(Moment(fact, session))
        before = session
    if task := recording.participant.get("task"):
        found[0].tasks = {task}
    return found


def choose(recording: Recording, found: list[Sitting], subject: str | None) -> Sitting:
    """The only one, the one that `subject` names, or else the only one with targets or markers."""

    def is_active(sitting: Sitting) -> bool:
        shown = sitting.part_of(recording).about("calibration.window", "marker")
        return any('"cmd"' not in str(message.get("text")) for message in shown)

    labelled = (each for each in found if each.person.label)
    named = [each for each in labelled if bids_label(each.person.label or "", "sub") == subject]
    for choice in (found, named or list(filter(is_active, found))):
        if len(choice) == 1:
            return choice[0]
    names = ", ".join(each.person.label or "one without a label" for each in found)
    raise GazedError(
        f"The recording holds several people ({names}), and a BIDS run is one person's. Give "
        "--subject with a label that occurs once, or export it as CSV."
    )
