"""When the eye follows a moving target, and when it does something else.

The eye is modelled as a polynomial of the delayed target, the reverse of a mapper. Blinks and
lapses are then errors in the response, which robust regression resists, and not in the regressors.
"""

import numpy as np

from gazed.calibration.pursuit.coverage import monomials
from gazed.calibration.pursuit.grid import (
    MIN_CELLS,
    STEP_S,
    CellMask,
    delayed,
    robust_sd,
    thinned,
    widen,
    windows,
)
from gazed.calibration.pursuit.lag import UNKNOWN, Lag, estimate_lag
from gazed.geometry.angles import Floats

_MIN_SD_DEG = 0.12
_OUTLIER_SD = 4.0
_SACCADE_SD = 5.0
_MIN_SACCADE_DEG_S = 15.0
_PEARSON_CELLS = 19
_MIN_LOCAL_PEARSON = 0.5
_MIN_OVERALL_PEARSON = 0.6
_FAR_LAGS_S = [step / 5 for step in range(-15, 16) if abs(step) > 2]
_FAR_CELLS = 250  # a shorter overlap fits a plane by chance
_START_S = np.arange(100) * STEP_S  # in which the eye must have set off
_MOST_REACTION_S = 0.4  # from the target's start, as the tracker dates it, until the eye's
_LEAST_LEAD_SD_S = 0.012
_STILL_SPEED = 0.25  # as a share of the target's
_CLEAR_WAIT_SD = 5.0  # an eye that wanders as it follows can mimic a shorter wait


def follow(eyes: list[Floats], target_deg: Floats) -> tuple[Lag, CellMask]:
    """The eyes' lag, and a mask (eyes, cells) of their pursuit. Each helps to find the other."""
    lag = UNKNOWN
    masks = [np.isfinite(eye[:, 0]) for eye in eyes]
    # A plane cannot bend towards a lapse, so the lapses are gone before a cubic is tried.
    for degree in (1, 2, 3, 3):
        shown = delayed(target_deg, lag.seconds)
        masks = [_pursuing(e, shown, m, degree) for e, m in zip(eyes, masks, strict=True)]
        masks = [m & _correlated(e[m], shown[m]) for e, m in zip(eyes, masks, strict=True)]
        lag = estimate_lag(eyes, masks, target_deg)
    lag = _far_lag(eyes, target_deg, lag) or lag
    return lag, np.array(masks) & np.isfinite(delayed(target_deg, lag.seconds)[:, 0])


def lag_at_start(
    eyes: list[Floats], followed: CellMask, target_deg: Floats, lag: Lag
) -> Lag | None:
    """The lag by where the eye waited for the target to set off, or None if it was not seen to.

    A wrong `lag` turns the model of a circle, so the waiting eye seems to be further along the
    path than its start: by as far as the target goes in the time that the lag is wrong.
    """
    leads = [
        _lead_s(eye, own, target_deg, lag)
        for eye, own in zip(eyes, followed, strict=True)
        if own.sum() >= MIN_CELLS
    ]
    found = [each for lead_s in leads if (each := _waited(lead_s))]
    return min(found, key=lambda each: each.sd_s, default=None)


def _lead_s(eye: Floats, followed: CellMask, target_deg: Floats, lag: Lag) -> Floats:
    """For each cell, how many seconds further along the path the eye is than its model expects."""
    cells = thinned(followed & np.isfinite(eye[:, 0]))
    model = _robust_fit(monomials(delayed(target_deg, lag.seconds)[cells], 2), eye[cells])
    # Against the path as it was shown, since the delayed one has no beginning.
    expected = monomials(target_deg, 2) @ model
    to_deg = np.linalg.pinv(_solve(monomials(target_deg[cells], 1), expected[cells])[1:])
    velocity = np.gradient(expected @ to_deg, STEP_S, axis=0)
    miss_deg = (eye - expected) @ to_deg
    along_s = (miss_deg * velocity).sum(axis=1) / ((velocity**2).sum(axis=1) + 1e-9)
    return np.asarray(along_s + lag.seconds)


def _waited(lead_s: Floats) -> Lag | None:
    """The lag, if the lead falls from it second by second, as it does while the eye is still."""
    seen = np.flatnonzero(np.isfinite(lead_s[: len(_START_S)]))
    if len(seen) < len(_START_S) / 2:
        return None
    sd_s = max(float(robust_sd(lead_s[:, None])[0]), _LEAST_LEAD_SD_S)
    t, lead_s = _START_S[seen], lead_s[seen]
    least, found = abs(lead_s).sum(), None
    for wait_s in _START_S[_CLEAR_WAIT_SD * sd_s <= _START_S]:
        waiting = t < wait_s
        if waiting.sum() < 0.75 * wait_s / STEP_S:
            continue
        places_s = (lead_s + t)[waiting]
        lag_s = float(np.median(places_s))
        misses_s = abs(places_s - lag_s)
        misfit = misses_s.sum() + abs(lead_s[~waiting]).sum()
        speed, _ = np.polyfit(t[waiting], places_s, 1)
        is_still = abs(speed) < _STILL_SPEED and misses_s.mean() < 1.5 * sd_s
        if misfit < least and is_still and -2 * sd_s < wait_s - lag_s < _MOST_REACTION_S:
            least, found = misfit, Lag(lag_s, 1.5 * sd_s)
    return found


def _far_lag(eyes: list[Floats], target_deg: Floats, near: Lag) -> Lag | None:
    """A lag of seconds, as between two clocks, if a plane fits the eyes twice as well with it."""

    def misfit(lag_s: float) -> float:
        design = monomials(delayed(target_deg, lag_s), 1)
        misses = [
            abs(eye[cells] - design[cells] @ _solve(design[cells], eye[cells])).mean()
            for eye in eyes
            if len(cells := thinned(np.isfinite(eye[:, 0] + design[:, 1]))) >= _FAR_CELLS
        ]
        return float(np.mean(misses)) if misses else np.inf

    best_s = min(_FAR_LAGS_S, key=misfit)
    return Lag(best_s, near.sd_s) if 2 * misfit(best_s) < misfit(near.seconds) else None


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


def _pursuing(eye: Floats, shown_deg: Floats, trusted: CellMask, degree: int) -> CellMask:
    """The cells without a saccade, a lapse or an outlier, by a model of the `trusted` cells."""
    present = np.isfinite(eye[:, 0] + shown_deg[:, 0])
    cells = thinned(trusted & present)
    if len(cells) < MIN_CELLS:
        return np.zeros_like(present)
    design = monomials(shown_deg, degree)
    expected = design @ _robust_fit(design[cells], eye[cells])
    gain = _solve(monomials(shown_deg[cells], 1), expected[cells])[1:]
    miss_deg = (eye - expected) @ np.linalg.pinv(gain)

    sd_deg = np.maximum(robust_sd(miss_deg[cells]), _MIN_SD_DEG)
    outlier = np.linalg.norm(miss_deg / sd_deg, axis=1) > _OUTLIER_SD
    slip_deg_s = np.gradient(miss_deg, STEP_S, axis=0)
    limit = np.maximum(_SACCADE_SD * robust_sd(slip_deg_s[cells]), _MIN_SACCADE_DEG_S)
    saccade = np.linalg.norm(slip_deg_s / limit, axis=1) > 1
    # From second differences, which a long lapse does not inflate as it does the slip.
    jitter_deg = robust_sd(np.gradient(slip_deg_s, axis=0)[cells]) * 4 * STEP_S / np.sqrt(6)
    noise_deg = max(float(np.linalg.norm(jitter_deg)), _MIN_SD_DEG)
    gaze_deg = np.where(saccade[:, None], np.nan, shown_deg + miss_deg)
    lapse = _uncorrelated(gaze_deg, shown_deg, noise_deg)
    return present & ~widen(outlier | saccade, 1) & ~widen(lapse, 3)


def _uncorrelated(gaze_deg: Floats, shown_deg: Floats, noise_deg: float) -> CellMask:
    """Where gaze and target move differently, by Pearson's r over both axes in a sliding window.

    Where neither moves by much more than the noise, r says nothing and the cell is not marked.
    """
    missing = windows(gaze_deg + shown_deg, _PEARSON_CELLS)
    present = np.isfinite(missing)
    count = np.maximum(present.sum(axis=2, keepdims=True), 1)

    def deviations(signal: Floats) -> Floats:
        values = np.where(present, windows(signal, _PEARSON_CELLS), 0)
        centred = values - values.sum(axis=2, keepdims=True) / count
        return np.asarray(np.where(present, centred, 0) / np.sqrt(count))

    gaze, shown = deviations(gaze_deg), deviations(shown_deg)
    gaze_sd, shown_sd = (np.sqrt((d * d).sum(axis=(1, 2))) for d in (gaze, shown))
    low = (gaze * shown).sum(axis=(1, 2)) <= _MIN_LOCAL_PEARSON * gaze_sd * shown_sd
    return np.asarray(low & (np.maximum(gaze_sd, shown_sd) > 3 * noise_deg))


def _correlated(eye: Floats, shown_deg: Floats) -> bool:
    """Whether the eye signal as a whole says where the target was, on both axes.

    It is judged on running means, so that a noisy tracker is not taken for an eye that wanders.
    """
    if len(eye) < MIN_CELLS:
        return False
    eye, shown_deg = (np.nanmean(windows(one, _PEARSON_CELLS), axis=2) for one in (eye, shown_deg))
    design = monomials(eye, 2)
    unexplained = (shown_deg - design @ _solve(design, shown_deg)).var(axis=0)
    return bool((unexplained < (1 - _MIN_OVERALL_PEARSON**2) * shown_deg.var(axis=0)).all())
