"""Learning from anchors: fixations on known points that come after the calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.drift.eye_shares import Tally, shares
from gazed.drift.judging import Judge
from gazed.drift.memory import remembered
from gazed.drift.steps import before_step
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.auto import Surface, invert, plain_deg
from gazed.mapping.dilation import without_shift
from gazed.mapping.fixations import MAX_SUMMARY, Fixation, pair
from gazed.mapping.identity import corrections
from gazed.mapping.mapper import EyeMap, affine
from gazed.mapping.posterior import Posterior
from gazed.mapping.prior import Prior
from gazed.mapping.pupil import PupilShift
from gazed.mapping.response import TRACKERS_OWN, Response

_OVERRULING_DOUBTS = 3.0
_SAME_S = 1.0
_LATTICE = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 3)] * 2), axis=-1).reshape(-1, 2)

_WHOLE_SCREEN = np.array([(x, y) for x in (0.0, 0.5, 1.0) for y in (0.0, 0.5, 1.0)])
_NO_FIXATION = Fixation(0.0, (0.0, 0.0), (0.0, 0.0), (0.5, 0.5), vague_deg=90.0)
"""Stands for a calibration where there was none. It is too vague to say anything."""

# One anchor asks for the same posterior several times: for its map, its bound and the next anchor.
_posterior = lru_cache(maxsize=8)(Posterior)


@dataclass(frozen=True)
class Lesson:
    """What a known anchor did to one eye's track, and the fixations that it has learnt from."""

    track: "Track"
    effect: Effect
    learnt: tuple[Fixation, ...]
    stepped_t: float | None = None
    """When the signal stepped, if it did in the anchor's own time."""


class Track(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that is remembered about one eye. `doubted` is an anchor that awaits confirmation."""

    centre: Pair
    scale: Pair
    fixations: tuple[Fixation, ...]
    response: Response
    anchors: tuple[Fixation, ...] = ()
    doubted: Fixation | None = None
    tally: Tally = Tally()
    """Kept for a tracker that gives gaze."""

    def __post_init__(self) -> None:
        if not 0 < len(self.fixations) <= MAX_SUMMARY or len(self.anchors) > MAX_SUMMARY:
            raise ValueError(f"an eye has 1 to {MAX_SUMMARY} fixations, and no more anchors")
        if not all(self.scale):
            raise ValueError("an eye's scale cannot be zero")

    @staticmethod
    def of_own_gaze(centre: Pair, scale: Pair) -> "Track":
        """That of a tracker that gives gaze, before any known fixation."""
        return Track(centre, scale, (_NO_FIXATION,), TRACKERS_OWN)

    @property
    def is_calibrated(self) -> bool:
        return self.fixations != (_NO_FIXATION,)

    @property
    def is_measured(self) -> bool:
        """Whether it has learnt from any known fixation."""
        return self.is_calibrated or any(not anchor.inferred for anchor in self.anchors)

    @property
    def pupil_shift(self) -> PupilShift | None:
        """The response's shift, for the signal in the tracker's units."""
        shift = self.response.pupil
        return replace(shift, centre=self.centre, scale=self.scale) if shift else None

    @property
    def targets(self) -> Floats:
        """Places that span the area in which gaze is to be right."""
        if self.response.gives_gaze:
            return _WHOLE_SCREEN
        return np.array([fixation.target for fixation in self.fixations])

    def take(self, parts: Sequence[Fixation], screen: Screen, prior: Prior) -> Lesson:
        """Judge a known anchor, and learn from it or hold it back.

        It has several `parts` if the pupil's size changed in its time. They stand or fall together,
        by those after any step among them.
        """
        stepped_t = None
        if first := before_step(parts, self.response, screen):
            stepped_t = (parts[first - 1].t + parts[first].t) / 2
            parts = [*parts[:first], replace(parts[first], jumped=True), *parts[first + 1 :]]
        by_size = sorted(parts[first:], key=lambda part: part.pupil or 0)
        anchor = replace(by_size[len(by_size) // 2], jumped=parts[0].jumped)
        track = self.overruled_by(anchor, screen, prior)
        # A raw signal is about as sure everywhere, until its gain may have changed.
        by_place = prior.gives_gaze or any(each.remounted for each in track.anchors)
        posterior = track.posterior(track.anchors, screen, prior) if by_place else None
        judge = Judge(track.response, posterior, track.targets, screen)
        effect, borne_out = judge.verdict(anchor, track.doubted, track.anchors)
        if prior.gives_gaze and not anchor.jumped:
            miss = track.response.miss(screen, anchor)
            track = replace(track, tally=track.tally.adding(miss[None]))
        if effect is Effect.HELD_BACK:
            return Lesson(replace(track, doubted=anchor), effect, (), stepped_t)
        learnt = (borne_out, *parts) if borne_out else tuple(parts)
        track = track.learn(track.before(learnt[0]) + learnt, screen, prior)
        return Lesson(track, effect, learnt, stepped_t)

    def learn(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> "Track":
        """The track with these anchors in place of its own, as far as there is room."""
        kept = remembered(anchors, prior.gives_gaze)
        response = self.tempered(self.posterior(kept, screen, prior).coming(), screen, prior)
        return replace(self, response=response, anchors=kept, doubted=None)

    def tempered(self, response: Response, screen: Screen, prior: Prior) -> Response:
        """A tracker that is not known to drift may not, and anchors would then only add noise.

        So its change since the calibration is believed as far as it stands out from the noise.
        """
        if not prior.is_unknown:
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
            miss = track.response.miss(screen, known)
            return float(np.hypot(*miss / np.maximum(self.response.doubt, 1e-9)))

        if known.jumped or doubts(self) < _OVERRULING_DOUBTS:
            return self
        sure = self.with_inferred(tuple(a for a in self.anchors if not a.inferred), screen, prior)
        return sure if doubts(sure) < doubts(self) / 2 else self

    def posterior(self, anchors: Sequence[Fixation], screen: Screen, prior: Prior) -> Posterior:
        """What the calibration's fixations and these anchors say."""
        fixations = self.fixations
        if anchors and not self.is_calibrated:
            fixations = (replace(_NO_FIXATION, t=anchors[0].t),)  # Drift counts from there.
        return _posterior((*fixations, *anchors), len(fixations), screen, prior)

    def adopt(self, fixation: Fixation, centre: Pair, scale: Pair) -> Fixation:
        """A fixation that was normalised by another centre and scale, as this track's are."""
        ratio = np.divide(scale, self.scale)
        eye = fixation.eye * ratio + np.subtract(centre, self.centre) / self.scale
        return replace(fixation, eye=pair(eye), spread=pair(abs(ratio) * fixation.spread))

    def without(self, shift: PupilShift | None) -> "Track":
        """The track with the calibration as it would be had the pupil kept its usual size."""
        return replace(self, fixations=tuple(without_shift(each, shift) for each in self.fixations))

    def correct(self, mapped: EyeMap[Any], screen: Screen) -> EyeMap[Any]:
        """An eye's map, brought into line with the response.

        A map keeps its form: its input is shifted, as by a slip of the headset, and what error
        remains is taken off as an offset and a gain. But `auto` is made anew, unless it is a plain
        fit that is still good enough. A tracker's own gaze only gains a field of corrections.
        """
        if self.response.gives_gaze:
            return replace(mapped, field=corrections(self.response, screen))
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
        level, *others = self.response.weights
        weights = pair(np.subtract(level, shift)), *others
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


def pupil_shifts(tracks: Sequence[Track | None]) -> tuple[PupilShift | None, ...]:
    """Each eye's shift, or nothing if no size of a pupil has been seen."""
    shifts = tuple(track.pupil_shift if track else None for track in tracks)
    return shifts if any(shifts) else ()


def eye_weights(tracks: Sequence[Track | None], usual: tuple[Pair, ...]) -> tuple[Pair, ...]:
    """The eyes' shares by their tallies, if both have one, or else the `usual` ones."""
    tallies = [track.tally for track in tracks if track and track.tally.count]
    return shares(*tallies) if len(tallies) == 2 else usual
