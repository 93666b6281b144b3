"""Learning from anchors: fixations on known points that come after the calibration."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.angles import Floats, error_deg
from gazed.mapping.auto import Surface, invert
from gazed.mapping.fixations import MAX_SUMMARY, Fixation, pair
from gazed.mapping.mapper import EyeMap, Pair, affine
from gazed.mapping.prior import Prior
from gazed.mapping.response import Posterior, Response
from gazed.screen import Screen

MAX_ANCHORS = 24

# An anchor is doubted if it misses by more than this many standard deviations, within these bounds.
_DOUBTS = 6.0
_TOLERANCE_DEG = (2.0, 12.0)
_AGREEMENT = 0.3

# One anchor asks for the same posterior several times: for its map, its bound and the next anchor.
_posterior = lru_cache(maxsize=8)(Posterior)

Verdict: TypeAlias = Literal["applied", "slipped", "doubted", "unseen"]


class Track(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that is remembered about one eye. `doubted` is an anchor that awaits confirmation."""

    centre: Pair
    scale: Pair
    fixations: tuple[Fixation, ...]
    response: Response
    anchors: tuple[Fixation, ...] = ()
    doubted: Fixation | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.fixations) <= MAX_SUMMARY or len(self.anchors) > MAX_ANCHORS:
            raise ValueError(
                f"an eye has 1 to {MAX_SUMMARY} fixations, {MAX_ANCHORS} anchors at most"
            )
        if min(self.scale) <= 0:
            raise ValueError("an eye's scale must be positive")

    @property
    def targets(self) -> Floats:
        return np.array([fixation.target for fixation in self.fixations])

    def judge(self, anchor: Fixation, screen: Screen) -> tuple[Verdict, tuple[Fixation, ...]]:
        """What to make of an anchor, and the fixations to learn from because of it.

        One far miss is taken for a look elsewhere. Two in a row that agree are a slip.
        """
        if anchor.jumped:
            return "slipped", (anchor,)
        surface = invert(self.response, screen, self.targets)
        target = np.array([anchor.target])
        expected = self.response.expect(screen, target)

        def size_deg(miss: Floats) -> float:
            return float(error_deg(screen, *surface.predict(expected + np.outer((0, 1), miss))))

        def miss_of(fixation: Fixation) -> Floats:
            wanted = self.response.expect(screen, np.array([fixation.target]))
            return np.asarray(fixation.eye - wanted[0])

        def is_usual(miss: Floats) -> bool:
            least, most = _TOLERANCE_DEG
            size = size_deg(miss)
            doubt = np.maximum(self.response.doubt, 1e-9)
            return size < least or (size < most and bool(np.hypot(*miss / doubt) < _DOUBTS))

        miss = miss_of(anchor)
        if is_usual(miss):
            return "applied", (anchor,)
        if self.doubted:
            change = miss - miss_of(self.doubted)
            if is_usual(change) or np.hypot(*change) < _AGREEMENT * np.hypot(*miss):
                return "slipped", (replace(self.doubted, jumped=True), anchor)
        return "doubted", ()

    def learn(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> "Track":
        """The track with these anchors in place of its own; only the latest are kept."""
        kept = between(anchors, len(anchors) - MAX_ANCHORS, len(anchors))
        response = self.posterior(kept, screen, prior).coming()
        return replace(self, response=response, anchors=kept, doubted=None)

    def posterior(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> Posterior:
        return _posterior((*self.fixations, *anchors), len(self.fixations), screen, prior)

    def adopt(self, fixation: Fixation, other: "Track") -> Fixation:
        """Another track's fixation, normalised as this track's are."""
        ratio = np.divide(other.scale, self.scale)
        eye = fixation.eye * ratio + np.subtract(other.centre, self.centre) / self.scale
        return replace(fixation, eye=pair(eye), spread=pair(ratio * fixation.spread))

    def correct(self, mapped: EyeMap[Any], screen: Screen) -> EyeMap[Any]:
        """An eye's map, brought into line with the response.

        `auto` is made anew. Any other kind keeps its form: its input is shifted, as by a slip of
        the headset, and what error remains is taken off as an offset and a gain.
        """
        targets = self.targets
        shift = self.response.expect(screen, targets).mean(axis=0)
        centre = pair(shift * self.scale + self.centre)
        if isinstance(mapped.model, Surface):
            weights = (
                pair(np.subtract(self.response.weights[0], shift)),
                *self.response.weights[1:],
            )
            surface = invert(replace(self.response, weights=weights), screen, targets)
            return EyeMap(surface, centre, self.scale)
        inner = (targets + targets.mean(axis=0)) / 2
        signal, spots = self.response.scatter(screen, np.vstack([targets, inner]))
        signal -= shift
        design = np.column_stack([np.ones(len(spots)), signal])
        drift = np.linalg.lstsq(design, spots - mapped.model.predict(signal), rcond=None)[0]
        return EyeMap(mapped.model, centre, self.scale, affine(drift))


def between(anchors: Sequence[Fixation], start: int, stop: int) -> tuple[Fixation, ...]:
    """A slice of the anchors, whose first inherits any jump among those before it."""
    start = max(start, 0)
    kept = tuple(anchors[start:stop])
    if any(anchor.jumped for anchor in anchors[:start]):
        return (replace(kept[0], jumped=True), *kept[1:])
    return kept
