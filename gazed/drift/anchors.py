"""Learning from anchors: fixations on known points that come after the calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.auto import Surface, invert, plain_deg
from gazed.mapping.fixations import MAX_SUMMARY, Fixation, pair
from gazed.mapping.mapper import EyeMap, affine
from gazed.mapping.prior import UNKNOWN_TRACKER, Prior
from gazed.mapping.response import Posterior, Response

MAX_ANCHORS = 24
"""Of the known ones. Those that were inferred have their own room, and never push them out."""
MAX_INFERRED = 32

# An anchor is doubted if it misses by more than this many standard deviations, within these bounds.
_DOUBTS = 6.0
_TOLERANCE_DEG = (2.0, 12.0)
_AGREEMENT = 0.3
_OVERRULING_DOUBTS = 3.0
_SAME_S = 1.0
_LATTICE = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 3)] * 2), axis=-1).reshape(-1, 2)

# One anchor asks for the same posterior several times: for its map, its bound and the next anchor.
_posterior = lru_cache(maxsize=8)(Posterior)


@dataclass(frozen=True)
class Lesson:
    """What a known anchor did to one eye's track, and the fixations that it has learnt from."""

    track: "Track"
    effect: Effect
    learnt: tuple[Fixation, ...]


class Track(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that is remembered about one eye. `doubted` is an anchor that awaits confirmation."""

    centre: Pair
    scale: Pair
    fixations: tuple[Fixation, ...]
    response: Response
    anchors: tuple[Fixation, ...] = ()
    doubted: Fixation | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.fixations) <= MAX_SUMMARY or self.anchors != latest(self.anchors):
            raise ValueError(
                f"an eye has 1 to {MAX_SUMMARY} fixations, {MAX_ANCHORS} known anchors at most"
            )
        if min(self.scale) <= 0:
            raise ValueError("an eye's scale must be positive")

    @property
    def targets(self) -> Floats:
        return np.array([fixation.target for fixation in self.fixations])

    def take(self, anchor: Fixation, screen: Screen, prior: Prior) -> Lesson:
        """Judge a known anchor, and learn from it or hold it back."""
        track = self.overruled_by(anchor, screen, prior)
        effect, learnt = track.judge(anchor, screen)
        if not learnt:
            return Lesson(replace(track, doubted=anchor), effect, ())
        return Lesson(track.learn(track.before(learnt[0]) + learnt, screen, prior), effect, learnt)

    def judge(self, anchor: Fixation, screen: Screen) -> tuple[Effect, tuple[Fixation, ...]]:
        """What to make of an anchor, and the fixations to learn from because of it.

        One far miss is taken for a look elsewhere. Two in a row that agree are a slip.
        """
        if anchor.jumped:
            return Effect.JUMP, (anchor,)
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
            return Effect.APPLIED, (anchor,)
        if self.doubted:
            change = miss - miss_of(self.doubted)
            if is_usual(change) or np.hypot(*change) < _AGREEMENT * np.hypot(*miss):
                return Effect.SLIP, (replace(self.doubted, jumped=True), anchor)
        return Effect.HELD_BACK, ()

    def learn(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> "Track":
        """The track with these anchors in place of its own; only the latest are kept."""
        kept = latest(anchors)
        response = self.tempered(self.posterior(kept, screen, prior).coming(), screen, prior)
        return replace(self, response=response, anchors=kept, doubted=None)

    def tempered(self, response: Response, screen: Screen, prior: Prior) -> Response:
        """A tracker that is not known to drift may not, and anchors would then only add noise.

        So its change since the calibration is believed as far as it stands out from the noise.
        """
        if prior != UNKNOWN_TRACKER:
            return response
        first = self.posterior((), screen, prior).coming()
        change = response.expect(screen, self.targets) - first.expect(screen, self.targets)
        evidence = np.mean((change / np.maximum(first.doubt, 1e-9)) ** 2) ** 2
        weights = response.weights - np.subtract(response.weights, first.weights) / (1 + evidence)
        return replace(response, weights=tuple(map(pair, weights)))

    def with_inferred(self, anchors: tuple[Fixation, ...], screen: Screen, prior: Prior) -> "Track":
        """`learn`, where only inferred anchors change. One that was doubted goes on waiting."""
        if anchors == self.anchors:
            return self
        return replace(self.learn(anchors, screen, prior), doubted=self.doubted)

    def before(self, known: Fixation) -> tuple[Fixation, ...]:
        """The anchors, less any that was inferred from this very fixation or a later one."""
        return tuple(a for a in self.anchors if not a.inferred or a.t < known.t - _SAME_S)

    def overruled_by(self, known: Fixation, screen: Screen, prior: Prior) -> "Track":
        """Without its inferred anchors, if a known one shows that they have led it astray."""

        def doubts(track: Track) -> float:
            miss = known.eye - track.response.expect(screen, np.array([known.target]))[0]
            return float(np.hypot(*miss / np.maximum(self.response.doubt, 1e-9)))

        if known.jumped or doubts(self) < _OVERRULING_DOUBTS:
            return self
        sure = self.with_inferred(tuple(a for a in self.anchors if not a.inferred), screen, prior)
        return sure if doubts(sure) < doubts(self) / 2 else self

    def posterior(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> Posterior:
        return _posterior((*self.fixations, *anchors), len(self.fixations), screen, prior)

    def adopt(self, fixation: Fixation, other: "Track") -> Fixation:
        """Another track's fixation, normalised as this track's are."""
        ratio = np.divide(other.scale, self.scale)
        eye = fixation.eye * ratio + np.subtract(other.centre, self.centre) / self.scale
        return replace(fixation, eye=pair(eye), spread=pair(ratio * fixation.spread))

    def correct(self, mapped: EyeMap[Any], screen: Screen) -> EyeMap[Any]:
        """An eye's map, brought into line with the response.

        A map keeps its form: its input is shifted, as by a slip of the headset, and what error
        remains is taken off as an offset and a gain. But `auto` is made anew, unless it is a plain
        fit that is still good enough.
        """
        targets, model = self.targets, mapped.model
        shift = self.response.expect(screen, targets).mean(axis=0)
        centre = pair(shift * self.scale + self.centre)
        if not isinstance(model, Surface) or model.is_plain:
            inner = (targets + targets.mean(axis=0)) / 2
            signal, spots = self.response.scatter(screen, np.vstack([targets, inner]))
            design = np.column_stack([np.ones(len(spots)), signal - shift])
            gaze = model.predict(signal - shift)
            drift = np.linalg.lstsq(design, spots - gaze, rcond=None)[0]
            kept = EyeMap(model, centre, self.scale, affine(drift))
            places = {fixation.target for fixation in (*self.fixations, *self.anchors)}
            if (
                not isinstance(model, Surface)
                or self.misfit(kept, screen) < plain_deg(len(places)) ** 2
            ):
                return kept
        weights = pair(np.subtract(self.response.weights[0], shift)), *self.response.weights[1:]
        surface = invert(replace(self.response, weights=weights), screen, targets)
        return EyeMap(surface, centre, self.scale)

    @property
    def spots(self) -> Floats:
        """Some places that stand for the calibrated area."""
        return np.asarray(self.targets.min(axis=0) + _LATTICE * np.ptp(self.targets, axis=0))

    def misfit(self, mapped: EyeMap[Any], screen: Screen) -> float:
        """A map's mean squared error in degrees, if the response is right."""
        spots = self.spots
        gaze = mapped.predict(self.response.expect(screen, spots) * self.scale + self.centre)
        return float(np.mean(error_deg(screen, gaze, spots) ** 2))


def latest(anchors: Sequence[Fixation]) -> tuple[Fixation, ...]:
    """Those that there is room for. The jump of one that is forgotten passes to the next."""
    kept: list[Fixation] = []
    known = inferred = 0
    for anchor in reversed(anchors):
        # Nothing older than the last known one is kept, lest a known jump pass to an inferred one.
        is_full = known == MAX_ANCHORS or (anchor.inferred and inferred == MAX_INFERRED)
        if is_full:
            if anchor.jumped:
                kept[-1] = replace(kept[-1], jumped=True)
            continue
        kept.append(anchor)
        if anchor.inferred:
            inferred += 1
        else:
            known += 1
    return tuple(reversed(kept))
