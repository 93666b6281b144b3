"""How far gaze strayed from known targets, over the course of a recording."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gazed.analysis.intervals import Trace, Traces
from gazed.analysis.measures import Measures
from gazed.analysis.timeline import INFERRED, TargetWindow, windows
from gazed.formats.recording import Recording
from gazed.geometry.angles import error_deg, to_deg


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

    found = [_offset(measures.recording, known[number], trace) for number, trace in completed()]
    return sorted(found, key=lambda offset: offset.t)


def _offset(recording: Recording, window: TargetWindow, trace: Trace) -> Offset:
    look = window.look
    screen = recording.screen_as_seen((look.start, look.end))
    gaze, target = (np.median(trace.x), np.median(trace.y)), (look.x, look.y)
    x_deg, y_deg = to_deg(screen, gaze) - to_deg(screen, target)
    return Offset(look.start, window.purpose, x_deg, y_deg, float(error_deg(screen, gaze, target)))
