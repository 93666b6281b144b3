"""PyGaze's own client, and a bare one."""

import importlib.util
import socket
import threading
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from simulation.rig import PATIENCE_S


def pygaze_tracker(port, log):
    """Loaded from its file, since the package around it wants a display and distutils."""
    source = Path(importlib.util.find_spec("pygaze").origin).parent / "_eyetracker/opengaze.py"
    spec = importlib.util.spec_from_file_location("pygaze_opengaze", source)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.Thread = partial(threading.Thread, daemon=True)  # so that a failure ends the test
    return module.OpenGazeTracker(port=port, logfile=str(log))


class Bare(socket.socket):
    def __init__(self, port):
        super().__init__()
        self.settimeout(PATIENCE_S)
        self.connect(("127.0.0.1", port))
        self._lines = self.makefile("rb")

    def __exit__(self, *_):
        self._lines.close()
        self.close()

    def next(self, wanted):
        """The next message with that ID or tag, as a dictionary that also has its `tag`."""
        while True:
            element = ElementTree.fromstring(self._lines.readline())
            if wanted in (element.tag, element.get("ID")):
                return element.attrib | {"tag": element.tag}

    def ask(self, verb, name, **values):
        attributes = "".join(f' {key}="{value}"' for key, value in values.items())
        self.sendall(f'<{verb} ID="{name}"{attributes} />\r\n'.encode())
        return self.next(name)

    def enable(self, *groups):
        for group in groups:
            assert self.ask("SET", f"ENABLE_SEND_{group}", STATE=1)["STATE"] == "1"

    def is_turned_away(self):
        try:
            return self.recv(1) == b""
        except ConnectionError:
            return True
