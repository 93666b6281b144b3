"""Has mappers made, stored and found again. The session decides which of them is used."""

import asyncio
from typing import Any

from gazed.daemon.live_session import LiveSession
from gazed.daemon.problems import Problems
from gazed.daemon.worker import Made, Worker
from gazed.errors import GazedError
from gazed.formats.calibrations import Tracker
from gazed.mapping.rows import Rows
from gazed.session.records import Body, MapperRecord
from gazed.session.state import LISTED_MAPPERS
from gazed.sources.driver import BaseDriver


class MapperStore:
    def __init__(
        self, live: LiveSession, worker: Worker, driver: BaseDriver[Any], problems: Problems
    ) -> None:
        self._live, self._worker, self._driver, self._problems = live, worker, driver, problems
        self._calibrations: dict[str, bytes] = {}
        self._samples: dict[str, Rows] = {}
        self._storing: set[asyncio.Task[None]] = set()

    async def make(self, job: str, *arguments: object) -> Made:
        made: Made = await self._worker.do(job, *arguments)
        self._problems.set("storage", made.not_stored)
        return self._remember(made)

    async def measure(self, mapper: MapperRecord, rows: Rows) -> Body:
        figures: Body = await self._worker.do("measure", mapper.definition, rows)
        return figures

    async def astray(self, rows: Rows) -> list[list[float]]:
        """The targets that the others say were not looked at."""
        places: list[list[float]] = await self._worker.do("astray", rows)
        return places

    async def find(self, mapper_id: str) -> tuple[MapperRecord, Body]:
        """An earlier mapper that suits this tracker, and the driver's state if it was stored."""
        record = self._live.session.find(mapper_id)
        tracker = Tracker(plane_mm=self._driver.settings.plane_mm)
        if record is None:
            made, tracker = await self._worker.do("load", mapper_id)
            record = self._remember(made).record
        if record.definition is None:
            reasons = record.result["reasons"] if record.result else []
            raise GazedError(f"{mapper_id} has no mapper. {' '.join(reasons)}")
        tracker.check(record, self._driver.settings)
        return record, tracker.source_state

    async def calibration(self, mapper: MapperRecord) -> bytes:
        """JSON that only the worker opens, since it needs SciPy."""
        if mapper.id not in self._calibrations:
            self._remember((await self._worker.do("load", mapper.id))[0])
        return self._calibrations[mapper.id]

    async def samples(self, name: str) -> Rows:
        if name in self._samples:
            return self._samples[name]
        rows: Rows = await self._worker.do("load_samples", name)
        return rows

    def keep_samples(self, name: str, rows: Rows, phase: str) -> None:
        if phase == "calibration":
            self._samples = {name: rows}
        self.store("keep_samples", name, rows, phase)

    def store(self, job: str, *arguments: object) -> None:
        """Write something down, after the result has gone out."""

        async def store() -> None:
            try:
                await self._worker.do(job, *arguments)
            except GazedError as error:
                self._problems.set("storage", str(error))

        task = asyncio.create_task(store())
        self._storing.add(task)
        task.add_done_callback(self._storing.discard)

    async def close(self) -> None:
        if self._storing:
            await asyncio.wait(self._storing, timeout=0.5)

    def _remember(self, made: Made) -> Made:
        if len(self._calibrations) > 2 * LISTED_MAPPERS:
            listed = {mapper.id for mapper in self._live.session.mappers.values()}
            self._calibrations = {k: v for k, v in self._calibrations.items() if k in listed}
        self._calibrations[made.record.id] = made.calibration
        return made
