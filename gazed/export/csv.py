"""Tables as CSV files in which users' text stays text."""

import codecs
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import polars as pl

from gazed.formats.spreadsheet_text import inert
from gazed.runtime.files import creating


def write_csv(
    path: Path, names: Sequence[str], parts: Iterable[pl.DataFrame], *, marked: bool = False
) -> None:
    """Write a table with these columns. Each part is written while the next is being made.

    A `marked` file has the byte order mark by which spreadsheets know it for UTF-8.
    """
    with creating(path) as file, ThreadPoolExecutor(1) as thread:
        if marked:
            file.write(codecs.BOM_UTF8)
        writing = thread.submit(_write_header, file, names)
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
