"""A table of targets: a row for each interval in which one was fixated."""

from pathlib import Path

import numpy as np

from gazed.calibration.targets import ListedTarget
from gazed.formats.sheet import Columns, SheetLayout, read_sheet
from gazed.formats.table import PHASES, phase_codes
from gazed.geometry.screen import POSITION_RANGE

TARGETS = SheetLayout(("start", "end", "x", "y"), ("phase",), words={"phase": phase_codes})
_ROUNDING_S = 1e-3
"""A sum such as onset + duration may pass the next onset by this much."""


def read_targets(path: Path, longest_s: float) -> list[ListedTarget]:
    """The table's targets, in order of time. None may last over `longest_s`."""
    return read_sheet(path, TARGETS, lambda columns: _checked(columns, longest_s))


def _checked(unordered: Columns, longest_s: float) -> list[ListedTarget]:
    order = np.argsort(unordered["start"], kind="stable")
    columns = Columns({name: column[order] for name, column in unordered.items()})
    refuse = columns.refuse
    for name in TARGETS.required:
        refuse(~np.isfinite(columns[name]), f"{name} is missing. Complete the row, or remove it.")
    start, end = columns["start"], columns["end"]
    refuse(
        (end <= start) | (end - start > longest_s),
        f"end must follow start by at most {longest_s:g} s. Give both in seconds.",
    )
    x, y = columns["x"], columns["y"]
    low, high = POSITION_RANGE
    refuse(
        (np.minimum(x, y) < low) | (np.maximum(x, y) > high),
        "the target is far off the screen. Give x and y as fractions from 0 to 1, with the origin "
        "at the top left.",
    )
    phase = columns.get("phase", np.full(len(x), np.nan))
    if np.isnan(phase).all():
        phase[:] = PHASES.index("calibration")
    refuse(np.isnan(phase), "the phase is empty. Fill it in on every row.")
    overlaps = (start[1:] < end[:-1] - _ROUNDING_S) & ((np.diff(x) != 0) | (np.diff(y) != 0))
    refuse(np.r_[False, overlaps], "the target starts before the last has ended. Correct one.")
    names = [PHASES[int(code)] for code in phase]
    return list(map(ListedTarget, names, x.tolist(), y.tolist(), start.tolist(), end.tolist()))
