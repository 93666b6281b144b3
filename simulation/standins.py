"""Stand-ins for trackers, on their real transports. `look(x, y)` moves the eye of each."""

import contextlib
import os
import random
import threading
import time
import tty

import msgpack
import zmq

from gazed import lsl
from simulation.rig import free_port


def free_address():
    return f"tcp://127.0.0.1:{free_port()}"


class Standin(threading.Thread):
    """Calls `send(number, t)` at a steady rate inside a `with` block. No gaze is a closed eye."""

    def __init__(self, rate_hz):
        super().__init__(daemon=True)
        self.rate_hz, self.gaze, self.running = rate_hz, (0.5, 0.5), True
        self._random = random.Random(0)

    def look(self, x, y):
        self.gaze = x, y

    def signal(self, gain=0.4, offset=0.3):
        return [offset + gain * (value + self._random.gauss(0, 5e-4)) for value in self.gaze]

    def wait(self, seconds):
        time.sleep(seconds)

    def run(self):
        start, number = lsl.now(), 0
        while self.running:
            due = start + number / self.rate_hz
            self.wait(max(0, due - lsl.now()))
            if lsl.now() >= due:
                self.send(number, due)
                number += 1

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.running = False
        self.join()
        self.close()


def pupil_datum(eye, stamp, position, method="2d"):
    """The two frames of a datum, with every key that Pupil Capture sends. No position is lost."""
    (x, y), size = position or (0.0, 1.0), 40.0 if position else 0.0
    topic = f"pupil.{eye}.{method}"
    ellipse = {"center": [192 * x, 192 * (1 - y)], "axes": [size, size], "angle": 0.0}
    body = {"id": eye, "topic": topic, "method": f"{method} c++", "norm_pos": [x, y]}
    body |= {"diameter": size, "confidence": float(bool(position)), "timestamp": stamp}
    return [topic.encode(), msgpack.packb(body | {"ellipse": ellipse})]


class PupilCapture(Standin):
    """Pupil Remote and the backbone. Its clock is `clock_s` ahead of the host's."""

    def __init__(self, address=None, rate_hz=120, eyes=(0, 1), clock_s=-5000.0):
        super().__init__(rate_hz)
        self.address, self.eyes, self.clock_s = address or free_address(), eyes, clock_s
        self.closed_eyes, self.requests, self.sampled = set(), set(), []
        self.world = None
        """Keys and pixels of a frame to publish with every fourth datum."""
        self._zmq = zmq.Context()
        self._remote = self._zmq.socket(zmq.REP)
        self._remote.bind(self.address)
        self._backbone = self._zmq.socket(zmq.PUB)
        self._port = self._backbone.bind_to_random_port("tcp://127.0.0.1")

    def wait(self, seconds):
        if self._remote.poll(1000 * seconds + 1):
            self.requests.add(request := self._remote.recv())
            replies = {b"SUB_PORT": self._port, b"t": lsl.now() + self.clock_s}
            self._remote.send_string(str(replies.get(request, "Unknown command.")))

    def send(self, number, t):
        for eye in self.eyes:
            # The second eye is sampled first, but arrives last.
            self.sampled.append(sampled := t - 0.004 - 0.002 * eye)
            seen = self.gaze and eye not in self.closed_eyes
            position = self.signal(0.4 - 0.1 * eye) if seen else None
            for method in ("2d", "3d"):
                frames = pupil_datum(eye, sampled + self.clock_s, position, method)
                self._backbone.send_multipart(frames)
        if self.world and number % 4 == 0:
            self.send_world(number, t)

    def send_world(self, number, t):
        keys, pixels = self.world
        header = msgpack.packb(keys | {"timestamp": t + self.clock_s, "index": number})
        self._backbone.send_multipart([b"frame.world", header, pixels])

    def close(self):
        self._zmq.destroy(linger=0)


def _words(values, size, order="big"):
    return b"".join(round(value).to_bytes(size, order, signed=True) for value in values)


def iscan_frame(number, x, y):
    return b"DD" + _words((x, y, 420), 2, "little")


def cyton_frame(number, x, y):
    return bytes([0xA0, number % 256]) + _words((x, -y, *range(6)), 3) + bytes(6) + b"\xc0"


def chords_frame(number, x, y):
    return bytes([0xC7, 0x7C, number % 256]) + _words((x, y, *range(4)), 2) + b"\x01"


def text_line(number, x, y):
    return b"%d,%d\r\n" % (round(x), round(y))


SERIAL = {
    "iscan": (iscan_frame, 120, b"\x80"),
    "openbci-cyton": (cyton_frame, 250, b"b"),
    "chords": (chords_frame, 500, b"START\n"),
    "text-lines": (text_line, 100, b""),
}
"""For each profile: its encoder, its rate, and the command without which it stays silent."""


class SerialTracker(Standin):
    """A tracker from `SERIAL`, on a pseudo-terminal that is linked from the path `port`."""

    def __init__(self, device, port):
        self._encode, rate_hz, self._start = SERIAL[device]
        super().__init__(rate_hz)
        self.port, self.heard = port, b""
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        port.symlink_to(os.ttyname(self._slave))

    def send(self, number, t):
        with contextlib.suppress(BlockingIOError):
            self.heard += os.read(self._master, 100)
        if self._start in self.heard:
            with contextlib.suppress(BlockingIOError):
                os.write(self._master, self._encode(number, *self.signal(4000, 2000)))

    def close(self):
        self.port.unlink()
        os.close(self._master)
        os.close(self._slave)


class LslTracker(Standin):
    LABELS = ("confidence", "x", "y", "diameter")

    def __init__(self, name, rate_hz=100, clock_s=0.0):
        super().__init__(rate_hz)
        pylsl = lsl.load()
        info = pylsl.StreamInfo(name, "Gaze", len(self.LABELS), rate_hz, "double64", name)
        info.set_channel_labels(list(self.LABELS))
        self._outlet, self.clock_s, self.confidence = pylsl.StreamOutlet(info), clock_s, 1

    def send(self, number, t):
        row = [self.confidence, *self.signal(), 4] if self.gaze else [0, *[float("nan")] * 3]
        self._outlet.push_sample(row, t + self.clock_s)

    def close(self):
        lsl.drain(self._outlet)
        del self._outlet
