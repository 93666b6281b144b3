"""`gazed detect`: the pupil and reflections in each frame of a video or folder, as CSV."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from gazed.errors import GazedError
from gazed.export.pupil_table import write_pupils
from gazed.formats.kinds import require_kind
from gazed.formats.video.footage import open_footage
from gazed.runtime.files import check_free

_NAMED_FRAMES = 10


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
    shown = tqdm(footage.frames, total=footage.length or None, unit="frame", disable=None)
    tracking = footage.is_video or arguments.consecutive
    counts = write_pupils(footage._replace(frames=iter(shown)), tracking, table, arguments.video)
    frames, damaged = counts.frames, counts.damaged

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
    if footage.is_video and not footage.is_timed:
        print(
            f"gazed: The frames of {arguments.footage} have no times, so the column `t` is empty. "
            "Divide `frame` by the camera's rate.",
            file=sys.stderr,
        )
    written = " and ".join(map(str, outputs))
    print(f"Found a pupil in {counts.with_pupil} of {frames} frames. Wrote {written}")
    return 0
