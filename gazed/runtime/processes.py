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
import socket
import threading
import traceback
from collections.abc import AsyncIterator, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext
from typing import Any, Literal, NamedTuple, Self

from gazed.errors import GazedError
from gazed.runtime import system

_HEADER_BYTES = 4
"""The length that a `Connection` puts before each pickle. It has no form for asyncio."""


class _FromChild(NamedTuple):
    """One message from a child."""

    kind: Literal["yield", "return", "error"]
    value: Any


class ChildDied(GazedError):
    """The process ended in the middle of its work."""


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
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        try:
            await loop.run_in_executor(thread, self._spawn, theirs)
            self._ended = loop.run_in_executor(thread, self._process.join)
        except BaseException:
            self._writer.close()
            raise
        finally:
            thread.shutdown(wait=False)
        # On Windows, a child that dies before it has fetched its socket leaves that open.
        self._ended.add_done_callback(lambda _: self._writer.transport.abort())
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
        return (await self._receive()).value

    async def iterate(self, function: str, *arguments: object) -> AsyncIterator[Any]:
        """What a generator function yields, as it does."""
        self.tell((function, arguments))
        while (answer := await self._receive()).kind == "yield":
            yield answer.value

    def tell(self, value: object) -> None:
        """Make a running generator's next `yield` evaluate to `value` instead of None."""
        body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._writer.write(len(body).to_bytes(_HEADER_BYTES) + body)

    async def _receive(self) -> _FromChild:
        try:
            size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
            answer: _FromChild = pickle.loads(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError) as error:
            raise ChildDied(f"The {self._name} process ended unexpectedly.") from error
        if answer.kind == "error":
            raise GazedError(answer.value)
        return answer


def pool(name: str, size: int) -> ProcessPoolExecutor:
    """Children for a caller that has no loop, and many jobs of one kind."""
    return ProcessPoolExecutor(size, _spawning(), _become_child, (name,))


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
                    reply = _FromChild("return", _do(parent, function, (*sockets, *arguments)))
            except (EOFError, ConnectionError):
                raise
            except GazedError as error:
                reply = _FromChild("error", str(error))
            except Exception as error:
                traceback.print_exc()
                reply = _FromChild(
                    "error", f"The {name} process failed: {error!r}. The log has details."
                )
            parent.send(reply)


def _do(parent: Connection, function: str, arguments: tuple[object, ...]) -> object:
    result = pkgutil.resolve_name(function)(*arguments)
    if not isinstance(result, Generator):
        return result
    with contextlib.suppress(StopIteration):
        item = next(result)
        while True:
            parent.send(_FromChild("yield", item))
            item = result.send(parent.recv() if parent.poll() else None)
    return None


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
