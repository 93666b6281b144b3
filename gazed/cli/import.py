"""`gazed import`: an eye video, a Pupil recording or another tracker's data as a recording."""

import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from operator import itemgetter
from pathlib import Path

import msgspec
from tqdm import tqdm

from gazed.cli.describe import describe_result, describe_validation
from gazed.cli.offline import Setup, as_config, find_setup, read_screen
from gazed.config import load_config
from gazed.errors import GazedError
from gazed.formats.kinds import require_kind
from gazed.profiles import read_toml
from gazed.protocol.results import Result, Validation
from gazed.recording.importing.run import Outcome, write_recording
from gazed.recording.importing.source import Source, required
from gazed.recording.importing.table import open_table
from gazed.recording.importing.targets import read_targets
from gazed.runtime.files import check_free


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        help="a video or folder of frames (for two eyes: the right, then the left), a Pupil "
        "folder or pupil_positions.csv, an XDF file, or a calibration CSV",
    )
    add("--output", type=Path, metavar="XDF", help="default: NAME-gazed.xdf in the current folder")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--config", type=Path, metavar="TOML", help="the screen and tracker, as for the daemon")
    either("--screen", type=Path, metavar="JSON", help="the screen alone, as for `gazed fit`")
    add("--targets", type=Path, metavar="CSV", help="start, end, x, y, and optionally phase")
    add(
        "--timestamps",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the time of each frame, in seconds; give it again for a second eye's own",
    )
    add(
        "--pupils",
        choices=("recorded", "offline", "detect"),
        help="of a Pupil folder: Capture's (default), Player's, or gazed's from the eye videos",
    )
    add("--force", action="store_true", help="replace the output if it exists")
    parser.set_defaults(device=None, window_ms=None)


def run(arguments: Namespace) -> int:
    output = arguments.output or Path(f"{arguments.data[0].resolve().stem}-gazed.xdf")
    inputs = (*arguments.data, *arguments.timestamps, arguments.targets, arguments.config)
    if output.resolve() in [path.resolve() for path in inputs if path]:
        raise GazedError("The input and the recording need names of their own.")
    if output.suffix.lower() != ".xdf":
        raise GazedError(f"End {output} in .xdf. `gazed export` then makes tables of it.")
    check_free(output, arguments.force)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no draft is left behind
    source = _open(arguments)
    with tqdm(total=source.expected, unit=" samples", unit_scale=True, disable=None) as bar:
        outcome = write_recording(source, output, bar.update)
    return _tell(outcome, output)


def _open(arguments: Namespace) -> Source:
    path, paths = arguments.data[0], arguments.data
    if missing := [each for each in paths if not each.exists()]:
        raise GazedError(f"There is no file or folder {missing[0]}.")
    kinds = {require_kind(each, "video", "frames", "pupil", "xdf", "calibration") for each in paths}
    if kinds == {None} and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        kinds = {"pupil" if path.stem.startswith("pupil_positions") else "calibration"}
    is_footage = kinds <= {"video", "frames", None}
    if len(paths) > (2 if is_footage else 1):
        raise GazedError("Import one recording at a time. Only two eyes' videos go together.")
    if len(arguments.timestamps) > (len(paths) if is_footage else 0):
        raise GazedError("--timestamps is for a video or a folder of frames, once for each.")
    if arguments.pupils and kinds != {"pupil"}:
        raise GazedError(f"--pupils is for a Pupil recording, which {path} is not.")
    lab = arguments.config and load_config(arguments.config)
    targets = read_targets(arguments.targets)
    if arguments.screen:
        lab = as_config(arguments, Setup(read_screen(arguments.screen)))
    if lab and lab.source.plane_mm:
        raise GazedError(
            "Tags are followed only live. Remove [scene] and the tags for a head that rested, or "
            "[screen] for gaze in the scene camera's image."
        )
    # Each reader has libraries of its own to load.
    if is_footage:
        from gazed.recording.importing.films import open_films

        lab = required(lab, path, "webcam")
        stated = arguments.config and "rate_hz" in read_toml(arguments.config)["source"]
        source = open_films(
            paths, arguments.timestamps, lab, lab.source.rate_hz if stated else None
        )
    elif kinds == {"pupil"}:
        from gazed.recording.importing.pupil import open_pupil

        source = open_pupil(path, arguments.pupils, lab, bool(targets))
    elif kinds == {"xdf"}:
        from gazed.recording.importing.xdf import open_xdf

        source = open_xdf(path, lab)
    elif targets:
        raise GazedError(f"{path} has its own targets. Leave out --targets.")
    else:
        setup = find_setup(arguments, path)
        source = open_table(path, as_config(arguments, setup), setup.window_ms)
    source.happenings = sorted([*source.happenings, *targets], key=itemgetter(0))
    return source


def _tell(outcome: Outcome, output: Path) -> int:
    accepted = []
    for topic, body in outcome.reports:
        if topic == "calibration.result":
            accepted.append(body["accepted"])
            text = describe_result(msgspec.convert(body, Result))
        else:
            text = describe_validation(msgspec.convert(body, Validation))
        print(f"At {body['t']:.1f} s. {text}\n")
    span = f"from {outcome.first_t:.3f} to {outcome.last_t:.3f} s"
    print(f"Wrote {output}: {outcome.count} samples {span}.")
    if any(accepted):
        print(f"For its gaze: gazed export {shlex.quote(str(output))} --refit --csv gaze.csv")
    for warning in outcome.warnings:
        print(f"gazed: {warning}", file=sys.stderr)
    no_gaze = "so the recording has raw samples but no gaze."
    if not accepted:
        print(
            f"gazed: There was no calibration, {no_gaze} Give the targets as --targets.",
            file=sys.stderr,
        )
    elif not any(accepted):
        print(f"gazed: No calibration was accepted, {no_gaze}", file=sys.stderr)
        return 1
    return 0
