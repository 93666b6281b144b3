"""The asyncio client. Tasks may share it: requests go out in the order that they are awaited."""

import asyncio
import contextlib
import math
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import zmq
import zmq.asyncio

from gazed.client.holding import HOLD_S, RADIUS_DEG, Held, Hold
from gazed.client.verbs import Verbs
from gazed.client.wire import (
    DEFAULT_ADDRESS,
    MAX_AGE_S,
    SYNC_ROUNDS,
    TIMEOUT_S,
    Connection,
    GazeSample,
    Inbox,
    Keys,
    NoAnswer,
    StatusRound,
    encode_request,
    left_ms,
    local_clock,
    parse_message,
    parse_reply,
)
from gazed.errors import GazedError


class AsyncSubscription(Inbox):
    def __init__(self, line: zmq.asyncio.Socket, prefixes: tuple[str, ...]) -> None:
        # Only the owner may be closed. If its shadow were, the owner would close the handle again
        # when collected, by which time that may be another socket's.
        super().__init__(zmq.Socket(line), prefixes)
        self._awaitable = line

    def next_frame(self) -> bytes | None:
        if self.closed:
            raise GazedError("This subscription is closed.")
        return super().next_frame()

    @property
    def closed(self) -> bool:
        return self._awaitable.closed

    async def readable(self, deadline: float) -> bool:
        return bool(await self._awaitable.poll(left_ms(deadline)))

    async def get(self, timeout_s: float = TIMEOUT_S) -> tuple[str, Keys]:
        """The next topic and message. Raises `NoAnswer` if none comes in time."""
        deadline = local_clock() + timeout_s
        while (frame := self.next_frame()) is None:
            if not await self.readable(deadline):
                raise NoAnswer(f"No message came within {timeout_s:g} s.")
        return parse_message(frame)

    def close(self) -> None:
        self._awaitable.close()


class AsyncClient(Connection, Verbs[Coroutine[Any, Any, Keys]]):
    """`Client` for asyncio. Open it with `async with`, and await its commands.

    `latest` and `drain` never wait, so they are plain calls.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        topic: str | None = "gaze.smooth",
        timeout_s: float = TIMEOUT_S,
        keys: str | Path | None = None,
    ) -> None:
        super().__init__(address, topic, timeout_s, keys)
        self._replies: dict[bytes, asyncio.Future[bytes]] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> "AsyncClient":
        try:
            self._control = self._open_control(zmq.asyncio.Socket)
            self._tasks.append(asyncio.create_task(self._read_replies()))
            await self.sync()
            self._tasks.append(asyncio.create_task(self._stay_in_sync()))
            if self._topic:
                self._gaze = await self.subscribe(f"{self._topic} ")
                self._open_newest()
                deadline = local_clock() + self.timeout_s
                while not self._take_newest():
                    if local_clock() > deadline:
                        raise self._no_messages()
                    await asyncio.sleep(0.002)
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        super().close()

    def latest(self, max_age_s: float = MAX_AGE_S) -> GazeSample:
        """The newest gaze; `lost` if that is older than `max_age_s`."""
        self._take_newest()
        return self._fresh(max_age_s)

    async def subscribe(self, *prefixes: str) -> AsyncSubscription:
        """Every message, from now on, whose topic starts with one of `prefixes`."""
        subscription = AsyncSubscription(self.open_subscriber(zmq.asyncio.Socket), prefixes)
        self._sockets[-1] = subscription  # in place of its socket, which it now owns
        deadline = local_clock() + self.timeout_s
        while not subscription.is_live():
            if not await subscription.readable(deadline):
                raise self._no_messages()
        return subscription

    async def wait_for_fixation(
        self,
        x: float,
        y: float,
        radius_deg: float = RADIUS_DEG,
        hold_s: float = HOLD_S,
        timeout_s: float = TIMEOUT_S,
    ) -> Held | None:
        """Wait until gaze has stayed on a point for `hold_s`, from now. None if time runs out."""
        hold = Hold(self.screen, x, y, radius_deg, hold_s)
        deadline = local_clock() + timeout_s
        with contextlib.closing(await self.subscribe("gaze.fast ")) as gaze:
            while not (held := hold.take(gaze)) and local_clock() < deadline:
                await gaze.readable(min(deadline, local_clock() + 1))
        return held

    async def sync(self) -> float:
        """Measure `clock_offset_s` again. For another machine's daemon this recurs by itself."""
        rounds = []
        for _ in range(SYNC_ROUNDS):
            rounds.append(StatusRound(local_clock(), await self.status(), local_clock()))
        self._learn(rounds)
        return self.clock_offset_s

    async def _stay_in_sync(self) -> None:
        while self._sync_due < math.inf:
            await asyncio.sleep(self._sync_due - local_clock())
            with contextlib.suppress(NoAnswer):
                await self.sync()

    async def _read_replies(self) -> None:
        while True:
            frames = await self._control.recv_multipart()
            if (reply := self._replies.get(frames[0])) and not reply.done():
                reply.set_result(frames[-1])

    async def _ask(self, cmd: str, keys: Keys, more_s: float) -> Keys:
        number = b"%d" % next(self._numbers)
        self._replies[number] = reply = asyncio.get_running_loop().create_future()
        self._control.sndtimeo = round(1000 * self.timeout_s)
        try:
            with contextlib.suppress(zmq.Again):
                await self._control.send_multipart([number, b"", encode_request(cmd, keys)])
                await asyncio.wait([reply], timeout=self.timeout_s + more_s)
            if not reply.done():
                raise self._no_answer(cmd)
            return parse_reply(reply.result())
        finally:
            del self._replies[number]
