"""The one account of how far off gaze may be: the radius that holds 90% of fixations.

It starts from the model's forecast, and nothing narrows that. Known fixations widen it to cover
what they have shown, and so does whatever is not known: the gain, and any hazard.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from gazed.drift.evidence import ALIKE, Evidence
from gazed.drift.forecast import Forecast
from gazed.drift.hazards import MOST_INFERRED_DEG, Hazard
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.mapping.fixations import median

_MOST_DEG = 90.0
# Fixations scatter around a miss that has been shown, so covering it takes a margin.
_COVER, _SCATTER = 1.1, 1 / 3
_PER_MEDIAN = 1.8
"""The radius that holds 90% of normal errors, in their median size."""
# Less widening than this is in the nature of a 90% radius, and is not worth a word.
_NOTABLE, _NOTABLE_DEG = 2.0, 1.0
_SPOILT_DEG = 3.0
"""Less than this may be how the signal bends, where there were few targets."""

Mend: TypeAlias = Literal["anchor", "check", "validate", "calibrate"]


class Widening(Struct, frozen=True):
    """What has widened the bound most, as a code and in words, and what mends that."""

    cause: str
    why: str
    mend: Mend | None
    """None if no command does."""
    remedy: str
    serious: bool
    """Gaze is likely to be off, and not merely unmeasured."""
    place: Pair | None = None
    """Where the mending has to be done, if that matters."""


@dataclass(frozen=True)
class Bound:
    forecast: Forecast
    evidence: Evidence
    hazards: tuple[Hazard, ...] = ()
    found_later: tuple[Evidence, ...] = ()
    """In a finished recording, what the fixations after this time showed."""

    @property
    def is_known(self) -> bool:
        return bool(self.evidence.fixations) or not self.forecast.assumed

    def deg(self, t: float, place: Pair | None = None) -> float:
        """The radius at a place, or else its median over the calibrated area.

        The latter also covers any miss that several fixations have shown.
        """
        if place is not None:
            return float(self.deg_at(t, np.array([place], float))[0])
        usual_deg = self._usual_deg(t)
        area = self.forecast.spots
        each_deg = self._widened(area, np.full(len(area), usual_deg), usual_deg)
        confirmed_deg = max(evidence.confirmed_deg(usual_deg) for evidence in self._evidence())
        covering_deg = _COVER * confirmed_deg + _SCATTER * usual_deg + self._hazards_deg()
        return min(max(float(median(each_deg)), covering_deg), _MOST_DEG)

    def deg_at(self, t: float, places: Floats) -> Floats:
        """The radius at each of some (n, 2) places."""
        usual_deg = self._usual_deg(t)
        more = usual_deg**2 - self.forecast.deg(t) ** 2
        forecast_deg = np.sqrt(self.forecast.deg_at(t, places) ** 2 + more)
        return self._widened(places, forecast_deg, usual_deg)

    def widening(self, t: float) -> Widening | None:
        """Why the bound is much wider than the forecast somewhere, if it is."""
        usual_deg, evidence = self._usual_deg(t), self.evidence
        sizes_deg = {
            Widening(each.cause, each.why, None, each.remedy, True): each.deg or 0.0
            for each in self.hazards
        }
        if each := evidence.suspicion:
            serious = evidence.suspected_deg > MOST_INFERRED_DEG
            by_areas = Widening(each.cause, each.why, "anchor", each.remedy, serious)
            sizes_deg[by_areas] = evidence.suspected_deg
        if missed := evidence.past(usual_deg):
            sizes_deg[_by_misses(evidence, usual_deg)] = missed[0].miss_deg
        sizes_deg[_BY_MOVE] = evidence.unconfirmed_deg(usual_deg)
        sizes_deg[_BY_GAIN] = float(evidence.gain_deg(self.forecast.spots, usual_deg).max())
        notable_deg = max((_NOTABLE - 1) * usual_deg, _NOTABLE_DEG)
        notable = [cause for cause, size_deg in sizes_deg.items() if size_deg > notable_deg]
        return max(notable, key=lambda cause: (cause.serious, sizes_deg[cause]), default=None)

    def _usual_deg(self, t: float) -> float:
        """The forecast for the whole area, unless known fixations scatter more than it allows."""
        forecast_deg = self.forecast.deg(t)
        return max(forecast_deg, _PER_MEDIAN * self.evidence.scatter_deg(forecast_deg))

    def _widened(self, places: Floats, forecast_deg: Floats, usual_deg: float) -> Floats:
        bound_deg = np.hypot(forecast_deg, self.evidence.gain_deg(places, usual_deg))
        shown_deg = np.max([each.shown_deg(places, usual_deg) for each in self._evidence()], axis=0)
        shown_deg = np.maximum(shown_deg, self.evidence.spoilt_deg(places))
        shown_deg = np.maximum(shown_deg, self._undecided_deg(usual_deg))
        bound_deg = np.maximum(bound_deg, _COVER * shown_deg + _SCATTER * usual_deg)
        return np.asarray(np.minimum(bound_deg + self._hazards_deg(), _MOST_DEG))

    def _undecided_deg(self, usual_deg: float) -> float:
        """The miss that may be there, unless a later known fixation has decided otherwise."""
        suspected_deg = self.evidence.suspected_deg
        if not self.found_later:
            return max(suspected_deg, self.evidence.unconfirmed_deg(usual_deg))
        # Gaze follows small misses at anchor areas, and may have come back by the next fixation.
        return suspected_deg if suspected_deg <= MOST_INFERRED_DEG else 0.0

    def _evidence(self) -> list[Evidence]:
        return [self.evidence, *self.found_later]

    def _hazards_deg(self) -> float:
        return sum(each.deg or 0.0 for each in self.hazards)


_BY_MOVE = Widening(
    "moved",
    "one anchor alone has moved gaze by more than is usual",
    "check",
    "Send a check or an anchor.",
    serious=False,
)
_BY_GAIN = Widening(
    "gain",
    "gaze may be stretched or turned, and has not been measured across the screen",
    "validate",
    "Validate.",
    serious=False,
)


def _by_misses(evidence: Evidence, usual_deg: float) -> Widening:
    worst, *others = evidence.past(usual_deg)
    where = f"({worst.look.x:.2g}, {worst.look.y:.2g})"
    if worst.fitted:
        why = f"the calibration's target at {where} is {worst.miss_deg:.1f}° from what the rest say"
        serious = worst.miss_deg > _SPOILT_DEG
        return Widening("target", why, "validate", "Validate there, or calibrate again.", serious)
    if ALIKE * evidence.confirmed_deg(usual_deg) < worst.miss_deg:
        why = f"a known fixation at {where} was missed by {worst.miss_deg:.1f}°"
        remedy, place = "Send a check or an anchor there.", (worst.look.x, worst.look.y)
        return Widening("miss", why, "check", remedy, serious=False, place=place)
    why = f"{len(others) + 1} known fixations were missed, by up to {worst.miss_deg:.1f}°"
    if evidence.fixations[-1].miss_deg > usual_deg:
        return Widening("misses", why, "anchor", "Send anchors, or calibrate again.", True)
    # Gaze fits elsewhere, so moving all of it cannot help.
    return Widening("misses", why, "calibrate", "Calibrate again.", True)
