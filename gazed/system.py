"""What differs between operating systems."""

import contextlib
import ctypes
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path

IDLE = 19
"""A niceness that also asks for the idle scheduling class, which any other work pre-empts."""

_STINT_S = 0.0002
_IDLE_PRIORITY_CLASS, _BELOW_NORMAL_PRIORITY_CLASS = 0x40, 0x4000

_SO_ATTACH_FILTER = 26
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ONLY_OWN_PACKETS = (
    (_LOAD, 0, 0, 0xFFFFF000 + 28),  # The kind of interface that a packet came by:
    (_JUMP_IF_EQUAL, 2, 0, 772),  # loopback.
    (_LOAD, 0, 0, 0xFFFFF000 + 4),  # The kind of packet:
    (_JUMP_IF_EQUAL, 0, 1, 5),  # our own copy of a broadcast that this machine sent.
    (_RETURN, 0, 0, 0xFFFFFFFF),  # Keep it whole.
    (_RETURN, 0, 0, 0),  # Drop it.
)
"""A classic BPF program (Linux's Documentation/networking/filter.rst)."""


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
    if sys.platform == "linux":

        def pause(*_: object) -> None:
            if working:
                time.sleep(1e-6)
                signal.setitimer(signal.ITIMER_REAL, _STINT_S)

        signal.signal(signal.SIGALRM, pause)
        pause()
    try:
        yield
    finally:
        working = False


@contextlib.contextmanager
def only_for_this_machine() -> Iterator[None]:
    """On Linux, make the ports that a library opens meanwhile deaf to other hosts.

    TCP ports then answer only at loopback's addresses. UDP ports still hear this machine's own
    broadcasts. Recent kernels let only root filter TCP, and those before 5.7 only root bind it.
    """
    if sys.platform != "linux":
        yield
        return
    before = _sockets()
    yield
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in _ONLY_OWN_PACKETS))
    program = struct.pack("HP", len(_ONLY_OWN_PACKETS), ctypes.addressof(code))
    for descriptor, _ in _sockets() - before:
        try:
            line = socket.socket(fileno=os.dup(descriptor))
        except OSError:
            continue  # It has been closed since.
        with line:
            if line.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                with contextlib.suppress(PermissionError):
                    line.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                    continue
            elif line.type != socket.SOCK_DGRAM:
                continue
            line.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)


def _sockets() -> set[tuple[int, Path]]:
    """Each descriptor, and the name that tells its socket from an earlier one of that number."""
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (name := link.readlink()).name.startswith("socket:"):
                found.add((int(link.name), name))
    return found
