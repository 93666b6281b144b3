"""The mappers that the daemon knows, and the swap from one to another."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gazed.daemon.entry import Entry, Facts
from gazed.daemon.hub import Body, Hub
from gazed.daemon.problems import Problems, log
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.mapping.kinds import kind_names
from gazed.mapping.mapper import Mapper
from gazed.pipeline import Active
from gazed.profiles import device_facts
from gazed.sources.driver import BaseDriver
from gazed.storage.calibrations import make_private_folder, new_id

IN_MEMORY = 100
UNKNOWN_EPOCH = -1


class Mappers:
    def __init__(
        self, hub: Hub, worker: Worker, driver: BaseDriver[Any], problems: Problems, bookmark: Path
    ) -> None:
        """`bookmark` is the file that names the active mapper, for after a restart."""
        self._hub, self._worker, self._driver, self._problems = hub, worker, driver, problems
        self._run = secrets.token_hex(8)
        self._entries: dict[str, Entry] = {}
        self._bookmark, self._disk = bookmark, ThreadPoolExecutor(1)
        self._why = "started"
        self._details: Body = {"definition": None}
        self.active: Entry | None = None
        self.wearer: str | None = None
        """The participant's label."""
        self.restorable: str | None = None
        with suppress(OSError, UnicodeDecodeError):
            self.restorable = bookmark.read_text()[:200] or None

    def require_active(self) -> Entry:
        if self.active is None:
            raise GazedError(
                "There is no mapper yet. Calibrate first, or bring one back with `use`."
            )
        return self.active

    def facts(self, base: Facts, why: str, **changes: Any) -> Facts:
        """The facts of a new mapper that is made now, from those of the one it comes from."""
        now_true = {"t": now(), "run": self._run, "source_state": self._driver.state()}
        return replace(base, id=new_id(), why=why, **now_true, **changes)

    async def make(self, job: str, facts: Facts, *arguments: object) -> Entry:
        """Have the worker make a mapper and store it."""
        entry: Entry = await self._worker.do(job, facts, *arguments)
        self._problems.set("storage", entry.not_stored)
        return self._remember(entry)

    async def find(self, mapper_id: str) -> Entry:
        """An earlier mapper that fits this tracker, from memory or else from the disk."""
        entry: Entry = self._entries.get(mapper_id) or await self._worker.do("load", mapper_id)
        facts, settings = entry.facts, self._driver.settings
        if entry.definition is None:
            raise GazedError(f"{mapper_id} has no mapper. {' '.join(entry.report['reasons'])}")
        if facts.device not in (None, settings.device) or (
            len(entry.definition["eyes"]) != len(settings.eyes)
        ):
            raise GazedError(
                f"{mapper_id} was made for {facts.device or 'a tracker'} with "
                f"{len(entry.definition['eyes'])} eye(s), not for this one. Calibrate again."
            )
        for key, value in device_facts(settings)["signal"].items():
            if facts.signal.get(key, value) != value:
                raise GazedError(
                    f"{mapper_id} was made with [source] {key} = {facts.signal[key]}, and that is "
                    f"now {value}. Calibrate again, or change it back."
                )
        epoch = facts.epoch
        if facts.run != self._run:
            epoch = self._hub.pipeline.newest.epoch
            if self._driver.state():
                # The device has a state that it does not tell, so the stored one is only a guess.
                epoch = UNKNOWN_EPOCH
                if facts.source_state:
                    self._driver.restore(facts.source_state)
        if entry.screen != self._worker.setting.screen or self.is_anothers(entry):
            epoch = UNKNOWN_EPOCH
        return self._remember(replace(entry, facts=replace(facts, run=self._run, epoch=epoch)))

    def is_anothers(self, entry: Entry) -> bool:
        return self.wearer is not None and entry.facts.participant not in (None, self.wearer)

    def doubt(self, why: str) -> None:
        if self.active:
            self.trust(UNKNOWN_EPOCH, why)

    def trust(self, epoch: int, why: str) -> None:
        """The active mapper has been seen to fit the signal of this epoch."""
        entry = self.require_active()
        if epoch != entry.facts.epoch:
            self.swap(self._remember(replace(entry, facts=replace(entry.facts, epoch=epoch))), why)

    def swap(self, entry: Entry | None, why: str) -> None:
        if entry:
            facts = entry.facts
            origin = {"fit": facts.fit or facts.id, "anchor": facts.anchor, "report": entry.report}
            origin |= {"samples": facts.samples, "participant": facts.participant}
            self.install(facts.id, entry.definition, facts.epoch, why, **origin)
        else:
            self.install(None, None, UNKNOWN_EPOCH, why)
        self.active, self.restorable = entry, None
        self._disk.submit(self._write_bookmark, entry.facts.id if entry else "")

    def install(
        self, mapper_id: str | None, definition: Body | None, epoch: int, why: str, **origin: object
    ) -> None:
        """The swap itself. It runs on the loop, and so falls between two samples."""
        active = Active(mapper_id, Mapper.from_dict(definition), epoch) if mapper_id else None
        self._hub.end_events()
        self._hub.pipeline.install(active)
        self._why, self._details = why, {"definition": definition} | origin
        log.info("Mapper %s: %s.", mapper_id or "cleared", why, extra={"part": why})
        announcement = self.announcement()
        self._hub.record("calibration.mapper", announcement)
        brief = {key: value for key, value in announcement.items() if key not in self._details}
        self._hub.publisher.message("calibration.mapper", brief)

    def announcement(self) -> Body:
        """All that a replay needs to map the samples from here on."""
        active = self._hub.pipeline.active
        return {
            "t": now(),
            "mapper": active and active.id,
            "kind": active and active.mapper.kind,
            "why": self._why,
            "seq": self._hub.pipeline.next_seq,
            "epoch": active.epoch if active else UNKNOWN_EPOCH,
        } | self._details

    def listing(self) -> Body:
        rows = [
            {key: entry.report[key] for key in ("kind", "formula", "error_deg", "accepted")}
            | {key: getattr(entry.facts, key) for key in ("id", "why", "t", "participant")}
            | {"active": entry is self.active}
            for entry in self._entries.values()
        ]
        return {"kinds": kind_names(), "mappers": rows}

    def close(self) -> None:
        self._disk.shutdown(wait=False)

    def _remember(self, entry: Entry) -> Entry:
        self._entries[entry.facts.id] = entry
        if len(self._entries) > IN_MEMORY:
            # Anchors come by the thousand, and must not push out the fits that they build on.
            spare = [each.facts for each in self._entries.values() if each is not self.active]
            del self._entries[min(spare[: -IN_MEMORY // 2], key=lambda f: not f.before_anchor).id]
        return entry

    def _write_bookmark(self, mapper_id: str) -> None:
        # A disk that fails has been reported already, when the mapper was stored.
        with suppress(OSError):
            make_private_folder(self._bookmark.parent)
            draft = self._bookmark.with_suffix(".new")
            draft.write_text(mapper_id)
            draft.replace(self._bookmark)
