"""Reads a ZeroMQ socket from the loop by plain calls, with no task or future for a message."""

import asyncio
from collections.abc import Callable

import zmq

PER_TURN = 20


class Reader:
    """Calls `receive` for each message, which takes it or else raises `zmq.Again`."""

    def __init__(
        self, socket: zmq.Socket[bytes], receive: Callable[[], None], per_turn: int = PER_TURN
    ) -> None:
        self.per_turn = per_turn
        """After so many messages, the loop does its other work."""
        self._socket, self._receive = socket, receive
        self._descriptor = socket.fileno()
        self._loop = asyncio.get_running_loop()
        self._is_open = True
        socket.rcvtimeo = 0
        self._loop.add_reader(self._descriptor, self.read)
        self.read_soon()

    def read(self) -> None:
        """Take what is waiting."""
        taken = 0
        try:
            while self._is_open and taken < self.per_turn:
                self._receive()
                taken += 1
        except zmq.Again:
            return
        self.read_soon()

    def read_soon(self) -> None:
        """Call it after other uses of the socket, which can swallow the edge that it signals."""
        if self._is_open:
            self._loop.call_soon(self.read)

    def close(self) -> None:
        """Stop reading. It must come before the socket is closed."""
        self._is_open = False
        self._loop.remove_reader(self._descriptor)
