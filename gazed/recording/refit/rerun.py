"""Runs the live pipeline over a recording's raw samples, and keeps what comes of it on the disk.

A corrected mapper changes from sample to sample. So each eye's signal is mapped beforehand, a block
at a time, and the pipeline gets a mapper that leaves it as it is.
"""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.errors import GazedError
from gazed.formats.blocks import Block, rows_of
from gazed.formats.disk_list import DiskList
from gazed.formats.recorded_streams import Message
from gazed.formats.recording import Recording
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import AS_IS
from gazed.mapping.pupil import Unshifter, unshifter_for
from gazed.mapping.reflections.reducer import Reducer, reducer_for
from gazed.mapping.rows import Rows, runs
from gazed.outputs.streams import RowMaker, gaze_channels, message_json
from gazed.profiles import SourceSettings
from gazed.recording.refit.fits import Correction, FitInUse, Refit
from gazed.samples import NO_REFLECTION_EPOCH, SampleBlock
from gazed.session.state import Session
from gazed.signal.open_event import EyeEvent
from gazed.signal.pipeline import Pipeline
from gazed.signal.spacing import silence_s
from gazed.signal.stage import Interpolated
from gazed.signal.topics import Active, active_in

FEWEST_ROWS = 50
"""Fewer go through the pipeline faster one by one than as arrays."""


class _Switch(NamedTuple):
    t: float
    session: Session
    fit: Refit | None = None
    correction: Correction | None = None

    @property
    def jumps(self) -> bool:
        """Whether the correction steps here, for a slip."""
        return self.correction is not None and self.t in self.correction.hindsight.jumps

    def changes_gaze(self, before: "_Switch") -> bool:
        """Whether samples are mapped or trusted otherwise from here on. Most facts do neither."""
        if self.fit is not before.fit or self.correction is not before.correction or self.jumps:
            return True
        now, then = self.session, before.session
        if now.run != then.run or now.trusted_epoch != then.trusted_epoch:
            return True
        return self.fit is None and now.active is not then.active


def _switches(fits: Sequence[FitInUse]) -> Iterator[_Switch]:
    """Each fact and each step of a correction, in order of time."""
    ends = [in_use.start for in_use in fits[1:]] + [np.inf]
    for in_use, end in zip(fits, ends, strict=True):
        session = in_use.moments[0].session
        for change in sorted(_changes(in_use, end), key=attrgetter("t")):
            session = change.session or session
            correction = in_use.correction_at(change.t) if in_use.fit else None
            yield _Switch(change.t, session, in_use.fit, correction)


class _Change(NamedTuple):
    t: float
    session: Session | None = None
    """None where only the correction changes."""


def _changes(in_use: FitInUse, end: float) -> Iterator[_Change]:
    """The changes in one fit's time, in no order. A new epoch counts from its first sample."""
    epoch = in_use.moments[0].session.epoch
    for fact, session in in_use.moments:
        yield _Change(fact.t if session.epoch == epoch else session.shift.t, session)
        epoch = session.epoch
    for correction in in_use.corrections:
        for t in correction.start, *correction.hindsight.jumps:
            if in_use.start < t < end:
                yield _Change(t)


class Rerun:
    """The gaze and the events of a refit.

    They are computed once, as they are first read, so that a file can be written meanwhile.
    """

    def __init__(
        self, recording: Recording, raw: Iterable[Block], fits: Sequence[FitInUse]
    ) -> None:
        # The recorded times have the delay taken off already.
        source = replace(recording.source, delay_ms=0.0)
        self._stage = Interpolated(recording.screen, recording.poses) if recording.poses else None
        self._pipeline = Pipeline(source, recording.screen, self._stage)
        self._rows = RowMaker(source)
        self._labels = ["t", *(channel["label"] for channel in gaze_channels(source))]
        self._gaze = DiskList()
        self._events = DiskList()
        self._recording = recording
        self._now = _Switch(-np.inf, Session.new(0.0))
        self._last_seen: Rows | None = None
        self._reducer: Reducer | None = None
        self._unshifter: Unshifter | None = None
        self._steps = self._work(raw, source, fits)
        self.was_interrupted = False
        """An exception, such as that of Ctrl+C, has left it unable to go on."""

    def gaze(self) -> Iterator[Block]:
        for part in filter(None, self._parts(self._gaze)):
            columns = np.frombuffer(part).reshape(len(self._labels), -1)
            yield dict(zip(self._labels, columns, strict=True))

    def events(self, containing: bytes) -> Iterator[Message]:
        lines = (line for part in self._parts(self._events) for line in part.splitlines())
        return (msgspec.json.decode(line) for line in lines if containing in line)

    def _parts(self, kept: DiskList) -> Iterator[bytes]:
        """Yield all that it will ever have."""
        given = 0
        while given < len(kept) or self._step():
            for part in kept.parts(given):
                given += 1
                yield part

    def _step(self) -> bool:
        """Work on, and return whether there was anything left to do."""
        if self.was_interrupted:
            raise GazedError("The refit was interrupted. Ask for its table again.")
        self.was_interrupted = True
        has_worked = next(self._steps, False)
        self.was_interrupted = False
        return has_worked

    def _work(
        self, raw: Iterable[Block], source: SourceSettings, fits: Sequence[FitInUse]
    ) -> Iterator[bool]:
        """Run the pipeline, and yield True after each block and after the last events."""
        switches = [self._now]
        for switch in _switches(fits):
            if switch.changes_gaze(switches[-1]):
                switches.append(switch)
        starts = np.maximum.accumulate([switch.t for switch in switches])
        for block in self._at_their_rates(self._unbroken(raw, source), source):
            which = np.searchsorted(starts, np.maximum.accumulate(block["t"]), "right") - 1
            for rows in runs(which):
                self._switch(switches[which[rows.start]])
                self._run(rows_of(block, rows))
            yield True
        self._keep(self._pipeline.end_events())
        yield True

    def _unbroken(self, raw: Iterable[Block], source: SourceSettings) -> Iterator[Block]:
        """The blocks, cut wherever the tracker fell silent. Events end there, as they did live."""
        newest_t = -np.inf
        for block in raw:
            newest = np.maximum.accumulate(np.append(newest_t, block["t"]))
            newest_t = newest[-1]
            after_silence = np.diff(newest) > silence_s(source.rate_hz)
            for rows in runs(np.cumsum(after_silence)):
                if after_silence[rows.start]:
                    self._keep(self._pipeline.end_events())
                yield rows_of(block, rows)

    def _at_their_rates(self, raw: Iterable[Block], source: SourceSettings) -> Iterator[Block]:
        """The blocks, cut wherever the pipeline has to be given another rate between them."""
        changes = deque(self._recording.rate_changes)
        for block in raw:
            while changes:
                t, rate_hz = changes[0]
                if t > block["t"][-1]:
                    break
                changes.popleft()
                is_before = block["t"] < t
                if is_before.any():
                    yield rows_of(block, is_before)
                block = rows_of(block, ~is_before)
                self._keep(self._pipeline.end_events())
                self._pipeline.take_rate(replace(source, rate_hz=rate_hz))
            yield block

    def _switch(self, to: _Switch) -> None:
        if to is self._now:
            return
        pipeline, before = self._pipeline, self._now
        self._now = to
        if to.fit and to.correction and (mapper := to.fit.calibration.mapper):
            eyes = tuple(AS_IS if eye else None for eye in mapper.eyes)
            weights = tuple(to.correction.hindsight.weights)
            as_is = replace(mapper, eyes=eyes, weights=weights, lamps=(), pupil_shifts=())
            active: Active | None = Active(to.fit.record.id, as_is, to.session.trusted_epoch)
        else:
            active = active_in(to.session, pipeline.active)
        lamps = to.correction.hindsight.lamps if to.correction else ()
        self._reducer = reducer_for(lamps, self._reducer)
        shifts = to.correction.hindsight.pupil_shifts if to.correction else ()
        self._unshifter = unshifter_for(shifts, self._unshifter)
        if active is None or to.session.run != before.session.run:
            self._keep(pipeline.end_events())
        last_seen: tuple[float, ...] = ()
        if self._last_seen and (to.jumps or to.correction is not before.correction):
            then = dataclasses.replace(self._last_seen, t=np.maximum(self._last_seen.t, to.t))
            last_seen = tuple(self._mapped(then).eye[0].tolist())
        pipeline.install(active, last_seen)

    def _mapped(self, rows: Rows) -> Rows:
        if not (correction := self._now.correction):
            return rows
        return dataclasses.replace(
            rows, eye=np.hstack(list(correction.each_eye(rows))), glints=None
        )

    def _run(self, block: Block) -> None:
        rows = self._recording.rows(block)
        seen = np.flatnonzero(np.isfinite(rows.eye.T, order="C").any(axis=0))
        if len(seen):
            self._last_seen = rows[seen[-1:]]
        if self._stage:
            self._stage.expect(rows.t)
        if self._reducer:
            eye, sure = self._reducer.rows(rows)
            epoch = np.where(sure, rows.epoch, NO_REFLECTION_EPOCH)
            rows = dataclasses.replace(rows, eye=eye, epoch=epoch, glints=None)
        if block["late"].any():  # These make no gaze.
            timely = block["late"] == 0
            block, rows = rows_of(block, timely), rows[timely]
        signal = rows
        if self._unshifter:  # It is kept here, so that its filter goes on from block to block.
            signal = dataclasses.replace(rows, eye=self._unshifter.rows(rows), pupil=None)
        rows = dataclasses.replace(self._mapped(signal), pupil=rows.pupil)
        # An event is in doubt if the newest sample is, so no batch spans two epochs.
        for same_epoch in runs(rows.epoch):
            self._run_epoch(rows_of(block, same_epoch), rows[same_epoch])

    def _run_epoch(self, block: Block, rows: Rows) -> None:
        pipeline = self._pipeline
        samples = SampleBlock(rows.t, rows.eye, block["confidence"], rows.pupil, int(rows.epoch[0]))
        if len(samples) >= FEWEST_ROWS and pipeline.takes(samples):
            mapped = pipeline.map_block(samples, live=False)
            self._keep_gaze(self._rows.gaze_block(mapped.gaze))
            self._keep(event for _, event in mapped.events)
        else:
            fast = pipeline.fast(self._recording.samples(block, rows), live=False)
            self._keep_gaze(np.array(self._rows.gaze(fast), float))
            self._keep(pipeline.events(fast))

    def _keep_gaze(self, rows: Floats) -> None:
        self._gaze.append(rows.tobytes(order="F"))  # By column, as it will be read.

    def _keep(self, events: Iterable[EyeEvent]) -> None:
        self._events.append(b"\n".join(message_json(*event.message()) for event in events))
