"""What the console's tests share."""

import json
import socket

from tests.rig import Daemon, free_port, until

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Lab(Daemon):
    """A daemon whose console is listening at `url`."""

    def __init__(self, folder, *source, console=None, **sections):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        console = {"address": f"127.0.0.1:{self.port}"} | (console or {})
        super().__init__(folder, *source, console=console, **sections)

    def __enter__(self):
        super().__enter__()
        until(self._listening, "the console")
        return self

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def sent_by(page, cmd):
    """A list that grows with each such command that the page sends from its next connection on."""
    sent = []

    def note(text):
        if (keys := json.loads(text))["cmd"] == cmd:
            sent.append(keys)

    page.on("websocket", lambda socket: socket.on("framesent", note))
    page.reload()
    return sent


def button(page, name):
    return page.get_by_role("button", name=name)
