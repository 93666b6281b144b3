"""How the SVR's settings and the small layouts were chosen, and what each kind of mapper costs.

python -m benchmarks.mappers DATA_FOLDER [svr | layouts | kinds]
"""

import sys
import time
import timeit
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from gazed.calibration.data import gather_rows
from gazed.calibration.fit import calibrate_rows, fit_mapper
from gazed.calibration.layouts import PAPER_POINTS
from gazed.calibration.study import Studied, TargetSet, named_layouts, score_layout
from gazed.calibration.validation import sample_errors
from gazed.formats.calibration_file import CalibrationFile
from gazed.mapping import radial
from gazed.mapping.kinds import kind_names
from gazed.mapping.mapper import EyeMap
from gazed.recording.fit_setup import SCREEN_FILE, read_screen

DEVICES = {"vog": "webcam", "jazz": "jazz-novo", "vive": None}
# The paper's point numbers: each pair lies opposite about the centre, which is number 9.
OPPOSITES = ((1, 7), (5, 8), (2, 4), (3, 6), (10, 11), (12, 13))


def _session(file, screen, device):
    return Studied(file.path.name, screen, file.calibration().rows, file.validation().rows, device)


def read_sessions(data: Path, name: str) -> list[Studied]:
    folder = data / "calibration" / name
    screen = read_screen(folder / SCREEN_FILE)
    return [
        _session(CalibrationFile(path), screen, DEVICES[name])
        for path in sorted(folder.glob("*.csv"))
    ]


def svr_settings(sets: dict[str, list[Studied]]) -> None:
    """Geometric mean E_deg, from the first eye. A spread of None leaves the device's own units."""

    def error(session: Studied, spread: float | None, epsilon: float) -> float:
        eye = gather_rows(session.calibration, session.screen).eyes[0]
        spread = spread or float(np.mean(eye.scale))
        mapped = EyeMap(
            radial.export_svr(radial.train_svr(eye.points, spread, epsilon)), eye.centre, eye.scale
        )
        signal, target = session.validation.eye, session.validation.target
        return sample_errors(mapped.predict(signal[:, :2]), target, session.screen).e_deg

    print("spread epsilon", *sets)
    spreads, epsilons = (0.015, 0.03, 0.06, 0.12, 1.0, None), (0.002, 0.01, 0.03, 0.1)
    for setting in (
        *product(spreads, [radial.SVR_EPSILON]),
        *product([radial.SVR_SPREAD], epsilons),
    ):
        errors = [gmean([error(each, *setting) for each in group]) for group in sets.values()]
        print(*setting, *(f"{value:.2f}" for value in errors), f"all {gmean(errors):.2f}")


def layouts(sets: dict[str, list[Studied]]) -> None:
    """Geometric mean error of auto and of a polynomial, for each candidate layout."""
    for name, size in product(("vog", "jazz"), (5, 7, 9, 11)):
        candidates = dict(_candidates(size))
        mappers = ("auto", "linear" if size == 5 else "quadratic")
        logs = np.log(
            [[_shape_errors(s, points, mappers) for points in candidates] for s in sets[name]]
        )
        both = logs.mean(axis=2)
        left_out = np.exp(
            both[np.arange(len(both)), (both.sum(axis=0) - both).argmin(axis=1)].mean()
        )
        print(f"{name}, {size} points:", *mappers, f"both (chosen on the others: {left_out:.2f})")
        rows = zip(np.exp(logs.mean(axis=0)), candidates, strict=True)
        for errors, points in sorted(rows, key=lambda row: row[0].prod()):
            figures = (f"{error:.2f}" for error in (*errors, gmean(errors)))
            print(" ", *figures, candidates[points], *named_layouts().get(points, []), flush=True)


def _candidates(size: int) -> Iterator[tuple[TargetSet, list[int]]]:
    """The layouts that are symmetric about the centre, reach all four sides, and are not a line."""
    for chosen in combinations(OPPOSITES, size // 2):
        numbers = sorted([9, *np.ravel(chosen).tolist()])
        points = tuple(sorted(PAPER_POINTS[number - 1] for number in numbers))
        if (
            np.ptp(points, axis=0).min() > 0.8
            and abs(np.corrcoef(points, rowvar=False)[0, 1]) < 0.99
        ):
            yield points, numbers


def _shape_errors(session: Studied, points: TargetSet, mappers: Sequence[str]) -> list[float]:
    """E_deg less the median offset: with it, drift would favour the points that were shown last."""
    shown = session.calibration.target
    # The recordings begin with an extra showing of the centre, which a layout does not have.
    rows = np.logical_or.accumulate((shown != 0.5).any(axis=1))
    rows &= (shown[:, None] == points).all(axis=2).any(axis=1)
    data = gather_rows(session.calibration[rows], session.screen)
    eye, target = session.validation.eye, session.validation.target
    gazes = (fit_mapper(data, mapper, session.device).predict(eye) for mapper in mappers)
    centred = (gaze - np.nanmedian(gaze - target, axis=0) for gaze in gazes)
    return [sample_errors(gaze, target, session.screen).e_deg for gaze in centred]


def kinds(sets: dict[str, list[Studied]]) -> None:
    """Geometric mean E_deg from all calibration targets, and processor time on one recording."""
    print("kind", *sets, "fit_and_gate_ms sample_us")
    one = sets["jazz"][0]
    for kind in kind_names():
        errors = [
            gmean([score_layout(each, kind, each.targets).e_deg for each in group])
            for group in sets.values()
        ]
        start = time.process_time()
        fitted = calibrate_rows(one.calibration, screen=one.screen, mapper=kind, seconds=0)
        eye = fitted.mapper.eyes[0]
        fit_ms = 1000 * (time.process_time() - start)
        names = {"point": eye.point, "x": eye.centre[0], "y": eye.centre[1]}
        timer = timeit.Timer("point(x, y)", timer=time.process_time, globals=names)
        sample_us = 1e6 * min(timer.repeat(50, 200)) / 200
        print(
            kind, *(f"{value:.2f}" for value in errors), f"{fit_ms:.0f} {sample_us:.1f}", flush=True
        )


def main() -> None:
    parts = {"svr": svr_settings, "layouts": layouts, "kinds": kinds}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    sets = {name: read_sessions(Path(sys.argv[1]), name) for name in DEVICES}
    for name in sys.argv[2:] or parts:
        parts[name](sets)


if __name__ == "__main__":
    main()
