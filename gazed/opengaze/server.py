"""The Open Gaze process: one subscriber to the daemon, and a TCP connection for each client."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from socket import socket

import zmq

from gazed.client.aio import AsyncClient
from gazed.client.wire import Keys, parse_message
from gazed.config import Config
from gazed.opengaze.dialogue import Dialogue, Markers
from gazed.opengaze.records import GazeRecord, Records
from gazed.profiles import SourceSettings
from gazed.protocol.commands import MAX_COMMAND_BYTES
from gazed.protocol.open_gaze import Fields, decode, elements, encode, is_unfinished_marker
from gazed.runtime import system
from gazed.runtime.zeromq import Reader

GAZE = "gaze.fast "
EVENTS = ("event.fixation ", "event.blink ", "calibration.target ")
PATIENCE_S = 30.0
STALL_S = 1.0
WATCH_S = 0.1
MAX_UNREAD_BYTES = 1 << 20
MAX_UNANSWERED = 1000
LINES_PER_S, BURST_S = 500, 2.0
"""A client is answered no faster, so that it cannot use up the daemon's limit on requests."""
NUDGE_S = 0.004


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


class RecordRelay:
    """Turns the daemon's topics into records for the clients, each in one call."""

    def __init__(self, daemon: AsyncClient, records: Records, markers: Markers) -> None:
        self._daemon, self._records, self._markers = daemon, records, markers
        self._clients: set[Peer] = set()
        self._size_px = daemon.screen.size_px
        self._has_heard = False
        self._line = daemon.open_subscriber(zmq.Socket)
        for topic in EVENTS:
            self._line.subscribe(topic)
        self._reader = Reader(self._line, self._receive)

    def add(self, client: Peer) -> None:
        self._clients.add(client)
        self._line.subscribe(GAZE)  # ZeroMQ counts these, so gaze flows only while it is needed.
        self._reader.read_soon()

    def remove(self, client: Peer) -> None:
        self._clients.remove(client)
        self._line.unsubscribe(GAZE)
        self._reader.read_soon()
        if not self._clients:
            self._markers.forget()

    async def watch(self) -> None:
        """Notices a daemon that has stalled, and a screen that has changed."""
        heard_at = self._daemon.now()
        while True:
            await asyncio.sleep(WATCH_S)
            self._size_px = self._daemon.screen.size_px
            self._reader.read()  # It may be this process that stood still.
            if self._has_heard:
                self._has_heard, heard_at = False, self._daemon.now()
            elif self._daemon.now() - heard_at > STALL_S:
                for message in self._records.silence():
                    self._push(*message)

    def _receive(self) -> None:
        self._push(*parse_message(self._line.recv()))
        self._has_heard = True

    def _push(self, topic: str, body: Keys) -> None:
        if record := self._records.push(topic, body, self._size_px, self._daemon.clock_offset_s):
            record = self._markers.stamped(record)
            for client in self._clients:
                client.record(record)


async def _serve(listener: socket, source: SourceSettings, control: str, keys: Path | None) -> None:
    markers = Markers()

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay.add(client := Peer(daemon, source.eyes, markers, reader, writer))
        try:
            await client.serve()
        finally:
            relay.remove(client)

    async with AsyncClient(control, topic=None, timeout_s=PATIENCE_S, keys=keys) as daemon:
        relay = RecordRelay(daemon, Records(source.eyes, source.pupil_unit), markers)
        await asyncio.start_server(accept, sock=listener, limit=MAX_COMMAND_BYTES)
        await relay.watch()


def serve(listener: socket, config: Config, control: str, keys: Path | None) -> None:
    """Serve until the process is ended."""
    system.run(_serve(listener, config.source, control, keys))
