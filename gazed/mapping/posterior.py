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
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping import timing
from gazed.mapping.dilation import dilations, is_varied
from gazed.mapping.estimation import estimate, robust_plane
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
from gazed.mapping.warp import WARP, unwatched

_ORDERS = (slice(0, 3), slice(3, 7), slice(7, 12))
_FIELD_DEG = 12.0
"""How far a local error reaches."""

# Drift is sized per DRIFT_S, and a response's doubt includes that of the next _AHEAD_S.
_WANDER_S = 0.4  # on a path, the eye strays from the target for about this long
_SWAY_S = 10.0  # and the head leans after it for this long, but comes back, unlike a drift
_AHEAD_S = 15.0
_LONGEST_LEAD_S = 10.0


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
    mount: NDArray[np.intp]
    """In how many of them the headset may have come off."""

    @cached_property
    def curves(self) -> Floats:
        return curvature(self.places)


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
            mount=np.cumsum([fixation.remounted for fixation in fixations]),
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
            self._plane = robust_plane(design[:trusted], eye[:trusted])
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
        left -= self._levels[looks.epoch]
        self._shapes = self._curvature_priors()
        free, lasting = self._lasting(looks, looks, self._shapes)
        self.log_sizes, self._precision, self._pull = estimate(
            left.T, free + self._vagueness(), lasting | self._passing(), trusted, prior, loose
        )
        self._variances = dict(zip(PARTS, np.exp(2 * self.log_sizes).T[..., None], strict=True))
        """Each part's, with shape (2, 1)."""
        sized = [self._variances[part][..., None] * each for part, each in self._shapes.items()]
        self._shape: Floats = np.sum(sized, axis=0)
        """The covariance of the curvature's weights."""
        self._usual_noise = self._noise(median(self._spread))

    def coming(self) -> Response:
        """The response to use from now on: that of halfway to when the next anchor is due."""
        pauses = abs(np.diff(self._looks.clock))[self._trusted - 1 :][-3:]
        due_s = float(median(pauses)) if len(pauses) else np.inf
        return self.response(-1, min(due_s / 2, _LONGEST_LEAD_S))

    def response(self, at: int, later_s: float = 0.0) -> Response:
        """The response at the time of one of the fixations, or with its trend carried on."""
        looks, variance = self._looks, self._variances
        pull = np.where(looks.era == looks.era[at], self._pull, 0)
        walk, settling = timing.drifts(looks.clock, looks.clock[at])
        level = variance["drift"] * walk + variance["settling"] * settling
        level += variance["trend"] * timing.trend(looks.clock, looks.clock[at] + later_s)
        if self._is_free[looks.epoch[at]]:
            level[:, looks.epoch == looks.epoch[at]] += 1
        slope = variance["gain_drift"] * walk
        slope += variance["regain"] * np.minimum(looks.mount, looks.mount[at])
        field = None
        if self._gives_gaze:
            level, slope = level + variance["offset"], slope + variance["gain"]
            near = _nearness(looks.places, directions(self._screen, NODES))
            field = Field.of((variance["field"] * pull @ near).T * self._gain)
        else:
            slope += 1
        weights = np.zeros((TERMS, 2))
        weights[0] = (level * pull).sum(axis=1) + self._levels[looks.epoch[at]]
        weights[1:3] = (slope * pull @ looks.places).T
        weights[3:] = self._bend + np.einsum("aij,aj->ia", self._shape, pull @ looks.curves)
        weights *= self._gain
        weights[:3] += self._plane
        doubt = self._usual_noise + variance["drift"].ravel() * _AHEAD_S / DRIFT_S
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
        _, covariance = self._given(self._after(at, clock, places))
        variance = np.maximum(np.einsum("aii->ia", covariance), 0)
        variance += self._usual_noise
        return np.asarray(variance @ (self._to_deg**2).sum(axis=1))

    @property
    def warp_deg2(self) -> float:
        """The mean squared error that a warp adds. A raw signal has drift in its place."""
        noise_deg2 = float(self._usual_noise @ (self._to_deg**2).sum(axis=1))
        return WARP**2 * noise_deg2 if self._gives_gaze else 0.0

    def unseen_warp_deg2(self, at: int, places: Floats) -> Floats:
        """As much of that as may be at each of some `directions`, at the time of a fixation."""
        if not self._gives_gaze:
            return np.zeros(len(places))
        looks, known = self._looks, self._looks.era == self._looks.era[at]
        vague = np.array([each.vague_deg for each in self._fixations]) / self.warp_deg2**0.5
        ago_s = looks.clock[at] - looks.clock
        return self.warp_deg2 * unwatched(places, looks.places[known], ago_s[known], vague[known])

    @property
    def area_deg2(self) -> float:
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
        left, covariance = self._given(looks)
        signal = self._starting_point(looks.places) + left * self._gain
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
            mount=np.full(len(clock), self._looks.mount[at]),
        )

    def _given(self, looks: _Looks) -> tuple[Floats, Floats]:
        """What the fixations add to the starting point for some looks, and its covariance."""
        shared = self._covariance(looks, self._looks)
        left = (shared @ self._pull[..., None])[..., 0].T + self._levels[looks.epoch]
        own = self._covariance(looks, looks)
        return left, own - shared @ self._precision @ shared.swapaxes(1, 2)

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

    def _noise(self, spread: Floats) -> Floats:
        """A fixation's variance around the response, from its window's. Both in units of gaze."""
        variance = self._variances
        return np.asarray(variance["noise"].ravel() + variance["spread"].ravel() * spread)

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

    def _lasting(
        self, a: _Looks, b: _Looks, shapes: dict[str, Floats]
    ) -> tuple[Floats, dict[str, Floats]]:
        """The covariance of what may have any size, and that of each lasting part at size 1."""
        walk, settling = timing.drifts(a.clock[:, None], b.clock)
        plane = a.places @ b.places.T
        free = ((a.epoch[:, None] == b.epoch) & self._is_free[b.epoch]).astype(float)
        parts = {
            "drift": walk,
            "trend": timing.trend(a.clock[:, None], b.clock),
            "settling": settling,
            "gain_drift": walk * plane,
            "regain": np.minimum(a.mount[:, None], b.mount) * plane,
        }
        parts |= {part: a.curves @ shape @ b.curves.T for part, shape in shapes.items()}
        if self._gives_gaze:
            parts |= {"offset": np.ones_like(plane), "gain": plane}
            parts["field"] = _nearness(a.places, b.places)
        else:
            free += plane
        if self._looks.era[-1]:
            same_era = a.era[:, None] == b.era
            parts = {part: np.where(same_era, each, 0) for part, each in parts.items()}
        # The shift is the eye's own, and outlasts a tracker's calibration.
        return free, parts | {"pupil": np.outer(a.dilation, b.dilation)}

    def _covariance(self, a: _Looks, b: _Looks) -> Floats:
        """That of the lasting parts together, with shape (2, len(a), len(b))."""
        free, parts = self._lasting(a, b, {"curvature": self._shape})
        covariance = free + parts.pop("curvature")
        for part, kernel in parts.items():
            covariance += self._variances[part][..., None] * kernel
        return covariance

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

    def _vagueness(self) -> Floats:
        """The covariance of the errors of fixations whose targets are only believed.

        Half of such an error comes again at the same place, so repeats do not make it sure.
        """
        vague = np.array([fixation.vague_deg for fixation in self._fixations]) / UNIT_DEG
        places = self._looks.places
        at_same_place = (places[:, None] == places).all(axis=2)
        shared = np.where(at_same_place, np.outer(vague, vague), 0)
        return np.asarray((shared + np.diag(vague**2)) / 2)


def _nearness(a: Floats, b: Floats) -> Floats:
    """The field's covariance at size 1, between two sets of directions."""
    apart = abs((a @ (1, 1j))[:, None] - b @ (1, 1j)) * (UNIT_DEG / _FIELD_DEG)
    return timing.matern(apart)
