"""Listens to every LSL stream of one name, and follows senders as they come and go.

liblsl's own recovery is off: it loses the first half second of a restarted sender, and waits for
ever for one without a source id. Each new stream is opened afresh instead.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gazed import lsl
from gazed.daemon.arrivals import PER_SECOND, RateLimit
from gazed.daemon.problems import Problems, log

LOOK_EVERY_S = 0.05
PULL_S = 0.25
OPEN_S = 1.0
MAX_SENDERS = 16


class MarkerStreams:
    def __init__(
        self, name: str, deliver: Callable[[list[bytes], float], None], problems: Problems
    ) -> None:
        self.name = name
        self._pylsl = lsl.load()
        self._gone = self._pylsl.util.LostError, self._pylsl.util.TimeoutError
        self._deliver, self._problems = deliver, problems
        self._loop = asyncio.get_running_loop()
        self._readers: dict[str, threading.Thread] = {}
        self._hosts: dict[str, str] = {}
        self._stop = threading.Event()
        self._dropped = 0

    async def run(self) -> None:
        resolver = self._pylsl.ContinuousResolver("name", self.name, forget_after=2.0)
        try:
            while True:
                self._readers = {uid: r for uid, r in self._readers.items() if r.is_alive()}
                for info in resolver.results():
                    if info.uid() not in self._readers and len(self._readers) < MAX_SENDERS:
                        reader = threading.Thread(target=self._read, args=(info,))
                        self._readers[info.uid()] = reader
                        reader.start()
                self._problems.set("marker stream", self._problem())
                await asyncio.sleep(PULL_S if self._hosts else LOOK_EVERY_S)
        finally:
            self._stop.set()
            self._problems.set("marker stream", None)

    def _problem(self) -> str | None:
        dropped, self._dropped = self._dropped, 0
        if dropped:
            return f"Markers come faster than {PER_SECOND} a second, and some are being dropped."
        if len(hosts := list(self._hosts.values())) > 1:
            return (
                f"{len(hosts)} LSL streams are named {self.name!r} (on {', '.join(hosts)}), and "
                "all are obeyed. Close any that is left over."
            )
        return None

    def status(self) -> dict[str, Any]:
        absent = None if self._hosts else f"No LSL stream named {self.name!r} has been found."
        problem = self._problems.get("marker stream") or absent
        return {"connected": bool(self._hosts), "stream": self.name, "problem": problem}

    def _take(self, values: Any, t: float) -> None:
        # Readers outlive `run` by a moment, in which the daemon may have closed its sockets.
        if not self._stop.is_set():
            self._deliver(list(map(marker_bytes, values)), t)

    def _read(self, info: Any) -> None:
        inlet, limit = self._pylsl.StreamInlet(info, recover=False, as_numpy=True), RateLimit()
        try:
            # Subscribe first: what is pushed before that is lost, and the offset takes a while.
            inlet.open_stream(OPEN_S)
            offset_s = self._first_offset_s(inlet)
            self._hosts[info.uid()] = info.hostname()
            log.info("Taking markers from %r on %s.", self.name, info.hostname())
            while not self._stop.is_set():
                values, stamp = inlet.pull_sample(PULL_S)
                if values is None:
                    continue
                if limit.allows():
                    # A sender may close straight after its last marker, which must still count.
                    with suppress(*self._gone):
                        offset_s = inlet.time_correction(0.0)
                    with suppress(RuntimeError):  # the loop closed while this thread was waiting
                        self._loop.call_soon_threadsafe(self._take, values, stamp + offset_s)
                else:
                    self._dropped += 1
        except self._gone:
            pass
        finally:
            self._hosts.pop(info.uid(), None)
        # The resolver remembers a stream for a while after it has gone.
        self._stop.wait(PULL_S)

    def _first_offset_s(self, inlet: Any) -> float:
        while not self._stop.is_set():
            with suppress(self._pylsl.util.TimeoutError):
                return float(inlet.time_correction(PULL_S))
        return 0.0


def marker_bytes(value: Any) -> bytes:
    """A marker as bytes. A whole number reads the same from an integer or a float stream."""
    return value if isinstance(value, bytes) else str(value).removesuffix(".0").encode()
