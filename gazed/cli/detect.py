"""`gazed detect`: the pupil and reflections in each frame of a video or folder, as CSV."""

import csv
import io
import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from gazed.errors import GazedError
from gazed.export.annotated_video import annotated_video
from gazed.formats.kinds import require_kind
from gazed.formats.video.footage import Footage, Frame, open_footage
from gazed.runtime.files import check_free, creating
from gazed.samples import glint_labels, packed_glints
from gazed.vision.pupil import Pupil, PupilDetector

_NAMED_FRAMES = 10
_NO_PUPIL = (math.nan,) * len(Pupil._fields)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("footage", type=Path, metavar="VIDEO_OR_FOLDER", help="of one eye, with a dark pupil")
    add("--csv", type=Path, metavar="FILE", help="default: NAME-pupil.csv in the current folder")
    add("--video", type=Path, metavar="FILE", help="also write an AVI or MP4 with the ellipses")
    add("--consecutive", action="store_true", help="a folder's images are frames of one video")
    add("--force", action="store_true", help="replace files that exist")


def run(arguments: Namespace) -> int:
    require_kind(arguments.footage, "video", "frames")
    table = arguments.csv or Path(f"{arguments.footage.resolve().stem}-pupil.csv")
    outputs = [path for path in (table, arguments.video) if path]
    if len({path.resolve() for path in (*outputs, arguments.footage)}) <= len(outputs):
        raise GazedError("The input and each file to write need names of their own.")
    for path in outputs:
        check_free(path, arguments.force)
    footage = open_footage(arguments.footage)

    frames, found, damaged = 0, 0, []
    with ExitStack() as stack:
        file = stack.enter_context(creating(table))
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        rows = csv.writer(stack.enter_context(text), lineterminator="\n")
        label = "t" if footage.is_video else "file"
        rows.writerow(["frame", label, *Pupil._fields, "damaged", *glint_labels(1)])
        draw = arguments.video and stack.enter_context(annotated_video(arguments.video, footage))
        for frame, pupil, glints in _detections(footage, footage.is_video or arguments.consecutive):
            cells, spots = _cells(pupil or _NO_PUPIL), _cells(packed_glints(glints))
            rows.writerow([frames, frame.label, *cells, int(frame.gray is None), *spots])
            if frame.gray is None:
                damaged.append(frames)
            if draw:
                draw(frame.gray, pupil, glints)
            frames, found = frames + 1, found + bool(pupil)

    if damaged:
        named = ", ".join(map(str, damaged[:_NAMED_FRAMES]))
        print(
            f"gazed: damage has cost {len(damaged)} of the frames of {arguments.footage}, starting "
            f"with frame {named}. The column `damaged` marks them.",
            file=sys.stderr,
        )
    if frames < footage.length:
        print(
            f"gazed: {arguments.footage} claims {footage.length} frames, but only {frames} could "
            "be read. It may have been cut short, or have lost frames on the way.",
            file=sys.stderr,
        )
    print(f"Found a pupil in {found} of {frames} frames. Wrote {' and '.join(map(str, outputs))}")
    return 0


def _cells(values: Iterable[float]) -> list[str]:
    return ["" if math.isnan(value) else f"{value:.3f}" for value in values]


def _detections(
    footage: Footage, tracking: bool
) -> Iterator[tuple[Frame, Pupil | None, list[complex]]]:
    detect = PupilDetector()
    for frame in tqdm(footage.frames, total=footage.length or None, unit="frame", disable=None):
        if not tracking:
            detect = PupilDetector()
        if frame.gray is None:
            yield frame, None, []
        else:
            yield frame, detect(frame.gray), detect.glints(frame.gray)
