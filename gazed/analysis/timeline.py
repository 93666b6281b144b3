"""What happened during a recording, as rows with an onset and a duration."""

import json
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple, TypeVar

import msgspec

from gazed.analysis.eye_events import RecordedEvent
from gazed.analysis.schedule import Schedule
from gazed.drift.anchoring import Effect
from gazed.drift.looks import Look
from gazed.formats.recording import Recording
from gazed.protocol.results import Result, Validation
from gazed.session import facts
from gazed.session.views import why_in_use

INFERRED = "inferred anchor"
_Told = TypeVar("_Told", Result, Validation)


class TimelineRow(NamedTuple):
    t: float
    """The onset, on the daemon's clock."""
    duration_s: float
    kind: str
    text: str | None = None
    x: float | None = None
    y: float | None = None
    amplitude_deg: float | None = None
    peak_velocity_deg_s: float | None = None
    keys: str | None = None
    """A marker's own keys or a trial's variables, or what was measured, as JSON."""
    start_x: float | None = None
    start_y: float | None = None
    """Where a saccade set out. Its `x` and `y` are where it landed."""


class TargetWindow(NamedTuple):
    look: Look
    purpose: str
    fate: str | None = None
    """What became of it, if it did not count."""


def eye_event_row(event: RecordedEvent) -> TimelineRow:
    """An eye event as a row."""
    is_saccade = event.kind == "saccade"
    return TimelineRow(
        t=event.start,
        duration_s=event.duration_s,
        kind=event.kind,
        text="cut" if event.cut else None,
        x=event.x,
        y=event.y,
        amplitude_deg=event.amplitude_deg,
        peak_velocity_deg_s=event.peak_velocity_deg_s,
        start_x=event.start_x if is_saccade else None,
        start_y=event.start_y if is_saccade else None,
    )


def experiment_events(recording: Recording) -> list[TimelineRow]:
    """Markers, trials, the windows in which a target was fixated, results and mapper changes."""
    misses = misses_deg(recording)
    found = []
    for look, purpose, fate in windows(recording):
        row = TimelineRow(
            look.start, max(0.0, look.end - look.start), purpose, fate, look.x, look.y
        )
        if (purpose, look) in misses:
            row = row._replace(keys=json.dumps({"miss_deg": misses[purpose, look]}))
        found.append(row)
    for kind, told in ("fit", results(recording)), ("accuracy", validations(recording)):
        found += [TimelineRow(each.t, 0.0, kind, each.mapper, keys=_figures(each)) for each in told]
    found += [TimelineRow(t, 0.0, "mapper", mapper) for t, mapper, _ in swaps(recording)]
    for marker in recording.about("marker"):
        keys = json.dumps(marker["keys"], ensure_ascii=False) if "keys" in marker else None
        found.append(TimelineRow(marker["t"], 0.0, "marker", str(marker["text"]), keys=keys))
    for trial in Schedule(recording).trials:
        keys = json.dumps(trial.variables, ensure_ascii=False)
        duration_s = trial.end - trial.start
        found.append(TimelineRow(trial.start, duration_s, "trial", str(trial.id), keys=keys))
    return sorted(found, key=attrgetter("t"))


def misses_deg(recording: Recording) -> dict[tuple[str, Look], float]:
    """By how much gaze missed each anchor and check, before anything was learnt from it."""
    return {
        ("check" if isinstance(fact, facts.Checked) else "anchor", fact.look): fact.miss_deg
        for fact, _ in recording.moments
        if isinstance(fact, facts.Checked | facts.Anchored) and fact.miss_deg is not None
    }


def _figures(told: Result | Validation) -> str:
    """A result as JSON, less the time and the mapper, which its row has."""
    body = msgspec.structs.asdict(told)
    del body["t"], body["mapper"]
    body.pop("samples", None)
    return msgspec.json.encode(body).decode()


def is_command(marker: str) -> bool:
    """Whether a marker's text is a command, and not a mark of the experiment's own."""
    try:
        return "cmd" in msgspec.json.decode(marker, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return False


def swaps(recording: Recording) -> list[tuple[float, str | None, str]]:
    """When which mapper took over, and why. Of several at one time, only the last was ever used."""
    found: dict[float, tuple[float, str | None, str]] = {}
    before = None
    for fact, session in recording.moments:
        mapper = session.active.id if session.active else None
        if mapper != before:
            found[fact.t] = fact.t, mapper, why_in_use(fact, session)
        before = mapper
    return list(found.values())


def results(recording: Recording) -> list[Result]:
    """Each calibration's result, accepted or not."""
    return _distinct(session.result for _, session in recording.moments)


def validations(recording: Recording) -> list[Validation]:
    """Each validation, passed or not."""
    return _distinct(s.active.validation for _, s in recording.moments if s.active)


def _distinct(told: Iterator[_Told | None]) -> list[_Told]:
    return list({(each.t, each.mapper): each for each in told if each}.values())


def windows(recording: Recording) -> list[TargetWindow]:
    """Each window in which a target was known or inferred to be fixated, and its fate."""
    found: dict[tuple[object, ...], TargetWindow] = {}

    def note(look: Look, purpose: str, fate: str | None) -> None:
        key = purpose, look.x, look.y, look.start
        # A redo that is cancelled leaves the targets from before it as they were.
        if fate != "cancelled" or key not in found or found[key].fate == "unfinished":
            found[key] = TargetWindow(look, purpose, fate)

    for m in recording.about("calibration.window"):
        note(Look(m["x"], m["y"], m["start"], m["end"]), m["purpose"], "unfinished")
    inferred: dict[str | None, dict[float, Look]] = {}
    for fact, _ in recording.moments:
        match fact:
            case facts.Collected():
                for looks, fate in ((fact.looks, None), (fact.discarded, "discarded")):
                    for look in looks:
                        note(look, fact.purpose, fate if fact.id else "cancelled")
            case facts.Checked():
                note(fact.look, "check", None)
            case facts.Anchored():
                note(fact.look, "anchor", "held back" if fact.effect is Effect.HELD_BACK else None)
            case facts.Activated(undoes=Look() as look):
                note(look, "anchor", "undone")
            case facts.Inferred():
                since = inferred.setdefault(fact.base, {})
                for start in (*fact.withdrawn, *(anchor.look.start for anchor in fact.anchors)):
                    if earlier := since.pop(start, None):
                        note(earlier, INFERRED, "withdrawn")
                for anchor in fact.anchors:
                    note(since.setdefault(anchor.look.start, anchor.look), INFERRED, None)
            case facts.Activated(cause="undone", mapper=mapper):
                for look in inferred.pop(mapper.id, {}).values():
                    note(look, INFERRED, "undone")
    return list(found.values())
