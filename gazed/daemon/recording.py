"""Starts and stops the daemon's own recording."""

import asyncio
from collections.abc import Callable

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.problems import Problems, log
from gazed.daemon.session import Session
from gazed.outputs.recorder import Recorder


class Recording:
    def __init__(
        self, hub: Hub, session: Session, problems: Problems, config: Callable[[], Config]
    ) -> None:
        self._hub, self._session, self._problems, self._config = hub, session, problems, config
        self._recorder: Recorder | None = None

    @property
    def path(self) -> str | None:
        return str(self._recorder.path) if self._recorder else None

    async def start(self) -> str | None:
        if self._recorder is None:
            config, session = self._config(), self._session
            recorder = await asyncio.to_thread(Recorder, config, session.label, session.task)
            # A replay starts with fresh filters, and can equal the live gaze only if this does too.
            self._hub.end_events()
            self._hub.pipeline.configure(config.source, config.screen)
            recorder.message("calibration.mapper", session.mappers.announcement())
            if active := session.mappers.active:
                result = {"t": active.facts.t or 0.0, "mapper": active.facts.id}
                recorder.message("calibration.result", active.report | result)
            if session.validation:
                recorder.message("calibration.validation", session.validation)
            self._hub.taps.append(recorder)
            self._recorder = recorder
            log.info("Recording to %s.", recorder.path)
        return self.path

    async def stop(self, patience_s: float = 10.0) -> str | None:
        """Finish the file, and return its path."""
        path, recorder, self._recorder = self.path, self._recorder, None
        if recorder:
            self._hub.taps.remove(recorder)
            recorder.close()
            await asyncio.to_thread(recorder.wait, patience_s)
            self._problems.set("recording", recorder.problem)
            log.info("Finished the recording %s.", path)
        return path

    def tick(self) -> None:
        if self._recorder:
            self._problems.set("recording", self._recorder.problem)
