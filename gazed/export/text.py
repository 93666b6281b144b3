"""Fast text from columns. A float takes the fewest digits that read back exactly."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazed.angles import Floats


def lines(columns: Sequence[Floats | pl.Series], separator: str, missing: str) -> bytes:
    table = pl.DataFrame({str(n): column for n, column in enumerate(columns)}, nan_to_null=True)
    table.write_csv(
        text := io.BytesIO(), include_header=False, separator=separator, null_value=missing
    )
    return text.getvalue()


def whole(column: Floats) -> pl.Series:
    return pl.Series(column, nan_to_null=True).cast(pl.Int64)


def named(names: Sequence[str | None], index: NDArray[np.intp]) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(pl.Series(values=index))
