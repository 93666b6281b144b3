"""How fast commands and markers may come, and in what order they are let in."""

import asyncio
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter

from gazed.daemon.hub import Hub
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.protocol.results import Body

PER_SECOND = 2000
BURST = 10_000


class RateLimit:
    def __init__(self) -> None:
        self._credit, self._at = float(BURST), now()

    def allows(self) -> bool:
        before, self._at = self._at, now()
        self._credit = min(BURST, self._credit + PER_SECOND * (self._at - before))
        if self._credit < 1:
            return False
        self._credit -= 1
        return True


class Agenda:
    """Keeps a command that is dated ahead until its time, and with it all that is dated later."""

    def __init__(self, wait_until: Callable[[float], Awaitable[None]]) -> None:
        self._wait_until = wait_until
        self._kept: list[tuple[float, Callable[[], object]]] = []
        self._timers: set[asyncio.Task[None]] = set()

    def at(self, t: float, deliver: Callable[[], object]) -> None:
        """Call it at `t`."""
        if len(self._kept) >= BURST:
            raise GazedError(f"{BURST} commands are waiting for their times. Send fewer ahead.")
        insort(self._kept, (t, deliver), key=itemgetter(0))
        timer = asyncio.create_task(self._release(t))
        self._timers.add(timer)
        timer.add_done_callback(self._timers.discard)

    def last_before(self, t: float) -> float | None:
        """The time of the last that is kept for `t` or sooner, if any is."""
        count = bisect_right(self._kept, t, key=itemgetter(0))
        return self._kept[count - 1][0] if count else None

    def in_line(self, t: float, deliver: Callable[[], object]) -> None:
        """Call it now, or else after all that is kept for `t` or sooner."""
        if (due := self.last_before(t)) is None:
            deliver()
        else:
            insort(self._kept, (due, deliver), key=itemgetter(0))

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()

    async def _release(self, t: float) -> None:
        await self._wait_until(t)
        while self._kept and self._kept[0][0] <= t:
            _, deliver = self._kept.pop(0)
            deliver()


class MarkerQueue:
    """Puts the experiment's markers in line with its commands, so each lands in the right file."""

    def __init__(self, hub: Hub, agenda: Agenda) -> None:
        self._hub, self._agenda = hub, agenda
        self._held: deque[list[Callable[[], object]]] = deque()
        """For each `participant` that awaits its turn, the markers that came after it."""

    def publish(self, body: Body) -> None:
        deliver = partial(self._hub.message, "marker", body)
        self._agenda.in_line(body["t"], partial(self.in_line, deliver))

    def in_line(self, deliver: Callable[[], object]) -> None:
        """Call it soon, but only once everyone who was announced before it has sat down."""
        if self._held:
            self._held[-1].append(deliver)
        else:
            # After the commands before it have started, since one may change the recording.
            asyncio.get_running_loop().call_soon(deliver)

    def record(self, body: Body) -> None:
        """Record the marker that carried a command. Subscribers are not sent it."""
        self._agenda.in_line(body["t"], partial(self._record, body))

    def _record(self, body: Body) -> None:
        if self._held:
            self._held[-1].append(partial(self._hub.record, "marker", body))
        else:
            self._hub.record("marker", body)

    def expect_person(self) -> None:
        self._held.append([])

    @contextmanager
    def changing_person(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._release()

    def close(self) -> None:
        while self._held:
            self._release()

    def _release(self) -> None:
        for deliver in self._held.popleft():
            deliver()
