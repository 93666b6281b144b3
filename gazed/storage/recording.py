"""gazed's streams in an XDF file, whether gazed or LabRecorder wrote it.

Times are on the daemon's clock, as the messages have them. `Recording.file_time` gives the
recorder's, which the file's other streams share.
"""

import heapq
import json
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

import msgspec
import numpy as np

from gazed.angles import Floats
from gazed.errors import GazedError
from gazed.storage.schema import FORMAT_VERSION, STATES, Setup, mapper_code
from gazed.storage.xdf_reader import XdfFile, XdfStream

Message: TypeAlias = dict[str, Any]
"""A message's keys, and its `topic`."""
Block: TypeAlias = dict[str, Floats]
"""Consecutive samples: `t`, and a column for each channel, by its label."""
Time = TypeVar("Time", float, Floats)

BLOCK_ROWS = 1 << 14
NO_GAZE = len(STATES)
"""The `state` of a raw sample for which no gaze was recorded, such as a late eye's."""
_CLOCK_JUMP_S = 1.0
_OFFSET_NOISE_S = 1e-4


class Recording:
    def __init__(self, path: Path | str, name: str | None = None) -> None:
        """`name` chooses between daemons, where one file has the streams of several."""
        self.path = Path(path)
        self._file = XdfFile(self.path)
        self._streams = _streams_of(self._file, name)
        raw = self._streams["raw"]
        self.version = raw.text("desc/gazed/version")
        if (found := raw.text("desc/gazed/format")) != str(FORMAT_VERSION):
            raise GazedError(
                f"{path} is in format {found}, from gazed {self.version}, and this gazed reads "
                f"format {FORMAT_VERSION}. Upgrade gazed."
            )
        try:
            self.setup = msgspec.json.decode(raw.text("desc/gazed/setup"), type=Setup)
        except msgspec.DecodeError as error:
            raise GazedError(f"The header of {path} is damaged: {error}.") from error
        self.screen = self.setup.screen
        self.device = self.setup.source
        self.eye_labels = ("eye_x", "eye_y", "eye2_x", "eye2_y")[: 2 * len(self.device["eyes"])]
        self.pupil_labels = [label for label in _labels(raw) if label.startswith("pupil")]
        self.per_eye_labels = ("gaze1_x", "gaze1_y", "gaze2_x", "gaze2_y") * (
            len(self.device["eyes"]) - 1
        )
        self.sample_count = sum(raw.counts)
        self.origin = f"as gazed {self.version} published it"
        self.participant: Message = json.loads(self._file.header.findtext("participant") or "{}")
        """The label and the task when gazed's own recording began."""
        self._span = (-np.inf, np.inf)
        self.started = self._file.header.findtext("datetime")

    @cached_property
    def messages(self) -> list[Message]:
        """Everything but the eye events, in the order it happened. A refit has its own."""
        return self._published

    @cached_property
    def _published(self) -> list[Message]:
        results = list(self._decode("results"))
        # The state stream repeats messages. Those that the recorder came too late for are news.
        repeated = {(message["topic"], message["t"]): message for message in self._decode("state")}
        for message in results:
            repeated.pop((message["topic"], message["t"]), None)
        time = itemgetter("t")
        return list(heapq.merge(sorted(repeated.values(), key=time), results, key=time))

    def between(self, start: float, end: float) -> Self:
        """A view whose `about`, `events` and `blocks` leave out all other times."""
        view = copy(self)
        view._span = start, end
        return view

    def about(self, *topics: str) -> list[Message]:
        return [m for m in self.messages if m["topic"] in topics and self._within(m)]

    def _within(self, message: Message) -> bool:
        return bool(self._span[0] <= message["t"] < self._span[1])

    def events(self) -> Iterator[Message]:
        return filter(self._within, self._decode("events"))

    @property
    def participants(self) -> list[tuple[str | None, str | None]]:
        """Each label and task that was given, in order."""
        given = [self.participant]
        given += [m for m in self.about("command") if m.get("cmd") == "participant"]
        pairs = ((entry.get("label"), entry.get("task")) for entry in given)
        return [pair for pair in dict.fromkeys(pairs) if any(pair)]

    @cached_property
    def undone_anchors(self) -> set[str]:
        """By the id of the mapper that each had made. An `undo` that failed swaps nothing."""
        undone, cmd, last = set(), None, None
        for m in self._published:
            if m["topic"] == "command" and m["cmd"] != "show":
                cmd = m["cmd"]
            elif m["topic"] == "calibration.mapper":
                if cmd == "undo" and last:
                    undone.add(last)
                cmd, last = None, m.get("anchor")
        return undone

    @cached_property
    def mapper_ids(self) -> dict[int, str]:
        """By the number that the `mapper` channel has for them."""
        ids = (message["mapper"] for message in self.about("calibration.mapper"))
        return {mapper_code(mapper): mapper for mapper in ids if mapper}

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the file, as far as it has been read."""
        sentences = []
        if not self._streams["raw"].closed:
            sentences.append("The recording was cut off, or is still being written.")
        if damage := self._file.damage:
            places = f"{len(damage)} place{'s' * (len(damage) > 1)}"
            sentences.append(f"Unreadable data was left out in {places}, from byte {min(damage)}.")
        if missing := [role for role in ("fast", "events", "results") if role not in self._streams]:
            sentences.append(f"These streams of gazed were not recorded: {', '.join(missing)}.")
        return sentences

    def stream(self, role: str, rows: int = BLOCK_ROWS) -> Iterator[Block]:
        """The samples of "raw", "fast" or "smooth". `late` is 1 for any but the newest so far."""
        if stream := self._streams.get(role):
            labels, newest = ["t", *_labels(stream)], np.array([-np.inf])
            for table in self._file.numbers(stream, rows):
                newest = np.maximum.accumulate(np.append(newest[-1], table[:, 0]))
                late = (table[:, 0] <= newest[:-1]).astype(float)
                yield dict(zip(labels, table.T, strict=True), late=late)

    def blocks(self) -> Iterator[Block]:
        """Every raw sample, beside the `gaze.fast` that it made."""
        labels = ("x", "y", "state", "outside", "mapper", *self.per_eye_labels)
        nothing = np.array([np.inf, np.nan, np.nan, NO_GAZE, 0, 0] + [np.nan] * (len(labels) - 5))
        fast, held = self.stream("fast"), nothing[None]
        for raw in self.stream("raw"):
            t = raw["t"]
            while (len(held) == 1 or held[-2, 0] < t.max()) and (more := next(fast, None)):
                rows = np.column_stack([more[label] for label in ("t", *labels)])
                held = np.vstack([held[:-1][held[:-1, 0] >= t.min()], rows, nothing])
            at = np.searchsorted(held[:, 0], t)
            gaze = held[np.where((held[at, 0] == t) & (raw["late"] == 0), at, -1)]
            block = raw | dict(zip(labels, gaze.T[1:], strict=True))
            if (inside := (self._span[0] <= t) & (t < self._span[1])).all():
                yield block
            elif inside.any():
                yield {label: column[inside] for label, column in block.items()}

    def eye(self, block: Block) -> Floats:
        return np.column_stack([block[label] for label in self.eye_labels])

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

    def _decode(self, role: str) -> Iterator[Message]:
        for position, text in self._file.texts(s) if (s := self._streams.get(role)) else ():
            try:
                message = msgspec.json.decode(text, type=Message)
            except (msgspec.DecodeError, UnicodeDecodeError):
                message = {}
            if "topic" in message and "t" in message:
                yield message
            else:
                self._file.damage.add(position)


def _labels(stream: XdfStream) -> list[str]:
    return [label.text or "" for label in stream.info.iterfind("desc/channels/channel/label")]


def _streams_of(file: XdfFile, name: str | None) -> dict[str, XdfStream]:
    """One daemon's streams, by role. A daemon is known as `name@host`."""
    daemons: dict[str, dict[str, XdfStream]] = {}
    for stream in file.streams.values():
        if role := stream.text("desc/gazed/role"):
            daemon = stream.text("source_id").replace(f".{role}@", "@")
            daemons.setdefault(daemon, {})[role] = stream
    if not daemons:
        others = ", ".join(stream.text("name") for stream in file.streams.values()) or "nothing"
        raise GazedError(
            f"{file.path} has no stream of gazed; it has {others}. "
            "Set [lsl] outlets = true, and start gazed before LabRecorder."
        )
    chosen = [key for key in daemons if name in (None, key, key.rpartition("@")[0])]
    if len(chosen) != 1:
        raise GazedError(f"{file.path} has the streams of {', '.join(daemons)}. Name one of them.")
    streams = daemons[chosen[0]]
    if "raw" not in streams or not streams["raw"].counts:
        raise GazedError(
            f"{file.path} has no raw eye samples. The tracker must be connected, and LabRecorder "
            "must record every stream of gazed, not only those of type Gaze."
        )
    return streams
