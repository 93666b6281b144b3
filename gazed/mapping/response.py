"""The eye's response to the target: a Gaussian process over position and time.

The signal is modelled as a function of the target, and not the other way round, because that is
where the errors are: noise, drift, slips and false pupils all add to the signal, while the target
is exact. Each channel is a plane, plus curvature, drift and noise. The size of each part is
estimated from the data (type II maximum a posteriori; Rasmussen and Williams 2006, chapter 5),
so that only as much curvature and drift is used as the fixations support.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair, Screen
from gazed.mapping import timing
from gazed.mapping.fixations import Fixation, median, pair
from gazed.mapping.prior import PARTS, UNKNOWN_TRACKER, Prior
from gazed.mapping.timing import DRIFT_S

_UNIT = 0.35  # the sine of about 20°
UNIT_DEG = float(np.degrees(_UNIT))
_TERMS = 15
_ORDERS = (slice(0, 3), slice(3, 7), slice(7, 12))

# Four points with the covariance of a unit normal distribution.
_BLUR = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]) * np.sqrt(2)

# Drift is sized per DRIFT_S, and a response's doubt includes that of the next _AHEAD_S.
_WANDER_S = 0.4  # on a path, the eye strays from the target for about this long
_SWAY_S = 10.0  # and the head leans after it for this long, but comes back, unlike a drift
_AHEAD_S = 15.0
_LONGEST_LEAD_S = 10.0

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
_LOOSE, _FIRM = (
    np.linalg.inv(
        np.diag(np.where(_IS_ERROR, alone, 0.6))
        + np.where(_IS_ERROR, both, 0.5) * np.tile(np.eye(len(PARTS)), (2, 2))
        + np.outer(_IS_ERROR, _IS_ERROR)
    )
    for alone, both in ((0.6, 0.5), (0.15, 0.15))
)


def directions(screen: Screen, targets: Floats) -> Floats:
    """The line of sight's sideways components, to which an eyeball's signal is nearly linear."""
    offsets = (targets - screen.centre) * screen.size_mm
    length = np.sqrt((offsets**2).sum(axis=-1, keepdims=True) + screen.distance_mm**2)
    return np.asarray(offsets / length / _UNIT)


def curvature(places: Floats) -> Floats:
    """Terms of degree 2 to 4, each shifted so that it has little in common with a plane."""
    x, y = places.T
    xx, yy, xy = x * x - 0.4, y * y - 0.3, x * y
    cubic = [x * (xx - 0.3), xx * y, x * yy, y * (yy - 0.2)]
    quartic = [x * x * (xx - 0.6), xy * (xx - 0.3), xx * yy, xy * (yy - 0.2), y * y * (yy - 0.4)]
    return np.stack([xx, xy, yy, *cubic, *quartic], axis=1)


class Response(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The signal expected at one moment, and the standard deviation of a fixation around it."""

    weights: tuple[Pair, ...]
    doubt: Pair

    def __post_init__(self) -> None:
        if len(self.weights) != _TERMS:
            raise ValueError(f"a response has {_TERMS} weights")

    def expect(self, screen: Screen, targets: Floats) -> Floats:
        places = directions(screen, targets)
        terms = np.column_stack([np.ones(len(places)), places, curvature(places)])
        return np.asarray(terms @ self.weights)

    def scatter(self, screen: Screen, targets: Floats) -> tuple[Floats, Floats]:
        """Signals spread around the expected ones by `doubt`, and the target of each.

        A fit to these draws gaze towards the middle where the signal says little, instead of
        amplifying noise. On a good tracker the difference is negligible.
        """
        signals = self.expect(screen, targets) + (_BLUR * self.doubt)[:, None]
        return signals.reshape(-1, 2), np.tile(targets, (len(_BLUR), 1))


class Posterior:
    """What some fixations say about the response. The first `trusted` are the calibration's.

    `loose` is for learning a prior, which must then hold the fixations back as little as any.
    """

    def __init__(
        self,
        fixations: Sequence[Fixation],
        trusted: int,
        screen: Screen,
        prior: Prior,
        loose: bool = False,
    ) -> None:
        self._firmness = _LOOSE if loose or prior == UNKNOWN_TRACKER else _FIRM
        pairs = np.array([(f.eye, f.spread, f.target) for f in fixations])
        eye, spread, targets = pairs.swapaxes(0, 1)
        self._fixations, self._clock = tuple(fixations), timing.clock(fixations)
        self._trusted = trusted
        self._epoch = np.cumsum([f.jumped for f in fixations])
        self._places = directions(screen, targets)
        self._curves = curvature(self._places)
        self._design = np.column_stack([np.ones(len(eye)), self._places])

        # From here on each channel is in units of gaze, by its own gain.
        self._plane = _robust_plane(self._design[:trusted], eye[:trusted])
        self._gain = np.maximum(np.hypot(*self._plane[1:]), 0.01)
        self._axes = self._plane[1:] / self._gain
        self._to_deg = UNIT_DEG * np.linalg.pinv(self._axes)
        self._bend = np.pad([prior.bend_x, prior.bend_y], ((0, 0), (0, 5))).T @ self._axes
        self._spread = (spread / self._gain).T ** 2
        left = (eye - self._design @ self._plane) / self._gain - self._curves @ self._bend
        self._levels = np.zeros((self._epoch[-1] + 1, 2))
        for epoch in np.unique(self._epoch):
            self._levels[epoch] = median(left[self._epoch == epoch])
        self._left = (left - self._levels[self._epoch]).T

        self._shapes = self._curvature_priors()
        self._estimate(self._kernels(np.array([f.moving for f in fixations])), prior, trusted)

    def coming(self) -> Response:
        """The response to use from now on: that of halfway to when the next anchor is due."""
        pauses = abs(np.diff(self._clock))[self._trusted - 1 :][-3:]
        due_s = float(median(pauses)) if len(pauses) else np.inf
        return self.response(-1, min(due_s / 2, _LONGEST_LEAD_S))

    def response(self, at: int, later_s: float = 0.0) -> Response:
        """The response at the time of one of the fixations, or with its trend carried on."""
        variance = dict(zip(PARTS, np.exp(2 * self.log_sizes).T[..., None], strict=True))
        walk, settling = timing.drifts(self._clock, self._clock[at])
        level = variance["drift"] * walk + variance["settling"] * settling
        level += variance["trend"] * timing.trend(self._clock, self._clock[at] + later_s)
        level += self._epoch == self._epoch[at]
        weights = np.zeros((_TERMS, 2))
        weights[0] = (level * self._pull).sum(axis=1) + self._levels[self._epoch[at]]
        weights[1:3] = ((1 + variance["gain_drift"] * walk) * self._pull @ self._places).T
        shape = sum(variance[part][..., None] * shape for part, shape in self._shapes.items())
        weights[3:] = self._bend + np.einsum("aij,aj->ia", shape, self._pull @ self._curves)
        weights *= self._gain
        weights[:3] += self._plane
        doubt = self._noise(median(self._spread.T)) + variance["drift"][:, 0] * _AHEAD_S / DRIFT_S
        return Response(tuple(map(pair, weights)), pair(np.sqrt(doubt) * self._gain))

    def variance_deg(self, at: int, places: Floats, later_s: float = 0.0) -> Floats:
        """A usual fixation's mean squared error at each of some `directions`, by `response`."""
        _, covariance = self._predict(np.full(len(places), self._clock[at] + later_s), at, places)
        variance = np.maximum(np.einsum("aii->ia", covariance), 0)
        variance += self._noise(median(self._spread.T))
        return np.asarray(variance @ (self._to_deg**2).sum(axis=1))

    @property
    def field(self) -> float:
        """The calibrated area, in square degrees."""
        return max(float(np.ptp(UNIT_DEG * self._places[: self._trusted], axis=0).prod()), 1.0)

    def foresee(
        self, fixations: Sequence[Fixation], places: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For n further fixations, each with c `directions` that it may have had, in degrees.

        Gives the miss at each (n, c, 2), the covariance of the response's error at the first of
        them (2, n, n), and each fixation's own variance (n, 2).
        """
        eye, spread = np.array([(f.eye, f.spread) for f in fixations]).swapaxes(0, 1)
        clock = timing.clock([*self._fixations, *fixations])[-len(eye) :]
        count, squares = places.shape[1], self._to_deg**2
        signal, covariance = self._predict(np.repeat(clock, count), -1, places.reshape(-1, 2))
        misses = (eye[:, None] - signal.reshape(places.shape)) / self._gain @ self._to_deg
        shared = np.tensordot(squares.T, covariance[:, ::count, ::count], 1)
        return misses, shared, self._noise((spread / self._gain) ** 2) @ squares

    def _predict(self, clock: Floats, at: int, places: Floats) -> tuple[Floats, Floats]:
        """The signal at some times and directions, and its covariance in units of gaze.

        No jump lies between them and the fixation `at`.
        """
        size = dict(zip(PARTS, np.exp(2 * self.log_sizes).T[..., None, None], strict=True))
        shape = sum(size[part] * shape for part, shape in self._shapes.items())
        curves, epoch = curvature(places), self._epoch[at]

        def covariance(then: Floats, same: Floats, others: Floats, bent: Floats) -> Floats:
            walk, settling = timing.drifts(clock[:, None], then)
            level = size["drift"] * walk + size["settling"] * settling
            level += size["trend"] * timing.trend(clock[:, None], then) + same
            slope = (1 + size["gain_drift"] * walk) * (places @ others.T)
            return np.asarray(level + slope + curves @ shape @ bent.T)

        shared = covariance(self._clock, self._epoch == epoch, self._places, self._curves)
        left = (shared @ self._pull[..., None])[..., 0].T + self._levels[epoch]
        signal = (
            self._plane[0] + places @ self._plane[1:] + (left + curves @ self._bend) * self._gain
        )
        own = covariance(clock, np.ones(1), places, curves)
        return signal, own - shared @ self._precision @ shared.swapaxes(1, 2)

    def _noise(self, spread: Floats) -> Floats:
        """A fixation's variance around the response, from its window's. Both in units of gaze."""
        variance = np.exp(2 * self.log_sizes)
        return np.asarray(
            variance[:, PARTS.index("noise")] + variance[:, PARTS.index("spread")] * spread
        )

    def held_out(self, groups: NDArray[np.intp]) -> Floats:
        """Each fixation's signal, less what the other groups predict for it."""
        residuals = np.empty_like(self._pull)
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            block = self._precision[:, rows[:, None], rows]
            residuals[:, rows] = np.linalg.solve(block, self._pull[:, rows, None])[..., 0]
        return np.asarray(residuals.T * self._gain)

    def _curvature_priors(self) -> dict[str, Floats]:
        """For each part, the covariance of the curvature's weights, with shape (2, 12, 12).

        An eyeball seen from the side adds a bowl, x² + y²; a lens or a tangent adds a barrel.
        """
        bowl, barrel = np.zeros((2, 2, _TERMS - 3))
        bowl[:, [0, 2]] = 1
        barrel[:, 3:7] = self._axes.T[:, [0, 1, 0, 1]]
        patterns = {"bend": self._bend.T, "bowl": bowl, "barrel": barrel}
        shapes = {part: row[:, :, None] * row[:, None] for part, row in patterns.items()}
        for part, terms in zip(("quadratic", "cubic", "quartic"), _ORDERS, strict=True):
            used = np.zeros(_TERMS - 3)
            used[terms] = 1
            shapes[part] = np.array([np.diag(used)] * 2)
        return shapes

    def _kernels(self, moving: NDArray[np.bool_]) -> Floats:
        """Each part's covariance between fixations at size 1, with shape (2, parts, n, n)."""
        clock, same = self._clock, np.eye(len(self._clock))
        walk, settling = timing.drifts(clock[:, None], clock)
        on_path, apart_s = np.outer(moving, moving), abs(clock[:, None] - clock)
        kernels = {
            "noise": same,
            "spread": same * self._spread[:, None],
            "wander": on_path * timing.matern(apart_s / _WANDER_S),
            "sway": on_path * timing.matern(apart_s / _SWAY_S),
            "drift": walk,
            "trend": timing.trend(clock[:, None], clock),
            "settling": settling,
            "gain_drift": walk * (self._places @ self._places.T),
        } | {part: self._curves @ shape @ self._curves.T for part, shape in self._shapes.items()}
        stacked = np.empty((2, len(PARTS), *same.shape))
        for number, part in enumerate(PARTS):
            stacked[:, number] = kernels[part]
        return stacked

    def _estimate(self, kernels: Floats, prior: Prior, trusted: int) -> None:
        """Newton steps on the parts' sizes, while outliers are given variance of their own."""
        count, parts = len(self._clock), len(PARTS)
        same, flat = np.eye(count), kernels.reshape(2, parts, -1)
        fixed = self._places @ self._places.T + (self._epoch[:, None] == self._epoch)
        # Half of a guess's error comes again at the same place, so repeats do not make it sure.
        vague = np.array([f.vague_deg for f in self._fixations]) / UNIT_DEG
        alike = (self._places[:, None] == self._places).all(axis=2)
        fixed += np.outer(vague, vague) * (alike + same) / 2
        usual = prior.log_sizes()
        self.log_sizes = usual
        squares = self._left**2
        excess = np.maximum(squares - 9 * median(squares.T[:trusted])[:, None], 0)
        excess[:, trusted:] = 0
        for step in range(_STEPS + 1):
            variance = np.exp(2 * self.log_sizes)
            covariance = (variance[:, None] @ flat).reshape(2, count, count) + fixed
            self._precision = np.linalg.inv(covariance + (excess[:, None] + _FLOOR**2) * same)
            self._pull = (self._precision @ self._left[..., None])[..., 0]
            if step == _STEPS:
                return

            # The curvature is the average information of Gilmour et al. (1995): O(n²) a part.
            pushes = variance[..., None] * (kernels @ self._pull[:, None, :, None])[..., 0]
            explained = (pushes @ self._pull[..., None])[..., 0]
            spent = variance * (flat @ self._precision.reshape(2, -1, 1))[..., 0]
            information = 2 * pushes @ self._precision @ pushes.swapaxes(1, 2)
            hessian = self._firmness + np.diag(np.maximum(spent - explained, 0).ravel())
            hessian[:parts, :parts] += information[0]
            hessian[parts:, parts:] += information[1]
            slope = (explained - spent).ravel() - self._firmness @ (self.log_sizes - usual).ravel()
            change = np.linalg.solve(hessian, slope).reshape(2, parts)
            self.log_sizes = self.log_sizes + np.clip(change, -_MAX_STEP, _MAX_STEP)

            certainty = np.einsum("aii->ai", self._precision)
            expected = np.maximum(1 / certainty - excess, _FLOOR**2)
            surprise = (self._pull / certainty) ** 2 / expected
            surprise = np.maximum(surprise, _JOINT * surprise.max(axis=0))
            wanted = _EXCESS * expected * np.maximum(surprise / _OUTLIER - 1, 0)
            excess = (excess + wanted) / 2 if step else wanted


def _robust_plane(design: Floats, eye: Floats) -> Floats:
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
