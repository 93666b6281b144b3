"""The figures of docs/methods/pursuit.md: real pursuit, then simulated preparations and paths.

A simulated figure is a geometric mean over sessions of people who lag, blink and lapse, on a
lattice of places that were never shown. A real one is a geometric mean over people, on the stops.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from gazed.calibration.fit import calibrate
from gazed.calibration.paths import PATHS
from gazed.calibration.pursuit import smoothed
from gazed.calibration.pursuit.coverage import monomials
from gazed.calibration.showings import find_fixations
from gazed.formats.table import read_table
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen
from simulation.pursuers import SCREEN, TRACKERS, Session, Tracker, session

KINDS = ("quadratic", "auto", "symbolic")
DEVICES = [name for name in TRACKERS if name != "irregular"]


def least_squares(
    t: Floats, eye: Floats, target: Floats, share: float = 1.0, outlier_sd: float = np.inf
) -> Tracker:
    """A quadratic on the middle `share` of the samples, and again without its outliers."""
    seen = np.isfinite(eye + target).all(axis=1)
    seen &= abs(t - (t[0] + t[-1]) / 2) <= share * np.ptp(t) / 2
    eye, target = eye[seen], target[seen]

    def terms(signal):
        return monomials((signal - eye.mean(axis=0)) / eye.std(axis=0), 2)

    design = terms(eye)
    residual = target - design @ np.linalg.lstsq(design, target, rcond=None)[0]
    kept = (abs(residual) < outlier_sd * residual.std(axis=0)).all(axis=1)
    weights = np.linalg.lstsq(design[kept], target[kept], rcond=None)[0]
    return lambda signal: terms(signal) @ weights


def raw_quadratic(one: Session, *cleaning: float) -> float:
    return one.error_deg(least_squares(*one.samples, *cleaning))


def real(folder: Path, until_s: float = np.inf) -> None:
    """Calibrate on the glides before `until_s`. Test on the stops after that, or else on all."""
    screen, errors, accepted = Screen(**json.loads((folder / "screen.json").read_text())), [], 0
    for table in map(read_table, sorted(folder.glob("*.csv"))):
        early = table.t < until_s
        glides = (table.phase == "calibration") & early
        still = (table.phase == "validation") & (early.all() | ~early)
        samples = table.t[glides], table.eye[glides], table.target[glides]
        eye, target = table.eye[still], table.target[still]
        stops = find_fixations(table.t[still], target)[0]
        signals = np.array([np.nanmedian(eye[rows], axis=0) for rows in stops])
        places = [target[rows.start] for rows in stops]
        fits = [calibrate(*samples, screen=screen, mapper=kind, seconds=0) for kind in KINDS]
        accepted += fits[KINDS.index("auto")].accepted
        predictors = least_squares(*samples), *(fit.predict for fit in fits)
        errors.append(
            [error_deg(screen, predict(signals), places).mean() for predict in predictors]
        )
    print(f"\nGlides until {until_s} s: {accepted} of {len(errors)} people accepted")
    for name, column in zip(("least squares", *KINDS), np.transpose(errors), strict=True):
        ratios = column / np.transpose(errors)[0]
        print(f"  {name:14} {gmean(column):.2f}° {gmean(ratios):.2f}x, worst {ratios.max():.2f}x")


def prepared(one: Session, kind: str) -> float:
    return one.error_deg(calibrate(*one.samples, screen=SCREEN, mapper=kind, seconds=0).predict)


def sessions(repeats: int, **settings) -> list[Session]:
    return [
        session(2000 + 100 * number + repeat, tracker, **settings)
        for number, tracker in enumerate(DEVICES)
        for repeat in range(repeats)
    ]


def row(name: str, runs: list[Session], measures: Iterable[Callable[[Session], float]]) -> None:
    cells = (f"{gmean([measure(one) for one in runs]):.2f}" for measure in measures)
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4, help="sessions for each tracker")
    parser.add_argument("data", type=Path, nargs="?", help="the data folder, for real pursuit")
    arguments = parser.parse_args()
    if arguments.data:
        for until_s in np.inf, 56:
            real(arguments.data / "calibration/phone", until_s)
    repeats = arguments.repeats
    each_kind = [lambda one, kind=kind: prepared(one, kind) for kind in KINDS]

    runs = sessions(repeats)
    print("| Step | Error (°) |\n|---|---|")
    row("Quadratic on all samples", runs, [raw_quadratic])
    row("Trimmed, without outliers beyond 3 sd", runs, [lambda one: raw_quadratic(one, 0.9, 3)])
    for kind, measure in zip(KINDS, each_kind, strict=True):
        row(f"Prepared, `{kind}`", runs, [measure])
    filtered = [replace(one, eye=smoothed(one.t, one.eye)) for one in runs]
    row("1€ filter, prepared, `symbolic`", filtered, each_kind[-1:])

    print("\n| Path |", " | ".join(KINDS), "|\n|---|---|---|---|")
    for shape in (*PATHS, "vor"):
        row(shape, sessions(repeats, shape=shape), each_kind)
    for seconds in (10, 40):
        row(f"lissajous, {seconds} s", sessions(repeats, seconds=seconds), each_kind)
    for rate_hz in (25, 1000):
        row(f"lissajous, {rate_hz} Hz", sessions(repeats, rate_hz=rate_hz), each_kind)


if __name__ == "__main__":
    main()
