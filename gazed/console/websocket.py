"""One browser's connection: commands in, replies and topics out."""

import asyncio
import contextlib
import math
from typing import Any

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from msgspec import UNSET, Struct

from gazed.client.aio import AsyncClient
from gazed.console.commands import LayoutQuery, PathQuery, Relay, StimuliQuery, Subscribe
from gazed.console.topics import WINDOW, Outbox, Topics
from gazed.errors import GazedError
from gazed.protocol.commands import COMMANDS, MAX_MESSAGE_BYTES
from gazed.protocol.decoding import decode, own_keys, refuse_service_command
from gazed.protocol.parsing import parse

MAX_UNANSWERED = 256
_RECEIPT = b"receipt"
_PER_RECEIPT = WINDOW // 2
"""A ping for each message would take both ends as long as the message does."""


class _Envelope(Struct):
    """What is read of a command before it is checked, so that even a refusal carries its `ref`."""

    cmd: Any = None
    ref: Any = UNSET


def _envelope(message: bytes) -> _Envelope:
    try:
        return msgspec.json.decode(message, type=_Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Envelope()


def _keeping_missing(name: Any, keys: dict[str, Any]) -> dict[str, Any]:
    """The keys with NaN for each null of the experiment's own, which a client would leave out."""
    if not isinstance(name, str) or name not in COMMANDS:
        return keys
    own = own_keys({"cmd": name} | keys)
    return keys | {key: math.nan for key, value in own.items() if value is None}


class Browser:
    def __init__(self, daemon: AsyncClient, topics: Topics) -> None:
        self._daemon, self._topics = daemon, topics
        # The margin lets a command that is somewhat too long be told so, rather than cut off.
        self._socket = web.WebSocketResponse(
            autoping=False, compress=False, max_msg_size=4 * MAX_MESSAGE_BYTES
        )
        self._outbox = Outbox()
        self._client_acks = False
        self._unanswered = asyncio.Semaphore(MAX_UNANSWERED)
        self._began: float | None = None
        """The collection that was opened here and not finished, which must not outlive this."""

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        await self._socket.prepare(request)
        try:
            async with asyncio.TaskGroup() as tasks:
                sender = tasks.create_task(self._send_topics())
                with contextlib.suppress(ConnectionError):
                    await self._receive(tasks)
                sender.cancel()
        finally:
            self._topics.subscribe(self._outbox, ())
            if self._began is not None:
                with contextlib.suppress(GazedError):
                    await self._daemon.request("cancel", began=self._began)
        return self._socket

    async def _receive(self, tasks: asyncio.TaskGroup) -> None:
        """Start each command at once: one that waited behind an `anchor` would be stamped late."""
        last_in_line: asyncio.Task[None] | None = None
        async for frame in self._socket:
            if frame.type is WSMsgType.PING:
                await self._socket.pong(frame.data)
            elif frame.type is WSMsgType.PONG and frame.data == _RECEIPT:
                for _ in range(_PER_RECEIPT):
                    self._outbox.confirm()
            elif frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                message = frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data
                envelope = _envelope(message)
                if envelope.cmd == "ack":
                    self._outbox.confirm()
                    continue
                await self._unanswered.acquire()
                if envelope.ref is not UNSET:
                    tasks.create_task(self._answer(message, {"ref": envelope.ref}, None))
                else:
                    last_in_line = tasks.create_task(self._answer(message, {}, last_in_line))

    async def _answer(
        self, message: bytes, echo: dict[str, Any], after: asyncio.Task[None] | None
    ) -> None:
        try:
            reply = {"ok": True} | await self._carry_out(decode(message))
        except GazedError as error:
            reply = {"ok": False, "error": str(error)}
        if after:
            await after
        with contextlib.suppress(ConnectionError):
            await self._socket.send_str(msgspec.json.encode(reply | echo).decode())
        self._unanswered.release()

    async def _carry_out(self, keys: dict[str, Any]) -> dict[str, Any]:
        name: Any = keys.get("cmd")
        own = {key: value for key, value in keys.items() if key not in ("cmd", "ref")}
        match name:
            case "clock":
                return {"t": self._daemon.now()}
            case "subscribe":
                wish = parse(own, Subscribe, "`subscribe`")
                self._client_acks = wish.ack
                self._topics.subscribe(self._outbox, wish.topics)
                await self._topics.settle()
                return {}
            case "relay":
                relay = parse(own, Relay, "`relay`")
                self._topics.publish(relay.topic, relay.data)
                return {}
            case "stimuli":
                return StimuliQuery().reply()
            case "layout":
                family = (await self._daemon.request("status"))["layouts"]
                return parse(own, LayoutQuery, "`layout`").reply(family)
            case "path":
                return parse(own, PathQuery, "`path`").reply()
        refuse_service_command(name)
        reply = await self._daemon.request(name, **_keeping_missing(name, own))
        self._began = None if name == "finish" else reply.get("began", self._began)
        return reply

    async def _send_topics(self) -> None:
        with contextlib.suppress(ConnectionError):
            unconfirmed = 0
            while (message := await self._outbox.get()) is not None:
                await self._socket.send_str(message)
                if not self._client_acks:
                    unconfirmed += 1
                if unconfirmed == _PER_RECEIPT:
                    unconfirmed = 0
                    # Every WebSocket client answers a ping, once it has read up to it.
                    await self._socket.ping(_RECEIPT)
            await self._socket.close(
                code=WSCloseCode.TRY_AGAIN_LATER, message=b"Too many messages were left unread."
            )
