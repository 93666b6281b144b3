"""`gazed fit`: calibrate from a file, report the quality, and save the mapper and a plot."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from gazed.cli.describe import describe_result, describe_validation
from gazed.cli.setup_options import add_options, setup_options
from gazed.errors import GazedError
from gazed.protocol.results import Validation, as_body
from gazed.recording.fitting import FileFit, LastCalibration, is_recording, last_calibration
from gazed.runtime.files import creating, free_paths, make_private_folder


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="a calibration CSV, or an XDF recording")
    add("--mapper", help="the kind of mapper (default: auto)")
    add("--validation", type=Path, metavar="CSV", help="validate on this file's validation phase")
    add(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="for the mapper and the plot (default: the daemon's with --config, else this one)",
    )
    add(
        "--csv",
        type=Path,
        metavar="FILE",
        help="write the file's gaze, corrected by anchors on both sides of each sample",
    )
    add("--no-inferred", action="store_true", help="leave what anchor areas taught out of --csv")
    add(
        "--limit-deg",
        type=float,
        help="the mean error that a validation may have (default: the profile's)",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add_options(parser)


def run(arguments: Namespace) -> int:
    _check(arguments)
    options = setup_options(arguments)
    options = replace(options, mapper=arguments.mapper, limit_deg=arguments.limit_deg)
    samples = last_calibration(arguments.file, options)
    if arguments.validation:
        samples = samples.validated_on(arguments.validation)
    fit = FileFit(samples, arguments.seconds, arguments.seed)
    report = fit.calibration.fit_report()

    hints: list[str] = []
    saved = plot = validation = None
    if fit.calibration.mapper:
        name = f"{arguments.file.stem}-{report.kind}"
        saved, plot = free_paths(_folder(arguments, samples), name, ".json", ".png")
        validation = fit.validation(saved.stem)
        fit.save(saved, validation)
        _plot(plot, fit, validation)
        use = json.dumps({"cmd": "use", "id": saved.stem}, ensure_ascii=False)
        if arguments.output or not samples.setup.lab:
            use += ", once that file is under calibrations/ in its storage"
        hints += [f"Wrote {saved} and {plot}", f"The daemon loads it with {use}"]
    if samples.count > 1:
        whose = "recording" if is_recording(arguments.file) else "file"
        hints.append(f"This is the last of the {whose}'s {samples.count} calibrations.")
    if arguments.csv and report.accepted:
        hints += _write_gaze(arguments, fit)
    elif is_recording(arguments.file) and not arguments.csv:
        hints.append("Add --csv FILE for the whole recording's gaze, refitted with its anchors.")

    if arguments.json:
        figures = as_body({"result": report, "validation": validation})
        print(json.dumps(figures | {"saved": saved, "plot": plot}, default=str))
    else:
        print(_heading(samples), describe_result(report), sep="\n\n")
        if validation:
            print(f"\n{describe_validation(validation)}")
        print("", *dict.fromkeys(fit.warnings + hints), sep="\n")
    if not report.accepted:
        print("gazed: the calibration was refused.", *report.reasons, file=sys.stderr)
        return 1
    if validation and not validation.passed:
        print("gazed: the validation failed.", *validation.reasons, file=sys.stderr)
        return 1
    return 0


def _check(arguments: Namespace) -> None:
    if arguments.limit_deg is not None and not arguments.limit_deg > 0:
        raise GazedError(f"--limit-deg must be positive, not {arguments.limit_deg}.")
    if not arguments.csv:
        return
    if is_recording(arguments.file) and (arguments.config or arguments.screen or arguments.device):
        raise GazedError(
            "--csv uses the recording's own set-up. Leave out --config, --screen and --device."
        )
    if arguments.csv.exists():
        raise GazedError(f"{arguments.csv} exists. Choose another name.")


def _heading(samples: LastCalibration) -> str:
    windows = "cut already"
    if samples.window_ms:
        windows = "{:g} to {:g} ms after each target".format(*samples.window_ms)
    return f"{samples.path}: {len(samples.calibration.rows)} calibration samples, windows {windows}"


def _folder(arguments: Namespace, samples: LastCalibration) -> Path:
    lab = samples.setup.lab
    if arguments.output or not lab:
        return arguments.output or Path()
    folder = lab.storage.directory / "calibrations"
    make_private_folder(folder)
    return folder


def _plot(path: Path, fit: FileFit, validation: Validation | None) -> None:
    from gazed.export.calibration_plots import draw_fit  # It brings Matplotlib.

    rows = fit.samples.validation.rows if fit.samples.validation else None
    with creating(path) as file:
        draw_fit(fit.calibration, validation, rows).savefig(file, format="png", dpi=120)


def _write_gaze(arguments: Namespace, fit: FileFit) -> list[str]:
    """Write --csv, and return what the user should know."""
    from gazed.analysis.measures import Measures
    from gazed.analysis.samples import sample_columns, sample_frames
    from gazed.cli.progress import with_progress
    from gazed.export.csv import write_csv

    with fit.recording(not arguments.no_inferred, with_progress) as recording:
        parts = sample_frames(Measures(recording, progress=with_progress))
        write_csv(arguments.csv, sample_columns(recording), parts)
    return [*recording.warnings, f"Wrote {arguments.csv}"]
