"""Another tracker's stream in an XDF file, and its markers, with times as pyxdf gives them.

Only the times are held in memory, since the clocks' offsets apply to them as a whole.
"""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gazed.errors import GazedError
from gazed.formats.disk_list import DiskList
from gazed.formats.other_streams import load_xdf
from gazed.formats.xdf_reader import XdfFile, XdfStream
from gazed.geometry.angles import Floats

_NO_VALUES = np.empty(0)
_STRAY_S = 10.0
"""A stamp this far before those on both sides of it, such as 0, is not the sample's time."""


@dataclass(frozen=True)
class SentStream:
    header: XdfStream
    t: Floats
    """As live, the sender's stamps are not smoothed."""
    rows: Iterable[list[Any]]
    undated: frozenset[int] = frozenset()
    """The numbers of the rows that have no time, and so are left out."""

    def samples(self) -> Iterator[tuple[float, list[Any]]]:
        """Each sample's time and values."""
        # pyxdf drops the time of a stray last sample (labstreaminglayer/pylsl#67).
        dated = (row for number, row in enumerate(self.rows) if number not in self.undated)
        return zip(map(float, self.t), dated, strict=False)


class _RowsOnDisk:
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


def streams_named(file: XdfFile, name: str, key: str) -> list[int]:
    """The numbers of the streams that have this name, which the setting `key` gave."""
    if found := [number for number, stream in file.streams.items() if stream.text("name") == name]:
        return found
    raise GazedError(f"{file.path} has no stream {name!r}, but {listed(file)}. Correct {key}.")


def listed(file: XdfFile) -> str:
    """The file's streams, in words."""
    about = (
        f"{stream.text('name')!r} ({stream.channels} × {stream.text('channel_format')})"
        for stream in file.streams.values()
    )
    return ", ".join(about) or "no streams"


def read_streams(file: XdfFile, large: list[int], small: list[int]) -> dict[int, SentStream]:
    """These streams, by their numbers. The values of the `large` ones wait on the disk."""
    on_disk = {number: _RowsOnDisk(file.streams[number].channels) for number in large}

    def set_aside(values: Any, stamps: Floats, header: Any, number: int) -> tuple[Any, Floats, Any]:
        if number in on_disk:
            on_disk[number].add(values)
            values = _NO_VALUES
        return values, stamps, header

    found = {}
    for loaded in load_xdf(file.path, large + small, on_chunk=set_aside, dejitter_timestamps=False):
        number, t = loaded["info"]["stream_id"], loaded["time_stamps"]
        if not np.isfinite(t).all():
            raise GazedError(
                f"Some timestamps of {file.path} are not numbers. It seems to be damaged."
            )
        rows = on_disk.get(number, loaded["time_series"])
        strays = _strays(t) if number in on_disk else []
        found[number] = SentStream(
            file.streams[number], np.delete(t, strays), rows, frozenset(strays)
        )
    return found


def _strays(t: Floats) -> list[int]:
    """The numbers of the stamps that lie far before their neighbours."""
    if len(t) < 2:
        return []
    around = np.pad(t, 1, constant_values=np.inf)
    numbers: list[int] = np.flatnonzero(t < np.minimum(around[:-2], around[2:]) - _STRAY_S).tolist()
    return numbers
