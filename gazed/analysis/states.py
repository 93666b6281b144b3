"""How a recording's time was spent: in which state gaze was when, and what is missing."""

import math
from collections.abc import Sequence

import numpy as np

from gazed.analysis.intervals import Intervals
from gazed.formats.blocks import Block
from gazed.formats.schema import DOUBTFUL, OK, STATES, UNCALIBRATED
from gazed.geometry.angles import Floats

KINDS = (*STATES, "no samples")


class StateTimes:
    """Add all the samples that made gaze, and then ask about any interval."""

    def __init__(
        self,
        eye_labels: Sequence[str],
        pauses: Sequence[tuple[float, float]],
        part_starts: Sequence[float],
    ) -> None:
        """Samples are counted apart from each of `part_starts` on."""
        self.by_state = [Intervals() for _ in STATES]
        self.start = self.end = 0.0
        """The time of the first sample, and until when the last stands."""
        self.samples = np.zeros(len(part_starts), int)
        self.unseen_samples = np.zeros(len(part_starts), int)
        self.eyes_seen: set[int] = set()
        """The numbers of the eyes that the tracker ever saw."""
        self._eye_labels = eye_labels
        self._part_starts = part_starts
        self._paused = Intervals()
        self._paused.add(*np.reshape(pauses, (-1, 2)).T)

    def add(self, block: Block, ends: Floats) -> None:
        """Take the next samples, and until when each stands."""
        t, state = block["t"], block["state"]
        for code, intervals in enumerate(self.by_state):
            in_state = state == code
            intervals.add(t[in_state], ends[in_state])
        if not self.samples.any():
            self.start = self.end = float(t[0])
        self._count_samples(block)
        for eye, x_label in enumerate(self._eye_labels[::2]):
            if eye not in self.eyes_seen and np.isfinite(block[x_label]).any():
                self.eyes_seen.add(eye)
        self.end = float(ends[-1])

    @property
    def duration_s(self) -> float:
        return self.end - self.start

    def seconds_by_kind(self, start: float, end: float) -> list[float]:
        """How an interval was spent, by `KINDS`."""
        spent_s = [intervals.seconds(start, end) for intervals in self.by_state]
        missing_s = round(self.recorded_s(start, end) - sum(spent_s), 6)
        return [*spent_s, max(missing_s, 0.0)]

    def recorded_s(self, start: float, end: float) -> float:
        """The length of an interval, less any time in which the tracker was not recording."""
        return end - start - self._paused.seconds(start, end)

    def seen_s(self, start: float, end: float) -> float:
        """For how long in an interval gaze had a position."""
        return self.by_state[OK].seconds(start, end) + self.doubtful_s(start, end)

    def doubtful_s(self, start: float, end: float) -> float:
        """For how long in an interval gaze was doubtful."""
        return self.by_state[DOUBTFUL].seconds(start, end)

    def _count_samples(self, block: Block) -> None:
        unseen = np.isnan(block["x"])
        uncalibrated = block["state"] == UNCALIBRATED
        if uncalibrated.any():
            # There is no gaze yet, but the tracker's signal tells whether it saw an eye.
            no_eye = np.isnan([block[label] for label in self._eye_labels]).all(axis=0)
            unseen = np.where(uncalibrated, no_eye, unseen)
        edges = np.searchsorted(block["t"], [*self._part_starts, math.inf])
        self.samples += np.diff(edges)
        self.unseen_samples += np.diff(np.searchsorted(np.flatnonzero(unseen), edges))
