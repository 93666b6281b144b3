"""Runs the daemon's core over a source in virtual time, and records it."""

import heapq
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from itertools import chain
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from gazed.config import StorageSettings
from gazed.daemon.collector import GRACE_S
from gazed.daemon.link import SILENCE_PERIODS, SILENCE_S
from gazed.daemon.problems import log
from gazed.daemon.virtual import Audience, VirtualCore
from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.outputs.recorder import Recorder
from gazed.protocol.results import Body, Result, Validation
from gazed.recording.importing.source import Happening, Logged, LslMarker, Source
from gazed.runtime.files import drafting
from gazed.samples import Sample
from gazed.sources.replay.cues import cues_of

TICK_S = 0.5
_EARLY_S = 1e-3
"""A target that appears so little before the first sample is on time."""
_TOLD_FAILURES = 10
_TIME = attrgetter("t")


class Outcome(Audience):
    def __init__(self) -> None:
        self.count = 0
        self.first_t = self.last_t = math.nan
        self.reports: list[Result | Validation] = []
        """Each calibration's result and each validation."""
        self.notes: list[str] = []
        self._failures: Counter[str] = Counter()

    @property
    def warnings(self) -> list[str]:
        failed = self._failures.most_common(_TOLD_FAILURES)
        told = [f"{text} ({count} times)" if count > 1 else text for text, count in failed]
        if untold := self._failures.total() - sum(count for _, count in failed):
            told.append(f"{untold} more commands failed.")
        return self.notes + told

    def message(self, topic: str, body: Body) -> None:
        if topic == "calibration.result":
            self.reports.append(msgspec.convert(body, Result))
        elif topic == "calibration.validation":
            self.reports.append(msgspec.convert(body, Validation))
        elif topic == "command.error":
            self._failures[f"`{body['cmd'] or 'marker'}` failed. {body['error']}"] += 1


def write_recording(
    source: Source, path: Path, progress: Callable[[int], object] = lambda _: None
) -> Outcome:
    """The file appears only once it is complete. `progress` is told of each few new samples."""
    with ExitStack() as stack:
        samples = stack.enter_context(closing(source.samples))
        if (first := next(samples, None)) is None:
            raise GazedError("There are no samples to import.")
        draft = stack.enter_context(drafting(path))
        storage = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR)  # The outcome has what a daemon would warn of.
        # No camera is opened and no search runs, and the lab's own storage is left alone.
        calibration = msgspec.structs.replace(source.config.calibration, search_s=0.0)
        config = replace(
            source.config, scene=None, storage=StorageSettings(storage), calibration=calibration
        )
        in_scene = source.in_scene or source.config.setup().scene
        setup = msgspec.structs.replace(config.setup(), scene=in_scene, frames=source.has_frames)
        recorder = Recorder(setup, config.lsl.name)
        started = source.started or datetime.now().astimezone()
        recorder.open_draft(draft, started, None, source.config.to_dict())
        outcome = Outcome()
        daemon = VirtualCore(config, outcome, first.t - config.source.delay_ms / 1000)
        daemon.core.hub.reading = None
        stack.callback(daemon.loop.close)
        try:
            try:
                daemon.listen(recorder)
                _Playback(daemon, recorder, outcome, progress).play(first, samples, source)
            finally:
                daemon.stop()
                recorder.close()
                recorder.wait(math.inf, give_up=True)
            recorder.catch_up()
        except OSError as error:
            if not recorder.problem:
                raise
            raise GazedError(f"Cannot write {path}: {error.strerror}.") from error
    outcome.notes[:0] = source.notes
    return outcome


class _Playback:
    def __init__(
        self,
        daemon: VirtualCore,
        recorder: Recorder,
        outcome: Outcome,
        progress: Callable[[int], object],
    ) -> None:
        self._daemon, self._recorder, self._outcome = daemon, recorder, outcome
        self._hub, self._progress = daemon.core.hub, progress
        self._silence_s = max(SILENCE_S, SILENCE_PERIODS / daemon.config.source.rate_hz)
        self._tick_t = -math.inf
        self._read_t = daemon.t
        self._told = self._unordered = 0
        self._playing, self._has_more = True, True
        self._targets, self._outside = 0, list[float]()

    def play(self, first: Sample, samples: Iterator[Sample], source: Source) -> None:
        daemon, outcome = self._daemon, self._outcome
        outcome.first_t, outcome.last_t = daemon.t, -math.inf
        # A sample goes before a command of the same time, and the first one before all.
        later: Iterable[Sample | Happening]
        happenings = sorted([*source.happenings, *cues_of(source.targets)], key=_TIME)
        later = heapq.merge(self._to_the_end(samples), happenings, key=_TIME)
        timeline = chain([first], later)
        while self._playing:
            daemon.run(self._advance, timeline)
        while daemon.core.turn.locked():  # A `finish` waits for samples that will not come.
            daemon.t += GRACE_S
            daemon.run(self._tick)
        daemon.run(self._tick)
        self._sum_up()

    def _to_the_end(self, samples: Iterator[Sample]) -> Iterator[Sample]:
        yield from samples
        self._has_more = False

    def _advance(self, timeline: Iterator[Sample | Happening]) -> None:
        """Go on until the session has something to do."""
        daemon = self._daemon
        for item in timeline:
            daemon.t = max(daemon.t, item.t)
            if isinstance(item, Sample):
                self._sample(item)
            else:
                self._happen(item)
            if daemon.t >= self._tick_t:
                self._tick()
            if daemon.loop.busy:
                return
        self._playing = False

    def _sample(self, sample: Sample) -> None:
        outcome, step_s = self._outcome, sample.t - self._read_t
        if step_s < -LATE_S:
            raise GazedError(
                f"The samples' times go back from {self._read_t:.3f} to {sample.t:.3f} s. Import "
                "the part before that and the part after it one at a time."
            )
        if step_s > self._silence_s and outcome.count:
            self._hub.silent(None)
        self._read_t = max(self._read_t, sample.t)
        self._hub.samples([sample])
        self._unordered += sample.t <= outcome.last_t
        outcome.count, outcome.last_t = outcome.count + 1, max(outcome.last_t, sample.t)

    def _happen(self, happening: Happening) -> None:
        if isinstance(happening, LslMarker):
            self._daemon.dispatcher.marker(happening.channels, happening.t)
        elif isinstance(happening, Logged):
            self._hub.message(happening.topic, {"t": happening.t} | happening.body)
        elif command := self._within_samples(happening.command):
            self._daemon.dispatcher.command(command, happening.t)

    def _within_samples(self, command: Body) -> Body | None:
        """The command, cut to the samples' time, or None. A refit needs all of each window."""
        if "x" not in command:
            return command
        first_t, start = self._outcome.first_t, float(command["t"])
        self._targets += 1
        too_late = not self._has_more and start > self._outcome.last_t
        if too_late or command.get("end", start + _EARLY_S) < first_t:
            self._outside.append(start)
            return None
        if "start" not in command and "moving" not in command:
            return command  # Its window opens later.
        return command | {key: max(start, first_t) for key in ("t", "start") if key in command}

    def _tick(self) -> None:
        self._tick_t = self._daemon.t + TICK_S
        self._recorder.catch_up()
        self._daemon.core.tick()
        self._progress(self._outcome.count - self._told)
        self._told = self._outcome.count

    def _sum_up(self) -> None:
        outcome, notes = self._outcome, self._outcome.notes
        if outside := self._outside:
            problem = (
                f"{len(outside)} of the targets, the first at {outside[0]:.3f} s, are outside the "
                f"samples, which run from {outcome.first_t:.3f} to {outcome.last_t:.3f} s."
            )
            if len(outside) == self._targets:
                raise GazedError(f"{problem} Give their times in seconds on that clock.")
            notes.append(f"{problem} They were left out.")
        if self._unordered:
            notes.append(f"{self._unordered} samples are no later than the last, and have no gaze.")
        if unfinished := self._daemon.core.collector.open:
            notes.append(f"The last {unfinished.collection.purpose} has no `finish`.")
