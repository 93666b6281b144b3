"""What happened during a recording, as rows with an onset and a duration."""

import json
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from gazed.analysis.schedule import Schedule
from gazed.drift.looks import Look
from gazed.formats.recording import Recording
from gazed.protocol.results import Result, Validation
from gazed.session import facts
from gazed.session.views import why_in_use

INFERRED = "inferred anchor"
_Told = TypeVar("_Told", Result, Validation)


class Happening(NamedTuple):
    t: float
    """The onset, on the file's clock."""
    duration_s: float
    kind: str
    text: str | None = None
    x: float | None = None
    y: float | None = None
    amplitude_deg: float | None = None
    peak_velocity_deg_s: float | None = None
    keys: str | None = None
    """A marker's own keys or a trial's variables, as JSON."""
    start_x: float | None = None
    start_y: float | None = None
    """Where a saccade set out. Its `x` and `y` are where it landed."""


class Shown(NamedTuple):
    look: Look
    purpose: str
    fate: str | None = None
    """What became of it, if it did not count."""


def eye_events(recording: Recording) -> Iterator[Happening]:
    """Each fixation, saccade, pursuit and blink."""
    for event in recording.events():
        saccade = event if event["topic"] == "event.saccade" else {}
        yield Happening(
            recording.file_time(event["t"] - event["duration_s"]),
            event["duration_s"],
            event["topic"].removeprefix("event."),
            "cut" if event.get("cut") else None,
            **{key: event.get(key) for key in ("x", "y", "amplitude_deg", "peak_velocity_deg_s")},
            **{key: saccade.get(key) for key in ("start_x", "start_y")},
        )


def experiment_events(recording: Recording) -> list[Happening]:
    """Markers, trials, the windows in which a target was fixated, and mapper changes."""
    at = recording.file_time
    found = [
        Happening(at(look.start), max(0.0, look.end - look.start), purpose, fate, look.x, look.y)
        for look, purpose, fate in windows(recording)
    ]
    found += [Happening(at(t), 0.0, "mapper", mapper) for t, mapper, _ in swaps(recording)]
    for m in recording.about("marker"):
        keys = json.dumps(m["keys"], ensure_ascii=False) if "keys" in m else None
        found.append(Happening(at(m["t"]), 0.0, "marker", str(m["text"]), keys=keys))
    for trial in Schedule(recording).trials:
        keys, duration_s = json.dumps(trial.variables, ensure_ascii=False), trial.end - trial.start
        found.append(Happening(at(trial.start), duration_s, "trial", str(trial.id), keys=keys))
    return sorted(found, key=lambda happening: happening.t)


def swaps(recording: Recording) -> Iterator[tuple[float, str | None, str]]:
    """When which mapper took over, and why."""
    before = None
    for fact, session in recording.moments:
        mapper = session.active.id if session.active else None
        if mapper != before:
            yield fact.t, mapper, why_in_use(fact, session)
        before = mapper


def results(recording: Recording) -> list[Result]:
    """Each calibration's result, accepted or not."""
    return _distinct(session.result for _, session in recording.moments)


def validations(recording: Recording) -> list[Validation]:
    return _distinct(s.active.validation for _, s in recording.moments if s.active)


def _distinct(told: Iterator[_Told | None]) -> list[_Told]:
    return list({(each.t, each.mapper): each for each in told if each}.values())


def windows(recording: Recording) -> list[Shown]:
    found: dict[tuple[object, ...], Shown] = {}

    def note(look: Look, purpose: str, fate: str | None) -> None:
        key = purpose, look.x, look.y, look.start
        # A redo that is cancelled leaves the targets from before it as they were.
        if fate != "cancelled" or key not in found or found[key].fate == "unfinished":
            found[key] = Shown(look, purpose, fate)

    for m in recording.about("calibration.window"):
        note(Look(m["x"], m["y"], m["start"], m["end"]), m["purpose"], "unfinished")
    guesses: dict[str | None, dict[float, Look]] = {}
    for fact, _ in recording.moments:
        match fact:
            case facts.Collected():
                for looks, fate in ((fact.looks, None), (fact.discarded, "discarded")):
                    for look in looks:
                        note(look, fact.purpose, fate if fact.id else "cancelled")
            case facts.Checked():
                note(fact.look, "check", None)
            case facts.Anchored():
                note(fact.look, "anchor", "held back" if fact.effect == "held back" else None)
            case facts.Activated(undoes=Look() as look):
                note(look, "anchor", "undone")
            case facts.Inferred():
                since = guesses.setdefault(fact.base, {})
                for start in (*fact.withdrawn, *(guess.look.start for guess in fact.guesses)):
                    if earlier := since.pop(start, None):
                        note(earlier, INFERRED, "withdrawn")
                for guess in fact.guesses:
                    note(since.setdefault(guess.look.start, guess.look), INFERRED, None)
            case facts.Activated(cause="undone", mapper=mapper):
                for look in guesses.pop(mapper.id, {}).values():
                    note(look, INFERRED, "undone")
    return list(found.values())
