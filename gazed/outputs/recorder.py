"""gazed's own recording: the LSL streams as an XDF file that is only ever appended to."""

import itertools
import json
import math
import os
import re
import struct
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gazed.errors import GazedError
from gazed.outputs.appender import Appender
from gazed.outputs.streams import Row, Rows, Stream, describe, message_json, message_role
from gazed.samples import Gaze, Sample
from gazed.storage import xdf
from gazed.storage.calibrations import make_private_folder
from gazed.storage.xdf import Tag

if TYPE_CHECKING:
    from gazed.config import Config

WRITE_EVERY_S = 0.25
BOUNDARY_EVERY_S = 10.0
SLICE_SAMPLES = 256
"""Encoding waits for the next tick or this many samples, so that it never holds the loop long."""
SLOW_S = 0.75
MAX_BACKLOG_BYTES = 32 << 20
"""About four minutes at 1000 Hz. Past it, samples and events are dropped until the disk is back."""


class _Track:
    """One stream of the file: the samples of its next chunk, and the figures for its footer."""

    def __init__(self, number: int, stream: Stream) -> None:
        self._number, self._stream = number, stream
        self._pack = xdf.number_sample(stream.channel_count).pack
        self._samples: list[bytes] = []
        self._count, self._first_t, self._last_t = 0, 0.0, 0.0

    def add_rows(self, rows: list[Row]) -> None:
        pack = self._pack
        self._samples += [pack(xdf.STAMPED, *row) for row in rows]

    def add_text(self, t: float, text: bytes) -> None:
        self._samples.append(xdf.text_sample(t, text))

    def header(self) -> bytes:
        # The file's clock is the streams' own. Saying so keeps pyxdf from warning.
        no_offset = xdf.chunk(Tag.CLOCK_OFFSET, struct.pack("<dd", 0, 0), self._number)
        info = xdf.info_xml(vars(self._stream))
        return xdf.chunk(Tag.STREAM_HEADER, info, self._number) + no_offset

    def take(self) -> bytes:
        samples, self._samples = self._samples, []
        if not samples:
            return b""
        if not self._count:
            (self._first_t,) = struct.unpack_from("<xd", samples[0])
        (self._last_t,) = struct.unpack_from("<xd", samples[-1])
        self._count += len(samples)
        return xdf.chunk(Tag.SAMPLES, xdf.varlen(len(samples)) + b"".join(samples), self._number)

    def drop(self) -> int:
        samples, self._samples = self._samples, []
        return len(samples)

    def footer(self) -> bytes:
        info = {
            "first_timestamp": self._first_t,
            "last_timestamp": self._last_t,
            "sample_count": self._count,
        }
        return xdf.chunk(Tag.STREAM_FOOTER, xdf.info_xml(info), self._number)


class Recorder:
    """A `Sink` that records to a new file. Only the constructor and `wait` touch the disk."""

    def __init__(self, config: "Config", label: str | None, task: str | None) -> None:
        streams = describe(config)
        del streams["state"]  # It only repeats messages, for those who come late.
        self._tracks = {role: _Track(n, streams[role]) for n, role in enumerate(streams, 1)}
        self._rows = Rows(config.source)
        self._reads: list[list[Sample]] = []
        self._fast: list[Gaze] = []
        self._smooth: list[Gaze] = []
        self._now = self._write_due = self._boundary_due = -math.inf
        self._dropped = 0

        started = datetime.now().astimezone()
        header = {
            "version": "1.0",
            "datetime": started.isoformat(timespec="seconds"),
            "participant": json.dumps({"label": label, "task": task}),
            "configuration": json.dumps(config.to_dict()),
        }
        head = xdf.MAGIC + xdf.chunk(Tag.FILE_HEADER, xdf.info_xml(header))
        head += b"".join(track.header() for track in self._tracks.values())
        names = (re.sub(r"\W+", "-", name or "")[:24].strip("-") for name in (label, task))
        stem = "_".join([*filter(None, names), f"{started:%Y%m%d-%H%M%S}"])
        self.path, file = _create(config.storage.directory / "recordings", stem, head)
        self._appender = Appender(file)

    @property
    def problem(self) -> str | None:
        """What the operator should know about the disk. A loss stays reported."""
        sentences = []
        if error := self._appender.error:
            sentences.append(
                f"Cannot write to {self.path}: {error.strerror}. "
                "While recording is on, it carries on as soon as the disk takes data again."
            )
        elif (delay_s := self._appender.delay_s(self._now)) > SLOW_S:
            sentences.append(f"The disk is slow: {self.path} is {delay_s:.0f} s behind.")
        if self._dropped:
            sentences.append(f"{self._dropped} samples are missing from {self.path}.")
        return " ".join(sentences) or None

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        self._reads.append(raw)
        self._fast += fast
        self._smooth += smooth
        if len(self._fast) >= SLICE_SAMPLES:
            self._encode()

    def message(self, topic: str, body: dict[str, Any]) -> None:
        self._tracks[message_role(topic)].add_text(body["t"], message_json(topic, body))

    def tick(self, now: float) -> None:
        self._now = now
        self._encode()
        if now < self._write_due:
            return
        self._write_due = now + WRITE_EVERY_S
        if self._appender.backlog_bytes > MAX_BACKLOG_BYTES:
            self._dropped += self._tracks["raw"].drop()
            for role in ("fast", "smooth", "events"):
                self._tracks[role].drop()
        block = self._take()
        if now >= self._boundary_due:
            self._boundary_due = now + BOUNDARY_EVERY_S
            block += xdf.chunk(Tag.BOUNDARY, xdf.BOUNDARY)
        if block:
            self._appender.append(block, now)

    def close(self) -> None:
        self._encode()
        block = self._take() + b"".join(track.footer() for track in self._tracks.values())
        self._appender.append(block, self._now)
        self._appender.close()

    def wait(self, timeout_s: float = 10.0) -> bool:
        """After `close`: block until the file is on the disk. Read `problem` afterwards."""
        return self._appender.wait(timeout_s)

    def _encode(self) -> None:
        self._tracks["raw"].add_rows(self._rows.raw(self._reads))
        self._tracks["fast"].add_rows(self._rows.gaze(self._fast))
        self._tracks["smooth"].add_rows(self._rows.gaze(self._smooth))
        self._reads, self._fast, self._smooth = [], [], []

    def _take(self) -> bytes:
        # Raw samples go last: wherever the file is cut, they have their gaze and their mapper.
        return b"".join(
            self._tracks[role].take() for role in ("results", "events", "smooth", "fast", "raw")
        )


def _create(folder: Path, stem: str, head: bytes) -> tuple[Path, BinaryIO]:
    """A file that did not exist, that only this user can read, and that begins with `head`."""
    try:
        make_private_folder(folder)
        names = (f"{stem}_{n}.xdf" if n > 1 else f"{stem}.xdf" for n in itertools.count(1))
        path = next(folder / name for name in names if not os.path.lexists(folder / name))
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(head)
        return path, path.open("ab", buffering=0)
    except OSError as error:
        raise GazedError(
            f"Cannot start a recording in {folder}: {error.strerror}. "
            "Check [storage] directory and the space on its disk."
        ) from error
