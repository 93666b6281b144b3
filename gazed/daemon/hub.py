"""Where samples and messages leave the daemon. `Hub.samples` is the fast path."""

import asyncio
from collections.abc import Callable
from operator import itemgetter

from msgspec.structs import replace

from gazed.daemon.lulls import Lulls
from gazed.geometry.pose import Pose
from gazed.geometry.screen import Pair
from gazed.outputs.recorder import Recorder
from gazed.outputs.streams import Sink
from gazed.outputs.zeromq import Publisher, nil_for_nan
from gazed.protocol.results import Body
from gazed.samples import Gaze, Sample, SampleBlock
from gazed.session.activity import ActivityLog
from gazed.signal.crossings import Crossing
from gazed.signal.open_event import EventEnd, EyeEvent
from gazed.signal.pipeline import Pipeline
from gazed.signal.reading import LiveReading

TRACE_HZ = 100


class Hub:
    def __init__(
        self, pipeline: Pipeline, publisher: Publisher, clock: Callable[[], float]
    ) -> None:
        self.pipeline, self.publisher, self.now = pipeline, publisher, clock
        self.progress = asyncio.Event()
        """Set whenever samples have come or time has passed."""
        self.lulls = Lulls(clock, self.progress)
        self.epoch = 0
        self.on_new_epoch: Callable[[Sample], None]
        self.on_fixation: Callable[[EventEnd], None] = lambda _event: None
        self.bound_at: Callable[[float, Pair], float | None] = lambda _t, _place: None
        self.reading: LiveReading | None = LiveReading()
        """An import does without, since an export finds the lines in hindsight."""
        self.sinks: list[Sink] = []
        self.activity = ActivityLog()
        self.last_seq_of_eye: dict[int, int] = {}
        """By `Sample.eye_index`, which shows how many cameras are sending."""
        self._traced_t = clock()

    def sample_now(self) -> float:
        """The present on the samples' clock, which a fast replay puts ahead of the real one."""
        return max(self.now(), self.pipeline.newest.t)

    def samples(self, samples: list[Sample]) -> None:
        """From a driver's read to every output, in one call. `gaze.fast` goes first."""
        publisher, pipeline = self.publisher, self.pipeline
        fast = pipeline.fast(samples)
        publisher.gaze("gaze.fast", b"gaze.fast ", fast)
        self._watch_areas(fast)
        smooth, events = pipeline.follow(fast)
        if smooth:
            publisher.gaze("gaze.smooth", b"gaze.smooth ", smooth)
        publisher.raw(samples)
        for sample in samples[-2:]:
            self.last_seq_of_eye[sample.eye_index] = sample.seq
        for sink in self.sinks:
            sink.data(samples, fast, smooth)
        for event in events:
            if event.kind == "fixation":  # Its line and its bound take long.
                self.lulls.let_pass()
            self._event(event)
        if (epoch := pipeline.newest.epoch) != self.epoch and samples:
            self.on_new_epoch(next((s for s in samples if s.epoch == epoch), pipeline.newest))
        self.progress.set()

    def block(self, block: SampleBlock) -> None:
        """Does for an import what `samples` does for each row, with no record made for each.

        Gaze goes to recorders alone, since nobody subscribes to an import.
        """
        pipeline = self.pipeline
        if block.epoch != self.epoch or not pipeline.takes(block):
            for sample in block.samples():
                self.samples([sample])
            return
        mapped = pipeline.map_block(block)
        crossings = pipeline.crossings.push_block(mapped.gaze.t, mapped.gaze.xy)
        smooth = pipeline.follow_block(block, mapped)
        self.last_seq_of_eye[pipeline.newest.eye_index] = pipeline.newest.seq
        for sink in self.sinks:
            assert isinstance(sink, Recorder)
            sink.block(block, mapped.gaze, smooth)
        found: list[tuple[int, Crossing | EyeEvent]] = [*crossings, *mapped.events]
        for _, event in sorted(found, key=itemgetter(0)):
            if isinstance(event, Crossing):
                self.message("event.area", event._asdict())
            else:
                self._event(event)
        self.progress.set()

    def _event(self, event: EyeEvent) -> None:
        self._announce(event)
        if event.kind == "fixation" and isinstance(event, EventEnd) and not event.aborted:
            self.on_fixation(event)

    def _announce(self, event: EyeEvent) -> None:
        topic, body = event.message()
        if self.reading and (on_text := self.reading.place(event, self.pipeline.crossings.screen)):
            body |= on_text._asdict()
        if event.kind == "fixation" and isinstance(event, EventEnd) and not event.aborted:
            body["bound_deg"] = self.bound_at(event.t, (body["x"], body["y"]))
        self.message(topic, body)

    def pose(self, pose: Pose) -> None:
        """From the scene camera, or from a replay."""
        assert self.pipeline.stage
        self.pipeline.stage.take(pose := replace(pose, seq=self.pipeline.next_seq))
        for sink in self.sinks:
            sink.pose(pose)

    def silent(self, t: float | None) -> None:
        """Say that there is no sample for time `t`."""
        self.end_events()
        fast, smooth = self.pipeline.silent(t)
        self.publisher.gaze("gaze.fast", b"gaze.fast ", fast)
        self._watch_areas(fast)
        self.publisher.gaze("gaze.smooth", b"gaze.smooth ", smooth)
        for sink in self.sinks:
            sink.data([], fast, smooth)

    def _watch_areas(self, fast: list[Gaze]) -> None:
        for gaze in fast:
            for crossing in self.pipeline.crossings.push(gaze.t, gaze.x, gaze.y):
                self.message("event.area", crossing._asdict())

    def leave_areas(self) -> None:
        for crossing in self.pipeline.crossings.leave(self.sample_now()):
            self.message("event.area", crossing._asdict())

    def end_events(self) -> None:
        for event in self.pipeline.end_events():
            self._announce(event)

    def message(self, topic: str, body: Body, unpublished: str | None = None) -> None:
        """Publish and record a message, stamped now unless it has a time.

        The key `unpublished` is only recorded.
        """
        body = {"t": self.now()} | body
        self.publisher.message(topic, {k: value for k, value in body.items() if k != unpublished})
        self.record(topic, body)
        self.activity.note(topic, body)

    def record(self, topic: str, body: Body) -> None:
        for sink in self.sinks:
            sink.message(topic, body)

    def tick(self, t: float) -> None:
        self.publisher.poll()
        self.progress.set()
        for sink in self.sinks:
            sink.tick(t)
        since, self._traced_t = self._traced_t, self.pipeline.newest.t
        if self.publisher.wants("eye.trace"):
            self._trace(max(since, self._traced_t - 1), self._traced_t)

    def _trace(self, start: float, end: float) -> None:
        """Raw samples for a display, in batches that cost the fast path nothing."""
        if rows := self.pipeline.history.between(start, end):
            rows = rows[:: max(1, round(len(rows) / (TRACE_HZ * (end - start))))]
            eye = [nil_for_nan(row) for row in rows.eye.tolist()]
            self.publisher.message("eye.trace", {"t": rows.t.tolist(), "eye": eye})
