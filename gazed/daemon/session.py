"""The commands that calibrate, measure and swap. They take turns, in the order that they came."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from gazed import commands
from gazed.calibration.collection import Gathered
from gazed.config import Config
from gazed.daemon.anchors import Anchors
from gazed.daemon.collector import Collector
from gazed.daemon.entry import Entry, Facts, Rows
from gazed.daemon.hub import Body, Hub
from gazed.daemon.mappers import Mappers
from gazed.daemon.problems import Problems
from gazed.daemon.search import Search
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.mapping.kinds import check_kind
from gazed.profiles import device_facts
from gazed.storage.calibrations import new_id


class Session:
    def __init__(
        self,
        hub: Hub,
        collector: Collector,
        mappers: Mappers,
        worker: Worker,
        problems: Problems,
        config: Callable[[], Config],
    ) -> None:
        self._hub, self._worker, self._problems, self._config = hub, worker, problems, config
        self.collector, self.mappers = collector, mappers
        self.anchors = Anchors(hub, collector, mappers, worker, config)
        self.turn = asyncio.Lock()
        self.search = Search(hub, mappers, worker, self.turn)
        self.task: str | None = None
        self.result: Body | None = None
        self.validation: Body | None = None
        self._wish = commands.Calibrate()
        self._attempt: tuple[Facts, Rows | None] | None = None
        """The collected data that `use` would refit; its rows are on the disk if not here."""
        self._storing: set[asyncio.Task[None]] = set()

    @property
    def label(self) -> str | None:
        return self.mappers.wearer

    def is_of(self, label: str | None) -> bool:
        """Whether all that has been done so far may be this person's."""
        if self.label is None:
            return self.mappers.active is None and self.result is None
        return label == self.label

    def participant(self, label: str | None, task: str | None) -> None:
        self.mappers.wearer, self.task = label, task
        self.result = self.validation = self._attempt = None
        self.search.cancel()
        self.search.frozen_by = None
        self.collector.forget()
        self.mappers.swap(None, "a new participant")

    def calibrate(self, command: commands.Calibrate) -> None:
        if command.mapper is not None:
            check_kind(command.mapper)
        self.collector.begin("calibration", command.procedure)
        self._wish = command
        self.search.cancel()
        if self.search.frozen_by == "validate":
            self.search.frozen_by = None

    def validate(self, command: commands.Validate) -> None:
        self.mappers.require_active()
        self.collector.begin("validation", command.procedure)
        self.search.frozen_by = self.search.frozen_by or "validate"

    async def freeze(self, on: bool) -> None:
        if on:
            self.search.frozen_by = "freeze"
        else:
            await self.search.thaw()

    async def finish(self) -> Body:
        if self.collector.require_open().purpose == "validation":
            return await self._conclude_validation((await self.collector.finish()).gather())
        active = self.mappers.active
        loses_anchors = self.collector.redoing and active and active.facts.anchor
        try:
            gathered = (await self.collector.finish()).gather()
            if loses_anchors:
                gathered.notes.append("Anchors from before the redo do not carry over.")
            return await self._conclude_calibration(gathered)
        except GazedError as error:
            # Whoever waits for the result must hear of it, not only whoever sent `finish`.
            self.result = self._hub.message("calibration.result", _no_result(str(error)))
            raise

    async def _conclude_calibration(self, gathered: Gathered) -> Body:
        source = self._config().source
        facts = self.mappers.facts(
            Facts(**device_facts(source)),
            "calibrated",
            participant=self.label,
            epoch=gathered.epoch,
        )
        facts, rows = replace(facts, samples=facts.id, fit=facts.id), gathered[:3]
        self._attempt = facts, rows
        kind = self._wish.mapper or self._config().calibration.mapper
        try:
            return await self._fit(facts, rows, kind, None, gathered.notes)
        finally:
            self._store(facts.id, rows, "calibration")

    async def use(self, command: commands.Use) -> Body:
        if command.id is not None:
            entry = await self.mappers.find(command.id)
            self.search.cancel()
            if not self._attempt or self._attempt[0].samples != entry.facts.samples:
                self._attempt = entry.facts, None
            return self._bring_back(entry)
        assert command.mapper is not None
        if command.mapper[:8].isdecimal():
            raise GazedError("`mapper` is a kind to refit. Give an earlier mapper as `id`.")
        check_kind(command.mapper)
        if not self._attempt or not self._attempt[0].samples:
            raise GazedError("There are no collected samples to refit. Calibrate first.")
        (base, rows), active = self._attempt, self.mappers.active
        anchors = None
        if active and active.facts.samples == base.samples:
            base, anchors = active.facts, active.calibration
        facts = self.mappers.facts(base, f"refitted as {command.mapper}")
        facts = replace(facts, fit=facts.id)
        if anchors is None:
            facts = replace(facts, anchor=None, before_anchor=None)
        result = await self._fit(facts, rows, command.mapper, anchors, [])
        if not result["accepted"]:
            raise GazedError(
                f"The {command.mapper} fit was refused. {' '.join(result['reasons'])} "
                f"To take it all the same, send `use` with the id {facts.id}."
            )
        return result

    def _bring_back(self, entry: Entry) -> Body:
        owner, reply = entry.facts.participant, {"mapper": entry.facts.id}
        if self.mappers.is_anothers(entry):
            reply["warning"] = f"It was made for {owner}, not {self.label}, so gaze is doubtful."
        self.mappers.wearer = self.label or owner
        self.mappers.swap(entry, "chosen with `use`")
        return reply

    async def _fit(
        self, facts: Facts, rows: Rows | None, kind: str, anchors: bytes | None, notes: list[str]
    ) -> Body:
        entry = await self.mappers.make("fit", facts, rows, kind, anchors)
        if entry.report["accepted"]:
            self.search.cancel()
            self.mappers.swap(entry, facts.why)
            self.validation = None
            seconds = self._wish.seconds
            seconds = self._config().calibration.search_s if seconds is None else seconds
            if kind == "symbolic" and seconds:
                self.search.start(entry, rows, seconds)
        notes = notes + entry.report["notes"] + ([entry.not_stored] if entry.not_stored else [])
        body = entry.report | {"mapper": facts.id, "notes": notes}
        self.result = self._hub.message("calibration.result", body)
        return self.result

    async def _conclude_validation(self, gathered: Gathered) -> Body:
        active, rows = self.mappers.require_active(), gathered[:3]
        figures = await self._worker.do("measure", active.definition, rows)
        body = figures | {"mapper": active.facts.id, "notes": gathered.notes}
        self.validation = self._hub.message("calibration.validation", body)
        self._store(f"{new_id()}-validation", rows, "validation")
        return self.validation

    def _store(self, name: str, rows: Rows, phase: str) -> None:
        """Keep an attempt's samples, after its result has gone out."""

        async def store() -> None:
            try:
                await self._worker.do("keep_samples", name, rows, phase)
            except GazedError as error:
                self._problems.set("storage", str(error))

        task = asyncio.create_task(store())
        self._storing.add(task)
        task.add_done_callback(self._storing.discard)

    async def close(self) -> None:
        self.collector.forget()
        await self.search.close()
        if self._storing:
            await asyncio.wait(self._storing, timeout=0.5)
        self.mappers.close()


def _no_result(reason: str) -> Body:
    empty: Body = dict.fromkeys(("mapper", "kind", "formula", "error_deg", "pursuit"))
    lists: Body = {"reasons": [reason], "notes": [], "targets": [], "redo": [], "r2": [None, None]}
    return {"accepted": False} | empty | lists
