"""The part of each trial that counts, from one event of the trial to another."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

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

    def require_markers(self, recordings: Sequence[Recording]) -> None:
        """Refuse a period whose marker is in none of these recordings."""
        wanted = {edge.marker for edge in (self.start, self.end) if edge.marker is not None}
        seen: dict[str, None] = {}
        for recording in recordings:
            if wanted <= seen.keys():
                return
            seen |= dict.fromkeys(str(marker["text"]) for marker in recording.about("marker"))
        if missing := wanted - seen.keys():
            text = min(missing)
            examples = get_close_matches(text[:200], seen, 3) or list(seen)[:5]
            offer = " or ".join(repr(example[:60]) for example in examples)
            remedy = f"Give a whole one, such as {offer}." if offer else "There are no markers."
            raise GazedError(
                f"The period needs a marker {text!r}, and none has that text. {remedy}"
            )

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
            warnings.append(
                f"{len(lacking)} of the {len(trials)} trials lack the period, first trial "
                f"{lacking[0].id}. Their measures are empty."
            )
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
