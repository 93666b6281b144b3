"""A fitted calibration: its mapper, its report, and what it needs in order to go on learning."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.calibration.anchor_window import fixations_in, one_fixation
from gazed.calibration.device import DeviceLike, read_device
from gazed.calibration.gate import Findings
from gazed.calibration.head import held_still, usual_pose
from gazed.calibration.showings import checked
from gazed.drift.anchoring import Effect, Footing, jumps
from gazed.drift.anchors import Lesson, Track, eye_weights, pupil_shifts
from gazed.drift.bound import Bound
from gazed.drift.evidence import Evidence, KnownFixation
from gazed.drift.forecast import Forecast
from gazed.drift.hindsight import AnchorRows, EyeInHindsight, Hindsight, believed
from gazed.drift.inferred import CANDIDATES, Inference, Place, Unannounced, checked_places, infer
from gazed.drift.measuring import corrected, known_fixation
from gazed.drift.uncertainty import joined, knot, lattice_of
from gazed.drift.unconfirmed import unconfirmed_targets, unconfirmed_turn
from gazed.errors import GazedError
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.pose import to_ahead
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.fixations import Fixation, median, pair
from gazed.mapping.identity import FRACTIONS, identity_mapper
from gazed.mapping.mapper import Mapper, decode, require_eyes
from gazed.mapping.prior import Prior
from gazed.mapping.pupil_findings import pupil_findings, unseen_size_deg
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.protocol.results import FitReport, as_body

AnchorArrays: TypeAlias = (
    tuple[ArrayLike, ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, ArrayLike, bool]
)
"""The arguments of `Calibration.anchor`."""

_UNSEEN = "The eye was not seen during the anchor. Repeat it."
_SHIFTED = "The signal had shifted, and the mapper now follows it."
# Where the eyes differ, the first of these is the anchor's effect.
_REASONS = {
    Effect.JUMP: _SHIFTED,
    Effect.SLIP: _SHIFTED,
    Effect.APPLIED: None,
    Effect.HELD_BACK: (
        "Gaze was too far from the point, so the participant may have looked elsewhere. "
        "If the headset has slipped, the next anchor will confirm it."
    ),
}


class AnchorReport(msgspec.Struct, frozen=True):
    """`error_deg` is the error before the anchor was applied."""

    x: float
    y: float
    error_deg: float | None
    applied: bool
    reason: str | None
    effect: Effect | None = None
    """None in a calibration of format 1."""


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable. A refused calibration has `reasons`, and no `mapper` if no eye was ever seen."""

    mapper: Mapper[Any] | None
    screen: Screen
    findings: Findings
    prior: Prior
    tracks: tuple[Track | None, ...] = ()
    anchored: AnchorReport | None = None
    inference: Inference = msgspec.field(default=Inference(), name="glances")
    later_evidence: Evidence | None = None
    """The evidence, once there is more of it than the calibration's own targets."""
    turn: float = 0.0
    """By how many radians a lag that its path could not show may have turned all gaze."""

    def __post_init__(self) -> None:
        eyes = self.mapper.eyes if self.mapper else ()
        if list(map(bool, eyes)) != list(map(bool, self.tracks)):
            raise ValueError("each mapped eye needs its fixations")
        if any(e and t and e.scale != t.scale for e, t in zip(eyes, self.tracks, strict=True)):
            raise ValueError("an eye's map and its fixations differ in scale")

    @staticmethod
    def identity(screen: Screen, eyes: int = 1, device: DeviceLike = None) -> "Calibration":
        """The start for a tracker that gives gaze: that passes unchanged, until an anchor comes.

        Gaze is in screen fractions, unless the `device` has other units as its `gaze`.
        """
        if eyes not in (1, 2):
            raise GazedError(f"eyes must be 1 or 2, not {eyes!r}.")
        profile = read_device(device)
        mapper = identity_mapper(screen, profile.gaze or FRACTIONS, eyes)
        tracks = tuple(Track.of_own_gaze(eye.centre, eye.scale) for eye in mapper.eyes if eye)
        prior = profile.expected(own_gaze=True)
        return Calibration(mapper, screen, Findings(mapper.kind, ()), prior, tracks)

    @property
    def accepted(self) -> bool:
        return not self.findings.reasons

    @property
    def reasons(self) -> list[str]:
        return list(self.findings.reasons)

    @property
    def last_anchor(self) -> dict[str, Any] | None:
        return as_body(self.anchored) if self.anchored else None

    def report(self) -> dict[str, Any]:
        return as_body(self.fit_report())

    def fit_report(self) -> FitReport:
        return FitReport(
            **msgspec.structs.asdict(self.findings),
            accepted=self.accepted,
            formula=self.mapper.formula if self.mapper else None,
            redo=tuple((target.x, target.y) for target in self.findings.targets if target.redo),
            pupil=pupil_findings(self.mapper, self.screen) if self.mapper else None,
        )

    def predict(
        self,
        eye: ArrayLike,
        *,
        pupil: ArrayLike | None = None,
        glints: ArrayLike | None = None,
        t: ArrayLike | None = None,
    ) -> Floats:
        """Screen fractions, from shape (n, 2 or 4) to shape (n, 2); NaN where the eye was lost."""
        return self._mapper().predict(eye, pupil=pupil, glints=glints, t=t)

    def gaze(self, rows: Rows) -> Floats:
        """`predict`, for samples with every channel that the tracker has."""
        return self._mapper().gaze(rows)

    def bound_deg(
        self, t: float, place: Pair | None = None, *, pupil: ArrayLike | None = None
    ) -> float | None:
        """The radius that holds 90% of fixations at time `t`, at a place or over the whole area.

        It allows for a `pupil` of a size that has not been seen. A tracker's own gaze has no bound
        until it has been measured.
        """
        bound = Bound(self.forecast(), self.evidence)
        if not bound.is_known:
            return None
        if pupil is None:
            return bound.deg(t, place)
        calibrated = any(track.is_calibrated for track in self.tracks if track)
        return bound.deg(t, place) + unseen_size_deg(self._mapper(), self.screen, pupil, calibrated)

    def forecast(self) -> Forecast:
        """What the model expects of its own error."""
        mapper, lattice, knots = self._mapper(), lattice_of(self.tracks), []
        for mapped, track in zip(mapper.eyes, self.tracks, strict=True):
            if mapped and track:
                posterior = track.posterior(track.anchors, self.screen, self.prior)
                last = (track.anchors or track.fixations)[-1]
                knots.append([knot(last, posterior, -1, track, mapped, self.screen, lattice)])
        measured = any(track.is_measured for track in self.tracks if track)
        forecast = joined(knots, mapper.weights, lattice, self.prior.gives_gaze)
        return replace(forecast, assumed=not measured)

    @property
    def evidence(self) -> Evidence:
        """What known fixations say about its error."""
        return self.later_evidence or self._own_evidence()

    def with_evidence(self, evidence: Evidence) -> "Calibration":
        """This fit, held to the evidence about another fit to the same targets."""
        own = self._own_evidence()
        own = own.adding(own.lacking(corrected(evidence, self.gaze, self.screen)))
        return replace(self, later_evidence=own.with_unknowns_of(evidence))

    def anchor(
        self,
        t: ArrayLike,
        eye: ArrayLike,
        target: ArrayLike,
        shifted: bool = False,
        *,
        pupil: ArrayLike | None = None,
    ) -> "Calibration":
        """A new calibration that has learned from one more fixation on a known point.

        `shifted` says that the signal may have jumped by any amount, so this anchor is believed.
        Anchors with different sizes of the `pupil` teach the shift that comes with those.
        """
        footing = Footing.SHIFTED if shifted else Footing.STEADY
        return self.anchor_rows(Rows.of(t, eye, target, pupil=pupil), footing)

    def anchor_rows(self, rows: Rows, footing: Footing = Footing.STEADY) -> "Calibration":
        """`anchor`, for samples with every channel that the tracker has, on any footing."""
        rows = one_fixation(rows)
        lessons = [] if footing is Footing.SHIFTED else self._lessons(rows)
        if jumps(footing, confirms_slip=_effect(lessons) is Effect.SLIP):
            lessons = self._lessons(rows, jumped=True, remounted=footing is Footing.SHIFTED)
        effect = _effect(lessons)
        after = self._following(self._tracks_after(lessons))
        judged, stepped_t = self._mapper(), _stepped_t(lessons)
        if stepped_t is not None:  # The pupil's shift could hide a part of the step.
            judged = replace(judged, pupil_shifts=after._mapper().pupil_shifts)
        known = self._missed(judged, rows, stepped_t)
        report = AnchorReport(
            *pair(median(rows.target)),
            error_deg=known.found_deg if known else None,
            applied=effect not in (None, Effect.HELD_BACK),
            reason=_REASONS[effect] if effect else _UNSEEN,
            effect=effect or Effect.HELD_BACK,
        )
        after = replace(after, anchored=report, inference=self.inference.closed())
        if known is None:
            return after

        evidence = self.evidence
        if effect is Effect.JUMP and footing is Footing.SHIFTED:
            evidence = evidence.remounted(known.look.start)
        evidence = corrected(evidence, after.gaze, self.screen)
        left = self._missed(after._mapper(), rows, stepped_t) or known
        evidence = evidence.adding([replace(left, found_deg=known.found_deg)])
        if effect is Effect.SLIP or (effect is Effect.JUMP and footing is not Footing.SHIFTED):
            evidence = evidence.slipped(after.forecast().deg(known.look.end))
        return replace(after, later_evidence=evidence)

    def measured_by(self, rows: Rows) -> "Calibration":
        """The same gaze, with a forecast that knows how it missed one more known fixation."""
        lessons = self._lessons(one_fixation(rows))
        return replace(self, tracks=self._tracks_after(lessons))

    def anchor_among(
        self,
        t: ArrayLike,
        eye: ArrayLike,
        places: ArrayLike,
        radius_deg: ArrayLike = 0.0,
        *,
        pupil: ArrayLike | None = None,
    ) -> "Calibration":
        """A new calibration that has seen a fixation on one of these (k, 2) places, or on none.

        It learns as far as it is sure, and later fixations can change its mind. `radius_deg` is
        the size of the places, or of each.
        """
        return self.anchor_rows_among(Rows.of(t, eye, pupil=pupil), places, radius_deg)

    def anchor_rows_among(
        self, rows: Rows, places: ArrayLike, radius_deg: ArrayLike = 0.0
    ) -> "Calibration":
        """`anchor_among`, for samples with every channel that the tracker has."""
        spots, radii = checked_places(places, radius_deg)
        rows = checked(dataclasses.replace(rows, target=np.zeros((len(rows), 2))))
        rows = reduced(self._mapper().lamps, rows)
        if (gaze := self._usual_gaze(rows)) is None or not len(spots):
            return self
        ahead = spots
        if rows.poses is not None:
            ahead = to_ahead(spots, usual_pose(rows.poses), self.screen)
        off_deg = error_deg(self.screen, ahead, gaze)
        nearest = [n for n in np.argsort(off_deg)[:CANDIDATES] if np.isfinite(off_deg[n])]
        if not nearest:
            return self
        rows = dataclasses.replace(rows, target=np.tile(spots[nearest[0]], (len(rows), 1)))
        eyes = [parts[0] if parts else None for parts in self._fixations(rows, whole=True)]
        if not any(eyes):
            return self
        near = tuple(Place(pair(spots[n]), pair(ahead[n]), float(radii[n])) for n in nearest)
        new = Unannounced(float(rows.t[0]), float(rows.t[-1]), tuple(eyes), near, len(spots))
        weights = self._mapper().weights
        weighed = infer(self.inference, new, self.tracks, weights, self.screen, self.prior)
        after = replace(self._following(weighed.tracks), inference=weighed.inference)
        evidence = self.evidence.suspecting(weighed.suspicion)
        if evidence == Evidence.on(self.screen):
            return after
        return replace(after, later_evidence=corrected(evidence, after.gaze, self.screen))

    def with_anchors_of(self, other: "Calibration") -> "Calibration":
        """This fit, with the other's anchors in place of its own, and held to its evidence."""
        tracks = list(self.tracks)
        for number, (own, theirs) in enumerate(zip(self.tracks, other.tracks, strict=False)):
            if own and theirs:
                anchors = [
                    own.adopt(anchor, theirs.centre, theirs.scale) for anchor in theirs.anchors
                ]
                if anchors or own.anchors:
                    own = own.learn(anchors, self.screen, self.prior)
                doubted = theirs.doubted
                if doubted:
                    doubted = own.adopt(doubted, theirs.centre, theirs.scale)
                tracks[number] = replace(own, doubted=doubted)
        after = self._following(tracks)
        after = replace(after, anchored=other.anchored, inference=other.inference.closed())
        if after.mapper and other.later_evidence:
            return after.with_evidence(other.later_evidence)
        return replace(after, later_evidence=None)

    def hindsight(self, anchors: Iterable[AnchorArrays | AnchorRows]) -> Hindsight:
        """For a finished recording. Give its anchors in order, each as `anchor` takes them.

        Those that the calibration has already count as earlier, unless they are given again.
        """
        mapper, lattice = self._mapper(), lattice_of(self.tracks)
        seen = [self._in_hindsight(anchor) for anchor in anchors]
        eyes: list[EyeInHindsight | None] = []
        for number, (mapped, track) in enumerate(zip(mapper.eyes, self.tracks, strict=True)):
            if not (mapped and track):
                eyes.append(None)
                continue
            later = list(filter(None, (fixations[number] for fixations in seen)))
            times = {fixation.t for parts in later for fixation in parts}
            earlier = [anchor for anchor in track.anchors if anchor.t not in times]
            # One that was held back may yet be borne out by the first of the later ones.
            doubted = track.doubted if track.doubted and track.doubted.t not in times else None
            track = replace(track.learn(earlier, self.screen, self.prior), doubted=doubted)
            kept, tally = believed(track, later, self.screen, self.prior)
            track = replace(track, tally=tally)
            eyes.append(EyeInHindsight(mapped, track, kept, self.screen, self.prior, lattice))
        tracks = [eye.track if eye else None for eye in eyes]
        weights = eye_weights(tracks, mapper.weights)
        return Hindsight(eyes, weights, mapper.lamps, pupil_shifts(tracks), lattice)

    def to_dict(self) -> dict[str, Any]:
        return as_body(self)

    @staticmethod
    def from_dict(stored: object) -> "Calibration":
        loaded = decode(stored, Calibration, "calibration")
        return replace(loaded, mapper=loaded.mapper and Mapper.from_dict(loaded.mapper.to_dict()))

    def _mapper(self) -> Mapper[Any]:
        if self.mapper is None:
            raise GazedError(f"This calibration has no mapper. {' '.join(self.reasons)}")
        return self.mapper

    def _own_evidence(self) -> Evidence:
        """What the calibration itself leaves unconfirmed."""
        evidence = unconfirmed_targets(self.mapper, self.tracks, self.screen)
        return replace(evidence, gain=unconfirmed_turn(self.turn))

    def _lessons(
        self, rows: Rows, jumped: bool = False, remounted: bool = False
    ) -> list[Lesson | None]:
        """What each eye makes of a known anchor. None for an eye that was not seen."""
        fixations = self._fixations(rows, jumped, remounted)
        return [
            track.take(parts, self.screen, self.prior) if track and parts else None
            for track, parts in zip(self.tracks, fixations, strict=True)
        ]

    def _missed(self, mapper: Mapper[Any], rows: Rows, since: float | None) -> KnownFixation | None:
        """How a mapper misses an anchor, or the part of it from some time on."""
        gaze = mapper.gaze(rows)
        if since is not None:
            gaze = np.where(rows.t[:, None] >= since, gaze, np.nan)
        return known_fixation(rows, gaze, self.screen)

    def _tracks_after(self, lessons: Sequence[Lesson | None]) -> tuple[Track | None, ...]:
        pairs = zip(self.tracks, lessons, strict=True)
        return tuple(lesson.track if lesson else track for track, lesson in pairs)

    def _in_hindsight(self, anchor: AnchorArrays | AnchorRows) -> list[list[Fixation]]:
        """Each eye's fixations for an anchor, as `hindsight` takes it."""
        if not isinstance(anchor, AnchorRows):
            t, eye, target, *shifted = anchor
            anchor = AnchorRows(Rows.of(t, eye, target), any(shifted), remounted=any(shifted))
        rows, vague_deg = one_fixation(anchor.rows), anchor.vague_deg
        if vague_deg is None:
            return self._fixations(rows, anchor.shifted, anchor.remounted)
        return [
            [
                replace(each, inferred=True, vague_deg=vague_deg, jumped=anchor.shifted)
                for each in one
            ]
            for one in self._fixations(rows, whole=True)
        ]

    def _fixations(
        self, rows: Rows, jumped: bool = False, remounted: bool = False, whole: bool = False
    ) -> list[list[Fixation]]:
        """For each eye, the fixations in a checked window: see `fixations_in`."""
        require_eyes(rows.eye, len(self.tracks))
        rows = held_still(reduced(self._mapper().lamps, rows), [slice(0, None)], self.screen)
        found = [
            fixations_in(rows.of_eye(index), track, whole) if track else []
            for index, track in enumerate(self.tracks)
        ]
        # An eye that missed a jump would keep its shift, and spoil gaze unnoticed.
        if jumped and any(track and not one for track, one in zip(self.tracks, found, strict=True)):
            return [[] for _ in found]
        for parts in filter(None, found):
            parts[0] = replace(parts[0], jumped=jumped, remounted=remounted)
        return found

    def _usual_gaze(self, rows: Rows) -> Floats | None:
        gaze = self.gaze(rows)
        gaze = gaze[np.isfinite(gaze[:, 0])]
        return median(gaze) if len(gaze) else None

    def _following(self, tracks: Sequence[Track | None]) -> "Calibration":
        """With these tracks, and each eye's map brought into line with its new anchors."""
        if self.mapper is None:
            return self
        eyes = tuple(
            new.correct(mapped, self.screen)
            if mapped and old and new and new.anchors != old.anchors
            else mapped
            for mapped, old, new in zip(self.mapper.eyes, self.tracks, tracks, strict=True)
        )
        weights = eye_weights(tracks, self.mapper.weights)
        mapper = replace(self.mapper, eyes=eyes, weights=weights, pupil_shifts=pupil_shifts(tracks))
        return replace(self, mapper=mapper, tracks=tuple(tracks))


def _effect(lessons: Sequence[Lesson | None]) -> Effect | None:
    """An anchor's effect on the eyes together. None if neither was seen."""
    effects = {lesson.effect for lesson in lessons if lesson}
    return next((effect for effect in _REASONS if effect in effects), None)


def _stepped_t(lessons: Sequence[Lesson | None]) -> float | None:
    """When the signal of either eye last stepped within an anchor, if it did."""
    times = [each.stepped_t for each in lessons if each and each.stepped_t is not None]
    return max(times, default=None)
