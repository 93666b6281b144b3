"""Stand-ins for the programs of trackers that give gaze, as their sources and manuals have them.

Each misses by `miss`, in screen fractions, and an eye that is in `closed` is lost.
"""

import contextlib
import math
import re
import socket

from gazed import lsl
from simulation.rig import SCREEN, free_port
from simulation.standins import Standin

EYES = ("left", "right")


class GazeStandin(Standin):
    def __init__(self, rate_hz):
        super().__init__(rate_hz)
        self.miss, self.closed = (0.0, 0.0), set()

    def place(self, eye):
        if eye in self.closed:
            return None
        return [value + miss for value, miss in zip(self.signal(1, 0), self.miss, strict=True)]


class LslProgram(GazeStandin):
    def __init__(self, name, rate_hz, stated_hz, labels, encoding, chunk=0):
        super().__init__(rate_hz)
        pylsl = lsl.load()
        info = pylsl.StreamInfo(name, "Gaze", len(labels), stated_hz, encoding, name)
        info.set_channel_labels(labels)
        self._outlet = pylsl.StreamOutlet(info, chunk)

    def close(self):
        lsl.drain(self._outlet)
        del self._outlet


class EyeLinkProgram(LslProgram):
    """Asks for the newest sample 400 times a second, of a tracker that takes one every 4 ms."""

    def __init__(self, name, tracked=EYES):
        labels = ["leftEyeX", "leftEyeY", "rightEyeX", "rightEyeY"]
        labels += ["leftPupilArea", "rightPupilArea", "pixelsPerDegreeX", "pixelsPerDegreeY"]
        labels += ["eyelink_timestamp", "LSL_timestamp"]
        super().__init__(name, 400, 500, labels, "double64")
        self._tracked, self._newest_ms, self._newest = tracked, None, []

    def send(self, number, t):
        tracker_ms = 7_000_000 + math.floor(t * 250) * 4
        if tracker_ms != self._newest_ms:
            (*left, left_size), (*right, right_size) = map(self._eye, EYES)
            self._newest_ms, self._newest = tracker_ms, [*left, *right, left_size, right_size]
        self._outlet.push_sample([*self._newest, 30, 30, tracker_ms, t], t)

    def _eye(self, eye):
        if eye not in self._tracked:
            return 0, 0, 0
        if not (place := self.place(eye)):
            return -32768, -32768, 0
        width, height = SCREEN["size_px"]
        return place[0] * width, place[1] * height, 900


class TobiiProgram(LslProgram):
    def __init__(self, name, rate_hz=120):
        labels = [f"{eye}_{channel}" for eye in EYES for channel in ("x", "y", "pupil")]
        super().__init__(name, rate_hz, 600, labels, "float32", chunk=1200)

    def send(self, number, t):
        eyes = [[*place, 3.5] if (place := self.place(eye)) else [math.nan] * 3 for eye in EYES]
        self._outlet.push_sample([value for eye in eyes for value in eye], t)


class GazepointControl(GazeStandin):
    """Serves one client at a time, and sends only the groups that it has asked for."""

    def __init__(self, rate_hz=150, port=None):
        super().__init__(rate_hz)
        self._listener = socket.create_server(("127.0.0.1", port or free_port()))
        self._listener.setblocking(False)
        self.address = "{}:{}".format(*self._listener.getsockname())
        self._client, self._heard, self._began = None, b"", lsl.now()
        self._calibrates = False

    def calibrate(self):
        """Its own calibration, which mends the miss and starts TIME again."""
        self._calibrates = True

    def send(self, number, t):
        with contextlib.suppress(BlockingIOError):
            self._client, self._heard = self._listener.accept()[0], b""
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if not self._client:
            return
        with contextlib.suppress(OSError):
            self._heard += self._client.recv(4096, socket.MSG_DONTWAIT)
        asked = re.findall(r'ID="ENABLE_SEND_(\w+)" STATE="1"', self._heard.decode())
        text = ""
        if self._calibrates:
            self._calibrates, self._began, self.miss = False, t, (0.0, 0.0)
            text = '<CAL ID="CALIB_RESULT" CALX1="0.50000" CALY1="0.50000" />\r\n'
        if "DATA" in asked:
            groups = self._groups(number, t)
            text += f"<REC {' '.join(groups[name] for name in groups if name in asked)} />\r\n"
        with contextlib.suppress(OSError):
            self._client.sendall(text.encode())

    def _groups(self, number, t):
        groups = {"COUNTER": f'CNT="{number}"', "TIME": f'TIME="{t - self._began:.5f}"'}
        sizes = []
        for eye in EYES:
            side, place = eye[0].upper(), self.place(eye)
            (x, y), valid = place or (0, 0), int(place is not None)
            groups[f"POG_{eye.upper()}"] = (
                f'{side}POGX="{x:.5f}" {side}POGY="{y:.5f}" {side}POGV="{valid}"'
            )
            sizes.append(f'{side}PMM="3.50000" {side}PMMV="{valid}"')
        return groups | {"PUPILMM": " ".join(sizes)}

    def close(self):
        self._listener.close()
        if self._client:
            self._client.close()
