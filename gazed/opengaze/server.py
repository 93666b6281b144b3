"""The Open Gaze process: one subscriber to the daemon, and a TCP connection for each client."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from socket import socket

from gazed.client.aio import AsyncClient, AsyncSubscription
from gazed.client.wire import NoAnswer
from gazed.config import Config
from gazed.opengaze.dialogue import Dialogue
from gazed.opengaze.records import GazeRecord, Records
from gazed.protocol.commands import MAX_COMMAND_BYTES
from gazed.protocol.open_gaze import Fields, decode, encode, is_unfinished_marker
from gazed.runtime import system

GAZE = "gaze.fast "
PATIENCE_S = 30.0
STALL_S = 1.0
MAX_UNREAD_BYTES = 1 << 20
LINES_PER_S, BURST_S = 500, 2.0
"""A client is read no faster, so that it cannot use up the daemon's limit on requests."""
NUDGE_S = REST_S = 0.004


class Peer:
    def __init__(
        self,
        daemon: AsyncClient,
        eyes: Sequence[str],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._daemon, self._reader, self._writer = daemon, reader, writer
        self._dialogue = Dialogue(daemon, eyes, self._send)
        # Above what records can fill, so that a slow reader's markers are still taken on time.
        writer.transport.set_write_buffer_limits(2 * MAX_UNREAD_BYTES)

    async def serve(self) -> None:
        nudging = asyncio.create_task(self._nudge())
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                await self._answer_requests()
        finally:
            nudging.cancel()
            self._writer.transport.abort()
            await self._dialogue.close()

    def record(self, record: GazeRecord) -> None:
        if self._has_room and (fields := self._dialogue.fields(record)) is not None:
            self._send("REC", fields)

    @property
    def _has_room(self) -> bool:
        return self._writer.transport.get_write_buffer_size() < MAX_UNREAD_BYTES

    def _send(self, tag: str, fields: Fields) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode(tag, fields))

    async def _answer_requests(self) -> None:
        line, due = await self._read(), 0.0
        # A web page can send anything to a loopback port, but only behind an HTTP request line.
        if not decode(line):
            return
        while True:
            t = self._daemon.now()
            if request := decode(line):
                await self._dialogue.answer(request, t)
            elif line.strip():
                self._send("NACK", {"ID": "UNKNOWN"})
            await self._writer.drain()
            due = max(due, t - BURST_S) + 1 / LINES_PER_S
            await asyncio.sleep(max(0, due - t))
            line = await self._read()

    async def _read(self) -> bytes:
        line = await self._reader.readuntil(b"\n")
        return line + await self._reader.readuntil(b"/>") if is_unfinished_marker(line) else line

    async def _nudge(self) -> None:
        """PyGaze cannot send while it waits to receive, which would make markers seconds late."""
        await self._dialogue.is_pygaze.wait()
        while True:
            if self._has_room:
                self._send("NOP", {})
            await asyncio.sleep(NUDGE_S)


async def _relay(
    daemon: AsyncClient, topics: AsyncSubscription, records: Records, clients: set[Peer]
) -> None:
    while True:
        try:
            messages = [await topics.get(STALL_S), *topics.drain()]
        except NoAnswer:
            messages = records.silence()
        about = daemon.screen.size_px, daemon.clock_offset_s
        made = [record for message in messages if (record := records.push(*message, *about))]
        for record, client in product(made, clients):
            client.record(record)
        # The next samples make no record, and are cheaper to read together.
        await asyncio.sleep(REST_S if made else 0)


async def _serve(listener: socket, eyes: Sequence[str], control: str, keys: Path | None) -> None:
    clients: set[Peer] = set()

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(client := Peer(daemon, eyes, reader, writer))
        topics.line.subscribe(GAZE)  # ZeroMQ counts these, so gaze flows only while it is needed.
        try:
            await client.serve()
        finally:
            clients.remove(client)
            topics.line.unsubscribe(GAZE)

    async with AsyncClient(control, topic=None, timeout_s=PATIENCE_S, keys=keys) as daemon:
        topics = await daemon.subscribe("event.fixation ", "calibration.target ")
        await asyncio.start_server(accept, sock=listener, limit=MAX_COMMAND_BYTES)
        await _relay(daemon, topics, Records(eyes), clients)


def serve(listener: socket, config: Config, control: str, keys: Path | None) -> None:
    """Serve until the process is ended."""
    system.run(_serve(listener, config.source.eyes, control, keys))
