"""A calibration CSV as a tracker. Its targets become the commands that a program would send."""

import asyncio
import math
from collections import deque
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import replace

from gazed.errors import GazedError
from gazed.samples import PER_EYE, Sample
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.replay.pacing import Pacer, ReplaySettings
from gazed.storage.table import Table, read_table

READ_PERIOD_S = 0.002
MIN_FIXATION_S = 0.15
"""A target that stays for less is one position of a moving one."""

Cue = tuple[float, dict[str, Any]]


class Driver(BaseDriver[ReplaySettings]):
    Settings = ReplaySettings
    patience_s = 1e9  # A file may have long gaps, and starting it again would not help.

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        table = read_table(settings.file)
        steps_s = np.diff(np.unique(table.t))
        if not len(steps_s) or not 1 / 20_000 <= np.median(steps_s) <= 1:
            raise GazedError(
                f"{settings.file} must have 1 to 20000 rows a second, with t in seconds."
            )
        eyes = settings.eyes
        if PER_EYE * len(eyes) != table.eye.shape[1]:
            eyes = ("left", "right") if len(eyes) == 1 else ("both",)
        usual_s = steps_s[steps_s <= np.percentile(steps_s, 95)].mean()
        return replace(settings, rate_hz=round(float(1 / usual_s), 1), eyes=eyes)

    async def run(self, feed: Feed) -> None:
        table = await asyncio.to_thread(
            read_table, self.settings.file, self.settings.min_confidence
        )
        pacer = Pacer(float(table.t[0]), self.settings.speed)
        cues = deque(_cues(table, pacer.shift_s))
        # A faster replay takes more rows a read, so that it reads no more often.
        reads = (table.t - table.t[0]) // (READ_PERIOD_S * self.settings.speed)
        for rows in np.split(np.arange(len(reads)), np.flatnonzero(np.diff(reads)) + 1):
            await pacer.until(float(table.t[rows[-1]]))
            columns = (
                table.t[rows] + pacer.shift_s,
                table.eye[rows],
                table.confidence[rows].max(axis=1),
            )
            samples = [
                Sample(t, tuple(eye), confidence)
                for t, eye, confidence in zip(*(column.tolist() for column in columns), strict=True)
            ]
            feed.samples(samples)
            while cues and cues[0][0] <= samples[-1].t:
                t, command = cues.popleft()
                feed.command(command, t)


def _cues(table: Table, shift_s: float) -> list[Cue]:
    """When to send which command. Each phase is one pass, also where phases alternate."""
    t, target, phase = table.t + shift_s, np.nan_to_num(table.target, nan=np.inf), table.phase
    changes = (target[1:] != target[:-1]).any(axis=1) | (phase[1:] != phase[:-1])
    firsts = np.flatnonzero(np.r_[True, changes])
    cues: dict[str, list[Cue]] = {"calibration": [], "validation": [], "anchor": [], "check": []}
    for first, last in zip(firsts, np.r_[firsts[1:], len(t)] - 1, strict=True):
        start, end, (x, y) = float(t[first]), float(t[last]), target[first].tolist()
        if math.isinf(x + y):
            continue
        purpose, shown = str(phase[first]), {"cmd": "target", "x": x, "y": y, "t": start}
        interval = {"start": start, "end": math.nextafter(end, math.inf)}
        if purpose in ("anchor", "check"):
            cues[purpose].append((end, shown | interval | {"cmd": purpose}))
        elif end - start < MIN_FIXATION_S:
            cues[purpose].append((end, shown | {"moving": True}))
        elif table.in_window is not None:
            cues[purpose].append((end, shown | interval))
        else:
            cues[purpose] += [(start, shown), (end, {"cmd": "hide", "t": end})]
    for purpose, begin in (("calibration", "calibrate"), ("validation", "validate")):
        if each := cues[purpose]:
            cues[purpose] = [(each[0][0], {"cmd": begin}), *each, (each[-1][0], {"cmd": "finish"})]
    calibration = cues.pop("calibration")
    fitted = calibration[-1][0] if calibration else -math.inf
    rest = sorted(chain(*cues.values()), key=lambda cue: cue[0])
    return calibration + [(max(due, fitted), command) for due, command in rest]
