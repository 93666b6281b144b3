"""A fitted calibration: its mapper, its report, and what it needs in order to go on learning."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.calibration.data import ROWS_PER_FIXATION
from gazed.calibration.gate import Findings
from gazed.calibration.head import held_still, usual_pose
from gazed.calibration.showings import checked
from gazed.drift.anchors import Track, Verdict
from gazed.drift.bound import Bound
from gazed.drift.hindsight import Guessed, Hindsight, KnownAnchor, Timeline
from gazed.drift.inferred import CANDIDATES, Glance, Glances, Place, checked_places, infer
from gazed.drift.uncertainty import joined, knot
from gazed.errors import GazedError
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.pose import to_ahead
from gazed.geometry.screen import Screen
from gazed.mapping.fixations import Fixation, median, pair, settle
from gazed.mapping.mapper import Mapper, decode, encode, split_eyes
from gazed.mapping.model import evenly
from gazed.mapping.prior import Prior
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.protocol.results import FitReport

Window: TypeAlias = (
    tuple[ArrayLike, ArrayLike, ArrayLike]
    | tuple[ArrayLike, ArrayLike, ArrayLike, bool]
    | KnownAnchor
    | Guessed
)

_MAX_ANCHOR_MOTION = 0.05
SLIPPED = "The signal had shifted, and the mapper now follows it."
_REASONS: dict[Verdict, str | None] = {
    "slipped": SLIPPED,
    "applied": None,
    "doubted": (
        "Gaze was too far from the point, so the participant may have looked elsewhere. "
        "If the headset has slipped, the next anchor will confirm it."
    ),
    "unseen": "The eye was not seen during the anchor. Repeat it.",
}


class AnchorReport(msgspec.Struct, frozen=True):
    """`error_deg` is the error before the anchor was applied."""

    x: float
    y: float
    error_deg: float | None
    applied: bool
    reason: str | None


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable. A refused calibration has `reasons`, and no `mapper` if no eye was ever seen."""

    mapper: Mapper[Any] | None
    screen: Screen
    findings: Findings
    prior: Prior
    tracks: tuple[Track | None, ...] = ()
    anchored: AnchorReport | None = None
    glances: Glances = Glances()

    def __post_init__(self) -> None:
        eyes = self.mapper.eyes if self.mapper else ()
        if list(map(bool, eyes)) != list(map(bool, self.tracks)):
            raise ValueError("each mapped eye needs its fixations")
        if any(e and t and e.scale != t.scale for e, t in zip(eyes, self.tracks, strict=True)):
            raise ValueError("an eye's map and its fixations differ in scale")

    @property
    def accepted(self) -> bool:
        return not self.findings.reasons

    @property
    def reasons(self) -> list[str]:
        return list(self.findings.reasons)

    @property
    def last_anchor(self) -> dict[str, Any] | None:
        return encode(self.anchored) if self.anchored else None

    def report(self) -> dict[str, Any]:
        return encode(self.fit_report())

    def fit_report(self) -> FitReport:
        return FitReport(
            **msgspec.structs.asdict(self.findings),
            accepted=self.accepted,
            formula=self.mapper.formula if self.mapper else None,
            redo=tuple((target.x, target.y) for target in self.findings.targets if target.redo),
        )

    def predict(self, eye: ArrayLike, *, glints: ArrayLike | None = None) -> Floats:
        """Screen fractions, from shape (n, 2 or 4) to shape (n, 2); NaN where the eye was lost."""
        return self._mapper().predict(eye, glints=glints)

    def gaze(self, rows: Rows) -> Floats:
        """`predict`, for samples with every channel that the tracker has."""
        return self._mapper().gaze(rows)

    def bound_deg(self, t: float) -> float:
        """The radius that holds 90% of fixations at time `t`. Anchors shrink it."""
        return self.bound().deg(t)

    def bound(self) -> Bound:
        mapper, knots = self._mapper(), []
        for mapped, track in zip(mapper.eyes, self.tracks, strict=True):
            if mapped and track:
                posterior = track.posterior(track.anchors, self.screen, self.prior)
                last = (track.anchors or track.fixations)[-1]
                knots.append([knot(last, posterior, -1, track, mapped, self.screen)])
        return joined(knots, mapper.weights)

    def anchor(
        self, t: ArrayLike, eye: ArrayLike, target: ArrayLike, shifted: bool = False
    ) -> "Calibration":
        """A new calibration that has learned from one more fixation on a known point.

        `shifted` says that the signal may have jumped by any amount, so this anchor is believed.
        """
        return self.anchor_rows(Rows.of(t, eye, target), shifted)

    def anchor_rows(self, rows: Rows, shifted: bool = False) -> "Calibration":
        """`anchor`, for samples with every channel that the tracker has."""
        calibration, _ = self._anchor(rows, shifted)
        return calibration

    def anchor_among(
        self, t: ArrayLike, eye: ArrayLike, places: ArrayLike, radius_deg: ArrayLike = 0.0
    ) -> "Calibration":
        """A new calibration that has seen a fixation on one of these (k, 2) places, or on none.

        It learns as far as it is sure, and later fixations can change its mind. `radius_deg` is
        the size of the places, or of each.
        """
        return self.anchor_rows_among(Rows.of(t, eye), places, radius_deg)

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
        if not any(eyes := self._seen(rows)[0]):
            return self
        near = tuple(Place(pair(spots[n]), pair(ahead[n]), float(radii[n])) for n in nearest)
        glance = Glance(float(rows.t[0]), float(rows.t[-1]), tuple(eyes), near, len(spots))
        setting = self._mapper().weights, self.screen, self.prior
        glances, tracks = infer(self.glances, glance, self.tracks, *setting)
        return replace(self._following(tracks, self.anchored), glances=glances)

    def with_anchors_of(self, other: "Calibration") -> "Calibration":
        """This fit, with the other's anchors in place of its own."""
        tracks = list(self.tracks)
        for number, (own, theirs) in enumerate(zip(self.tracks, other.tracks, strict=False)):
            if own and theirs:
                anchors = [own.adopt(anchor, theirs) for anchor in theirs.anchors]
                own = own.learn(anchors, self.screen, self.prior) if anchors or own.anchors else own
                doubted = theirs.doubted and own.adopt(theirs.doubted, theirs)
                tracks[number] = replace(own, doubted=doubted)
        return replace(self._following(tracks, other.anchored), glances=other.glances.closed())

    def hindsight(self, anchors: Iterable[Window]) -> Hindsight:
        """For a finished recording. Give all its anchors in order, each as `anchor` takes them."""
        mapper, setting = self._mapper(), (self.screen, self.prior)
        tracks = tuple(track and track.learn((), *setting) for track in self.tracks)
        believed: list[list[Fixation]] = [[] for _ in tracks]
        guessed: list[list[Fixation]] = [[] for _ in tracks]
        calibration, dropped = replace(self, tracks=tracks), set[float]()
        for window in anchors:
            if isinstance(window, Guessed):
                found, _ = self._seen(checked(window.rows), window.slipped)
                for kept, new, seen in zip(believed, guessed, found, strict=True):
                    if seen:
                        new.append(replace(seen, inferred=True, vague_deg=window.vague_deg))
                        kept.append(new[-1])
                continue
            if not isinstance(window, KnownAnchor):
                window = KnownAnchor(Rows.of(*window[:3]), any(window[3:]))
            # Guesses cost no fit of their own, until a known anchor has to be judged by them.
            known = zip(calibration.tracks, guessed, strict=True)
            before = replace(
                calibration, tracks=tuple(t and t.adding(g, *setting) for t, g in known)
            )
            calibration, learned = before._anchor(window.rows, window.shifted)
            dropped |= before._inferred() - calibration._inferred()
            guessed = [[] for _ in tracks]
            for kept, more in zip(believed, learned, strict=True):
                kept.extend(more)
        believed = [[a for a in kept if not (a.inferred and a.t in dropped)] for kept in believed]
        timelines = [
            Timeline(mapped, track, kept, *setting) if mapped and track else None
            for mapped, track, kept in zip(mapper.eyes, tracks, believed, strict=True)
        ]
        return Hindsight(timelines, mapper.weights, mapper.lamps)

    def to_dict(self) -> dict[str, Any]:
        return encode(self)

    @staticmethod
    def from_dict(stored: object) -> "Calibration":
        loaded = decode(stored, Calibration, "calibration")
        return replace(loaded, mapper=loaded.mapper and Mapper.from_dict(loaded.mapper.to_dict()))

    def _mapper(self) -> Mapper[Any]:
        if self.mapper is None:
            raise GazedError(f"This calibration has no mapper. {' '.join(self.reasons)}")
        return self.mapper

    def _anchor(
        self, rows: Rows, shifted: bool
    ) -> tuple["Calibration", list[tuple[Fixation, ...]]]:
        """The new calibration, and for each eye the fixations that it has learned from."""
        rows = checked(rows)
        if not rows or np.ptp(rows.target, axis=0).max() > _MAX_ANCHOR_MOTION:
            raise GazedError("An anchor needs the samples of one fixation on one still target.")
        found, error = self._seen(rows, shifted)
        # An eye that missed this anchor would keep its shift, and spoil gaze unnoticed.
        if shifted and sum(map(bool, found)) < sum(map(bool, self.tracks)):
            found = [None] * len(found)

        tracks, verdicts = list(self.tracks), {"unseen"}
        learned: list[tuple[Fixation, ...]] = [()] * len(tracks)
        for number, (track, fixation) in enumerate(zip(self.tracks, found, strict=True)):
            if track and fixation:
                track = track.overruled_by(fixation, self.screen, self.prior)
                verdict, learned[number] = track.judge(fixation, self.screen)
                verdicts.add(verdict)
                tracks[number] = (
                    track.learn(track.before(new[0]) + new, self.screen, self.prior)
                    if (new := learned[number])
                    else replace(track, doubted=fixation)
                )
        reason = next(reason for verdict, reason in _REASONS.items() if verdict in verdicts)
        report = AnchorReport(*pair(median(rows.target)), error, any(learned), reason)
        return replace(self._following(tracks, report), glances=self.glances.closed()), learned

    def _seen(self, rows: Rows, jumped: bool = False) -> tuple[list[Fixation | None], float | None]:
        """A checked window's fixation for each eye, and by how many degrees gaze misses it."""
        rows = held_still(reduced(self._mapper().lamps, rows), [slice(0, None)], self.screen)
        target = median(rows.target)
        seen = np.flatnonzero(np.isfinite(rows.eye).any(axis=1))
        rows = rows[seen[evenly(len(seen), ROWS_PER_FIXATION)]]
        gaze, eyes = self._usual_gaze(rows), split_eyes(rows.eye, len(self.tracks))
        found = [
            _fixation(track, rows.t, one, target, jumped) if track else None
            for track, one in zip(self.tracks, eyes, strict=True)
        ]
        return found, None if gaze is None else float(error_deg(self.screen, gaze, target))

    def _usual_gaze(self, rows: Rows) -> Floats | None:
        gaze = self.gaze(rows)
        gaze = gaze[np.isfinite(gaze[:, 0])]
        return median(gaze) if len(gaze) else None

    def _inferred(self) -> set[float]:
        return {a.t for track in self.tracks if track for a in track.anchors if a.inferred}

    def _following(
        self, tracks: Sequence[Track | None], anchored: AnchorReport | None
    ) -> "Calibration":
        if self.mapper is None:
            return self
        eyes = tuple(
            new.correct(mapped, self.screen)
            if mapped and old and new and new.anchors != old.anchors
            else mapped
            for mapped, old, new in zip(self.mapper.eyes, self.tracks, tracks, strict=True)
        )
        mapper = replace(self.mapper, eyes=eyes)
        return replace(self, mapper=mapper, tracks=tuple(tracks), anchored=anchored)


def _fixation(
    track: Track, t: Floats, eye: Floats, target: Floats, jumped: bool
) -> Fixation | None:
    seen = np.isfinite(eye).all(axis=1)
    if not seen.any():
        return None
    signal = (eye[seen] - track.centre) / track.scale
    return replace(settle(t[seen], signal, target), jumped=jumped)
