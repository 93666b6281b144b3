"""What known fixations say about one mapper's error, whether or not it has learnt from them.

A miss stands until one of two things happens. The mapper is corrected, so that the same signal now
lands on its target. Or a later fixation *refutes* it, by fitting so near to it that no error of the
mapper could explain both. So a good fixation at the centre does not wipe out a miss in a corner.
"""

import math
from bisect import insort
from collections.abc import Iterable
from statistics import median
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.drift.hazards import Hazard
from gazed.drift.looks import Look
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair, Screen

MAX_KNOWN = 32
_PER_PLACE = 2
_RECENT = 16
"""Of the fixations before these the worst are kept, so they are no fair sample."""
_ONE_IN = 5
_FOR_OWN_SCATTER = 4

STEEPEST = 0.5
"""The most by which a mapper's error is taken to change, in degrees for each degree of gaze."""
REMOUNTED_GAIN = 0.25
"""The share by which the gain may change when a headset is put on again."""
_NEGLIGIBLE_GAIN = 0.02
ALIKE = 2.0
"""Two misses are alike if they are within this factor."""
_BY_CHANCE = 1.5
_SLOWER = 3.0
_SAME_DEG = 0.5
_MOST_DRIFT_DEG = 2.0
_CENTRE = (0.5, 0.5)


class Reading(Struct, frozen=True, array_like=True):
    """One raw sample, by the channels of `Rows`. None stands for NaN, which JSON lacks."""

    eye: tuple[float | None, ...]
    pupil: tuple[float | None, ...] | None = None
    glints: tuple[float | None, ...] | None = None


class KnownFixation(Struct, frozen=True, array_like=True):
    """A look at a known point: an anchor, a check, or a target."""

    look: Look
    """Its place is in the mapper's terms, which are not the screen's if the head moves."""
    found_deg: float
    """How far the gaze that was published missed it."""
    miss_deg: float
    """How far the mapper misses it now."""
    reading: Reading | None = None
    """A typical sample, by which another mapper can be held to it."""
    fitted: bool = False
    """It is a target of the calibration, and the miss is that if it was not looked at."""

    @property
    def place(self) -> Pair:
        return self.look.x, self.look.y

    @property
    def corrected(self) -> bool:
        return ALIKE * self.miss_deg < self.found_deg


class UnknownGain(Struct, frozen=True, array_like=True):
    """From `since` on, gaze may be stretched or turned by this share."""

    since: float
    share: Annotated[float, Meta(gt=0)]


class Evidence(Struct, frozen=True, omit_defaults=True):
    span_deg: Pair = (40.0, 32.0)
    """The screen's width and height. Old recordings do not give them here."""
    fixations: tuple[KnownFixation, ...] = ()
    """Those that stand, from the oldest to the latest."""
    gain: UnknownGain | None = None
    suspicion: Hazard | None = None
    """What anchor areas suggest, until a known fixation decides."""
    earlier_scatter_deg: float = 0.0
    """The person's `scatter_deg` under their last calibration. A few targets may fit by luck."""

    @staticmethod
    def on(screen: Screen) -> "Evidence":
        """None yet, for this screen."""
        width_deg = screen.apart_deg((0.0, 0.5), (1.0, 0.5))
        height_deg = screen.apart_deg((0.5, 0.0), (0.5, 1.0))
        return Evidence((round(width_deg, 1), round(height_deg, 1)))

    def adding(self, fixations: Iterable[KnownFixation]) -> "Evidence":
        """With these too. The same fixation counts once, however often it is sent."""
        standing, suspicion = list(self.fixations), self.suspicion
        for new in fixations:
            for same in [each for each in standing if new.look.repeats(each.look)]:
                standing.remove(same)
                new = replace(new, found_deg=max(new.found_deg, same.found_deg))
            earlier = [each for each in standing if each.look.start <= new.look.start]
            later = [each for each in standing if each.look.start > new.look.start]
            if not any(self.refutes(each, new) for each in later):
                standing = [*self.followed_by(earlier, new), new, *later]
            if suspicion and new.look.end > suspicion.since:
                suspicion = None
        return replace(self, fixations=tuple(standing), suspicion=suspicion)

    def followed_by(self, older: list[KnownFixation], new: KnownFixation) -> list[KnownFixation]:
        """Those of the older fixations that still stand, and leave room for the new one."""
        kept = [each for each in older if not self.refutes(new, each)]
        there = [each for each in kept if each.look.is_at(*new.place)]
        if len(there) >= _PER_PLACE:
            kept.remove(there[0])
        elif len(kept) >= MAX_KNOWN:
            kept.remove(min(kept[:-_RECENT], key=lambda each: each.miss_deg))
        return kept

    def refutes(self, fit: KnownFixation, miss: KnownFixation) -> bool:
        """Whether one fixation fits too well for the other's miss to be the mapper's."""
        least_deg = miss.miss_deg - self._slope(miss) * self._apart_deg(fit.place, miss.place)
        return ALIKE * fit.miss_deg + _SAME_DEG < least_deg

    def lacking(self, other: "Evidence") -> list[KnownFixation]:
        """The other's fixations that came after all of these."""
        last_t = self.fixations[-1].look.start if self.fixations else -math.inf
        return [each for each in other.fixations if each.look.start > last_t and not each.fitted]

    @property
    def suspected_deg(self) -> float:
        return (self.suspicion.deg or 0.0) if self.suspicion else 0.0

    def suspecting(self, suspicion: Hazard | None) -> "Evidence":
        """With this suspicion too. The larger counts, from when the first began."""
        if suspicion is None:
            return self
        if self.suspicion is None:
            since = max([suspicion.since, *(each.look.end for each in self.fixations)])
            return replace(self, suspicion=replace(suspicion, since=since))
        larger = max(self.suspicion, suspicion, key=lambda each: each.deg or 0)
        return replace(self, suspicion=replace(larger, since=self.suspicion.since))

    def remounted(self, t: float) -> "Evidence":
        """After the headset may have been put on again at `t`."""
        if self.gain and self.gain.since == t:
            return self
        # A reboot sets the clock back.
        earlier = tuple(each for each in self.fixations if each.look.start < t)
        return replace(self, fixations=earlier, gain=UnknownGain(t, REMOUNTED_GAIN))

    def slipped(self, usual_deg: float) -> "Evidence":
        """After the last two fixations were taken for a slip, and gaze was moved to fit them.

        Far from the centre, a change of gain looks just the same.
        """
        pair = self.fixations[-2:]
        size_deg = min(each.found_deg for each in pair)
        from_centre_deg = min(self._apart_deg(each.place, _CENTRE) for each in pair)
        share = 0.0
        if size_deg < STEEPEST * from_centre_deg:
            share = size_deg / from_centre_deg
        if self.gain:
            _, covariance = self._gain_left(self.gain, usual_deg)
            share = max(share, math.sqrt(np.linalg.eigvalsh(covariance).max()))
        gain = UnknownGain(pair[0].look.start, share) if share > _NEGLIGIBLE_GAIN else None
        return replace(self, gain=gain)

    def scatter_deg(self, forecast_deg: float) -> float:
        """The typical miss as found, of those that may be chance. It takes two to tell."""
        found_deg = [each.found_deg for each in self.fixations[-_RECENT:] if not each.fitted]
        ordinary_deg = [deg for deg in found_deg if deg < _BY_CHANCE * forecast_deg]
        own_deg = median(ordinary_deg) if len(ordinary_deg) > 1 else 0.0
        if len(found_deg) < _FOR_OWN_SCATTER:
            return max(own_deg, self.earlier_scatter_deg)
        return own_deg

    def with_unknowns_of(self, other: "Evidence") -> "Evidence":
        """With what the other leaves open, which is the same for any fit to the same targets."""
        return replace(
            self,
            gain=other.gain or self.gain,
            suspicion=other.suspicion,
            earlier_scatter_deg=other.earlier_scatter_deg,
        )

    def unconfirmed_deg(self, usual_deg: float) -> float:
        """How far the last anchor moved gaze, if that was unusual and nothing else showed it.

        The person may have looked beside the point. Two such looks may pass for a slip, but seldom
        agree as closely as two true ones do.
        """
        if not self.fixations or self.fixations[-1].found_deg <= usual_deg:
            return 0.0
        *earlier, last = self.fixations
        for before in earlier[-1:]:
            is_alike = before.corrected and ALIKE * before.found_deg > last.found_deg
            if is_alike and before.miss_deg + last.miss_deg < usual_deg:
                return 0.0
        return max(last.found_deg - last.miss_deg, 0.0)

    def past(self, usual_deg: float) -> list[KnownFixation]:
        """The fixations that are missed by more than is usual, the worst first."""
        missed = (each for each in self.fixations if each.miss_deg > usual_deg)
        return sorted(missed, key=lambda each: -each.miss_deg)

    def confirmed_deg(self, usual_deg: float) -> float:
        """The miss that the fixations since some time share, or 0 if it is no more than usual.

        It takes two, and a fifth of them, since the odd one is missed by chance.
        """
        misses_deg: list[float] = []
        confirmed_deg = 0.0
        for each in reversed(self.fixations):
            if not each.fitted:
                insort(misses_deg, each.miss_deg)
            if len(misses_deg) > 1:
                needed = max(2, len(misses_deg) // _ONE_IN + 1)
                confirmed_deg = max(confirmed_deg, misses_deg[-needed])
        return confirmed_deg if confirmed_deg > usual_deg else 0.0

    def shown_deg(self, places: Floats, usual_deg: float) -> Floats:
        """The miss to reckon with at each of some (n, 2) places.

        One miss counts at the places that are nearer to it than to any fixation that fitted. A far
        one that came last may be a slip, and counts everywhere. So do two, except near later fits.
        """
        known = [each for each in self.fixations if not each.fitted]
        misses_deg = np.array([each.miss_deg for each in known])
        is_old = np.arange(len(known)) < len(known) - _RECENT
        missed = np.flatnonzero(misses_deg > np.where(is_old, ALIKE * usual_deg, usual_deg))
        if not len(missed):
            return np.zeros(len(places))
        apart_deg = self._from_each_deg(known, places)

        def nearness(fits: NDArray[np.bool_]) -> Floats:
            """For each miss and place, the distance to the nearest of its fits over its own."""
            to_fit_deg = np.where(fits[..., None], apart_deg, np.inf).min(axis=1)
            return np.asarray(to_fit_deg / apart_deg[missed])

        miss_deg = misses_deg[missed, None]
        fits = ALIKE * misses_deg < miss_deg
        if misses_deg[-1] > ALIKE * usual_deg:
            fits[-1] = False
        shown_deg = miss_deg * np.minimum(nearness(fits), 1) ** 2
        if confirmed_deg := self.confirmed_deg(usual_deg):
            since = np.arange(len(misses_deg)) > missed[:, None]
            reach = np.minimum(2 * nearness(fits & since), 1)
            shown_deg = np.maximum(shown_deg, np.minimum(miss_deg, confirmed_deg) * reach)
        return np.asarray(shown_deg.max(axis=0))

    def spoilt_deg(self, places: Floats) -> Floats:
        """What the calibration's unconfirmed targets may have done to some (n, 2) places."""
        spoilt_deg = np.zeros(len(places))
        for target in (each for each in self.fixations if each.fitted):
            fits = [each for each in self.fixations if ALIKE * each.miss_deg < target.miss_deg]
            apart_deg, *from_fits_deg = self._from_each_deg([target, *fits], places)
            nearness = np.min(from_fits_deg, axis=0, initial=np.inf) / apart_deg
            # The fit may have blamed the wrong target, and then the error falls off more slowly.
            left_deg = target.miss_deg - self._slope(target) / _SLOWER * apart_deg
            spoilt_deg = np.maximum(spoilt_deg, left_deg * np.minimum(nearness, 1))
        return spoilt_deg

    def gain_deg(self, places: Floats, usual_deg: float) -> Floats:
        """What an unknown gain may add at each of some (n, 2) places."""
        if self.gain is None:
            return np.zeros(len(places))
        pivot_deg, covariance = self._gain_left(self.gain, usual_deg)
        levers_deg = places * self.span_deg - pivot_deg
        return np.asarray(np.sqrt((levers_deg @ covariance * levers_deg).sum(axis=1)))

    def _gain_left(self, gain: UnknownGain, usual_deg: float) -> tuple[Floats, Floats]:
        """Where gaze is pinned, and the covariance of the gain that later fixations leave open.

        It is a linear regression of the error on the place. A fixation that was missed pins little,
        even if gaze was then moved to fit it.
        """
        since = [each for each in self.fixations if each.look.start >= gain.since]
        if not since:
            return np.array(_CENTRE) * self.span_deg, np.eye(2) * gain.share**2
        places_deg = np.array([each.place for each in since]) * self.span_deg
        misses_deg = [max(each.miss_deg, min(each.found_deg, _MOST_DRIFT_DEG)) for each in since]
        weights = 1 / (usual_deg**2 + (ALIKE * np.array(misses_deg)) ** 2 + 1e-6)
        pivot_deg = np.average(places_deg, axis=0, weights=weights)
        levers_deg = places_deg - pivot_deg
        precision = np.eye(2) / gain.share**2 + levers_deg.T * weights @ levers_deg
        return pivot_deg, np.asarray(np.linalg.inv(precision), float)

    def _from_each_deg(self, fixations: list[KnownFixation], places: Floats) -> Floats:
        """The distance from each fixation to each place, which is never quite zero."""
        offsets = np.array([each.place for each in fixations])[:, None] - places
        return np.asarray(np.linalg.norm(offsets * self.span_deg, axis=2) + _SAME_DEG)

    def _slope(self, miss: KnownFixation) -> float:
        """How fast a miss may fall off around its place. A fit bends gently towards a target."""
        if not miss.fitted:
            return STEEPEST
        return miss.miss_deg / max(self._apart_deg(miss.place, _CENTRE), self.span_deg[1] / 2)

    def _apart_deg(self, a: Pair, b: Pair) -> float:
        width_deg, height_deg = self.span_deg
        return math.hypot((a[0] - b[0]) * width_deg, (a[1] - b[1]) * height_deg)


NO_EVIDENCE = Evidence()
