"""The commands about one known fixation: `anchor`, `undo` and `check`.

`drift/anchoring.py` says what an anchor does on each footing.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import asdict, replace

from gazed.calibration.collection import Window, window_problem
from gazed.config import Config
from gazed.daemon.calibrator import Calibrator
from gazed.daemon.collector import Collector
from gazed.daemon.hub import Hub
from gazed.daemon.jobs import ApplyAnchor, StoreMapper
from gazed.daemon.live_session import LiveSession
from gazed.daemon.mapper_store import MapperStore
from gazed.drift.anchoring import Footing
from gazed.drift.looks import Look
from gazed.errors import GazedError
from gazed.formats.calibrations import new_id
from gazed.mapping.rows import Rows
from gazed.protocol import commands
from gazed.protocol.results import AnchorOutcome, Body, CheckResult, as_body
from gazed.session import facts, trust
from gazed.session.records import MapperRecord
from gazed.session.trust import agreement_deg


class Anchors:
    def __init__(
        self,
        hub: Hub,
        live: LiveSession,
        collector: Collector,
        mapper_store: MapperStore,
        calibrator: Calibrator,
        config: Callable[[], Config],
    ) -> None:
        self._hub, self._live, self._collector = hub, live, collector
        self._mapper_store, self._calibrator, self._config = mapper_store, calibrator, config
        self.learns = True
        """Whether checks and validations improve a tracker's own gaze. In an import they do not."""
        calibrator.on_validated = self.learn

    async def anchor(self, command: commands.Anchor) -> AnchorOutcome:
        self._live.require_active()
        window = await self._collector.fixation(command, "anchor")
        return await self._anchor(window, command.for_pupil)

    async def learn(self, windows: Iterable[Window]) -> None:
        """Improve a tracker's own gaze by known fixations that have just been measured."""
        session, source = self._live.session, self._config().source
        if not (self.learns and source.gaze) or session.frozen:
            return
        if session.active is None or session.active.borrowed:
            return
        for window in windows:
            # After a possible shift, only an anchor that was meant as one may move gaze.
            if not (self._live.session.shifted or window_problem(window, source.rate_hz)):
                await self._anchor(window, unasked=True)

    async def _anchor(
        self, window: Window, for_pupil: bool = False, unasked: bool = False
    ) -> AnchorOutcome:
        look, rows, session = window.look, window.rows(), self._live.session
        base = active = self._live.require_active()
        if reason := self._why_unused(look, active):
            unused = AnchorOutcome(
                t=self._hub.now(),
                mapper=active.id,
                x=look.x,
                y=look.y,
                applied=False,
                reason=reason,
                for_pupil=for_pupil,
                unasked=unasked,
            )
            self._hub.message("calibration.anchor", as_body(unused))
            return unused
        footing = trust.footing(session, active)
        if footing is Footing.UNCONFIRMED:
            if await self._agrees(active, rows):
                footing = Footing.STEADY
            else:  # One of the two was not looked at. This one takes the other's place.
                base = await self._before_anchor(active)
                missed = trust.footing(session, base) is Footing.MISSED
                footing = Footing.CONTESTED if missed else Footing.SHIFTED
        mapper_id, t = new_id(), self._hub.now()
        calibration = await self._mapper_store.calibration(base)
        anchored = await self._mapper_store.anchor(
            ApplyAnchor(base, mapper_id, t, calibration, look, rows, footing)
        )
        made, effect = anchored.mapper, anchored.effect
        outcome = replace(anchored.outcome, t=self._hub.now(), for_pupil=for_pupil, unasked=unasked)
        if base is not active:
            outcome = replace(outcome, replaces=active.anchor)
            self._live.enter(facts.Activated(base, "undone", active.anchor_look))
        self._collector.record(window, "anchor")
        self._live.enter(
            facts.Anchored(
                look=look,
                miss_deg=outcome.error_deg,
                limit_deg=self._config().limit_deg,
                outcome=outcome,
                effect=effect,
                definition=made.record.definition,
                forecast=made.record.forecast,
                evidence=made.record.evidence,
            )
        )
        return outcome

    async def undo(self) -> Body:
        earlier = await self._before_anchor(active := self._live.require_active())
        undoes = None if active.inferred else active.anchor_look
        self._live.enter(facts.Activated(earlier, "undone", undoes))
        return {"mapper": earlier.id, "inferred": bool(active.inferred)}

    async def check(self, command: commands.Check) -> CheckResult:
        self._live.require_active()
        window = await self._collector.fixation(command, "check")
        self._collector.check_not_outdated(window.look.start, "check")
        active, limit_deg = self._live.require_active(), self._config().limit_deg
        measured = await self._mapper_store.measure(active, window.rows())
        figures, known = measured.figures.targets[0], next(iter(measured.known), None)
        # The median, since a blink that the tracker does not flag is no drift.
        miss_deg = figures.median_offset_deg
        wanted_deg = command.limit_deg or agreement_deg(active, limit_deg)
        passed = miss_deg is not None and miss_deg <= wanted_deg
        result = CheckResult(
            t=self._hub.now(),
            mapper=active.id,
            passed=passed,
            limit_deg=wanted_deg,
            **asdict(figures),
        )
        self._collector.record(window, "check")
        self._live.enter(facts.Checked(window.look, miss_deg, limit_deg, result, known))
        await self.learn([window])
        return result

    def _why_unused(self, look: Look, active: MapperRecord) -> str | None:
        if look.repeats(active.anchor_look):
            return "This fixation is an anchor already."
        if look.start < self._live.session.shift.t:
            return "The signal may have shifted since this fixation. Send a later one."
        return None

    async def _agrees(self, mapper: MapperRecord, rows: Rows) -> bool:
        miss_deg = (await self._mapper_store.measure(mapper, rows)).figures.median_offset_deg
        return miss_deg is not None and miss_deg <= agreement_deg(mapper, self._config().limit_deg)

    async def _before_anchor(self, active: MapperRecord) -> MapperRecord:
        if active.before_anchor is None:
            raise GazedError("The active mapper has no anchor to undo.")
        earlier, _ = await self._mapper_store.find(active.before_anchor)
        if earlier.fit != active.fit:
            record = earlier.refitted(new_id(), self._hub.now(), "an anchor was undone")
            record = replace(record, fit=active.fit, flaw=active.flaw)
            sources = [await self._mapper_store.calibration(each) for each in (active, earlier)]
            earlier = (await self._mapper_store.make(StoreMapper(record, *sources))).record
        return await self._calibrator.as_it_stands(earlier)
