"""The part of each trial that counts, from one event of the trial to another."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace

from gazed.analysis.schedule import ScheduledTrial
from gazed.errors import GazedError
from gazed.formats.recording import Recording

MARKER_PREFIX = "marker:"


@dataclass(frozen=True)
class Edge:
    """Where a period starts or ends: at a marker, or some seconds into the trial."""

    marker: str | None = None
    seconds: float = 0.0

    @classmethod
    def parse(cls, given: str | float) -> "Edge":
        """The edge for `start`, `end`, a number of seconds, or else a marker's text."""
        if given in ("start", "end"):
            return cls(seconds=0.0 if given == "start" else math.inf)
        try:
            seconds = float(given)
        except ValueError:
            return cls(str(given).removeprefix(MARKER_PREFIX))
        except TypeError:
            seconds = math.nan
        if not 0 <= seconds < math.inf:
            raise GazedError(
                f"A period cannot start or end at {given!r}. It lies within its trial: give "
                "`start`, `end`, a marker's text, or the seconds since the trial's start."
            )
        return cls(seconds=seconds)


@dataclass(frozen=True)
class Period:
    start: Edge
    end: Edge

    def __post_init__(self) -> None:
        by_seconds = self.start.marker is None and self.end.marker is None
        if self.start.seconds == math.inf or (
            by_seconds and self.end.seconds <= self.start.seconds
        ):
            raise GazedError("A period must end after it starts. Give its start first.")

    def narrow(
        self, trials: list[ScheduledTrial], recording: Recording, warnings: list[str]
    ) -> dict[ScheduledTrial, ScheduledTrial]:
        """For each trial, the part of it that counts. That is empty if it lacks the period."""
        marker_times: defaultdict[str, list[float]] = defaultdict(list)
        for marker in sorted(recording.about("marker"), key=lambda marker: marker["t"]):
            marker_times[str(marker["text"])].append(marker["t"])
        for edge in (self.start, self.end):
            number = f"{edge.seconds:g}"
            if edge.marker is None and edge.seconds and number in marker_times:
                warnings.append(
                    f"The period takes {number} for seconds. For the marker of that text, give "
                    f"`{MARKER_PREFIX}{number}`."
                )
        narrowed = {trial: self._of(trial, marker_times) for trial in trials}
        if lacking := [part for part in narrowed.values() if part.end == part.start]:
            warnings.append(self._lacking(lacking, len(trials), marker_times))
        return narrowed

    def _of(self, trial: ScheduledTrial, marker_times: dict[str, list[float]]) -> ScheduledTrial:
        start = trial.start + self.start.seconds
        if self.start.marker is not None:
            times = marker_times.get(self.start.marker, [])
            index = bisect_left(times, trial.start)
            start = times[index] if index < len(times) else math.inf
        end = min(trial.start + self.end.seconds, trial.end)
        if self.end.marker is not None:
            times = marker_times.get(self.end.marker, [])
            index = bisect_right(times, start)
            end = times[index] if index < len(times) else math.inf
        if not start < end <= trial.end:
            start = end = trial.start
        return replace(trial, start=start, end=end, counts_from=max(start, trial.counts_from))

    def _lacking(
        self, lacking: list[ScheduledTrial], count: int, markers: dict[str, list[float]]
    ) -> str:
        sentence = (
            f"{len(lacking)} of the {count} trials lack the period, first trial {lacking[0].id}. "
            "Their measures are empty."
        )
        for text in (self.start.marker, self.end.marker):
            if text is not None and text not in markers:
                known = ", ".join(repr(other[:40]) for other in list(markers)[:8]) or "none"
                return f"{sentence} No marker has the text {text!r}. The first are: {known}."
        return sentence
