"""A Pupil recording's `pupil.pldata`, or Player's `offline_pupil.pldata`, as a tracker."""

import asyncio
from itertools import chain, islice

from msgspec.structs import replace

from gazed.formats.pupil.datum import EYE_IDS, Eyes
from gazed.formats.pupil.pupils import PupilData
from gazed.sources.driver import Feed
from gazed.sources.replay.pacing import Pacer, ReplayDriver, ReplaySettings


class PupilReplay(ReplayDriver[ReplaySettings]):
    Settings = ReplaySettings

    @classmethod
    def complete(cls, settings: ReplaySettings) -> ReplaySettings:
        eyes = tuple(EYE_IDS) if settings.eyes == ("both",) else settings.eyes
        rate_hz = PupilData(settings.file, eyes).rate_hz()
        return replace(settings, eyes=eyes, unit="normalized", pupil_unit="pixels", rate_hz=rate_hz)

    async def run(self, feed: Feed) -> None:
        settings, data = self.settings, PupilData(self.settings.file, self.settings.eyes)
        timeline = data.timeline(settings.rate_hz)
        # Player's file is read through before its first datum comes.
        first = await asyncio.to_thread(list, islice(timeline, 1))
        eyes, pacer = Eyes(settings.eyes, settings.min_confidence), Pacer(0.0, settings.speed)
        for datum, origin in chain(first, timeline):
            self._count(data)
            await pacer.until(t := datum.timestamp - origin)
            feed.samples([eyes.sample(datum, t + pacer.shift_s)])
        self._count(data)

    def _count(self, data: PupilData) -> None:
        for cause, count in (("damaged", len(data.file.damage)), ("clock_resets", data.resets)):
            if count:
                self.losses[cause] = count
