"""From samples to gaze and events. Pure: live use and replay run this same code.

    sample --+-> mapper ------------------------------> gaze.fast --> events
             +-> median -> 1€ filter -> mapper -------> gaze.smooth
             +-> history

Corneal reflections are taken off before all but the history, by a `Reducer`.
Where the head moves, a `Stage` follows the mapper, and the 1€ filter follows that.

`fast` does only what `gaze.fast` needs. `follow` does the rest, once that has been sent.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from gazed.geometry.angles import to_deg
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import pair
from gazed.mapping.mapper import EyeMap, Mapper, Pair
from gazed.mapping.reflections.reducer import Reducer, reducer_for
from gazed.profiles import SourceSettings
from gazed.samples import PER_EYE, STRAIGHT_AFTER_S, Gaze, Sample, State, of_eye
from gazed.session.state import Session
from gazed.session.views import Message
from gazed.signal.binocular import EyePair
from gazed.signal.crossings import Crossings
from gazed.signal.events import EventDetector
from gazed.signal.history import History
from gazed.signal.median import MedianBlocks
from gazed.signal.one_euro import OneEuro
from gazed.signal.stage import Stage


class Active(NamedTuple):
    """A mapper in use, and the `Sample.epoch` that it is known to fit."""

    id: str
    mapper: Mapper[Any]
    epoch: int


def active_in(session: Session, present: Active | None) -> Active | None:
    """What a pipeline is to run for this session: `present` itself, if that is still right."""
    if not (record := session.active):
        return None
    if present is None or present.id != record.id:
        return Active(record.id, Mapper.of(record.definition), session.trusted_epoch)
    same = present.epoch == session.trusted_epoch
    return present if same else present._replace(epoch=session.trusted_epoch)


class _Topic:
    """Makes the numbered messages of one gaze topic, in strictly increasing time."""

    def __init__(self, rate_hz: float, stage: Stage | None) -> None:
        self.last_t = -math.inf
        self._rate_hz, self._stage = rate_hz, stage
        self._seq = -1
        self._pair: EyePair | None = None
        self._id: str | None = None
        self.locate: Callable[..., Pair]

    def install(self, active: Active | None) -> None:
        before, self._id = self._id, None
        if active is None:
            return
        self._id, mapper, self._epoch = active
        if self._id == before:
            return
        self._area = mapper.area
        points = [eye.point if eye else None for eye in mapper.eyes]
        if len(points) == 2:
            self._pair = EyePair(points, mapper.weights[1], self._rate_hz)
            self.locate = self._pair.point
        elif points[0]:
            self.locate = points[0]

    def gaze(self, sample: Sample, blinking: bool) -> Gaze:
        if self._id is None:
            return self.blank(sample.t, "uncalibrated", sample.confidence)
        x, y = self.locate(*sample.eye)
        left, top, right, bottom = self._area
        inside = left <= x <= right and top <= y <= bottom
        if self._stage:
            x, y = self._stage.place(sample.t, x, y)
        if blinking or x != x:
            return self.blank(sample.t, "blink" if blinking else "lost", 0.0)
        self.last_t = t = sample.t
        self._seq = seq = self._seq + 1
        state: State = "ok" if sample.epoch == self._epoch else "doubtful"
        gaze = Gaze(t, seq, x, y, state, sample.confidence, self._id, not inside)
        if self._pair:
            gaze.eyes = (
                self._stage.place_each(t, self._pair.each) if self._stage else self._pair.each
            )
        if sample.pupil:
            gaze.pupil = tuple([size if size == size else None for size in sample.pupil])
        return gaze

    def blank(self, t: float, state: State, confidence: float) -> Gaze:
        self.last_t = t
        self._seq += 1
        return Gaze(t, self._seq, None, None, state, confidence, self._id)


class Pipeline:
    def __init__(self, source: SourceSettings, screen: Screen, stage: Stage | None = None) -> None:
        self.history = History(len(source.eyes), source.glints, bool(source.pupil_unit))
        self.stage = stage or (Stage(screen) if source.plane_mm else None)
        self.history.poses = self.stage.log if self.stage else None
        self.active: Active | None = None
        self.reducer: Reducer | None = None
        self.next_seq = 0
        self.late = 0
        """Samples that were too old to make gaze. It is no fault to be behind the other eye."""
        self.newest = Sample(-math.inf, ())
        self._fast = _Topic(source.rate_hz, self.stage)
        self._smooth = _Topic(source.rate_hz / source.median_samples, self.stage)
        self._mapped: list[Sample] = []
        self._timely: list[Sample] = []
        """Of the last read: what made gaze, and what may also be behind a `lost` message."""
        self._events = EventDetector(source.rate_hz, source.blinks_in_signal)
        self._last_seen: tuple[float, ...] = ()
        self._offset_deg = (0.0, 0.0)
        """Added to gaze for the event detector, so that it sees no jump when the mapper changes."""
        self.crossings = Crossings(screen)
        self.configure(source, screen)

    @property
    def blinking(self) -> bool:
        return self._events.blinking

    @property
    def lacks_reflections(self) -> bool:
        return self.reducer is not None and not self.reducer.sure

    def configure(self, source: SourceSettings, screen: Screen) -> None:
        """Take these settings, and forget what the filters have learnt."""
        self._source, self._screen = source, screen
        self.crossings.screen = screen
        self._delay_s = source.delay_ms / 1000
        self._median = MedianBlocks(source.median_samples, source.rate_hz)
        self._filters = [
            OneEuro(source.min_cutoff_hz, 0.0, source.derivative_cutoff_hz)
            for _ in range(PER_EYE * len(source.eyes))
        ]
        self._on_screen = [
            OneEuro(source.min_cutoff_hz, source.beta_per_deg * span, source.derivative_cutoff_hz)
            for span in np.subtract(screen.to_deg(1, 1), screen.to_deg(0, 0)).tolist()
        ]
        self.install(self.active)

    def install(self, active: Active | None, last_seen: tuple[float, ...] = ()) -> None:
        """Swap the mapper. The next sample is the first to use it, and events carry on.

        `last_seen` is the latest signal that gave a position, if the new mapper takes another.
        """
        if (
            self.active
            and active
            and self._last_seen
            and (last_seen or active.id != self.active.id)
        ):
            seen = (self.active, self._last_seen), (active, last_seen or self._last_seen)
            places = [pair(a.mapper.predict([eye])[0]) for a, eye in seen]
            if self.stage:
                places = [self.stage.place(self.newest.t, *place) for place in places]
            old, new = to_deg(self._screen, places)
            self._offset_deg = pair(self._offset_deg + np.nan_to_num(old - new))
            self._last_seen = seen[1][1]
        self.active = active
        self.reducer = reducer_for(active.mapper.lamps if active else (), self.reducer)
        self._fast.install(active)
        self._smooth.install(active)
        for index, eye in enumerate(active.mapper.eyes if active else ()):
            # With speed in degrees, the filter's beta means the same for every tracker.
            scales = _degrees_per_unit(eye, self._screen) if eye else ()
            for smooth, degrees in zip(self._filters[of_eye(index)], scales, strict=False):
                smooth.beta = self._source.beta_per_deg * degrees

    def fast(self, samples: list[Sample], live: bool = True) -> list[Gaze]:
        """Number the samples, take the device's delay off them, and map each.

        Unless `live`, blinks are not hidden: the caller will do so by their events.
        """
        topic, blinking, reducer = self._fast, live and self._events.blinking, self.reducer
        self._timely = timely = []
        self._mapped = mapped = []
        gaze = []
        for sample in samples:
            sample.seq = self.next_seq
            self.next_seq += 1
            sample.t -= self._delay_s
            if sample.t > topic.last_t:
                reduced = reducer.sample(sample) if reducer else sample
                gaze.append(topic.gaze(reduced, blinking))
                mapped.append(reduced)
            elif sample.eye_index == self.newest.eye_index:
                self.late += 1
            if sample.t > self.newest.t:
                self.newest = sample
                timely.append(sample)
        return gaze

    def follow(self, fast: list[Gaze]) -> tuple[list[Gaze], list[Message]]:
        """`gaze.smooth` and the events for the samples that `fast` has just mapped."""
        self.history.extend(self._timely)
        events, smooth = self.events(fast), []
        for sample in self._mapped:
            if (block := self._median.push(sample)) and block.t > self._smooth.last_t:
                smooth.append(self._filtered(block))
        return smooth, events

    def events(self, fast: list[Gaze]) -> list[Message]:
        """The part of `follow` that a refit needs."""
        events: list[Message] = []
        detector, stage, (dx, dy) = self._events, self.stage, self._offset_deg
        mapped, push, in_degrees = self._mapped, detector.push, self._screen.to_deg
        for index, gaze in enumerate(fast if self.active else ()):
            sample, x, y = mapped[index], gaze.x, gaze.y
            if stage and not stage.knows(sample.t):
                events += self.end_events()  # Or tags that are out of view would pass for a blink.
                dx = dy = 0.0
                continue
            if x is None or y is None:
                if math.isnan(sample.confidence):
                    continue
                # The detector must see the signal in a blink too, to find its end.
                x, y = self._fast.locate(*sample.eye)
                x, y = stage.place(sample.t, x, y) if stage else (x, y)
            if stage:
                x, y = stage.eased(sample.t, x, y)
            if x == x:
                self._last_seen = sample.eye
            x, y = in_degrees(x, y)
            if found := push(sample.t, x + dx, y + dy):
                events += self._describe(found)
            if detector.blinking:
                mapped[index] = replace(sample, eye=(math.nan,) * len(sample.eye))
        return events

    def silent(self, t: float | None) -> tuple[list[Gaze], list[Gaze]]:
        """`lost` for both topics, to say that there is no sample for time `t`.

        Without `t` it is dated straight after the last message, and so overtakes no late sample.
        """
        t = self._fast.last_t + STRAIGHT_AFTER_S if t is None else t
        fast, smooth = (
            [topic.blank(t, "lost", 0.0)] if t > topic.last_t else []
            for topic in (self._fast, self._smooth)
        )
        return fast, smooth

    def end_events(self) -> list[Message]:
        """Close what is open as `cut`, since gaze breaks off or is somebody else's from here."""
        ended = self._describe(self._events.reset())
        self._last_seen, self._offset_deg = (), (0.0, 0.0)
        if self.stage:
            self.stage.forget()
        return [(topic, body | {"cut": True}) for topic, body in ended]

    def _filtered(self, block: Sample) -> Gaze:
        if self.stage:
            # An eye that holds its gaze turns against the head, and a filter would trail it.
            gaze, (across, down) = self._smooth.gaze(block, self._events.blinking), self._on_screen
            if gaze.x is not None and gaze.y is not None:
                gaze.x, gaze.y = across(gaze.t, gaze.x), down(gaze.t, gaze.y)
            return gaze
        if self.active:
            pairs = zip(self._filters, block.eye, strict=True)
            block = replace(block, eye=tuple([smooth(block.t, value) for smooth, value in pairs]))
        return self._smooth.gaze(block, self._events.blinking)

    def _describe(self, events: Iterable[Message]) -> list[Message]:
        if self.active is None:
            return []
        doubtful = self.newest.epoch != self.active.epoch or self.lacks_reflections
        about = {"mapper": self.active.id, "doubtful": doubtful}
        return [(topic, body | self._position(body) | about) for topic, body in events]

    def _position(self, event: dict[str, Any]) -> dict[str, float]:
        x_deg, y_deg = event["x_deg"] - self._offset_deg[0], event["y_deg"] - self._offset_deg[1]
        x, y = self._screen.from_deg(x_deg, y_deg)
        position = {"x": x, "y": y, "x_deg": x_deg, "y_deg": y_deg}
        if self.stage and event["phase"] == "end":
            nearer = self._screen.distance_mm / self.stage.distance_mm
            position |= {
                key: event[key] * nearer for key in ("amplitude_deg", "peak_velocity_deg_s")
            }
        return position


def _degrees_per_unit(eye: EyeMap[Any], screen: Screen) -> Pair:
    """How far gaze moves for one unit of each feature, across the calibrated range."""
    (x, y), (dx, dy) = eye.centre, eye.scale

    def apart_deg(a: Pair, b: Pair) -> float:
        return math.dist(screen.to_deg(*eye.point(*a)), screen.to_deg(*eye.point(*b)))

    return (
        apart_deg((x - dx, y), (x + dx, y)) / (2 * dx),
        apart_deg((x, y - dy), (x, y + dy)) / (2 * dy),
    )
