"""How fast commands and markers may come, and in what order they are let in."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from gazed.daemon.hub import Hub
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


class MarkerQueue:
    """Puts the experiment's markers in line with its commands, so each lands in the right file."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._held: deque[list[Callable[[], object]]] = deque()
        """For each `participant` that awaits its turn, the markers that came after it."""

    def publish(self, body: Body) -> None:
        self.in_line(partial(self._hub.message, "marker", body))

    def in_line(self, deliver: Callable[[], object]) -> None:
        """Call it soon, but only once everyone who was announced before it has sat down."""
        if self._held:
            self._held[-1].append(deliver)
        else:
            # After the commands before it have started, since one may change the recording.
            asyncio.get_running_loop().call_soon(deliver)

    def record(self, body: Body) -> None:
        """Record the marker that carried a command. Subscribers are not sent it."""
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
