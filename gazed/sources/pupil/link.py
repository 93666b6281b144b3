"""A subscription to Pupil Capture or Pupil Service, with times on the LSL clock.

Pupil Remote is only ever asked for `SUB_PORT` and `t`: other programs rely on its clock and its
settings staying as they are.
"""

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, NoReturn, TypeVar

import msgspec
import zmq
import zmq.asyncio

from gazed.errors import GazedError
from gazed.formats.pupil.datum import MALFORMED
from gazed.lsl import now
from gazed.runtime.zeromq import Reader
from gazed.sources.pupil.clock import PupilClock

T = TypeVar("T")
Address = Annotated[str, msgspec.Meta(pattern=r"^tcp://[\w.-]+:\d{1,5}$")]

REPLY_TIMEOUT_S = 1.5
PROBE_EVERY_S = 0.25
FIRST_PROBES = 8
MAX_MESSAGE_BYTES = 1 << 26


async def follow(
    address: str,
    topics: Iterable[str],
    receive: Callable[[zmq.Socket[bytes]], tuple[T, int, float]],
    deliver: Callable[[T, float], None],
    losses: Counter[str],
) -> NoReturn:
    """Deliver each message with its time, until Pupil stops answering.

    `receive` takes a message from the socket, and gives a datum, the number of its camera and its
    timestamp. It raises `zmq.Again` if there is none, and one of `MALFORMED` if it is damaged.
    """
    clock: PupilClock[T] = PupilClock(losses)
    in_doubt = asyncio.Event()

    def read() -> None:
        try:
            datum, camera, stamp = receive(data)
        except MALFORMED:
            losses["malformed"] += 1
            return
        t = clock.convert(datum, camera, stamp, now())
        if t is None:
            in_doubt.set()
        else:
            deliver(datum, t)

    async def ask(request: bytes) -> float:
        try:
            async with asyncio.timeout(REPLY_TIMEOUT_S):
                await remote.send(request)
                reply = (await remote.recv_multipart())[0]
        except TimeoutError:
            raise GazedError(
                f"Pupil Capture does not answer at {address}. Start it, and check the port in "
                "its Network API plugin."
            ) from None
        with contextlib.suppress(ValueError):
            if math.isfinite(number := float(reply)):
                return number
        raise GazedError(f"{address} is not Pupil Remote: it answered {reply[:40]!r}.")

    async def probe() -> None:
        sent = now()
        stamp = await ask(b"t")
        for datum, t in clock.probe(sent, stamp, now()):
            deliver(datum, t)

    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
    with zmq.asyncio.Socket(context, zmq.REQ) as remote, context.socket(zmq.SUB) as data:
        remote.linger = data.linger = 0
        remote.maxmsgsize = data.maxmsgsize = MAX_MESSAGE_BYTES
        try:
            remote.connect(address)
        except zmq.ZMQError as error:
            raise GazedError(f"Cannot connect to {address}: {error.strerror}.") from error
        port = await ask(b"SUB_PORT")
        if not 0 < port < 1 << 16:
            raise GazedError(f"{address} is not Pupil Remote: it named the port {port:g}.")
        for _ in range(FIRST_PROBES):
            await probe()
        for topic in topics:
            data.subscribe(topic)
        data.connect(f"{address.rpartition(':')[0]}:{port:.0f}")
        with contextlib.closing(Reader(data, read)):
            while True:
                if not clock.held:
                    in_doubt.clear()
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(PROBE_EVERY_S):
                            await in_doubt.wait()
                # After a quick restart Pupil Remote answers as before, but the data go elsewhere.
                if not clock.held and await ask(b"SUB_PORT") != port:
                    raise GazedError("Pupil Capture has restarted.")
                await probe()
