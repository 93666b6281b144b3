"""Gaze with and without corneal reflections on real images, and what they cost.

python -m benchmarks.reflections DATA_FOLDER
"""

import argparse
import time
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

import gazed
from benchmarks import eyes
from gazed.calibration.fit import calibrate_rows
from gazed.formats.video.footage import open_footage
from gazed.geometry.angles import error_deg
from gazed.mapping.reflections.reducer import Reducer
from gazed.mapping.rows import Rows
from gazed.samples import NO_GLINTS, packed_glints

REMOTE = gazed.Screen(size_mm=(531, 299), size_px=(1920, 1080), distance_mm=450)
WORN = gazed.Screen(size_mm=(1210, 684), size_px=(1920, 1080), distance_mm=940)
FRAMES, SETTLING, RATE_HZ = 12, 3, 25
SLIPS_PX = (0, 4, 10)
WIDTHS = {"Pupil alone": 2, "With reflections": 2 + len(NO_GLINTS)}


def measured(frames):
    """Each frame's signal, and the CPU seconds that its pupil and its reflections took."""
    detect, rows, costs = gazed.PupilDetector(), [], []
    for gray in frames:
        start = time.thread_time()
        pupil, between = detect(gray), time.thread_time()
        spots = packed_glints(detect.glints(gray))
        costs += [(between - start, time.thread_time() - between)] * bool(pupil)
        rows.append([*(pupil[:2] if pupil else (np.nan, np.nan)), *spots])
    return np.array(rows), costs


def rows_of(t, signal, target=None):
    """From a pupil, and any reflections after it."""
    pupil, glints = np.hsplit(signal, [2])
    return Rows.of(t, pupil, target, glints=glints if glints.size else None)


def gaze_of(calibration, t, signal):
    """NaN where it would not be `ok`."""
    return calibration.gaze(rows_of(t, signal))


def median_error_deg(screen, gaze, target):
    gaze = gaze[np.isfinite(gaze[:, 0])]
    return float(error_deg(screen, np.median(gaze, axis=0), target)) if len(gaze) else np.nan


def cost_row(name, calibration, t, signal, finding_s):
    reducer, start = Reducer(calibration.mapper.lamps), time.thread_time()
    reducer.rows(rows_of(t, signal))
    naming_s = (time.thread_time() - start) / len(finding_s)
    costs = 1000 * np.array(
        [*np.median(finding_s, axis=0), np.mean(finding_s, axis=0)[1], naming_s]
    )
    return f"| {name} | {' | '.join(f'{ms:.2f}' for ms in costs)} |"


def remote(folder):
    """Each still becomes half a second of noisy video. The first nine calibrate."""
    print(f"| Sequence | {' | '.join(WIDTHS)} | Worst | Not ok |")
    noise = np.random.default_rng(0).normal(0, 1.5, (FRAMES, 480, 640))
    for name, group in groupby(eyes.read_rows(folder / "targets.csv"), lambda row: row["sequence"]):
        stills = list(group)
        images = (cv2.imread(str(folder / row["file"]), cv2.IMREAD_GRAYSCALE) for row in stills)
        frames = (each.clip(0, 255).astype(np.uint8) for image in images for each in image + noise)
        signal, costs = measured(list(frames))
        targets = np.array([(row["target_x"], row["target_y"]) for row in stills], float)
        targets, number = targets / REMOTE.size_px, np.arange(len(signal))
        t, rows = number / RATE_HZ, (number < 9 * FRAMES) & (number % FRAMES >= SETTLING)
        cells = []
        for width in WIDTHS.values():
            shown = t[rows], signal[rows, :width], targets[number[rows] // FRAMES]
            fitted = calibrate_rows(rows_of(*shown), screen=REMOTE, device="webcam")
            gaze = gaze_of(fitted, t, signal[:, :width]).reshape(-1, FRAMES, 2)[9:, SETTLING:]
            errors = [
                median_error_deg(REMOTE, *each) for each in zip(gaze, targets[9:], strict=True)
            ]
            cells.append(f"{np.nanmedian(errors):.2f}")
        print(
            f"| {name} | {' | '.join(cells)} | {np.nanmax(errors):.1f} | {np.isnan(errors).sum()} |"
        )
        yield cost_row(name, fitted, t, signal, costs)


def worn(folder):
    """Each target is left out in turn. A slip shifts what was found in its frames, diagonally."""
    labels, targets = (eyes.read_rows(folder / name) for name in ("labels.csv", "targets.csv"))
    print(f"| Video | | {' | '.join(f'Slip of {px} px' for px in SLIPS_PX)} |")
    for video, group in groupby(labels, lambda row: row["file"]):
        t = np.array([float(row["time_s"]) for row in group])
        signal, costs = measured(frame.gray for frame in open_footage(folder / video).frames)
        target, spans = np.full((len(t), 2), np.nan), []
        for row in (row for row in targets if row["file"] == video):
            spans.append(np.arange(int(row["first_frame"]), int(row["last_frame"]) + 1))
            offset_mm = float(row["right_mm"]), float(row["down_mm"])
            target[spans[-1]] = 0.5 + np.divide(offset_mm, WORN.size_mm)
        for label, width in WIDTHS.items():
            errors = []
            for span in spans:
                rest = np.setdiff1d(np.concatenate(spans), span)
                fitted = calibrate_rows(
                    rows_of(t[rest], signal[rest, :width], target[rest]), screen=WORN
                )
                slipped = (signal[span, :width] + px / np.sqrt(2) for px in SLIPS_PX)
                gazes = (gaze_of(fitted, t[span], each) for each in slipped)
                errors.append([median_error_deg(WORN, each, target[span[0]]) for each in gazes])
            cells = zip(np.nanmean(errors, axis=0), np.isnan(errors).sum(axis=0), strict=True)
            print(
                f"| {video} | {label} | {' | '.join(f'{e:.2f} ({n} not ok)' for e, n in cells)} |"
            )
        yield cost_row(video, fitted, t, signal, costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "eyes"
    cv2.setNumThreads(1)
    costs = [*remote(folder / "itu"), *worn(folder / "grid9")]
    print(
        "| Footage | Pupil, median ms | Spots, median | Mean | Lamps, mean |",
        *costs,
        sep="\n",
    )


if __name__ == "__main__":
    main()
