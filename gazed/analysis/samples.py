"""One recording's table of samples, a block at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazed.analysis import visits
from gazed.analysis.measures import Measures
from gazed.analysis.tables import trial_ids
from gazed.formats.blocks import Block
from gazed.formats.recording import Recording
from gazed.formats.schema import STATES
from gazed.geometry.angles import Floats, to_deg

_NONE = -1
"""As an index, it takes an empty cell."""


def sample_columns(recording: Recording) -> list[str]:
    """The names of the table's columns, which the file's header decides."""
    return [
        *("t", *recording.eye_labels, "confidence", *recording.pupil_labels),
        *("x", "y", *recording.per_eye_labels, "state", "outside", "mapper"),
        *(*recording.frame_labels, "x_px", "y_px", "x_deg", "y_deg"),
        *("trial", "participant", "trial_time_s", "area", "task"),
    ]


def sample_frames(measures: Measures) -> Iterator[pl.DataFrame]:
    """Yield the table in parts, with a row for each device sample."""
    recording = measures.recording
    labeller = _Labeller(measures)
    names = sample_columns(recording)
    measured = *recording.eye_labels, "confidence", *recording.pupil_labels
    measured += recording.per_eye_labels
    mapper_ids = recording.mapper_ids
    states = _Cells([*STATES, "none"])
    for block in measures.blocks():
        position = np.array([block["x"], block["y"]]).T  # Each column lies together.
        # Copies, since a view would keep in memory all the channels that it was read with.
        cells: dict[str, Floats | pl.Series] = {label: block[label].copy() for label in measured}
        cells["t"] = recording.file_time(block["t"])
        cells["x"], cells["y"] = position.T
        cells["x_px"], cells["y_px"] = (position * recording.screen.size_px).round(3).T
        cells["x_deg"], cells["y_deg"] = to_deg(recording.screen, position).round(5).T
        cells["outside"] = pl.Series(block["outside"].astype(np.int8))
        for label in recording.frame_labels:
            cells[label] = pl.Series(block[label], nan_to_null=True).cast(pl.Int64)
        cells["state"] = states.take(block["state"].astype(np.intp))
        cells["mapper"] = _mappers(block["mapper"], mapper_ids)
        cells |= labeller.label(block)
        # Column by column, since a data frame would start threads to look for NaN.
        yield pl.DataFrame([pl.Series(name, cells[name], nan_to_null=True) for name in names])


class _Cells:
    """The values that a column can have, to be taken by index."""

    def __init__(self, values: Sequence[str | None] | pl.Series) -> None:
        dtype = values.dtype if isinstance(values, pl.Series) else pl.String
        self._series = pl.Series([*values, None], dtype=dtype)
        self._constant = self._series[:0]
        self._constant_place = _NONE

    def take(self, index: NDArray[np.intp]) -> pl.Series:
        """These values. Blocks that have one value throughout share its memory."""
        places = np.where(index == _NONE, len(self._series) - 1, index).astype(np.uint32)
        if places.min() < places.max():
            return self._series[places]
        place = int(places[0])
        if place != self._constant_place or len(self._constant) < len(places):
            self._constant = self._series.new_from_index(place, len(places))
            self._constant_place = place
        return self._constant[: len(places)]


class _Labeller:
    """Tells whose each sample is, and in which trial and area."""

    def __init__(self, measures: Measures) -> None:
        self._screen = measures.recording.screen
        design = measures.design
        self._part_starts = np.array([part.start for part in design.parts])
        self._participants = _Cells([design.participant(part) for part in design.parts])

        trials = design.timed_trials
        self._trial_ids = _Cells(trial_ids(trials or design.trials))
        self._trial_zeros = np.array([*(trial.start for trial in trials), np.nan])
        self._trial_starts = np.array([trial.counts_from for trial in trials])
        # A trial that the file cuts off ends at the last sample, which belongs to it.
        ends = (np.nextafter(trial.end, np.inf) if trial.cut else trial.end for trial in trials)
        self._trial_ends = np.array([*ends, -np.inf])
        tasks = [design.task(design.part_at(trial.counts_from), trial) for trial in trials]
        self._tasks = _Cells([*(part.task for part in design.parts), *tasks])

        # The smallest comes last, and so takes the samples that it shares with others.
        self._placements = sorted(
            design.placements, key=lambda p: visits.size_of(p.area, self._screen), reverse=True
        )
        self._area_names = _Cells([placement.area.name for placement in self._placements])
        self._area_starts = np.array([placement.start for placement in self._placements])
        self._area_ends = np.array([placement.end for placement in self._placements])

    def label(self, block: Block) -> dict[str, Floats | pl.Series]:
        """The columns `participant`, `task`, `trial`, `trial_time_s` and `area`."""
        t = block["t"]
        part = np.searchsorted(self._part_starts, t, "right") - 1
        trial = np.searchsorted(self._trial_starts, t, "right") - 1
        trial[t >= self._trial_ends[trial]] = _NONE
        task = np.where(trial == _NONE, part, len(self._part_starts) + trial)
        return {
            "participant": self._participants.take(part),
            "task": self._tasks.take(task),
            "trial": self._trial_ids.take(trial),
            "trial_time_s": (t - self._trial_zeros[trial]).round(6),
            "area": self._area_names.take(self._smallest_areas(block)),
        }

    def _smallest_areas(self, block: Block) -> NDArray[np.intp]:
        t = np.maximum.accumulate(block["t"])  # A sample that came late has no position.
        x, y = np.ascontiguousarray(block["x"]), np.ascontiguousarray(block["y"])
        found = np.full(len(t), _NONE, np.intp)
        shown = np.flatnonzero((self._area_starts <= t[-1]) & (self._area_ends > t[0]))
        firsts = np.searchsorted(t, self._area_starts[shown]).tolist()
        lasts = np.searchsorted(t, self._area_ends[shown]).tolist()
        for number, first, last in zip(shown.tolist(), firsts, lasts, strict=True):
            area = self._placements[number].area
            inside = visits.holds(area, self._screen, x[first:last], y[first:last])
            found[first:last][inside] = number
        return found


def _mappers(codes: Floats, ids: dict[int, str]) -> pl.Series:
    """Each sample's mapper. One that the file does not describe goes by its code."""
    changes = np.diff(codes, prepend=-1) != 0
    names = [ids.get(code, str(code)) if code else None for code in map(int, codes[changes])]
    return _Cells(names).take(np.cumsum(changes) - 1)
