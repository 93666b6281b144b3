"""Keeps a test or a benchmark from disturbing the network, or others on its machine."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

LSL_ON_LOOPBACK = """\
[lab]
SessionID = test{process}
KnownPeers = {{127.0.0.1}}
[multicast]
ResolveScope = machine
Interfaces = {{127.0.0.1}}
ListenAddress = 127.0.0.1
[ports]
IPv6 = disable
PortRange = 96
[tuning]
UnicastMinRTT = 0.2
MulticastMinRTT = 0.02
[log]
level = -3
"""


def isolate():
    """Gives this process and its children one thread for arithmetic, and an LSL of their own.

    Call it before NumPy or liblsl is loaded. Each reads its settings once, and liblsl
    broadcasts if it finds none.
    """
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    folder = Path(tempfile.mkdtemp(prefix="gazed-lsl-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    settings = folder / "lsl_api.cfg"
    settings.write_text(LSL_ON_LOOPBACK.format(process=os.getpid()))
    os.environ["LSLAPICFG"] = str(settings)
