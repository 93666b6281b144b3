"""The daemon's core and dispatcher in virtual time: no sockets, processes or waiting.

Whoever holds a `VirtualCore` sets its clock, and hands it samples and commands.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, cast

from gazed.config import Config
from gazed.daemon.core import Core
from gazed.daemon.dispatch import Dispatcher
from gazed.daemon.jobs import Answer, Job
from gazed.daemon.work import carry_out
from gazed.daemon.worker import Worker
from gazed.outputs.streams import Sink
from gazed.outputs.zeromq import Publisher
from gazed.protocol.results import Body
from gazed.samples import Gaze, Sample


class Audience:
    """Takes the publisher's place, and keeps nothing. A subclass keeps what it needs."""

    address = "virtual"

    def gaze(self, topic: str, start: bytes, messages: Sequence[Gaze]) -> None: ...

    def message(self, topic: str, body: Body) -> None: ...

    def raw(self, samples: Sequence[Sample]) -> None: ...

    def poll(self) -> None: ...

    def wants(self, topic: str) -> bool:
        return False


class InlineWorker(Worker):
    async def do(self, job: Job[Answer]) -> Answer:
        return cast(Answer, carry_out(job, self.setup()))


class _InlineThreads(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keys: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **keys))
        except Exception as error:
            future.set_exception(error)
        return future


class _Loop(asyncio.SelectorEventLoop):
    """Knows whether anything is ready to run, since tasks and futures all go by these two calls."""

    busy = False

    def call_soon(self, *arguments: Any, **keys: Any) -> asyncio.Handle:  # type: ignore[override]
        self.busy = True
        return super().call_soon(*arguments, **keys)

    def call_soon_threadsafe(self, *arguments: Any, **keys: Any) -> asyncio.Handle:  # type: ignore[override]
        self.busy = True
        return super().call_soon_threadsafe(*arguments, **keys)


class VirtualCore:
    def __init__(
        self,
        config: Config,
        audience: Audience,
        t: float,
        worker: Callable[..., Worker] = InlineWorker,
    ) -> None:
        self.config, self.published, self._worker = config, audience, worker
        self.t = t
        """What the clock reads."""
        self.loop, self._threads = _Loop(), _InlineThreads()
        self.loop.set_default_executor(self._threads)
        self.start()

    def start(self) -> None:
        self.core = Core(self.config, cast(Publisher, self.published), lambda: self.t, self._worker)
        self.dispatcher = Dispatcher(self.core)
        self.loop.run_until_complete(self.core.resume())

    def stop(self) -> None:
        self.run(self.dispatcher.close)
        self.loop.run_until_complete(self.core.close())

    def run(self, function: Callable[..., object] = lambda: None, *arguments: object) -> None:
        """Call it on the loop, and then run all that needs no time to pass."""
        outcomes: list[Future[Any]] = []
        self.loop.call_soon(lambda: outcomes.append(self._threads.submit(function, *arguments)))
        while self.loop.busy:
            self.loop.busy = False
            self.loop.stop()  # Before `run_forever`, this makes it run what is ready, once.
            self.loop.run_forever()
        outcomes[0].result()

    def listen(self, sink: Sink) -> None:
        """Give it all that happens from now on, whoever sits there, as LabRecorder gets it."""
        for message in self.core.live.greeting():
            sink.message(*message)
        self.core.hub.sinks.append(sink)
