"""Binds the daemon's addresses. It comes first, so that a second daemon is refused at once."""

import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from gazed.config import Config
from gazed.errors import GazedError
from gazed.outputs.zeromq import Control, Publisher, Reply

Handler = Callable[[bytes, Reply], None]


class Entrance(NamedTuple):
    """What one of the daemon's own client processes gives to its `Client`."""

    address: str
    keys: Path | None


class Sockets(ExitStack):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config
        self._own_keys: Path | None = None

    def __enter__(self) -> Self:
        settings, secret = self._config.zmq, None
        with ExitStack() as stack:
            if settings.keys:
                from gazed.daemon.access import admit_only_keys_in

                secret, self._own_keys = stack.enter_context(admit_only_keys_in(settings.keys))
            self.control = stack.enter_context(closing(Control(settings.control, secret)))
            self.publisher = stack.enter_context(closing(Publisher(settings.publish, secret)))
            # A client that comes before a server's process is ready then waits, and is not refused.
            self.servers = {
                name: stack.enter_context(_listening(name, server.address))
                for name, server in self._config.servers.items()
            }
            self.push(stack.pop_all())
        return self

    def listen(self, handle: Handler) -> Entrance:
        """Pass requests to `handle`."""
        self.control.handle = handle
        return Entrance(self.control.address.replace("//0.0.0.0:", "//127.0.0.1:"), self._own_keys)


def _listening(section: str, address: str) -> socket.socket:
    try:
        place = urlsplit(f"//{address}")
        family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET
        return socket.create_server((place.hostname or "", place.port or 0), family=family)
    except (OSError, ValueError) as error:
        raise GazedError(
            f"Cannot listen on {address}: {error}. Choose another [{section}] address."
        ) from error
