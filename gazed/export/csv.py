"""Tables as CSV files in which users' text stays text."""

import codecs
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO

import polars as pl

from gazed.analysis.measures import Measures
from gazed.analysis.samples import sample_frames
from gazed.formats.spreadsheet_text import inert
from gazed.runtime.files import creating

_COPY_BYTES = 1 << 20


def write_csv(
    path: Path, names: Sequence[str], parts: Iterable[pl.DataFrame], *, marked: bool = False
) -> None:
    """Write a table with these columns.

    A `marked` file has the byte order mark by which spreadsheets know it for UTF-8.
    """
    with creating(path) as file:
        if marked:
            file.write(codecs.BOM_UTF8)
        _write_header(file, names)
        _write_parts(file, names, parts)


def write_samples(
    path: Path, names: Sequence[str], for_each: Callable[[Callable[[Measures], Path]], list[Path]]
) -> None:
    """Write several recordings' samples. `for_each` does a job with each, on whichever core."""
    with creating(path) as file, TemporaryDirectory(prefix=".gazed-", dir=path.parent) as folder:
        _write_header(file, names)
        for piece in for_each(partial(_write_piece, Path(folder), names)):
            with piece.open("rb") as rows:
                shutil.copyfileobj(rows, file, _COPY_BYTES)
            piece.unlink()


def _write_piece(folder: Path, names: Sequence[str], measures: Measures) -> Path:
    """Write one recording's samples without a header, to a new file in this folder."""
    with NamedTemporaryFile(dir=folder, delete=False) as piece:
        _write_parts(piece.file, names, sample_frames(measures))
    return Path(piece.name)


def _write_parts(file: IO[bytes], names: Sequence[str], parts: Iterable[pl.DataFrame]) -> None:
    """Each part is written while the next is being made."""
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(file.flush)
        for part in parts:
            writing.result()
            writing = thread.submit(_write_rows, file, part, names)
        writing.result()


def _write_header(file: IO[bytes], names: Sequence[str]) -> None:
    header = pl.DataFrame([list(map(inert, names))], orient="row")
    header.write_csv(file, include_header=False)


def _write_rows(file: IO[bytes], part: pl.DataFrame, names: Sequence[str]) -> None:
    """Write these columns of the part, and leave empty those that it lacks."""
    own = {series.name: series for series in part}
    empty = pl.Series([], dtype=pl.String).clear(len(part))
    cells = {
        str(place): _for_spreadsheets(own[name]) if name in own else empty
        for place, name in enumerate(names)
    }
    pl.DataFrame(cells).write_csv(file, include_header=False)


def _for_spreadsheets(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Boolean:
        return series.cast(pl.String).str.to_titlecase()
    if series.dtype == pl.String:
        changed = {text: inert(text) for text in series.unique() if text and inert(text) != text}
        return series.replace(changed) if changed else series
    return series
