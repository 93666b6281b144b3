"""What known fixations say about the response: a Gaussian process over place, time and pupil size.

The signal is modelled as a function of the target, and not the other way round, because that is
where the errors are: noise, drift, slips and false pupils all add to the signal, while the target
is exact. Each channel is a plane, plus curvature, drift and noise. The size of each part is
estimated from the data (type II maximum a posteriori; Rasmussen and Williams 2006, chapter 5),
so that only as much curvature and drift is used as the fixations support.

A raw signal may have any plane. A tracker that gives gaze starts from its own, so that the plane is
one more error of a modest size, beside a field of errors that are local.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping import timing
from gazed.mapping.dilation import dilations, is_varied
from gazed.mapping.field import NODES, Field
from gazed.mapping.fixations import Fixation, median, pair
from gazed.mapping.prior import PARTS, Prior
from gazed.mapping.pupil import PupilShift
from gazed.mapping.response import (
    TERMS,
    UNIT,
    UNIT_DEG,
    Response,
    curvature,
    directions,
    own_signal,
    targets_in,
)
from gazed.mapping.timing import DRIFT_S

_ORDERS = (slice(0, 3), slice(3, 7), slice(7, 12))
_FIELD_DEG = 12.0
"""How far a local error reaches."""

# Drift is sized per DRIFT_S, and a response's doubt includes that of the next _AHEAD_S.
_WANDER_S = 0.4  # on a path, the eye strays from the target for about this long
_SWAY_S = 10.0  # and the head leans after it for this long, but comes back, unlike a drift
_AHEAD_S = 15.0
_LONGEST_LEAD_S = 10.0

_WILD_DEG = 3.0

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


def _firmness(alone: float, both: float, others: tuple[float, float] = (0.6, 0.5)) -> Floats:
    """The precision of the log sizes, from the variances of the errors' and of the others'."""
    each, shared = np.where(_IS_ERROR[:, None], (alone, both), others).T
    in_both_channels = np.tile(np.eye(len(PARTS)), (2, 2))
    covariance = np.diag(each) + shared * in_both_channels + np.outer(_IS_ERROR, _IS_ERROR)
    return np.asarray(np.linalg.inv(covariance))


_LOOSE, _FIRM = _firmness(0.6, 0.5), _firmness(0.15, 0.15)
_GAZE = _firmness(0.15, 0.3, (0.15, 0.3))


@dataclass(frozen=True)
class _Looks:
    """Looks that were made, or may be, by all that their signals depend on."""

    clock: Floats
    places: Floats
    dilation: Floats
    epoch: NDArray[np.intp]
    """How many jumps came before."""
    era: NDArray[np.intp]
    """How many of those left nothing of the tracker's error as it was."""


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
        self._fixations, self._trusted = tuple(fixations), trusted
        self._screen, self._gives_gaze = screen, prior.gives_gaze
        self._firmness = _LOOSE if loose or prior.is_unknown else _FIRM
        if prior.gives_gaze and not loose:
            self._firmness = _GAZE
        eye = np.array([fixation.eye for fixation in fixations])
        spread = np.array([fixation.spread for fixation in fixations])
        places = directions(screen, np.array([fixation.target for fixation in fixations]))
        self._pupil, dilation = dilations(fixations, trusted, prior.pupil_is_area)
        self._looks = looks = _Looks(
            timing.clock(fixations),
            places,
            dilation if self._pupil and is_varied(self._pupil) else np.zeros(len(eye)),
            epoch=np.cumsum([fixation.jumped for fixation in fixations]),
            era=np.cumsum([each.renewed and prior.gives_gaze for each in fixations]),
        )
        # After a jump the signal may have any level, and so may a raw one from the start.
        self._is_free = np.ones(looks.epoch[-1] + 1, bool)
        if prior.gives_gaze:
            self._is_free[looks.epoch[np.diff(looks.era, prepend=-1) > 0]] = False
            self._plane = np.zeros((3, 2))
            self._gain = 2 * UNIT * screen.distance_mm / np.array(screen.size_mm)
            self._axes = np.eye(2)
        else:
            design = np.column_stack([np.ones(len(eye)), places])
            self._plane = _robust_plane(design[:trusted], eye[:trusted])
            self._gain = np.maximum(np.hypot(*self._plane[1:]), 0.01)
            self._axes = self._plane[1:] / self._gain

        # From here on each channel is in units of gaze, by its own gain.
        self._to_deg = UNIT_DEG * np.linalg.pinv(self._axes)
        self._bend = np.pad([prior.bend_x, prior.bend_y], ((0, 0), (0, 5))).T @ self._axes
        self._spread = (spread / self._gain) ** 2
        left = (eye - self._starting_point(places)) / self._gain
        self._levels = np.zeros((len(self._is_free), 2))
        for epoch in np.unique(looks.epoch[self._is_free[looks.epoch]]):
            self._levels[epoch] = median(left[looks.epoch == epoch])
        self._left = (left - self._levels[looks.epoch]).T
        self._shapes = self._curvature_priors()
        self._estimate(prior)

    def coming(self) -> Response:
        """The response to use from now on: that of halfway to when the next anchor is due."""
        pauses = abs(np.diff(self._looks.clock))[self._trusted - 1 :][-3:]
        due_s = float(median(pauses)) if len(pauses) else np.inf
        return self.response(-1, min(due_s / 2, _LONGEST_LEAD_S))

    def response(self, at: int, later_s: float = 0.0) -> Response:
        """The response at the time of one of the fixations, or with its trend carried on."""
        looks, variance = self._looks, self._variances
        pull = self._pull * (looks.era == looks.era[at])
        walk, settling = timing.drifts(looks.clock, looks.clock[at])
        level = variance["drift"] * walk + variance["settling"] * settling
        level += variance["trend"] * timing.trend(looks.clock, looks.clock[at] + later_s)
        level += (looks.epoch == looks.epoch[at]) & self._is_free[looks.epoch[at]]
        slope = variance["gain_drift"] * walk
        field = None
        if self._gives_gaze:
            level, slope = level + variance["offset"], slope + variance["gain"]
            near = _nearness(looks.places, directions(self._screen, NODES))
            field = Field.of((variance["field"] * pull @ near).T * self._gain)
        else:
            slope += 1
        shape = sum(variance[part][..., None] * shape for part, shape in self._shapes.items())
        weights = np.zeros((TERMS, 2))
        weights[0] = (level * pull).sum(axis=1) + self._levels[looks.epoch[at]]
        weights[1:3] = (slope * pull @ looks.places).T
        weights[3:] = self._bend + np.einsum("aij,aj->ia", shape, pull @ curvature(looks.places))
        weights *= self._gain
        weights[:3] += self._plane
        doubt = self._noise(median(self._spread)) + variance["drift"].ravel() * _AHEAD_S / DRIFT_S
        return Response(
            weights=tuple(map(pair, weights)),
            doubt=pair(np.sqrt(doubt) * self._gain),
            gives_gaze=self._gives_gaze,
            field=field,
            pupil=self._pupil_shift(),
        )

    def variance_deg(self, at: int, places: Floats, later_s: float = 0.0) -> Floats:
        """The mean squared error of a usual fixation at each of some `directions`."""
        clock = np.full(len(places), self._looks.clock[at] + later_s)
        _, covariance = self._predict(self._after(at, clock, places))
        variance = np.maximum(np.einsum("aii->ia", covariance), 0)
        variance += self._noise(median(self._spread))
        return np.asarray(variance @ (self._to_deg**2).sum(axis=1))

    @property
    def field(self) -> float:
        """The calibrated area, in square degrees."""
        places = self._looks.places[: self._trusted]
        if self._gives_gaze:
            places = directions(self._screen, np.array([(0.0, 0.0), (1.0, 1.0)]))
        return max(float(np.ptp(UNIT_DEG * places, axis=0).prod()), 1.0)

    def foresee(
        self, fixations: Sequence[Fixation], places: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For n further fixations, each with c `directions` that it may have had, in degrees.

        Gives the miss at each (n, c, 2), the covariance of the response's error at the first of
        them (2, n, n), and each fixation's own variance (n, 2).
        """
        eye = np.array([fixation.eye for fixation in fixations])
        spread = np.array([fixation.spread for fixation in fixations])
        clock = timing.clock([*self._fixations, *fixations])[-len(eye) :]
        dilation = np.zeros(len(eye))
        if self._pupil:
            sizes = np.array([fixation.pupil for fixation in fixations], float)
            dilation = self._pupil.dilations(eye, sizes)
        count, squares = places.shape[1], self._to_deg**2
        looks = self._after(
            -1, np.repeat(clock, count), places.reshape(-1, 2), np.repeat(dilation, count)
        )
        signal, covariance = self._predict(looks)
        misses = (eye[:, None] - signal.reshape(places.shape)) / self._gain @ self._to_deg
        shared = np.tensordot(squares.T, covariance[:, ::count, ::count], 1)
        return misses, shared, self._noise((spread / self._gain) ** 2) @ squares

    def doubt_about(self, fixation: Fixation) -> Floats:
        """The standard deviation that is expected of a further fixation's signal."""
        places = directions(self._screen, np.array([[fixation.target]]))
        _, shared, own = self.foresee([fixation], places)
        variance_deg = np.maximum(shared.ravel(), 0) + own.ravel()
        return np.asarray(np.sqrt(variance_deg) / UNIT_DEG * self._gain)

    def _after(
        self, at: int, clock: Floats, places: Floats, dilation: Floats | None = None
    ) -> _Looks:
        """Looks with no jump between them and the fixation `at`, by default at the usual size."""
        return _Looks(
            clock,
            places,
            np.zeros(len(clock)) if dilation is None else dilation,
            epoch=np.full(len(clock), self._looks.epoch[at]),
            era=np.full(len(clock), self._looks.era[at]),
        )

    def _predict(self, looks: _Looks) -> tuple[Floats, Floats]:
        """The signal for some looks, and its covariance in units of gaze."""
        shared = self._covariance(looks, self._looks)
        left = (shared @ self._pull[..., None])[..., 0].T + self._levels[looks.epoch]
        signal = self._starting_point(looks.places) + left * self._gain
        own = self._covariance(looks, looks)
        return signal, own - shared @ self._precision @ shared.swapaxes(1, 2)

    def _starting_point(self, places: Floats) -> Floats:
        """The signal at some directions, before the Gaussian process adds to it."""
        signal = self._plane[0] + places @ self._plane[1:]
        signal += curvature(places) @ self._bend * self._gain
        if self._gives_gaze:
            signal += own_signal(targets_in(self._screen, places))
        return np.asarray(signal)

    def _pupil_shift(self) -> PupilShift | None:
        if self._pupil is None:
            return None
        dilation, variance = self._looks.dilation, self._variances["pupil"].ravel()
        slope = variance * (self._pull @ dilation)
        left = variance - variance**2 * (dilation @ self._precision @ dilation)
        doubt = np.sqrt(np.maximum(left, 0))
        return replace(self._pupil, slope=pair(slope * self._gain), doubt=pair(doubt * self._gain))

    @property
    def _variances(self) -> dict[str, Floats]:
        """Each part's, with shape (2, 1)."""
        return dict(zip(PARTS, np.exp(2 * self.log_sizes).T[..., None], strict=True))

    def _noise(self, spread: Floats) -> Floats:
        """A fixation's variance around the response, from its window's. Both in units of gaze."""
        variance = self._variances
        return np.asarray(variance["noise"].ravel() + variance["spread"].ravel() * spread)

    def usual_miss_deg(self) -> Floats:
        """The mean size on each axis, in degrees, of the fixations' held-out errors."""
        residuals = self._pull / np.einsum("aii->ai", self._precision)
        misses_deg = abs(residuals.T[1:] @ self._to_deg)
        return np.asarray(np.minimum(misses_deg, _WILD_DEG).mean(axis=0))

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
        bowl, barrel = np.zeros((2, 2, TERMS - 3))
        bowl[:, [0, 2]] = 1
        barrel[:, 3:7] = self._axes.T[:, [0, 1, 0, 1]]
        patterns = {"bend": self._bend.T, "bowl": bowl, "barrel": barrel}
        shapes = {part: row[:, :, None] * row[:, None] for part, row in patterns.items()}
        for part, terms in zip(("quadratic", "cubic", "quartic"), _ORDERS, strict=True):
            used = np.zeros(TERMS - 3)
            used[terms] = 1
            shapes[part] = np.array([np.diag(used)] * 2)
        return shapes

    def _lasting(self, a: _Looks, b: _Looks) -> tuple[Floats, dict[str, Floats]]:
        """The covariance of what may have any size, and that of each lasting part at size 1."""
        walk, settling = timing.drifts(a.clock[:, None], b.clock)
        plane = a.places @ b.places.T
        free = ((a.epoch[:, None] == b.epoch) & self._is_free[b.epoch]).astype(float)
        parts = {
            "drift": walk,
            "trend": timing.trend(a.clock[:, None], b.clock),
            "settling": settling,
            "gain_drift": walk * plane,
        }
        curves_a, curves_b = curvature(a.places), curvature(b.places)
        for part, shape in self._shapes.items():
            parts[part] = curves_a @ shape @ curves_b.T
        if self._gives_gaze:
            parts |= {"offset": np.ones_like(plane), "gain": plane}
            parts["field"] = _nearness(a.places, b.places)
        else:
            free += plane
        if self._looks.era[-1]:
            parts = {part: each * (a.era[:, None] == b.era) for part, each in parts.items()}
        # The shift is the eye's own, and outlasts a tracker's calibration.
        return free, parts | {"pupil": np.outer(a.dilation, b.dilation)}

    def _covariance(self, a: _Looks, b: _Looks) -> Floats:
        """That of the lasting parts together, with shape (2, len(a), len(b))."""
        free, parts = self._lasting(a, b)
        variance = self._variances
        return np.asarray(free + sum(variance[part][..., None] * parts[part] for part in parts))

    def _passing(self) -> dict[str, Floats]:
        """The covariance, at size 1, of each part that says nothing about later looks."""
        clock, same = self._looks.clock, np.eye(len(self._fixations))
        parts = {"noise": same, "spread": same * self._spread.T[:, None]}
        moving = np.array([fixation.moving for fixation in self._fixations])
        if moving.any():
            on_path, apart_s = np.outer(moving, moving), abs(clock[:, None] - clock)
            parts["wander"] = on_path * timing.matern(apart_s / _WANDER_S)
            parts["sway"] = on_path * timing.matern(apart_s / _SWAY_S)
        return parts

    def _estimate(self, prior: Prior) -> None:
        """Newton steps on the parts' sizes, while outliers are given variance of their own."""
        count, parts, trusted = len(self._fixations), len(PARTS), self._trusted
        fixed, lasting = self._lasting(self._looks, self._looks)
        kernels = np.zeros((2, parts, count, count))
        for part, kernel in (lasting | self._passing()).items():
            kernels[:, PARTS.index(part)] = kernel
        same, flat, places = np.eye(count), kernels.reshape(2, parts, -1), self._looks.places
        # Half of a guess's error comes again at the same place, so repeats do not make it sure.
        vague = np.array([f.vague_deg for f in self._fixations]) / UNIT_DEG
        alike = (places[:, None] == places).all(axis=2)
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


def _nearness(a: Floats, b: Floats) -> Floats:
    """The field's covariance at size 1, between two sets of directions."""
    apart = np.linalg.norm(a[:, None] - b, axis=2) * UNIT_DEG / _FIELD_DEG
    return timing.matern(apart)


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
