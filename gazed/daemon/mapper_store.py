"""Has mappers made, stored and found again. The session decides which of them is used."""

import asyncio
from typing import Any

import msgspec

from gazed.calibration.calibration import Calibration
from gazed.daemon import jobs
from gazed.daemon.jobs import Job, NewMapper
from gazed.daemon.live_session import LiveSession
from gazed.daemon.problems import Problems
from gazed.daemon.worker import Worker
from gazed.drift.evidence import KnownFixation
from gazed.errors import GazedError
from gazed.formats.calibrations import check_suits
from gazed.geometry.screen import Screen
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.rows import Rows
from gazed.profiles import DeviceFacts, fit_settings
from gazed.protocol.results import Body, Purpose
from gazed.session.records import MapperRecord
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

    async def make(self, job: Job[NewMapper]) -> NewMapper:
        return self._take(await self._worker.do(job))

    def own_gaze(self, screen: Screen) -> MapperRecord:
        """The mapper that passes the tracker's own gaze. It needs no fit, and is not stored."""
        source = self._driver.settings
        blank = Calibration.identity(screen, len(source.eyes), fit_settings(source).given())
        assert blank.mapper is not None
        record = MapperRecord(
            id=OWN_GAZE,
            why="the tracker's own gaze",
            definition=blank.mapper.definition(),
            fit=OWN_GAZE,
            forecast=blank.forecast(),
            evidence=blank.evidence,
        )
        self._remember(NewMapper(record, msgspec.json.encode(blank.to_dict())))
        return record

    async def anchor(self, job: jobs.ApplyAnchor) -> jobs.AnchoredMapper:
        anchored = await self._worker.do(job)
        self._take(anchored.mapper)
        return anchored

    async def measure(self, mapper: MapperRecord, rows: Rows) -> jobs.Measured:
        return await self._worker.do(jobs.MeasureMapper(mapper, rows))

    async def measure_again(
        self, mapper: MapperRecord, known: list[KnownFixation]
    ) -> list[KnownFixation]:
        return await self._worker.do(jobs.MeasureAgain(mapper, known)) if known else []

    async def stray_targets(self, rows: Rows) -> tuple[tuple[float, float], ...]:
        return await self._worker.do(jobs.FindStrayTargets(rows))

    async def find(self, mapper_id: str) -> tuple[MapperRecord, Body]:
        """An earlier mapper that suits this tracker, and the driver's state if it was stored."""
        record = self._live.session.find(mapper_id)
        device = DeviceFacts(plane_mm=self._driver.settings.plane_mm)
        if record is None:
            loaded = await self._worker.do(jobs.LoadMapper(mapper_id))
            self._remember(loaded.mapper)
            record, device = loaded.mapper.record, loaded.device
        if record.definition is None:
            reasons = record.result.reasons if record.result else ()
            raise GazedError(f"{mapper_id} has no mapper. {' '.join(reasons)}")
        check_suits(record, device, self._driver.settings)
        return record, device.source_state

    async def calibration(self, mapper: MapperRecord) -> bytes:
        """The mapper's calibration, as JSON that only the worker opens, since that needs SciPy."""
        if mapper.id not in self._calibrations:
            loaded = await self._worker.do(jobs.LoadMapper(mapper.id))
            self._remember(loaded.mapper)
        return self._calibrations[mapper.id]

    async def samples(self, name: str) -> Rows:
        if name in self._samples:
            return self._samples[name]
        return await self._worker.do(jobs.LoadSamples(name))

    def keep_samples(self, name: str, rows: Rows, phase: Purpose) -> None:
        if phase == "calibration":
            self._samples = {name: rows}
        self.store(jobs.StoreSamples(name, rows, phase))

    def store(self, job: Job[None]) -> None:
        """Write something down, after the result has gone out."""

        async def store() -> None:
            try:
                await self._worker.do(job)
            except GazedError as error:
                self._problems.set("storage", str(error))

        task = asyncio.create_task(store())
        self._storing.add(task)
        task.add_done_callback(self._storing.discard)

    async def close(self) -> None:
        if self._storing:
            await asyncio.wait(self._storing, timeout=0.5)

    def _take(self, made: NewMapper) -> NewMapper:
        self._problems.set("storage", made.not_stored)
        self._remember(made)
        return made

    def _remember(self, made: NewMapper) -> None:
        if len(self._calibrations) > 2 * LISTED_MAPPERS:
            listed = {mapper.id for mapper in self._live.session.mappers.values()}
            self._calibrations = {k: v for k, v in self._calibrations.items() if k in listed}
        self._calibrations[made.record.id] = made.calibration
