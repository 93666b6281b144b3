"""The pupil in every frame, on all cores.

This process decodes, and hands runs of frames to children. Each run has a detector of its own,
which first sees a few frames of the run before. So the result does not depend on the machine.
"""

import math
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from itertools import islice
from typing import TypeAlias

import cv2

from gazed.errors import GazedError
from gazed.processes import pool
from gazed.samples import Sample
from gazed.sources.camera.eye_process import measure
from gazed.sources.camera.webcam import Settings
from gazed.vision.pupil import PupilDetector
from gazed.vision.pupil_image import Array

RUN_BYTES = 12 << 20
RUN_FRAMES = (32, 512)
LEAD_FRAMES = 4
CHILDREN = min(os.cpu_count() or 1, 4)
"""One decoder keeps no more of them busy."""

Timed: TypeAlias = tuple[float, Array | None]


@contextmanager
def detectors() -> Iterator[Executor]:
    children = pool("detector", CHILDREN)
    try:
        yield children
    except BrokenExecutor as error:
        raise GazedError("A detector's process was ended. Is the memory full?") from error
    finally:
        children.shutdown(cancel_futures=True)


def detected(
    frames: Iterator[Timed], size_px: tuple[int, int], settings: Settings, children: Executor
) -> Iterator[Sample]:
    """A sample for each frame. That of a damaged one is lost."""
    length = min(max(RUN_BYTES // math.prod(size_px), RUN_FRAMES[0]), RUN_FRAMES[1])
    pending: deque[Future[list[Sample]]] = deque()
    lead: list[Timed] = []
    while run := list(islice(frames, length)):
        pending.append(children.submit(_detect, lead, run, settings))
        lead = run[-LEAD_FRAMES:]
        while pending and (len(pending) > 2 * CHILDREN or pending[0].done()):
            yield from pending.popleft().result()
    while pending:
        yield from pending.popleft().result()


def _detect(lead: list[Timed], run: list[Timed], settings: Settings) -> list[Sample]:
    cv2.setNumThreads(1)
    detect = PupilDetector()
    samples = [
        Sample(t, (math.nan, math.nan), 0.0, (math.nan,))
        if image is None
        else measure(t, image, detect, settings)[0]
        for t, image in lead + run
    ]
    return samples[len(lead) :]
