"""Hands the daemon's topics to browsers. However many there are, the daemon has one subscriber."""

import asyncio
import itertools
from typing import Any

import msgspec
import zmq.asyncio

from gazed.client.wire import local_clock, new_hello, parse_message
from gazed.console.outbox import Outbox
from gazed.errors import GazedError

NEWEST_ONLY = ("gaze.", "eye.", "status")
PATIENCE_S = 30.0
BEHIND_S = 0.25
BACKLOG_STRIDE = 2000


class Hub:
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
