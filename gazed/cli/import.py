"""`gazed import`: an eye video, a Pupil recording or another tracker's data as a recording."""

import re
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from gazed.cli.describe import describe_result, describe_validation
from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.protocol.results import Result
from gazed.recording.importing.batch import separate_files
from gazed.recording.importing.importers import open_sources
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.run import Outcome, write_recording
from gazed.recording.importing.source import Source
from gazed.runtime.files import check_free

_WAYS_OUT = (
    'Where targets cannot be shown again, try a --config with mapper = "linear" under '
    "[calibration], which needs only three, or with a lower min_confidence under [source]. In a "
    "Pupil folder, --pupils detect may find the eye where Capture did not."
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        help="a video or folder of frames (for two eyes: the right, then the left), a Pupil "
        "folder or pupil_positions.csv, an EyeLink ASC file, an export of Tobii Pro Lab, an XDF "
        "file, a calibration CSV, or any table. Other files than videos may be many, or a folder "
        "with ASC files anywhere in it",
    )
    add(
        "--output",
        type=Path,
        metavar="XDF",
        help="default: NAME-gazed.xdf in the current folder; for many files, their folder",
    )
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
    add("--text", action="store_true", help="the interest areas are words: give each its line")
    add("--force", action="store_true", help="replace the output if it exists")


def run(arguments: Namespace) -> int:
    request = ImportRequest(
        paths=tuple(arguments.data),
        config=arguments.config,
        screen=arguments.screen,
        targets=arguments.targets,
        timestamps=tuple(arguments.timestamps),
        pupils=arguments.pupils,
        text=arguments.text,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no draft is left behind
    if files := separate_files(request.paths):
        return _import_each(request, files, arguments.output or Path(), arguments.force)
    return _import(request, arguments.output or _name_for(request.path), arguments.force)


def _name_for(data: Path) -> Path:
    return Path(f"{data.resolve().stem}-gazed.xdf")


def _import_each(request: ImportRequest, files: list[Path], folder: Path, force: bool) -> int:
    """Import each file into a folder. One that fails does not hold up the others."""
    if folder.suffix.lower() == ".xdf" or folder.is_file():
        raise GazedError("Each file makes a recording of its own. Give a folder as --output.")
    if request.targets and len(files) > 1:
        raise GazedError("The times in --targets are one recording's. Import that by itself.")
    failed = []
    for file in files:
        print(f"== {file}", flush=True)
        try:
            status = _import(replace(request, paths=(file,)), folder / _name_for(file), force)
        except GazedError as error:
            print(f"gazed: {error}", file=sys.stderr)
            status = 1
        if status:
            failed.append(str(file))
    if failed:
        raise GazedError(f"Of {len(files)} files, these failed: {', '.join(failed)}.")
    return 0


def _import(request: ImportRequest, output: Path, force: bool) -> int:
    """Import one file, and return the exit status."""
    inputs = (*request.paths, *request.timestamps, request.targets, request.config)
    if output.resolve() in [path.resolve() for path in inputs if path]:
        raise GazedError("The input and the recording need names of their own.")
    if output.suffix.lower() != ".xdf":
        raise GazedError(f"End {output} in .xdf. `gazed export` then makes tables of it.")
    check_free(output, force)
    status = 0
    written: list[Path] = []
    for source in open_sources(request):
        path = output
        if source.name:
            path = _one_of_several(output, source.name, written)
            check_free(path, force)
        written.append(path)
        with tqdm(total=source.expected, unit=" samples", unit_scale=True, disable=None) as bar:
            outcome = write_recording(source, path, bar.update)
        status = max(status, _tell(outcome, source, path))
    return status


def _one_of_several(output: Path, name: str, taken: list[Path]) -> Path:
    """The output's path with a recording's name added, and a number if that is taken."""
    stem = f"{output.stem}_" + re.sub(r"\W+", "-", name)[:80]
    if any(path.stem.casefold() == stem.casefold() for path in taken):
        stem += f"_{len(taken) + 1}"
    return output.with_stem(stem)


def _describe_screen(screen: Screen) -> str:
    width_px, height_px = screen.size_px
    width_deg, height_deg = screen.span_deg
    width_mm, height_mm = screen.size_mm
    return (
        f"By the file, the screen has {width_px} x {height_px} pixels and spans "
        f"{width_deg:.1f}° x {height_deg:.1f}°, as {width_mm:g} x {height_mm:g} mm do at "
        f"{screen.distance_mm:g} mm. For other measures, give --screen."
    )


def _tell(outcome: Outcome, source: Source, output: Path) -> int:
    """Print what came of one recording, and return the exit status."""
    for report in outcome.reports:
        text = (
            describe_result(report) if isinstance(report, Result) else describe_validation(report)
        )
        print(f"At {report.t:.1f} s. {text}\n")
    if source.screen_from_data:
        print(_describe_screen(source.config.screen))
    span = f"from {outcome.first_t:.3f} to {outcome.last_t:.3f} s"
    print(f"Wrote {output}: {outcome.count} samples {span}.")
    accepted = [report.accepted for report in outcome.reports if isinstance(report, Result)]
    if any(accepted):
        print(f"For its gaze: gazed export {shlex.quote(str(output))} --refit --csv gaze.csv")
    for warning in outcome.warnings:
        print(f"gazed: {warning}", file=sys.stderr)
    if source.config.source.gaze:
        return 0
    no_gaze = "so the recording has raw samples but no gaze."
    if not accepted:
        print(
            f"gazed: There was no calibration, {no_gaze} Give the targets as --targets.",
            file=sys.stderr,
        )
    elif not any(accepted):
        print(f"gazed: No calibration was accepted, {no_gaze} {_WAYS_OUT}", file=sys.stderr)
        return 1
    return 0
