"""Gives each recording the calibration that its gaze depends on, so that it can be refitted alone.

That is the samples, the anchors and the validation of a mapper from before the file: of the last
task, from before a crash, or brought back by `use`. Another person's mapper brings none of them.
"""

import asyncio
from collections.abc import Callable

import msgspec

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.mapper_store import MapperStore
from gazed.daemon.problems import log
from gazed.errors import GazedError
from gazed.formats.carried import CarriedAnchors, CarriedSamples, CarriedValidation, StoredRows
from gazed.mapping.identity import OWN_GAZE
from gazed.outputs.recorder import Recorder
from gazed.profiles import fit_settings
from gazed.protocol.results import Validation
from gazed.session.records import MapperRecord
from gazed.session.state import Session


class Carrier:
    def __init__(
        self, hub: Hub, mapper_store: MapperStore, turn: asyncio.Lock, config: Callable[[], Config]
    ) -> None:
        self._hub, self._mapper_store, self._turn, self._config = hub, mapper_store, turn, config
        self._recorder: Recorder | None = None
        self._began = 0.0
        self._collections: set[str] = set()
        self._anchors: set[str] = set()
        """Those that the file has, or is about to get."""
        self._tasks: set[asyncio.Task[None]] = set()

    def follow(self, recorder: Recorder | None, session: Session) -> None:
        """Call it whenever the session or the recorder may have changed."""
        if recorder is not self._recorder:
            self._recorder, self._began = recorder, self._hub.sample_now()
            self._collections, self._anchors = set(), set()
        active = session.active
        if not (recorder and active) or active.borrowed or active.owner != session.person:
            return
        if active.samples is None and active.fit != OWN_GAZE:
            return  # It was fitted elsewhere, or is being replayed.
        collection = self._if_new(active.samples, self._collections)
        latest = self._if_new(active.inferred or active.anchor, self._anchors)
        if self._is_made_here(active, active.t) and latest == active.id:
            latest = None
        validation = self._new_validation(active)
        if collection or latest or validation:
            carry = self._carry(recorder, active, collection, latest, validation)
            task = asyncio.create_task(carry)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    @staticmethod
    def _if_new(name: str | None, known: set[str]) -> str | None:
        """The name, unless it is known. From now on it is."""
        if name is None or name in known:
            return None
        known.add(name)
        return name

    def _new_validation(self, mapper: MapperRecord) -> Validation | None:
        """Its validation, if the file lacks that. A refit keeps that of a tracker's own gaze."""
        validation = mapper.validation if mapper.samples else None
        if validation and self._if_new(validation.samples or None, self._collections):
            return None if self._is_made_here(mapper, validation.t) else validation
        return None

    def _is_made_here(self, mapper: MapperRecord, t: float | None) -> bool:
        # A stored mapper has not been seen to fit, and its time may be from before a reboot.
        return mapper.seen_t is not None and t is not None and t > self._began

    async def _carry(
        self,
        recorder: Recorder,
        mapper: MapperRecord,
        collection: str | None,
        latest: str | None,
        validation: Validation | None,
    ) -> None:
        async with self._turn:  # A command that would end the file waits for this.
            if recorder is not self._recorder:
                return
            try:
                if collection:
                    await self._carry_samples(recorder, mapper, collection)
                if latest:
                    calibration = msgspec.json.decode(await self._mapper_store.calibration(mapper))
                    _record(recorder, CarriedAnchors(self._hub.sample_now(), latest, calibration))
                if validation:
                    await self._carry_validation(recorder, validation)
            except GazedError as error:
                log.warning("The recording cannot be refitted with %s. %s", mapper.id, error)

    async def _carry_samples(self, recorder: Recorder, mapper: MapperRecord, name: str) -> None:
        rows = await self._mapper_store.samples(name)
        if self._is_made_here(mapper, mapper.t) and rows.t[0] > self._began:
            return
        device = fit_settings(self._config().source)
        _record(recorder, CarriedSamples(self._hub.sample_now(), name, StoredRows.of(rows), device))

    async def _carry_validation(self, recorder: Recorder, validation: Validation) -> None:
        name = str(validation.samples)
        rows = StoredRows.of(await self._mapper_store.samples(name))
        measured, _ = await self._mapper_store.find(validation.mapper)
        calibration = msgspec.json.decode(await self._mapper_store.calibration(measured))
        _record(recorder, CarriedValidation(self._hub.sample_now(), name, rows, calibration))


def _record(
    recorder: Recorder, carried: CarriedSamples | CarriedAnchors | CarriedValidation
) -> None:
    recorder.message(carried.topic, msgspec.to_builtins(carried))
