"""`gazed fit`: calibrate from a file, report the quality, and save the mapper and a plot."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gazed.calibration.fit import Calibration, calibrate_rows, read_device
from gazed.calibration.validation import judged, validate
from gazed.cli.describe import describe_result, describe_validation, figure
from gazed.cli.offline import (
    Setup,
    add_options,
    as_config,
    find_setup,
    free_paths,
    phases,
    read_samples,
)
from gazed.errors import GazedError
from gazed.formats.calibrations import save_calibration
from gazed.formats.kinds import require_kind
from gazed.formats.private import make_private_folder
from gazed.formats.table import Table
from gazed.geometry.pose import to_screen
from gazed.mapping.model import evenly
from gazed.mapping.rows import Rows
from gazed.protocol.results import Validation, as_body

PLOTTED_SAMPLES = 5000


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
    if arguments.limit_deg is not None and not arguments.limit_deg > 0:
        raise GazedError(f"--limit-deg must be positive, not {arguments.limit_deg}.")
    require_kind(arguments.file, "calibration", "xdf")
    if arguments.csv:
        _check_csv(arguments)
    read = _read_recording if _is_recording(arguments.file) else _read_table
    table, setup, hints = read(arguments)
    setup = replace(
        setup,
        mapper=arguments.mapper or setup.mapper,
        limit_deg=arguments.limit_deg or setup.limit_deg,
    )
    training, testing, windows = _split(arguments, table, setup)
    calibration = calibrate_rows(
        training,
        screen=setup.screen,
        mapper=setup.mapper,
        device=setup.device,
        seconds=arguments.seconds,
        seed=arguments.seed,
    )
    report, figures, saved, plot = calibration.fit_report(), None, None, None
    if calibration.mapper:
        name = f"{arguments.file.stem}-{report.kind}"
        saved, plot = free_paths(_folder(arguments, setup), name, ".json", ".png")
        if testing:
            measured = validate(calibration.mapper, testing, setup.screen)
            limit_deg = setup.limit_deg or read_device(setup.device).error_limit_deg
            figures = judged(measured, limit_deg, mapper=saved.stem)
        about = setup.device | {"plane_mm": None if table.poses is None else setup.screen.plane_mm}
        if figures:
            about["validation"] = figures
            about["flaw"] = None if figures.passed else "failed"
        save_calibration(saved, calibration.to_dict(), **about)
        _plot(plot, calibration, figures, testing)
        use = json.dumps({"cmd": "use", "id": saved.stem}, ensure_ascii=False)
        if arguments.output or not setup.storage:
            use += ", once that file is under calibrations/ in its storage"
        hints = [f"Wrote {saved} and {plot}", f"The daemon loads it with {use}", *hints]
    if arguments.csv and calibration.accepted:
        hints += _write_gaze(arguments, setup)

    if arguments.json:
        outcome = as_body({"result": report, "validation": figures}) | {
            "saved": saved,
            "plot": plot,
        }
        print(json.dumps(outcome, default=str))
    else:
        parts = [
            f"{arguments.file}: {len(training)} calibration samples, windows {windows}",
            describe_result(report),
            describe_validation(figures) if figures else None,
            "\n".join(dict.fromkeys(hints)),
        ]
        print(*filter(None, parts), sep="\n\n")
    if not calibration.accepted:
        print("gazed: the calibration was refused.", *calibration.reasons, file=sys.stderr)
        return 1
    if figures and not figures.passed:
        print("gazed: the validation failed.", *figures.reasons, file=sys.stderr)
        return 1
    return 0


def _read_table(arguments: Namespace) -> tuple[Table, Setup, list[str]]:
    path = arguments.file
    table = read_samples(arguments, path)
    if "validation" in table.phase and "calibration" not in table.phase:
        raise GazedError(
            f'{path} has no rows with the phase "calibration". Give it as --validation.'
        )
    if arguments.window_ms and table.in_window is not None:
        raise GazedError(
            f"{path} is cut to its windows already. For another window, fit the XDF recording."
        )
    return table, find_setup(arguments, path), []


def _read_recording(arguments: Namespace) -> tuple[Table, Setup, list[str]]:
    """The samples of its last calibration, their set-up, and what else the user should know."""
    from gazed.formats.recording import Recording
    from gazed.recording.refit.samples import RecordedHistory, last_table
    from gazed.session.facts import Validated

    recording = Recording(arguments.file)
    setup = find_setup(arguments, arguments.file, Setup(recording.screen))
    excerpts = RecordedHistory(recording, setup.window_ms)
    collected, table = last_table(excerpts)
    if not (arguments.config or arguments.screen):
        recorded = {"device": recording.device["device"]} | collected.device
        setup = replace(setup, device=recorded | setup.device)
        validations = [fact for fact, _ in recording.moments if isinstance(fact, Validated)]
        if validations and not arguments.device:
            setup = replace(setup, limit_deg=validations[-1].figures.limit_deg)
    person = next(session.person for fact, session in recording.moments if fact is collected)
    setup = replace(setup, device=setup.device | {"participant": person.label, "owner": person})
    hints = list(recording.warnings)
    if (count := sum(each.purpose == "calibration" for each in excerpts.collections)) > 1:
        hints.append(f"This is the last of the recording's {count} calibrations.")
    if not arguments.csv:
        hints.append("Add --csv FILE for the whole recording's gaze, refitted with its anchors.")
    return table, setup, hints


def _split(arguments: Namespace, table: Table, setup: Setup) -> tuple[Rows, Rows, str]:
    """The samples to fit, those to validate on, and their windows in words."""
    training, testing, window_ms = phases(table, setup.window_ms)
    if _is_recording(arguments.file):  # It was cut as it was read.
        window_ms = setup.window_ms or window_ms
    if not training:
        raise GazedError(f'{arguments.file} has no rows with a target and the phase "calibration".')
    if arguments.validation:
        testing = phases(read_samples(arguments, arguments.validation), setup.window_ms)[1]
        if not testing:
            raise GazedError(f'{arguments.validation} has no rows with the phase "validation".')
    if testing and (testing.poses is None) != (training.poses is None):
        raise GazedError("Only one of the calibration and the validation was made with tags.")
    windows = "{:g} to {:g} ms after each target".format(*window_ms) if window_ms else "cut already"
    return training, testing, windows


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() == ".xdf"


def _check_csv(arguments: Namespace) -> None:
    if _is_recording(arguments.file) and (arguments.config or arguments.screen or arguments.device):
        raise GazedError(
            "--csv uses the recording's own set-up. Leave out --config, --screen and --device."
        )
    if arguments.csv.exists():
        raise GazedError(f"{arguments.csv} exists. Choose another name.")


def _write_gaze(arguments: Namespace, setup: Setup) -> list[str]:
    from gazed.cli.export import with_progress
    from gazed.export.tables import write_samples
    from gazed.recording.refit.recording import Refitted

    path, warnings = arguments.file, []
    with TemporaryDirectory() as folder:
        if not _is_recording(path):
            from gazed.recording.importing.run import write_recording
            from gazed.recording.importing.table import open_table

            source = open_table(path, as_config(arguments, setup), setup.window_ms)
            path = Path(folder, "imported.xdf")
            warnings = write_recording(source, path).warnings
        recording = Refitted(
            path,
            mapper=setup.mapper,
            window_ms=setup.window_ms,
            progress=with_progress,
            inferred=not arguments.no_inferred,
            seconds=arguments.seconds,
            seed=arguments.seed,
        )
        write_samples(recording, with_progress(recording), arguments.csv)
    return [*warnings, *recording.warnings, f"Wrote {arguments.csv}"]


def _folder(arguments: Namespace, setup: Setup) -> Path:
    if arguments.output or not setup.storage:
        return arguments.output or Path()
    make_private_folder(folder := setup.storage / "calibrations")
    return folder


def _plot(path: Path, calibration: Calibration, figures: Validation | None, testing: Rows) -> None:
    from matplotlib.figure import Figure

    from gazed.calibration.plots import draw_targets

    report, screen = calibration.fit_report(), calibration.screen
    picture = Figure(figsize=(12 if figures else 6, 5.4), layout="constrained")
    panels = picture.subplots(1, 2 if figures else 1, squeeze=False)[0]
    verdict = "accepted" if calibration.accepted else "refused"
    picture.suptitle(f"{report.kind}, {verdict}: targets (+) and gaze (•)")
    title = f"Calibration: cross-validated error {figure(report.error_deg)}"
    draw_targets(panels[0], screen, report.targets, title)
    if figures:
        rows = testing[evenly(len(testing), PLOTTED_SAMPLES)]
        gaze = calibration.gaze(rows)
        if rows.poses is not None:
            gaze = to_screen(gaze, rows.poses, screen)
        title = f"Validation: accuracy {figure(figures.accuracy_deg)}"
        draw_targets(panels[1], screen, figures.targets, title, gaze)
    picture.savefig(path, dpi=120)
