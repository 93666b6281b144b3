"""What known fixations do for trackers that give gaze, and for the shift with the pupil's size.

    python -m benchmarks.own_gaze DATA_FOLDER [gaze | pupil]

Recordings are summed up by geometric mean.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import gmean

from gazed import Calibration, Screen
from gazed.geometry.angles import error_deg
from gazed.mapping.mapper import split_eyes
from gazed.mapping.rows import Rows
from gazed.recording.fit_setup import read_screen

GAZE_SETS = ("eyelink-clicks", "gp3-clicks", "x2-60")
PUPIL_SETS = ("eyelink", "core", "smi", "neon")
EYES, TARGET = ["eye_x", "eye_y", "eye2_x", "eye2_y"], ["target_x", "target_y"]
FIRST_SCORED = 9
MIDDLE = np.array([0.5, 0.5])


def read_fixations(path: Path) -> list[Rows]:
    """Each run of rows with one target in which an eye was seen. A click is a single row."""
    table = pl.read_csv(path).select(pl.col("t", *EYES, *TARGET).cast(pl.Float64))
    runs = table.with_columns(run=pl.struct(TARGET).rle_id()).drop_nulls(TARGET).partition_by("run")
    found = [
        Rows.of(run["t"].to_numpy(), run[EYES].to_numpy(), run[TARGET].to_numpy()) for run in runs
    ]
    return [rows for rows in found if np.isfinite(split_eyes(rows.eye)).all(axis=2).any()]


def usual_gaze(calibration: Calibration, rows: Rows):
    return np.nanmedian(calibration.gaze(rows), axis=0)


def scored(fixations: list[Rows], screen: Screen) -> pl.DataFrame:
    """Each fixation's miss before it becomes an anchor: its own, less the last, and gazed's."""
    blank = calibration = Calibration.identity(screen, eyes=2)
    last_miss, scores = np.zeros(2), []
    for rows in fixations:
        own, target = usual_gaze(blank, rows), rows.target[0]
        places = {"own": own, "offset": own - last_miss, "gazed": usual_gaze(calibration, rows)}
        misses = {name: float(error_deg(screen, at, target)) for name, at in places.items()}
        scores.append(misses | {"bound": calibration.bound_deg(rows.t[0], tuple(target))})
        calibration, last_miss = calibration.anchor_rows(rows), own - target
    return pl.DataFrame(scores[FIRST_SCORED:])


def turned(rows: Rows, screen: Screen, random: np.random.Generator) -> Rows:
    """The fixation with a miss of the same size in a random direction."""
    miss_mm = (usual_gaze(Calibration.identity(screen, 2), rows) - rows.target[0]) * screen.size_mm
    angle = random.uniform(0, 2 * np.pi)
    miss = np.hypot(*miss_mm) * np.array([np.cos(angle), np.sin(angle)]) / screen.size_mm
    return dataclasses.replace(rows, eye=np.tile(rows.target + miss, 2))


def gaze(data: Path) -> None:
    print("| Set | Own | Less last miss | gazed | Worst | Nothing to learn | Bound holds | Width |")
    random = np.random.default_rng(0)
    for name in GAZE_SETS:
        screen = read_screen(data / "gaze" / name / "screen.json")
        recordings = [read_fixations(path) for path in sorted((data / "gaze" / name).glob("*.csv"))]
        runs = [scored(fixations, screen) for fixations in recordings]
        medians, every = pl.concat(run.median() for run in runs), pl.concat(runs)
        idle = pl.concat(
            scored([turned(rows, screen, random) for rows in fixations], screen).median()
            for fixations in recordings[::2]
        )
        errors = " | ".join(f"{gmean(medians[key]):.2f}°" for key in ("own", "offset", "gazed"))
        print(
            f"| {name} | {errors} | {(medians['gazed'] / medians['own']).max():.2f} "
            f"| {gmean(idle['gazed'] / idle['own']):.2f} "
            f"| {(every['gazed'] <= every['bound']).mean():.0%} "
            f"| {gmean(every['bound']) / gmean(every['gazed']):.1f} |",
            flush=True,
        )


def pupil_errors(path: Path, screen: Screen) -> tuple[float, float]:
    """The mean error after the first dark and bright blocks: an offset's, and gazed's."""
    dark, bright, *later = (
        Rows.of(
            block["t"].to_numpy(),
            block[EYES[:2]].to_numpy(),
            np.tile(MIDDLE, (len(block), 1)),
            pupil=block["pupil"].to_numpy(),
        )
        for block in pl.read_csv(path).partition_by("block")
    )
    calibration = Calibration.identity(screen)
    for block in dark, bright:
        for second in np.array_split(np.arange(len(block)), 4):
            calibration = calibration.anchor_rows(block[second])
    offset = (np.median(dark.eye, axis=0) + np.median(bright.eye, axis=0)) / 2 - MIDDLE
    plain = [np.median(block.eye, axis=0) - offset for block in later]
    corrected = [usual_gaze(calibration, block) for block in later]
    return error_deg(screen, plain, MIDDLE).mean(), error_deg(screen, corrected, MIDDLE).mean()


def pupil(data: Path) -> None:
    print("| Tracker | People | Best offset | gazed |")
    screen = read_screen(data / "pupil-size" / "screen.json")
    for name in PUPIL_SETS:
        paths = sorted((data / "pupil-size" / name).glob("*.csv"))
        plain, corrected = gmean([pupil_errors(path, screen) for path in paths])
        print(f"| {name} | {len(paths)} | {plain:.2f}° | {corrected:.2f}° |")


def main() -> None:
    parts = {"gaze": gaze, "pupil": pupil}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
