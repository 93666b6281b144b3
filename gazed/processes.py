"""Child processes for everything that must not share the loop's GIL.

A `Child` runs functions that are named as "module:function", so that the daemon never imports
what they need. Arguments and results cross a private socket. A child ends when its parent does,
even after `kill -9`.
"""

import asyncio
import contextlib
import os
import pickle
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any, Self

from gazed.errors import GazedError

IDLE = 19
"""A niceness that also asks for the idle scheduling class, which any other work pre-empts."""

_HEADER_BYTES = 4
_STINT_S = 0.0002


class ChildDied(GazedError):
    """The process ended in the middle of its work."""


def _pack(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(_HEADER_BYTES) + body


class Child:
    """A process that does one job at a time. Use it with `async with`."""

    def __init__(self, name: str, niceness: int = 0, computes: bool = False) -> None:
        """`computes` is for jobs that keep a core busy, and must make way for others."""
        self._name, self._niceness, self._computes = name, niceness, computes

    async def __aenter__(self) -> Self:
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        # Nothing is ever sent on the lifeline: each side sees it close when the other ends.
        near, far = socket.socketpair()
        self._lifeline, self._lifeline_writer = await asyncio.open_connection(sock=near)
        try:
            # In a thread, since the loop's own way forks this process and holds up the samples.
            self._process = await asyncio.to_thread(self._spawn, theirs, far)
        except BaseException:
            self._hang_up()
            raise
        return self

    def _spawn(self, line: socket.socket, lifeline: socket.socket) -> subprocess.Popen[bytes]:
        # -P keeps the working directory, which others may write to, off the import path.
        command = [sys.executable, "-P", "-m", __name__, self._name]
        with line, lifeline:
            return subprocess.Popen(
                [*command, str(line.fileno()), str(self._niceness), str(int(self._computes))],
                stdin=lifeline.fileno(),
                pass_fds=[line.fileno()],
                env={key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"},
            )

    async def __aexit__(self, *_: object) -> None:
        self.kill()
        self._hang_up()
        await asyncio.to_thread(self._process.wait)

    def _hang_up(self) -> None:
        self._writer.close()
        self._lifeline_writer.close()

    def kill(self) -> None:
        self._process.kill()

    async def ended(self) -> None:
        await self._lifeline.read()

    async def call(self, function: str, *arguments: object) -> Any:
        """The function's result. A `GazedError` in the child is raised here."""
        self._writer.write(_pack((function, arguments)))
        return (await self._receive())[1]

    async def iterate(self, function: str, *arguments: object) -> AsyncIterator[Any]:
        """What a generator function yields, as it does."""
        self._writer.write(_pack((function, arguments)))
        while (message := await self._receive())[0] == "yield":
            yield message[1]

    def tell(self, value: object) -> None:
        """Make a running generator's next `yield` evaluate to `value` instead of None."""
        self._writer.write(_pack(value))

    async def _receive(self) -> tuple[str, Any]:
        try:
            size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
            kind, value = pickle.loads(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError) as error:
            raise ChildDied(f"The {self._name} process ended unexpectedly.") from error
        if kind == "error":
            raise GazedError(value)
        return kind, value


def _read(line: socket.socket) -> Any:
    size = int.from_bytes(line.recv(_HEADER_BYTES, socket.MSG_WAITALL))
    body = bytearray()
    while len(body) < size and (part := line.recv(size - len(body))):
        body += part
    return pickle.loads(body)


def _told(line: socket.socket) -> Any:
    try:
        line.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return None
    return _read(line)


def _do(line: socket.socket, function: str, arguments: tuple[object, ...]) -> object:
    result = pkgutil.resolve_name(function)(*arguments)
    if not isinstance(result, Generator):
        return result
    with contextlib.suppress(StopIteration):
        item = next(result)
        while True:
            line.sendall(_pack(("yield", item)))
            item = result.send(_told(line))
    return None


@contextlib.contextmanager
def _making_way() -> Iterator[None]:
    """Leave the core for a moment, several times a millisecond.

    Priority counts only within one scheduling group. A subscriber in another session or service
    that wakes on this core would otherwise wait out a whole time slice of some milliseconds.
    """

    working = True

    def pause(*_: object) -> None:
        if working:
            time.sleep(1e-6)
            signal.setitimer(signal.ITIMER_REAL, _STINT_S)

    signal.signal(signal.SIGALRM, pause)
    pause()
    try:
        yield
    finally:
        working = False


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve(name: str, descriptor: int, niceness: int, computes: bool) -> None:
    # Ctrl-C reaches the whole process group; the parent decides when its children end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if niceness and sys.platform == "linux":
        policy = os.SCHED_IDLE if niceness == IDLE else os.SCHED_BATCH
        os.sched_setscheduler(0, policy, os.sched_param(0))
    os.nice(niceness)
    line = socket.socket(fileno=descriptor)
    line.setblocking(True)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            job = _read(line)
            try:
                with _making_way() if computes else contextlib.nullcontext():
                    reply = ("return", _do(line, *job))
            except (EOFError, BrokenPipeError):
                raise
            except GazedError as error:
                reply = ("error", str(error))
            except Exception as error:
                traceback.print_exc()
                reply = ("error", f"The {name} process failed: {error!r}. The log has details.")
            line.sendall(_pack(reply))


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "1")
