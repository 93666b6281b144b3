"""One daemon's streams in an XDF file: their headers, numbers and messages, as they are stored."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.formats.blocks import BLOCK_ROWS, Block
from gazed.formats.clock_offsets import ClockLine, clock_line
from gazed.formats.schema import FORMAT_VERSION, Setup, unsealed
from gazed.formats.xdf_reader import XdfFile, XdfStream

Message: TypeAlias = dict[str, Any]
"""A message's keys, and its `topic`."""

_LAST_CHUNKS = 64
"""Enough that damage, or a late eye, does not hide the end."""


class EmptyRecordingError(GazedError):
    """The file is whole, but the tracker sent nothing while it was recorded."""


class RecordedStreams:
    """The streams go by their roles: "raw", "fast", "smooth", "pose", "events" and "results"."""

    def __init__(self, path: Path, name: str | None) -> None:
        self.path = path
        self.damaged_t: set[float] = set()
        """When damage was found that has no one place in the file."""
        self._file = XdfFile(path)
        self._streams = _streams_of(self._file, name)
        self._raw = raw = self._streams["raw"]
        self.version = raw.text("desc/gazed/version")
        self.format = self._known_format(raw.text("desc/gazed/format"))
        self.sample_count = sum(raw.counts)
        self.started = self._file.header.findtext("datetime")
        try:
            self.setup = self._setup()
            self.participant: Message = json.loads(
                self._file.header.findtext("participant") or "{}"
            )
        except (msgspec.DecodeError, ValueError, LookupError) as error:
            raise GazedError(f"The header of {path} is damaged: {error}.") from error

    def __contains__(self, role: str) -> bool:
        return role in self._streams

    def labels(self, role: str) -> list[str]:
        """The labels of a stream's channels."""
        labels = self._streams[role].info.iterfind("desc/channels/channel/label")
        return [label.text or "" for label in labels]

    def require_labels(self, role: str, needed: Sequence[str]) -> None:
        """Refuse the file if it has this stream, but not these channels."""
        if role not in self:
            return
        labels = self.labels(role)
        if set(needed) - set(labels) or len(labels) != self._streams[role].channels:
            raise GazedError(f"The header of {self.path} is damaged: its channels are {labels}.")

    def blocks(self, role: str, rows: int = BLOCK_ROWS, since: float = -np.inf) -> Iterator[Block]:
        """A stream's samples. The column `late` is 1 for any but the newest so far.

        Those before `since` may be left out, which saves reading a whole file for its end.
        """
        if role not in self:
            return
        first_chunk = -_LAST_CHUNKS if self._end_reaches_back(role, since) else 0
        labels = ["t", *self.labels(role)]
        newest_t = -np.inf
        for table in self._file.numbers(self._streams[role], rows, first_chunk):
            block = dict(zip(labels, table.T, strict=True))
            so_far = np.maximum.accumulate(np.append(newest_t, block["t"]))
            block["late"] = (block["t"] <= so_far[:-1]).astype(float)
            newest_t = so_far[-1]
            yield block

    def _end_reaches_back(self, role: str, t: float) -> bool:
        """Whether a stream's last chunks have all that it has from a time on."""
        if t == -np.inf:
            return False
        first = next(self._file.numbers(self._streams[role], 1, -_LAST_CHUNKS), None)
        return first is not None and bool(first[:, 0].min() <= t)

    def messages(self, role: str, containing: bytes = b"") -> Iterator[Message]:
        """A stream's messages. Only those whose JSON contains these bytes are decoded."""
        if role not in self:
            return
        if self.format == 1:
            yield from self._unsealed_messages(role, containing)
            return
        for position, text in self._file.texts(self._streams[role]):
            whole = unsealed(text)
            if whole is None:
                self._file.damage.add(position)
            elif containing in whole:
                yield msgspec.json.decode(whole)

    def last_t(self) -> float:
        """The time of the last raw sample, found without reading the others."""
        tables = self._file.numbers(self._raw, BLOCK_ROWS, -_LAST_CHUNKS)
        return max((float(table[:, 0].max()) for table in tables), default=0.0)

    def clock(self) -> ClockLine:
        """From the daemon's clock to the recorder's."""
        return clock_line(self._raw.clock_offsets, self.path)

    def warnings(self) -> list[str]:
        """What is wrong with the file, as far as it has been read."""
        sentences = []
        if not self._raw.closed:
            sentences.append("The recording was cut off, or is still being written.")
        if damage := self._file.damage:
            places = "1 place" if len(damage) == 1 else f"{len(damage)} places"
            sentences.append(f"Unreadable data was left out in {places}, from byte {min(damage)}.")
        elif self.damaged_t:
            sentences.append(f"Unreadable data was left out, first at {min(self.damaged_t):.3f} s.")
        expected = ["fast", "events", "results"]
        if self.setup.follows_head:
            expected.append("pose")
        if missing := [role for role in expected if role not in self]:
            sentences.append(f"These streams of gazed were not recorded: {', '.join(missing)}.")
        return sentences

    def _known_format(self, stated: str) -> int:
        if stated not in map(str, range(1, FORMAT_VERSION + 1)):
            raise GazedError(
                f"{self.path} is in format {stated}, from gazed {self.version}, and this gazed "
                f"reads formats up to {FORMAT_VERSION}. Upgrade gazed."
            )
        return int(stated)

    def _setup(self) -> Setup:
        setup = msgspec.json.decode(self._raw.text("desc/gazed/setup"), type=Setup)
        setup.settings()  # Damage in them shows now.
        if self.format == 1:
            from gazed.formats.format1 import with_scene

            return with_scene(setup, self._file.header)
        return setup

    def _unsealed_messages(self, role: str, containing: bytes) -> Iterator[Message]:
        """The messages of format 1, which have no checksums."""
        from gazed.formats.format1 import decode

        for position, text in self._file.texts(self._streams[role]):
            message = decode(text)
            if message is None:
                self._file.damage.add(position)
            elif containing in text:
                yield message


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
        is_empty = "raw" in streams and not file.damage
        raise (EmptyRecordingError if is_empty else GazedError)(
            f"{file.path} has no raw eye samples.{damaged} The tracker must be connected, and "
            "LabRecorder must record every stream of gazed, not only those of type Gaze."
        )
    return streams
