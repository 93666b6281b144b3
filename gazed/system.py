"""What differs between operating systems."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

IDLE = 19
"""A niceness that also asks for the idle scheduling class, which any other work pre-empts."""

_STINT_S = 0.0002
_IDLE_PRIORITY_CLASS, _BELOW_NORMAL_PRIORITY_CLASS = 0x40, 0x4000


def name_process(name: str) -> None:
    """For `top` and `ps`, which show its first 15 characters."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            Path("/proc/self/comm").write_text(name)


def ignore_terminal() -> None:
    """Outlast Ctrl-C and a hang-up, which reach every process that a terminal started."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    else:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def lower_priority(niceness: int) -> None:
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        priority = _IDLE_PRIORITY_CLASS if niceness == IDLE else _BELOW_NORMAL_PRIORITY_CLASS
        kernel.SetPriorityClass(ctypes.c_void_p(kernel.GetCurrentProcess()), priority)
        return
    if sys.platform == "linux":
        policy = os.SCHED_IDLE if niceness == IDLE else os.SCHED_BATCH
        os.sched_setscheduler(0, policy, os.sched_param(0))
    os.nice(niceness)


@contextlib.contextmanager
def making_way() -> Iterator[None]:
    """Leave the core for a moment, several times a millisecond.

    On Linux, priority counts only within one scheduling group. A subscriber in another session or
    service that wakes on this core would otherwise wait out a time slice of some milliseconds.
    """
    working = True

    def pause(*_: object) -> None:
        if working:
            time.sleep(1e-6)
            signal.setitimer(signal.ITIMER_REAL, _STINT_S)

    if sys.platform == "linux":
        signal.signal(signal.SIGALRM, pause)
        pause()
    try:
        yield
    finally:
        working = False
