"""From samples to gaze and events. Pure: live use and replay run this same code.

    sample --+-> mapper ------------------------------> gaze.fast --> events
             +-> median -> 1€ filter -> mapper -------> gaze.smooth
             +-> history

Corneal reflections are taken off before all but the history, by a `Reducer`, and then the
pupil's shift, by an `Unshifter`.
Where the head moves, a `Stage` follows the mapper, and the 1€ filter follows that.

`fast` does only what `gaze.fast` needs. `follow` does the rest, once that has been sent.
A file's samples go the same way as arrays, through `map_block` and `follow_block`.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats, to_deg
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.mapper import EyeMap
from gazed.mapping.pupil import Unshifter, unshifter_for
from gazed.mapping.reflections.reducer import Reducer, reducer_for
from gazed.profiles import SourceSettings
from gazed.samples import PER_EYE, STRAIGHT_AFTER_S, Gaze, GazeBlock, Sample, SampleBlock, of_eye
from gazed.signal.crossings import Crossings
from gazed.signal.history import History
from gazed.signal.labels import BlockDetector, Detected
from gazed.signal.open_event import EventEnd, EyeEvent
from gazed.signal.smoothing import Medians, OneEuro
from gazed.signal.stage import Stage
from gazed.signal.topics import NOWHERE, Active, GazeTopic, place_alone

KEPT_MAPPERS = 32
"""More than come and go between an event and its announcement."""


class Mapped(NamedTuple):
    """What a block of samples made."""

    gaze: GazeBlock
    events: list[tuple[int, EyeEvent]]
    """Each after the row that revealed it."""
    blinking: NDArray[np.bool_]
    """`Pipeline.blinking` after each row."""


class _Former(NamedTuple):
    """A mapper that was in use until a time, and the event detector's offset under it."""

    until_t: float
    active: Active
    offset_deg: Pair


class Pipeline:
    def __init__(self, source: SourceSettings, screen: Screen, stage: Stage | None = None) -> None:
        self.history = History(len(source.eyes), source.glints, bool(source.pupil_unit))
        self.stage = Stage(screen) if stage is None and source.follows_head else stage
        self.history.poses = self.stage.log if self.stage else None
        self.active: Active | None = None
        self.reducer: Reducer | None = None
        self._unshifter: Unshifter | None = None
        self.next_seq = 0
        self.late = 0
        """Samples that were too old to make gaze. It is no fault to be behind the other eye."""
        self.newest = Sample(-math.inf, ())
        self._fast = GazeTopic(source.rate_hz, self.stage)
        self._smooth = GazeTopic(source.rate_hz / source.median_samples, self.stage)
        self._mapped: list[Sample] = []
        self._timely: list[Sample] = []
        """Of the last read: what made gaze, and what may also be behind a `lost` message."""
        self._detector = BlockDetector(source.rate_hz, source.blinks_in_signal)
        self._last_seen: tuple[float, ...] = ()
        self._offset_deg = (0.0, 0.0)
        """Added to gaze for the event detector, so that it sees no jump when the mapper changes."""
        self._formers: deque[_Former] = deque(maxlen=KEPT_MAPPERS)
        self.crossings = Crossings(screen)
        self.configure(source, screen)

    @property
    def blinking(self) -> bool:
        return self._detector.blinking

    @property
    def lacks_reflections(self) -> bool:
        return self.reducer is not None and not self.reducer.sure

    def configure(self, source: SourceSettings, screen: Screen) -> None:
        """Take these settings, and forget what the filters have learnt."""
        self._source, self._screen = source, screen
        self.crossings.screen = screen
        self._delay_s = source.delay_ms / 1000
        self._median = Medians(source.median_samples, source.rate_hz)
        self._filters = [
            OneEuro(source.min_cutoff_hz, 0.0, source.derivative_cutoff_hz)
            for _ in range(PER_EYE * len(source.eyes))
        ]
        self._on_screen = [
            OneEuro(source.min_cutoff_hz, source.beta_per_deg * span, source.derivative_cutoff_hz)
            for span in np.subtract(screen.to_deg(1, 1), screen.to_deg(0, 0)).tolist()
        ]
        self.install(self.active)

    def take_rate(self, source: SourceSettings) -> None:
        """`configure`, for settings with another rate. End the open events first."""
        self._detector = BlockDetector(source.rate_hz, source.blinks_in_signal)
        self._fast.take_rate(source.rate_hz)
        self._smooth.take_rate(source.rate_hz / source.median_samples)
        self.configure(source, self._screen)

    def install(self, active: Active | None, last_seen: tuple[float, ...] = ()) -> None:
        """Swap the mapper. The next sample is the first to use it, and events carry on.

        `last_seen` is the latest signal that gave a position, if the new mapper takes another.
        """
        before = self.active
        if before and active and self._last_seen and (last_seen or active.id != before.id):
            self._hide_jump(before, active, last_seen or self._last_seen)
        self.active = active
        self.reducer = reducer_for(active.mapper.lamps if active else (), self.reducer)
        shifts = active.mapper.pupil_shifts if active else ()
        self._unshifter = unshifter_for(shifts, self._unshifter)
        self._fast.install(active)
        self._smooth.install(active)
        for index, eye in enumerate(active.mapper.eyes if active else ()):
            # With speed in degrees, the filter's beta means the same for every tracker.
            scales = _degrees_per_unit(eye, self._screen) if eye else ()
            for smooth, degrees in zip(self._filters[of_eye(index)], scales, strict=False):
                smooth.beta = self._source.beta_per_deg * degrees

    def _hide_jump(self, before: Active, after: Active, last_seen: tuple[float, ...]) -> None:
        """Offsets gaze for the event detector by as much as the new mapper moves it."""
        self._formers.append(_Former(self._fast.last_t, before, self._offset_deg))
        old = place_alone(before.mapper, self._last_seen)
        new = place_alone(after.mapper, last_seen)
        if self.stage:
            old = self.stage.place(self.newest.t, *old)
            new = self.stage.place(self.newest.t, *new)
        if not math.isnan(old[0] + new[0]):
            (old_x, old_y), (new_x, new_y) = self._screen.to_deg(*old), self._screen.to_deg(*new)
            dx, dy = self._offset_deg
            self._offset_deg = dx - (new_x - old_x), dy - (new_y - old_y)
        self._last_seen = last_seen

    def fast(self, samples: list[Sample], live: bool = True) -> list[Gaze]:
        """Number the samples, take the device's delay off them, and map each.

        Unless `live`, blinks are not hidden: the caller will do so by their events.
        """
        topic, reducer, unshifter = self._fast, self.reducer, self._unshifter
        blinking = self._detector.blinking if live else False
        self._timely = timely = []
        self._mapped = mapped = []
        gaze = []
        for sample in samples:
            sample.seq = self.next_seq
            self.next_seq += 1
            sample.t -= self._delay_s
            if sample.t > topic.last_t:
                reduced = reducer.sample(sample) if reducer else sample
                if unshifter:
                    reduced = unshifter.sample(reduced)
                gaze.append(topic.gaze(reduced, blinking))
                mapped.append(reduced)
            elif sample.eye_index == self.newest.eye_index:
                self.late += 1
            if sample.t > self.newest.t:
                self.newest = sample
                timely.append(sample)
        return gaze

    def follow(self, fast: list[Gaze]) -> tuple[list[Gaze], list[EyeEvent]]:
        """`gaze.smooth` and the events for the samples that `fast` has just mapped."""
        self.history.extend(self._timely)
        events = self.events(fast)
        smooth = []
        for sample in self._mapped:
            if (median := self._median.push(sample)) and median.t > self._smooth.last_t:
                smooth.append(self._filtered(median))
        return smooth, events

    def events(self, fast: list[Gaze]) -> list[EyeEvent]:
        """The events for the samples that `fast` has just mapped: all that a refit needs."""
        events: list[EyeEvent] = []
        if self.active is None:
            return events
        detector, stage = self._detector, self.stage
        for index, gaze in enumerate(fast):
            sample, x, y = self._mapped[index], gaze.x, gaze.y
            if x is None or y is None:
                # The detector must see the signal in a blink too, to find its end.
                x, y = self._fast.hidden.pop(gaze.t, NOWHERE)
            if stage:
                if not stage.knows(sample.t):
                    events += self.end_events()  # Or tags out of view would pass for a blink.
                    continue
                x, y = stage.eased(sample.t, x, y)
            if x == x:
                self._last_seen = sample.eye
            elif math.isnan(sample.confidence):
                continue
            x_deg, y_deg = self._screen.to_deg(x, y)
            dx, dy = self._offset_deg
            if found := detector.push(sample.t, x_deg + dx, y_deg + dy):
                events += self._completed(found)
            if detector.blinking:
                self._mapped[index] = replace(sample, eye=(math.nan,) * len(sample.eye))
        return events

    def takes(self, block: SampleBlock) -> bool:
        """Whether the block can go through as arrays. If not, it must go sample by sample."""
        if self.stage or self.reducer or self._unshifter or not block:
            return False
        latest_t = max(self.newest.t, self._fast.last_t)
        return bool((np.diff(block.t - self._delay_s, prepend=latest_t) > 0).all())

    def map_block(self, block: SampleBlock, live: bool = True) -> Mapped:
        """Does `fast` and `events` for a block that it `takes`, as if each row came alone."""
        block.seq = self.next_seq
        self.next_seq += len(block)
        block.t = block.t - self._delay_s
        (self.newest,) = block[-1:].samples()
        if self.active is None:
            return Mapped(self._fast.uncalibrated(block), [], np.zeros(len(block), bool))
        was_blinking = self._detector.blinking
        xy, each_eye = self._fast.locate_block(block)
        events, blinking = self._detect(block, xy)
        # Live gaze is sent before the detector has seen its sample.
        hidden = np.append(was_blinking, blinking[:-1]) if live else np.zeros(len(block), bool)
        return Mapped(self._fast.gaze_block(block, xy, each_eye, hidden), events, blinking)

    def _detect(self, block: SampleBlock, xy: Floats) -> Detected:
        seen = ~np.isnan(xy[:, 0])
        if seen.any():
            self._last_seen = tuple(block.eye[np.flatnonzero(seen)[-1]].tolist())
        undamaged = seen | ~np.isnan(block.confidence)
        rows = np.flatnonzero(undamaged)
        was_blinking = self._detector.blinking
        t, xy_deg = block.t, to_deg(self._screen, xy) + self._offset_deg
        if len(rows) < len(block):
            t, xy_deg = t[rows], xy_deg[rows]
        found = self._detector.push_block(t, xy_deg)
        self._completed(event for _, event in found.events)
        events = [(int(rows[index]), event) for index, event in found.events]
        return Detected(events, np.append(was_blinking, found.blinking)[np.cumsum(undamaged)])

    def follow_block(self, block: SampleBlock, mapped: Mapped) -> GazeBlock:
        """`gaze.smooth` for the block that `map_block` has just mapped."""
        self.history.extend_block(block)
        shown = replace(block, eye=np.where(mapped.blinking[:, None], np.nan, block.eye))
        medians, rows = self._median.push_block(shown)
        past = int(np.searchsorted(medians.t, self._smooth.last_t, "right"))
        medians, rows = medians[past:], rows[past:]
        if self.active is None:
            return self._smooth.uncalibrated(medians)
        t, channels = medians.t.tolist(), zip(self._filters, medians.eye.T.tolist(), strict=True)
        medians.eye = np.array([list(map(euro, t, values)) for euro, values in channels]).T
        xy, each_eye = self._smooth.locate_block(medians)
        return self._smooth.gaze_block(medians, xy, each_eye, mapped.blinking[rows])

    def silent(self, t: float | None) -> tuple[list[Gaze], list[Gaze]]:
        """`lost` for both topics, to say that there is no sample for time `t`.

        Without `t` it is dated straight after the last message, and so overtakes no late sample.
        """
        t = self._fast.last_t + STRAIGHT_AFTER_S if t is None else t
        return self._fast.silent(t), self._smooth.silent(t)

    def end_events(self) -> list[EyeEvent]:
        """Close what is open as `cut`, since gaze breaks off or is somebody else's from here."""
        events = self._completed(self._detector.reset())
        for event in events:
            if isinstance(event, EventEnd):
                event.cut = True
        self._last_seen = ()
        self._offset_deg = (0.0, 0.0)
        self._formers.clear()
        if self.stage:
            self.stage.forget()
        return events

    def _filtered(self, median: Sample) -> Gaze:
        if self.active and not self.stage:
            pairs = zip(self._filters, median.eye, strict=True)
            median = replace(median, eye=tuple([euro(median.t, value) for euro, value in pairs]))
        gaze = self._smooth.gaze(median, self._detector.blinking)
        self._smooth.hidden.clear()
        if self.stage and gaze.x is not None and gaze.y is not None:
            # An eye that holds its gaze turns against the head, so a filter before would trail it.
            across, down = self._on_screen
            gaze.x, gaze.y = across(gaze.t, gaze.x), down(gaze.t, gaze.y)
        return gaze

    def _completed(self, events: Iterable[EyeEvent]) -> list[EyeEvent]:
        """The detector's events, once they have been given their place, mapper and doubt."""
        if self.active is None:
            return []
        completed = list(events)
        present = _Former(math.inf, self.active, self._offset_deg)
        for event in completed:
            # It may be announced after the mapper of its time has been replaced.
            then = present
            for former in reversed(self._formers):
                if former.until_t < event.t:
                    break
                then = former
            event.mapper = then.active.id
            event.doubtful = self.newest.epoch != then.active.epoch or self.lacks_reflections
            dx, dy = then.offset_deg
            event.x_deg -= dx
            event.y_deg -= dy
            event.x, event.y = self._screen.from_deg(event.x_deg, event.y_deg)
            if self.stage and isinstance(event, EventEnd):
                nearer = self._screen.distance_mm / self.stage.distance_mm
                event.amplitude_deg *= nearer
                event.peak_velocity_deg_s *= nearer
        return completed


def _degrees_per_unit(eye: EyeMap[Any], screen: Screen) -> Pair:
    """How far gaze moves for one unit of each feature, across the calibrated range."""
    x, y = eye.centre
    dx, dy = map(abs, eye.scale)

    def apart_deg(a: Pair, b: Pair) -> float:
        return math.dist(screen.to_deg(*eye.point(*a)), screen.to_deg(*eye.point(*b)))

    return (
        apart_deg((x - dx, y), (x + dx, y)) / (2 * dx),
        apart_deg((x, y - dy), (x, y + dy)) / (2 * dy),
    )
