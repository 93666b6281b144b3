"""Child processes for everything that must not share the loop's GIL.

A `Child` runs functions that are named as "module:function", so that the daemon never imports
what they need. Arguments and results cross a private socket. A child ends when its parent does,
even after `kill -9`.
"""

import asyncio
import contextlib
import multiprocessing
import os
import pickle
import pkgutil
import select
import socket
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext
from typing import Any, Literal, Self, TypeAlias

from gazed.errors import GazedError
from gazed.runtime import system

_HEADER_BYTES = 4
"""The length that a `Connection` puts before each pickle. It has no form for asyncio."""


_FromChild: TypeAlias = tuple[Literal["yield", "return", "error"], Any]
"""One message from a child. A class of our own would take longer to pickle than a sample."""


class ChildDied(GazedError):
    """The process ended in the middle of its work."""


class _Line(asyncio.Protocol):
    """The parent's end of the socket."""

    def __init__(self) -> None:
        self.waiting: asyncio.Queue[_FromChild | Exception | None] = asyncio.Queue()
        """None follows the last message."""
        self.take: Callable[[Any], object] | None = None
        """If set, it is called at once with whatever is yielded, which then does not wait."""
        self._bytes = bytearray()

    def data_received(self, data: bytes) -> None:
        self._bytes += data
        while self._bytes:
            end = _HEADER_BYTES + int.from_bytes(self._bytes[:_HEADER_BYTES])
            if len(self._bytes) < end:
                return
            body = self._bytes[_HEADER_BYTES:end]
            del self._bytes[:end]
            try:
                kind, value = pickle.loads(body)
                if kind == "yield" and self.take:
                    self.take(value)
                else:
                    self.waiting.put_nowait((kind, value))
            except Exception as error:  # It is for whoever awaits the job.
                self.waiting.put_nowait(error)

    def connection_lost(self, error: Exception | None) -> None:
        self.waiting.put_nowait(None)


class Child:
    """A process that does one job at a time. Use it with `async with`."""

    def __init__(
        self,
        name: str,
        niceness: int = 0,
        computes: bool = False,
        sockets: Sequence[socket.socket] = (),
    ) -> None:
        """`computes` is for jobs that keep a core busy, and must make way for others.

        `sockets` can be handed over only at the start. They come before each job's arguments.
        """
        self._sockets = sockets
        self._name = name
        self._niceness = niceness
        self._computes = computes

    async def __aenter__(self) -> Self:
        ours, theirs = system.socket_pair()
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        self._writer, self._line = await loop.create_connection(_Line, sock=ours)
        try:
            await loop.run_in_executor(thread, self._spawn, theirs)
            self._ended = loop.run_in_executor(thread, self._process.join)
        except BaseException:
            self._writer.close()
            raise
        finally:
            thread.shutdown(wait=False)
        # On Windows, a child that dies before it has fetched its socket leaves that open.
        self._ended.add_done_callback(lambda _: self._writer.abort())
        return self

    def _spawn(self, line: socket.socket) -> None:
        self._process = _spawning().Process(
            target=_serve,
            args=(self._name, line, self._niceness, self._computes, *self._sockets),
            daemon=True,
        )
        with line:
            self._process.start()

    async def __aexit__(self, *_: object) -> None:
        self.kill()
        await self.ended()

    def kill(self) -> None:
        self._process.kill()

    async def ended(self) -> None:
        await asyncio.shield(self._ended)

    async def call(self, function: str, *arguments: object) -> Any:
        """The function's result. A `GazedError` in the child is raised here."""
        self.tell((function, arguments))
        _, result = await self._receive()
        return result

    async def iterate(self, function: str, *arguments: object) -> AsyncIterator[Any]:
        """What a generator function yields, as it does."""
        self.tell((function, arguments))
        while True:
            kind, value = await self._receive()
            if kind != "yield":
                return
            yield value

    async def feed(self, take: Callable[[Any], object], function: str, *arguments: object) -> None:
        """`iterate` for the fast path: from a readable byte to `take` is one plain call."""
        self._line.take = take
        try:
            await self.call(function, *arguments)
        finally:
            self._line.take = None

    def tell(self, value: object) -> None:
        """Make a running generator's next `yield` evaluate to `value` instead of None."""
        body = _pickled(value)
        if not self._writer.is_closing():
            self._writer.write(len(body).to_bytes(_HEADER_BYTES) + body)

    async def _receive(self) -> _FromChild:
        answer = await self._line.waiting.get()
        if answer is None:
            self._line.waiting.put_nowait(None)  # for any later job
            raise ChildDied(f"The {self._name} process ended unexpectedly.")
        if isinstance(answer, Exception):
            raise answer
        kind, value = answer
        if kind == "error":
            raise GazedError(value)
        return answer


def pool(name: str, size: int) -> ProcessPoolExecutor:
    """Children for a caller that has no loop, and many jobs of one kind."""
    return ProcessPoolExecutor(size, _spawning(), _become_child, (name,))


def _pickled(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _spawning() -> SpawnContext:
    # Or the new interpreter would import from the working directory, where others may write.
    os.environ["PYTHONSAFEPATH"] = "1"
    return multiprocessing.get_context("spawn")


def _become_child(name: str) -> None:
    system.ignore_terminal()  # The parent decides when its children end.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    system.name_process(f"gazed {name}")


def _serve(
    name: str, line: socket.socket, niceness: int, computes: bool, *sockets: socket.socket
) -> None:
    _become_child(name)
    if niceness:
        system.lower_priority(niceness)
    idle = niceness == system.IDLE
    with Connection(line.detach()) as parent, contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = parent.recv()
            try:
                with system.making_way(idle) if computes else contextlib.nullcontext():
                    reply = "return", _do(parent, function, (*sockets, *arguments))
            except (EOFError, ConnectionError):
                raise
            except GazedError as error:
                reply = "error", str(error)
            except Exception as error:
                traceback.print_exc()
                reply = "error", f"The {name} process failed: {error!r}. The log has details."
            parent.send_bytes(_pickled(reply))


def _do(parent: Connection, function: str, arguments: tuple[object, ...]) -> object:
    result = pkgutil.resolve_name(function)(*arguments)
    if not isinstance(result, Generator):
        return result
    with contextlib.suppress(StopIteration):
        item = next(result)
        while True:
            parent.send_bytes(_pickled(("yield", item)))
            is_told, _, _ = select.select([parent], [], [], 0)  # `parent.poll` takes far longer.
            item = result.send(parent.recv() if is_told else None)
    return None


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
