"""Binds the daemon's addresses. It comes first, so that a second daemon is refused at once."""

import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

from gazed.config import Config
from gazed.errors import GazedError
from gazed.outputs.zeromq import Control, Publisher, Reply

Handler = Callable[[bytes, Reply], None]


class Sockets(ExitStack):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def __enter__(self) -> Self:
        settings, secret = self._config.zmq, None
        with ExitStack() as stack:
            if settings.keys:
                from gazed.daemon.access import admit_only_keys_in

                secret = stack.enter_context(admit_only_keys_in(settings.keys))
            self._control = stack.enter_context(closing(Control(settings.control, secret)))
            self.publisher = stack.enter_context(closing(Publisher(settings.publish, secret)))
            for name, server in self._config.servers.items():
                _require_free(name, server.address)
            self.push(stack.pop_all())
        return self

    def listen(self, handle: Handler) -> str:
        """Pass requests to `handle`. Returns a control address for the `Config.servers`."""
        self._control.handle = handle
        if not (self._config.zmq.keys and self._config.servers):
            return self._control.address
        # They have no keys, and get addresses in a folder that only this user can enter.
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="gazed-"))
        private = self.enter_context(closing(Control(f"ipc://{folder}/control", None)))
        publish = self.publisher.bind(f"ipc://{folder}/publish")

        def redirect(reply: Reply, body: dict[str, Any]) -> None:
            reply(body | {"publish": publish} if "publish" in body else body)

        private.handle = lambda message, reply: handle(message, partial(redirect, reply))
        return private.address


def _require_free(section: str, address: str) -> None:
    try:
        place = urlsplit(f"//{address}")
        family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET
        socket.create_server((place.hostname or "", place.port or 0), family=family).close()
    except (OSError, ValueError) as error:
        raise GazedError(
            f"Cannot listen on {address}: {error}. Choose another [{section}] address."
        ) from error
