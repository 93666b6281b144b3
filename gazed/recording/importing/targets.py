"""A table of targets: a row for each interval in which one was fixated."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from gazed.calibration.data import ENOUGH_FIXATIONS
from gazed.formats.kinds import TARGETS, require_kind
from gazed.formats.sheet import Columns, read_sheet
from gazed.formats.table import PHASES
from gazed.geometry.screen import POSITION_RANGE
from gazed.protocol.commands import MAX_INTERVAL_S
from gazed.sources.replay.cues import Cue, fixated, scheduled

PAUSE_S = 30.0
LEAST_VALIDATION = 3
"""Fewer validation targets in a row were only held out of the calibration around them."""


def read_targets(path: Path | None) -> list[Cue]:
    if path is None:
        return []
    require_kind(path, "targets")
    rows = read_sheet(path, TARGETS, _checked)
    cues = {phase: [cue for name, cue in rows if name == phase] for phase in PHASES}
    calibrations = _calibrations(cues["calibration"], cues["validation"])
    later_starts = [each[0][1]["start"] for each in calibrations[1:]]
    validations: list[list[Cue]] = []
    before = -np.inf
    for end, command in cues["validation"]:
        if command["start"] - before > PAUSE_S or any(before <= t < end for t in later_starts):
            validations.append([])
        validations[-1].append((end, command))
        before = end
    return scheduled(calibrations, validations, cues["anchor"] + cues["check"])


def _checked(columns: Columns) -> list[tuple[str, Cue]]:
    """Each target after its phase, in order of time."""
    order = np.argsort(columns["start"], kind="stable")
    columns = Columns({name: column[order] for name, column in columns.items()})
    refuse, (start, end, x, y) = columns.refuse, (columns[name] for name in TARGETS.required)
    for name in TARGETS.required:
        refuse(~np.isfinite(columns[name]), f"{name} is missing. Complete the row, or remove it.")
    refuse(
        (end <= start) | (end - start > MAX_INTERVAL_S),
        f"end must follow start by at most {MAX_INTERVAL_S:g} s. Give both in seconds.",
    )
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
    # A sum such as onset + duration may pass the next onset by a rounding error.
    overlaps = (start[1:] < end[:-1] - 1e-3) & ((np.diff(x) != 0) | (np.diff(y) != 0))
    refuse(np.r_[False, overlaps], "the target starts before the last has ended. Correct one.")
    names = [PHASES[int(code)] for code in phase]
    numbers = np.column_stack([x, y, start, end]).tolist()
    return [(name, fixated(name, *row)) for name, row in zip(names, numbers, strict=True)]


def _calibrations(targets: list[Cue], validation: list[Cue]) -> list[list[Cue]]:
    """A pause or a validation parts two calibrations, if each has targets enough."""
    breaks = [
        index
        for index, ((ended, _), (end, command)) in enumerate(pairwise(targets), 1)
        if command["start"] - ended > PAUSE_S
        or sum(ended < t < end for t, _ in validation) >= LEAST_VALIDATION
    ]
    found: list[list[Cue]] = []
    for first, last in pairwise([0, *breaks, len(targets)]):
        if not found or min(len(found[-1]), last - first) >= ENOUGH_FIXATIONS:
            found.append([])
        found[-1] += targets[first:last]
    return found
