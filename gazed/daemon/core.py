"""The daemon without its sockets, processes and clock, so that it also runs in virtual time."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gazed import __version__
from gazed.config import Config
from gazed.daemon.anchors import Anchors
from gazed.daemon.calibrator import Calibrator
from gazed.daemon.carrier import Carrier
from gazed.daemon.collector import MAX_AHEAD_S, Collector
from gazed.daemon.crash_state import CrashState, Interrupted
from gazed.daemon.eye_watch import EyeWatch
from gazed.daemon.head_watch import HeadWatch
from gazed.daemon.hub import Hub
from gazed.daemon.inferred_anchors import InferredAnchors
from gazed.daemon.jobs import WorkerSetup
from gazed.daemon.link import Link
from gazed.daemon.live_session import LiveSession
from gazed.daemon.mapper_store import MapperStore
from gazed.daemon.problems import Problems, log
from gazed.daemon.pupil_watch import PupilWatch
from gazed.daemon.recording import LiveRecording
from gazed.daemon.reload import at_rate, changes_signal, merge
from gazed.daemon.search import Search
from gazed.daemon.trials import Trials
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.formats.calibrations import check_suits, stored_owner
from gazed.geometry.areas import Area
from gazed.mapping.identity import OWN_GAZE
from gazed.outputs.zeromq import Publisher
from gazed.profiles import device_facts
from gazed.protocol.results import Body
from gazed.session import facts, views
from gazed.session.records import Shift
from gazed.session.state import Session
from gazed.signal.pipeline import Pipeline
from gazed.sources.drivers import DRIVERS

if TYPE_CHECKING:
    from gazed.daemon.tags import ScreenTags

PROTOCOL = 1
_ENDED_BY_CRASH = (
    "A crash ended the last recording, and nothing is being recorded. "
    "Record again, once the participant has been named."
)
_NO_REFLECTIONS = (
    "Gaze is doubtful, because the lamps' reflections are not seen on the eye. Check the lamps and "
    "the camera's view, and that [source] glints is on. Or calibrate again."
)


class Core:
    def __init__(
        self,
        config: Config,
        publisher: Publisher,
        clock: Callable[[], float],
        worker: Callable[..., Worker] = Worker,
    ) -> None:
        self._config = config
        self.config_file: str | None = None
        self.problems = problems = Problems()
        self.hub = hub = Hub(Pipeline(config.source, config.screen), publisher, clock)
        self.driver = driver = DRIVERS.find(config.source.driver)(config.source)
        self.link = Link(driver, hub, problems)
        self.worker = worker(self._worker_setup, config.calibration.mapper, problems, hub.lulls)
        # Daemons that share a storage folder differ in their address.
        name = re.sub(r"\W+", "-", config.zmq.control)[-200:]
        self._crash_state = CrashState(config.storage.directory / "active" / name)
        self._restorable_for = stored_owner(config.storage.directory, self._crash_state.restorable)
        self.turn = asyncio.Lock()
        """Held by whatever may change the session."""
        self.live = live = LiveSession(hub, problems, self.note)
        live.on_display = self._display
        self.collector = collector = Collector(hub, live, self.link, self.config)
        self._mapper_store = mapper_store = MapperStore(live, self.worker, driver, problems)
        self.search = Search(hub, live, mapper_store, self._worker_setup, self.turn)
        self.calibrator = Calibrator(hub, live, collector, mapper_store, self.search, self.config)
        self.anchors = Anchors(hub, live, collector, mapper_store, self.calibrator, self.config)
        self.inferred_anchors = InferredAnchors(
            hub, live, mapper_store, self.worker, problems, self.turn, self.config
        )
        self.recording = LiveRecording(hub, live, problems, self.config)
        self._carrier = Carrier(hub, mapper_store, self.turn, self.config)
        self.trials = Trials(hub, live, collector, self.recording)
        self.marker_status: Callable[[], Body] | None = None
        self._pupil_watch = PupilWatch(hub, live, self.config)
        self._eye_watch = EyeWatch(hub, live, self.config)
        self._closed = False
        self._head_watch = HeadWatch(hub, live, self.config)
        self.tags: ScreenTags | None = None
        if config.source.follows_head:
            from gazed.daemon import tags  # It brings OpenCV.

            self.tags = tags.ScreenTags(
                hub, live, problems, config, config.storage.directory / "tags" / name
            )

    def require_tags(self) -> "ScreenTags":
        if not (self.tags and self.tags.has_camera):
            raise GazedError("Tags need a scene camera. Give both [scene] and [screen].")
        return self.tags

    def config(self) -> Config:
        return self._config

    def _display(self, areas: Sequence[Area], since: float) -> None:
        self.driver.display(areas, since)
        self.inferred_anchors.display(areas, since)

    def _worker_setup(self) -> WorkerSetup:
        device = device_facts(self._config.source, self.driver.state())
        return WorkerSetup(self._config.screen, self._config.storage.directory, device)

    def note(self) -> None:
        """Leave word of the present state, in case of a crash and for a refit."""
        if not self._closed:
            self._carrier.follow(self.recording.recorder, self.live.session)
            tracker = self._worker_setup().device
            session = self.live.session.own_part()
            wanted, broke_off = self.recording.wanted, self.recording.broke_off
            files = self.recording.files_after_crash()
            self._crash_state.note(Interrupted(session, wanted, tracker, broke_off, files))

    async def resume(self) -> None:
        """Carry on from a daemon that has just crashed. Call it before any command or sample."""
        crashed = self._crash_state.interrupted
        goes_on = crashed is not None and self._crash_state.is_recent
        if crashed:
            ended = crashed.recording and not goes_on
            self.recording.broke_off = _ENDED_BY_CRASH if ended else crashed.broke_off
            self.recording.finished += crashed.files
            self.recording.tick()
        self.pass_own_gaze(self.live.session.shift.t)
        if crashed and goes_on:
            await self._go_on_from(crashed)
        self.note()

    async def _go_on_from(self, crashed: Interrupted) -> None:
        was, active = crashed.session, None
        with suppress(GazedError):
            if was.active and not was.active.is_blank:
                check_suits(was.active, crashed.tracker, self._config.source)
                if crashed.tracker.source_state:
                    self.driver.restore(crashed.tracker.source_state)
                active = replace(was.active, seen_t=None)
        resumed = replace(
            self.live.session,
            person=was.person,
            person_assumed=was.person.known,
            task=was.task,
            active=active,
            frozen=was.frozen,
            validated=was.validated,
        )
        # After a reboot the clock starts again, and the old commands would seem yet to come.
        if was.areas_t < self.hub.now() + MAX_AHEAD_S:
            resumed = replace(
                resumed, changes=was.changes, trial=was.trial, areas=was.areas, areas_t=was.areas_t
            )
            if was.run < resumed.run:
                resumed = replace(resumed, first_run=was.first_run or was.run)
        self.live.enter(facts.Snapshot(resumed))
        if active is None:
            self.pass_own_gaze(self.live.session.shift.t)
        log.warning("The last daemon crashed, and its session goes on.")
        if crashed.recording:
            self.recording.expect()
            await self.recording.start(was.task, insist=True)

    async def use(self, mapper_id: str) -> Body:
        """Bring back a mapper. If it is of the person whom a crash interrupted, so is the task."""
        crashed = self._crash_state.interrupted if self._crash_state.restorable else None
        reply = await self.calibrator.choose(mapper_id, self.driver.restore)
        session = self.live.session
        was = crashed.session if crashed else None
        if was and was.task and was.person == session.person and session.task is None:
            self.live.enter(facts.Tasked(was.task))
        return reply

    def pass_own_gaze(self, since: float) -> None:
        """If the tracker gives gaze, pass that on unchanged, and trust it from `since`."""
        if self._config.source.gaze is None:
            return
        session = self.live.session
        record = self._mapper_store.own_gaze(self._config.screen)
        record = replace(record, t=since, owner=session.person, seen_t=max(since, session.shift.t))
        self.live.enter(facts.Activated(record, "own gaze"))

    def recalibrated(self, t: float) -> Body:
        """Drop what was learnt about a tracker whose own calibration was redone at `t`."""
        if self._config.source.gaze is None:
            raise GazedError(
                "`recalibrated` is for a tracker that gives gaze, and [source] has no `gaze`. "
                "Send `calibrate` instead."
            )
        self.search.cancel()
        self.collector.forget()
        since = min(t, self.hub.sample_now())
        self.pass_own_gaze(since)
        self.live.enter(facts.Shifted(Shift(since, "recalibrated"), self.live.session.epoch))
        return {"mapper": OWN_GAZE}

    def restore(self, recorded: Session, seq: int) -> None:
        """For replay: take on a recorded session's mapper, its doubt and its bound."""
        self.inferred_anchors.enabled = False  # What was inferred is in the recorded mappers.
        self.hub.pipeline.next_seq, own = seq, self.live.session
        shift = Shift(own.shift.t, recorded.shift.cause)
        if active := recorded.active:
            seen_t = None if recorded.shifted else own.shift.t
            active = replace(
                active, owner=own.person, seen_t=seen_t, samples=None, anchor_look=None
            )
        taken = replace(
            own, active=active, epoch=recorded.epoch, shift=shift, hazards=recorded.hazards
        )
        self.live.enter(facts.Snapshot(taken.own_part()))

    def take_rate(self, rate_hz: float) -> None:
        """The tracker has turned out to have this rate."""
        self._adopt(at_rate(self._config, rate_hz))
        self.hub.end_events()
        self.hub.pipeline.take_rate(self._config.source)

    def _adopt(self, config: Config) -> None:
        self._config = config
        self.driver.settings = config.source

    def reload(self, wanted: Config) -> None:
        old, hub = self._config, self.hub
        config, left = merge(old, wanted, streams_open=bool(hub.sinks))
        self._adopt(config)
        if config.screen != old.screen:
            hub.end_events()
            shift = Shift(hub.sample_now(), "screen")
            self.live.enter(facts.Shifted(shift, self.live.session.epoch))
            if config.source.gaze:
                # Pixels now mean other places, so not even the unchanged gaze can stay.
                self.live.enter(facts.Snapshot(replace(self.live.session.own_part(), active=None)))
                self.pass_own_gaze(shift.t)
            hub.publisher.message("status", {"ok": True} | self.status())
        if changes_signal(old, config):
            hub.pipeline.configure(config.source, config.screen)
            self.live.display()
        hub.record("config", {"t": hub.now(), "config": config.to_dict()})
        needs = f"Restart gazed to apply the change to {', '.join(left)}." if left else None
        self.problems.set("configuration", needs)

    def tick(self) -> None:
        for chore in self.chores():
            chore()

    def chores(self) -> Iterator[Callable[[], None]]:
        """The parts of a tick. Together they may take longer than the time between two reads."""
        yield lambda: self.hub.tick(self.hub.now())
        yield self.collector.tick
        yield self.inferred_anchors.tick
        yield self._pupil_watch.tick
        yield self._eye_watch.tick
        yield self.recording.tick
        yield self._head_watch.tick
        if self.tags:
            yield self.tags.tick
        yield self.hub.activity.size_bounds

    def status(self) -> Body:
        config, problems = self._config, self.problems
        restorable_for = views.restorable(self.live.session, self._restorable_for)
        no_markers = {"connected": False, "stream": None, "problem": problems.get("LSL")}
        by_part = problems.by_part()
        if self.hub.pipeline.lacks_reflections:
            by_part["reflections"] = _NO_REFLECTIONS
        of_session = views.status(self.live.session, self.hub.sample_now())
        if config.source.gaze:  # That goes on being learnt after a validation.
            of_session["frozen"] = self.live.session.frozen
        return {
            "protocol": PROTOCOL,
            "version": __version__,
            "t": self.hub.now(),
            "publish": self.hub.publisher.address,
            "console": f"http://{config.console.address}" if config.console else None,
            "config_file": self.config_file,
            "screen": asdict(config.screen),
            "gives_gaze": config.source.gaze is not None,
            "gives_pupil": bool(config.source.pupil_unit),
            "pupil": self._pupil_watch.findings(),
            "scene": config.in_scene,
            "tags": self.tags.status() if self.tags else None,
            "window_ms": config.calibration.window_ms,
            "limit_deg": config.limit_deg,
            "layouts": config.source.layouts,
            "source": self.link.status(),
            "markers": self.marker_status() if self.marker_status else no_markers,
            **of_session,
            "lacks_reflections": self.hub.pipeline.lacks_reflections,
            "restorable": self._crash_state.restorable,
            "restorable_for": restorable_for if self._crash_state.restorable else None,
            "activity": self.hub.activity.count,
            "search": self.search.status(),
            "recording": self.recording.path,
            "recording_problem": problems.get("recording"),
            "problems": list(by_part.values()),
            "problems_by_part": by_part,
        }

    async def close(self) -> None:
        self.collector.cancel()
        await self.search.close()
        await self.inferred_anchors.close()
        self._carrier.close()
        await self._mapper_store.close()
        self.hub.end_events()
        await self.recording.close()
        self._closed = True
        await asyncio.wait([asyncio.wrap_future(self._crash_state.close())], timeout=0.5)
