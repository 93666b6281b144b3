"""The commands about one known fixation: `anchor`, `undo` and `check`."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from gazed import commands
from gazed.calibration.collection import Window, window_problem
from gazed.config import Config
from gazed.daemon.collector import Collector
from gazed.daemon.entry import Entry, Rows
from gazed.daemon.hub import Body, Hub
from gazed.daemon.mappers import UNKNOWN_EPOCH, Mappers
from gazed.daemon.worker import Worker
from gazed.errors import GazedError

LEAST_LIMIT_DEG = 1.0
LIMIT_FACTOR = 1.5


class Anchors:
    def __init__(
        self,
        hub: Hub,
        collector: Collector,
        mappers: Mappers,
        worker: Worker,
        config: Callable[[], Config],
    ) -> None:
        self._hub, self._collector, self._mappers = hub, collector, mappers
        self._worker, self._config = worker, config

    async def anchor(self, command: commands.Anchor) -> Body:
        active = self._mappers.require_active()
        rows, epoch = await self._fixation(command, "anchor")
        shifted = epoch != active.facts.epoch
        entry, outcome = await self._anchored(active, rows, epoch, shifted)
        if shifted and not outcome["applied"]:
            raise GazedError(f"The anchor was not used, and gaze is doubtful. {outcome['reason']}")
        contradicts = active.facts.unconfirmed and not outcome["applied"]
        if contradicts and active.facts.before_anchor:
            # One of the two anchors was not looked at. The mapper from before can tell which.
            before = await self._mappers.find(active.facts.before_anchor)
            if _median_offset_deg(await self._figures(before, rows)) <= self._limit_deg(before):
                entry, outcome = await self._anchored(before, rows, epoch, shifted=True)
                outcome |= {"replaces": active.facts.anchor}
            else:
                entry = replace(entry, facts=replace(entry.facts, epoch=UNKNOWN_EPOCH))
        # Also when it was set aside: the next anchor may confirm it as a slip.
        self._mappers.swap(entry, "anchored" if outcome["applied"] else "an anchor was set aside")
        return self._hub.message("calibration.anchor", outcome | {"mapper": entry.facts.id})

    async def undo(self) -> Body:
        active, why = self._mappers.require_active(), "an anchor was undone"
        if active.facts.before_anchor is None:
            raise GazedError("The active mapper has no anchor to undo.")
        earlier = await self._mappers.find(active.facts.before_anchor)
        if earlier.facts.fit != active.facts.fit:
            facts = self._mappers.facts(earlier.facts, why, fit=active.facts.fit)
            earlier = await self._mappers.make(
                "adopt", facts, active.calibration, earlier.calibration
            )
        self._mappers.swap(earlier, why)
        return {"mapper": earlier.facts.id}

    async def check(self, command: commands.Check) -> Body:
        active = self._mappers.require_active()
        rows, epoch = await self._fixation(command, "check")
        figures, limit_deg = (
            await self._figures(active, rows),
            command.limit_deg or self._limit_deg(active),
        )
        if passed := _median_offset_deg(figures) <= limit_deg:
            self._mappers.trust(epoch, "a check passed")
        verdict = {"passed": passed, "limit_deg": limit_deg, "mapper": active.facts.id}
        return self._hub.message("calibration.check", figures | verdict)

    async def _anchored(
        self, base: Entry, rows: Rows, epoch: int, shifted: bool
    ) -> tuple[Entry, Body]:
        changes = {"epoch": epoch, "before_anchor": base.facts.id, "unconfirmed": shifted}
        facts = self._mappers.facts(base.facts, "anchored", **changes)
        facts = replace(facts, anchor=facts.id)
        entry = await self._mappers.make("anchor", facts, base.calibration, rows, shifted)
        return entry, entry.last_anchor or {}

    async def _figures(self, entry: Entry, rows: Rows) -> Body:
        figures: Body = (await self._worker.do("measure", entry.definition, rows))["targets"][0]
        return figures

    def _limit_deg(self, entry: Entry) -> float:
        expected_deg = LIMIT_FACTOR * (entry.report["error_deg"] or math.inf)
        return min(max(LEAST_LIMIT_DEG, expected_deg), self._config().source.error_limit_deg)

    async def _fixation(self, command: commands.Anchor, purpose: str) -> tuple[Rows, int]:
        await self._collector.wait_until(command.end)
        samples = self._hub.pipeline.history.between(command.start, command.end)
        window = Window(command.x, command.y, command.start, command.end, samples=samples)
        if problem := window_problem(window, self._config().source.rate_hz):
            raise GazedError(f"The {purpose} cannot be used. {problem}")
        self._collector.record(window, purpose)
        target = np.tile((command.x, command.y), (len(samples.t), 1))
        return (samples.t, samples.eye, target), int(samples.epoch[0])


def _median_offset_deg(figures: Body) -> float:
    """The median, since a blink that the tracker does not flag is no drift."""
    offset_deg: float | None = figures["median_offset_deg"]
    return math.inf if offset_deg is None else offset_deg
