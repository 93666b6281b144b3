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
from gazed.opengaze.dialogue import Dialogue, Markers
from gazed.opengaze.records import GazeRecord, Records
from gazed.profiles import SourceSettings
from gazed.protocol.commands import MAX_COMMAND_BYTES
from gazed.protocol.open_gaze import Fields, decode, elements, encode, is_unfinished_marker
from gazed.runtime import system

GAZE = "gaze.fast "
PATIENCE_S = 30.0
STALL_S = 1.0
MAX_UNREAD_BYTES = 1 << 20
MAX_UNANSWERED = 1000
LINES_PER_S, BURST_S = 500, 2.0
"""A client is answered no faster, so that it cannot use up the daemon's limit on requests."""
NUDGE_S = REST_S = 0.004


class Peer:
    def __init__(
        self,
        daemon: AsyncClient,
        eyes: Sequence[str],
        markers: Markers,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._daemon, self._reader, self._writer = daemon, reader, writer
        self._dialogue = Dialogue(daemon, eyes, markers, self._send)
        self._requests: asyncio.Queue[tuple[bytes, float] | None] = asyncio.Queue(MAX_UNANSWERED)
        """Each with its time of arrival. None follows the last."""
        # Above what records can fill, so that a slow reader's markers are still taken on time.
        writer.transport.set_write_buffer_limits(2 * MAX_UNREAD_BYTES)

    async def serve(self) -> None:
        # A connection that breaks takes its unread bytes with it, so they are read at once.
        tasks = [asyncio.create_task(self._read_requests()), asyncio.create_task(self._nudge())]
        try:
            await self._answer_requests()
        finally:
            for task in tasks:
                task.cancel()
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

    async def _read_requests(self) -> None:
        with suppress(OSError, asyncio.LimitOverrunError):
            line = await self._read()
            # A web page can send anything to a loopback port, but only behind an HTTP request line.
            is_client = decode(elements(line)[0]) is not None
            while line and is_client:
                t = self._daemon.now()
                for element in elements(line):
                    await self._requests.put((element, t))
                line = await self._read()
        await self._requests.put(None)

    async def _answer_requests(self) -> None:
        due = 0.0
        while arrival := await self._requests.get():
            element, t = arrival
            if request := decode(element):
                await self._dialogue.answer(request, t)
            elif element.strip():
                self._send("NACK", {"ID": "UNKNOWN"})
            with suppress(OSError):  # What a client sent before it left still counts.
                await self._writer.drain()
            now = self._daemon.now()
            due = max(due, now - BURST_S) + 1 / LINES_PER_S
            await asyncio.sleep(max(0, due - now))

    async def _read(self) -> bytes:
        """The next line, with all of a marker that has line breaks. Empty at the end."""
        try:
            line = await self._reader.readuntil(b"\n")
            if is_unfinished_marker(elements(line)[-1]):
                line += await self._reader.readuntil(b"/>")
        except asyncio.IncompleteReadError as error:
            return error.partial
        return line

    async def _nudge(self) -> None:
        """PyGaze cannot send while it waits to receive, which would make markers seconds late."""
        await self._dialogue.is_pygaze.wait()
        while True:
            if self._has_room:
                self._send("NOP", {})
            await asyncio.sleep(NUDGE_S)


async def _relay(
    daemon: AsyncClient,
    topics: AsyncSubscription,
    records: Records,
    markers: Markers,
    clients: set[Peer],
) -> None:
    while True:
        try:
            messages = [await topics.get(STALL_S), *topics.drain()]
        except NoAnswer:
            messages = records.silence()
        about = daemon.screen.size_px, daemon.clock_offset_s
        made = [record for message in messages if (record := records.push(*message, *about))]
        for record, client in product(map(markers.stamped, made), clients):
            client.record(record)
        # The next samples make no record, and are cheaper to read together.
        await asyncio.sleep(REST_S if made else 0)


async def _serve(listener: socket, source: SourceSettings, control: str, keys: Path | None) -> None:
    clients: set[Peer] = set()
    markers = Markers()

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(client := Peer(daemon, source.eyes, markers, reader, writer))
        topics.line.subscribe(GAZE)  # ZeroMQ counts these, so gaze flows only while it is needed.
        try:
            await client.serve()
        finally:
            clients.remove(client)
            topics.line.unsubscribe(GAZE)
            if not clients:
                markers.forget()

    async with AsyncClient(control, topic=None, timeout_s=PATIENCE_S, keys=keys) as daemon:
        topics = await daemon.subscribe("event.fixation ", "event.blink ", "calibration.target ")
        await asyncio.start_server(accept, sock=listener, limit=MAX_COMMAND_BYTES)
        await _relay(daemon, topics, Records(source.eyes, source.pupil_unit), markers, clients)


def serve(listener: socket, config: Config, control: str, keys: Path | None) -> None:
    """Serve until the process is ended."""
    system.run(_serve(listener, config.source, control, keys))
