"""Hands the daemon's topics to browsers. However many there are, the daemon has one subscriber.

Socket buffers would hide seconds of backlog, so only a few messages are ever in flight to a
browser. The rest wait in its outbox, where a newer sample can replace an older one.
"""

import asyncio
import itertools
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import msgspec
import zmq.asyncio

from gazed.client.wire import local_clock, new_hello, parse_message
from gazed.errors import GazedError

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

    def __init__(self, socket: zmq.asyncio.Socket) -> None:
        self._socket = socket
        self._prefixes: dict[Outbox, tuple[str, ...]] = {}
        self._greetings: dict[str, asyncio.Event] = {}

    def subscribe(self, outbox: Outbox, prefixes: tuple[str, ...]) -> None:
        """Replace a browser's subscriptions. ZeroMQ counts them, and drops a topic at the last."""
        for prefix in prefixes:
            self._socket.subscribe(prefix)
        for prefix in self._prefixes.pop(outbox, ()):
            self._socket.unsubscribe(prefix)
        if prefixes:
            self._prefixes[outbox] = prefixes

    async def settle(self) -> None:
        """Wait until the daemon knows of every subscription so far."""
        hello = new_hello()
        self._greetings[hello] = echoed = asyncio.Event()
        self._socket.subscribe(f"{hello} ")
        try:
            await asyncio.wait_for(echoed.wait(), PATIENCE_S)
        except TimeoutError as error:
            raise GazedError("The daemon does not answer. See whether it is running.") from error
        finally:
            self._socket.unsubscribe(f"{hello} ")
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

    async def run(self) -> None:
        behind = False
        for count in itertools.count():
            topic, data = parse_message(await self._socket.recv())
            if topic.startswith("gaze."):
                behind = local_clock() - data["t"] > BEHIND_S
            if not topic.startswith("hello."):
                self.publish(topic, data)
            elif topic in self._greetings:
                self._greetings[topic].set()
            # `recv` does not yield while messages are queued, which would starve the browsers.
            # But when this process has fallen behind, they should get only the backlog's end.
            if not behind or count % BACKLOG_STRIDE == 0:
                await asyncio.sleep(0)
