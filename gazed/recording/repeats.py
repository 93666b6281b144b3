"""Keeps a study from counting the same gaze twice, or two people as one."""

from pathlib import Path
from typing import NamedTuple

from gazed.analysis.design import TrialKey
from gazed.analysis.measures import Measures
from gazed.errors import GazedError


class Contents(NamedTuple):
    """Enough of a recording to know it again in another file."""

    marks: list[tuple[object, ...]]
    """Each trial with its exact times. Without trials: whose the last sample is, and when."""
    whole_trials: list[TrialKey]
    """Those that are not cut, and so cannot go on in another recording."""


def contents_of(measures: Measures) -> Contents:
    """What a recording holds, whatever period has been chosen."""
    design, recording = measures.design, measures.recording
    trials = design.whole_trials
    if not trials:
        last_person = design.participant(design.parts[-1])
        return Contents([(last_person, recording.last_t, recording.sample_count)], [])
    return Contents(
        marks=[(design.key(trial), trial.start, trial.end) for trial in trials],
        whole_trials=[design.key(trial) for trial in trials if not trial.cut],
    )


class Repeats:
    """Takes a study's recordings in turn."""

    def __init__(self) -> None:
        self._with_gaze: dict[tuple[object, ...], Path] = {}
        self._with_trial: dict[TrialKey, Path] = {}

    def add(self, path: Path, contents: Contents) -> list[str]:
        """Refuse what an earlier recording holds too. Warn of trials that only look the same."""
        for mark in contents.marks:
            if (earlier := self._with_gaze.setdefault(mark, path)) != path:
                raise GazedError(
                    f"{earlier} and {path} hold the same gaze of the same participant, which "
                    "would count twice. Leave one of them out."
                )
        for key in contents.whole_trials:
            self._with_trial.setdefault(key, path)
        for key in contents.whole_trials:
            if (earlier := self._with_trial[key]) != path:
                return [
                    f"{earlier} also has trial {key.trial} of participant {key.participant!r}, "
                    "and the tables take both for one person's. If it is another person's, give "
                    "each a label, or an ASC file a name, of their own."
                ]
        return []
