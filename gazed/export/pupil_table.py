"""The table of `gazed detect`: the pupil and the reflections in each frame."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from gazed.export.annotated_video import annotated_video
from gazed.formats.video.footage import Footage, Frame
from gazed.runtime.files import creating
from gazed.samples import glint_labels, packed_glints
from gazed.vision.pupil import Pupil, PupilDetector

_NO_PUPIL = (math.nan,) * len(Pupil._fields)


@dataclass
class FrameCounts:
    frames: int = 0
    with_pupil: int = 0
    damaged: list[int] = field(default_factory=list)
    """The numbers of those frames."""


def write_pupils(footage: Footage, tracking: bool, table: Path, video: Path | None) -> FrameCounts:
    """Write a row for each frame, and any video. With `tracking`, each frame follows the last."""
    counts = FrameCounts()
    with ExitStack() as stack:
        file = stack.enter_context(creating(table))
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        rows = csv.writer(stack.enter_context(text), lineterminator="\n")
        label = "t" if footage.is_video else "file"
        rows.writerow(["frame", label, *Pupil._fields, "damaged", *glint_labels(1)])
        draw = stack.enter_context(annotated_video(video, footage)) if video else None
        for frame, pupil, glints in _detections(footage.frames, tracking):
            cells, spots = _cells(pupil or _NO_PUPIL), _cells(packed_glints(glints))
            rows.writerow([counts.frames, frame.label, *cells, int(frame.gray is None), *spots])
            if draw:
                draw(frame.gray, pupil, glints)
            if frame.gray is None:
                counts.damaged.append(counts.frames)
            if pupil:
                counts.with_pupil += 1
            counts.frames += 1
    return counts


def _cells(values: Iterable[float]) -> list[str]:
    return ["" if math.isnan(value) else f"{value:.3f}" for value in values]


def _detections(
    frames: Iterable[Frame], tracking: bool
) -> Iterator[tuple[Frame, Pupil | None, list[complex]]]:
    detect = PupilDetector()
    for frame in frames:
        if not tracking:
            detect = PupilDetector()
        if frame.gray is None:
            yield frame, None, []
        else:
            yield frame, detect(frame.gray), detect.glints(frame.gray)
