"""Another tracker's stream in an XDF file as a source, with times as pyxdf gives them.

Only the times are held in memory, since the clocks' offsets apply to them as a whole.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from gazed.daemon.marker_streams import marker_bytes
from gazed.errors import GazedError
from gazed.formats.disk_list import DiskList
from gazed.formats.rate import usual_rate_hz
from gazed.formats.xdf_reader import XdfFile, XdfStream
from gazed.geometry.angles import Floats
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import LslMarker, Samples, Source, general
from gazed.sources.lsl_stream import Described, StreamReader, StreamSettings

_NO_VALUES = np.empty(0)


class _Rows:
    """A stream's values, on the disk."""

    def __init__(self, channels: int) -> None:
        self._chunks, self._channels = DiskList(), channels
        self._failure: OSError | None = None

    def add(self, values: Floats) -> None:
        try:
            self._chunks.append(values.astype(float).tobytes())
        except OSError as error:  # pyxdf would take it for damage, and go on without these rows.
            self._failure = error

    def __iter__(self) -> Iterator[list[float]]:
        if self._failure:
            raise GazedError(f"Cannot write to {tempfile.gettempdir()}: {self._failure.strerror}.")
        for chunk in self._chunks.parts():
            yield from np.frombuffer(chunk).reshape(-1, self._channels).tolist()


def open_xdf(request: ImportRequest) -> Iterator[Source]:
    """The stream that the configuration names, with its markers."""
    path, lab = request.path, request.lab
    file, notes = XdfFile(path), list[str]()
    if not (lab and isinstance(settings := lab.source, StreamSettings)):
        if any(stream.text("desc/gazed/role") for stream in file.streams.values()):
            raise GazedError(
                f"{path} is a recording of gazed already. Give it to `gazed export` or `gazed fit`."
            )
        raise GazedError(
            f"{path} has {_listed(file)}. Give a --config that names the eye's stream and its "
            "channels. `gazed init lsl` writes one to fill in."
        )
    eyes = _named(file, settings.stream, "[source] stream")
    if any(stream.text("channel_format") == "string" for stream in eyes.values()):
        raise GazedError(f"The stream {settings.stream!r} has text. Name the tracker's numbers.")
    senders = _named(file, lab.lsl.markers, "[lsl] markers") if lab.lsl.markers else {}
    if eyes.keys() & senders.keys():
        raise GazedError(f"The stream {settings.stream!r} is the eye's. Correct [lsl] markers.")
    loaded = _load(path, eyes, senders)
    # A sender that was started again may be a new stream of the same name.
    parts = sorted(
        ((*loaded[number], stream) for number, stream in eyes.items() if len(loaded[number][0])),
        key=lambda part: part[0][0],
    )
    if not parts:
        raise GazedError(f"The stream {settings.stream!r} of {path} has no samples.")
    if any(later[0][0] < earlier[0][-1] for earlier, later in pairwise(parts)):
        raise GazedError(f"Several streams of {path} are named {settings.stream!r} at once.")
    readers = [StreamReader(settings, _described(stream), Counter()) for _, _, stream in parts]

    def samples() -> Samples:
        for restarts, ((times, rows, _), reader) in enumerate(zip(parts, readers, strict=True)):
            # pyxdf drops the time of a stray last sample (labstreaminglayer/pylsl#67).
            for t, row in zip(times, rows, strict=False):
                for sample in reader.samples(float(t), row):
                    sample.epoch = 0 if settings.keeps_offset else restarts
                    yield sample

    markers = [
        LslMarker(float(t), [marker_bytes(v.encode() if isinstance(v, str) else v) for v in row])
        for number in senders
        for t, row in zip(*loaded[number], strict=True)
    ]
    if any("\ufffd".encode() in text for _, channels in markers for text in channels):
        notes.append("Some markers are not UTF-8 text, and have lost letters.")
    if file.damage:
        notes.append(f"{path} is damaged or cut short, from byte {min(file.damage)}.")
    config = replace(lab, source=general(settings, rate_hz=usual_rate_hz(parts[0][0], path)))
    count = sum(len(times) for times, _, _ in parts)
    yield Source(config, samples(), count, happenings=markers, notes=notes)


def _load(
    path: Path, eyes: dict[int, XdfStream], senders: dict[int, XdfStream]
) -> dict[int, tuple[Floats, Any]]:
    """Each stream's times and rows. As live, the sender's stamps are not smoothed."""
    on_disk = {number: _Rows(stream.channels) for number, stream in eyes.items()}

    def set_aside(values: Any, stamps: Floats, header: Any, number: int) -> tuple[Any, Floats, Any]:
        if number in on_disk:
            on_disk[number].add(values)
            values = _NO_VALUES
        return values, stamps, header

    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    try:
        streams, _ = pyxdf.load_xdf(
            path, [*eyes, *senders], on_chunk=set_aside, dejitter_timestamps=False
        )
    except Exception as error:  # It raises whatever damage happens to lead to.
        raise GazedError(f"Cannot read {path}: {error!r}. It seems to be damaged.") from error
    if not all(np.isfinite(stream["time_stamps"]).all() for stream in streams):
        raise GazedError(f"Some timestamps of {path} are not numbers. It seems to be damaged.")
    by_number = {stream["info"]["stream_id"]: stream for stream in streams}
    return {n: (s["time_stamps"], on_disk.get(n, s["time_series"])) for n, s in by_number.items()}


def _named(file: XdfFile, name: str, key: str) -> dict[int, XdfStream]:
    if found := {n: stream for n, stream in file.streams.items() if stream.text("name") == name}:
        return found
    raise GazedError(f"{file.path} has no stream {name!r}, but {_listed(file)}. Correct {key}.")


def _listed(file: XdfFile) -> str:
    about = (
        f"{stream.text('name')!r} ({stream.channels} × {stream.text('channel_format')})"
        for stream in file.streams.values()
    )
    return ", ".join(about) or "no streams"


def _described(stream: XdfStream) -> list[Described]:
    entries = stream.info.findall("desc/channels/channel")[: stream.channels]
    described = [Described(*(e.findtext(key) or "" for key in Described._fields)) for e in entries]
    return described + [Described("")] * (stream.channels - len(described))
