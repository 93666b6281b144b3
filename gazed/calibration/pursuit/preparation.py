"""Turn samples taken while a target moved into clean pairs of eye and target positions.

Hassoumi et al. (2019) drop the first and last 5%, duplicates and outliers. This also takes out the
eye's lag, and drops blinks, catch-up saccades and stretches where the eye did not follow. The same
steps serve VOR calibration, where the target moves in the scene image because the head turns.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gazed.calibration.pursuit.coverage import coverage, determined_degree
from gazed.calibration.pursuit.following import follow, lag_at_start
from gazed.calibration.pursuit.grid import (
    PAUSE_S,
    STEP_S,
    CellMask,
    delayed,
    resample,
    robust_sd,
    widen,
    windows,
)
from gazed.calibration.pursuit.lag import (
    LEAST_S,
    MOST_S,
    UNKNOWN,
    estimate_lag,
    possible_miss_s,
)
from gazed.geometry.angles import Floats, to_deg
from gazed.geometry.screen import Screen
from gazed.mapping.mapper import split_eyes
from gazed.signal.smoothing import OneEuro

MAX_POINTS = 300
MAX_DURATION_S = 3600
MIN_DURATION_S = 3.0

_TRIMMED_SHARE = 0.05
_ONSET_S = 0.15  # the eye needs this long to catch a target that starts to move
_BLINK_MARGIN_CELLS = 4
_POINT_CELLS = 5
_STRETCH_S = 1.0
_MAX_STRETCHES = 30
_MIN_KEPT_SHARE = 0.25
_MIN_WIDTH_SD_DEG = 0.75
_LOW_COVERAGE = 0.25
_MIDDLE = 0.1  # as a share of the path's width or height
_NOTED_TURN_DEG = 0.4


@dataclass(frozen=True)
class Pursuit:
    """Points to fit, each a mean over 0.1 s, and what was learned in making them.

    `eye` is NaN where one of two eyes is unusable. `target` is where the target had been `lag_ms`
    earlier. Errors within one `stretch` are correlated, so hold out whole stretches. `degree` is
    that of the highest polynomial which the path determines, or 0 if there are `reasons` to refuse.
    """

    t: Floats
    eye: Floats
    target: Floats
    stretch: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    lag_ms: float = 0.0
    kept_share: float = 0.0
    coverage: float = 0.0
    degree: int = 0
    notes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    turned_deg: float = 0.0
    """How far all points may be turned about the path's centre, where it leaves the lag open."""


def prepare(t: Floats, eye: Floats, target: Floats, screen: Screen) -> Pursuit:
    """Clean t (n,), eye (n, 2 or 4) and target (n, 2), with NaN where either was not seen."""

    def refused(reason: str, kept_share: float = 0.0) -> Pursuit:
        return Pursuit(t[:0], eye[:0], target[:0], kept_share=kept_share, reasons=(reason,))

    rows = np.flatnonzero(np.isfinite(t) & np.isfinite(target).all(axis=1))
    rows = rows[np.argsort(t[rows], kind="stable")]
    t, eye, target = t[rows], eye[rows], target[rows]
    steps = np.diff(t, prepend=t[:1])
    clock = np.cumsum(np.minimum(steps, 2 * PAUSE_S))
    duration_s = steps[steps <= PAUSE_S].sum()
    if duration_s < MIN_DURATION_S or clock[-1] > MAX_DURATION_S:
        return refused(
            f"The moving target was seen for {duration_s:.1f} s, but {MIN_DURATION_S:g} to "
            f"{MAX_DURATION_S} s are needed. Check that it was in view and that t is in seconds."
        )

    grid = np.arange(0, clock[-1], STEP_S)
    path = _without_strays(resample(clock, target, grid))
    if _is_narrow(to_deg(screen, path)):
        return refused("The target barely moved, or moved along one line. Use a wider path.")

    elapsed_s, pass_s = _passes(clock, steps > PAUSE_S, grid)
    eyes = [resample(clock, one, grid) for one in split_eyes(eye)]
    unblinking = [_normalised(one, ~_near_blink(one)) for one in eyes]
    usable = [np.where((elapsed_s > _ONSET_S)[:, None], one, np.nan) for one in unblinking]
    path_deg = to_deg(screen, path)
    lag, followed = follow(usable, path_deg)
    late_s = max(float(grid[followed.any(axis=0).argmax()]) - _ONSET_S, 0.0)
    turned_deg = _way_deg(possible_miss_s(lag, late_s), path_deg)
    if turned_deg < _NOTED_TURN_DEG and lag.sd_s < UNKNOWN.sd_s / 2:
        turned_deg = 0.0
    elif start := lag_at_start(unblinking, followed, path_deg, lag):
        is_in_range = LEAST_S < start.seconds < MOST_S
        lag = estimate_lag(usable, list(followed), path_deg, start) if is_in_range else start
        turned_deg = _way_deg(2 * lag.sd_s, path_deg)
    shown = delayed(path, lag.seconds)
    untrimmed = abs(elapsed_s - pass_s / 2) < (0.5 - _TRIMMED_SHARE) * pass_s
    offered = untrimmed & ~np.isnan(shown[:, 0])
    followed &= offered
    kept_share = float(followed.any(axis=0).sum() / max(offered.sum(), 1))
    times, eye_points, target_points = _points(grid, eyes, shown, followed)
    if kept_share < _MIN_KEPT_SHARE or _is_narrow(to_deg(screen, target_points)):
        return refused(
            f"The eye followed the target along only {kept_share:.0%} of its path. "
            "Check that the eye is tracked, and repeat with a slower target.",
            kept_share,
        )
    if not LEAST_S + STEP_S < lag.seconds < MOST_S - STEP_S:
        return refused(
            f"The eye seems to be {1000 * abs(lag.seconds):.0f} ms or more out of step with the "
            "target. Check that both are on one clock, and the source's and screen's delay_ms.",
            kept_share,
        )

    degree, covered = determined_degree(target_points), coverage(target_points)
    return Pursuit(
        t=np.interp(times, clock, t),
        eye=eye_points,
        target=target_points,
        stretch=_stretches(len(times)),
        lag_ms=1000 * lag.seconds,
        kept_share=kept_share,
        coverage=covered,
        degree=degree,
        notes=_notes(turned_deg, degree, covered, _crosses_its_middle(target_points)),
        turned_deg=turned_deg,
    )


def smoothed(t: Floats, eye: Floats, min_cutoff_hz: float = 3.0, beta: float = 1.0) -> Floats:
    """The paper's optional 1€ smoothing, with `beta` per standard deviation of the signal.

    Apply it before calibrating. Most of the filter's delay is then taken out with the eye's lag.
    """

    def filtered(column: Floats) -> list[float]:
        seen = column[np.isfinite(column)]
        spread = float(seen.std()) if len(seen) else 0.0
        one_euro = OneEuro(min_cutoff_hz, beta / (spread or 1))
        return list(map(one_euro, t.tolist(), column.tolist()))

    return np.column_stack([filtered(column) for column in eye.T])


def _without_strays(path: Floats) -> Floats:
    """The path without false detections, which jump away from their neighbours."""
    stray = path - np.median(windows(path, 11), axis=2)
    limit = np.maximum(8 * robust_sd(stray), 0.03)
    return np.where(widen(np.max(abs(stray) / limit, axis=1) > 1, 1)[:, None], np.nan, path)


def _is_narrow(points_deg: Floats) -> bool:
    seen = points_deg[np.isfinite(points_deg[:, 0])]
    return len(seen) < 20 or bool(np.linalg.eigvalsh(np.cov(seen.T))[0] < _MIN_WIDTH_SD_DEG**2)


def _passes(clock: Floats, resumed: CellMask, grid: Floats) -> tuple[Floats, Floats]:
    """For each cell, how far it is into its pass of the target, and how long that pass is."""
    first = np.r_[0, np.flatnonzero(resumed)]
    start, end = clock[first], clock[np.r_[first[1:] - 1, -1]]
    which = np.searchsorted(start, grid, side="right") - 1
    return grid - start[which], (end - start)[which]


def _near_blink(eye: Floats) -> CellMask:
    """The cells that are lost or near a blink, where the lid drags the detected pupil."""
    lost = np.isnan(eye[:, 0])
    # The first cell is lost for want of a sample before it, which is no blink.
    return lost | widen(np.r_[False, lost[1:]], _BLINK_MARGIN_CELLS)


def _normalised(eye: Floats, keep: CellMask) -> Floats:
    if not keep.any():
        return np.full_like(eye, np.nan)
    centred = eye - np.median(eye[keep], axis=0)
    # On some paths an axis rests most of the time, and its usual spread is then only its noise.
    spread = np.maximum(robust_sd(centred[keep]), np.quantile(abs(centred[keep]), 0.9, axis=0) / 2)
    unit = np.clip(centred / np.where(spread > 0, spread, np.inf), -20, 20)
    return np.where(keep[:, None], unit, np.nan)


def _points(
    grid: Floats, eyes: list[Floats], shown: Floats, followed: CellMask
) -> tuple[Floats, Floats, Floats]:
    """Means over blocks of cells. Both eyes and the target are averaged over the same cells."""
    blocks = np.arange(len(grid) // _POINT_CELLS * _POINT_CELLS).reshape(-1, _POINT_CELLS)
    good = followed[:, blocks]
    used = good.mean(axis=2) > 0.5
    cells = (good | ~used[:, :, None]).all(axis=0)
    chosen = np.flatnonzero(used.any(axis=0))
    if len(chosen) > MAX_POINTS:
        chosen = chosen[np.linspace(0, len(chosen) - 1, MAX_POINTS).astype(int)]

    def means(values: Floats) -> Floats:
        return np.asarray(values[blocks[chosen]].mean(axis=1, where=cells[chosen, :, None]))

    eye = np.where(np.repeat(used.T[chosen], 2, axis=1), means(np.hstack(eyes)), np.nan)
    return means(grid[:, None]).ravel(), eye, means(shown)


def _stretches(points: int) -> NDArray[np.intp]:
    count = round(points * _POINT_CELLS * STEP_S / _STRETCH_S)
    return np.arange(points) * min(max(count, 5), _MAX_STRETCHES) // points


def _way_deg(seconds: float, path_deg: Floats) -> float:
    """How far the target usually goes in so many seconds."""
    return seconds * float(np.nanmedian(np.hypot(*np.diff(path_deg, axis=0).T))) / STEP_S


def _crosses_its_middle(path: Floats) -> bool:
    middle = (path.min(axis=0) + path.max(axis=0)) / 2
    return bool((abs(path - middle) / np.ptp(path, axis=0)).max(axis=1).min() < _MIDDLE)


def _notes(turned_deg: float, degree: int, covered: float, crosses_middle: bool) -> tuple[str, ...]:
    notes = []
    if turned_deg:
        notes.append(
            "On this path a lag cannot be told from a tilted camera, so gaze may be off by "
            f"{turned_deg:.1f}°, which the error includes. Validate, or use a path that turns both "
            "ways, such as 'lissajous'."
        )
    if degree == 1 and crosses_middle:
        notes.append(
            "This path alone does not determine a quadratic: it says nothing of the corners. "
            "Add a fixation in each, or use a path that reaches them."
        )
    elif degree == 1:
        notes.append(
            "This path alone does not determine a quadratic: it says nothing of its inside. "
            "Add a fixation in the middle, or use a path that crosses the middle."
        )
    if covered < _LOW_COVERAGE:
        notes.append(f"The path covers {covered:.0%} of the screen; the rest is extrapolated.")
    return tuple(notes)
