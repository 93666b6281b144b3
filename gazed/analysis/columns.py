"""The tables' columns, and how values of the user's own take their place among them."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from gazed.analysis.reading import ReadingMeasures
from gazed.formats.area_table import ABOUT_AREA, WHOSE
from gazed.protocol import columns as reserved

Row: TypeAlias = dict[str, object]

DIGITS = 6
OF_TRIALS = (*reserved.PER_AREA, *ReadingMeasures._fields, "text", "line", "task")
OF_FIXATIONS = (*reserved.PER_FIXATION, "text", "line", "task")
OF_SACCADES = (
    *("t", "trial_time_s", "duration_s", "start_x", "start_y", "end_x", "end_y", "amplitude_deg"),
    *("direction_deg", "peak_velocity_deg_s", "start_area", "end_area", "doubtful", "cut", "task"),
)
OF_AREAS = (*ABOUT_AREA, "occurrence", "task")

NOT_FOR_VARIABLES = {*reserved.TRIAL, *OF_TRIALS, *OF_FIXATIONS, *OF_SACCADES}
NOT_FOR_AREA_KEYS = {*WHOSE, *OF_TRIALS, *OF_FIXATIONS, *OF_AREAS}

_TEXT = {"participant", "task", "area", "start_area", "end_area", "text", "polygon", "kind", "keys"}
_COUNTS = {
    *("entries", "fixations", "cut", "skipped", "regressed", "line", "anchor", "occurrence"),
    *("trials", "validated_trials", "doubtful_trials", "calibrations", "validations"),
    *("failed_validations", "anchors", "inferred_anchors", "checks", "saccades", "blinks"),
    "samples",
}


def frame_of(
    rows: Sequence[Row], names: Iterable[str], digits: int | None = DIGITS
) -> pl.DataFrame:
    """A table with these of gazed's own columns. What a row lacks is empty."""
    schema = {name: _type_of(name) for name in names}
    frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)
    floats = pl.col(pl.Float64).fill_nan(None)
    return frame.with_columns(floats if digits is None else floats.round(digits))


def _type_of(name: str) -> type[pl.DataType]:
    if name in _TEXT:
        return pl.String
    return pl.Int64 if name in _COUNTS else pl.Float64


def own_series(name: str, values: Sequence[object]) -> pl.Series:
    """A column of the user's values. Lists, objects and values of mixed kinds become text."""
    given = [value for value in values if value is not None]
    kinds = {type(value) for value in given}
    exact = all(abs(value) <= 2**53 for value in given if isinstance(value, int))
    if not kinds or kinds == {bool} or (kinds == {int} and exact):
        return pl.Series(name, values)
    if kinds <= {int, float} and exact:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(name, [as_text(value) for value in values], pl.String)


def as_text(value: object) -> str | None:
    """A value of the user's in a column of text."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return str(value).removesuffix(".0")  # It may have been 1, in a column with 2.5.
    return None if value is None else str(value)


def own_columns(
    owners: Sequence[Mapping[str, object]], names: Mapping[str, str]
) -> list[pl.Series]:
    """A column for each key in `names`, with a row for each owner of keys."""
    return [own_series(name, [keys.get(key) for keys in owners]) for key, name in names.items()]


def column_names(keys: Iterable[str], taken: Collection[str], prefix: str) -> dict[str, str]:
    """The column for each of the user's keys: its own name, unless that is taken."""
    names = {key: key for key in sorted(keys)}
    for key in names:
        name = key
        while not name or name in taken or (name != key and name in names.values()):
            name = prefix + name
        names[key] = name
    return names


def merged_order(tables: Iterable[Sequence[str]]) -> list[str]:
    """The columns of all these tables. One that only some have stands where they have it."""
    order: list[str] = []
    for names in tables:
        place = len(order)
        for name in reversed(names):
            if name in order:
                place = order.index(name)
            else:
                order.insert(place, name)
    return order


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The tables of several recordings as one. A column takes the type that holds all its values.

    It goes column by column, since Polars would take a user's name such as `*` for a pattern.
    """
    by_name = [{series.name: series for series in frame} for frame in frames]
    columns = []
    for name in merged_order(frame.columns for frame in frames):
        parts = [
            own.get(name, pl.Series([]).clear(len(frame)))
            for own, frame in zip(by_name, frames, strict=True)
        ]
        columns.append(_joined(parts).alias(name))
    return pl.DataFrame(columns)


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One column of them all. If that is text, a value is spelt alike whichever part had it."""
    if any(part.dtype == pl.String for part in parts):
        parts = [_spelt(part) for part in parts]
    frames = [pl.DataFrame({"cells": part}) for part in parts]
    return pl.concat(frames, how="vertical_relaxed", rechunk=False)["cells"]


def _spelt(part: pl.Series) -> pl.Series:
    """A part of a column of text. Polars itself would write `true` and `1.0`."""
    if part.dtype in (pl.Boolean, pl.Float64):
        return pl.Series([as_text(value) for value in part], dtype=pl.String)
    return part
