"""Samples from the readings of eye cameras that run apart, paired as they are live."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal

from gazed.formats.pupil.datum import EYE_IDS, Datum, Eyes
from gazed.formats.pupil.pupils import EyeReading
from gazed.profiles import SourceSettings
from gazed.recording.importing.source import Samples
from gazed.samples import NO_GLINTS, PER_EYE, Sample


def readings(samples: Iterable[Sample], eye_id: Literal[0, 1]) -> Iterator[EyeReading]:
    """The readings, from the samples of one eye's frames."""
    for frame, s in enumerate(samples):
        datum = Datum(eye_id, s.t, s.confidence, (s.eye[0], s.eye[1]), s.pupil[0])
        yield EyeReading(s.t, datum, frame, s.glints, math.isnan(s.confidence))


def side_by_side(eyes: Iterable[Iterable[EyeReading]]) -> Iterator[EyeReading]:
    return heapq.merge(*eyes, key=attrgetter("t"))


def paired(data: Iterable[EyeReading], settings: SourceSettings) -> Samples:
    """A sample for each reading, in order of time. Two eyes at the very same time share one."""
    eyes, ids = Eyes(settings.eyes, settings.min_confidence), [EYE_IDS[e] for e in settings.eyes]
    glints = [NO_GLINTS] * len(ids)
    for t, group in groupby(data, attrgetter("t")):
        together = list(group)
        both = len(together) == 2 and together[0].datum.id != together[1].datum.id
        for part in [together] if both else [[reading] for reading in together]:
            frames = [math.nan] * len(ids)
            for reading in part:
                sample, index = eyes.sample(reading.datum, t), ids.index(reading.datum.id)
                frames[index], glints[index] = reading.frame, reading.glints
            sample.frames = tuple(frames)
            if not sample.confidence and any(each.damaged for each in part):
                sample.confidence = math.nan
            if both:
                sample.eye_index = -1
            if settings.glints:
                for own, x in zip(glints, sample.eye[::PER_EYE], strict=True):
                    sample.glints += NO_GLINTS if math.isnan(x) else own
            yield sample
