"""A table of areas, as `gazed export --areas` writes it and a person has edited it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, filterfalse
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from gazed.errors import GazedError
from gazed.formats.sheet import MISSING, TextRow, column_name, number_in, read_text_sheet
from gazed.formats.spreadsheet_text import as_given, inert
from gazed.geometry.areas import MAX_AREAS, Area

RECT = ("left", "top", "right", "bottom")
CIRCLE = ("x", "y", "radius_deg")
WHOSE = ("participant", "task", "trial", "occurrence")
"""The columns that choose a row's trials, beside any that are named like a variable."""
ABOUT_AREA = ("area", "text", "line", *RECT, *CIRCLE, "polygon", "anchor", "from_s", "until_s")

_WHOLE = re.compile(r"\s*[+-]?\d+\s*")
_PADDED = re.compile(r"\s*(0\d|\d{16})")
"""Digits that are a name rather than a number, such as 007."""

AreaValue: TypeAlias = str | float | bool
Variables: TypeAlias = Callable[[], Collection[str]]
"""Gives the names of the trials' variables. It is called only if they are needed."""


class AreaRow(NamedTuple):
    line: int
    """In the file."""
    area: Area
    from_s: float
    until_s: float
    whose: dict[str, str]
    """The cells that choose its trials, as they are spelt."""


class AreaTable:
    """The rows, by the trials that they are for. An empty cell stands for any trial."""

    def __init__(
        self, name: str, header: list[str], rows: Iterable[TextRow], variables: Variables
    ) -> None:
        self.name = name
        columns = _named_columns(header, variables)
        self.chosen_by = list(columns.choosing)
        self.own_keys = frozenset(columns.own)
        self._rows: dict[tuple[str, ...], defaultdict[tuple[AreaValue, ...], list[AreaRow]]] = {}
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        """The cells of each column that chooses."""
        for line, cells in rows:
            whose = {
                key: as_given(cells[index]).strip()
                for key, index in columns.choosing.items()
                if cells[index].strip()
            }
            for key, cell in whose.items():
                self._spellings[key].add(cell)
            by_values = self._rows.setdefault(tuple(whose), defaultdict(list))
            alike = by_values[tuple(map(_comparable, whose.values()))]
            ours = {key: as_given(cells[index]) for key, index in columns.ours.items()}
            own = {key: as_given(cells[index]) for key, index in columns.own.items()}
            alike.append(_area_row(line, whose, ours, own, number=len(alike) + 1))
        if not self._rows:
            raise GazedError("there are no rows under the header.")

    def rows_for(self, trials: Sequence[Mapping[str, object]]) -> list[list[AreaRow]]:
        """The rows for each of the trials that have these values of `WHOSE` and of variables."""
        return list(map(self._without_repeats, self._matching(trials), trials))

    def lines_for(self, trials: Sequence[Mapping[str, object]]) -> set[int]:
        """The lines of the rows that are for any of these trials."""
        return {row.line for rows in self._matching(trials) for row in rows}

    def lines_about(self, participants: Collection[str]) -> set[int]:
        """The lines of all rows but those that name someone else."""
        people = set(map(_comparable, participants))
        groups = (alike for by_values in self._rows.values() for alike in by_values.values())
        return {
            row.line
            for row in chain.from_iterable(groups)
            if "participant" not in row.whose or _comparable(row.whose["participant"]) in people
        }

    def _matching(self, trials: Sequence[Mapping[str, object]]) -> Iterator[list[AreaRow]]:
        spellings = {
            key: {value.strip() for trial in trials if isinstance(value := trial.get(key), str)}
            for key in self.chosen_by
        }
        return (self._rows_of(trial, spellings) for trial in trials)

    def _rows_of(
        self, trial: Mapping[str, object], spellings: Mapping[str, set[str]]
    ) -> list[AreaRow]:
        def is_anothers(row: AreaRow) -> bool:
            """Whether it is for a trial that only looks alike, as 1.10 does to 1.1.

            That one may be in another recording. Then the table shows it, by having both.
            """
            for key, cell in row.whose.items():
                own = _spelling(trial[key])
                if cell != own and (cell in spellings[key] or own in self._spellings[key]):
                    return True
            return False

        rows: list[AreaRow] = []
        for keys, by_values in self._rows.items():
            if all(trial.get(key) is not None for key in keys):
                alike = by_values.get(tuple(_comparable(trial[key]) for key in keys), [])
                rows += filterfalse(is_anothers, alike)
        return rows

    def _without_repeats(self, rows: list[AreaRow], trial: Mapping[str, object]) -> list[AreaRow]:
        by_name: defaultdict[str, list[AreaRow]] = defaultdict(list)
        kept = []
        for row in sorted(rows, key=lambda row: row.line):
            if not self._repeats(row, by_name[row.area.name], trial):
                by_name[row.area.name].append(row)
                kept.append(row)
        if len(by_name) > MAX_AREAS:
            raise GazedError(
                f"{self.name} gives {_name_of(trial)} {len(by_name)} areas. "
                f"There may be {MAX_AREAS}."
            )
        return kept

    def _repeats(self, row: AreaRow, earlier: list[AreaRow], trial: Mapping[str, object]) -> bool:
        """Whether an earlier row says the same. One that contradicts it is an error."""
        if not earlier or row.from_s >= earlier[-1].until_s:
            return False
        for other in earlier:
            if other._replace(line=row.line, whose=row.whose) == row:
                return True
        raise GazedError(
            f"{self.name}: lines {earlier[-1].line} and {row.line} both give "
            f"{_name_of(trial)} an area named {row.area.name!r}. Its rows are chosen by "
            f"{', '.join(self.chosen_by) or 'no column'}. Name each area once for a trial, in "
            "`trial` or a column that is named like a variable. For an area that moves, give "
            "`from_s` and `until_s` in order."
        )


def read_area_table(path: Path, variables: Variables) -> AreaTable:
    """Read a file. A `GazedError` names the line and the cause."""

    def assemble(header: list[str], rows: Iterable[TextRow]) -> AreaTable:
        return AreaTable(str(path), header, rows, variables)

    return read_text_sheet(path, (RECT, CIRCLE, ("polygon",)), assemble)


def area_table_of(
    header: list[str], rows: Iterable[Sequence[object]], variables: Variables
) -> AreaTable:
    """The same for the values of a data frame. Its first row counts as line 2."""
    as_text = ((line, [_cell(value) for value in row]) for line, row in enumerate(rows, 2))
    try:
        return AreaTable("The table of areas", header, as_text, variables)
    except GazedError as error:
        raise GazedError(f"The table of areas: {error}") from None


def _name_of(trial: Mapping[str, object]) -> str:
    return f"trial {trial['trial']}" if "trial" in trial else "the recording"


def _cell(value: object) -> str:
    if isinstance(value, str):
        return inert(value)
    return "" if value is None else msgspec.json.encode(value, enc_hook=str).decode()


class _Columns(NamedTuple):
    """Where in a row each column is, by its name."""

    choosing: dict[str, int]
    ours: dict[str, int]
    own: dict[str, int]


def _named_columns(header: list[str], variables: Variables) -> _Columns:
    columns = _Columns({}, {}, {})
    names = [column_name(cell) for cell in header]
    if "area" not in names:
        names = ["area" if name == "name" else name for name in names]
    others = set(names) - {"", *WHOSE, *ABOUT_AREA}
    known = list(variables()) if others and "trial" not in names else []
    loosely = {column_name(variable): variable for variable in known}
    for index, (cell, name) in enumerate(zip(header, names, strict=True)):
        if name and names.count(name) > 1:
            raise GazedError(f"there are {names.count(name)} columns named {name}. Keep one.")
        title = as_given(cell.strip())
        if name in WHOSE:
            columns.choosing[name] = index
        elif name in ABOUT_AREA:
            columns.ours[name] = index
        elif name in loosely:
            columns.choosing[title if title in known else loosely[name]] = index
        elif name:
            columns.own[title] = index
    return columns


def _area_row(
    line: int, whose: dict[str, str], ours: dict[str, str], own: dict[str, str], number: int
) -> AreaRow:
    """One row's area. `number` is its name if it has none."""

    def numbers(*names: str) -> list[float]:
        return [number_in(name, ours.get(name, ""), line) for name in names]

    fields: dict[str, object] = {"name": ours.get("area", "").strip() or str(number)}
    for shape, names in (("rect", RECT), ("circle", CIRCLE)):
        values = numbers(*names)
        empty = [name for name, value in zip(names, values, strict=True) if math.isnan(value)]
        if not empty:
            fields[shape] = values
        elif len(empty) < len(names):
            raise GazedError(f"line {line}: {empty[0]} is empty. Give {', '.join(names)}.")
    fields["anchor"] = _comparable(ours.get("anchor", "")) == 1
    fields["text"] = ours.get("text") or None
    (text_line,) = numbers("line")
    fields["line"] = None if math.isnan(text_line) else text_line
    commas = any("," in ours.get(name, "") for name in (*RECT, *CIRCLE))
    fields["keys"] = {key: _typed(cell, commas) for key, cell in own.items() if cell.strip()}
    try:
        if ours.get("polygon", "").strip().lower() not in MISSING:
            fields["polygon"] = msgspec.json.decode(ours["polygon"])
        area = msgspec.convert(fields, Area, strict=False)
    except msgspec.DecodeError as error:
        raise GazedError(f"line {line} is no area: {error}.") from error
    if fault := area.fault():
        raise GazedError(f"line {line}: the area {area.name!r} {fault}.")
    from_s, until_s = numbers("from_s", "until_s")
    row = AreaRow(line, area, _unless_empty(from_s, 0.0), _unless_empty(until_s, math.inf), whose)
    if not row.from_s <= row.until_s:
        raise GazedError(
            f"line {line}: until_s is before from_s. Both count from the trial's start."
        )
    return row


def _unless_empty(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


def _typed(cell: str, decimal_commas: bool) -> AreaValue:
    """The value of an area's own key: a number or a truth value if it reads as one."""
    value = _comparable(cell)
    other_mark = "." if decimal_commas else ","  # It may group thousands, or part a list.
    if isinstance(value, str) or other_mark in cell or _PADDED.match(cell):
        return cell
    return int(value) if _WHOLE.fullmatch(cell) else value


def _spelling(value: object) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text.strip()


def _comparable(value: object) -> AreaValue:
    """A value in the form that outlasts a spreadsheet, which rewrites 01, 1.0 and TRUE."""
    text = _spelling(value)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text
    return number if math.isfinite(number) else text
