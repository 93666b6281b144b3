"""Has the worker look at each fixation that is made while anchor areas are on display."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from gazed.calibration.collection import Window, window_problem
from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.jobs import AreaFixation, DeleteMapper, InferAnchors, StoreMapper
from gazed.daemon.live_session import LiveSession
from gazed.daemon.mapper_store import MapperStore
from gazed.daemon.problems import Problems, log
from gazed.daemon.worker import Worker
from gazed.drift.evidence import NO_EVIDENCE
from gazed.drift.looks import InferredAnchor, Look
from gazed.errors import GazedError
from gazed.formats.calibrations import new_id
from gazed.geometry.areas import Area
from gazed.session import facts
from gazed.session.records import MapperRecord
from gazed.signal.open_event import EventEnd

SHORTEST_S = 0.1
LONGEST_S = 1.0
"""Of a longer fixation only the end is used, since the signal drifts meanwhile."""
MAX_WAITING = 4
"""If the worker falls behind, older fixations are passed over."""
_DISPLAYS = 16

# Each new mapper costs a file and some kilobytes of recording. So one is made when its change to
# gaze, in bounds, times the seconds since the last is this much, or else after the longest wait.
_WORTH_S = 0.25
_LONGEST_WAIT_S = 10.0


@dataclass(frozen=True)
class _PackedAreas:
    since: float
    areas: bytes
    """They are packed once, since there may be a thousand. Empty if none is an anchor area."""


@dataclass(frozen=True)
class _WaitingFixation:
    look: Look
    areas: bytes
    mapper: str | None
    """The one whose gaze it is, leaving inferred anchors aside."""


@dataclass
class _Draft:
    """What has been learnt since the mapper `base` came into use, and is not in use yet."""

    base: MapperRecord
    calibration: bytes
    changes: dict[float, InferredAnchor | None] = field(default_factory=dict)


class InferredAnchors:
    def __init__(
        self,
        hub: Hub,
        live: LiveSession,
        mapper_store: MapperStore,
        worker: Worker,
        problems: Problems,
        turn: asyncio.Lock,
        config: Callable[[], Config],
    ) -> None:
        self._hub, self._live, self._mapper_store, self._worker = hub, live, mapper_store, worker
        self._problems, self._turn, self._config = problems, turn, config
        self.enabled = True
        self._displays = deque([_PackedAreas(-math.inf, b"")], _DISPLAYS)
        self._waiting: deque[_WaitingFixation] = deque(maxlen=MAX_WAITING)
        self._draft: _Draft | None = None
        self._made: str | None = None
        """The mapper that was inferred last. Its file goes once nothing rests on it."""
        self._task: asyncio.Task[None] | None = None
        hub.on_fixation = self._fixated

    def display(self, areas: Sequence[Area], since: float) -> None:
        packed = msgspec.msgpack.encode(areas) if any(area.anchor for area in areas) else b""
        if packed != self._displays[-1].areas:
            self._displays.append(_PackedAreas(since, packed))

    def tick(self) -> None:
        if self._waiting and self.enabled and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self.enabled = False
        if self._task:
            await asyncio.wait([self._task], timeout=0.5)
            self._task.cancel()

    def _fixated(self, event: EventEnd) -> None:
        """Queue a fixation, with the areas that were on display when it began."""
        start, end = event.t - event.duration_s, event.t
        areas = b""
        for display in reversed(self._displays):
            if display.since <= start:
                areas = display.areas
                break
            end = min(end, display.since)
        if areas and end - start >= SHORTEST_S and (active := self._learner()):
            look = Look(event.x, event.y, max(start, end - LONGEST_S), end)
            self._waiting.append(_WaitingFixation(look, areas, active.before_inferred))

    def _learner(self) -> MapperRecord | None:
        """The active mapper, if it may learn now.

        A signal in doubt may be anywhere, and a validation must measure one mapper.
        """
        session = self._live.session
        may_learn = self.enabled and not (session.doubtful or session.collecting)
        return session.active if may_learn else None

    async def _run(self) -> None:
        while self._waiting:
            async with self._turn:  # Commands go first.
                active = self._learner()
            fixations = list(filter(None, (self._cut(active, each) for each in self._waiting)))
            self._waiting.clear()
            try:
                if active and fixations:
                    await self._learn(active, fixations)
                    self._problems.set("learning of drift", None)
            except Exception as error:
                if not isinstance(error, GazedError):
                    log.error("Inferring an anchor failed.", exc_info=error)
                self._problems.set("learning of drift", f"Anchor areas teach nothing. {error}")

    def _cut(self, active: MapperRecord | None, waiting: _WaitingFixation) -> AreaFixation | None:
        """A waiting fixation with its samples, unless it can no longer teach the active mapper."""
        look = waiting.look
        if not active or active.before_inferred != waiting.mapper:
            return None
        if look.start < self._live.session.shift.t or look.overlaps(active.anchor_look):
            return None
        window = Window(look, self._hub.pipeline.history.between(look.start, look.end))
        if window_problem(window, self._config().source.rate_hz):
            return None
        return AreaFixation(look, window.rows(), waiting.areas)

    async def _learn(self, active: MapperRecord, fixations: list[AreaFixation]) -> None:
        draft, is_first = self._draft, False
        if draft is None or draft.base is not active:
            self._draft = draft = _Draft(active, await self._mapper_store.calibration(active))
            is_first = True
        found = await self._worker.do(InferAnchors(active, draft.calibration, fixations, is_first))
        draft.calibration = found.calibration
        draft.changes |= found.changes
        age_s = abs(self._hub.now() - (active.t or 0))
        is_worth_it = found.moved * age_s > _WORTH_S or age_s > _LONGEST_WAIT_S
        if found.suspects_more or (draft.changes and is_worth_it):
            await self._swap(active, draft)

    async def _swap(self, active: MapperRecord, draft: _Draft) -> None:
        # The draft has the evidence of its base, and whatever it has added to that.
        record = replace(active.with_inferred(new_id(), self._hub.now()), evidence=NO_EVIDENCE)
        record = (await self._mapper_store.make(StoreMapper(record, draft.calibration))).record
        async with self._turn:
            present = self._learner()
            if not present or present is not active:
                self._mapper_store.store(DeleteMapper(record.id))
                return
            self._live.enter(
                facts.Inferred(
                    mapper=record.id,
                    base=record.before_inferred,
                    definition=record.definition,
                    forecast=record.forecast,
                    anchors=tuple(filter(None, draft.changes.values())),
                    withdrawn=tuple(start for start, now in draft.changes.items() if not now),
                    evidence=record.evidence,
                )
            )
            self._draft = None  # After an `undo`, it would bring all of this back.
            if active.id == self._made and not self._live.session.find(active.id):
                self._mapper_store.store(DeleteMapper(active.id))
            self._made = record.id
