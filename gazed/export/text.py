"""Fast text from columns. A float takes the fewest digits that read back exactly."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from gzip import GzipFile
from typing import IO, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazed.geometry.angles import Floats

Columns: TypeAlias = Sequence[Floats | pl.Series]


def write_lines(file: IO[bytes] | GzipFile, columns: Columns, separator: str, missing: str) -> None:
    series = [pl.Series(str(n), column, nan_to_null=True) for n, column in enumerate(columns)]
    pl.DataFrame(series).write_csv(
        cast(IO[bytes], file), include_header=False, separator=separator, null_value=missing
    )


def write_csv(file: IO[bytes], labels: Sequence[str], blocks: Iterable[Columns]) -> None:
    """Each block is written in a thread, while the next is being made."""
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write_lines, file, [pl.Series([each]) for each in labels], ",", "")
        for columns in blocks:
            writing.result()
            writing = thread.submit(write_lines, file, columns, ",", "")
        writing.result()


def whole(column: Floats) -> pl.Series:
    return pl.Series(column, nan_to_null=True).cast(pl.Int64)


def named(names: Sequence[str | None], index: NDArray[np.intp]) -> pl.Series:
    return pl.Series(names, dtype=pl.String)[index]
