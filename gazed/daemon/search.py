"""The background search for a better formula, and the freeze that keeps its finds out."""

import asyncio
from typing import Any, Literal

from msgspec.structs import replace

from gazed.daemon.entry import Entry, Rows
from gazed.daemon.hub import Hub
from gazed.daemon.mappers import Mappers
from gazed.daemon.problems import log
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.processes import IDLE, Child


class Search:
    def __init__(self, hub: Hub, mappers: Mappers, worker: Worker, turn: asyncio.Lock) -> None:
        """`turn` is held by whatever may change the mapper."""
        self._hub, self._mappers, self._worker, self._turn = hub, mappers, worker, turn
        self._task: asyncio.Task[None] | None = None
        self._waiting: bytes | None = None
        self._improvements = 0
        self.frozen_by: Literal["freeze", "validate"] | None = None

    def start(self, entry: Entry, rows: Rows | None, seconds: float) -> None:
        self.cancel()
        self._improvements = 0
        self._task = asyncio.create_task(self._run(entry, rows, seconds))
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

    def status(self) -> dict[str, Any] | None:
        if self._task is None or self._task.done() or self._task.cancelling():
            return None
        return {"improvements": self._improvements, "held_back": self._waiting is not None}

    async def thaw(self) -> None:
        """End a freeze, and swap in what was found during it. Call it while holding the turn."""
        self.frozen_by = None
        better, self._waiting = self._waiting, None
        if better is None or (active := self._mappers.active) is None:
            return
        why = "the search found a better formula"
        facts = self._mappers.facts(active.facts, why)
        facts = replace(facts, fit=facts.id)
        entry = await self._mappers.make("adopt", facts, better, active.calibration)
        if entry.report["accepted"]:
            self._mappers.swap(entry, why)
            self._improvements += 1
            self._announce("improved")

    async def _run(self, entry: Entry, rows: Rows | None, seconds: float) -> None:
        problem = None
        try:
            async with Child("search", IDLE, computes=True) as child:
                job = (self._worker.setting, entry.facts, rows, seconds)
                async for better in child.iterate("gazed.daemon.jobs:search", *job):
                    async with self._turn:
                        self._waiting = better
                        if not self.frozen_by:
                            await self.thaw()
        except (GazedError, OSError) as error:
            problem = str(error)
            log.warning("The search stopped early. %s", problem)
        self._announce("ended", problem=problem)

    def _announce(self, state: str, **more: object) -> None:
        active = self._mappers.active
        figures = {key: active and active.report[key] for key in ("error_deg", "formula")}
        body = {"state": state, "mapper": active and active.facts.id}
        self._hub.message("calibration.search", body | figures | more)
