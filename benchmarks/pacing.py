"""What pacing by gaze saves in time and costs in accuracy.

    python -m benchmarks.pacing [DATA_FOLDER]

The simulated participant sits before the daemon's real core, in virtual time. The real recordings
hold no saccades, so each target is taken to appear a quarter of a second before its first sample.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.mappers import DEVICES
from gazed.calibration.collection import WINDOW_MS, Collection
from gazed.calibration.fit import calibrate_rows
from gazed.calibration.pacing import Settling
from gazed.calibration.showings import find_fixations
from gazed.calibration.validation import validate
from gazed.daemon.collector import GLANCE_S
from gazed.formats.table import read_table
from gazed.mapping.rows import Rows
from gazed.recording.fit_setup import SCREEN_FILE, read_screen
from gazed.samples import Sample
from gazed.signal.history import History
from simulation.sitting import Sitting

SEEDS = 12
LATENCY_S = 0.25


def simulated(pace: str, seed: int) -> tuple[float, float]:
    """Seconds of targets, and the error on 16 further targets with the paper's timing."""
    with tempfile.TemporaryDirectory() as folder:
        sitting = Sitting(Path(folder), seed)
        start = sitting.t
        assert sitting.present("calibrate", pace=pace)["accepted"]
        assert sitting.present("validate", pace=pace)["passed"]
        figures = sitting.t - start, sitting.present("validate")["accuracy_deg"]
        sitting.stop()
        return figures


def recorded(path: Path, device: str | None, paced: bool) -> tuple[float, float]:
    """Seconds for each of 13 targets, and the error on the later ones."""
    screen, table = read_screen(path.with_name(SCREEN_FILE)), read_table(path)
    showings = find_fixations(table.t, table.target)[0]
    history, period_s = History(1), float(np.median(np.diff(table.t)))
    history.extend([Sample(t, tuple(eye)) for t, eye in zip(table.t, table.eye, strict=True)])
    collection = Collection("calibration", WINDOW_MS, history, 1 / period_s)
    settling, spent_s = Settling(history, screen), 0.0
    for rows in showings[1:14]:
        onset = now = table.t[rows.start] - LATENCY_S
        collection.show(*table.target[rows.start], onset)
        while not collection.cut(now):
            now += GLANCE_S
            if paced:
                settling.shorten(collection.windows, now)
        spent_s += now - onset
    mapper = calibrate_rows(collection.gather().rows, screen=screen, device=device).mapper
    rest = (column[showings[14].start :] for column in (table.t, table.eye, table.target))
    return spent_s / 13, validate(mapper, Rows.of(*rest), screen).accuracy_deg


def compare(name: str, timed: list[tuple[float, float]], paced: list[tuple[float, float]]) -> None:
    (long_s, long_deg), (short_s, short_deg) = (np.transpose(each) for each in (timed, paced))
    print(
        f"{name}: {long_s.mean():.2f} s and {gmean(long_deg):.2f}° timed, "
        f"{short_s.mean():.2f} s (at most {short_s.max():.2f}) and {gmean(short_deg):.2f}° "
        f"by gaze: {gmean(short_deg / long_deg) - 1:+.0%}"
    )


if __name__ == "__main__":
    for data in map(Path, sys.argv[1:]):
        for name in ("vog", "jazz"):
            paths = sorted((data / "calibration" / name).glob("*.csv"))
            runs = ([recorded(p, DEVICES[name], paced) for p in paths] for paced in (False, True))
            compare(f"{name}, a target", *runs)
    runs = ([simulated(pace, seed) for seed in range(SEEDS)] for pace in ("timed", "gaze"))
    compare("simulated, in all", *runs)
