"""Real EyeLink files of reading: gazed's fixations beside EyeLink's, and its speed beside a peer's.

    python -m benchmarks.eyelink DATA_FOLDER

The speed is for twenty minutes at 1000 Hz, made by repeating one person's samples.
"""

import csv
import re
import sys
from itertools import cycle, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.offline import GAZED, cost

SHORTEST_S = 0.06
OVERLAP = 0.7
"""A fixation is found if one of gazed's shares more than this of the time that the two span."""
LONG_SAMPLES = 1_200_000
PYMOVEMENTS = """
import pymovements
lab = pymovements.Experiment(1024, 768, 37, 22, 60, "upper left", 1000)
gaze = pymovements.gaze.from_asc("long.asc", experiment=lab)
gaze.pix2deg()
gaze.pos2vel()
gaze.detect("ivt")
"""


def exported(asc: Path | str, table: str, folder: Path) -> list[tuple[float, float, float]]:
    """Imports the file and writes one table as `table.csv`. Returns each step's cost."""
    return [
        cost([GAZED, "import", "--force", str(asc), "--output", "imported.xdf"], folder),
        cost([GAZED, "export", "--force", "imported.xdf", table, "table.csv"], folder),
    ]


def agreement(asc: Path, folder: Path) -> str:
    """A row of the table: EyeLink's fixations, the share found, gazed's count, and pursuit."""
    spans_ms = re.findall(r"^EFIX \w\s+(\d+)\s+(\d+)", asc.read_text("latin-1"), re.MULTILINE)
    theirs = [(int(start) / 1000, int(end) / 1000) for start, end in spans_ms]
    exported(asc.resolve(), "--events", folder)
    with (folder / "table.csv").open(encoding="utf-8-sig") as file:
        events = list(csv.DictReader(file))
    fixations = [event for event in events if event["kind"] == "fixation"]
    starts = np.array([float(fixation["t"]) for fixation in fixations])
    ends = starts + [float(fixation["duration_s"]) for fixation in fixations]
    found = []
    for start, end in theirs:
        if end - start >= SHORTEST_S:
            shared_s = np.minimum(ends, end) - np.maximum(starts, start)
            spanned_s = np.maximum(ends, end) - np.minimum(starts, start)
            found.append((shared_s / spanned_s).max() > OVERLAP)
    pursuit_s = sum(float(event["duration_s"]) for event in events if event["kind"] == "pursuit")
    counts = f"{len(theirs)} | {len(fixations)} | {sum(found)} of {len(found)}"
    return f"| {asc.stem} | {counts} | {pursuit_s:.1f} s |"


def lengthen(asc: Path, to: Path) -> None:
    """Writes the file's opening lines, and then its samples over and over in one block."""
    lines = asc.read_text("latin-1").splitlines(keepends=True)
    samples = [line.split("\t", 1) for line in lines if line[0].isdigit()]
    first_ms, _ = samples[0]
    times_ms = range(int(first_ms), int(first_ms) + LONG_SAMPLES)
    with to.open("w", encoding="latin-1") as file:
        opening = takewhile(lambda line: not line[0].isdigit(), lines)
        file.writelines(line for line in opening if "IAREA" not in line)
        file.writelines(f"{ms}\t{values}" for ms, (_, values) in zip(times_ms, cycle(samples)))
        file.write(f"END\t{times_ms.stop}\tSAMPLES\tEVENTS\tRES\t29.2\t37.9\n")


def speed(asc: Path, folder: Path) -> None:
    """Prints the median cost of three runs of each program, in turn."""
    lengthen(asc, folder / "long.asc")
    runs: dict[str, list[tuple[float, float, float]]] = {"gazed": [], "pymovements": []}
    for _ in range(3):
        wall_s, cpu_s, megabytes = zip(*exported("long.asc", "--fixations", folder), strict=True)
        runs["gazed"].append((sum(wall_s), sum(cpu_s), max(megabytes)))
        runs["pymovements"].append(cost([sys.executable, "-Wignore", "-c", PYMOVEMENTS], folder))
    print("| Program | Time, s | CPU, s | Peak memory, MB |")
    for name, costs in runs.items():
        print("| {} | {:.1f} | {:.1f} | {:.0f} |".format(name, *np.median(costs, axis=0)))


def main(data: Path) -> None:
    files = sorted((data / "eyelink" / "reading").glob("results/*/*.asc"))
    with TemporaryDirectory(prefix="gazed-eyelink-") as name:
        print("| Person | EyeLink's fixations | gazed's | Found | Pursuit |")
        for asc in files:
            print(agreement(asc, Path(name)))
        print(flush=True)
        speed(files[0], Path(name))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
