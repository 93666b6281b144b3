"""A study of mappers and layouts on a folder of calibration files."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gazed.calibration.study import Score, Studied, TargetSet, score_layout
from gazed.errors import GazedError
from gazed.recording.fit_setup import FitSetup, SetupOptions, find_setup
from gazed.runtime import processes
from gazed.runtime.files import creating

_COLUMNS = ("file", "mapper", "targets", "layout", "e_deg", "r2_x", "r2_y", "rejected")


def _read_file(path: Path, setup: FitSetup) -> Studied:
    """A file's last calibration and its validation, cut to their windows as for `gazed fit`."""
    file = setup.read(path)
    calibration, validation = file.calibration(), file.validation()
    testing = validation.rows if validation else calibration.rows[:0]
    return Studied(path.name, setup.screen, calibration.rows, testing, setup.device)


def read_folder(
    folder: Path, options: SetupOptions, left_out: Callable[[str], None]
) -> list[Studied]:
    """The calibration of each file. One that cannot be used may be an earlier study's own table."""
    if not folder.is_dir():
        raise GazedError(f"{folder} is not a folder. For one file, use `gazed fit`.")
    files = []
    for path in sorted(folder.glob("[!.]*.[cC][sS][vV]")):
        setup = find_setup(options, path)
        try:
            files.append(_read_file(path, setup))
        except GazedError as error:
            left_out(str(error) if str(error).startswith(str(path)) else f"{path}: {error}")
    if not files:
        raise GazedError(f"{folder} has no CSV file that a study can use.")
    return files


def score_all(
    tasks: Sequence[tuple[Studied, str, TargetSet]], jobs: int | None, seconds: float, seed: int
) -> Iterator[Score]:
    """The score of each file, mapper and layout, in order. By default all cores take part."""
    pool = processes.pool("study", min(jobs or os.cpu_count() or 1, len(tasks)))
    try:
        futures = [pool.submit(score_layout, *task, seconds, seed) for task in tasks]
        for future in futures:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def write_scores(path: Path, scores: Sequence[Score]) -> None:
    """Write a table with a row for each score."""
    with creating(path) as file, io.TextIOWrapper(file, "utf-8", "replace", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        for score in scores:
            name = f"./{score.file}"  # So no file's name is taken for a formula.
            layout = " ".join(f"({x:g} {y:g})" for x, y in score.layout)
            figures = score.e_deg, score.r2_x, score.r2_y, int(score.rejected)
            writer.writerow([name, score.mapper, len(score.layout), layout, *figures])
