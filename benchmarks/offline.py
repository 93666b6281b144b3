"""Time and peak memory of refit and export, on a simulated recording at 1000 Hz.

    python -m benchmarks.offline [HOURS ...]

The recording has a calibration, then an anchor every 10 s and a check every minute, on a signal
that drifts, and 1,080 trials an hour. One trial in ten has anchor areas, and the others 20 words.
It and its exports take about 1.2 GB an hour in the temporary folder.
"""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.crossings import dots, page
from gazed.calibration.layouts import layout
from gazed.recording.members import TABLES
from simulation.virtual import VirtualDaemon

GAZED = str(Path(sys.executable).with_name("gazed"))
RATE_HZ = 1000
PEOPLE = 30
CASES = {
    "CSV": ["--csv", "out.csv"],
    "trials": ["--trials", "out.csv"],
    "all six tables": [word for name in TABLES for word in (f"--{name}", f"{name}.csv")],
    "BIDS": ["--bids", "bids", "--subject", "1", "--task", "drift"],
    "report": ["--report", "out.html"],
    "refit and CSV": ["--refit", "--csv", "out.csv"],
    "refit and trials": ["--refit", "--trials", "out.csv"],
}


def record(folder: Path, hours: float) -> Path:
    logging.disable(logging.WARNING)  # In virtual time, any disk is slow.
    # Without a label, each copy of it counts as another person's.
    daemon = VirtualDaemon(folder, None, device="jazz-novo", rate_hz=RATE_HZ, median_samples=20)
    random = np.random.default_rng(0)
    daemon.calibrate(points=layout(13))
    for step in range(round(hours * 360)):
        for trial in range(3 * step, 3 * step + 3):
            places = random.uniform(0.1, 0.9, (10, 2)).tolist()
            areas = page(20) if trial % 10 else dots(places)
            daemon.ask("trial", id=trial, areas=areas, block=step // 30)
            for x, y in places:
                daemon.shift += random.normal(0, 0.0004, 2)
                daemon.look(x, y, 0.3)
        daemon.fixate("check" if step % 6 == 2 else "anchor", seconds=1)
        daemon.published.clear()
    return daemon.finish()


def cost(command: list[str], folder: Path) -> tuple[float, float, float]:
    """Runs a process. Returns its seconds by the clock and of CPU time, and its megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return wall_s, cpu_s, usage.ru_maxrss / 1000


def measure(arguments: list[str], folder: Path) -> tuple[float, float, float]:
    """The `cost` of an export, whose large file is then removed."""
    measured = cost([GAZED, "export", "--force", *arguments], folder)
    Path(folder, "out.csv").unlink(missing_ok=True)
    return measured


def in_python(path: Path) -> dict[str, list[str]]:
    """Commands for `gazed.read`: one recording, and a study of copies of it."""
    study = path.parent / "study"
    study.mkdir()
    for number in range(PEOPLE):
        (study / f"{number}.xdf").hardlink_to(path)
    calls = {
        "samples()": (path, "samples"),
        "to_mne()": (path, "to_mne"),
        "refit().trials()": (path, "refit().trials"),
        f"trials() of {PEOPLE}": (study, "trials"),
    }
    return {
        job: [sys.executable, "-c", f"import gazed; gazed.read({str(source)!r}).{table}()"]
        for job, (source, table) in calls.items()
    }


def report(hours: float, path: Path, job: str, runs: list[tuple[float, float, float]]) -> None:
    """Print the median of a job's runs."""
    figures = "{:.1f} | {:.1f} | {:.0f}".format(*np.median(runs, axis=0))
    print(f"| {hours:g} | {path.stat().st_size / 1e6:.0f} | {job} | {figures} |")


def main() -> None:
    print("| Hours | File, MB | Job | Time, s | CPU, s | Peak memory, MB |\n" + "|---" * 6 + "|")
    for hours in map(float, sys.argv[1:] or ["1"]):
        with TemporaryDirectory(prefix="gazed-offline-") as name:
            path = record(Path(name), hours)
            for job, arguments in CASES.items():
                repeats = range(3 if hours <= 1 else 1)
                runs = [measure([str(path), *arguments], Path(name)) for _ in repeats]
                report(hours, path, job, runs)
            if hours <= 1:
                for job, command in in_python(path).items():
                    report(hours, path, job, [cost(command, Path(name))])


if __name__ == "__main__":
    main()
