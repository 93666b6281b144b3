"""`gazed export`: recordings as CSV, BIDS or an HTML report, as they were live or refitted."""

import sys
from argparse import ArgumentParser, Namespace
from copy import copy
from functools import partial
from pathlib import Path

from gazed.analysis.samples import sample_frames
from gazed.analysis.timeline import results
from gazed.cli.progress import with_progress
from gazed.errors import GazedError
from gazed.export import bids
from gazed.export.csv import write_csv, write_samples
from gazed.recording.members import TABLES
from gazed.recording.recordings import Recordings, read
from gazed.runtime.files import check_free

_FILES = ("csv", *TABLES, "report")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        type=Path,
        nargs="+",
        metavar="recording",
        help="an XDF file from gazed or LabRecorder, or a folder of them",
    )
    parser.add_argument("--name", help="the daemon's [lsl] name, if a file has several")
    add = parser.add_argument_group("what to write").add_argument
    add("--csv", type=Path, metavar="FILE", help="a row for each device sample")
    add("--events", type=Path, metavar="FILE", help="CSV: markers, fixations, saccades and blinks")
    add("--trials", type=Path, metavar="FILE", help="CSV: a row for each trial and area")
    add("--fixations", type=Path, metavar="FILE", help="CSV: a row for each fixation")
    add("--saccades", type=Path, metavar="FILE", help="CSV: a row for each saccade")
    add("--quality", type=Path, metavar="FILE", help="CSV: a row for each person and task")
    add("--areas", type=Path, metavar="FILE", help="CSV: the shape of each trial's areas")
    add("--bids", type=Path, metavar="FOLDER", help="a new BIDS dataset, or one to add to")
    add("--report", type=Path, metavar="FILE", help="HTML: quality, scanpaths and methods")
    add("--force", action="store_true", help="replace files that exist")
    add = parser.add_argument_group("what counts").add_argument
    add("--use-areas", type=Path, metavar="FILE", help="other areas, in a file like --areas")
    add(
        "--period",
        nargs=2,
        metavar=("FROM", "TO"),
        help="only this part of each trial: start, end, a marker's text, or seconds",
    )
    add("--delay-ms", type=float, metavar="MS", help="take this off the times of gaze")
    add = parser.add_argument_group("the report").add_argument
    add("--images", type=Path, metavar="FOLDER", help="draw each trial's `image` from here")
    add("--by", metavar="VARIABLE", help="the trial variable that holds the condition")
    add = parser.add_argument_group("BIDS labels").add_argument
    add("--subject", help="default: the participant's label")
    add("--task", help="default: the participant's task")
    add("--session")
    add("--run", dest="run_index", metavar="NUMBER")
    add = parser.add_argument_group("calibrating again").add_argument
    add("--refit", action="store_true", help="fit afresh, with anchors on both sides of a sample")
    add("--mapper", help="refit with this kind of mapper (default: auto)")
    add("--window-ms", type=float, nargs=2, metavar=("START", "END"), help="refit with this window")
    add("--no-inferred", action="store_true", help="refit without what anchor areas taught")


def run(arguments: Namespace) -> int:
    data = read(arguments.recordings, name=arguments.name, progress=with_progress, warn=_warn)
    _check_outputs(arguments, data)
    with data.explaining_damage():
        _write(arguments, _as_chosen(arguments, data))
    return 0


def _check_outputs(arguments: Namespace, data: Recordings) -> None:
    outputs = [path for name in _FILES if (path := getattr(arguments, name))]
    if not outputs and not arguments.bids:
        options = ", ".join(f"--{name}" for name in _FILES)
        raise GazedError(f"Say what to write: {options} or --bids.")
    inputs = [member.file.path for member in data.members]
    if arguments.use_areas:
        inputs.append(arguments.use_areas)
    written = {path.resolve() for path in outputs}
    if len(written) < len(outputs) or any(path.resolve() in written for path in inputs):
        raise GazedError("Each file to read and each file to write need names of their own.")
    for path in outputs:
        check_free(path, arguments.force)
    if (arguments.images or arguments.by) and not arguments.report:
        raise GazedError("--images and --by are for a report. Give --report FILE as well.")


def _as_chosen(arguments: Namespace, data: Recordings) -> Recordings:
    if arguments.period:
        data = data.period(*arguments.period)
    if arguments.delay_ms:
        data = data.delay(arguments.delay_ms)
    if arguments.use_areas:
        data = data.use_areas(arguments.use_areas)
    if arguments.refit or arguments.mapper or arguments.window_ms or arguments.no_inferred:
        kind = arguments.mapper or "auto"
        data = data.refit(kind, arguments.window_ms, inferred=not arguments.no_inferred)
        if len(data.members) == 1:
            for fit in results(data.files[0]):
                if fit.accepted and fit.error_deg is not None:
                    print(f"{fit.mapper}: {fit.kind}, {fit.error_deg:.2f}° cross-validated")
    return data


def _write(arguments: Namespace, data: Recordings) -> None:
    """BIDS comes last, since it may refuse what the others take."""
    paths = {name: path for name in TABLES if (path := getattr(arguments, name))}
    data.prepare(list(paths))
    for name, path in paths.items():
        write_csv(path, *data.in_parts(name), marked=True)
        print(f"Wrote {path}")
    if arguments.csv:
        _write_samples(arguments.csv, data)
        print(f"Wrote {arguments.csv}")
    if arguments.report:
        from gazed.export.report import report_part, write_report  # It brings Matplotlib.

        parts = data.for_each(partial(report_part, is_alone=len(data.members) == 1))
        for warning in write_report(parts, arguments.report, arguments.images, arguments.by):
            _warn(warning)
        print(f"Wrote {arguments.report}")
    if arguments.bids:
        _write_bids(arguments, data)
        print(f"Wrote {arguments.bids}")


def _write_samples(path: Path, data: Recordings) -> None:
    if len(data.members) > 1:
        write_samples(path, data.sample_columns(), data.for_each)
    else:  # Its rows need not be copied together.
        data.for_each(lambda only: write_csv(path, data.sample_columns(), sample_frames(only)))


def _write_bids(arguments: Namespace, data: Recordings) -> None:
    labels = {
        "sub": arguments.subject,
        "ses": arguments.session,
        "task": arguments.task,
        "run": arguments.run_index,
    }
    own_labels = bids.labels_for([copy(member.file) for member in data.members], labels)
    for measures, own in zip(data.each(), own_labels, strict=True):
        dataset = bids.BidsRun(measures, arguments.bids, own)
        dataset.check_free(arguments.force)
        dataset.write()
        for warning in dataset.warnings:
            measures.warn(warning)


def _warn(sentence: str) -> None:
    print(f"gazed: {sentence}", file=sys.stderr)
