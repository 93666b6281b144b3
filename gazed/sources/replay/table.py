"""A calibration CSV as a tracker. Its targets become the commands that a program would send."""

import asyncio
from collections import deque
from itertools import pairwise

import numpy as np

from gazed.formats.calibration_file import CalibrationFile
from gazed.formats.kinds import require_kind
from gazed.sources.driver import Feed
from gazed.sources.replay.cues import cues_of
from gazed.sources.replay.pacing import Pacer, ReplayDriver, ReplaySettings

READ_PERIOD_S = 0.002


class TableReplay(ReplayDriver[ReplaySettings]):
    Settings = ReplaySettings

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        require_kind(settings.file, "calibration")
        # The window is not known yet. This one holds in any file, and does not change the samples.
        return CalibrationFile(settings.file, window_ms=(0, 20)).as_tracker(settings)

    async def run(self, feed: Feed) -> None:
        settings = self.settings
        file = await asyncio.to_thread(
            CalibrationFile, settings.file, settings.min_confidence, self.playback.window_ms
        )
        t = file.rows.t
        pacer = Pacer(float(t[0]), settings.speed)
        cues = deque(cues_of(file.phases, pacer.shift_s))
        # A faster replay takes more rows a read, so that it reads no more often.
        reads = (t - t[0]) // (READ_PERIOD_S * settings.speed)
        for first, last in pairwise([0, *(np.flatnonzero(np.diff(reads)) + 1), len(t)]):
            await pacer.until(float(t[last - 1]))
            samples = file.samples(slice(first, last), pacer.shift_s)
            feed.samples(samples)
            while cues and cues[0].t <= samples[-1].t:
                cue = cues.popleft()
                self.playback.command(cue.command, cue.t)
        for cue in cues:
            self.playback.command(cue.command, cue.t)
