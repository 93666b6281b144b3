"""`gazed study`: compare mappers, numbers of targets and layouts on a folder of recordings."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from gazed.calibration.layouts import PAPER_POINTS
from gazed.calibration.study import (
    PAPER_MAPPERS,
    Score,
    Summary,
    choose_layouts,
    named_layouts,
    summarise,
)
from gazed.cli.describe import columns, figure
from gazed.cli.setup_options import add_options, natural, setup_options
from gazed.errors import GazedError
from gazed.mapping.kinds import find_kind
from gazed.recording.studying import read_folder, score_all, write_scores
from gazed.runtime.files import creating, free_paths

MAPPERS = (*PAPER_MAPPERS, "auto")
POINTS = (5, 7, 9, 11)
MAX_LAYOUTS = 2000
BEST_SHOWN = 3

_TABLES: dict[str, Callable[[Summary], str]] = {
    "Mean E_deg (SD) of the models that were not rejected": lambda cell: (
        f"{figure(cell.mean_deg, '{:.2f}')} ({figure(cell.sd_deg, '{:.2f}')})"
    ),
    "Rejected: R² below 0 on either axis": lambda cell: f"{cell.rejected:.1%}",
    "Median E_deg of all models": lambda cell: f"{cell.median_deg:.2f}",
}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="calibration CSV files, each with a validation phase")
    add(
        "--mappers",
        nargs="+",
        default=MAPPERS,
        metavar="KIND",
        help=f"default: {' '.join(MAPPERS)}",
    )
    add(
        "--points",
        nargs="*",
        type=natural,
        default=POINTS,
        metavar="N",
        help=f"numbers of targets to try besides all (default: {' '.join(map(str, POINTS))})",
    )
    add("--layouts", type=natural, default=15, metavar="N", help="of each size (default: 15)")
    add("--jobs", type=natural, metavar="N", help="processes (default: one for each core)")
    add("--output", type=Path, default=Path(), metavar="FOLDER", help="for the CSV and the plot")
    add_options(parser)


def run(arguments: Namespace) -> int:
    for name in arguments.mappers:
        find_kind(name)
    if 0 in arguments.points or arguments.layouts > MAX_LAYOUTS:
        raise GazedError(f"--points must be 1 or more, and --layouts at most {MAX_LAYOUTS}.")
    files = read_folder(arguments.folder, setup_options(arguments), _left_out)
    table, plot = free_paths(arguments.output, "study", ".csv", ".png")
    tasks = [
        (file, mapper, layout)
        for file in files
        for layout in choose_layouts(
            file.targets, arguments.points, arguments.layouts, arguments.seed
        )
        for mapper in dict.fromkeys(arguments.mappers)
    ]
    under_way = score_all(tasks, arguments.jobs, arguments.seconds, arguments.seed)
    scores = list(tqdm(under_way, total=len(tasks), unit=" models", disable=None))
    cells = summarise(scores, lambda score: (score.mapper, len(score.layout)))
    print(f"{len(files)} recording(s), {len(scores)} models")
    for title, text in _TABLES.items():
        print(f"\n{title}\n{_by_mapper_and_size(cells, text)}")
    print(f"\nThe best and worst layouts, over all mappers\n{_by_layout(scores)}")
    write_scores(table, scores)
    from gazed.export.calibration_plots import draw_study

    with creating(plot) as file:
        draw_study(cells).savefig(file, format="png", dpi=120)
    print(f"\nWrote {table} and {plot}")
    return 0


def _left_out(why: str) -> None:
    print(f"gazed: left out {why}", file=sys.stderr)


def _by_mapper_and_size(
    cells: dict[tuple[str, int], Summary], text: Callable[[Summary], str]
) -> str:
    mappers, sizes = dict.fromkeys(name for name, _ in cells), sorted({size for _, size in cells})
    rows = [[name, *(text(cells[name, size]) for size in sizes)] for name in mappers]
    return columns([["targets", *map(str, sizes)], *rows])


def _by_layout(scores: Sequence[Score]) -> str:
    cells, names = summarise(scores, lambda score: score.layout), named_layouts()
    used = {point for layout in cells for point in layout}
    # The paper's numbers, as in the manual, where the points are the paper's.
    papers = PAPER_POINTS[:13]
    points = papers if used <= set(papers) else sorted(used, key=lambda p: (p[1], p[0]))
    numbers = {point: number for number, point in enumerate(points, 1)}
    rows = [["targets", "rank", "median E_deg", "rejected", "named"]]
    for size in sorted({len(layout) for layout in cells}):
        ranked = sorted(
            (each for each in cells if len(each) == size), key=lambda each: cells[each].median_deg
        )
        rows += [
            [
                " ".join(map(str, sorted(numbers[point] for point in layout))),
                f"{rank}/{len(ranked)}",
                f"{cells[layout].median_deg:.2f}",
                f"{cells[layout].rejected:.1%}",
                ", ".join(names.get(layout, [])),
            ]
            for rank, layout in enumerate(ranked, 1)
            if rank <= BEST_SHOWN or rank == len(ranked) or layout in names
        ]
    key = [f"{number:>3}: ({x:.3f}, {y:.3f})" for (x, y), number in numbers.items()]
    return (
        columns(rows)
        + "\n\n"
        + "\n".join(" ".join(key[at : at + 4]) for at in range(0, len(key), 4))
    )
