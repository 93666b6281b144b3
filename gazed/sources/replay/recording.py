"""An XDF recording as a tracker: the same samples, in the same reads, through the same mappers."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator

import msgspec
import numpy as np

from gazed.errors import GazedError
from gazed.profiles import SourceSettings
from gazed.samples import STRAIGHT_AFTER_S, Sample
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.replay.pacing import Pacer, ReplaySettings
from gazed.storage.recording import Message, Recording
from gazed.storage.schema import LOST

BLOCK_ROWS = 256
"""Few enough to decode between two reads."""
OVERDUE_S = 2.0
SHORTEST_SILENCE_S = 0.1
_NOT_TAKEN = ("device", "driver", "delay_ms")
"""The recorded times have the delay taken off already."""


class RecordingSettings(ReplaySettings, kw_only=True, frozen=True):
    name: str | None = None
    """The daemon's `[lsl] name`, where the file has the streams of several."""


class Driver(BaseDriver[RecordingSettings]):
    Settings = RecordingSettings
    patience_s = math.inf  # A gap in the recording is replayed as a gap.

    @classmethod
    def complete(cls, settings: RecordingSettings) -> RecordingSettings:
        device = Recording(settings.file, settings.name).device
        try:
            recorded = msgspec.convert(device, SourceSettings)
        except msgspec.ValidationError as error:
            raise GazedError(f"The header of {settings.file} is damaged: {error}.") from error
        keys = {key: getattr(recorded, key) for key in device if key not in _NOT_TAKEN}
        return msgspec.structs.replace(settings, **keys)

    def __init__(self, settings: RecordingSettings) -> None:
        super().__init__(settings)
        self._recording = Recording(settings.file, settings.name)
        self.screen = self._recording.screen
        self._announcements = self._recording.about("calibration.mapper")
        self._markers = self._recording.about("marker")
        self._silences = _silences(self._recording)

    async def run(self, feed: Feed) -> None:
        announcements, markers = deque(self._announcements), deque(self._markers)
        pacer, seq, last_t = None, -1, -math.inf
        active: Message | None = None
        for read in self._reads():
            first, previous = read[0], active
            pacer = pacer or Pacer(first.t, self.settings.speed)
            await pacer.until(read[-1].t)
            if first.seq < seq:
                active = None  # The daemon was restarted, which forgets the calibration.
            while announcements and _is_due(announcements[0], first):
                active = announcements.popleft()
            # Where the live daemon fell silent it reset its event detector, as `restore` does.
            silent = bisect_right(self._silences, last_t) < bisect_left(self._silences, first.t)
            if active is not previous or first.seq != seq or silent:
                feed.restore(active or _no_mapper(first), first.seq)
            while markers and markers[0]["t"] <= read[-1].t:
                marker = markers.popleft()
                feed.command({"cmd": "mark", "text": marker["text"]}, marker["t"] + pacer.shift_s)
            seq, last_t = read[-1].seq + 1, read[-1].t
            for sample in read:
                sample.t += pacer.shift_s
            feed.samples(read)

    def _reads(self) -> Iterator[list[Sample]]:
        recording, read = self._recording, list[Sample]()
        for block in recording.stream("raw", BLOCK_ROWS):
            eyes, *pupils = (
                map(tuple, recording.eye(block).tolist()),
                *(block[label].tolist() for label in recording.pupil_labels),
            )
            whole = (block[key].astype(int).tolist() for key in ("only", "epoch", "seq", "first"))
            columns = (block["t"].tolist(), eyes, block["confidence"].tolist(), *whole, *pupils)
            for t, eye, confidence, only, epoch, seq, first, *pupil in zip(*columns, strict=True):
                if read and (first or seq != read[-1].seq + 1):
                    yield read
                    read = []
                read.append(Sample(t, eye, confidence, tuple(pupil), only, epoch, seq))
        if read:
            yield read


def _silences(recording: Recording) -> list[float]:
    """The times of `lost` gaze that stood for a silence, and not for a sample."""
    found: list[float] = []
    for block in recording.stream("fast"):
        pause = np.diff(block["t"], append=math.inf) > SHORTEST_SILENCE_S
        pause |= np.diff(block["t"], prepend=-math.inf) < 2 * STRAIGHT_AFTER_S
        found += block["t"][pause & (block["state"] == LOST)].tolist()
    return found


def _is_due(announcement: Message, sample: Sample) -> bool:
    """By its sample's number. Time decides where that is not in the file, or starts again."""
    age_s = sample.t - announcement["t"]
    if announcement["seq"] == sample.seq:
        return bool(age_s > -OVERDUE_S)
    return bool(age_s > (0 if announcement["seq"] < sample.seq else OVERDUE_S))


def _no_mapper(sample: Sample) -> Message:
    nothing = dict.fromkeys(("mapper", "kind", "definition"))
    return nothing | {"t": sample.t, "why": "replay", "seq": sample.seq, "epoch": sample.epoch}
