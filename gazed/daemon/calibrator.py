"""The commands that fit, validate and choose mappers. They take turns, in the order they came."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from gazed.calibration.collection import Window
from gazed.calibration.validation import is_narrow, judged
from gazed.config import Config
from gazed.daemon.collector import CollectionRun, Collector
from gazed.daemon.hub import Hub
from gazed.daemon.jobs import FitMapper, StoreValidation
from gazed.daemon.live_session import LiveSession
from gazed.daemon.mapper_store import MapperStore
from gazed.daemon.search import Search
from gazed.drift.evidence import Evidence
from gazed.errors import GazedError
from gazed.formats.calibrations import new_id
from gazed.mapping.identity import OWN_GAZE
from gazed.mapping.kinds import check_kind
from gazed.mapping.rows import Rows
from gazed.protocol import commands
from gazed.protocol.results import Body, Result, Validation, as_body
from gazed.session import facts, trust
from gazed.session.records import MapperRecord, Person


class Calibrator:
    def __init__(
        self,
        hub: Hub,
        live: LiveSession,
        collector: Collector,
        mapper_store: MapperStore,
        search: Search,
        config: Callable[[], Config],
    ) -> None:
        self._hub, self._live, self._collector = hub, live, collector
        self._mapper_store, self._search, self._config = mapper_store, search, config
        self.on_validated: Callable[[list[Window]], Awaitable[None]]
        self._latest_targets: list[tuple[Person, Rows]] = []
        """What older mappers are held to: the latest validation or accepted calibration, and any
        narrow validation after it."""

    async def next(self, command: commands.Next) -> Body:
        run = await self._collector.wait_for_windows(command)
        # A validation never repeats a target for its error, which is what it is there to measure.
        if run.settling and not run.plan.left and run.collection.purpose == "calibration":
            with suppress(GazedError):  # `finish` says what is wrong
                for x, y in await self._mapper_store.stray_targets(run.collection.gather().rows):
                    run.plan.repeat((x, y))
        return {
            "target": run.plan.left[0] if run.plan.left else None,
            "left": len(run.plan.left),
        }

    async def finish(self, command: commands.Finish) -> Result | Validation:
        if self._collector.require_open().collection.purpose == "validation":
            return await self._validate(await self._collector.finish(command))
        try:
            done = await self._collector.finish(command)
        except GazedError as error:
            # Whoever waits for the result must hear of it, not only whoever sent `finish`.
            self._hub.message("calibration.result", as_body(self._no_result(error)))
            raise
        try:
            return await self._calibrate(done)
        except GazedError as error:
            self._live.enter(facts.FitRefused(self._no_result(error)))
            raise

    async def _calibrate(self, done: CollectionRun) -> Result:
        gathered, session = done.collection.gather(), self._live.session
        rows, notes = gathered.rows, gathered.notes
        active = session.active
        if done.redoes and active and active.samples == done.redoes and active.definition:
            done.kind = active.definition.kind
            if active.anchor or active.inferred:
                notes.append("Anchors from before the redo do not carry over.")
        record = MapperRecord(
            done.id, "calibrated", self._hub.now(), session.person, note=done.note
        )
        record = replace(record, samples=done.id, fit=done.id, seen_t=float(rows.t[0]))
        if active and active.samples and active.forecast:
            scatter_deg = active.evidence.scatter_deg(active.forecast.deg(self._hub.sample_now()))
            record = replace(record, evidence=Evidence(earlier_scatter_deg=scatter_deg))
        kind = done.kind or self._config().calibration.mapper
        try:
            result = await self._fit(record, rows, kind, None, notes, done.seconds)
        finally:
            self._mapper_store.keep_samples(done.id, rows, "calibration")
        if result.accepted:
            self._latest_targets = [(session.person, rows)]
        return result

    async def _validate(self, done: CollectionRun) -> Validation:
        active, gathered = self._live.require_active(), done.collection.gather()
        rows = gathered.rows
        done.measured = active.id
        measured = await self._mapper_store.measure(active, rows)
        figures = judged(
            measured.figures,
            self._config().limit_deg,
            t=self._hub.now(),
            mapper=active.id,
            notes=[*done.notes, *gathered.notes],
            unseen=gathered.unseen,
            flawed=bool(active.flaw),
        )
        figures = replace(figures, samples=(name := f"{done.id}-validation"))
        self._live.enter(facts.Validated(figures, float(rows.t[0]), done.id, measured.known))
        earlier = self._latest_targets[:1] if is_narrow(figures) else []
        self._latest_targets = [*earlier, (self._live.session.person, rows)]
        self._mapper_store.keep_samples(name, rows, "validation")
        if not active.borrowed and active.id != OWN_GAZE:
            self._mapper_store.store(StoreValidation(figures))
        await self.on_validated(done.collection.windows)
        return figures

    async def refit(self, kind: str) -> Result:
        if kind[:8].isdecimal():  # An id begins with its date.
            raise GazedError("`mapper` is a kind to refit. Give an earlier mapper as `id`.")
        check_kind(kind)
        session = self._live.session
        refused = None
        if session.refusal and session.refusal.mapper:
            refused = session.find(session.refusal.mapper)
        base = refused or session.active
        if base is None or base.samples is None:
            raise GazedError("There are no collected samples to refit. Calibrate first.")
        anchors = None
        if base.anchor or base.inferred:
            anchors = await self._mapper_store.calibration(base)
        record = base.refitted(new_id(), self._hub.now(), f"refitted as {kind}")
        rows = await self._mapper_store.samples(base.samples)
        result = await self._fit(record, rows, kind, anchors, [], self._collector.search_s)
        if not result.accepted:
            raise GazedError(
                f"The {kind} fit was refused. {' '.join(result.reasons)} "
                f"To take it all the same, send `use` with the id {record.id}."
            )
        if refused:
            self._latest_targets = [(session.person, rows)]
        return result

    async def _fit(
        self,
        record: MapperRecord,
        rows: Rows,
        kind: str,
        anchors: bytes | None,
        notes: list[str],
        seconds: float | None,
    ) -> Result:
        made = await self._mapper_store.make(FitMapper(record, rows, kind, anchors))
        assert made.record.result is not None
        notes = [*notes, *made.record.result.notes]
        if made.not_stored:
            notes.append(made.not_stored)
        result = replace(made.record.result, notes=tuple(notes))
        record = replace(made.record, result=result)
        refit = record.id != record.samples
        if not result.accepted:
            self._live.enter(facts.FitRefused(result, record, refit))
            return result
        if refit:
            record = await self.as_it_stands(record)
        self._search.cancel()
        self._live.enter(facts.Activated(record, "refitted" if refit else "calibrated"))
        seconds = self._config().calibration.search_s if seconds is None else seconds
        if kind == "symbolic" and seconds:
            self._search.start(rows, seconds)
        return result

    async def choose(self, mapper_id: str, restore: Callable[[Body], None]) -> Body:
        """`restore` gives the driver the state that it had when a stored mapper was made."""
        await self._hub.lulls.wait()
        record, source_state = await self._mapper_store.find(mapper_id)
        person, owner = self._live.session.person, record.owner
        reply = {"mapper": record.id}
        takes_owner = bool(owner and owner.known and not person.known)
        record = await self.as_it_stands(record, owner if takes_owner else None)
        if source_state:
            restore(source_state)
        if record.flaw == "borrowed":
            whose = "another person"
            if owner and owner.label and owner != person and person.label:
                whose = f"{owner.label}, not {person.label}"
            reply["warning"] = f"It was made for {whose}, so gaze is doubtful."
        self._search.cancel()
        if owner and takes_owner:
            self._live.enter(facts.Named(owner))
        self._live.enter(facts.Activated(record, "chosen"))
        return reply

    async def as_it_stands(
        self, record: MapperRecord, person: Person | None = None
    ) -> MapperRecord:
        """An earlier mapper for the person who sits there, with all that speaks against it now."""
        person, owner = person or self._live.session.person, record.owner
        if owner and owner != person and (person.known or owner.known):
            return record.lent_to(person)
        flaw = record.flaw
        if record.result and not (record.result.accepted or record.validation or flaw):
            flaw = "refused"
        record = await self._held_to_later_fixations(replace(record, owner=person, flaw=flaw))
        return await self._held_to_later_targets(record)

    async def _held_to_later_fixations(self, record: MapperRecord) -> MapperRecord:
        """The mapper with the known fixations that this person's other mappers have met since."""
        session = self._live.session
        record = trust.remounted(session, record)
        others = [each for each in session.mappers.values() if each.owner == record.owner]
        if not (latest := session.active or max(others, key=_made_t, default=None)):
            return record
        evidence = record.evidence
        later = evidence.lacking(latest.evidence)
        if record.samples != latest.samples:
            # A calibration answers for no fixation from before it was made.
            later = [each for each in later if each.look.start > _made_t(record)]
        evidence = evidence.adding(await self._mapper_store.measure_again(record, later))
        return replace(
            record, evidence=replace(evidence, gain=evidence.gain or latest.evidence.gain)
        )

    async def _held_to_later_targets(self, record: MapperRecord) -> MapperRecord:
        """The mapper with what the targets that were shown after its time say of it."""
        person, active = self._live.session.person, self._live.session.active
        latest = [rows for whose, rows in self._latest_targets if whose in (record.owner, person)]
        if not latest and active and record.samples and record.samples == active.samples:
            # A restart has lost their samples, so the verdict stands.
            return replace(record, flaw=record.flaw or active.flaw)
        for rows in latest:
            if record.seen_t is None or record.seen_t < rows.t[0]:
                measured = await self._mapper_store.measure(record, rows)
                record = replace(record, evidence=record.evidence.adding(measured.known))
                if not judged(measured.figures, self._config().limit_deg).passed:
                    record = replace(record, flaw=record.flaw or "contradicted")
        return record

    def _no_result(self, error: GazedError) -> Result:
        return Result(t=self._hub.now(), mapper=None, accepted=False, reasons=(str(error),))


def _made_t(mapper: MapperRecord) -> float:
    return mapper.t or 0.0
