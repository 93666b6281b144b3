"""`gazed export`: a recording as CSV, BIDS or an HTML report, as it was live or refitted."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tqdm import tqdm

from gazed.analysis.trial_measures import TrialMeasures
from gazed.errors import GazedError
from gazed.export import bids, tables, trial_tables
from gazed.export.files import check_free
from gazed.formats.kinds import require_kind
from gazed.formats.recording import Block, Recording

_FILES = ("csv", "events", "trials", "fixations", "report")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="an XDF file from gazed or LabRecorder")
    parser.add_argument("--name", help="the daemon's [lsl] name, if the file has several")
    add = parser.add_argument_group("what to write").add_argument
    add("--csv", type=Path, metavar="FILE", help="a row for each device sample")
    add("--events", type=Path, metavar="FILE", help="CSV: markers, fixations, saccades and blinks")
    add("--trials", type=Path, metavar="FILE", help="CSV: a row for each trial and area")
    add("--fixations", type=Path, metavar="FILE", help="CSV: a row for each fixation")
    add("--bids", type=Path, metavar="FOLDER", help="a new BIDS dataset, or one to add to")
    add("--report", type=Path, metavar="FILE", help="HTML: quality, scanpaths and methods")
    add("--force", action="store_true", help="replace files that exist")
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
    require_kind(arguments.recording, "xdf")
    files = [path for name in _FILES if (path := getattr(arguments, name))]
    if not files and not arguments.bids:
        raise GazedError(
            "Say what to write: --csv, --events, --trials, --fixations, --bids or --report."
        )
    if len({path.resolve() for path in (*files, arguments.recording)}) <= len(files):
        raise GazedError("The recording and each file to write need names of their own.")
    for path in files:
        check_free(path, arguments.force)
    try:
        _write(arguments)
    except (LookupError, TypeError, ValueError) as error:
        if Recording(arguments.recording, arguments.name).has_checksums:
            raise
        # Damage deep inside a message shows only when that part is used.
        raise GazedError(
            f"A message in {arguments.recording} seems to be damaged: {error!r}. Try another copy."
        ) from error
    for path in filter(None, (arguments.bids, *files)):
        print(f"Wrote {path}")
    return 0


def _write(arguments: Namespace) -> None:
    recording, warnings = _open(arguments), []
    if arguments.bids:
        labels = (arguments.subject, arguments.session, arguments.task, arguments.run_index)
        dataset = bids.Run(recording, arguments.bids, dict(zip(bids.ENTITIES, labels, strict=True)))
        dataset.check_free(arguments.force)
        dataset.write(with_progress(dataset.recording))
        warnings = dataset.warnings
    if arguments.csv:
        tables.write_samples(recording, with_progress(recording), arguments.csv)
    if arguments.events:
        tables.write_events(recording, arguments.events)
    looking = cache(lambda: TrialMeasures(recording, with_progress(recording)))
    if arguments.trials:
        trial_tables.write_trials(looking(), arguments.trials)
        warnings += ["The recording has no trials."] * (not looking().schedule.trials)
    if arguments.fixations:
        trial_tables.write_fixations(looking(), arguments.fixations)
    if arguments.report:
        from gazed.export.report import write_report

        write_report(looking(), with_progress(recording), arguments.report)
    for warning in recording.warnings + warnings:
        print(f"gazed: {warning}", file=sys.stderr)


def _open(arguments: Namespace) -> Recording:
    if not (arguments.refit or arguments.mapper or arguments.window_ms or arguments.no_inferred):
        return Recording(arguments.recording, arguments.name)
    from gazed.recording.refit.recording import Refitted

    kind, window_ms = arguments.mapper or "auto", arguments.window_ms
    recording = Refitted(
        arguments.recording,
        arguments.name,
        kind,
        window_ms,
        with_progress,
        not arguments.no_inferred,
    )
    for fit in recording.fits.values():
        error_deg = fit.calibration.report()["error_deg"]
        print(f"{fit.record.id}: {kind}, {error_deg:.2f}° cross-validated")
    return recording


def with_progress(recording: Recording, raw: Iterable[Block] | None = None) -> Iterator[Block]:
    """The recording's blocks for an export, or else `raw` for a refit."""
    what, total = "export" if raw is None else "refit", recording.sample_count
    with tqdm(desc=what, total=total, unit=" samples", unit_scale=True, disable=None) as bar:
        for block in recording.blocks() if raw is None else raw:
            yield block
            bar.update(len(block["t"]))
