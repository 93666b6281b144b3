"""The topic messages that wait for one browser.

Socket buffers would hide seconds of backlog, so only a few messages are ever in flight: the rest
wait here, where a newer sample can replace an older one.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable

WINDOW = 8
"""Messages that may be sent before the first of them is confirmed."""
MAX_WAITING = 4096


class Outbox:
    def __init__(self) -> None:
        self._waiting: OrderedDict[Hashable, str] = OrderedDict()
        self._credit = WINDOW
        self._overflowed = False
        self._changed = asyncio.Event()

    def put(self, message: str, stream: Hashable | None = None) -> None:
        """Queue a message, in place of any that is still waiting from the same `stream`."""
        self._waiting.pop(stream, None)
        if len(self._waiting) < MAX_WAITING:
            self._waiting[object() if stream is None else stream] = message
        else:
            self._overflowed = True
        self._changed.set()

    def confirm(self) -> None:
        self._credit = min(self._credit + 1, WINDOW)
        self._changed.set()

    async def get(self) -> str | None:
        """The next message that may be sent, or None once any has had to be dropped."""
        while not self._overflowed:
            if self._credit and self._waiting:
                self._credit -= 1
                return self._waiting.popitem(last=False)[1]
            self._changed.clear()
            await self._changed.wait()
        return None
