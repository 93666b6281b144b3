"""Hands the daemon's topics to browsers. However many there are, the daemon has one subscriber.

Socket buffers would hide seconds of backlog, so only a few messages are ever in flight to a
browser. The rest wait in its outbox, where a newer sample can replace an older one.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import msgspec
import zmq

from gazed.client.wire import local_clock, new_hello, parse_message
from gazed.errors import GazedError
from gazed.runtime.zeromq import Reader

NEWEST_ONLY = ("gaze.", "eye.", "status")
PATIENCE_S = 30.0
BEHIND_S = 0.25
BACKLOG_STRIDE = 2000
WINDOW = 8
"""Messages that may be sent before the first of them is confirmed."""
MAX_WAITING = 4096


class Outbox:
    """The messages that wait for one browser."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[Hashable, str] = OrderedDict()
        self._credit = WINDOW
        self._overflowed = False
        self._changed = asyncio.Event()

    def put(self, message: str, stream: Hashable | None = None) -> None:
        """Queue a message, in place of any that is still waiting from the same `stream`."""
        self._waiting.pop(stream, None)
        if len(self._waiting) < MAX_WAITING:
            self._waiting[object() if stream is None else stream] = message
        else:
            self._overflowed = True
        self._changed.set()

    def confirm(self) -> None:
        self._credit = min(self._credit + 1, WINDOW)
        self._changed.set()

    async def get(self) -> str | None:
        """The next message that may be sent, or None once any has had to be dropped."""
        while not self._overflowed:
            if self._credit and self._waiting:
                self._credit -= 1
                return self._waiting.popitem(last=False)[1]
            self._changed.clear()
            await self._changed.wait()
        return None


class Topics:
    """The subscriptions of all browsers, on one socket."""

    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self._socket = socket
        self._prefixes: dict[Outbox, tuple[str, ...]] = {}
        self._greetings: dict[str, asyncio.Event] = {}
        self._reader = Reader(socket, self._receive, per_turn=1)

    def close(self) -> None:
        self._reader.close()

    def subscribe(self, outbox: Outbox, prefixes: tuple[str, ...]) -> None:
        """Replace a browser's subscriptions. ZeroMQ counts them, and drops a topic at the last."""
        for prefix in prefixes:
            self._socket.subscribe(prefix)
        for prefix in self._prefixes.pop(outbox, ()):
            self._socket.unsubscribe(prefix)
        if prefixes:
            self._prefixes[outbox] = prefixes
        self._reader.read_soon()

    async def settle(self) -> None:
        """Wait until the daemon knows of every subscription so far."""
        hello = new_hello()
        self._greetings[hello] = echoed = asyncio.Event()
        self._socket.subscribe(f"{hello} ")
        self._reader.read_soon()
        try:
            await asyncio.wait_for(echoed.wait(), PATIENCE_S)
        except TimeoutError as error:
            raise GazedError("The daemon does not answer. See whether it is running.") from error
        finally:
            self._socket.unsubscribe(f"{hello} ")
            self._reader.read_soon()
            del self._greetings[hello]

    def publish(self, topic: str, data: dict[str, Any]) -> None:
        # msgspec writes NaN as null and bytes as base64, so that the text is always valid JSON.
        message = msgspec.json.encode({"topic": topic, "data": data}).decode()
        stream = topic if topic.startswith(NEWEST_ONLY) else None
        if topic == "eye.preview":
            stream = f"{topic} {data['eye']}"
        for outbox, prefixes in self._prefixes.items():
            if topic.startswith(prefixes):
                outbox.put(message, stream)

    def _receive(self) -> None:
        topic, data = parse_message(self._socket.recv())
        if not topic.startswith("hello."):
            self.publish(topic, data)
        elif topic in self._greetings:
            self._greetings[topic].set()
        if topic.startswith("gaze."):
            # Each message goes out before the next could replace it. But when this process has
            # fallen behind, browsers should get only the backlog's end.
            is_behind = local_clock() - data["t"] > BEHIND_S
            self._reader.per_turn = BACKLOG_STRIDE if is_behind else 1
