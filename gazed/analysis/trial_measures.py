"""Where gaze went in each trial: what the trial and fixation tables and the report are made of."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gazed.analysis.schedule import Display, Schedule, Trial
from gazed.analysis.spells import Spells
from gazed.formats.recording import NO_GAZE, Block, Message, Recording
from gazed.formats.schema import DOUBTFUL, UNCALIBRATED
from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area
from gazed.session import views
from gazed.signal.crossings import Crossing, Crossings, Layout
from gazed.signal.spacing import GAP_PERIODS, usual_period_s

SETTLING_S = 0.25
"""A fixation that starts later than this after a saccade did not come of it."""


class Saccade(NamedTuple):
    t: float
    duration_s: float
    start_x: float | None
    start_y: float | None
    end_x: float | None
    end_y: float | None
    amplitude_deg: float | None
    peak_velocity_deg_s: float | None


class Fixation(NamedTuple):
    start: float
    end: float
    x: float
    y: float
    cut: bool
    saccade: Saccade | None
    trial: Trial | None
    """The one that it spent longest in."""
    area: str | None
    """The smallest that holds it."""


@dataclass(slots=True)
class Tally:
    """Of one area in one trial. Times are from the trial's start, and end with the trial."""

    dwell_s: float = 0.0
    entries: int = 0
    first_entry_s: float | None = None
    fixations: int = 0
    fixation_s: float = 0.0
    first_fixation_s: float | None = None
    first_fixation_duration_s: float | None = None


class TrialMeasures:
    def __init__(self, recording: Recording, blocks: Iterable[Block]) -> None:
        self.recording, self.schedule = recording, Schedule(recording)
        self.tallies: defaultdict[tuple[Trial, str], Tally] = defaultdict(Tally)
        self._calibrated, self._seen, self._doubtful = Spells(), Spells(), Spells()
        self._times = [fact.t for fact, _ in recording.moments]
        self._layout = lru_cache(8)(lambda shown: Layout(shown.areas, recording.screen))
        self._dwell(list(self._cross(self._samples(blocks))))
        self.fixations = list(self._fixations())

    def data_loss(self, trial: Trial) -> float | None:
        """The share of its time without a position, whatever the cause."""
        seen_s = self._seen.seconds(trial.counts_from, trial.end)
        return max(0.0, 1 - seen_s / (trial.end - trial.start)) if trial.end > trial.start else None

    def loss_within_trials(self) -> float:
        seconds = {trial: trial.end - trial.start for trial in self.schedule.trials}
        lost_s = sum(span_s * (self.data_loss(trial) or 0) for trial, span_s in seconds.items())
        return lost_s / (sum(seconds.values()) or 1)

    def loss_while_calibrated(self) -> float:
        calibrated_s = self._calibrated.seconds(-math.inf, math.inf)
        lost_s = max(0.0, calibrated_s - self._seen.seconds(-math.inf, math.inf))
        return lost_s / (calibrated_s or 1)

    def doubtful(self, start: float, end: float) -> float | None:
        """The share of the gaze that there was."""
        seen_s = self._seen.seconds(start, end)
        return min(1.0, self._doubtful.seconds(start, end) / seen_s) if seen_s else None

    def bound_deg(self, start: float, end: float) -> float | None:
        """The widest in an interval. There is none where any of its gaze is not trusted."""
        first, last = bisect_right(self._times, start), bisect_left(self._times, end)
        if not first or self._doubtful.seconds(start, end):
            return None
        bounds = [
            views.bound_deg(self.recording.moments[index].session, t)
            for index, (since, until) in enumerate(
                pairwise((start, *self._times[first:last], end)), first - 1
            )
            for t in (since, (since + until) / 2, until)
        ]
        return None if None in bounds else max(filter(None, bounds), default=None)

    def _samples(self, blocks: Iterable[Block]) -> Iterator[Floats]:
        """Rows of t, x and y. A sample stands for the time until the next, unless that is a gap."""
        period_s, held = 1 / self.recording.device["rate_hz"], np.empty((0, 4))

        def note(rows: Floats, following_t: Floats) -> None:
            t, x, _, state = rows.T
            ends = np.where(following_t - t > GAP_PERIODS * period_s, t + period_s, following_t)
            self._calibrated.add(t, following_t, state != UNCALIBRATED)
            self._seen.add(t, ends, np.isfinite(x))
            self._doubtful.add(t, ends, state == DOUBTFUL)

        for block in blocks:
            new = np.column_stack([block[label] for label in ("t", "x", "y", "state")])
            new = new[new[:, 3] != NO_GAZE]
            rows = np.vstack([held, new])
            period_s, held = usual_period_s(np.diff(rows[:, 0]), period_s), rows[-1:]
            note(rows[:-1], rows[1:, 0])
            yield new[:, :3]
        note(held, held[:, 0] + period_s)

    def _cross(self, samples: Iterable[Floats]) -> Iterator[Crossing]:
        """As they were found live, but `trial` is an index, since ids may repeat."""
        crossings, trials = Crossings(self.recording.screen), self.schedule.trials
        numbers: dict[Trial | None, int] = {trial: number for number, trial in enumerate(trials)}
        for shown in self.schedule.displays:
            crossings.show(shown.start, shown.areas, numbers.get(shown.trial), shown.trial)
        has_areas = any(trial.areas for trial in trials)
        for rows in samples:
            if has_areas:
                for found in filter(None, map(crossings.push, *rows.T.tolist())):
                    yield from found
        yield from crossings.leave(math.inf)

    def _dwell(self, crossings: list[Crossing]) -> None:
        entered: dict[str, float] = {}
        for _, phase, name, number, since in crossings:
            if phase == "enter":
                entered[name] = since
            elif isinstance(number, int):
                trial, start = self.schedule.trials[number], entered[name]
                tally = self.tallies[trial, name]
                tally.dwell_s += self._seen.seconds(start, min(since, trial.end))
                if not tally.entries:
                    tally.first_entry_s = start - trial.start
                tally.entries += 1

    def _fixations(self) -> Iterator[Fixation]:
        before: Message = {}
        for event in self.recording.events():
            if event["topic"] == "event.fixation" and event["x"] is not None:
                start, end = event["t"] - event["duration_s"], event["t"]
                led = before.get("topic") == "event.saccade" and start - before["t"] < SETTLING_S
                saccade, place = _saccade(before) if led else None, (event["x"], event["y"])
                whose = self._count(start, end, *place)
                yield Fixation(start, end, *place, bool(event.get("cut")), saccade, *whose)
            before = event

    def _count(
        self, start: float, end: float, x: float, y: float
    ) -> tuple[Trial | None, str | None]:
        """Counts a fixation for each area that held it. Returns its own trial and area."""
        in_trial_s: defaultdict[Trial | None, float] = defaultdict(float)
        visits: dict[tuple[Trial | None, str], tuple[Area, float, float]] = {}
        for shown, since, until in self.schedule.during(start, end):
            in_trial_s[shown.trial] += until - since
            for area in self._holding(shown, x, y):
                _, first, seconds = visits.get((shown.trial, area.name), (area, since, 0.0))
                visits[shown.trial, area.name] = area, first, seconds + until - since
        for (trial, name), (_, first, seconds) in visits.items():
            if trial:
                tally = self.tallies[trial, name]
                if not tally.fixations:
                    tally.first_fixation_s = first - trial.start
                    tally.first_fixation_duration_s = seconds
                tally.fixations += 1
                tally.fixation_s += seconds
        own = max(filter(None, in_trial_s), key=in_trial_s.__getitem__, default=None)
        screen = self.recording.screen
        ranked = [
            (-round(seconds, 6), math.prod(area.size_deg(screen)), name)
            for (trial, name), (area, _, seconds) in visits.items()
            if trial is own
        ]
        return own, min(ranked)[2] if ranked else None

    def _holding(self, shown: Display, x: float, y: float) -> list[Area]:
        return self._layout(shown).at(x, y) if shown.areas else []


def _saccade(event: Message) -> Saccade:
    keys = ("start_x", "start_y", "x", "y", "amplitude_deg", "peak_velocity_deg_s")
    return Saccade(event["t"] - event["duration_s"], event["duration_s"], *map(event.get, keys))
