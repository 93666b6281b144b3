"""The anytime search: ever better symbolic calibrations, while the first is already in use."""

import math
from collections.abc import Iterator

from numpy.typing import ArrayLike

from gazed.calibration.data import gather_rows
from gazed.calibration.device import DeviceLike
from gazed.calibration.fit import Calibration, fit_data
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.mapping.symbolic import Formula
from gazed.mapping.symbolic.fitting import search
from gazed.runtime.countdown import countdown


def improve(
    t: ArrayLike,
    eye: ArrayLike,
    target: ArrayLike,
    *,
    screen: Screen,
    device: DeviceLike = None,
    seconds: float = 30.0,
    seed: int = 0,
) -> Iterator[Calibration]:
    """Search on from `calibrate(..., mapper="symbolic", seconds=0)`, both eyes in turn.

    Each calibration yielded has passed the gate, and has a lower cross-validated error than the one
    before. The search ends at once if the first is refused, is a fallback, or has too few targets.
    """
    return improve_rows(Rows.of(t, eye, target), screen, device, seconds, seed)


def improve_rows(
    rows: Rows, screen: Screen, device: DeviceLike, seconds: float, seed: int = 0
) -> Iterator[Calibration]:
    """`improve`, for samples with every channel that the tracker has."""
    in_time = countdown(seconds)
    data = gather_rows(rows, screen, seed=seed)
    best = fit_data(data, "symbolic", device)
    if not best.accepted or best.mapper is None or best.mapper.kind != "symbolic":
        return
    formulas: list[Formula | None] = [one.model if one else None for one in best.mapper.eyes]
    runs = {}
    for number, eye in enumerate(data.eyes):
        if eye and (formula := formulas[number]) and (track := best.tracks[number]):
            runs[number] = search(formula, eye.without(track.response.pupil).points)
    while runs and in_time():
        found = {number: next(run, None) for number, run in runs.items()}
        runs = {number: run for number, run in runs.items() if found[number]}
        latest = [found.get(number) or formula for number, formula in enumerate(formulas)]
        if latest != formulas:
            formulas, rival = latest, fit_data(data, "symbolic", device, latest)
            if rival.accepted and _error_deg(rival) < _error_deg(best):
                best = rival
                yield best


def _error_deg(calibration: Calibration) -> float:
    error_deg = calibration.findings.error_deg
    return math.inf if error_deg is None else error_deg
