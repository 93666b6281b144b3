"""A real daemon in its own process, and a JAZZ-novo on a pseudo-terminal."""

import binascii
import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
import tty
from pathlib import Path

from gazed import Client, lsl
from gazed.client import NoAnswer

SCREEN = {"size_mm": [370, 295], "size_px": [1280, 1024], "distance_mm": 500}
GRID = [(x, y) for y in (0.1, 0.5, 0.9) for x in (0.1, 0.5, 0.9)]
QUICK_PARTICIPANT = {"device": "simulated", "latency_ms": 20, "blinks_per_minute": 0}
GAZED = str(Path(sys.executable).with_name("gazed"))
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",  # emulating one costs more than all the rest
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
"""What Chromium is started with."""
PATIENCE_S = 60
PORTS = range(20_000, 32_000)
"""Below the ephemeral range, so that no outgoing connection takes one."""
PORTS_IN_A_BLOCK = 100


def until(condition, what="the condition", seconds=PATIENCE_S):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.01)
    return value


def _reserved_ports():
    """Yields TCP ports that no other test or benchmark on this machine is given.

    A process owns a block for as long as it holds the UDP port of the block's first number.
    The system grants that to one process only, and frees it however the process ends.
    """
    with contextlib.ExitStack() as held:
        for first in PORTS[::PORTS_IN_A_BLOCK]:
            lock = socket.socket(type=socket.SOCK_DGRAM)
            if _binds(lock, first):
                held.enter_context(lock)
                yield from range(first, first + PORTS_IN_A_BLOCK)
            else:
                lock.close()


def _binds(unbound, port):
    try:
        unbound.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_ports = _reserved_ports()


def free_port():
    """Returns a port that nothing listens on, and that is not given out again."""
    for port in _ports:
        with socket.socket() as probe:
            if _binds(probe, port):
                return port
    raise RuntimeError(f"Every port from {PORTS.start} to {PORTS.stop} is taken.")


def is_served(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def toml(value):
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def gazed(*arguments, **options):
    """Run the command line to its end."""
    command = [GAZED, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **options)


class Daemon:
    """`with Daemon(tmp_path, source={...}, lsl={...}) as daemon:` then `daemon.client`.

    Each keyword is a section, laid over the defaults; None removes one. The default source is a
    simulated participant who reacts quickly. It can be entered again, as a restart.
    """

    STOP = signal.SIGTERM
    OTHERS = 0o077
    """The bits that a private file lacks."""

    def __init__(self, folder, source=QUICK_PARTICIPANT, *, env=None, keys=None, **sections):
        self.folder, self._env, self._keys = Path(folder), env or {}, keys
        self.config, self._log = self.folder / "lab.toml", self.folder / "daemon.log"
        self.sections = {
            "source": source,
            "screen": SCREEN,
            "calibration": {"window_ms": [160, 280]},
            "zmq": {name: f"tcp://127.0.0.1:{free_port()}" for name in ("control", "publish")},
            "storage": {"directory": "state"},
        }
        self.configure(**sections)
        self.control, self.publish = (self.sections["zmq"][key] for key in ("control", "publish"))

    def configure(self, **sections):
        for name, keys in sections.items():
            self.sections[name] = None if keys is None else (self.sections.get(name) or {}) | keys
        self.config.write_text(
            "".join(
                f"[{name}]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
                for name, keys in self.sections.items()
                if keys is not None
            )
        )

    def start(self):
        """Start the daemon, without waiting for its source."""
        with self._log.open("ab") as log:
            command = [GAZED, "run", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self._env)
        self.client = None
        try:
            until(self._connect, "the daemon to answer")
        except BaseException:
            self.stop()
            raise
        return self

    def _connect(self):
        assert self.process.poll() is None, self.log
        try:
            self.client = Client(self.control, timeout_s=2, keys=self._keys)
        except NoAnswer:
            return False
        self.client.timeout_s = PATIENCE_S
        return True

    def stop(self):
        if self.client:
            self.client.close()
        self.process.send_signal(self.STOP)
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def __enter__(self):
        self.start()
        try:
            until(lambda: self.client.status()["source"]["connected"], "the source")
        except BaseException:
            self.__exit__(True)
            raise
        return self

    def __exit__(self, failure=None, *_):
        self.stop()
        if failure:
            print(self.log)
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    def next_gaze(self, after_t, state=None):
        """The first smooth gaze seen that is later than `after_t` and, if given, in `state`."""

        def arrived():
            gaze = self.client.latest(max_age_s=PATIENCE_S)
            return gaze.t > after_t and state in (None, gaze.state) and gaze

        return until(arrived, f"gaze in state {state}")

    def present(self, points, look_at=None):
        """Show each target until its window has been cut. `look_at(x, y)` moves a stand-in."""
        feedback = self.client.subscribe("calibration.target")
        for x, y in points:
            if look_at:
                look_at(x, y)
            self.client.target(x, y)
            while feedback.get(PATIENCE_S)[1]["state"] == "collecting":
                pass
        feedback.close()

    def calibrate(self, look_at=None, points=GRID, **keys):
        """A whole calibration. Returns its result."""
        self.client.calibrate(**keys)
        self.present(points, look_at)
        return self.client.finish()

    def fixate(self, x, y, look_at=None, seconds=0.2):
        """Have the eye rest on a point. Returns the start and end, for `anchor` or `check`."""
        (look_at or self.client.show)(x, y)
        start = self.client.now() + 0.2
        self.next_gaze(start + seconds)
        return start, start + seconds

    def gaze_at(self, x, y, look_at=None):
        """The smooth gaze once the eye has rested on a point."""
        return self.next_gaze(self.fixate(x, y, look_at)[1])

    def children(self):
        """The daemon's child processes, as {name: pid}."""
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        pids = [int(pid) for task in tasks for pid in _words_of_process(task / "children")]
        names = {pid: _words_of_process(Path(f"/proc/{pid}/comm")) for pid in pids}
        return {words[1]: pid for pid, words in names.items() if len(words) > 1}


def _words_of_process(path):
    """Returns the words in a file under /proc, or none if its process or thread has just ended."""
    try:
        return path.read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def jazz_packet(first, second, counter, flags=None):
    """56 bytes for two (x, y) samples. With `flags`, one for each sample, the new variant."""
    packet = bytearray(b"\0\0\0" + b"\x80\x08\x00" * 17 + b"\0\0")
    for at, (x, y) in ((3, first), (31, second)):
        packet[at : at + 3] = (y << 12 | x).to_bytes(3)
    packet[26:28] = (counter % 65536).to_bytes(2)
    packet[24], packet[52], packet[55] = (*flags, 1) if flags else (0x08, 100, 0xFF)
    packet[53:55] = binascii.crc_hqx(packet[:53], 0xFFFF).to_bytes(2)
    return bytes(packet)


class Jazz:
    """A JAZZ-novo at `port`, sent from a thread. `shift` moves its signal, as a slip would."""

    def __init__(self, folder, rate_hz=1000):
        self.port = Path(folder) / "jazz"
        self.source = {"device": "jazz-novo", "port": self.port, "rate_hz": rate_hz}
        self.rate_hz, self.shift, self.paused = rate_hz, (0, 0), False
        self.look_at(0.5, 0.5)

    def look_at(self, x, y):
        self._counts = (1100 + 1900 * x + 120 * y * y, 1300 + 1500 * y + 90 * x * y)

    def plug(self):
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self.master, False)
        self.port.symlink_to(os.ttyname(self._slave))
        self._plugged = True
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()
        return self

    def unplug(self, *_):
        self._plugged = False
        self._thread.join()
        self.port.unlink()
        os.close(self.master)
        os.close(self._slave)

    __enter__, __exit__ = plug, unplug

    def write(self, data):
        try:
            os.write(self.master, data)
        except BlockingIOError:
            return  # like the real port, it overflows when nobody reads

    def _send(self):
        noise, due, counter = random.Random(0), time.monotonic(), 0
        while self._plugged:
            # Where timers are coarse, even a sleep of 0 lasts longer than a packet.
            if (early_s := due - time.monotonic()) > 0:
                time.sleep(early_s)
            due += 2 / self.rate_hz
            if not self.paused:
                (x, y), (dx, dy) = self._counts, self.shift
                pair = [
                    (round(noise.gauss(x + dx, 2)), round(noise.gauss(y + dy, 2))) for _ in "ab"
                ]
                self.write(jazz_packet(*pair, counter))
                counter += 1


class Stimulus:
    """An experiment's LSL marker stream, under a name of its own."""

    def __init__(self, name=None, kind="string", source_id=""):
        pylsl = lsl.load()
        self.name = name or f"stimulus-{os.urandom(4).hex()}"
        self.outlet = pylsl.StreamOutlet(
            pylsl.StreamInfo(self.name, "Markers", 1, 0, kind, source_id)
        )

    def wait(self):
        assert self.outlet.wait_for_consumers(PATIENCE_S)
        return self

    def push(self, value, t=0.0):
        self.outlet.push_sample([value], t)

    def mark(self, cmd, stamp=0.0, **keys):
        self.push(json.dumps({"cmd": cmd, **keys}), stamp)
