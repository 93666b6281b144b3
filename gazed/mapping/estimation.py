"""The sizes of a Gaussian process's parts, estimated from data that has outliers."""

from typing import NamedTuple

import numpy as np

from gazed.geometry.angles import Floats
from gazed.mapping.fixations import median
from gazed.mapping.prior import PARTS, Prior

_STEPS = 7
_MAX_STEP = 0.8
_FLOOR = 1e-4  # keeps the covariance of noiseless data invertible

# A fixation counts less once its squared held-out residual is over _OUTLIER variances. It is then
# given _EXCESS times the variance that would make it ordinary, and its other channel is suspect.
_OUTLIER = 16.0
_EXCESS = 2.0
_JOINT = 0.5

# How far the log sizes may stray from the prior's: each alone, a part in both channels, and all
# the parts that are errors together, as between a good tracker and a poor one. A device's own
# prior is firm on how its errors divide into noise and drift, which few fixations hardly show.
_ERRORS = ("noise", "wander", "sway", "drift", "trend", "settling", "gain_drift")
_IS_ERROR = np.isin(PARTS * 2, _ERRORS)


def _firmness(alone: Floats, both: Floats) -> Floats:
    """The precision of the log sizes, from each one's variances `alone` and in `both` channels."""
    in_both_channels = np.tile(np.eye(len(PARTS)), (2, 2))
    covariance = np.diag(alone) + both * in_both_channels + np.outer(_IS_ERROR, _IS_ERROR)
    return np.asarray(np.linalg.inv(covariance))


_LOOSE = _firmness(np.full(len(_IS_ERROR), 0.6), np.full(len(_IS_ERROR), 0.5))
_FIRM = _firmness(np.where(_IS_ERROR, 0.15, 0.6), np.where(_IS_ERROR, 0.15, 0.5))
# A tracker's own gaze mostly keeps still, but must be followed where it does not.
_GAZE = _firmness(np.full(len(_IS_ERROR), 0.15), np.where(np.isin(PARTS * 2, "drift"), 2.0, 0.3))


class Estimate(NamedTuple):
    """Each has the two channels as its first axis."""

    log_sizes: Floats
    precision: Floats
    """The inverse of the fixations' covariance."""
    pull: Floats
    """The precision times the data: each fixation's weight in a prediction."""


def estimate(
    left: Floats,
    fixed: Floats,
    each_part: dict[str, Floats],
    trusted: int,
    prior: Prior,
    loose: bool,
) -> Estimate:
    """Newton steps on the parts' sizes, while outliers are given variance of their own.

    `left` (2, n) has the covariance `fixed`, plus `each_part` times the square of its size.
    """
    count, parts = len(fixed), len(PARTS)
    kernels = np.zeros((2, parts, count, count))
    for part, kernel in each_part.items():
        kernels[:, PARTS.index(part)] = kernel
    same, flat = np.eye(count), kernels.reshape(2, parts, -1)
    firmness = _GAZE if prior.gives_gaze else _FIRM
    if loose or prior.is_unknown:
        firmness = _LOOSE
    log_sizes = usual = prior.log_sizes()
    squares = left**2
    excess = np.maximum(squares - 9 * median(squares.T[:trusted])[:, None], 0)
    excess[:, trusted:] = 0
    for step in range(_STEPS + 1):
        variance = np.exp(2 * log_sizes)
        covariance = (variance[:, None] @ flat).reshape(2, count, count) + fixed
        precision = np.asarray(
            np.linalg.inv(covariance + (excess[:, None] + _FLOOR**2) * same), float
        )
        pull = (precision @ left[..., None])[..., 0]
        if step == _STEPS:
            break

        # The curvature is the average information of Gilmour et al. (1995): O(n²) a part.
        pushes = variance[..., None] * (kernels @ pull[:, None, :, None])[..., 0]
        explained = (pushes @ pull[..., None])[..., 0]
        spent = variance * (flat @ precision.reshape(2, -1, 1))[..., 0]
        information = 2 * pushes @ precision @ pushes.swapaxes(1, 2)
        hessian = firmness + np.diag(np.maximum(spent - explained, 0).ravel())
        hessian[:parts, :parts] += information[0]
        hessian[parts:, parts:] += information[1]
        slope = (explained - spent).ravel() - firmness @ (log_sizes - usual).ravel()
        change = np.linalg.solve(hessian, slope).reshape(2, parts)
        log_sizes = log_sizes + np.clip(change, -_MAX_STEP, _MAX_STEP)

        certainty = np.einsum("aii->ai", precision)
        expected = np.maximum(1 / certainty - excess, _FLOOR**2)
        surprise = (pull / certainty) ** 2 / expected
        surprise = np.maximum(surprise, _JOINT * surprise.max(axis=0))
        wanted = _EXCESS * expected * np.maximum(surprise / _OUTLIER - 1, 0)
        excess = (excess + wanted) / 2 if step else wanted
    return Estimate(log_sizes, precision, pull)


def robust_plane(design: Floats, eye: Floats) -> Floats:
    """The least median of squares over small subsets, refined by reweighting."""
    ridge = 1e-9 * np.eye(3)
    subsets = np.random.default_rng(0).integers(len(eye), size=(60, 4))
    few = design[subsets].swapaxes(1, 2)
    planes = np.linalg.solve(few @ few.swapaxes(1, 2) + ridge, few @ eye[subsets])
    misses = ((design @ planes - eye) ** 2).sum(axis=2)
    # Any three fixations fit a plane exactly, so more than half must be asked for.
    rank = min(len(eye) // 2 + 1, len(eye) - 1)
    miss = misses[np.sort(misses)[:, rank].argmin()]
    for _ in range(3):
        weighted = design.T / (1 + miss / (4 * np.sort(miss)[rank] + 1e-9))
        plane = np.linalg.solve(weighted @ design + ridge, weighted @ eye)
        miss = ((design @ plane - eye) ** 2).sum(axis=1)
    return np.asarray(plane)
