"""The pupil in every frame, on all cores.

This process decodes, and hands runs of frames to children. Each run has a detector of its own,
which first sees a few frames of the run before. So the result does not depend on the machine.
"""

import math
import os
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

import cv2

from gazed.errors import GazedError
from gazed.formats.video.film import TimedFrame
from gazed.runtime.processes import pool
from gazed.samples import Sample
from gazed.sources.camera.eye_process import measure
from gazed.sources.camera.webcam import WebcamSettings
from gazed.vision.pupil import PupilDetector

RUN_BYTES = 12 << 20
RUN_FRAMES = (32, 512)
LEAD_FRAMES = 4
CHILDREN = min(os.cpu_count() or 1, 4)
"""One decoder keeps no more of them busy."""


class Detectors(NamedTuple):
    children: Executor
    folder: Path
    """Runs go to the children as files, at a third of what a pipe costs."""

    def samples(
        self, frames: Iterator[TimedFrame], size_px: tuple[int, int], settings: WebcamSettings
    ) -> Iterator[Sample]:
        """One for each frame. That of a damaged frame is lost."""
        length = min(max(RUN_BYTES // math.prod(size_px), RUN_FRAMES[0]), RUN_FRAMES[1])
        pending: deque[Future[list[Sample]]] = deque()
        lead: list[TimedFrame] = []
        while run := list(islice(frames, length)):
            with NamedTemporaryFile(dir=self.folder, delete=False) as file:
                pickle.dump((lead, run), file, pickle.HIGHEST_PROTOCOL)
            pending.append(self.children.submit(_detect, Path(file.name), settings))
            lead = run[-LEAD_FRAMES:]
            while pending and (len(pending) > 2 * CHILDREN or pending[0].done()):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


@contextmanager
def detectors() -> Iterator[Detectors]:
    with TemporaryDirectory(prefix="gazed-") as folder:
        children = pool("detector", CHILDREN)
        try:
            yield Detectors(children, Path(folder))
        except BrokenExecutor as error:
            raise GazedError("A detector's process was ended. Is the memory full?") from error
        finally:
            children.shutdown(cancel_futures=True)


def _detect(path: Path, settings: WebcamSettings) -> list[Sample]:
    with path.open("rb") as file:
        lead, run = pickle.load(file)
    path.unlink()
    cv2.setNumThreads(1)
    detect = PupilDetector()
    samples = [
        Sample(t, (math.nan, math.nan), math.nan, (math.nan,))
        if image is None
        else measure(t, image, detect, settings)[0]
        for t, image in lead + run
    ]
    return samples[len(lead) :]
