"""The daemon: builds the parts, joins them, and keeps them running until it is told to stop."""

import asyncio
import gc
import re
import signal
from collections.abc import Coroutine
from dataclasses import asdict
from pathlib import Path

from gazed import __version__, lsl
from gazed.config import Config, load_config
from gazed.daemon.collector import Collector
from gazed.daemon.dispatch import Dispatcher
from gazed.daemon.entry import Setting
from gazed.daemon.hub import Body, Hub
from gazed.daemon.link import Link
from gazed.daemon.mappers import Mappers
from gazed.daemon.markers import Markers
from gazed.daemon.notify import notify
from gazed.daemon.problems import Problems, log
from gazed.daemon.recording import Recording
from gazed.daemon.reload import merge
from gazed.daemon.session import Session
from gazed.daemon.sockets import Sockets
from gazed.daemon.worker import Worker
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.outputs.lsl import Outlets
from gazed.outputs.zeromq import Publisher
from gazed.pipeline import Pipeline
from gazed.processes import Child
from gazed.sources.drivers import DRIVERS

PROTOCOL = 1
TICK_S = 0.1
TICKS_PER_STATUS = 10
CONSOLE_NICENESS = 10
CONSOLE_RETRY_S = 1.0


async def serve(path: Path) -> None:
    """Run the configuration at `path` until SIGTERM or SIGINT."""
    config = load_config(path)
    lsl.configure(config.lsl.scope)
    with Sockets(config) as sockets:
        daemon = Daemon(path, config, sockets.publisher)
        await daemon.run(sockets.listen(daemon.dispatcher.request))


class Daemon:
    """Also the `Feed` that the driver sees."""

    def __init__(self, path: Path, config: Config, publisher: Publisher) -> None:
        self._path, self._config = path, config
        self._problems = problems = Problems()
        self._hub = hub = Hub(Pipeline(config.source, config.screen), publisher)
        self._link = Link(
            driver := DRIVERS.find(config.source.driver)(config.source), hub, problems
        )
        if driver.screen not in (None, config.screen):
            sentence = f"The file was recorded with {driver.screen}, so degrees will differ."
            problems.set("screen", f"{sentence} Give [screen] the same measures.")
        storage = config.storage.directory
        self._worker = Worker(Setting(config.screen, storage), config.calibration.mapper, problems)
        # Daemons that share a storage folder differ in their address.
        bookmark = storage / "active" / re.sub(r"\W+", "-", config.zmq.control)[-200:]
        mappers = Mappers(hub, self._worker, driver, problems, bookmark)
        collector = Collector(hub, self._link, self.config)
        self._session = Session(hub, collector, mappers, self._worker, problems, self.config)
        self._recording = Recording(hub, self._session, problems, self.config)
        self.dispatcher = Dispatcher(
            hub, self._session, self._recording, driver, self.config, self.status
        )
        self._tasks = asyncio.TaskGroup()
        self._running: set[asyncio.Task[None]] = set()
        self._markers: tuple[Markers, asyncio.Task[None]] | None = None

        self.samples, self.command = hub.samples, self.dispatcher.command
        self.wants, self.publish = publisher.wants, publisher.message

    def config(self) -> Config:
        return self._config

    def restore(self, announcement: Body, seq: int) -> None:
        self._hub.pipeline.next_seq = seq
        keys = (announcement[key] for key in ("mapper", "definition", "epoch", "why"))
        self._session.mappers.install(*keys)

    async def run(self, console_address: str) -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        self._open_outlets()
        async with self._tasks:
            self._start(self._link.run(self))
            self._start(self._keep_time())
            self._start(self._worker.run())
            self._start(self._keep_console(console_address))
            self._listen_for_markers()
            # What exists now lives for good, and need not slow every collection down.
            gc.freeze()
            log.info("Listening on %s.", self._config.zmq.control)
            notify(READY=1)
            await stop.wait()

            notify(STOPPING=1)
            loop.add_signal_handler(signal.SIGHUP, log.info, "It is too late to reload.")
            self.dispatcher.close()
            await self._session.close()
            self._hub.end_events()
            await self._recording.stop(patience_s=1.0)
            for task in self._running:
                task.cancel()
        for sink in self._hub.sinks:
            sink.close()

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run `work` until the daemon stops. If it fails, the daemon does."""
        task = self._tasks.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def status(self) -> Body:
        config, session, pipeline = self._config, self._session, self._hub.pipeline
        active, collection = pipeline.active, session.collector.open
        no_markers = {"connected": False, "stream": None, "problem": self._problems.get("LSL")}
        return {
            "protocol": PROTOCOL,
            "version": __version__,
            "t": now(),
            "publish": self._hub.publisher.address,
            "console": config.console and f"http://{config.console.address}",
            "screen": asdict(config.screen),
            "scene": config.scene is not None,
            "window_ms": config.calibration.window_ms,
            "layouts": config.source.layouts,
            "source": self._link.status(),
            "markers": self._markers[0].status() if self._markers else no_markers,
            "mapper": active and active.id,
            "doubtful": bool(active and active.epoch != pipeline.newest.epoch),
            "restorable": session.mappers.restorable,
            "frozen": session.search.frozen_by is not None,
            "search": session.search.status(),
            "participant": {"label": session.label, "task": session.task},
            "collecting": collection and collection.purpose,
            "recording": self._recording.path,
            "recording_problem": self._problems.get("recording"),
            "problems": self._problems.sentences(),
        }

    async def _keep_time(self) -> None:
        while True:
            for _ in range(TICKS_PER_STATUS):
                await asyncio.sleep(TICK_S)
                self._link.tick(t := now())
                self._hub.tick(t)
                self._session.collector.tick()
                self._recording.tick()
            status = self.status()
            self.publish("status", {"ok": True} | status)
            # From the loop itself, so that the watchdog bites when the loop stands still.
            notify(WATCHDOG=1, STATUS=_status_line(status))

    def _open_outlets(self) -> None:
        if self._config.lsl.outlets:
            try:
                self._hub.sinks.append(Outlets(self._config))
            except lsl.Unavailable as error:
                self._problems.set("LSL", str(error))

    def _listen_for_markers(self) -> None:
        if self._markers:
            self._markers[1].cancel()
            self._markers = None
        if name := self._config.lsl.markers:
            try:
                markers = Markers(name, self.dispatcher.marker, self._problems)
                self._markers = markers, self._start(markers.run())
            except GazedError as error:
                self._problems.set("LSL", str(error))

    async def _keep_console(self, control_address: str) -> None:
        while settings := self._config.console:
            try:
                async with Child("console", CONSOLE_NICENESS) as child:
                    self._problems.set("console", None)
                    await child.call("gazed.console.server:serve", settings, control_address)
            except (GazedError, OSError) as error:
                self._problems.set("console", f"{error} The console is being started again.")
            await asyncio.sleep(CONSOLE_RETRY_S)

    def _reload(self) -> None:
        notify(RELOADING=1, MONOTONIC_USEC=int(now() * 1e6))
        self._start(self._take_new_config())

    async def _take_new_config(self) -> None:
        try:
            wanted = await asyncio.to_thread(load_config, self._path)
        except Exception as error:
            self._problems.set("configuration", f"The old configuration stays. {error}")
        else:
            old = self._config
            config, left = merge(old, wanted, streams_open=bool(self._hub.sinks))
            self._config, self._worker.setting = (
                config,
                Setting(config.screen, old.storage.directory),
            )
            if (config.source, config.screen) != (old.source, old.screen):
                self._hub.end_events()
                self._hub.pipeline.configure(config.source, config.screen)
            if config.screen != old.screen:
                self._session.mappers.doubt("the screen has changed")
                self.publish("status", {"ok": True} | self.status())
            if config.lsl.markers != old.lsl.markers:
                self._listen_for_markers()
            self._hub.record("config", {"t": now(), "config": config.to_dict()})
            needs = f"Restart gazed to apply the change to {', '.join(left)}." if left else None
            self._problems.set("configuration", needs)
            log.info("Reloaded %s.", self._path)
        notify(READY=1)


def _status_line(status: Body) -> str:
    source = status["source"]
    parts = [
        f"{source['device']} at {source['rate_hz']:.0f} Hz",
        f"mapper {status['mapper']}" if status["mapper"] else "uncalibrated",
        *(["recording"] if status["recording"] else []),
    ]
    return " ".join([", ".join(parts) + ".", *status["problems"]])
