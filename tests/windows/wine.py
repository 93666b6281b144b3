"""A pytest plugin that makes the rig's daemon and command line those of Windows, under Wine.

The tests, their stand-in trackers and their LSL markers stay on Linux.
"""

import contextlib
import itertools
import os
import signal
from pathlib import Path

from simulation import rig

PYTHON = str(Path(__file__).with_name("python"))
_com_numbers = itertools.count(9)


class Daemon(rig.Daemon):
    STOP = signal.SIGINT  # which Wine turns into Ctrl-C
    OTHERS = 0o007  # Wine gives the group whatever the user may do.

    def configure(self, **sections):
        if isinstance(port := (source := self.sections["source"] or {}).get("port"), Path):
            link = Path(os.environ["WINEPREFIX"], "dosdevices", f"com{next(_com_numbers)}")
            link.unlink(missing_ok=True)
            link.symlink_to(port)
            self.sections["source"] = source | {"port": link.name.upper()}
        super().configure(**sections)

    def start(self):
        self._env = self._env | {"GAZED_TEST": str(self.folder)}
        return super().start()

    def children(self):
        """To Linux they are no children, and have no names but their numbers."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                ours = f"GAZED_TEST={self.folder}\0".encode() in (process / "environ").read_bytes()
                if ours and b"multiprocessing" in (process / "cmdline").read_bytes():
                    found[process.name] = int(process.name)
        return found


rig.Daemon, rig.GAZED = Daemon, str(Path(__file__).with_name("gazed"))
