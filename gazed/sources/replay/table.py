"""A calibration CSV as a tracker. Its targets become the commands that a program would send."""

import asyncio
from collections import deque
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.errors import GazedError
from gazed.formats.kinds import require_kind
from gazed.formats.rate import usual_rate_hz
from gazed.formats.table import Table, read_table
from gazed.samples import Sample
from gazed.sources.driver import Feed, S
from gazed.sources.replay.cues import table_cues
from gazed.sources.replay.pacing import Pacer, ReplayDriver, ReplaySettings

READ_PERIOD_S = 0.002


class TableReplay(ReplayDriver[ReplaySettings]):
    Settings = ReplaySettings

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        require_kind(settings.file, "calibration")
        return suited_to(read_table(settings.file), settings, settings.file)

    async def run(self, feed: Feed) -> None:
        table = await asyncio.to_thread(
            read_table, self.settings.file, self.settings.min_confidence
        )
        pacer = Pacer(float(table.t[0]), self.settings.speed)
        cues = deque(table_cues(table, table.in_window is not None, pacer.shift_s))
        # A faster replay takes more rows a read, so that it reads no more often.
        reads = (table.t - table.t[0]) // (READ_PERIOD_S * self.settings.speed)
        for rows in np.split(np.arange(len(reads)), np.flatnonzero(np.diff(reads)) + 1):
            await pacer.until(float(table.t[rows[-1]]))
            feed.samples(samples := table_samples(table, rows, pacer.shift_s))
            while cues and cues[0][0] <= samples[-1].t:
                t, command = cues.popleft()
                self.playback.command(command, t)
        for t, command in cues:
            self.playback.command(command, t)


def suited_to(table: Table, settings: S, path: Path) -> S:
    """These settings with the table's rate, eyes and reflections."""
    if table.poses is not None:
        raise GazedError(f"{path} was made with tags, and so needs its scene. Use the recording.")
    eyes, glints = settings.eyes, table.glints is not None
    if len(eyes) != table.rows.eyes:
        eyes = ("left", "right") if len(eyes) == 1 else ("both",)
    return replace(settings, rate_hz=usual_rate_hz(table.t, path), eyes=eyes, glints=glints)


def table_samples(table: Table, rows: NDArray[np.intp], shift_s: float = 0.0) -> list[Sample]:
    times, confidences = table.t[rows] + shift_s, table.confidence[rows].max(axis=1)
    eyes = map(tuple, table.eye[rows].tolist())
    samples = list(map(Sample, times.tolist(), eyes, confidences.tolist()))
    if table.glints is not None:
        for sample, glints in zip(samples, table.glints[rows].tolist(), strict=True):
            sample.glints = tuple(glints)
    return samples
