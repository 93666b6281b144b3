"""How long the eye trails a moving target, delays of the screen or scene camera included.

On a circle a lag looks exactly like a turned camera, and on a spiral nearly so. The estimate is
therefore Bayesian: it allows the tracker only as much bending as the data ask for, since a freely
bending model would absorb the lag, and takes a typical value where the path says nothing. There,
an eye that waits on the target before it sets off can still tell: see `following.lag_at_start`.
"""

import math
from typing import NamedTuple

import numpy as np

from gazed.calibration.pursuit.coverage import monomials
from gazed.calibration.pursuit.grid import MIN_CELLS, STEP_S, CellMask, thinned
from gazed.geometry.angles import Floats


class Lag(NamedTuple):
    seconds: float
    sd_s: float


UNKNOWN = Lag(0.05, 0.1)
LEAST_S, MOST_S = -0.2, 0.4
_WORST_SURPRISE_S = 0.7
"""How far from the typical lag a slow display, filter or sender may put the true one."""

_STEPS = np.arange(round(LEAST_S / STEP_S), round(MOST_S / STEP_S) + 1)
_INDEPENDENT_S = 0.5  # about how long the eye's own error lasts
# Prior sds of the terms of `_terms`, for trackers from nearly ideal to strongly bent.
_PRIOR_SD = np.array([[1e3] * 3 + [bend] * 7 + [max(bend, 1)] for bend in (0.1, 0.3, 1, 3)])


def possible_miss_s(lag: Lag, late_s: float) -> float:
    """How wrong an estimate that began from `UNKNOWN` may be, if the true lag is not typical.

    The eye was `late_s` late in starting to follow, and all of that may be lag too.
    """
    assumed = (lag.sd_s / UNKNOWN.sd_s) ** 2  # the prior's share in the estimate
    measured = max(1 - assumed, 1e-6)
    pulled_s = abs(lag.seconds - UNKNOWN.seconds) * assumed / measured
    return min(pulled_s + 2 * lag.sd_s / math.sqrt(measured), _WORST_SURPRISE_S + late_s)


def estimate_lag(
    eyes: list[Floats], masks: list[CellMask], target_deg: Floats, prior: Lag = UNKNOWN
) -> Lag:
    """The posterior mean and sd of a lag that is common to the eyes, from their masked cells."""
    lags, terms = _STEPS * STEP_S, _terms(target_deg)
    cost = np.tile(((lags - prior.seconds) / prior.sd_s) ** 2, (len(_PRIOR_SD), 1))
    for eye, mask in zip(eyes, masks, strict=True):
        if len(cells := thinned(mask)) >= MIN_CELLS:
            designs = terms[np.clip(cells - _STEPS[:, None], 0, len(terms) - 1)]
            cost += _misfit(designs, eye[cells], mask.sum() * STEP_S / _INDEPENDENT_S)

    # A parabola through each prior's lowest three costs makes its posterior a normal curve.
    at = np.clip(cost.argmin(axis=1), 1, len(lags) - 2)
    before, middle, after = (cost[np.arange(len(cost)), at + side] for side in (-1, 0, 1))
    curvature = np.maximum(before - 2 * middle + after, 2 * (STEP_S / prior.sd_s) ** 2)
    shift = np.clip((before - after) / (2 * curvature), -1, 1)
    least, sd_s = middle - curvature * shift**2 / 2, STEP_S * np.sqrt(2 / curvature)
    evidence = np.exp((least.min() - least) / 2) * sd_s
    return Lag(*np.average([lags[at] + shift * STEP_S, sd_s], axis=1, weights=evidence).tolist())


def _terms(target_deg: Floats) -> Floats:
    """A cubic in the unit vector towards the target, and its depth, which a tilted camera sees.

    Gaps are bridged, so that every lag is judged on the same cells.
    """
    cells, known = np.arange(len(target_deg)), np.flatnonzero(np.isfinite(target_deg[:, 0]))
    tangents = [np.interp(cells, known, axis) for axis in np.tan(np.radians(target_deg[known])).T]
    ray = np.column_stack([*tangents, np.ones(len(cells))])
    ray /= np.linalg.norm(ray, axis=1, keepdims=True)
    return np.column_stack([monomials(ray[:, :2], 3), ray[:, 2] - 1])


def _misfit(designs: Floats, eye: Floats, observations: float) -> Floats:
    """Minus twice the log evidence, of shape (priors, lags), from one design for each lag."""
    identity, transposed = np.eye(designs.shape[2]), designs.swapaxes(1, 2) / len(eye)
    grams, moments = transposed @ designs, transposed @ eye
    free = np.linalg.solve(grams + 1e-10 * identity, moments)
    best = (free * moments).sum(axis=(1, 2)).argmax()

    to_radians = np.linalg.pinv(np.linalg.lstsq(designs[best, :, :3], eye, rcond=None)[0][1:])
    variance = np.mean(((eye - designs[best] @ free[best]) @ to_radians) ** 2) + 1e-7
    noise = variance / max(observations - 5, 2)
    moments = moments @ to_radians
    shrunk = grams + noise * identity / _PRIOR_SD[:, None, :, None] ** 2
    explained = (np.linalg.solve(shrunk, moments[None]) * moments).sum(axis=(2, 3))
    freedom = np.linalg.slogdet(shrunk[:, best])[1] + 2 * np.log(_PRIOR_SD).sum(axis=1)
    return np.asarray(2 * freedom[:, None] - explained / noise)
