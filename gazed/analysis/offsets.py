"""How far gaze strayed from known targets, over the course of a recording."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gazed.analysis.intervals import Trace, Traces
from gazed.analysis.measures import Measures
from gazed.analysis.timeline import INFERRED, TargetWindow, windows
from gazed.formats.recording import Recording
from gazed.geometry.angles import error_deg, to_deg
from gazed.geometry.screen import Pair
from gazed.session.facts import Checked


@dataclass(frozen=True)
class Offset:
    """The median gaze during one window, against its target."""

    t: float
    purpose: str
    x_deg: float
    y_deg: float
    error_deg: float


def offsets(measures: Measures) -> list[Offset]:
    """The offset in each validation's target, anchor and check that counted, in order of time."""
    known = [
        window
        for window in windows(measures.recording)
        if window.purpose not in ("calibration", INFERRED) and window.fate is None
    ]
    traces = Traces([(window.look.start, window.look.end) for window in known])

    def completed() -> Iterator[tuple[int, Trace]]:
        for block in measures.gaze_blocks(Trace._fields):
            yield from traces.add(block)
        yield from traces.finish()

    gaze_in = _told_by_checks(measures.recording)
    for number, trace in completed():
        gaze_in[known[number]] = float(np.median(trace.x)), float(np.median(trace.y))
    found = [_offset(measures.recording, each, gaze_in[each]) for each in known if each in gaze_in]
    return sorted(found, key=lambda offset: offset.t)


def _told_by_checks(recording: Recording) -> dict[TargetWindow, Pair]:
    """Where each check found gaze. Of an imported tracker's, there are no samples to go by."""
    told = {}
    for fact, _ in recording.moments:
        if isinstance(fact, Checked):
            x, y = fact.figures.gaze_x, fact.figures.gaze_y
            if x is not None and y is not None:
                told[TargetWindow(fact.look, "check")] = x, y
    return told


def _offset(recording: Recording, window: TargetWindow, gaze: Pair) -> Offset:
    look = window.look
    screen, target = recording.screen_as_seen((look.start, look.end)), (look.x, look.y)
    x_deg, y_deg = to_deg(screen, gaze) - to_deg(screen, target)
    return Offset(look.start, window.purpose, x_deg, y_deg, float(error_deg(screen, gaze, target)))
