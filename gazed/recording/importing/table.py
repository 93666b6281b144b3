"""Any table as a source, by the columns that the configuration names. It is read as it goes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from gazed.errors import GazedError, suggest
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, SheetLayout, column_name, flags, header_cells, sheet_parts
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Samples, Source, smoothing_samples, without_driver
from gazed.samples import PER_EYE, Sample, SampleBlock
from gazed.sources.lsl_stream import Described, StreamReader, confidence_columns
from gazed.sources.table import SECONDS_PER_UNIT, TableSettings

_PARTS_FOR_THE_RATE = 5


def open_table(request: ImportRequest) -> Iterator[Source]:
    """The table's rows that have a time, as the samples of a tracker."""
    path, lab = request.path, request.require_lab("table")
    assert isinstance(lab.source, TableSettings)
    settings = _with_confidence(lab.source, path)
    names = list(dict.fromkeys(map(str, settings.named_channels())))
    reader = StreamReader(settings, [Described(name) for name in names], Counter())
    notes: list[str] = []
    parts = _timed_parts(path, settings, notes)
    first_parts = list(islice(parts, _PARTS_FOR_THE_RATE))
    try:
        rate_hz = usual_rate_hz(
            np.concatenate([[], *(part["time in s"] for part in first_parts)]), path
        )
    except GazedError as error:
        raise GazedError(f"{error} Check time_unit, which is {settings.time_unit!r}.") from None

    def samples() -> Samples:
        for part in chain(first_parts, parts):
            rows = np.column_stack([part[column_name(name)] for name in names]).tolist()
            read = list(chain.from_iterable(map(reader.samples, part["time in s"].tolist(), rows)))
            if settings.glints:
                yield from read
            elif read:
                yield _as_block(read)

    median_samples = max(settings.median_samples, smoothing_samples(rate_hz))
    source = without_driver(settings, rate_hz=rate_hz, median_samples=median_samples)
    yield Source(replace(lab, source=source), samples(), None, notes=notes)


def _with_confidence(settings: TableSettings, path: Path) -> TableSettings:
    """The settings, once the table is known to have their columns, with any of validity."""
    cells = header_cells(path, column_name(settings.time_channel))
    names = list(map(column_name, cells))
    for channel in map(str, settings.named_channels()):
        if column_name(channel) not in names:
            raise GazedError(f"{path} has no column {channel!r}. {suggest(channel, cells)}")
    if settings.confidence_channels is not None:
        return settings
    x_columns = [names.index(column_name(str(x))) for x in settings.channels[::PER_EYE]]
    found = confidence_columns([Described(cell) for cell in cells], x_columns)
    return msgspec.structs.replace(settings, confidence_channels=tuple(cells[n] for n in found))


def _timed_parts(path: Path, settings: TableSettings, notes: list[str]) -> Iterator[Columns]:
    """The rows that have a time, which the column "time in s" has in seconds."""
    time = column_name(settings.time_channel)
    names = [time, *(column_name(str(channel)) for channel in settings.named_channels())]
    validity = {column_name(str(channel)) for channel in settings.confidence_channels or ()}
    layout = SheetLayout(
        tuple(dict.fromkeys(names)), words={name: flags(name) for name in validity}
    )
    untimed = 0
    for part in sheet_parts(path, layout, notes):
        is_timed = np.isfinite(part[time])
        untimed += int((~is_timed).sum())
        part["time in s"] = part[time] * SECONDS_PER_UNIT[settings.time_unit]
        yield part.rows(np.flatnonzero(is_timed))
    if untimed:
        notes.append(f"{untimed} rows of {path} have no time, and were left out.")


def _as_block(samples: list[Sample]) -> SampleBlock:
    pupil = np.array([sample.pupil for sample in samples])
    return SampleBlock(
        t=np.array([sample.t for sample in samples]),
        eye=np.array([sample.eye for sample in samples]),
        confidence=np.array([sample.confidence for sample in samples]),
        pupil=pupil if pupil.size else None,
    )
