"""What pursuit calibration gains from its preparation, and from each path. All simulated."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy.stats import gmean

from benchmarks.pursuers import SCREEN, TRACKERS, Session, session
from gazed.calibration.fit import calibrate
from gazed.calibration.paths import PATHS
from gazed.calibration.pursuit import smoothed
from gazed.calibration.pursuit.coverage import monomials

KINDS = ("quadratic", "auto", "symbolic")
DEVICES = [name for name in TRACKERS if name != "irregular"]


def raw_quadratic(one: Session, share: float = 1.0, outlier_sd: float = np.inf) -> float:
    """Least squares on the middle `share` of the samples, and again without its outliers."""
    seen = np.isfinite(one.eye + one.target).all(axis=1)
    seen &= abs(one.t - one.t.mean()) <= share * np.ptp(one.t) / 2
    eye, target = one.eye[seen], one.target[seen]

    def terms(signal):
        return monomials((signal - eye.mean(axis=0)) / eye.std(axis=0), 2)

    design = terms(eye)
    residual = target - design @ np.linalg.lstsq(design, target, rcond=None)[0]
    kept = (abs(residual) < outlier_sd * residual.std(axis=0)).all(axis=1)
    weights = np.linalg.lstsq(design[kept], target[kept], rcond=None)[0]
    return one.error_deg(lambda signal: terms(signal) @ weights)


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
    repeats = parser.parse_args().repeats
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
