"""How late the eye follows a moving target, and when it does not follow at all.

Everything here is on a uniform grid of `STEP_S`, with NaN where a signal is missing. The eye is
modelled as a polynomial of the delayed target, the reverse of a mapper: blinks and lapses are then
errors in the response, which robust regression resists, and not in the regressors, which it cannot.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gazed.angles import Floats
from gazed.calibration.coverage import monomials

Mask: TypeAlias = NDArray[np.bool_]

STEP_S = 0.02
LAG_RANGE_S = (-0.2, 0.4)
TYPICAL_LAG_S = 0.05

_LAG_PRIOR_SD_S = 0.1
_INDEPENDENT_S = 0.5  # about how long the eye's own error stays correlated
_MIN_CELLS = 50
_MAX_FITTED_CELLS = 1000
_MAD_TO_SD = 1.4826
_MIN_SD_DEG = 0.12
_OUTLIER_SD = 4.0
_SACCADE_SD = 5.0
_MIN_SACCADE_DEG_S = 15.0
_PEARSON_CELLS = 19
_MIN_LOCAL_PEARSON = 0.5
_MIN_OVERALL_PEARSON = 0.7


@dataclass(frozen=True)
class Following:
    """The lag, whether the data or only the prior gave it, and a mask (eyes, cells) of pursuit."""

    lag_s: float
    lag_measured: bool
    followed: Mask


def follow(eyes: list[Floats], target_deg: Floats) -> Following:
    """Alternate between choosing the cells that are pursuit and finding the lag that fits them."""
    lag_s, measured = TYPICAL_LAG_S, False
    # A plane cannot bend towards a lapse, so the lapses are gone before a cubic is tried.
    masks = [np.isfinite(eye[:, 0]) for eye in eyes]
    for degree in (1, 2, 3):
        shown = delayed(target_deg, lag_s)
        masks = [_pursuing(e, shown, m, degree) for e, m in zip(eyes, masks, strict=True)]
        lag_s, measured = _lag(eyes, masks, target_deg, min(degree + 1, 3))
    shown = delayed(target_deg, lag_s)
    masks = [_pursuing(e, shown, m, 3) for e, m in zip(eyes, masks, strict=True)]
    masks = [m & _correlated(e[m], shown[m]) for e, m in zip(eyes, masks, strict=True)]
    return Following(lag_s, measured, np.array(masks))


def delayed(signal: Floats, lag_s: float, cells: NDArray[np.intp] | None = None) -> Floats:
    """The signal as it was `lag_s` before each of the cells."""
    position = (np.arange(len(signal)) if cells is None else cells) - lag_s / STEP_S
    before = np.clip(position.astype(int), 0, len(signal) - 2)
    part = (position - before)[:, None]
    values = signal[before] * (1 - part) + signal[before + 1] * part
    return np.where((part >= 0) & (part <= 1), values, np.nan)


def windows(signal: Floats, cells: int) -> Floats:
    """A view (n, 2, cells) of each cell's neighbourhood, NaN beyond the ends."""
    padded = np.pad(signal, [(cells // 2, cells // 2), (0, 0)], constant_values=np.nan)
    return sliding_window_view(padded, cells, axis=0)


def widen(mask: Mask, cells: int) -> Mask:
    """The mask, extended by `cells` on both sides."""
    return np.convolve(mask, np.ones(2 * cells + 1))[cells : cells + len(mask)] > 0


def robust_sd(values: Floats) -> Floats:
    """The spread about zero of each column, ignoring outliers and rows with NaN."""
    finite = values[np.isfinite(values[:, 0])]
    return _MAD_TO_SD * np.median(np.abs(finite), axis=0) if len(finite) else np.zeros(2)


def _thinned(mask: Mask) -> NDArray[np.intp]:
    cells = np.flatnonzero(mask)
    return cells[:: 1 + len(cells) // _MAX_FITTED_CELLS]


def _design(target_deg: Floats, degree: int) -> Floats:
    return monomials(target_deg / 20, degree)


def _solve(design: Floats, values: Floats, weights: Floats | float = 1.0) -> Floats:
    weighted = design.T * weights
    gram = weighted @ design
    ridge = 1e-9 * np.diag(gram.diagonal() + 1e-9)
    return np.asarray(np.linalg.solve(gram + ridge, weighted @ values), dtype=float)


def _robust_fit(design: Floats, values: Floats) -> Floats:
    """Reweighted least squares with Cauchy's weights."""
    weights = np.ones(len(design))
    for _ in range(8):
        coefficients = _solve(design, values, weights)
        residual = values - design @ coefficients
        weights = 1 / (1 + ((residual / (2 * robust_sd(residual) + 1e-9)) ** 2).sum(axis=1))
    return coefficients


def _pursuing(eye: Floats, shown_deg: Floats, trusted: Mask, degree: int) -> Mask:
    """The cells without a saccade, a lapse or an outlier, by a model of the `trusted` cells."""
    present = np.isfinite(eye[:, 0] + shown_deg[:, 0])
    cells = _thinned(trusted & present)
    if len(cells) < _MIN_CELLS:
        return np.zeros_like(present)
    design = _design(shown_deg, degree)
    expected = design @ _robust_fit(design[cells], eye[cells])
    gain = _solve(monomials(shown_deg[cells], 1), expected[cells])[1:]
    miss_deg = (eye - expected) @ np.linalg.pinv(gain)

    sd_deg = np.maximum(robust_sd(miss_deg[cells]), _MIN_SD_DEG)
    outlier = np.linalg.norm(miss_deg / sd_deg, axis=1) > _OUTLIER_SD
    slip_deg_s = np.gradient(miss_deg, STEP_S, axis=0)
    slip_sd = robust_sd(slip_deg_s[cells])
    limit = np.maximum(_SACCADE_SD * slip_sd, _MIN_SACCADE_DEG_S)
    saccade = np.linalg.norm(slip_deg_s / limit, axis=1) > 1
    noise_deg = max(2 * STEP_S * float(np.linalg.norm(slip_sd)), _MIN_SD_DEG)
    gaze_deg = np.where(saccade[:, None], np.nan, shown_deg + miss_deg)
    lapse = _uncorrelated(gaze_deg, shown_deg, noise_deg)
    return present & ~widen(outlier | saccade, 1) & ~widen(lapse, 3)


def _uncorrelated(gaze_deg: Floats, shown_deg: Floats, noise_deg: float) -> Mask:
    """Where gaze and target move differently, by Pearson's r over both axes in a sliding window.

    Where neither moves by much more than the noise, r says nothing and the cell is not marked.
    """
    missing = windows(gaze_deg + shown_deg, _PEARSON_CELLS)
    present = np.isfinite(missing)
    count = np.maximum(present.sum(axis=2, keepdims=True), 1)

    def deviations(signal: Floats) -> Floats:
        values = np.where(present, windows(signal, _PEARSON_CELLS), 0)
        centred = values - values.sum(axis=2, keepdims=True) / count
        return np.asarray(centred * present / np.sqrt(count))

    gaze, shown = deviations(gaze_deg), deviations(shown_deg)
    gaze_sd, shown_sd = (np.sqrt((d * d).sum(axis=(1, 2))) for d in (gaze, shown))
    low = (gaze * shown).sum(axis=(1, 2)) <= _MIN_LOCAL_PEARSON * gaze_sd * shown_sd
    return np.asarray(low & (np.maximum(gaze_sd, shown_sd) > 2 * noise_deg))


def _correlated(eye: Floats, shown_deg: Floats) -> bool:
    """Whether the eye signal as a whole says where the target was, on both axes."""
    if len(eye) < _MIN_CELLS:
        return False
    design = monomials(eye, 2)
    unexplained = (shown_deg - design @ _solve(design, shown_deg)).var(axis=0)
    return bool((unexplained < (1 - _MIN_OVERALL_PEARSON**2) * shown_deg.var(axis=0)).all())


def _lag(
    eyes: list[Floats], masks: list[Mask], target_deg: Floats, degree: int
) -> tuple[float, bool]:
    """The most probable lag, and whether the data outweighed the prior.

    The prior matters on a circle, where a lag looks exactly like a rotated camera.
    """
    lags = np.arange(LAG_RANGE_S[0], LAG_RANGE_S[1] + STEP_S / 2, STEP_S)
    known = np.flatnonzero(np.isfinite(target_deg[:, 0]))
    # Gaps are bridged so that every lag is judged on the same cells.
    cells = np.arange(-len(lags), len(target_deg) + len(lags))
    bridged = np.column_stack([np.interp(cells, known, axis[known]) for axis in target_deg.T])

    def misfit(lag_s: float) -> float:
        total = 0.0
        for eye, mask in zip(eyes, masks, strict=True):
            if len(used := _thinned(mask)) >= _MIN_CELLS:
                design = _design(delayed(bridged, lag_s, used + len(lags)), degree)
                residual = eye[used] - design @ _solve(design, eye[used])
                scatter = residual.T @ residual / len(used) + 1e-5 * np.eye(2)
                total += mask.sum() * STEP_S / _INDEPENDENT_S * np.linalg.slogdet(scatter)[1]
        return total

    def cost(candidates: Floats) -> tuple[Floats, Floats]:
        data = np.array([misfit(lag_s) for lag_s in candidates])
        return data, data + ((candidates - TYPICAL_LAG_S) / _LAG_PRIOR_SD_S) ** 2

    data, total = cost(lags)
    best = lags[total.argmin()]
    near = np.abs(lags - best) <= _LAG_PRIOR_SD_S
    fine = best + STEP_S * np.linspace(-0.6, 0.6, 13)
    return float(fine[cost(fine)[1].argmin()]), bool(np.ptp(data[near]) > 2)
