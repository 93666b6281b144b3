"""Which areas gaze was in. Only a fixation or a pursuit enters one, and no saccade does.

A fixation is at its mean position throughout. Gaze that moves is followed in short steps.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.analysis.design import Placement
from gazed.analysis.eye_events import RecordedEvent
from gazed.analysis.intervals import Trace
from gazed.analysis.schedule import ScheduledTrial
from gazed.analysis.states import StateTimes
from gazed.analysis.words import Word
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.areas import Area
from gazed.geometry.screen import Pair, Screen
from gazed.signal.crossings import STAYED_S
from gazed.signal.events import LONGEST_BLINK_S

STEP_S = 0.025
CREEP_S, CREEP_DEG = 0.7, 1.5
"""A fixation that lasts longer and travels further is a pursuit too slow to be detected."""


class Stop(NamedTuple):
    """Gaze in one place: a whole fixation, or one step of a pursuit."""

    start: float
    end: float
    x: float
    y: float
    event: RecordedEvent
    word: Word | None = None
    """On a text, this decides which word it is on, and not its position."""


class Hit(NamedTuple):
    """The time that a stop spent in an area."""

    number: int
    """The stop's place among all stops."""
    start: float
    end: float
    placement: Placement


@dataclass(slots=True)
class AreaMeasures:
    """Of one area in one trial. Times are from the trial's start, and end with the trial."""

    dwell_s: float = 0.0
    entries: int = 0
    first_entry_s: float | None = None
    fixations: int = 0
    fixation_s: float = 0.0
    first_fixation_s: float | None = None
    first_fixation_duration_s: float | None = None


def moves(event: RecordedEvent) -> bool:
    """Whether gaze must be followed through this event, since no one position describes it."""
    creeps = event.duration_s > CREEP_S and (event.amplitude_deg or 0) > CREEP_DEG
    return event.kind == "pursuit" or (event.kind == "fixation" and creeps)


def steps(event: RecordedEvent, trace: Trace) -> Iterator[Stop]:
    """Yield the stops of gaze that moves, each at the mean of its samples."""
    _, firsts, counts = np.unique(
        (trace.t - event.start) // STEP_S, return_index=True, return_counts=True
    )
    starts = [event.start, *trace.t[firsts[1:]].tolist()]
    ends = [*starts[1:], event.end]
    xs = (np.add.reduceat(trace.x, firsts) / counts).tolist()
    ys = (np.add.reduceat(trace.y, firsts) / counts).tolist()
    for start, end, x, y in zip(starts, ends, xs, ys, strict=True):
        yield Stop(start, end, x, y, event)


def holds(area: Area, screen: Screen, x: Floats, y: Floats) -> NDArray[np.bool_]:
    """Whether each of many positions is inside an area, as `Area.depth` says of one."""
    if area.rect:
        left, top, right, bottom = area.rect
        return (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    if area.circle:
        centre_x, centre_y, radius_deg = area.circle
        return error_deg(screen, np.column_stack([x, y]), (centre_x, centre_y)) <= radius_deg
    corners = area.polygon or ()
    inside = np.zeros(len(x), bool)
    for (ax, ay), (bx, by) in zip(corners, (*corners[1:], *corners[:1]), strict=True):
        if ay != by:
            edge_x = ax + (y - ay) * ((bx - ax) / (by - ay))
            inside ^= ((ay > y) != (by > y)) & (x < edge_x)
    return inside


def ends_of(event: RecordedEvent) -> tuple[Pair, Pair] | None:
    """Where a saccade set out and where it landed, if both are known."""
    if event.start_x is None or event.start_y is None or event.x is None or event.y is None:
        return None
    return (event.start_x, event.start_y), (event.x, event.y)


def size_of(area: Area, screen: Screen) -> tuple[float, str]:
    """What to compare to find the smallest area. Of two that are alike, the name decides."""
    return math.prod(area.size_deg(screen)), area.name


class _Words:
    """The stops' words as arrays."""

    def __init__(self, stops: Sequence[Stop]) -> None:
        words = [stop.word or Word(None, None, math.nan, math.nan) for stop in stops]
        self.names = np.array([word.name for word in words], object)
        self._starts = np.array([word.start for word in words])
        self._ends = np.array([word.end for word in words])

    def tell_of(self, placement: Placement, first: int, last: int) -> NDArray[np.bool_]:
        """Which of these stops have been placed on the text that an area is a word of."""
        start = placement.start
        return (self._starts[first:last] <= start) & (start < self._ends[first:last])


def hits(stops: Sequence[Stop], placements: Sequence[Placement], screen: Screen) -> list[Hit]:
    """Each time that a stop spent in an area, in order of time. The stops are in order too."""
    if not stops or not placements:
        return []
    x = np.array([stop.x for stop in stops])
    y = np.array([stop.y for stop in stops])
    firsts = np.searchsorted([s.end for s in stops], [p.start for p in placements], "right")
    lasts = np.searchsorted([s.start for s in stops], [p.end for p in placements])
    words = _Words(stops)
    found = []
    for placement, first, last in zip(placements, firsts.tolist(), lasts.tolist(), strict=True):
        inside = holds(placement.area, screen, x[first:last], y[first:last])
        if placement.area.line is not None:
            by_line = words.tell_of(placement, first, last)
            inside = np.where(by_line, words.names[first:last] == placement.area.name, inside)
        for offset in inside.nonzero()[0].tolist():
            stop = stops[first + offset]
            start, end = max(stop.start, placement.start), min(stop.end, placement.end)
            found.append(Hit(first + offset, start, end, placement))
    return sorted(found, key=attrgetter("start"))


def by_stop(found: Iterable[Hit]) -> defaultdict[int, list[Hit]]:
    """The hits of each stop, by its number."""
    grouped = defaultdict(list)
    for hit in found:
        grouped[hit.number].append(hit)
    return grouped


def by_area(found: Iterable[Hit]) -> dict[tuple[ScheduledTrial, str], list[Hit]]:
    """The hits of each area of each trial."""
    grouped = defaultdict(list)
    for hit in found:
        if trial := hit.placement.trial:
            grouped[trial, hit.placement.area.name].append(hit)
    return grouped


def add_dwell(
    measures: AreaMeasures,
    trial: ScheduledTrial,
    own: list[Hit],
    stops: list[Stop],
    states: StateTimes,
) -> None:
    """Fill in an area's entries and dwell, from the hits of all stops on it."""
    measures.first_entry_s = own[0].start - trial.start
    measures.entries = 1
    since, last = own[0].start, own[0]
    for hit in own[1:]:
        if not _stayed(last, hit, stops):
            measures.dwell_s += states.seen_s(since, last.end)
            since = hit.start
            # Noise takes a pursuit along an edge in and out, and those are no entries.
            same_event = stops[hit.number].event is stops[last.number].event
            if not (same_event and hit.start - last.end < STAYED_S):
                measures.entries += 1
        last = hit
    measures.dwell_s += states.seen_s(since, last.end)


def _stayed(last: Hit, hit: Hit, stops: list[Stop]) -> bool:
    """Whether gaze was nowhere else between two hits, which a saccade or a blink may part."""
    if hit.number == last.number:
        return hit.start <= last.end  # The area moved, and did not vanish.
    to_the_end = last.end == stops[last.number].end
    from_the_start = hit.start == stops[hit.number].start
    is_next = hit.number == last.number + 1 and hit.start - last.end <= LONGEST_BLINK_S
    return is_next and to_the_end and from_the_start


def add_fixations(measures: AreaMeasures, trial: ScheduledTrial, own: list[Hit]) -> None:
    """Fill in an area's fixations, from the hits of whole fixations on it."""
    seconds: defaultdict[int, float] = defaultdict(float)
    for hit in own:
        seconds[hit.number] += hit.end - hit.start
    measures.fixations = len(seconds)
    measures.fixation_s = sum(seconds.values())
    measures.first_fixation_s = own[0].start - trial.start
    measures.first_fixation_duration_s = seconds[own[0].number]
