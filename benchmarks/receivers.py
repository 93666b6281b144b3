"""Each way to read gaze. A receiver gives rows of (the sample's time, when it was in hand)."""

import asyncio
import json
import re
import socket

import aiohttp
import msgpack
import zmq

import gazed
from gazed import lsl
from gazed.lsl import now

SETTLE_S = 0.5


def _collect(next_time, seconds):
    next_time()
    start, rows = now() + SETTLE_S, []
    while now() < start + seconds:
        rows.append((next_time(), now()))
    return [row for row in rows if row[1] > start]


def zeromq(address, seconds, topic="gaze.fast "):
    with zmq.Context.instance().socket(zmq.SUB) as line:
        line.rcvtimeo = 20_000
        line.subscribe(topic)
        line.connect(address)
        return _collect(lambda: msgpack.unpackb(line.recv()[len(topic) :])["t"], seconds)


def client(address, seconds):
    with gazed.Client(address, topic=None) as tracker:
        messages = tracker.subscribe("gaze.fast ")
        return _collect(lambda: messages.get()[1]["t"], seconds)


def async_client(address, seconds):
    async def receive():
        async with gazed.AsyncClient(address, topic=None) as tracker:
            messages = await tracker.subscribe("gaze.fast ")
            start, rows = now() + SETTLE_S, []
            while now() < start + seconds:
                rows.append(((await messages.get())[1]["t"], now()))
            return [row for row in rows if row[1] > start]

    return asyncio.run(receive())


def open_gaze(address, seconds):
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as line, line.makefile("rb") as lines:
        for what in (b"TIME", b"POG_BEST", b"DATA"):
            line.sendall(b'<SET ID="ENABLE_SEND_%b" STATE="1"/>\r\n' % what)
        times = filter(None, map(re.compile(rb' TIME="(.*?)"').search, lines))
        return _collect(lambda: float(next(times)[1]), seconds)


def inlet(name, seconds):
    pylsl = lsl.load()
    source = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=20)[0])
    return _collect(lambda: source.pull_sample(20)[1], seconds)


def websocket(address, seconds):
    async def receive():
        async with aiohttp.ClientSession() as web:
            # It hangs up without the closing handshake, which a bare relay does not answer.
            line = await web.ws_connect(f"http://{address}/ws")
            await line.send_json({"cmd": "subscribe", "topics": ["gaze.fast"]})
            start, rows = now() + SETTLE_S, []
            while now() < start + seconds:
                if gaze := json.loads(await line.receive_str()).get("data"):
                    rows.append((gaze["t"], now()))
            return [row for row in rows if row[1] > start]

    return asyncio.run(receive())
