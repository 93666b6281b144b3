"""What each recording of a study must know of the others: their names, and their later misses."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import reduce
from operator import attrgetter, or_
from typing import NamedTuple

from gazed.analysis.schedule import Schedule
from gazed.recording.members import Member, on_all_cores
from gazed.session.names import OwnNames
from gazed.session.review import LATE_S, Sequel


class _Survey(NamedTuple):
    first_t: float
    last_t: float
    sequel: Sequel
    names: OwnNames


def introduce(members: Sequence[Member]) -> None:
    """Give each member's file the study's names, and its own sequels."""
    surveys = on_all_cores(_survey, members)
    names = reduce(or_, (survey.names for survey in surveys))
    by_run = defaultdict(list)
    for survey in sorted(surveys, key=attrgetter("first_t")):
        if first := survey.sequel.first:
            by_run[first.first_run].append(survey)
    for member, survey in zip(members, surveys, strict=True):
        member.file.study_names = names
        if last := survey.sequel.last:
            member.file.sequels = _sequels(survey, by_run[last.first_run])


def _survey(member: Member) -> _Survey:
    file = copy(member.file)
    return _Survey(file.first_t, file.last_t, Sequel.of(file.moments), Schedule(file).names)


def _sequels(before: _Survey, of_its_run: list[_Survey]) -> list[Sequel]:
    """Those that follow a recording, for as long as its last stretch goes on.

    Imported files may all count their times from zero, but then none follows another.
    """
    found = []
    for survey in of_its_run:
        sequel = survey.sequel
        follows = survey.first_t > max(before.first_t, before.last_t - LATE_S)
        if follows and sequel.first and sequel.first.goes_on_from(before.sequel.last):
            found.append(sequel)
            if not sequel.is_one_stretch:
                break
            before = survey
    return found
