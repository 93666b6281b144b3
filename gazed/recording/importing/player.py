"""Hands a source's samples and happenings to the daemon's core, in order and in virtual time."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from gazed.daemon.collector import GRACE_S
from gazed.daemon.virtual import VirtualCore
from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.formats.schema import RATE_TOPIC
from gazed.outputs.recorder import Recorder
from gazed.protocol.results import Body
from gazed.recording.importing.source import Happening, Logged, LslMarker, Source
from gazed.samples import Sample, SampleBlock
from gazed.session.facts import Fact
from gazed.signal.spacing import silence_s
from gazed.sources.replay.cues import cues_of

TICK_S = 0.5
BLOCK_ROWS = 1 << 14
_EARLY_S = 1e-3
"""A target that appears so little before the first sample is on time."""

Read: TypeAlias = Sample | SampleBlock


def start_of(read: Read) -> float:
    """The time of its first sample."""
    return read.t if isinstance(read, Sample) else float(read.t[0])


def _is_marker(happening: Happening) -> bool:
    return isinstance(happening, Logged) and happening.topic == "marker"


class Player:
    def __init__(
        self,
        daemon: VirtualCore,
        recorder: Recorder,
        progress: Callable[[int], object],
        first_t: float,
    ) -> None:
        """`progress` is told of each few new samples, of which the first is at `first_t`."""
        self.count, self.last_t = 0, -math.inf
        self.notes: list[str] = []
        self._daemon, self._hub = daemon, daemon.core.hub
        self._recorder, self._progress, self._first_t = recorder, progress, first_t
        self._silence_s = silence_s(daemon.config.source.rate_hz)
        self._tick_t = self._read_t = -math.inf
        self._told = self._unordered = self._targets = 0
        self._outside: list[float] = []
        self._is_playing = self._has_more = True

    def play(self, reads: Iterable[Read], source: Source) -> None:
        daemon = self._daemon
        timeline = self._timeline(reads, source)
        while self._is_playing:
            daemon.run(self._advance, timeline)
        while daemon.core.turn.locked():  # A `finish` waits for samples that will not come.
            daemon.t += GRACE_S
            daemon.run(self._tick)
        daemon.run(self._tick)
        self._sum_up()

    def _timeline(self, reads: Iterable[Read], source: Source) -> Iterator[Read | Happening]:
        """All in order of time. A sample goes before a happening of the same time.

        Nothing goes before the first sample either, unless the session begins earlier.
        """
        cues = cues_of(source.targets)
        if source.start_t is not None:
            cues = [cue._replace(t=max(cue.t, self._first_t)) for cue in cues]
        waiting = deque(sorted([*source.happenings, *cues], key=lambda happening: happening.t))
        # A marker changes nothing for the samples around it, and there may be one for each frame.
        cuts = [happening.t for happening in waiting if not _is_marker(happening)] + [math.inf]
        may_happen = source.start_t is not None
        for read in self._unbroken(reads):
            while read:
                while may_happen and waiting and waiting[0].t < start_of(read):
                    yield waiting.popleft()
                may_happen = True
                if isinstance(read, Sample):
                    yield read
                    break
                count = self._rows_at_once(read, cuts[bisect_left(cuts, start_of(read))])
                yield read[:count]
                read = read[count:]
        self._has_more = False
        yield from waiting

    def _unbroken(self, reads: Iterable[Read]) -> Iterator[Read]:
        """The same samples, with each block cut where the tracker fell silent or went back."""
        for read in reads:
            if isinstance(read, Sample):
                yield read
                continue
            steps_s = np.diff(read.t)
            breaks = np.flatnonzero((steps_s > self._silence_s) | (steps_s < 0)) + 1
            for first, last in pairwise([0, *breaks, len(read)]):
                yield read[first:last]

    def _rows_at_once(self, block: SampleBlock, until: float) -> int:
        """How many of the block's samples can go before anything else has to be done."""
        core = self._daemon.core
        if core.collector.open or core.turn.locked():
            until = min(until, start_of(block) + TICK_S)
        return int(np.clip(np.searchsorted(block.t, until, "right"), 1, BLOCK_ROWS))

    def _advance(self, timeline: Iterator[Read | Happening]) -> None:
        """Go on until the session has something to do."""
        daemon = self._daemon
        for item in timeline:
            if isinstance(item, Sample):
                self._sample(item)
            elif isinstance(item, SampleBlock):
                self._block(item)
            else:
                daemon.t = max(daemon.t, item.t)
                self._happen(item)
            if daemon.t >= self._tick_t:
                self._tick()
            if daemon.loop.busy:
                return
        self._is_playing = False

    def _sample(self, sample: Sample) -> None:
        self._reach(sample.t, sample.t)
        self._hub.samples([sample])  # It takes any delay off the sample's time.
        if sample.t <= self.last_t:
            self._unordered += 1
        self.count += 1
        self.last_t = max(self.last_t, sample.t)

    def _block(self, block: SampleBlock) -> None:
        self._reach(float(block.t[0]), float(block.t[-1]))
        t = block.t - self._daemon.config.source.delay_ms / 1000
        self._hub.block(block)
        newest_t = np.maximum.accumulate(np.append(self.last_t, t))
        self._unordered += int((t <= newest_t[:-1]).sum())
        self.count += len(block)
        self.last_t = float(newest_t[-1])

    def _reach(self, first_t: float, last_t: float) -> None:
        """Let time pass until samples of these times have come."""
        step_s = first_t - self._read_t
        if step_s < -LATE_S:
            raise GazedError(
                f"The samples' times go back from {self._read_t:.3f} to {first_t:.3f} s. Import "
                "the part before that and the part after it one at a time."
            )
        self._daemon.t = max(self._daemon.t, last_t)
        if step_s > self._silence_s and self.count:
            self._hub.silent(None)
        self._read_t = max(self._read_t, last_t)

    def _happen(self, happening: Happening) -> None:
        if isinstance(happening, LslMarker):
            self._daemon.dispatcher.marker(happening.channels, happening.t)
        elif isinstance(happening, Logged):
            self._hub.record(happening.topic, {"t": happening.t} | happening.body)
            if happening.topic == RATE_TOPIC:
                self._daemon.core.take_rate(happening.body["rate_hz"])
        elif isinstance(happening, Fact):
            self._daemon.core.live.enter(happening)
        elif command := self._within_samples(happening.command):
            self._daemon.dispatcher.command(command, happening.t)

    def _within_samples(self, command: Body) -> Body | None:
        """The command, cut to the samples' time, or None. A refit needs all of each window."""
        if "x" not in command:
            return command
        first_t, start = self._first_t, float(command["t"])
        self._targets += 1
        too_late = not self._has_more and start > self.last_t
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
        self._progress(self.count - self._told)
        self._told = self.count

    def _sum_up(self) -> None:
        if outside := self._outside:
            problem = (
                f"{len(outside)} of the targets, the first at {outside[0]:.3f} s, are outside the "
                f"samples, which run from {self._first_t:.3f} to {self.last_t:.3f} s."
            )
            if len(outside) == self._targets:
                raise GazedError(f"{problem} Give their times in seconds on that clock.")
            self.notes.append(f"{problem} They were left out.")
        if count := self._unordered:
            self.notes.append(f"{count} samples are no later than the last, and have no gaze.")
        if unfinished := self._daemon.core.collector.open:
            self.notes.append(f"The last {unfinished.collection.purpose} has no `finish`.")
