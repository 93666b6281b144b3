"""The background search for a better formula, and the freeze that keeps its finds out."""

import asyncio
from collections.abc import Callable

from gazed.daemon.hub import Hub
from gazed.daemon.jobs import StoreMapper, WorkerSetup
from gazed.daemon.live_session import LiveSession
from gazed.daemon.mapper_store import MapperStore
from gazed.daemon.problems import log
from gazed.errors import GazedError
from gazed.formats.calibrations import new_id
from gazed.mapping.rows import Rows
from gazed.protocol.results import Body
from gazed.runtime.processes import Child
from gazed.runtime.system import IDLE
from gazed.session import facts


class Search:
    def __init__(
        self,
        hub: Hub,
        live: LiveSession,
        mapper_store: MapperStore,
        setup: Callable[[], WorkerSetup],
        turn: asyncio.Lock,
    ) -> None:
        self._hub, self._live, self._mapper_store = hub, live, mapper_store
        self._setup, self._turn = setup, turn
        self._task: asyncio.Task[None] | None = None
        self._waiting: bytes | None = None
        self._improvements = 0

    def start(self, rows: Rows, seconds: float) -> None:
        self.cancel()
        self._improvements = 0
        self._task = asyncio.create_task(self._run(rows, seconds))
        self._announce("started")

    def cancel(self) -> None:
        self._waiting = None
        if self._task and self.status():
            self._task.cancel()
            self._announce("ended", problem=None)

    async def close(self) -> None:
        self.cancel()
        if self._task:
            await asyncio.wait([self._task])

    def status(self) -> Body | None:
        if self._task is None or self._task.done() or self._task.cancelling():
            return None
        return {"improvements": self._improvements, "held_back": self._waiting is not None}

    async def offer(self) -> None:
        """Swap in the best find, unless the mapper is frozen. Call it while holding the turn."""
        active, better = self._live.session.active, self._waiting
        if not (better and active) or self._live.session.is_frozen:
            return
        self._waiting = None
        record = active.refitted(new_id(), self._hub.now(), "the search found a better formula")
        anchors = await self._mapper_store.calibration(active)
        record = (await self._mapper_store.make(StoreMapper(record, better, anchors))).record
        if record.result and record.result.accepted:
            self._live.enter(facts.Activated(record, "improved"))
            self._improvements += 1
            self._announce("improved")

    async def _run(self, rows: Rows, seconds: float) -> None:
        problem = None
        try:
            async with Child("search", IDLE, computes=True) as child:
                finds = child.iterate("gazed.daemon.work:search", self._setup(), rows, seconds)
                async for better in finds:
                    async with self._turn:
                        self._waiting = better
                        await self.offer()
        except (GazedError, OSError) as error:
            problem = str(error)
            log.warning("The search stopped early. %s", problem)
        self._announce("ended", problem=problem)

    def _announce(self, state: str, **more: object) -> None:
        active = self._live.session.active
        result = active.result if active else None
        body = {
            "state": state,
            "mapper": active.id if active else None,
            "error_deg": result.error_deg if result else None,
            "formula": result.formula if result else None,
        }
        self._hub.message("calibration.search", body | more)
