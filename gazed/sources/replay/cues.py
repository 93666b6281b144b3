"""A file's targets as the commands that a program would have sent."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from gazed.formats.table import PHASES, Table
from gazed.session.records import Body

MIN_FIXATION_S = 0.15
"""A target that stays for less is one position of a moving one."""

Cue: TypeAlias = tuple[float, Body]
"""A command, after the time at which it is sent."""


def fixated(phase: str, x: float, y: float, start: float, end: float) -> Cue:
    cmd = phase if phase in ("anchor", "check") else "target"
    return end, {"cmd": cmd, "x": x, "y": y, "t": start, "start": start, "end": end}


def passing(x: float, y: float, t: float) -> Cue:
    return t, {"cmd": "target", "x": x, "y": y, "t": t, "moving": True}


def scheduled(
    calibrations: Iterable[Sequence[Cue]],
    validations: Iterable[Sequence[Cue]],
    others: Iterable[Cue] = (),
) -> list[Cue]:
    """All in the order of sending. What falls within a calibration waits for its mapper."""
    fits = [_collected("calibrate", cues) for cues in calibrations if cues]
    rest = chain(*(_collected("validate", cues) for cues in validations if cues), others)
    waiting, sent = deque(sorted(rest, key=itemgetter(0))), list[Cue]()
    if fits and waiting:
        # A refit gives gaze from a calibration's start, which is to be at the first target of all.
        (began, calibrate), (t, command) = fits[0][0], waiting[0]
        fits[0][0] = min(began, command.get("t", t)), calibrate
    for cues in fits:
        while sent and waiting and waiting[0][0] <= cues[0][0]:
            sent.append(waiting.popleft())
        sent += cues
    sent += waiting
    times = accumulate((t for t, _ in sent), max)
    return [(t, command) for t, (_, command) in zip(times, sent, strict=True)]


def _collected(cmd: str, cues: Sequence[Cue]) -> list[Cue]:
    return [(cues[0][1]["t"], {"cmd": cmd}), *cues, (cues[-1][0], {"cmd": "finish"})]


def table_cues(table: Table, is_cut: bool, shift_s: float = 0.0) -> list[Cue]:
    """Each phase is one pass, also where phases alternate.

    With `is_cut` a target's rows are its window, and else the window counts from its first row.
    """
    t, target, phase = table.t + shift_s, np.nan_to_num(table.target, nan=np.inf), table.phase
    if table.in_window is not None:
        target = np.where(table.in_window[:, None], target, np.inf)
    changes = (target[1:] != target[:-1]).any(axis=1) | (phase[1:] != phase[:-1])
    firsts = np.flatnonzero(np.r_[True, changes])
    cues: dict[str, list[Cue]] = {name: [] for name in PHASES}
    for first, last in zip(firsts, np.r_[firsts[1:], len(t)] - 1, strict=True):
        start, end, (x, y) = float(t[first]), float(t[last]), target[first].tolist()
        if math.isinf(x + y):
            continue
        purpose = str(phase[first])
        collected = purpose in ("calibration", "validation")
        if collected and end - start < MIN_FIXATION_S:
            cues[purpose].append(passing(x, y, start))
        elif is_cut or not collected:
            cues[purpose].append(fixated(purpose, x, y, start, math.nextafter(end, math.inf)))
        else:
            shown = {"cmd": "target", "x": x, "y": y, "t": start}
            cues[purpose] += [(start, shown), (end, {"cmd": "hide", "t": end})]
    return scheduled([cues["calibration"]], [cues["validation"]], cues["anchor"] + cues["check"])
