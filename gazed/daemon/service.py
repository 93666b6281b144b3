"""Joins the core to its sockets, processes and clock, and runs it until it is told to stop."""

import asyncio
import gc
import socket
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from gazed import lsl
from gazed.config import Config, load_config
from gazed.daemon.core import Core
from gazed.daemon.dispatch import Dispatcher
from gazed.daemon.marker_streams import MarkerStreams
from gazed.daemon.problems import log
from gazed.daemon.sockets import Entrance, Sockets
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.outputs.lsl import Outlets
from gazed.outputs.zeromq import Publisher, Reply
from gazed.protocol.results import Body
from gazed.runtime import system
from gazed.runtime.processes import Child
from gazed.samples import Sample
from gazed.sources.replay.pacing import Playback, ReplayDriver

TICK_S = 0.1
TICKS_PER_STATUS = 10
SERVER_NICENESS = {"console": 10, "opengaze": 0}
"""A display can wait, but an experiment that follows gaze cannot."""
SERVER_RETRY_S = 1.0
_TOO_LATE = {"ok": False, "error": "gazed is stopping."}


async def serve(path: Path) -> None:
    """Run the configuration at `path` until it is told to stop."""
    config = load_config(path)
    lsl.configure(config.lsl.scope)
    with Sockets(config) as sockets:
        await Daemon(path, config, sockets.publisher).run(sockets)


class Daemon:
    """Also the `Feed` that the driver sees."""

    def __init__(self, path: Path, config: Config, publisher: Publisher) -> None:
        self._path = path
        self._core = core = Core(config, publisher, now)
        core.config_file = str(path.absolute())
        self._problems, self._config = core.problems, core.config
        self.dispatcher = Dispatcher(core)
        self.dispatcher.services = {"reload": self._reload, "stop": self._stop}
        self._stopping, self._reloading = asyncio.Event(), asyncio.Lock()
        self._awaiting_stop: list[Reply] = []
        self._tasks = asyncio.TaskGroup()
        self._running: set[asyncio.Task[None]] = set()
        self._listening: asyncio.Task[None] | None = None

        self._lulls, self._pass_on = core.hub.lulls, core.link.samples
        self.wants, self.publish = publisher.wants, publisher.message
        if isinstance(core.driver, ReplayDriver):
            self._prepare_replay(core.driver)

    def samples(self, samples: list[Sample]) -> None:
        self._lulls.note_read()
        self._pass_on(samples)

    def recalibrated(self) -> None:
        self.dispatcher.command({"cmd": "recalibrated"}, now())

    def _prepare_replay(self, replay: ReplayDriver[Any]) -> None:
        core = self._core
        replay.playback = Playback(
            command=self.dispatcher.command,
            restore=core.restore,
            pose=core.hub.pose,
            interrupt=core.hub.end_events,
            window_ms=self._config().calibration.window_ms,
        )
        if replay.screen not in (None, self._config().screen):
            sentence = f"The file was recorded with {replay.screen}, so degrees will differ."
            self._problems.set("screen", f"{sentence} Give [screen] the same measures.")

    async def run(self, sockets: Sockets) -> None:
        entrance = sockets.listen(self.dispatcher.request)
        system.obey_terminal(self._stopping.set, self._reload)
        core = self._core
        self._open_outlets()
        async with self._tasks:
            async with core.turn:
                await core.resume()
            self._start(core.link.run(self))
            self._start(core.link.find_rates(self._take_rate))
            self._start(self._keep_time())
            self._start(core.worker.run())
            if core.tags and core.tags.has_camera:
                self._start(core.tags.run())
            for name, listener in sockets.servers.items():
                self._start(self._keep_server(name, listener, entrance))
            self._listen_for_markers()
            # What exists now lives for good, and need not slow every collection down.
            gc.freeze()
            log.info("Listening on %s.", self._config().zmq.control)
            system.tell_systemd(READY=1)
            await self._stopping.wait()

            system.tell_systemd(STOPPING=1)
            self.dispatcher.close()
            await core.close()
            for task in self._running:
                task.cancel()
        for sink in core.hub.sinks:
            sink.close()
        sockets.control.part(
            self._awaiting_stop, {"ok": True, "problem": self._problems.get("recording")}
        )

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run `work` until the daemon stops. If it fails, the daemon does."""
        task = self._tasks.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _keep_time(self) -> None:
        while True:
            for _ in range(TICKS_PER_STATUS):
                await asyncio.sleep(TICK_S)
                await self._lulls.wait()
                self._core.link.tick(now())
                for chore in self._core.chores():
                    await self._lulls.wait()
                    chore()
            await self._lulls.wait()
            self._core.note()
            status = self._core.status()
            self.publish("status", {"ok": True} | status)
            # From the loop itself, so that the watchdog bites when the loop stands still.
            system.tell_systemd(WATCHDOG=1, STATUS=_status_line(status))

    async def _take_rate(self, rate_hz: float) -> None:
        """Goes on at another rate. Outlets and recordings state theirs, so they begin again."""
        core = self._core
        log.info("The tracker sends %g samples a second.", rate_hz)
        async with core.turn:
            with core.recording.new_file() as goes_on:
                for outlets in core.hub.sinks:
                    outlets.close()
                core.hub.sinks.clear()
                core.take_rate(rate_hz)
                self._open_outlets()
            if goes_on:
                await core.recording.start(core.recording.task, insist=True)

    def _open_outlets(self) -> None:
        if (config := self._config()).lsl.outlets:
            try:
                outlets = Outlets(config.setup(), config.lsl.name, self._core.live.greeting)
                self._core.hub.sinks.append(outlets)
            except lsl.Unavailable as error:
                self._problems.set("LSL", str(error))

    def _listen_for_markers(self) -> None:
        if self._listening:
            self._listening.cancel()
            self._listening = self._core.marker_status = None
        if name := self._config().lsl.markers:
            try:
                streams = MarkerStreams(name, self.dispatcher.marker, self._problems)
                self._listening = self._start(streams.run())
                self._core.marker_status = streams.status
            except GazedError as error:
                self._problems.set("LSL", str(error))

    async def _keep_server(self, name: str, listener: socket.socket, entrance: Entrance) -> None:
        while True:
            try:
                async with Child(name, SERVER_NICENESS[name], sockets=[listener]) as child:
                    self._problems.set(name, None)
                    await child.call(f"gazed.{name}.server:serve", self._config(), *entrance)
            except (GazedError, OSError) as error:
                self._problems.set(name, f"{error} It is being started again.")
            await asyncio.sleep(SERVER_RETRY_S)

    def _stop(self, reply: Reply) -> None:
        """The reply waits until the recording is complete."""
        self._awaiting_stop.append(reply)
        self._stopping.set()

    def _reload(self, reply: Reply = lambda _: None) -> None:
        if self._stopping.is_set():
            reply(_TOO_LATE)
            return
        system.tell_systemd(RELOADING=1, MONOTONIC_USEC=int(now() * 1e6))
        task = self._start(self._take_new_config(reply))
        task.add_done_callback(lambda _: reply(_TOO_LATE) if task.cancelled() else None)

    async def _take_new_config(self, reply: Reply) -> None:
        try:
            async with self._reloading:  # Or an older reading of the file could be applied last.
                wanted = await asyncio.to_thread(load_config, self._path)
        except Exception as error:
            self._problems.set("configuration", refusal := f"The old configuration stays. {error}")
            reply({"ok": False, "error": refusal})
        else:
            markers = self._config().lsl.markers
            self._core.reload(wanted)
            if self._config().lsl.markers != markers:
                self._listen_for_markers()
            log.info("Reloaded %s.", self._path)
            reply({"ok": True, "problem": self._problems.get("configuration")})
        system.tell_systemd(READY=1)


def _status_line(status: Body) -> str:
    source = status["source"]
    mapper = f"mapper {status['mapper']}" if status["mapper"] else "uncalibrated"
    recording = ", recording" if status["recording"] else ""
    summary = f"{source['device']} at {source['rate_hz']:.0f} Hz, {mapper}{recording}."
    return " ".join([summary, *status["problems"]])
