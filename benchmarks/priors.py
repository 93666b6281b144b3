"""Learns a device profile's `[prior]` table from a folder of that device's recordings.

    python -m benchmarks.priors FOLDER

The folder holds calibration CSVs and a `screen.json`. Each recording is fitted whole, the prior is
moved to the median of the fits, and this is repeated (empirical Bayes).
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from gazed.calibration.data import gather
from gazed.calibration.showings import find_fixations
from gazed.formats.table import read_table
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.posterior import Posterior
from gazed.mapping.prior import PARTS, UNKNOWN_TRACKER, Prior

ROUNDS = 4
LEARNED = ("noise", "spread", "drift", "trend", "settling", "gain_drift", "quadratic", "cubic")


class Window(NamedTuple):
    t: Floats
    eye: Floats
    target: Floats


class Recording(NamedTuple):
    screen: Screen
    calibration: list[Window]
    validation: list[Window]


def joined(windows: Sequence[Window]) -> Window:
    return Window(*map(np.concatenate, zip(*windows, strict=True)))


def read_recordings(folder: Path) -> list[Recording]:
    screen = Screen(**json.loads((folder / "screen.json").read_text()))
    recordings = []
    for path in sorted(folder.glob("*.csv")):
        table, phases = read_table(path), {"calibration": [], "validation": []}
        for shown in find_fixations(table.t, table.target)[0]:
            rows = shown.start + np.flatnonzero(np.isfinite(table.eye[shown]).all(axis=1))
            if len(rows):
                window = Window(table.t[rows], table.eye[rows], table.target[rows])
                phases[table.phase[shown.start]].append(window)
        recordings.append(Recording(screen, **phases))
    return recordings


def learn(recordings: Sequence[Recording]) -> Prior:
    eyes = [
        (eye.fixations, screen)
        for screen, calibration, validation in recordings
        for eye in gather(*joined(calibration + validation), screen=screen).eyes
        if eye
    ]
    prior = UNKNOWN_TRACKER
    for _ in range(ROUNDS):
        fits = [
            Posterior(fixations, len(fixations), screen, prior, loose=True)
            for fixations, screen in eyes
        ]
        weights = np.array([fit.response(-1).weights for fit in fits])
        bend = np.median(weights[:, 3:10] @ np.linalg.pinv(weights[:, 1:3]), axis=0)
        sizes = np.exp(np.median([fit.log_sizes for fit in fits], axis=0))
        table = {part: sizes[:, PARTS.index(part)] for part in LEARNED}
        table |= {"bend_x": bend[:, 0], "bend_y": bend[:, 1]}
        prior = Prior(**{key: tuple(float(f"{v:.2g}") for v in row) for key, row in table.items()})
    return prior


def main(folder: Path) -> None:
    table = msgspec.to_builtins(learn(read_recordings(folder)))
    print("[prior]")
    for key in ("bend_x", "bend_y", *LEARNED):
        print(f"{key} = {list(table[key])}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
