"""gazed's own recording: the LSL streams as an XDF file that is only ever appended to."""

import itertools
import json
import math
import os
import re
import struct
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from gazed.errors import GazedError
from gazed.formats import xdf
from gazed.formats.schema import Setup, sealed
from gazed.formats.xdf import ChunkTag
from gazed.geometry.angles import Floats
from gazed.geometry.pose import Pose
from gazed.outputs.appender import Appender
from gazed.outputs.streams import (
    RowMaker,
    Stream,
    StreamRow,
    describe,
    message_json,
    message_role,
    pose_row,
)
from gazed.runtime.files import make_private_folder, write_whole
from gazed.samples import Gaze, GazeBlock, Sample, SampleBlock

WRITE_EVERY_S = 0.25
BOUNDARY_EVERY_S = 10.0
SLICE_SAMPLES = 256
"""Encoding waits for the next tick or this many samples, so that it never holds the loop long."""
SLOW_S = 0.75
POLL_S = 0.05
MAX_BACKLOG_BYTES = 32 << 20
"""About four minutes at 1000 Hz. Past it, samples and events are dropped until the disk is back."""


class _Track:
    """One stream of the file: the samples of its next chunk, and the figures for its footer."""

    def __init__(self, number: int, stream: Stream) -> None:
        self._number, self._stream = number, stream
        self._pack = xdf.number_sample(stream.channel_count).pack
        self._parts: list[bytes] = []
        self._waiting = 0
        """The samples in `_parts`."""
        self._count = 0
        self._first_t = self._last_t = 0.0

    def add_rows(self, rows: list[StreamRow]) -> None:
        pack = self._pack
        self._parts += [pack(xdf.STAMPED, *row) for row in rows]
        self._waiting += len(rows)

    def add_block(self, rows: Floats) -> None:
        # The last sample stands alone, so that `take` finds its time.
        self._parts += filter(None, map(xdf.number_samples, (rows[:-1], rows[-1:])))
        self._waiting += len(rows)

    def add_text(self, t: float, text: bytes) -> None:
        self._parts.append(xdf.text_sample(t, text))
        self._waiting += 1

    def header(self) -> bytes:
        # The file's clock is the streams' own. Saying so keeps pyxdf from warning.
        no_offset = xdf.chunk(ChunkTag.CLOCK_OFFSET, struct.pack("<dd", 0, 0), self._number)
        info = xdf.info_xml(vars(self._stream))
        return xdf.chunk(ChunkTag.STREAM_HEADER, info, self._number) + no_offset

    def take(self) -> bytes:
        """The chunk of the samples that wait, which are then counted as written."""
        parts = self._parts
        count = self.drop()
        if not count:
            return b""
        if not self._count:
            (self._first_t,) = struct.unpack_from("<xd", parts[0])
        (self._last_t,) = struct.unpack_from("<xd", parts[-1])
        self._count += count
        return xdf.chunk(ChunkTag.SAMPLES, b"".join([xdf.varlen(count), *parts]), self._number)

    def drop(self) -> int:
        """Forgets the samples that wait, and returns their number."""
        count = self._waiting
        self._parts = []
        self._waiting = 0
        return count

    def footer(self) -> bytes:
        info = {
            "first_timestamp": self._first_t,
            "last_timestamp": self._last_t,
            "sample_count": self._count,
        }
        return xdf.chunk(ChunkTag.STREAM_FOOTER, xdf.info_xml(info), self._number)


class Recorder:
    """A `Sink` that records from its creation on, to the file that `open` makes.

    Only `open`, `open_draft`, `catch_up` and `wait` touch the disk.
    """

    def __init__(self, setup: Setup, name: str) -> None:
        streams = describe(setup, name)
        del streams["state"]  # It only repeats messages, for those who come late.
        self._tracks = {role: _Track(n, streams[role]) for n, role in enumerate(streams, 1)}
        self._rows = RowMaker(setup.settings(), setup.frames)
        self._appender: Appender | None = None
        self.path: Path | None = None
        self.has_samples = False
        self._reads: list[list[Sample]] = []
        self._fast: list[Gaze] = []
        self._smooth: list[Gaze] = []
        self._now = math.inf
        self._write_due = self._boundary_due = -math.inf
        self._dropped = 0

    def open(
        self, folder: Path, label: str | None, task: str | None, config: object, insist: bool
    ) -> None:
        """Makes the file. With `insist`, a full disk is waited out, and is no error."""
        started = datetime.now().astimezone()
        head = self._head(started, label, task, config)
        names = (
            re.sub(r"\W+", "-", _spellable(name or ""))[:24].strip("-") for name in (label, task)
        )
        stem = "_".join([*filter(None, names), f"{started:%Y%m%d-%H%M%S}"])
        self.path, file = _create(folder, stem, b"" if insist else head)
        appender = Appender(file)
        if insist:
            appender.append(head, self._now)
        self._appender = appender

    def open_draft(self, path: Path, started: datetime | None, config: object) -> None:
        """Record to an empty file that exists, for a session that began at `started`, if known."""
        self.path, self._appender = path, Appender(path.open("ab", buffering=0))
        self._appender.append(self._head(started, None, None, config), self._now)

    def _head(
        self, started: datetime | None, label: str | None, task: str | None, config: object
    ) -> bytes:
        header = {
            "version": "1.0",
            "participant": json.dumps({"label": label, "task": task}),
            "configuration": json.dumps(config),
        }
        if started:
            header["datetime"] = started.isoformat(timespec="seconds")
        head = xdf.MAGIC + xdf.chunk(ChunkTag.FILE_HEADER, xdf.info_xml(header))
        return head + b"".join(track.header() for track in self._tracks.values())

    @property
    def problem(self) -> str | None:
        """What the operator should know about the disk. A loss stays reported."""
        sentences, appender = [], self._appender
        if appender and appender.error and appender.wait(0):
            sentences.append(f"The end of {self.path} is lost: {appender.error.strerror}.")
        elif appender and appender.error:
            sentences.append(
                f"Cannot write to {self.path}: {appender.error.strerror}. The data waits in "
                "memory, and is written as soon as there is room. Do not stop gazed before that."
            )
        elif appender and (delay_s := appender.delay_s(self._now)) > SLOW_S:
            sentences.append(f"The disk is slow: {self.path} is {delay_s:.0f} s behind.")
        if self._dropped:
            sentences.append(f"{self._dropped} samples are missing from {self.path}.")
        return " ".join(sentences) or None

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        if raw:
            self.has_samples = True
        self._reads.append(raw)
        self._fast += fast
        self._smooth += smooth
        if len(self._fast) >= SLICE_SAMPLES:
            self._encode()

    def block(self, raw: SampleBlock, fast: GazeBlock, smooth: GazeBlock) -> None:
        """Takes what `data` would for each of these samples."""
        self.has_samples = True
        self._encode()
        self._tracks["raw"].add_block(self._rows.raw_block(raw))
        self._tracks["fast"].add_block(self._rows.gaze_block(fast))
        self._tracks["smooth"].add_block(self._rows.gaze_block(smooth))

    def pose(self, pose: Pose) -> None:
        self._tracks["pose"].add_rows([pose_row(pose)])

    def message(self, topic: str, body: dict[str, Any]) -> None:
        self._tracks[message_role(topic)].add_text(body["t"], sealed(message_json(topic, body)))

    def tick(self, now: float) -> None:
        self._now = now
        self._encode()
        if now < self._write_due or not self._appender:
            return
        self._write_due = now + WRITE_EVERY_S
        if self._appender.backlog_bytes > MAX_BACKLOG_BYTES:
            self._dropped += self._tracks["raw"].drop()
            for role in ("fast", "smooth", "events"):
                self._tracks[role].drop()
        block = self._take()
        if now >= self._boundary_due:
            self._boundary_due = now + BOUNDARY_EVERY_S
            block += xdf.chunk(ChunkTag.BOUNDARY, xdf.BOUNDARY)
        if block:
            self._appender.append(block, now)

    def close(self) -> None:
        if self._appender:
            self._encode()
            block = self._take() + b"".join(track.footer() for track in self._tracks.values())
            self._appender.append(block, self._now)
            self._appender.close()

    def catch_up(self) -> None:
        """For a source that can wait: do so, and nothing is dropped. Raises what the disk does."""
        while appender := self._appender:
            if appender.error:
                raise appender.error
            if appender.backlog_bytes < MAX_BACKLOG_BYTES / 8:
                return
            time.sleep(POLL_S)

    def wait(self, timeout_s: float, give_up: bool = False) -> bool:
        """After `close`: whether the file is done with. A disk that fails is not waited for."""
        deadline = time.monotonic() + timeout_s
        if self._appender and give_up:
            self._appender.give_up()
        while self._appender and not self._appender.wait(min(timeout_s, POLL_S)):
            if time.monotonic() >= deadline or (self._appender.error and not give_up):
                return False
        return True

    def _encode(self) -> None:
        self._tracks["raw"].add_rows(self._rows.raw(self._reads))
        self._tracks["fast"].add_rows(self._rows.gaze(self._fast))
        self._tracks["smooth"].add_rows(self._rows.gaze(self._smooth))
        self._reads = []
        self._fast = []
        self._smooth = []

    def _take(self) -> bytes:
        # Raw samples go last: wherever the file is cut, they have their gaze and their mapper.
        roles = ("results", "events", "pose", "smooth", "fast", "raw")
        return b"".join(self._tracks[role].take() for role in roles if role in self._tracks)


def _spellable(name: str) -> str:
    """The name in what the file system can spell, which may be only ASCII."""
    encoding = sys.getfilesystemencoding()
    return name.encode(encoding, "replace").decode(encoding)


def _create(folder: Path, stem: str, head: bytes) -> tuple[Path, BinaryIO]:
    """A file that did not exist, that only this user can read, and that begins with `head`."""
    try:
        make_private_folder(folder)
        names = (f"{stem}_{n}.xdf" if n > 1 else f"{stem}.xdf" for n in itertools.count(1))
        path = next(folder / name for name in names if not os.path.lexists(folder / name))
        write_whole(path, head, overwrite=False)
        return path, path.open("ab", buffering=0)
    except OSError as error:
        raise GazedError(
            f"Cannot start a recording in {folder}: {error.strerror}. "
            "Check [storage] directory and the space on its disk."
        ) from error
