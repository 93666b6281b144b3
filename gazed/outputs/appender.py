"""Append to a file from a thread, so that no disk can hold up the caller."""

import os
import threading
from collections import deque
from queue import SimpleQueue
from typing import BinaryIO

RETRY_S = 0.5


class Appender:
    """Writes blocks whole and in order, waits out a full disk, and closes the file at the end.

    The thread does nothing but wait and write, so it holds the GIL for microseconds.
    """

    def __init__(self, file: BinaryIO) -> None:
        """`file` is unbuffered: what has been written must outlive the process."""
        self.error: OSError | None = None
        """Why the latest write failed, until one succeeds."""
        self._file = file
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._waiting_since: deque[float] = deque()
        self._queued_bytes = self._written_bytes = 0
        self._giving_up = threading.Event()
        self._thread = threading.Thread(target=self._work, name="appender", daemon=True)
        self._thread.start()

    @property
    def backlog_bytes(self) -> int:
        return self._queued_bytes - self._written_bytes

    def delay_s(self, now: float) -> float:
        """How long the oldest unwritten block has waited."""
        try:
            return now - self._waiting_since[0]
        except IndexError:
            return 0.0

    def append(self, block: bytes, now: float) -> None:
        self._queued_bytes += len(block)
        self._waiting_since.append(now)
        self._queue.put(block)

    def close(self) -> None:
        """End the file once all is written, however long that takes. Returns at once."""
        self._queue.put(None)

    def give_up(self) -> None:
        """Try once more, and stop at the first failure."""
        self._giving_up.set()

    def wait(self, timeout_s: float) -> bool:
        """After `close`: whether the thread finished in time."""
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _work(self) -> None:
        try:
            with self._file:
                while (block := self._queue.get()) is not None:
                    self._write(memoryview(block))
                    self._waiting_since.popleft()
                # Only now: a sync can take seconds, in which a crash would lose what is queued.
                os.fsync(self._file.fileno())
        except OSError as error:
            self.error = error

    def _write(self, rest: memoryview) -> None:
        while rest:
            last_try = self._giving_up.is_set()
            try:
                count = self._file.write(rest)
            except OSError as error:
                if last_try:
                    raise
                self.error = error
                self._giving_up.wait(RETRY_S)
            else:
                self.error = None
                self._written_bytes += count
                rest = rest[count:]
