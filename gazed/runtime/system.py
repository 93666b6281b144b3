"""What differs between operating systems."""

import asyncio
import contextlib
import ctypes
import functools
import itertools
import math
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

LSL_CLOCK = {"linux": time.monotonic, "win32": time.perf_counter}.get(sys.platform)
"""The clock that liblsl reads, where Python is known to have the same."""
POLLS_SERIAL_PORTS = sys.platform == "linux"
"""Whether the loop can wait on one. Windows' cannot, and on macOS it depends on the driver."""
FENCES_PORTS = sys.platform == "linux"
"""Whether `only_for_this_machine` does anything."""
HAS_SYSTEMD = sys.platform == "linux"
SETS_SPECIAL_BAUD_LATER = sys.platform == "linux"
"""Whether a serial port must be opened at a standard rate, and then changed to any other."""

IDLE = 19
"""A niceness that also asks for the idle scheduling class, which any other work pre-empts."""

_STINT_S = 0.0001
_STINTS_A_SHIFT, _REST_S = 400, 0.15
_LONGEST_SLICE_NS = 100_000_000
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
"""The system call's number. Python has no function for it, nor has glibc before 2.41."""
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_SCHED_FLAG_KEEP_POLICY = 0x08
_IDLE_PRIORITY_CLASS, _BELOW_NORMAL_PRIORITY_CLASS = 0x40, 0x4000
_POWER_THROTTLING, _SPEED_AND_TIMERS = 4, 0x1 | 0x4
_CTRL_CLOSE_EVENT, _CLOSE_GRACE_S = 2, 5.0
_TOKEN_OF_THIS_PROCESS, _TOKEN_USER = -4, 1
_CREATE_NEW, _FILE_ATTRIBUTE_NORMAL = 1, 0x80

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


class Remedies(NamedTuple):
    """What a user of this system can do when something is missing, forbidden or slow."""

    no_port: str
    port_denied: str
    bursts: str
    camera_denied: str


REMEDIES = {
    "win32": Remedies(
        no_port='Plug the tracker in, or set `port` to its name in Device Manager, such as "COM3".',
        port_denied="Another program is already using it.",
        bursts="For an FTDI adapter, open its port in Device Manager. Under Port Settings, "
        "Advanced, set Latency Timer to 1, and replug it.",
        camera_denied="Settings, Privacy, Camera lets desktop apps use it",
    ),
    "darwin": Remedies(
        no_port="Plug the tracker in, or set `port` to its name, which starts with /dev/cu.",
        port_denied="Use the name that starts with /dev/cu, and close other programs that use it.",
        bursts="For an FTDI adapter, have its maker's tools set the latency timer to 1 ms.",
        camera_denied="System Settings, Privacy & Security, Camera allows this terminal",
    ),
}.get(
    sys.platform,
    Remedies(
        no_port="Plug the tracker in, or set `port` to its name under /dev/serial/by-id.",
        port_denied="Add this user to the group `dialout`, and log in again.",
        bursts="For a USB adapter, install the udev rules (`gazed units`) and replug it.",
        camera_denied="this user is in the group `video`",
    ),
)


class Exposure(NamedTuple):
    """The modes that one of OpenCV's camera back ends takes, and its unit."""

    automatic: tuple[int, ...]
    manual: tuple[int, ...]
    of_ms: Callable[[float], float]


EXPOSURES = {
    # Aperture priority, which is all that most USB cameras have, and fully automatic.
    "V4L2": Exposure((3, 0), (1,), lambda ms: 10 * ms),
    # Windows takes a whole power of two of seconds, and setting one makes the exposure manual.
    **dict.fromkeys(("MSMF", "DSHOW"), Exposure((1,), (), lambda ms: math.log2(ms / 1000) // 1)),
}

if sys.platform == "win32":
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _security = ctypes.WinDLL("advapi32", use_last_error=True)
    _kernel.CreateFileW.restype = ctypes.c_ssize_t
    _THIS_PROCESS = ctypes.c_void_p(-1)
    _console_handlers: list[object] = []  # Windows may call one until the process has ended.

    class _WindowsLoop(asyncio.SelectorEventLoop):
        """The default loop has no `add_reader`, and before Python 3.13 it ticks every 15.6 ms."""

        def __init__(self) -> None:
            super().__init__()
            self._clock_resolution = time.get_clock_info("perf_counter").resolution
            ctypes.WinDLL("winmm").timeBeginPeriod(1)
            # Or Windows 11 slows a process down, and its timers, while its window is hidden.
            never = struct.pack("III", 1, _SPEED_AND_TIMERS, 0)
            _kernel.SetProcessInformation(_THIS_PROCESS, _POWER_THROTTLING, never, len(never))

        def time(self) -> float:
            return time.perf_counter()

    def _check(succeeded: object, path: Path | None = None) -> None:
        if not succeeded:
            code = ctypes.get_last_error()
            raise OSError(
                0, ctypes.FormatError(code).rstrip(". "), str(path) if path else None, code
            )

    @functools.cache
    def _only_this_user() -> bytes:
        """SECURITY_ATTRIBUTES that admit only this user and the system itself."""
        user, sid, descriptor = (ctypes.c_void_p * 32)(), ctypes.c_wchar_p(), ctypes.c_void_p()
        token, size = ctypes.c_void_p(_TOKEN_OF_THIS_PROCESS), ctypes.byref(ctypes.c_ulong())
        _check(_security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), size))
        _check(_security.ConvertSidToStringSidW(ctypes.c_void_p(user[0]), ctypes.byref(sid)))
        rules = "D:P" + "".join(f"(A;OICI;FA;;;{who})" for who in (sid.value, "SY"))
        parse = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
        _check(parse(rules, 1, ctypes.byref(descriptor), None))
        return struct.pack("IPi0P", struct.calcsize("IPi0P"), descriptor.value, False)


def run(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, on a loop that has `add_reader` and fine timers."""
    if sys.platform == "win32":
        new_loop = _WindowsLoop
    else:
        from uvloop import new_event_loop as new_loop
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(work)


def obey_terminal(stop: Callable[[], object], reload: Callable[[], object]) -> None:
    """Have the loop call these at Ctrl-C and signals, or when Windows closes the window."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":

        def handle(event: int) -> bool:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(stop)
            if event >= _CTRL_CLOSE_EVENT:
                time.sleep(_CLOSE_GRACE_S)  # The process is ended as soon as this returns.
            return True

        _console_handlers.append(ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(handle))
        _kernel.SetConsoleCtrlHandler(_console_handlers[-1], True)
    else:
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop)
        loop.add_signal_handler(signal.SIGHUP, reload)


def tell_systemd(**fields: object) -> None:
    """Say how the service is doing, if systemd started it."""
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        lines = (f"{key}={' '.join(str(value).split())}" for key, value in fields.items())
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            path = "\0" + address[1:] if address.startswith("@") else address
            line.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, path)


def create_private_file(path: Path) -> None:
    """An empty file that did not exist, and that no other user can open."""
    if sys.platform == "win32":
        new = _CREATE_NEW, _FILE_ATTRIBUTE_NORMAL, None
        handle = _kernel.CreateFileW(str(path), 0, 0, _only_this_user(), *new)
        _check(handle != -1, path)
        _kernel.CloseHandle(ctypes.c_void_p(handle))
    else:
        path.touch(0o600, exist_ok=False)


def create_private_folder(path: Path) -> None:
    """A folder that no other user can enter. One that exists is left as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        _check(_kernel.CreateDirectoryW(str(path), _only_this_user()) or path.is_dir(), path)
    else:
        path.mkdir(0o700, exist_ok=True)


def serial_port_name(path: Path) -> str:
    """On Windows "COM3" is no file, although the configuration has put its folder in front."""
    return str(path).rstrip("\\").rpartition("\\")[2] if sys.platform == "win32" else str(path)


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    if sys.platform == "win32":  # There it is TCP, which would hold a short message back.
        for end in pair:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return pair


def is_listened_on(path: str) -> bool:
    """Whether a program has that ipc:// address. Windows has no such addresses."""
    if sys.platform == "win32":
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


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


def _ask_for_long_slices() -> None:
    """From Linux 6.12, a thread that wakes goes before one with a longer time slice.

    That holds across scheduling groups, and needs no privilege. Older kernels ignore the wish.
    """
    if sys.platform == "linux":
        number = _SCHED_SETATTR.get(os.uname().machine)
        if number and sys.maxsize > 1 << 32:  # A 32-bit Python has other numbers.
            fields = 0, _SCHED_FLAG_KEEP_POLICY, os.nice(0), 0, _LONGEST_SLICE_NS, 0, 0
            wish = _SCHED_ATTR.pack(_SCHED_ATTR.size, *fields)
            ctypes.CDLL(None).syscall(number, 0, wish, 0)


def lower_priority(niceness: int) -> None:
    if sys.platform == "win32":
        priority = _IDLE_PRIORITY_CLASS if niceness == IDLE else _BELOW_NORMAL_PRIORITY_CLASS
        _kernel.SetPriorityClass(_THIS_PROCESS, priority)
        return
    if sys.platform == "linux":
        _ask_for_long_slices()
        policy = os.SCHED_IDLE if niceness == IDLE else os.SCHED_BATCH
        os.sched_setscheduler(0, policy, os.sched_param(0))
        if niceness == IDLE:
            # Or it would follow the idle time from core to core, and empty the caches of each.
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.nice(niceness)


@contextlib.contextmanager
def making_way(idle: bool) -> Iterator[None]:
    """Leave the core for a moment, several times a millisecond.

    On Linux, priority counts only within one scheduling group. A subscriber in another session or
    service that wakes on this core would otherwise wait out a time slice of some milliseconds.
    Even so, a busy core delays each sample a little. So `idle` work also rests most of the time.
    """
    working, stints = True, itertools.count(1)
    if sys.platform == "linux":

        def pause(*_: object) -> None:
            if working:
                time.sleep(_REST_S if idle and next(stints) % _STINTS_A_SHIFT == 0 else 1e-6)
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
