"""Starts and stops the daemon's own recording, with no gap between the command and the file."""

import asyncio
from collections.abc import Awaitable, Callable
from operator import methodcaller

from gazed.config import Config
from gazed.daemon.hub import Body, Hub
from gazed.daemon.problems import Problems, log
from gazed.daemon.session import Session
from gazed.outputs.recorder import Recorder
from gazed.outputs.sink import Sink
from gazed.samples import Gaze, Sample


class _Backlog:
    """A `Sink` that keeps what comes while the file is being made."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, Callable[[Sink], None]]] = []
        """Each with its topic, if it is a message."""

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        self.calls.append(("", methodcaller("data", raw, fast, smooth)))

    def message(self, topic: str, body: Body) -> None:
        self.calls.append((topic, methodcaller("message", topic, body)))

    def tick(self, now: float) -> None: ...

    def close(self) -> None: ...


class Recording:
    def __init__(
        self, hub: Hub, session: Session, problems: Problems, config: Callable[[], Config]
    ) -> None:
        self._hub, self._session, self._problems, self._config = hub, session, problems, config
        self._recorder: Recorder | None = None
        self._backlog: _Backlog | None = None
        self._expected = 0

    @property
    def path(self) -> str | None:
        return str(self._recorder.path) if self._recorder else None

    def expect(self) -> None:
        """A call of `start` will follow, whose file is to begin now."""
        self._expected += 1
        self._keep_backlog()

    def forget_calibration(self) -> None:
        """The file that is expected will be a new person's."""
        if backlog := self._backlog:
            backlog.calls = [c for c in backlog.calls if not c[0].startswith("calibration.")]

    async def start(self, afresh: bool = False) -> str | None:
        """Record, if need be in a new file; `afresh` ends one that is running."""
        ending = self.stop() if afresh else None
        try:
            if backlog := self._backlog:
                names = self._session.label, self._session.task
                recorder = await asyncio.to_thread(Recorder, self._config(), *names)
                for _, call in backlog.calls:
                    call(recorder)
                self._recorder = recorder
                self._hub.sinks.append(recorder)
                log.info("Recording to %s.", recorder.path)
        finally:
            self._expected -= 1
            if self._backlog:
                self._hub.sinks.remove(self._backlog)
                self._backlog = None
            self._keep_backlog()
            if ending:
                await ending
        return self.path

    def stop(self, patience_s: float = 10.0) -> Awaitable[str | None]:
        """End the file now. The result is its path, once it is on the disk."""
        recorder, self._recorder = self._recorder, None
        if recorder:
            self._hub.sinks.remove(recorder)
            recorder.close()
            self._keep_backlog()
        return self._written(recorder, patience_s)

    def tick(self) -> None:
        if self._recorder:
            self._problems.set("recording", self._recorder.problem)

    async def _written(self, recorder: Recorder | None, patience_s: float) -> str | None:
        if recorder is None:
            return None
        await asyncio.to_thread(recorder.wait, patience_s)
        self._problems.set("recording", recorder.problem)
        log.info("Finished the recording %s.", recorder.path)
        return str(recorder.path)

    def _keep_backlog(self) -> None:
        if not self._expected or self._recorder or self._backlog:
            return
        config, session, backlog = self._config(), self._session, _Backlog()
        # A replay starts with fresh filters, and can equal the live gaze only if this does too.
        self._hub.end_events()
        self._hub.pipeline.configure(config.source, config.screen)
        backlog.message("calibration.mapper", session.mappers.announcement())
        if active := session.mappers.active:
            result = {"t": active.facts.t or 0.0, "mapper": active.facts.id}
            backlog.message("calibration.result", active.report | result)
        if session.validation:
            backlog.message("calibration.validation", session.validation)
        self._backlog = backlog
        self._hub.sinks.append(backlog)
