"""Calibration CSV files: one row per sample, read as spreadsheets save them."""

import csv
import io
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.calibration.showings import steadied
from gazed.errors import GazedError, suggest
from gazed.formats.sheet import MISSING, Columns, SheetLayout, read_sheet
from gazed.geometry.angles import Floats
from gazed.geometry.pose import POSE_CHANNELS
from gazed.mapping.rows import Rows
from gazed.runtime.files import creating
from gazed.samples import MIN_CONFIDENCE, PUPIL_CHANNELS, eye_labels, glint_labels, is_seen

MAX_BYTES = 1 << 30
PHASES = ("calibration", "validation", "anchor", "check")

_EYES = eye_labels(2)
_TARGET = ("target_x", "target_y")
_CONFIDENCES = ("confidence", "confidence2")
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
    poses: Floats | None = None
    """For a head that moved."""
    glints: Floats | None = None
    pupil: Floats | None = None

    @property
    def rows(self) -> Rows:
        epoch = np.zeros(len(self.t))
        return Rows(self.t, self.eye, self.target, epoch, self.pupil, self.glints, self.poses)


def read_table(path: Path | str, min_confidence: float = MIN_CONFIDENCE) -> Table:
    """Read a calibration file, or raise `GazedError` with the line and the cause."""
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise GazedError(f"{path} is over {MAX_BYTES >> 30} GiB. Keep only the calibration's rows.")
    return read_sheet(path, SAMPLES, lambda columns: _assemble(columns, min_confidence))


def write_table(path: Path | str, rows: Rows, phase: ArrayLike) -> None:
    """Write samples that are already cut to their windows, to read back bit for bit.

    `phase` is one name, or one for each sample.
    """
    channels = (
        (("t",), rows.t),
        (eye_labels(rows.eyes), rows.eye),
        (PUPIL_CHANNELS[: rows.eyes], rows.pupil),
        (glint_labels(rows.eyes), rows.glints),
        (_TARGET, rows.target),
        (POSE_CHANNELS, rows.poses),
    )
    given = {names: values for names, values in channels if values is not None}
    numbers = np.column_stack(list(given.values()))
    cells = np.where(np.isfinite(numbers), numbers.astype(object), "").tolist()
    phases = np.broadcast_to(phase, len(cells)).tolist()
    with creating(Path(path)) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow([*chain.from_iterable(given), "phase", "in_window"])
        writer.writerows([*row, name, 1] for row, name in zip(cells, phases, strict=True))


def phase_codes(cells: list[str], lines: list[int]) -> Floats:
    """Each phase's index in `PHASES`, or NaN."""
    codes = {}
    for cell in dict.fromkeys(cells):
        name = cell.strip().lower()
        if name not in PHASES and name not in MISSING:
            raise GazedError(
                f"line {lines[cells.index(cell)]}: there is no phase {cell[:40]!r}. "
                + suggest(name, PHASES)
            )
        codes[cell] = PHASES.index(name) if name in PHASES else np.nan
    return np.array([codes[cell] for cell in cells], dtype=float)


SAMPLES = SheetLayout(
    ("t", *_EYES[:2], *_TARGET),
    (
        *_EYES[2:],
        *PUPIL_CHANNELS,
        *glint_labels(2),
        *POSE_CHANNELS,
        *_CONFIDENCES,
        "in_window",
        "phase",
    ),
    words={"phase": phase_codes},
)


def _glints(columns: Columns, eyes: int) -> Floats | None:
    """A column for each of a sample's places, if the file fills any."""
    labels = glint_labels(eyes)
    for x, y in zip(labels[::2], labels[1::2], strict=True):
        if (x in columns) != (y in columns):
            raise GazedError(f"a reflection needs both of the columns {x} and {y}.")
    return _optional(columns, labels)


def _optional(columns: Columns, labels: tuple[str, ...]) -> Floats | None:
    """These columns, with NaN for those that the file lacks. None if it lacks them all."""
    if columns.keys().isdisjoint(labels):
        return None
    unused = np.full(len(columns["t"]), np.nan)
    return np.column_stack([columns.get(label, unused) for label in labels])


def _assemble(columns: Columns, min_confidence: float) -> Table:
    refuse = columns.refuse
    if ("eye2_x" in columns) != ("eye2_y" in columns):
        raise GazedError("a second eye needs both of the columns eye2_x and eye2_y.")
    poses = [columns[name] for name in POSE_CHANNELS if name in columns]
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
        poses=np.column_stack(poses) if len(poses) == len(POSE_CHANNELS) else None,
        glints=_glints(columns, pairs.shape[1]),
        pupil=_optional(columns, PUPIL_CHANNELS[: pairs.shape[1]]),
    )
