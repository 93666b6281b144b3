"""Calibration CSV files: one row per sample, read as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.angles import Floats
from gazed.calibration.data import steadied
from gazed.errors import GazedError, suggest
from gazed.samples import MIN_CONFIDENCE, eye_labels, is_seen

MAX_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 100_000
PHASES = ("calibration", "validation", "anchor", "check")

_EYES = eye_labels(2)
_TARGET = ("target_x", "target_y")
_CONFIDENCES = ("confidence", "confidence2")
_REQUIRED = ("t", *_EYES[:2], *_TARGET)
_COLUMNS = ("t", *_EYES, *_TARGET, *_CONFIDENCES, "in_window", "phase")
_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none"})
_HEADER_WITHIN_LINES = 50
_CHUNK_ROWS = 2_000
# Two eye cameras deliver their samples slightly out of step.
_OUT_OF_ORDER_S = 0.1


@dataclass(frozen=True)
class Table:
    """The samples of one file. `eye` is NaN where lost, `target` where none was shown.

    Targets are `steadied`.
    """

    t: Floats
    eye: Floats
    """Shape (n, 2), or (n, 4) for two eyes."""
    target: Floats
    phase: NDArray[np.str_]
    """One of `PHASES`, or empty where there is no target; "calibration" if the file names none."""
    confidence: Floats
    """Shape (n, eyes); 1 where the file gives none."""
    in_window: NDArray[np.bool_] | None = None
    """The rows to use, if the file's windows have been cut already."""


def read_table(path: Path | str, min_confidence: float = MIN_CONFIDENCE) -> Table:
    """Read a calibration file, or raise `GazedError` with the line and the cause."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GazedError(f"it is over {MAX_BYTES >> 30} GiB. Keep only the calibration's rows.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _assemble(_read_columns(_lines(file)), min_confidence)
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


def write_table(
    path: Path | str, t: ArrayLike, eye: ArrayLike, target: ArrayLike, phase: ArrayLike
) -> None:
    """Write samples that are already cut to their windows, to read back bit for bit.

    `phase` is one name, or one for each sample.
    """
    numbers = np.column_stack([t, eye, target]).astype(float)
    cells = np.where(np.isfinite(numbers), numbers.astype(object), "").tolist()
    phases = np.broadcast_to(phase, len(cells)).tolist()
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["t", *_EYES[: numbers.shape[1] - 3], *_TARGET, "phase", "in_window"])
        writer.writerows([*row, name, 1] for row, name in zip(cells, phases, strict=True))


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise GazedError(
                f"line {number} has {MAX_LINE_CHARACTERS} characters or more. "
                "Write each sample on a line of its own."
            )
        yield line


def _column_name(cell: str) -> str:
    return re.sub(r"[\s.-]+", "_", cell.strip().lower())


def _find_header(file: Iterator[str]) -> tuple[list[str], str, int]:
    """Pass any title lines; return the column names, the delimiter and the header's line."""
    missing = list(_REQUIRED)
    for number, line in enumerate(islice(file, _HEADER_WITHIN_LINES), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [_column_name(cell) for cell in cells]
            missing = min(missing, [name for name in _REQUIRED if name not in names], key=len)
            if not missing:
                return names, delimiter, number
    raise GazedError(
        f"there is no column named {', '.join(missing)}. "
        f"The header must name {', '.join(_REQUIRED)}, between commas, semicolons or tabs."
    )


def _rows(
    file: Iterator[str], names: list[str], delimiter: str, header_line: int
) -> Iterator[tuple[int, list[str]]]:
    width = max(index for index, name in enumerate(names) if name) + 1
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        if not (row and row[0]) and not "".join(row).strip():
            continue
        line = header_line + reader.line_num
        if len(row) < width or (len(row) > len(names) and "".join(row[len(names) :]).strip()):
            raise GazedError(
                f"line {line} has {len(row)} cells where the header has {width}. Complete or "
                "remove it. Numbers with decimal commas need semicolons between them."
            )
        yield line, row


def _read_columns(file: Iterator[str]) -> dict[str, Floats]:
    """The known columns and "line". A phase is given as its index in `PHASES`, or as NaN."""
    names, delimiter, header_line = _find_header(file)
    for name in _COLUMNS:
        if names.count(name) > 1:
            raise GazedError(f"there are {names.count(name)} columns named {name}. Keep one.")
    for name in [name for name in names if name not in _COLUMNS]:
        if "phase" not in names and get_close_matches(name, ["phase"], cutoff=0.8):
            raise GazedError(f"the column {name!r} is almost `phase`. Correct it, or rename it.")
    places = {name: names.index(name) for name in _COLUMNS if name in names}
    parts: dict[str, list[Floats]] = {name: [] for name in chain(places, ["line"])}
    decimal_marks: dict[str, str] = {}
    rows = _rows(file, names, delimiter, header_line)
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        lines = [line for line, _ in chunk]
        parts["line"].append(np.array(lines, dtype=float))
        for name, place in places.items():
            cells = [row[place] for _, row in chunk]
            if name == "phase":
                parts[name].append(_phases(cells, lines))
            else:
                _check_decimal_mark(cells, lines, decimal_marks)
                parts[name].append(_numbers(name, cells, lines))
    if not parts["line"]:
        raise GazedError("there are no samples under the header.")
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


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
        return np.array([_number(name, *pair) for pair in zip(cells, lines, strict=True)])


def _number(name: str, cell: str, line: int) -> float:
    if cell.strip().lower() in _MISSING:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise GazedError(
            f"line {line}: {name} is {cell[:40]!r}, which is not a plain number. "
            "Write it without a unit or a thousands separator; leave a lost sample's cell empty."
        ) from None


def _phases(cells: list[str], lines: list[int]) -> Floats:
    codes = {}
    for cell in dict.fromkeys(cells):
        name = cell.strip().lower()
        if name not in PHASES and name not in _MISSING:
            raise GazedError(
                f"line {lines[cells.index(cell)]}: there is no phase {cell[:40]!r}. "
                + suggest(name, PHASES)
            )
        codes[cell] = PHASES.index(name) if name in PHASES else np.nan
    return np.array([codes[cell] for cell in cells], dtype=float)


def _assemble(columns: dict[str, Floats], min_confidence: float) -> Table:
    def refuse(rows: NDArray[np.bool_] | np.bool_, problem: str) -> None:
        if rows.any():
            raise GazedError(f"line {columns['line'][rows.argmax()]:.0f}: {problem}")

    if ("eye2_x" in columns) != ("eye2_y" in columns):
        raise GazedError("a second eye needs both of the columns eye2_x and eye2_y.")
    t = columns["t"]
    eye = np.column_stack([columns[name] for name in _EYES if name in columns])
    target = np.column_stack([columns[name] for name in _TARGET])
    shown = np.isfinite(target).all(axis=1)
    phase = columns.get("phase", np.full(len(t), np.nan))
    refuse(~np.isfinite(t), "t is missing. Every sample needs its time in seconds.")
    refuse(~shown & ~np.isnan(target).all(axis=1), "give both target_x and target_y, or neither.")
    target = steadied(t, target)
    if np.isnan(phase).all():
        phase[shown | np.isfinite(target[:, 0])] = PHASES.index("calibration")
    refuse(shown & np.isnan(phase), "the phase is empty. Fill it in on every row with a target.")
    if "in_window" in columns:
        refuse(~np.isin(columns["in_window"], (0, 1)), "in_window must be 0 or 1.")
    else:
        refuse(
            np.maximum.accumulate(t) - t > _OUT_OF_ORDER_S,
            "t goes back. Sort the rows by t, which is in seconds on one clock for the whole file.",
        )
    pairs = eye.reshape(len(t), -1, 2)
    first = columns.get("confidence", np.full(len(t), np.nan))
    stated = np.column_stack([first, columns.get("confidence2", first)])[:, : pairs.shape[1]]
    sure = np.where(np.isnan(stated), np.inf, stated)
    with np.errstate(over="ignore"):
        pairs[~is_seen(pairs[..., 0], pairs[..., 1], sure, min_confidence)] = np.nan
    return Table(
        t=t,
        eye=pairs.reshape(eye.shape),
        target=target,
        phase=np.array([*PHASES, ""])[np.nan_to_num(phase, nan=len(PHASES)).astype(int)],
        confidence=np.nan_to_num(stated, nan=1.0),
        in_window=columns["in_window"] == 1 if "in_window" in columns else None,
    )
