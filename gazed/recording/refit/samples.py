"""A recording's collections and known fixations, cut again from its raw samples."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.calibration.calibration import Calibration
from gazed.calibration.collection import Collection, Gathered, Window, check_window
from gazed.drift.looks import Look
from gazed.errors import GazedError
from gazed.formats.blocks import rows_of
from gazed.formats.carried import CarriedAnchors, CarriedFixation, CarriedSamples, CarriedValidation
from gazed.formats.disk_list import DiskList
from gazed.formats.recording import Recording
from gazed.geometry.angles import Floats
from gazed.mapping.rows import Rows
from gazed.samples import PER_EYE
from gazed.session import facts
from gazed.session.records import MapperRecord
from gazed.signal.history import History, packed

Span: TypeAlias = tuple[float, float]
Carried = TypeVar("Carried", CarriedSamples, CarriedAnchors, CarriedFixation, CarriedValidation)

_INFERRED_HZ = 100
"""Inferred anchors can fill a whole recording, so fewer of their samples are kept."""
_OUTLINE_HZ = 10


class RecordedHistory(History):
    """The history of a recording: only the intervals that will be asked for."""

    def __init__(self, recording: Recording, window_ms: tuple[float, float] | None) -> None:
        if window_ms:
            check_window(window_ms)
        eyes = len(recording.eye_labels) // PER_EYE
        super().__init__(eyes, bool(recording.glint_labels), bool(recording.pupil_labels))
        self._window_ms, self._rate_hz = window_ms, recording.source.rate_hz
        self._path = recording.path
        self.poses = recording.poses

        happened = [fact for fact, _ in recording.moments]
        first_t = recording.first_t
        whole = [fact for fact in happened if isinstance(fact, facts.Collected)]
        whole = [fact for fact in whole if _is_whole(fact, first_t)]
        self._carried_samples = {
            each.collection: each
            for each in _carried(recording, CarriedSamples)
            if all(fact.id != each.collection for fact in whole)
        }
        self._carried_anchors = {each.latest: each for each in _carried(recording, CarriedAnchors)}
        self._carried_fixations = {each.t: each for each in _carried(recording, CarriedFixation)}
        self.carried_validations = {v.samples: v for v in _carried(recording, CarriedValidation)}
        earlier = [_as_collected(each, happened[0].t) for each in self._carried_samples.values()]
        self.collections = earlier + whole
        """Those that the file carries from before it, then those that were finished within it."""

        self._parts, self._last_t = DiskList(), list[float]()
        self.outline: list[Rows] = []
        """Where there is a pupil's size, a few samples of every second, block by block."""
        spans = [span for fact in whole for span in _spans(fact, window_ms)]
        self._keep(recording, happened, spans)

    def between(self, start: float, end: float) -> Rows:
        first, last = bisect_left(self._last_t, start), bisect_left(self._last_t, end)
        return self._cut(self._parts.parts(first, last + 1), start, end)

    def fixation(self, look: Look) -> Rows:
        """The samples of a known or an inferred fixation, with its place as their target."""
        carried = self._carried_fixations.get(look.start)
        samples = carried.rows.rows() if carried else self.between(look.start, look.end)
        return Window(look, samples).rows()

    def is_carried(self, fact: facts.Collected) -> bool:
        """Whether it was collected before the file began, perhaps on another clock."""
        return fact.id in self._carried_samples

    def gather(self, fact: facts.Collected) -> Gathered:
        """A collection's samples, in the window that was asked for."""
        if carried := self._carried_samples.get(fact.id or ""):
            rows = carried.rows.rows()
            note = "The calibration is from before this file, and so keeps its own window."
            return Gathered(rows, int(rows.epoch[-1]), [note] if self._window_ms else [], [])
        collection = Collection(fact.purpose, (0, 0), self, self._rate_hz)
        for look in fact.looks:
            collection.add(look.within(self._window_ms) if self._window_ms else look)
        collection.path = list(fact.path)
        collection.cut(np.inf)
        return collection.gather()

    def require_calibration(self) -> None:
        """Refuse a recording that has no calibration to fit again."""
        if all(fact.purpose != "calibration" for fact in self.collections):
            raise GazedError(
                f"{self._path} holds no whole calibration to fit again. With LabRecorder, start "
                "recording before calibrating. The daemon also keeps each calibration's samples as "
                "a CSV file in its [storage] directory, which `gazed fit` takes."
            )

    def last_calibration(self) -> tuple[facts.Collected, Gathered, Gathered | None]:
        """The last calibration that has samples, those samples, and its last validation's."""
        self.require_calibration()
        validation, failure = None, None
        for fact in reversed(self.collections):
            try:
                if fact.purpose == "calibration":
                    return fact, self.gather(fact), validation
                validation = validation or self.gather(fact)
            except GazedError as error:
                failure = failure or error
        raise GazedError(str(failure))

    def with_earlier_anchors(
        self, calibration: Calibration, mapper: MapperRecord | None, inferred: bool
    ) -> Calibration:
        """The calibration, with the anchors that a live mapper had from before the file began."""
        carried = (
            self._carried_anchors.get(mapper.inferred or mapper.anchor or "") if mapper else None
        )
        if carried is None:
            return calibration
        earlier = Calibration.from_dict(carried.calibration)
        if not inferred:
            tracks = tuple(
                replace(track, anchors=tuple(each for each in track.anchors if not each.inferred))
                if track
                else None
                for track in earlier.tracks
            )
            earlier = replace(earlier, tracks=tracks)
        return calibration.with_anchors_of(earlier)

    def _keep(self, recording: Recording, happened: list[facts.Fact], spans: list[Span]) -> None:
        """Read the raw samples once, and set aside those of these spans and of every anchor."""
        known = [f.look for f in happened if isinstance(f, facts.Anchored | facts.Checked)]
        inferred = [g.look for f in happened if isinstance(f, facts.Inferred) for g in f.anchors]
        is_known = _within(spans + [(look.start, look.end) for look in known])
        is_inferred = _within([(look.start, look.end) for look in inferred])
        step = max(1, int(self._rate_hz // _INFERRED_HZ))
        for block in recording.stream("raw"):
            t = block["t"]
            if recording.pupil_labels:
                is_first = np.diff(np.floor(t * _OUTLINE_HZ), prepend=-np.inf) > 0
                self.outline.append(recording.rows(rows_of(block, is_first & (block["late"] == 0))))
            wanted = is_known(t) | (is_inferred(t) & (block["seq"] % step == 0))
            kept = np.flatnonzero(wanted & (block["late"] == 0))
            if rows := recording.rows(rows_of(block, kept)):
                self._parts.append(packed(rows))
                self._last_t.append(rows.t[-1])


def _carried(recording: Recording, kind: type[Carried]) -> Iterator[Carried]:
    return (msgspec.convert(message, kind) for message in recording.about(kind.topic))


def _as_collected(carried: CarriedSamples, t: float) -> facts.Collected:
    """The fact of a carried calibration, as if it had ended when the file began, at `t`."""
    return facts.Collected("calibration", carried.collection, t, (), device=carried.device, t=t)


def _is_whole(fact: facts.Collected, first_t: float) -> bool:
    """Whether it was finished, and has no target from before the first sample."""
    starts = [start for start, _ in _spans(fact, None)]
    return fact.id is not None and min(starts, default=-np.inf) >= first_t


def _spans(fact: facts.Collected, window_ms: tuple[float, float] | None) -> list[Span]:
    looks = [look.within(window_ms) if window_ms else look for look in fact.looks]
    spans = [(look.start, look.end) for look in looks]
    if fact.path:
        times = [t for t, _, _ in fact.path]
        spans.append((times[0], times[-1]))
    return spans


def _within(spans: list[Span]) -> Callable[[Floats], NDArray[np.bool_]]:
    """A test of which times are in any of these spans."""
    lasting = [(start, end) for start, end in spans if start < end]
    starts, ends = np.sort(np.reshape(lasting, (-1, 2)), axis=0).T
    return lambda t: np.searchsorted(starts, t, "right") > np.searchsorted(ends, t, "right")
