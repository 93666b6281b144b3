import asyncio
import json

import aiohttp
import pytest
import zmq
import zmq.asyncio

from gazed.calibration.layouts import layout
from gazed.console.topics import WINDOW, Outbox, Topics
from simulation.rig import PATIENCE_S


class Plain:
    """A WebSocket client that knows nothing of gazed but its JSON."""

    def __init__(self, socket):
        self.socket, self.send = socket, socket.send_json

    async def receive(self):
        return await self.socket.receive_json(timeout=PATIENCE_S)

    async def ask(self, cmd, **keys):
        await self.send({"cmd": cmd} | keys)
        while "ok" not in (reply := await self.receive()):
            pass
        return reply


@pytest.fixture
async def connect(lab):
    async with aiohttp.ClientSession() as session:

        async def connect():
            return Plain(await session.ws_connect(f"{lab.url}/ws"))

        yield connect


@pytest.fixture
async def ws(connect):
    return await connect()


async def test_a_whole_calibration_and_off_centre_gaze(lab, ws):
    assert (await ws.ask("calibrate"))["ok"]
    for x, y in (await ws.ask("layout", points=9))["points"]:
        await ws.ask("show", x=x, y=y)
        start = (await ws.ask("clock"))["t"] + 0.15
        assert (await ws.ask("target", x=x, y=y, start=start, end=start + 0.1))["ok"]
        lab.next_gaze(start + 0.1)
    assert (await ws.ask("finish", wait=True))["accepted"]

    lab.gaze_at(0.8, 0.3)
    await ws.ask("subscribe", topics=["gaze.smooth"])
    message = await ws.receive()
    assert message["topic"] == "gaze.smooth"
    assert (message["data"]["x"], message["data"]["y"]) == pytest.approx((0.8, 0.3), abs=0.03)


@pytest.mark.parametrize(
    "text",
    [
        '{"cmd": "mappers"}',
        '{"cmd": "mark", "text": "é", "self": 1, "keys": 2}',
        '{"cmd": "use", "id": "missing"}',
        '{"cmd": "target", "x": 640, "y": 512}',
        '{"cmd": "calibrat"}',
        '{"cmd": ["status"]}',
        "{}",
        "[]",
        "status",
        pytest.param("[" * 10_000, id="nested"),
        pytest.param(json.dumps({"cmd": "mark", "text": "x" * 20_000}), id="long"),
    ],
)
async def test_replies_are_those_of_zeromq(lab, ws, text):
    await ws.socket.send_str(text)
    with zmq.Context.instance().socket(zmq.REQ) as control:
        control.connect(lab.control)
        control.send_string(text)
        assert await ws.receive() == control.recv_json()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ({"cmd": "subscribe", "topics": "gaze"}, "expected `array`"),
        ({"cmd": "subscribe", "topic": []}, "did you mean 'topics'"),
        ({"cmd": "relay", "topic": "gaze.smooth", "data": {}}, "page"),
        ({"cmd": "layout", "points": 8}, "choose from"),
        ({"cmd": "path", "aspect": 1, "seconds": 1e9}, "<= 120"),
        ({"cmd": "path", "aspect": 1, "name": "spirl"}, "did you mean 'spiral'"),
        ({"cmd": "mark", "text": "x" * 20_000}, "may have 16384 bytes"),
    ],
)
async def test_a_refusal_names_its_cause_and_keeps_its_ref(ws, command, cause):
    await ws.send(command | {"ref": "a"})
    reply = await ws.receive()
    assert (reply["ok"], reply["ref"]) == (False, "a")
    assert cause in reply["error"].lower()


async def test_validation_targets_are_not_calibration_targets(ws):
    points = (await ws.ask("layout", purpose="validation"))["points"]
    assert len(points) == 16
    assert not set(map(tuple, points)) & set(layout(13))


async def test_replies_keep_their_order_unless_they_have_a_ref(lab, ws):
    await ws.ask("calibrate")
    start = lab.client.now() + 30
    await ws.ask("target", x=0.5, y=0.5, start=start, end=start + 30)
    for command in ({"cmd": "finish", "wait": True}, {"cmd": "clock"}, {"cmd": "status", "ref": 7}):
        await ws.send(command)
    assert (await ws.receive())["ref"] == 7
    lab.client.cancel()
    assert [set(await ws.receive()) for _ in "ab"] == [{"ok", "error"}, {"ok", "t"}]


async def test_the_clock_is_the_daemons(lab, ws):
    before = lab.client.status()["t"]
    assert before < (await ws.ask("clock"))["t"] < lab.client.status()["t"]


async def test_a_subscription_is_live_once_it_is_answered(lab, ws):
    await ws.ask("subscribe", topics=["marker"])
    lab.client.mark("first")
    assert (await ws.receive())["data"]["text"] == "first"


async def test_a_stalled_reader_gets_the_newest_gaze_and_every_marker(lab, connect):
    slow, quick = await connect(), await connect()
    await slow.ask("subscribe", topics=["gaze.fast", "marker"])
    await quick.ask("subscribe", topics=["gaze.fast"])
    for number in range(20):
        lab.client.mark(str(number))
    stalled_until = lab.client.now() + 1
    while (await quick.receive())["data"]["t"] < stalled_until:
        pass

    stale, markers = 0, []
    while (data := (await slow.receive())["data"])["t"] < stalled_until:
        stale += "seq" in data
        markers += [data["text"]] if "text" in data else []
    assert stale <= WINDOW
    assert markers == [str(number) for number in range(20)]


async def test_the_daemon_is_asked_only_for_what_pages_want():
    context = zmq.asyncio.Context.instance()
    with context.socket(zmq.XPUB) as daemon, context.socket(zmq.SUB, zmq.Socket) as topics:
        daemon.bind("inproc://publish")
        topics.connect("inproc://publish")
        hub, first, second = Topics(topics), Outbox(), Outbox()
        hub.subscribe(first, ("gaze.fast", "status"))
        hub.subscribe(second, ("status",))
        hub.subscribe(first, ())
        hub.subscribe(second, ("marker",))
        changes = [await asyncio.wait_for(daemon.recv(), PATIENCE_S) for _ in range(5)]
        hub.close()
    assert changes == [b"\1gaze.fast", b"\1status", b"\0gaze.fast", b"\1marker", b"\0status"]
