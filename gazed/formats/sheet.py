"""Tables of numbers, read as spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import Floats

MAX_LINE_CHARACTERS = 100_000
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none"})

_HEADER_WITHIN_LINES = 50
_CHUNK_ROWS = 2_000
_FLAGS = {"true": "1", "valid": "1", "false": "0", "invalid": "0"}
_NUMBER = re.compile(r"""[\s"]*[-+−]?\d*[.,]?\d+(e[-+]?\d+)?[\s",;]*""", re.IGNORECASE)

T = TypeVar("T")
TextRow: TypeAlias = tuple[int, list[str]]
"""A row's line, and its cells."""


def column_name(cell: str) -> str:
    """A header's cell in lower case, with `_` between its words."""
    return re.sub(r"[\s.-]+", "_", cell.strip().lower())


class SheetLayout(NamedTuple):
    """The columns of one kind of table. Any others are passed over."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    words: Mapping[str, Callable[[list[str], list[int]], Floats]] = {}
    """For a column of text: what makes numbers of its cells, given their lines."""
    aliases: Mapping[str, str] = {}
    """Other names that a column goes by."""
    may_be_unnamed: bool = False
    """Its one column needs no header."""
    texts: tuple[str, ...] = ()
    """Optional columns that stay text."""
    name_of: Callable[[str], str] = column_name
    """From a header's cell to its column's name."""


class _Header(NamedTuple):
    cells: list[str]
    names: list[str]
    """The cells as `column_name` has them, after any alias."""
    delimiter: str
    line: int
    rest: Iterator[str]
    """The lines after it."""


class Columns(dict[str, Floats]):
    """By their names, and with "line". An empty cell is NaN."""

    texts: Mapping[str, list[str]] = {}
    """The columns that stay text. Only `sheet_parts` gives them."""

    def text(self, name: str) -> list[str]:
        """A column of text, whose cells are empty if the table lacks it."""
        return self.texts.get(name) or [""] * len(self["line"])

    def followed_by(self, later: "Columns") -> "Columns":
        """These rows, and then those of a later part of the same table."""
        both = Columns({name: np.append(column, later[name]) for name, column in self.items()})
        both.texts = {name: cells + later.texts[name] for name, cells in self.texts.items()}
        return both

    def rows(self, which: slice | NDArray[np.intp]) -> "Columns":
        """These rows of every column."""
        numbers = np.arange(len(self["line"]))[which].tolist()
        chosen = Columns({name: column[which] for name, column in self.items()})
        chosen.texts = {name: [cells[n] for n in numbers] for name, cells in self.texts.items()}
        return chosen

    def refuse(self, rows: NDArray[np.bool_] | np.bool_, problem: str) -> None:
        if rows.any():
            raise GazedError(f"line {self['line'][rows.argmax()]:.0f}: {problem}")


def read_sheet(path: Path, layout: SheetLayout, assemble: Callable[[Columns], T]) -> T:
    """What `assemble` makes of the columns. A `GazedError` names the file, line and cause."""
    with _explained(path), _open(path) as file:
        parts = list(_parts(_find_header(_lines(file), layout), layout))
        return assemble(_joined(parts))


def sheet_parts(path: Path, layout: SheetLayout, notes: list[str]) -> Iterator[Columns]:
    """A table of any length, some rows at a time. Errors are as for `read_sheet`.

    A last line that breaks off is left out, and `notes` is told of it.
    """
    with _explained(path), _open(path) as file:
        header = _find_header(_lines(file), layout)

        def whole_lines() -> Iterator[str]:
            for line in header.rest:
                is_last = not line.endswith(("\n", "\r"))
                if (
                    is_last
                    and line.strip()
                    and line.count(header.delimiter) < len(header.cells) - 1
                ):
                    notes.append(f"{path} breaks off in its last line, which was left out.")
                else:
                    yield line

        yield from _parts(header._replace(rest=whole_lines()), layout)


def header_cells(path: Path, name: str) -> list[str]:
    """The cells of the header, which is the first line that has a column of this name."""
    with _explained(path), _open(path) as file:
        return _find_header(_lines(file), SheetLayout((name,))).cells


def flags(name: str) -> Callable[[list[str], list[int]], Floats]:
    """For `SheetLayout.words`: a column of numbers, or of words such as "true" and "invalid"."""

    def numbers(cells: list[str], lines: list[int]) -> Floats:
        return _numbers(name, [_FLAGS.get(cell.strip().lower(), cell) for cell in cells], lines)

    return numbers


def read_text_sheet(
    path: Path,
    choices: Sequence[tuple[str, ...]],
    assemble: Callable[[list[str], Iterator[TextRow]], T],
) -> T:
    """What `assemble` makes of the header's cells and the rows, all as text.

    The header must have the names of one of `choices`. Errors are as for `read_sheet`.
    """
    with _explained(path), _open(path) as file:
        layouts = (SheetLayout(names) for names in choices)
        layout = next((each for each in layouts if has_header(path, each)), SheetLayout(choices[0]))
        header = _find_header(_lines(file), layout)
        return assemble(header.cells, _rows(header))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turn what goes wrong while reading into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise GazedError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise GazedError(
            f'{path} is not UTF-8 text. If it is a table, save it as "CSV UTF-8".'
        ) from error
    except csv.Error as error:
        raise GazedError(f"{path} is not valid CSV: {error}. Look for a stray quote.") from error
    except GazedError as error:
        raise GazedError(f"{path}: {error}") from None


def has_header(path: Path, layout: SheetLayout) -> bool:
    try:
        with _open(path) as file:
            return bool(_find_header(_lines(file), layout))
    except (OSError, UnicodeDecodeError, csv.Error, GazedError):
        return False


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise GazedError(
                f"line {number} has {MAX_LINE_CHARACTERS} characters or more. "
                "Write each sample on a line of its own."
            )
        yield line


def _find_header(file: Iterator[str], layout: SheetLayout) -> _Header:
    """The header, after any lines of a title."""
    missing = required = list(layout.required)
    # A single column needs no name, but then no title either, which might be a spoilt number.
    may_be_unnamed = layout.may_be_unnamed
    for number, line in enumerate(islice(file, _HEADER_WITHIN_LINES), 1):
        if may_be_unnamed and _NUMBER.fullmatch(line):
            delimiter = "," if line.rstrip().endswith(",") else ";"
            return _Header(required, required, delimiter, number - 1, chain([line], file))
        may_be_unnamed &= not line.strip()
        for delimiter in ";,\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [layout.aliases.get(name, name) for name in map(layout.name_of, cells)]
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return _Header(cells, names, delimiter, number, file)
    raise GazedError(
        f"there is no column named {', '.join(missing)}. "
        f"The header must name {', '.join(required)}, between commas, semicolons or tabs."
    )


def _rows(header: _Header) -> Iterator[TextRow]:
    names = header.names
    width = max(index for index, name in enumerate(names) if name) + 1
    reader = csv.reader(header.rest, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        if not (row and row[0]) and not "".join(row).strip():
            continue
        line = header.line + reader.line_num
        if len(row) < width or (len(row) > len(names) and "".join(row[len(names) :]).strip()):
            raise GazedError(
                f"line {line} has {len(row)} cells where the header has {width}. Complete or "
                "remove it. Numbers with decimal commas need semicolons between them."
            )
        yield line, row


def _parts(header: _Header, layout: SheetLayout) -> Iterator[Columns]:
    names = header.names
    known = layout.required + layout.optional
    for name in known:
        if names.count(name) > 1:
            raise GazedError(f"there are {names.count(name)} columns named {name}. Keep one.")
    for word in layout.words.keys() - names:
        if near := get_close_matches(word, set(names) - set(known), 1, cutoff=0.8):
            raise GazedError(
                f"the column {near[0]!r} is almost `{word}`. Correct it, or rename it."
            )
    places = {name: names.index(name) for name in known if name in names}
    text_places = {name: names.index(name) for name in layout.texts if name in names}
    decimal_marks: dict[str, str] = {}
    rows = _rows(header)
    chunk = list(islice(rows, _CHUNK_ROWS))
    if not chunk:
        raise GazedError("there are no rows under the header.")
    while chunk:
        lines = [line for line, _ in chunk]
        part = Columns(line=np.array(lines, dtype=float))
        for name, place in places.items():
            cells = [row[place] for _, row in chunk]
            if name in layout.words:
                part[name] = layout.words[name](cells, lines)
            else:
                _check_decimal_mark(cells, lines, decimal_marks)
                part[name] = _numbers(name, cells, lines)
        part.texts = {
            name: [row[place].strip() for _, row in chunk] for name, place in text_places.items()
        }
        yield part
        chunk = list(islice(rows, _CHUNK_ROWS))


def _joined(parts: list[Columns]) -> Columns:
    """The parts as one. They are emptied on the way, so that no row is held twice."""
    names = list(parts[0])
    return Columns({name: np.concatenate([part.pop(name) for part in parts]) for name in names})


def _check_decimal_mark(cells: list[str], lines: list[int], seen: dict[str, str]) -> None:
    """Where both marks occur, one of them may group thousands, and 1,234 has two readings."""
    text = "".join(cells)
    for mark in ".,":
        if mark not in seen and mark in text:
            index = next(index for index, cell in enumerate(cells) if mark in cell)
            seen[mark] = f"{cells[index][:40]!r} on line {lines[index]}"
    if len(seen) == 2:
        raise GazedError(
            f"numbers are written with both points ({seen['.']}) and commas ({seen[',']}). "
            "Use one decimal mark throughout, and no thousands separator."
        )


def _numbers(name: str, cells: list[str], lines: list[int]) -> Floats:
    try:
        return np.array([cell.replace(",", ".") or "nan" for cell in cells], dtype=float)
    except ValueError:
        return np.array([number_in(name, *pair) for pair in zip(cells, lines, strict=True)])


def number_in(name: str, cell: str, line: int) -> float:
    """The number in a cell of this column and line, or NaN if it is empty."""
    if cell.strip().lower() in MISSING:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise GazedError(
            f"line {line}: {name} is {cell[:40]!r}, which is not a plain number. "
            "Write it without a unit or a thousands separator; leave a lost sample's cell empty."
        ) from None
