"""gazed's streams in an XDF file, whether gazed or LabRecorder wrote it.

Times are on the daemon's clock, as the messages have them. `Recording.file_time` gives the
recorder's, which the file's other streams share.
"""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.formats.schema import (
    BLINK,
    FORMAT_VERSION,
    LOST,
    STATES,
    UNCALIBRATED,
    Setup,
    mapper_code,
    unsealed,
)
from gazed.formats.xdf_reader import XdfFile, XdfStream
from gazed.geometry.angles import Floats
from gazed.geometry.pose import POSE_CHANNELS, PoseLog, seen_from
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.samples import Sample, eye_labels, glint_labels
from gazed.session.apply import Moment, from_the_start, moments
from gazed.session.facts import AnyFact, Fact

Message: TypeAlias = dict[str, Any]
"""A message's keys, and its `topic`."""
Block: TypeAlias = dict[str, Floats]
"""Consecutive samples: `t`, and a column for each channel, by its label."""
Time = TypeVar("Time", float, Floats)

BLOCK_ROWS = 1 << 14
NO_GAZE = len(STATES)
"""The `state` of a raw sample for which no gaze was recorded, such as a late eye's."""
_RAW_LABELS = ("confidence", "seq", "epoch", "only", "first")
_GAZE_LABELS = ("x", "y", "state", "outside", "mapper")
_FEW_ORPHANS = 4
"""More gaze in a row without its raw samples is a recorder's reconnection, not a damaged time."""
_LAST_CHUNKS = 64
"""Enough that damage, or a late eye, does not hide the end."""
_CLOCK_JUMP_S = 1.0
_OFFSET_NOISE_S = 1e-4


class Recording:
    def __init__(self, path: Path | str, name: str | None = None) -> None:
        """`name` chooses between daemons, where one file has the streams of several."""
        self.path = Path(path)
        self.name = name
        self._file = XdfFile(self.path)
        self._streams = _streams_of(self._file, name)
        raw = self._streams["raw"]
        self.version = raw.text("desc/gazed/version")
        self._format = found = raw.text("desc/gazed/format")
        if found not in map(str, range(1, FORMAT_VERSION + 1)):
            raise GazedError(
                f"{path} is in format {found}, from gazed {self.version}, and this gazed reads "
                f"formats up to {FORMAT_VERSION}. Upgrade gazed."
            )
        try:
            self.setup = msgspec.json.decode(raw.text("desc/gazed/setup"), type=Setup)
            self.setup.settings()
            if found == "1":
                from gazed.formats.format1 import with_scene

                self.setup = with_scene(self.setup, self._file.header)
            self.participant: Message = json.loads(
                self._file.header.findtext("participant") or "{}"
            )
            """The label and the task when gazed's own recording began."""
        except (msgspec.DecodeError, ValueError, LookupError) as error:
            raise GazedError(f"The header of {path} is damaged: {error}.") from error
        self.screen = self.setup.screen
        self.device = self.setup.source
        self.eye_labels = eye_labels(len(self.device["eyes"]))
        self.glint_labels = glint_labels(len(self.device["eyes"]) * self.setup.settings().glints)
        self.pupil_labels = [label for label in _labels(raw) if label.startswith("pupil")]
        self.frame_labels = [label for label in _labels(raw) if label.startswith("frame")]
        self.per_eye_labels = ("gaze1_x", "gaze1_y", "gaze2_x", "gaze2_y") * (
            len(self.device["eyes"]) - 1
        )
        needed = {
            "raw": (*self.eye_labels, *self.glint_labels, *_RAW_LABELS),
            "fast": (*_GAZE_LABELS, "seq", *self.per_eye_labels),
            "pose": (*POSE_CHANNELS, "tags", "seq"),
        }
        for role in needed.keys() & self._streams.keys():
            labels = _labels(self._streams[role])
            if set(needed[role]) - set(labels) or len(labels) != self._streams[role].channels:
                raise GazedError(f"The header of {path} is damaged: its channels are {labels}.")
        self.sample_count = sum(raw.counts)
        self.origin = f"as gazed {self.version} published it"
        self.has_checksums = found != "1"
        self._span = (-np.inf, np.inf)
        self._lost_t: set[float] = set()
        """When damage was found that has no one place in the file."""
        self.started = self._file.header.findtext("datetime")

    @cached_property
    def moments(self) -> list[Moment]:
        """Each fact, and the session after it."""
        return [Moment(fact, session.own_part()) for fact, session in moments(self.facts())]

    @cached_property
    def poses(self) -> PoseLog | None:
        """None unless it was made with tags."""
        if not self.device.get("plane_mm"):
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
        """With tags, from where the head usually was in that time."""
        if "pose" in self._streams and self.poses:
            return seen_from(self.poses.between(*span or self._span), self.screen)
        return self.screen

    def facts(self) -> list[Fact]:
        if self._format == "1":
            from gazed.formats.format1 import migrate

            messages = self._with_greetings(b"")
            return migrate(messages, self.participant, self.setup, self.stream("raw"))
        found = []
        for message in self._with_greetings(b'"session.'):
            try:
                if message["topic"].startswith("session."):
                    found.append(msgspec.convert(message, AnyFact))
            except msgspec.ValidationError as error:
                raise GazedError(
                    f"{self.path} has a damaged record of the session: {error}."
                ) from error
        return from_the_start(found)

    def _with_greetings(self, containing: bytes) -> Iterator[Message]:
        """The state stream repeats itself, and dates the state by the last change to it."""
        repeated = {(m["topic"], m["t"]): m for m in self._decode("state", containing)}
        for message in self._decode("results", containing) if repeated else ():
            repeated.pop((message["topic"], message["t"]), None)
        results, time = self._decode("results", containing), itemgetter("t")
        return heapq.merge(results, sorted(repeated.values(), key=time), key=time)

    def between(self, start: float, end: float, moments: list[Moment]) -> Self:
        """A view with these `moments`, whose `about`, `events` and `blocks` have no other times."""
        view = copy(self)
        view._span, view.moments = (start, end), moments
        return view

    def about(self, *topics: str) -> list[Message]:
        """Messages as they were published. What came of a command is in `moments`."""
        found = self._decode("results", f'"{topics[0]}"'.encode() if len(topics) == 1 else b"")
        return [m for m in found if m["topic"] in topics and self._within(m["t"])]

    def _within(self, t: float) -> bool:
        return bool(self._span[0] <= t < self._span[1])

    def events(self, kind: str = "") -> Iterator[Message]:
        """The end of each eye event. One that the file or a crash cut off ends with its gaze."""
        start = None
        every = self._events(f'"event.{kind}'.encode())
        for event in chain((each for each in every if each["topic"] != "event.area"), [None]):
            if start and (event is None or event["phase"] == "start"):
                yield from self._cut_off(start, event["t"] if event else np.inf)
            elif start and event:
                event |= {"start_x": start.get("x"), "start_y": start.get("y")}
            start = event if event and event["phase"] == "start" else None
            if event and not start and not event["aborted"]:
                yield from [event] * self._within(event["t"] - event["duration_s"] / 2)

    def _events(self, containing: bytes) -> Iterator[Message]:
        return self._decode("events", containing)

    def _cut_off(self, start: Message, before: float) -> Iterator[Message]:
        parts = [np.empty((0, 4))]
        for block in self.stream("fast"):
            rows = np.column_stack([block[label] for label in ("t", "seq", "x", "y")])
            parts.append(rows[(start["t"] < block["t"]) & (block["t"] < before)])
        rows = np.concatenate(parts)
        # The count begins again after a crash.
        rows = rows[np.cumsum(np.diff(rows[:, 1], prepend=0) < 0) == 0]
        if len(rows) and self._within(start["t"]):
            seen = rows[np.isfinite(rows[:, 2]), 2:]
            x, y = np.median(seen, axis=0).tolist() if len(seen) else (None, None)
            end = {"t": float(rows[-1, 0]), "duration_s": float(rows[-1, 0] - start["t"])}
            yield {"topic": start["topic"], "x": x, "y": y, "cut": True} | end

    @property
    def mapper_ids(self) -> dict[int, str]:
        """By the number that the `mapper` channel has for them."""
        return {mapper_code(s.active.id): s.active.id for _, s in self.moments if s.active}

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the file, as far as it has been read."""
        sentences = []
        if not self._streams["raw"].closed:
            sentences.append("The recording was cut off, or is still being written.")
        if damage := self._file.damage:
            places = f"{len(damage)} place{'s' * (len(damage) > 1)}"
            sentences.append(f"Unreadable data was left out in {places}, from byte {min(damage)}.")
        elif self._lost_t:
            sentences.append(f"Unreadable data was left out, first at {min(self._lost_t):.3f} s.")
        roles = ["fast", "events", "results"] + ["pose"] * bool(self.device.get("plane_mm"))
        if missing := [role for role in roles if role not in self._streams]:
            sentences.append(f"These streams of gazed were not recorded: {', '.join(missing)}.")
        return sentences

    @property
    def last_t(self) -> float:
        """The time of the last sample, found without reading the others."""
        tables = self._file.numbers(self._streams["raw"], BLOCK_ROWS, -_LAST_CHUNKS)
        return min(max((float(rows[:, 0].max()) for rows in tables), default=0.0), self._span[1])

    def stream(self, role: str, rows: int = BLOCK_ROWS) -> Iterator[Block]:
        """The samples of "raw", "fast" or "smooth". `late` is 1 for any but the newest so far."""
        if stream := self._streams.get(role):
            labels, newest = ["t", *_labels(stream)], np.array([-np.inf])
            for table in self._file.numbers(stream, rows):
                newest = np.maximum.accumulate(np.append(newest[-1], table[:, 0]))
                late = (table[:, 0] <= newest[:-1]).astype(float)
                yield dict(zip(labels, table.T, strict=True), late=late)

    def blocks(self) -> Iterator[Block]:
        """Every raw sample, beside the `gaze.fast` that it made, and hidden within blinks."""
        blinks = [(e["t"] - e["duration_s"] - 1e-9, e["t"]) for e in self.events("blink")]
        starts, ends = np.sort(np.reshape(blinks, (-1, 2)), axis=0).T
        labels = (*_GAZE_LABELS, *self.per_eye_labels)
        nothing = np.array([np.inf, np.nan, np.nan, NO_GAZE, 0, 0] + [np.nan] * (len(labels) - 5))
        # `held` has the times and then a row for each label, and ends with `nothing`.
        fast, held = self.stream("fast"), nothing[:, None]
        for raw in self.stream("raw"):
            t = raw["t"]
            while (held.shape[1] == 1 or held[0, -2] < t.max()) and (more := next(fast, None)):
                kept = held[:, :-1][:, held[0, :-1] >= t.min()]
                held = np.hstack([kept, [more[key] for key in ("t", *labels)], nothing[:, None]])
            at = np.searchsorted(held[0], t)
            paired = (held[0, at] == t) & (raw["late"] == 0)
            gaze = held.take(np.where(paired, at, -1), axis=1)
            # Only `lost` is sent without a raw sample of exactly the same time.
            skipped = np.diff(at[paired]) - 1
            orphans = held[:, at[paired][:-1][(skipped > 0) & (skipped <= _FEW_ORPHANS)] + 1]
            self._lost_t.update(orphans[0, orphans[3] != LOST].tolist())
            # Live gaze follows a closing lid until it knows better. The event has the true start.
            in_blink = np.searchsorted(starts, t) > np.searchsorted(ends, t)
            shut = np.flatnonzero(in_blink & (gaze[3] < UNCALIBRATED))
            gaze[1:3, shut], gaze[6:, shut], gaze[3, shut], gaze[4, shut] = np.nan, np.nan, BLINK, 0
            block = raw | dict(zip(labels, gaze[1:], strict=True))
            if (inside := (self._span[0] <= t) & (t < self._span[1])).all():
                yield block
            elif inside.any():
                yield {label: column[inside] for label, column in block.items()}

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

        whole = (
            numbers.astype(int).tolist() for numbers in (block["only"], rows.epoch, block["seq"])
        )
        t, confidence = rows.t.tolist(), block["confidence"].tolist()
        eye, pupil, glints = each(rows.eye), each(rows.pupil), each(rows.glints)
        return list(map(Sample, t, eye, confidence, pupil, *whole, glints))

    def file_time(self, t: Time) -> Time:
        """A time of the daemon's on the recorder's clock, as pyxdf would give it."""
        centre, offset_s, skew = self._clock
        return t + (offset_s + skew * (t - centre))

    @cached_property
    def _clock(self) -> tuple[float, float, float]:
        """A line through the measured offsets that delayed measurements do not pull (Huber)."""
        measured = np.reshape(self._streams["raw"].clock_offsets, (-1, 2))
        # While the daemon is down, LabRecorder writes zeros for the measurements that fail.
        t, offset_s = measured[measured[:, 0] != 0].T
        jumps = np.flatnonzero(~(np.abs(np.diff(offset_s)) < _CLOCK_JUMP_S))
        if jumps.tolist() == [len(t) - 2] and len(t) > 2:
            # Measured as the outlet closed, and meaningless: labstreaminglayer/pylsl#67.
            t, offset_s = t[:-1], offset_s[:-1]
        elif len(jumps):
            raise GazedError(
                f"The daemon's clock jumps within {self.path}, as when its computer restarts. "
                "Load this file with pyxdf, or use gazed's own recordings."
            )
        if len(t) < 2:
            return 0.0, float(offset_s.sum()), 0.0
        centre, weights = t.mean(), np.ones(len(t))
        for _ in range(50):
            skew, at_centre = np.polyfit(t - centre, offset_s, 1, w=np.sqrt(weights))
            residual = np.abs(offset_s - at_centre - skew * (t - centre))
            weights = 1 / np.maximum(residual / _OFFSET_NOISE_S, 1)
        return float(centre), float(at_centre), float(skew)

    def _decode(self, role: str, containing: bytes) -> Iterator[Message]:
        for position, text in self._file.texts(s) if (s := self._streams.get(role)) else ():
            if self._format == "1":
                from gazed.formats.format1 import decode

                message = decode(text)
            elif (whole := unsealed(text)) and containing not in whole:
                continue
            else:
                message = msgspec.json.decode(whole) if whole else None
            if message is None:
                self._file.damage.add(position)
            elif containing in text:
                yield message


def _labels(stream: XdfStream) -> list[str]:
    return [label.text or "" for label in stream.info.iterfind("desc/channels/channel/label")]


def _streams_of(file: XdfFile, name: str | None) -> dict[str, XdfStream]:
    """One daemon's streams, by role. A daemon is known as `name@host`."""
    daemons: dict[str, dict[str, XdfStream]] = {}
    damaged = f" It is damaged at byte {min(file.damage)}." if file.damage else ""
    for stream in file.streams.values():
        if role := stream.text("desc/gazed/role"):
            daemon = stream.text("source_id").replace(f".{role}@", "@")
            daemons.setdefault(daemon, {})[role] = stream
    if not daemons:
        others = ", ".join(stream.text("name") for stream in file.streams.values()) or "nothing"
        raise GazedError(
            f"{file.path} has no stream of gazed; it has {others}.{damaged} "
            "For another tracker's stream, use `gazed import`. To record gazed's own, set [lsl] "
            "outlets = true, and start gazed before LabRecorder."
        )
    chosen = [key for key in daemons if name in (None, key, key.rpartition("@")[0])]
    if len(chosen) != 1:
        raise GazedError(f"{file.path} has the streams of {', '.join(daemons)}. Name one of them.")
    streams = daemons[chosen[0]]
    if "raw" not in streams or not streams["raw"].counts:
        raise GazedError(
            f"{file.path} has no raw eye samples.{damaged} The tracker must be connected, and "
            "LabRecorder must record every stream of gazed, not only those of type Gaze."
        )
    return streams
