"""One recording, measured: what every table, the report and BIDS are made of."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.analysis import visits
from gazed.analysis.design import Choices, Design
from gazed.analysis.eye_events import RecordedEvent, eye_events
from gazed.analysis.intervals import Traces, with_ends
from gazed.analysis.people import Part
from gazed.analysis.schedule import ScheduledTrial
from gazed.analysis.states import StateTimes
from gazed.analysis.visits import AreaMeasures, Hit, Stop
from gazed.analysis.words import Word, words_of
from gazed.formats.blocks import NO_GAZE, Block, rows_of
from gazed.formats.recording import Progress, Recording, silently
from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area
from gazed.geometry.screen import Pair
from gazed.signal.spacing import data_loss

SETTLING_S = 0.25
"""A fixation that starts later than this after a saccade did not come of it."""
_NOWHERE = (math.nan, math.nan)


class MeasuredFixation(NamedTuple):
    start: float
    end: float
    x: float
    y: float
    cut: bool
    saccade: RecordedEvent | None
    """The one that led to it."""
    trial: ScheduledTrial | None
    """The one that it spent longest in."""
    area: Area | None
    """The smallest of those that held it for longest."""
    line: int | None
    """On a text, the line that was being read."""
    word: str | None
    """On a text, the name of the word. Another area that holds the fixation may be smaller."""


class TrialQuality(NamedTuple):
    recorded_s: float
    seen_s: float
    doubtful: float | None
    bound_deg: float | None

    @property
    def data_loss(self) -> float | None:
        return data_loss(self.seen_s, self.recorded_s)


class Measures:
    """Each measure is worked out when it is first asked for. Times are on the daemon's clock."""

    def __init__(
        self,
        recording: Recording,
        choices: Choices | None = None,
        progress: Progress = silently,
    ) -> None:
        self.recording = recording
        self.choices = choices or Choices()
        self.design = Design(recording, self.choices)
        self.delay_s = self.choices.delay_ms / 1000
        self._progress = progress
        self._warnings: dict[str, None] = {}

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the file or the choices, as far as anything has been measured."""
        return [*self.recording.warnings, *self.design.warnings, *self._warnings]

    def warn(self, sentence: str) -> None:
        """Add a warning, unless it has been given."""
        self._warnings[sentence] = None

    def of_part(self, part: Part) -> "Measures":
        """The measures of one person's part of the recording."""
        return Measures(part.of(self.recording), self.choices, self._progress)

    def blocks(self) -> Iterator[Block]:
        """Yield the recording's samples, less the delay."""
        for block in self._progress(self.recording, self.recording.blocks()):
            yield block | {"t": block["t"] - self.delay_s}

    @cached_property
    def pauses(self) -> list[tuple[float, float]]:
        """The times in which an imported tracker was not recording, less the delay."""
        return [(start - self.delay_s, end - self.delay_s) for start, end in self.recording.pauses]

    def in_pause(self, t: Floats) -> NDArray[np.bool_]:
        """Which samples are no part of the recording, as those of an earlier calibration are."""
        starts, ends = np.reshape(self.pauses, (-1, 2)).T
        return np.searchsorted(starts, t) > np.searchsorted(ends, t, "right")

    def gaze_blocks(self, labels: Sequence[str]) -> Iterator[Block]:
        """Yield these columns of the samples that made gaze, in order of time and less pauses."""
        for block in self.blocks():
            made_gaze = (block["state"] != NO_GAZE) & ~self.in_pause(block["t"])
            wanted = {label: block[label] for label in labels}
            if made_gaze.all():
                yield wanted
            elif made_gaze.any():
                yield rows_of(wanted, made_gaze)

    @cached_property
    def eye_events(self) -> list[RecordedEvent]:
        return list(eye_events(self.recording, self.delay_s))

    @property
    def states(self) -> StateTimes:
        states, _ = self._from_samples
        return states

    def doubtful(self, start: float, end: float) -> float | None:
        """The share of an interval's gaze that was doubtful. None if it had no gaze."""
        seen_s = self.states.seen_s(start, end)
        return self.states.doubtful_s(start, end) / seen_s if seen_s else None

    def bound_deg(self, start: float, end: float, places: Sequence[Pair] = ()) -> float | None:
        """The widest bound in an interval, at these places or else for the area as a whole.

        There is none where any of its gaze is not trusted.
        """
        if self.states.doubtful_s(start, end):
            return None
        return self.recording.review.bound_deg(start, end, places)

    def fixation_bound_deg(self, fixation: MeasuredFixation) -> float | None:
        """The bound at a fixation's place."""
        return self.bound_deg(fixation.start, fixation.end, [(fixation.x, fixation.y)])

    @cached_property
    def trial_quality(self) -> dict[ScheduledTrial, TrialQuality]:
        return {trial: self.quality_in(trial) for trial in self.design.trials}

    def quality_in(self, trial: ScheduledTrial) -> TrialQuality:
        """The quality of a trial, or of its period."""
        start, end = trial.counts_from, trial.end
        places = self._places_during(start, end)
        seen_s = self.states.seen_s(start, end)
        return TrialQuality(
            recorded_s=self.states.recorded_s(trial.start, end),
            seen_s=seen_s,
            doubtful=self.doubtful(start, end),
            bound_deg=self.bound_deg(start, end, places) if seen_s > 0 else None,
        )

    def has_gaze(self, trial: ScheduledTrial) -> bool:
        """Whether a trial has any gaze and eye events, without which its areas have no measures."""
        events = self.eye_events
        first = bisect_right(events, trial.counts_from, key=attrgetter("end"))
        has_events = first < len(events) and events[first].start < trial.end
        return has_events and self.trial_quality[trial].seen_s > 0

    @cached_property
    def fixations(self) -> list[MeasuredFixation]:
        own_hits = visits.by_stop(self._fixation_hits)
        saccade_before = {
            event: before
            for before, event in pairwise(self.eye_events)
            if before.kind == "saccade" and event.start - before.end < SETTLING_S
        }
        found = []
        for number, (start, end, x, y, event, word) in enumerate(self._fixation_stops):
            trial = self.design.trial_with_most_of(start, end)
            area = self._own_area(own_hits[number], trial)
            saccade = saccade_before.get(event)
            line, name = (word.line, word.name) if word else (None, None)
            found.append(
                MeasuredFixation(start, end, x, y, event.cut, saccade, trial, area, line, name)
            )
        return found

    @cached_property
    def trial_fixations(self) -> defaultdict[ScheduledTrial | None, list[MeasuredFixation]]:
        found = defaultdict(list)
        for fixation in self.fixations:
            found[fixation.trial].append(fixation)
        return found

    def saccade_areas(
        self, saccades: Sequence[RecordedEvent]
    ) -> list[tuple[Area | None, Area | None]]:
        """The smallest area at the start of each saccade, and that at its end.

        On a text, they are the words of the fixations before and after it.
        """
        word_before, word_after = {}, {}
        for earlier, later in pairwise(self.eye_events):
            if later.start - earlier.end < SETTLING_S:
                word_before[later] = self._words.get(earlier)
                word_after[earlier] = self._words.get(later)
        stops = []
        for saccade in saccades:
            start, end = visits.ends_of(saccade) or (_NOWHERE, _NOWHERE)
            stops.append(
                Stop(saccade.start, saccade.start, *start, saccade, word_before.get(saccade))
            )
            stops.append(Stop(saccade.end, saccade.end, *end, saccade, word_after.get(saccade)))
        own_hits = visits.by_stop(visits.hits(stops, self.design.placements, self.recording.screen))
        areas = [
            self._own_area(own_hits[number], self.design.trial_at(stop.event.start))
            for number, stop in enumerate(stops)
        ]
        return list(zip(areas[::2], areas[1::2], strict=True))

    @cached_property
    def area_measures(self) -> dict[tuple[ScheduledTrial, str], AreaMeasures]:
        """By trial and name, for the areas that gaze was in."""
        found: defaultdict[tuple[ScheduledTrial, str], AreaMeasures] = defaultdict(AreaMeasures)
        for (trial, name), own in visits.by_area(self._fixation_hits).items():
            visits.add_fixations(found[trial, name], trial, own)
        stops = self._stops
        hits = visits.hits(stops, self.design.placements, self.recording.screen)
        for (trial, name), own in visits.by_area(hits).items():
            visits.add_dwell(found[trial, name], trial, own, stops, self.states)
        return dict(found)

    @cached_property
    def _from_samples(self) -> tuple[StateTimes, list[Stop]]:
        """All that needs the samples, in one pass: their states, and the steps of moving gaze."""
        part_starts = [part.start for part in self.design.parts]
        states = StateTimes(self.recording.eye_labels, self.pauses, part_starts)
        moving = list(filter(visits.moves, self.eye_events))
        traces = Traces([(event.start, event.end) for event in moving])
        steps: list[Stop] = []
        blocks = self.gaze_blocks(("t", "x", "y", "state", *self.recording.eye_labels))
        for block, ends, _ in with_ends(blocks, self.recording.source.rate_hz):
            states.add(block, ends)
            for number, trace in traces.add(block):
                steps += visits.steps(moving[number], trace)
        for number, trace in traces.finish():
            steps += visits.steps(moving[number], trace)
        return states, steps

    @cached_property
    def _words(self) -> dict[RecordedEvent, Word]:
        return words_of(self.eye_events, self.design, self.recording.screen)

    @cached_property
    def _fixation_stops(self) -> list[Stop]:
        return [
            Stop(event.start, event.end, event.x, event.y, event, self._words.get(event))
            for event in self.eye_events
            if event.kind == "fixation" and event.x is not None and event.y is not None
        ]

    @cached_property
    def _fixation_hits(self) -> list[Hit]:
        return visits.hits(self._fixation_stops, self.design.placements, self.recording.screen)

    @cached_property
    def _stops(self) -> list[Stop]:
        """Where gaze was outside saccades and blinks, in order of time."""
        _, steps = self._from_samples
        still = [stop for stop in self._fixation_stops if not visits.moves(stop.event)]
        moving = [step._replace(word=self._words.get(step.event)) for step in steps]
        return sorted(still + moving, key=attrgetter("start"))

    def _places_during(self, start: float, end: float) -> list[Pair]:
        first = bisect_right(self._stops, start, key=attrgetter("end"))
        last = bisect_left(self._stops, end, key=attrgetter("start"))
        return [(stop.x, stop.y) for stop in self._stops[first:last]]

    def _own_area(self, hits: list[Hit], trial: ScheduledTrial | None) -> Area | None:
        """The smallest of the trial's areas that held a fixation for longest."""
        areas: dict[str, Area] = {}
        seconds: defaultdict[str, float] = defaultdict(float)
        for hit in hits:
            if hit.placement.trial is trial:
                area = hit.placement.area
                areas.setdefault(area.name, area)
                seconds[area.name] += hit.end - hit.start
        if len(areas) == 1:
            return areas.popitem()[1]
        longest_s = max(seconds.values(), default=0.0)
        longest = [area for area in areas.values() if seconds[area.name] > longest_s - 1e-6]
        screen = self.recording.screen
        return min(longest, key=lambda area: visits.size_of(area, screen), default=None)
