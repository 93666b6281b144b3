"""How a recording's gaze fared over time: what was lost, and how far it strayed from targets."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gazed.analysis.cutter import Cutter
from gazed.analysis.timeline import INFERRED, windows
from gazed.formats.recording import NO_GAZE, Block, Recording
from gazed.formats.schema import STATES
from gazed.geometry.angles import Floats, error_deg, to_deg
from gazed.signal.spacing import GAP_PERIODS, usual_period_s

KINDS = (*STATES, "no samples")


@dataclass(frozen=True)
class Offset:
    """The median gaze during one window, against its target."""

    t: float
    purpose: str
    x_deg: float
    y_deg: float
    error_deg: float


@dataclass(frozen=True)
class Quality:
    start: float
    duration_s: float
    seconds: Floats
    """Shape (n, len(KINDS)): how each second of the recording was spent."""
    gaps: int
    offsets: list[Offset]


def measure(recording: Recording, blocks: Iterable[Block]) -> Quality:
    known = [
        w
        for w in windows(recording)
        if w.purpose not in ("calibration", INFERRED) and w.fate is None
    ]
    cutter = Cutter([(window.look.start, window.look.end) for window in known])
    offsets, gaps = [], 0
    period_s = 1 / recording.device["rate_hz"]
    start = last = np.nan
    spent = np.zeros((0, len(KINDS)))

    def note(cuts: Iterable[tuple[int, Floats]]) -> None:
        for number, rows in cuts:
            if len(seen := rows[np.isfinite(rows[:, 1]), 1:]):
                (look, purpose, _), gaze = known[number], np.median(seen, axis=0)
                target, screen = (look.x, look.y), recording.screen_as_seen((look.start, look.end))
                x, y = to_deg(screen, gaze) - to_deg(screen, target)
                error = float(error_deg(screen, gaze, target))
                offsets.append(Offset(look.start, purpose, x, y, error))

    for block in blocks:
        rows = np.column_stack([block[label] for label in ("t", "x", "y", "state")])
        if np.isnan(start):
            start = last = block["t"][0]
        if not len(rows := rows[rows[:, 3] != NO_GAZE]):
            continue
        note(cutter.add(rows[:, :3]))
        steps_s, last = np.diff(rows[:, 0], prepend=last), rows[-1, 0]
        period_s = usual_period_s(steps_s, period_s)
        silent = steps_s > GAP_PERIODS * period_s
        gaps += int(silent.sum())
        second = (rows[:, 0] - start).clip(0).astype(int)
        if second.max() >= len(spent):
            spent = np.pad(spent, ((0, 2 * second.max() + 1 - len(spent)), (0, 0)))
        np.add.at(spent, (second, rows[:, 3].astype(int)), np.where(silent, period_s, steps_s))
    note(cutter.finish())

    duration_s = float(last - start)
    seconds = np.zeros((int(duration_s) + 1, len(KINDS)))
    seconds[: len(spent)] = spent[: len(seconds)]
    # A sample's interval may straddle two seconds, so a whole second can be a period short.
    missing_s = np.minimum(duration_s - np.arange(len(seconds)), 1) - seconds.sum(axis=1)
    seconds[:, -1] = missing_s * (missing_s > (GAP_PERIODS - 1) * period_s)
    return Quality(float(start), duration_s, seconds, gaps, sorted(offsets, key=lambda o: o.t))
