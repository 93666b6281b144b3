"""One of gazed's recordings, whether gazed or LabRecorder wrote it.

Times are on the daemon's clock, as the messages have them. `Recording.file_time` gives the
recorder's, which the file's other streams share.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Self, TypeAlias, TypeVar

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.formats.blocks import BLOCK_ROWS, Blinks, Block, hide_blinks, rows_of, with_gaze
from gazed.formats.clock_offsets import ClockLine
from gazed.formats.recorded_streams import Message, RecordedStreams
from gazed.formats.schema import DOUBTFUL, OK, PAUSE_TOPIC, RATE_TOPIC, mapper_code
from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area
from gazed.geometry.pose import POSE_CHANNELS, PoseLog, seen_from, to_ahead
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.samples import Sample, eye_labels, glint_labels
from gazed.session.apply import Moment, from_the_start, moments
from gazed.session.facts import AnyFact, AreasShown, Fact, TrialBegan
from gazed.session.names import OwnNames
from gazed.session.review import Review, Sequel
from gazed.session.views import person_warnings

Times = TypeVar("Times", float, Floats)

_RAW_LABELS = ("confidence", "seq", "epoch", "only", "first")
_GAZE_LABELS = ("x", "y", "state", "outside", "mapper")
_EACH_EYES_LABELS = ("gaze1_x", "gaze1_y", "gaze2_x", "gaze2_y")


class Recording:
    is_refitted = False
    sequels: Sequence[Sequel] = ()
    """The study's later recordings in which its last person and calibration go on."""
    study_names = OwnNames()

    def __init__(self, path: "Path | str | Recording", name: str | None = None) -> None:
        """`name` chooses between daemons, where one file has the streams of several.

        Given a recording, it reads the same streams, and saves indexing the file again.
        """
        if isinstance(path, Recording):
            streams, name = path._streams, path.name
            self.sequels, self.study_names = path.sequels, path.study_names
        else:
            streams = RecordedStreams(Path(path), name)
        self._streams: RecordedStreams = streams
        self.path = streams.path
        self.name: str | None = name
        self._start, self._end = -np.inf, np.inf
        self.version = streams.version
        self.origin = f"as gazed {self.version} published it"
        self.has_checksums = streams.format > 1
        self.sample_count = streams.sample_count
        self.started = streams.started
        self.participant = streams.participant
        """The label and the task when gazed's own recording began."""
        self.setup = streams.setup
        self.screen = self.setup.screen
        self.source = source = self.setup.settings()
        raw_labels = streams.labels("raw")
        self.eye_labels = eye_labels(len(source.eyes))
        self.glint_labels = glint_labels(len(source.eyes)) if source.glints else ()
        self.pupil_labels = [label for label in raw_labels if label.startswith("pupil")]
        self.frame_labels = [label for label in raw_labels if label.startswith("frame")]
        self.per_eye_labels = _EACH_EYES_LABELS if len(source.eyes) == 2 else ()
        streams.require_labels("raw", (*self.eye_labels, *self.glint_labels, *_RAW_LABELS))
        streams.require_labels("fast", (*_GAZE_LABELS, "seq", *self.per_eye_labels))
        streams.require_labels("pose", (*POSE_CHANNELS, "tags", "seq"))

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the file, as far as it has been read."""
        return self._streams.warnings() + person_warnings(self.moments)

    def between(self, start: float, end: float, moments: list[Moment]) -> Self:
        """A view with these `moments`, whose `about`, `events` and `blocks` have no other times."""
        view = copy(self)
        view.review = self.review
        view._start, view._end = start, end
        view.moments = moments
        return view

    def _holds(self, t: float) -> bool:
        return bool(self._start <= t < self._end)

    # Time

    def file_time(self, t: Times) -> Times:
        """A time of the daemon's on the recorder's clock, as pyxdf would give it."""
        line = self._clock
        return t + (line.offset_s + line.skew * (t - line.centre))

    @cached_property
    def _clock(self) -> ClockLine:
        return self._streams.clock()

    @property
    def first_t(self) -> float:
        """The time of the file's first sample."""
        return float(next(self.stream("raw", 1))["t"][0])

    @property
    def last_t(self) -> float:
        """The time of the last sample."""
        return min(self._streams.last_t(), self._end)

    @cached_property
    def pauses(self) -> list[tuple[float, float]]:
        """The start and end of each time in which an imported tracker was not recording."""
        told = self._streams.messages("results", f'"{PAUSE_TOPIC}"'.encode())
        return sorted((m["t"], m["end"]) for m in told if m["topic"] == PAUSE_TOPIC)

    @cached_property
    def rate_changes(self) -> list[tuple[float, float]]:
        """Each time at which an imported tracker went over to another rate, and that rate."""
        return [(m["t"], m["rate_hz"]) for m in self.about(RATE_TOPIC)]

    # The session

    @cached_property
    def moments(self) -> list[Moment]:
        """Each fact, and the session after it."""
        return [Moment(fact, session.own_part()) for fact, session in moments(self.facts())]

    @cached_property
    def review(self) -> Review:
        """The bound and the doubt at each time, with all that was found out later."""
        return Review(self.moments, self._ahead if "pose" in self._streams else None, self.sequels)

    @property
    def mapper_ids(self) -> dict[int, str]:
        """The mappers' ids, by the number that the `mapper` channel has for them."""
        ids = (session.active.id for _, session in self.moments if session.active)
        return {mapper_code(mapper_id): mapper_id for mapper_id in ids}

    def facts(self) -> list[Fact]:
        """What happened in the session, in order."""
        if self._streams.format == 1:
            from gazed.formats.format1 import migrate

            return migrate(self._results(b""), self.participant, self.setup, self.stream("raw"))
        stored = (m for m in self._results(b'"session.') if m["topic"].startswith("session."))
        try:
            return from_the_start(_sharing_areas(msgspec.convert(m, AnyFact) for m in stored))
        except msgspec.ValidationError as error:
            raise GazedError(
                f"{self.path} has a damaged record of the session: {error}."
            ) from error

    def about(self, *topics: str) -> list[Message]:
        """The messages of these topics, as published. What came of a command is in `moments`."""
        containing = f'"{topics[0]}"'.encode() if len(topics) == 1 else b""
        found = self._streams.messages("results", containing)
        return [m for m in found if m["topic"] in topics and self._holds(m["t"])]

    def _results(self, containing: bytes) -> Iterator[Message]:
        """The stream of results, with what only the state stream has told a late recorder.

        That stream repeats itself, and dates the state by the last change to it.
        """
        messages = self._streams.messages
        only_state = {(m["topic"], m["t"]): m for m in messages("state", containing)}
        if only_state:
            for message in messages("results", containing):
                only_state.pop((message["topic"], message["t"]), None)
        time = itemgetter("t")
        told_late = sorted(only_state.values(), key=time)
        return heapq.merge(messages("results", containing), told_late, key=time)

    # The head

    @cached_property
    def poses(self) -> PoseLog | None:
        """The head's poses, if the recording was made with tags."""
        if not self.setup.follows_head:
            return None
        if "pose" not in self._streams:
            raise GazedError(
                f"{self.path} was made with tags, but lacks gazed's `pose` stream. It can be "
                "exported as it is, but neither refitted nor replayed."
            )
        log = PoseLog()
        for block in self.stream("pose"):
            rows = np.column_stack([block[label] for label in ("t", *POSE_CHANNELS)])
            log.extend(rows[block["late"] == 0])
        return log

    def screen_as_seen(self, span: tuple[float, float] | None = None) -> Screen:
        """The screen. With tags, it is seen from where the head usually was in that time."""
        if "pose" not in self._streams or not self.poses:
            return self.screen
        start, end = span or (self._start, self._end)
        return seen_from(self.poses.between(start, end), self.screen)

    def _ahead(self, places: Floats, start: float, end: float) -> Floats:
        """Places on the screen in a mapper's terms, by the head's pose in the middle of a time."""
        if not self.poses:
            return places
        pose = self.poses.at(np.array([(start + end) / 2]))
        return to_ahead(places, pose, self.screen)

    # Eye events

    def events(self, kind: str = "") -> Iterator[Message]:
        """The end of each eye event, or of each of one kind, with `start_x` and `start_y`.

        One that the file's end or a crash cut off ends with its gaze.
        """
        under_way: Message | None = None
        for event in self._events(f'"event.{kind}'.encode()):
            if event["topic"] == "event.area":
                continue
            if event["phase"] == "start":
                if under_way:
                    yield from self._cut_off(under_way, before=event["t"])
                under_way = event
                continue
            if under_way:
                event |= {"start_x": under_way.get("x"), "start_y": under_way.get("y")}
                under_way = None
            middle_t = event["t"] - event["duration_s"] / 2
            if not event["aborted"] and self._holds(middle_t):
                yield event
        if under_way:
            yield from self._cut_off(under_way, before=np.inf)

    def _events(self, containing: bytes) -> Iterator[Message]:
        return self._streams.messages("events", containing)

    def _cut_off(self, start: Message, before: float) -> Iterator[Message]:
        """The end that an event would have had, if any gaze follows its start."""
        parts = [
            rows_of(block, (start["t"] < block["t"]) & (block["t"] < before))
            for block in self.stream("fast", since=start["t"])
        ]
        if not parts or not self._holds(start["t"]):
            return
        gaze = {label: np.concatenate([part[label] for part in parts]) for label in parts[0]}
        crashes = np.cumsum(np.diff(gaze["seq"], prepend=0) < 0)  # Each starts the count again.
        gaze = rows_of(gaze, crashes == 0)
        if not len(gaze["t"]):
            return
        end_t = float(gaze["t"][-1])
        end = {"topic": start["topic"], "t": end_t, "duration_s": end_t - start["t"], "cut": True}
        seen = np.isfinite(gaze["x"])
        for axis in "xy":
            end[axis] = float(np.median(gaze[axis][seen])) if seen.any() else None
        yield end

    # Samples

    def stream(self, role: str, rows: int = BLOCK_ROWS, since: float = -np.inf) -> Iterator[Block]:
        """The samples of "raw", "fast" or "smooth", as `RecordedStreams.blocks` gives them."""
        return self._streams.blocks(role, rows, since)

    def blocks(self) -> Iterator[Block]:
        """Every raw sample, beside the `gaze.fast` that it made, and hidden within blinks."""
        blinks = self._blinks()
        labels = (*_GAZE_LABELS, *self.per_eye_labels)
        damaged_t = self._streams.damaged_t
        for block in with_gaze(self.stream("raw"), self.stream("fast"), labels, damaged_t):
            block["state"][(block["state"] == OK) & self.review.doubtful(block["t"])] = DOUBTFUL
            if blinks:
                hide_blinks(block, blinks.during(block["t"]), ("x", "y", *self.per_eye_labels))
            inside = (self._start <= block["t"]) & (block["t"] < self._end)
            if inside.all():
                yield block
            elif inside.any():
                yield rows_of(block, inside)

    def _blinks(self) -> Blinks | None:
        """None if the eye events were not recorded, so that live gaze is all there is to go by."""
        if "events" not in self._streams:
            return None
        return Blinks(sorted(self.events("blink"), key=itemgetter("t")))

    def rows(self, block: Block) -> Rows:
        """A raw block's samples, without targets or poses."""

        def channel(labels: Sequence[str]) -> Floats:
            return np.column_stack([block[label] for label in labels])

        return Rows(
            t=block["t"],
            eye=channel(self.eye_labels),
            target=np.full((len(block["t"]), 2), np.nan),
            epoch=block["epoch"],
            pupil=channel(self.pupil_labels) if self.pupil_labels else None,
            glints=channel(self.glint_labels) if self.glint_labels else None,
        )

    def samples(self, block: Block, rows: Rows) -> list[Sample]:
        """A raw block's samples, with the channels of these rows."""

        def each(channel: Floats | None) -> Iterable[tuple[float, ...]]:
            return repeat(()) if channel is None else zip(*channel.T.tolist(), strict=True)

        def whole(numbers: Floats) -> list[int]:
            return list(map(int, numbers.tolist()))

        t, confidence = rows.t.tolist(), block["confidence"].tolist()
        eye, pupil, glints = each(rows.eye), each(rows.pupil), each(rows.glints)
        eye_index, epoch, seq = whole(block["only"]), whole(rows.epoch), whole(block["seq"])
        return list(map(Sample, t, eye, confidence, pupil, eye_index, epoch, seq, glints))


Progress: TypeAlias = Callable[[Recording, Iterable[Block]], Iterable[Block]]
"""Passes a recording's blocks through unchanged, and may count them on the way."""


def silently(recording: Recording, blocks: Iterable[Block]) -> Iterable[Block]:
    """The blocks, with nothing shown."""
    return blocks


def _sharing_areas(decoded: Iterable[Fact]) -> list[Fact]:
    """The facts, with one object for an area for as long as it does not change.

    An experiment that moves one area of many sends them all again on each frame.
    """
    found = []
    before: dict[str, Area] = {}
    for fact in decoded:
        if isinstance(fact, TrialBegan | AreasShown):
            areas = [before[a.name] if before.get(a.name) == a else a for a in fact.areas]
            before = {area.name: area for area in areas}
            fact = msgspec.structs.replace(fact, areas=tuple(areas))
        found.append(fact)
    return found
