"""One recording's tables of trials, fixations, saccades, areas and events."""

import heapq
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from operator import attrgetter

import polars as pl

from gazed.analysis import columns, visits
from gazed.analysis.columns import Row, frame_of
from gazed.analysis.design import Placement
from gazed.analysis.eye_events import RecordedEvent
from gazed.analysis.measures import MeasuredFixation, Measures
from gazed.analysis.reading import ReadingMeasures, reading_measures
from gazed.analysis.schedule import ScheduledTrial
from gazed.analysis.timeline import TimelineRow, experiment_events, eye_event_row
from gazed.analysis.visits import AreaMeasures
from gazed.formats.area_table import CIRCLE, RECT
from gazed.geometry.areas import Area

_UNVISITED = asdict(AreaMeasures())


class Tables:
    """Each table begins with `participant` and `trial`. Its times are on the file's clock."""

    def __init__(self, measures: Measures) -> None:
        self._measures = measures
        self._design = measures.design
        self._screen = measures.recording.screen
        self._file_time = measures.recording.file_time

    def trials(self) -> pl.DataFrame:
        """A row for each trial and area, and one for a trial without areas."""
        if not self._design.trials:
            self._measures.warn("The recording has no trials.")
        rows: list[Row] = []
        trials: list[ScheduledTrial] = []
        areas: list[Area | None] = []
        for trial in self._design.trials:
            own = list(self._trial_rows(trial))
            rows += own
            trials += [trial] * len(own)
            areas += trial.areas.values() or [None]
        return self._table(rows, trials, columns.OF_TRIALS).hstack(self._area_keys(areas))

    def fixations(self) -> pl.DataFrame:
        """A row for each fixation."""
        fixations = self._measures.fixations
        rows = [self._fixation_row(fixation) for fixation in fixations]
        table = self._table(rows, [fixation.trial for fixation in fixations], columns.OF_FIXATIONS)
        return table.hstack(self._area_keys([fixation.area for fixation in fixations]))

    def saccades(self) -> pl.DataFrame:
        """A row for each saccade, in the trial in which it began."""
        saccades = [event for event in self._measures.eye_events if event.kind == "saccade"]
        trials = [self._design.trial_at(saccade.start) for saccade in saccades]
        rows = [self._saccade_row(*each) for each in zip(saccades, trials, strict=True)]
        for row, areas in zip(rows, self._measures.saccade_areas(saccades), strict=True):
            row["start_area"], row["end_area"] = (area.name if area else None for area in areas)
        return self._table(rows, trials, columns.OF_SACCADES)

    def areas(self) -> pl.DataFrame:
        """A row for each trial and area, or for each of its places if it moved."""
        rows, trials, areas = [], [], []
        for placement in self._design.whole_placements:
            if trial := placement.trial:
                rows.append(self._area_row(placement, trial))
                trials.append(trial)
                areas.append(placement.area)
        ids = self._ids(trials, self._design.whole_trials)
        frame = frame_of(rows, ("participant", *columns.OF_AREAS), digits=None)
        return frame.insert_column(1, ids).hstack(self._area_keys(areas))

    def events(self) -> pl.DataFrame:
        """A row for each marker, trial, target, change of mapper and eye event."""
        recording = self._measures.recording
        of_eye = map(eye_event_row, self._measures.eye_events)
        events = list(heapq.merge(experiment_events(recording), of_eye, key=attrgetter("t")))
        own = [self._trial_of(event) for event in events]
        rows = [
            event._asdict() | self._when(event.t, trial)
            for event, trial in zip(events, own, strict=True)
        ]
        frame = frame_of(rows, (*TimelineRow._fields, "participant", "trial_time_s", "task"), None)
        ids = self._ids(own, self._design.trials)
        return frame.insert_column(frame.get_column_index("trial_time_s"), ids)

    def _table(
        self, rows: list[Row], trials: Sequence[ScheduledTrial | None], names: Iterable[str]
    ) -> pl.DataFrame:
        """The rows, each after its participant, its trial and that trial's variables."""
        every = self._design.trials
        variables = columns.own_columns([trial.variables for trial in every], self._variable_names)
        places = _places(trials, every)
        leading = [self._ids(trials, every), *(series[places] for series in variables)]
        frame = frame_of(rows, ("participant", *names))
        participant, *measured = frame.get_columns()
        return pl.DataFrame([participant, *leading, *measured])

    def _ids(
        self, trials: Sequence[ScheduledTrial | None], every: list[ScheduledTrial]
    ) -> pl.Series:
        return trial_ids(every)[_places(trials, every)]

    @cached_property
    def _variable_names(self) -> dict[str, str]:
        """A variable `task` has no column of its own: it takes the place of the recorded task."""
        keys = (key for trial in self._design.trials for key in trial.variables if key != "task")
        return self._columns_for(keys, self._variables_of_study)

    @cached_property
    def _variables_of_study(self) -> dict[str, str]:
        keys = self._design.names.all_variables() - {"task"}
        return columns.column_names(keys, columns.NOT_FOR_VARIABLES, "my_")

    def _area_keys(self, areas: Sequence[Area | None]) -> list[pl.Series]:
        return columns.own_columns([area.keys if area else {} for area in areas], self._key_names)

    @cached_property
    def _key_names(self) -> dict[str, str]:
        keys = [key for placement in self._design.whole_placements for key in placement.area.keys]
        taken = columns.NOT_FOR_AREA_KEYS | set(self._variables_of_study.values())
        of_study = columns.column_names(self._design.names.area_keys, taken, "area_")
        return self._columns_for(keys, of_study)

    def _columns_for(self, keys: Iterable[str], of_study: dict[str, str]) -> dict[str, str]:
        """The columns of this recording's keys, with a warning for each that has another name."""
        names = {key: of_study[key] for key in keys}
        for key, name in names.items():
            if name != key:
                self._measures.warn(
                    f"Your `{key}` is named like another column, so the tables call it `{name}`."
                )
        return names

    def _trial_of(self, event: TimelineRow) -> ScheduledTrial | None:
        """The trial in which an event began, or that which the other tables give it."""
        if event.kind in ("fixation", "trial"):
            return self._design.trial_with_most_of(event.t, event.t + event.duration_s)
        return self._design.trial_at(event.t)

    def _when(self, t: float, trial: ScheduledTrial | None) -> Row:
        """The cells that say whose row it is, and when."""
        part = self._design.part_at(trial.counts_from if trial else t)
        return {
            "participant": self._design.participant(part),
            "task": self._design.task(part, trial),
            "t": self._file_time(t),
            "trial_time_s": round(t - trial.start, columns.DIGITS) if trial else None,
        }

    def _trial_rows(self, trial: ScheduledTrial) -> Iterator[Row]:
        quality = self._measures.trial_quality[trial]
        whole = self._when(trial.start, trial) | {
            "duration_s": trial.end - trial.start,
            "data_loss": quality.data_loss,
            "doubtful": quality.doubtful,
            "bound_deg": quality.bound_deg,
            "cut": int(trial.cut),
        }
        if not trial.areas:
            yield whole
            return
        has_gaze = self._measures.has_gaze(trial)
        reading = self._reading(trial)
        for area in trial.areas.values():
            row = whole | _about(area)
            if has_gaze:
                visited = self._measures.area_measures.get((trial, area.name))
                row |= {key: getattr(visited, key) for key in _UNVISITED} if visited else _UNVISITED
                if area.name in reading:
                    row |= reading[area.name]._asdict()
            yield row

    def _reading(self, trial: ScheduledTrial) -> dict[str, ReadingMeasures]:
        """By name, the measures of the words of a trial's text, or else of all its areas."""
        fixations = self._measures.trial_fixations[trial]
        names = [name for name, area in trial.areas.items() if area.line is not None]
        if names:
            fixated = [fixation.word for fixation in fixations]
        else:
            names = list(trial.areas)
            fixated = [fixation.area.name if fixation.area else None for fixation in fixations]
        places = {name: place for place, name in enumerate(names)}
        measures = reading_measures(
            [places.get(name) if name else None for name in fixated],
            [fixation.end - fixation.start for fixation in fixations],
        )
        return {name: measures.get(place, ReadingMeasures()) for name, place in places.items()}

    def _fixation_row(self, fixation: MeasuredFixation) -> Row:
        start, end, x, y = fixation.start, fixation.end, fixation.x, fixation.y
        row = self._when(start, fixation.trial) | {
            "duration_s": end - start,
            "x": x,
            "y": y,
            "doubtful": self._measures.doubtful(start, end),
            "bound_deg": self._measures.fixation_bound_deg(fixation),
            "cut": int(fixation.cut),
        }
        row["x_px"], row["y_px"] = self._screen.to_px(x, y)
        row["x_deg"], row["y_deg"] = self._screen.to_deg(x, y)
        if fixation.area:
            row |= _about(fixation.area)
        row["line"] = fixation.line
        if saccade := fixation.saccade:
            row["saccade_t"] = self._file_time(saccade.start)
            row |= {f"saccade_{key}": value for key, value in _course(saccade).items()}
        return row

    def _saccade_row(self, saccade: RecordedEvent, trial: ScheduledTrial | None) -> Row:
        row = self._when(saccade.start, trial) | _course(saccade)
        row["doubtful"] = self._measures.doubtful(saccade.start, saccade.end)
        row["cut"] = int(saccade.cut)
        ends = visits.ends_of(saccade)
        if ends:
            (start_x, start_y), (end_x, end_y) = ends
            width_mm, height_mm = self._screen.size_mm
            up_mm, right_mm = (start_y - end_y) * height_mm, (end_x - start_x) * width_mm
            row["direction_deg"] = math.degrees(math.atan2(up_mm, right_mm))
        return row

    def _area_row(self, placement: Placement, trial: ScheduledTrial) -> Row:
        area = placement.area
        row = self._when(trial.start, trial) | _about(area)
        row["occurrence"] = self._design.occurrences[trial]
        row["anchor"] = int(area.anchor)
        if area.rect:
            row |= zip(RECT, area.rect, strict=True)
        if area.circle:
            row |= zip(CIRCLE, area.circle, strict=True)
        if area.polygon:
            row["polygon"] = json.dumps(area.polygon)
        if placement.start > trial.counts_from:
            row["from_s"] = round(placement.start - trial.start, columns.DIGITS)
        if placement.end < trial.end:
            row["until_s"] = round(placement.end - trial.start, columns.DIGITS)
        return row


def trial_ids(trials: Sequence[ScheduledTrial]) -> pl.Series:
    """The column `trial`: whole numbers if all ids are, and otherwise text."""
    ids = columns.own_series("trial", [trial.id for trial in trials])
    return ids if trials else ids.cast(pl.Int64)


def _places(trials: Sequence[ScheduledTrial | None], every: list[ScheduledTrial]) -> pl.Series:
    """Where each trial is among `every`, and empty for a row that is in none."""
    places: dict[ScheduledTrial | None, int] = {trial: place for place, trial in enumerate(every)}
    return pl.Series([places.get(trial) for trial in trials], dtype=pl.UInt32)


def _about(area: Area) -> Row:
    return {"area": area.name, "text": area.text, "line": area.line}


def _course(saccade: RecordedEvent) -> Row:
    return {
        "duration_s": saccade.duration_s,
        "start_x": saccade.start_x,
        "start_y": saccade.start_y,
        "end_x": saccade.x,
        "end_y": saccade.y,
        "amplitude_deg": saccade.amplitude_deg,
        "peak_velocity_deg_s": saccade.peak_velocity_deg_s,
    }
