"""Tells systemd how the service is doing. Does nothing where systemd did not start it."""

import contextlib
import os
import socket
import sys


def notify(**fields: object) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        lines = (f"{key}={' '.join(str(value).split())}" for key, value in fields.items())
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            path = "\0" + address[1:] if address.startswith("@") else address
            line.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, path)
