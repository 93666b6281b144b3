"""Trackers in their own processes, which log the moment that each message leaves."""

import itertools
import math
import multiprocessing
import os
import tty
from contextlib import contextmanager, suppress

import numpy as np

from gazed.lsl import now
from simulation.rig import jazz_packet
from simulation.standins import LslTracker, PupilCapture, Standin, pupil_datum
from simulation.vendors import EyeLinkProgram, GazepointControl, TobiiProgram

SPAWN = multiprocessing.get_context("spawn")
LOG_ROWS = 1 << 16


class Shared:
    """Where the eye looks, and a ring of (the sample's time, when it was sent)."""

    def __init__(self):
        self.gaze = SPAWN.RawArray("d", (0.5, 0.5))
        self.log = SPAWN.RawArray("d", 2 * LOG_ROWS)

    def look_at(self, x, y):
        self.gaze[:] = x, y

    def note(self, number, t):
        at = 2 * (number % LOG_ROWS)
        self.log[at : at + 2] = t, now()

    def sent(self, times):
        """When the samples that are nearest to these times were sent."""
        log = np.frombuffer(self.log).reshape(-1, 2).copy()
        t, sent = log[np.argsort(log[:, 0])].T
        return sent[np.searchsorted((t[1:] + t[:-1]) / 2, times)]


class JazzSender(Standin):
    """Each write is prepared a turn ahead, so that making it is not timed."""

    def __init__(self, shared, port, rate_hz=1000):
        self._packets = max(1, rate_hz // 2000)
        super().__init__(rate_hz / 2 / self._packets)
        self._shared, self._lead_s = shared, 56 * 10 / 300_000 + 0.5 / rate_hz
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        port.symlink_to(os.ttyname(self._slave))
        self._next = self._data(0)

    def _data(self, number):
        self.gaze = self._shared.gaze[:]
        eye = [[round(value) for value in self.signal(2000, 1000)] for _ in "ab"]
        return b"".join(jazz_packet(*eye, number * self._packets + n) for n in range(self._packets))

    def wait(self, seconds):
        # Half way to the next write, the last has long been received.
        super().wait(seconds / 2)
        until = now() + seconds / 2
        self._next = self._next or self._data(self._number)
        super().wait(max(0, until - now()))

    def send(self, number, t):
        self._shared.note(number, t - self._lead_s)
        with suppress(BlockingIOError):
            os.write(self._master, self._next)
        self._next, self._number = None, number + 1


class PupilSender(PupilCapture):
    def __init__(self, shared, address, eyes, world=None):
        super().__init__(address, rate_hz=200 * eyes)
        self._shared, self._eyes, self.world = shared, eyes, world

    def send(self, number, t):
        self.gaze = self._shared.gaze[:]
        frames = pupil_datum(number % self._eyes, t - 0.004 + self.clock_s, self.signal())
        self._shared.note(number, t - 0.004)
        self._backbone.send_multipart(frames)
        if self.world and number % round(self.rate_hz / 30) == 0:
            self.send_world(number, t)


class LslSender(LslTracker):
    """Its pupil widens and narrows every few seconds, which moves its signal by `per_mm`."""

    def __init__(self, shared, name, per_mm=0.0):
        super().__init__(name, rate_hz=500)
        self._shared, self._per_mm = shared, per_mm

    def send(self, number, t):
        self.gaze = self._shared.gaze[:]
        wider_mm = math.sin(t)
        x, y = self.signal()
        row = [1, x + self._per_mm * wider_mm, y, 4 + wider_mm]
        self._shared.note(number, t)
        self._outlet.push_sample(row, t)


class _NotingOutlet:
    """Takes the place of a stand-in's outlet."""

    def __init__(self, shared, outlet):
        self._shared, self._outlet, self._numbers = shared, outlet, itertools.count()

    def push_sample(self, row, t):
        self._shared.note(next(self._numbers), t)
        self._outlet.push_sample(row, t)


class EyeLinkSender(EyeLinkProgram):
    def __init__(self, shared, name):
        super().__init__(name)
        self.rate_hz = 250  # Each poll finds a new sample, so that none is sent twice.
        self._outlet = _NotingOutlet(shared, self._outlet)


class TobiiSender(TobiiProgram):
    def __init__(self, shared, name):
        super().__init__(name, rate_hz=600)
        self._outlet = _NotingOutlet(shared, self._outlet)


class GazepointSender(GazepointControl):
    def __init__(self, shared, port):
        super().__init__(port=port)
        self._shared = shared

    def _groups(self, number, t):
        groups = super()._groups(number, t)
        self._shared.note(number, t)
        return groups


def _send(kind, *arguments):
    kind(*arguments).run()


@contextmanager
def process(function, *arguments):
    child = SPAWN.Process(target=function, args=arguments, daemon=True)
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()


@contextmanager
def sender(kind, *arguments):
    with process(_send, kind, shared := Shared(), *arguments):
        yield shared
