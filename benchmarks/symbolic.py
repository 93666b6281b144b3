"""Symbolic regression beside a quadratic, Operon and gplearn, all on the same cleaned points.

Budgets are seconds of processor time for both axes together. Needs pyoperon and gplearn.
The full run is --repeats 4 --seconds 1 10 30, and takes about an hour.
"""

import argparse
import time
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks import engines
from benchmarks.accuracy import miss_deg
from benchmarks.priors import joined, read_recordings
from gazed.calibration.data import EyeData, gather
from gazed.calibration.fit import calibrate
from gazed.geometry.angles import Floats
from gazed.mapping.mapper import normalise
from gazed.mapping.polynomial import CUBIC, QUADRATIC
from gazed.mapping.symbolic import fitting
from gazed.mapping.symbolic.evolution import generations
from simulation.pursuers import SCREEN, TRACKERS, session

Predict = Callable[[Floats], Floats]
TRAINING_TARGETS = 14


def anytime(eye: EyeData, engine, budgets_s: Sequence[float]) -> Iterator[Predict]:
    start = time.process_time()
    formula = fitting.start(eye.points)
    better = fitting.search(formula, eye.points, engine)
    for seconds in budgets_s:
        while time.process_time() - start < seconds:
            formula = next(better, formula)
        yield formula.predict


def both_axes(each: Sequence[Predict]) -> Predict:
    return lambda inputs: np.column_stack([one(np.asfortranarray(inputs)) for one in each])


def contenders(eye: EyeData, budgets_s: Sequence[float]) -> Iterator[tuple[str, Predict]]:
    points, halves = eye.points, [seconds / 2 for seconds in budgets_s]
    inputs, targets = (
        (points.eye, points.target) if points.moving.any() else (eye.signals, eye.targets)
    )
    yield "Quadratic", QUADRATIC.fit(points).predict
    yield "Cubic", CUBIC.fit(points).predict
    runs = {
        "`symbolic`": anytime(eye, generations, budgets_s),
        "Operon inside the guards": anytime(eye, engines.guarded_operon, budgets_s[:1]),
        "Operon": (both_axes([engines.operon(inputs, y, s, 0) for y in targets.T]) for s in halves),
        "gplearn": map(
            both_axes,
            zip(*(list(engines.gplearn(inputs, y, halves, 0)) for y in targets.T), strict=True),
        ),
    }
    yield "`symbolic`, 0 s", fitting.start(points).predict
    for name, run in runs.items():
        for seconds, predict in zip(budgets_s, run, strict=False):
            yield f"{name}, {seconds:g} s", predict


def compare(eye: EyeData, score: Callable[[Predict], float], budgets_s) -> dict[str, float]:
    return {
        name: score(lambda raw, predict=predict: predict(normalise(raw, eye.centre, eye.scale)))
        for name, predict in contenders(eye, budgets_s)
    }


def show(columns: dict[str, list[dict[str, float]]]) -> None:
    """Geometric means of the error in degrees, and the ratio of the last to the quadratic's."""
    last = [*columns.values()][-1]
    print("\n| |", " | ".join(columns), "| × quadratic |\n" + "|---" * (len(columns) + 2) + "|")
    for name in last[0]:
        cells = [gmean([run[name] for run in runs]) for runs in columns.values()]
        cells.append(cells[-1] / gmean([run["Quadratic"] for run in last]))
        print(f"| {name} |", " | ".join(f"{cell:.2f}" for cell in cells), "|", flush=True)


def simulated(trackers: Sequence[str], repeats: int, budgets_s: Sequence[float]) -> None:
    columns: dict[str, list[dict[str, float]]] = {}
    for tracker in trackers:
        for repeat in range(repeats):
            one = session(1000 + 100 * list(TRACKERS).index(tracker) + repeat, tracker)
            eye = gather(*one.samples, screen=SCREEN).eyes[0]
            columns.setdefault(tracker, []).append(compare(eye, one.error_deg, budgets_s))
    show(columns | {"All": [run for runs in columns.values() for run in runs]})


def real(folder: Path, seconds: float) -> None:
    runs = []
    for screen, *phases in read_recordings(folder):
        windows = [window for phase in phases for window in phase]

        def score(predict: Predict, screen=screen, tests=windows[TRAINING_TARGETS:]) -> float:
            with np.errstate(all="ignore"):
                misses = [miss_deg(screen, predict(window.eye), window) for window in tests]
            return float(np.nan_to_num(misses, nan=90).mean())

        eye = gather(*joined(windows[:TRAINING_TARGETS]), screen=screen).eyes[0]
        runs.append(compare(eye, score, [seconds]))
    show({f"{len(runs)} recordings": runs})


def costs() -> None:
    def least_s(work: Callable[[], object], number: int) -> float:
        return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=5)) / number

    for tracker in ("head camera", "irregular"):
        one = session(0, tracker)
        for kind in ("auto", "symbolic"):

            def fit(one=one, kind=kind):
                return calibrate(*one.samples, screen=SCREEN, mapper=kind, seconds=0)

            eye = fit().mapper.eyes[0]
            point_s = least_s(lambda eye=eye: eye.point(*eye.centre), 5000)
            fit_s = least_s(fit, 1)
            print(f"{tracker}, {kind}: fit {1e3 * fit_s:.0f} ms, sample {1e6 * point_s:.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the data folder, for real fixations")
    parser.add_argument("--repeats", type=int, default=1, help="sessions for each tracker")
    parser.add_argument("--seconds", type=float, nargs="+", default=[1], help="rising budgets")
    parser.add_argument("--trackers", nargs="+", choices=TRACKERS, default=list(TRACKERS))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Model contains no variables")
    costs()
    if options.repeats:
        simulated(options.trackers, options.repeats, options.seconds)
    if options.data:
        real(options.data / "calibration" / "vog", options.seconds[0])


if __name__ == "__main__":
    main()
