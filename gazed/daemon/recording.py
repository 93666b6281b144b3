"""Starts and stops the daemon's own recording, with no gap between the command and the file."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.daemon.problems import Problems, log
from gazed.errors import GazedError
from gazed.outputs.recorder import Recorder
from gazed.protocol.results import Body
from gazed.session.activity import RecordedFile

PATIENCE_S = 10.0
LISTED_RECORDINGS = 20


class LiveRecording:
    def __init__(
        self, hub: Hub, live: LiveSession, problems: Problems, config: Callable[[], Config]
    ) -> None:
        self._hub, self._live, self._problems, self._config = hub, live, problems, config
        self._recorder: Recorder | None = None
        self._expected = 0
        self._ended: list[Recorder] = []
        """Those that are still being written, or that have lost data."""
        self.broke_off: str | None = None
        """Why a recording that nobody stopped is not going on. It stands until a `record`."""
        self.path: str | None = None
        self.task: str | None = None
        """The task that the file is named for, or that it has come to hold."""
        self.finished: deque[RecordedFile] = deque(maxlen=LISTED_RECORDINGS)

    @property
    def wanted(self) -> bool:
        return bool(self._recorder or self._expected)

    @property
    def recorder(self) -> Recorder | None:
        """That of the file which is being written."""
        return self._recorder if self.path else None

    def own_files(self) -> list[RecordedFile]:
        """Return the finished recordings of the person who sits there."""
        person = self._live.session.person
        return [file for file in self.finished if file.person == person.key]

    def files_after_crash(self) -> tuple[RecordedFile, ...]:
        """Return what `own_files` would be, if the daemon crashed now."""
        cut_short = [self._as_file(crashed=True)] if self.path else []
        return (*self.own_files(), *cut_short)

    def _as_file(self, crashed: bool) -> RecordedFile:
        assert self.path and self._recorder
        person = self._live.session.person
        return RecordedFile(self.path, person.key, self._recorder.has_samples, crashed)

    def expect(self) -> None:
        """A call of `start` will follow, whose file is to begin now."""
        self._expected += 1
        self._begin()

    async def start(self, task: str | None, insist: bool = False) -> Body:
        """With `insist` an earlier recording goes on, so a failure is a problem and no refusal."""
        try:
            if (recorder := self._recorder) and not self.path:
                config, label = self._config(), self._live.session.person.label
                folder = config.storage.directory / "recordings"
                await asyncio.to_thread(
                    recorder.open, folder, label, task, config.to_dict(), insist
                )
                self.path = str(recorder.path)
                self.task = task
                self.broke_off = None
                log.info("Recording to %s.", self.path)
                self._tell(on=True)
        except GazedError as error:
            self._end()
            if not insist:
                raise
            self.broke_off = f"Recording has stopped. {error} Then record again."
        finally:
            self._expected -= 1
            self._begin()
        return self._reply(self.path)

    @contextmanager
    def new_file(self) -> Iterator[bool]:
        """What happens within is in neither file. If it gives True, a `start` must follow."""
        running = self.path is not None
        if running:
            self._expected += 1
        self._end()
        yield running
        self._begin()

    async def stop(self) -> Body:
        """End the file now, and answer once it is on the disk, unless the disk fails."""
        path, recorder = self.path, self._recorder
        self.broke_off = None
        if path and recorder:
            self._end()
            self._begin()
            await asyncio.to_thread(recorder.wait, PATIENCE_S)
            log.info("Finished the recording %s.", path)
        return self._reply(path)

    async def close(self) -> None:
        self._expected = 0
        self._end()
        await asyncio.gather(*(asyncio.to_thread(each.wait, 1.0, True) for each in self._ended))
        self.tick()

    def tick(self) -> None:
        self._ended = [each for each in self._ended if not each.wait(0) or each.problem]
        problems = [each.problem for each in (*self._ended, self._recorder) if each]
        self._problems.set("recording", " ".join(filter(None, [*problems, self.broke_off])) or None)

    def _reply(self, path: str | None) -> Body:
        self.tick()
        problem = self._problems.get("recording")
        return {"recording": path} | ({"warning": problem} if problem else {})

    def _begin(self) -> None:
        if not self._expected or self._recorder:
            return
        config, pipeline = self._config(), self._hub.pipeline
        if not pipeline.blinking:
            # A replay starts afresh, and can equal the live gaze only if this does too.
            self._hub.end_events()
        pipeline.configure(config.source, config.screen)
        self._recorder = Recorder(config.setup(), config.lsl.name)
        for message in self._live.greeting(fresh=True):
            self._recorder.message(*message)
        for pose in pipeline.stage.state() if pipeline.stage else ():
            self._recorder.pose(pose)
        self._hub.sinks.append(self._recorder)

    def _tell(self, on: bool) -> None:
        self._hub.activity.note("recording", {"t": self._hub.now(), "on": on, "path": self.path})

    def _end(self) -> None:
        if self.path:
            self.finished.append(self._as_file(crashed=False))
            self._tell(on=False)
        recorder = self._recorder
        self._recorder = self.path = None
        if recorder:
            self._hub.sinks.remove(recorder)
            recorder.close()
            self._ended.append(recorder)
