"""Ober JAZZ-novo: 500 packets a second, each with two samples.

A packet has 56 bytes: three zeros, the earlier sample at 3, a counter at 26, the later sample at
31, a CRC at 53 and the variant at 55. A sample is 12 bits of y, then 12 of x.
"""

import math
import struct
from binascii import crc_hqx
from typing import Any

import msgspec

from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.signal.clock import LATE_S, DeviceClock, PacketCounter
from gazed.sources.serial.jazz_window import SlidingWindow
from gazed.sources.serial.port import SerialDriver, SerialSettings

SYNC = bytes(3)
PACKET_BYTES = 56
OLD_VARIANT = 0xFF
VARIANT_VOTES = 3
COUNTER_SLACK_S = 0.5

# Each sample is read with the byte before it, which makes a whole 32-bit word.
_fields = struct.Struct(">2xI18xBxH2xI18xB2xB").unpack_from


class JazzDriver(SerialDriver[SerialSettings]):
    Settings = SerialSettings

    def __init__(self, settings: SerialSettings) -> None:
        super().__init__(settings)
        self._window = SlidingWindow()
        self._clock = DeviceClock(self.losses)
        self._period_s = 1 / settings.rate_hz
        self._wire_s = PACKET_BYTES * 10 / settings.baud
        self.restart()

    def restart(self) -> None:
        self._pending = b""
        self._aligned = False
        self._old_votes = 0
        self._counter = PacketCounter(1 << 16)
        self._index = 0
        self._clock.reset()
        self._window.skip(math.inf)

    def decode(self, data: bytes, now: float) -> list[Sample]:
        data = self._pending + data
        samples: list[Sample] = []
        at, last_start = 0, len(data) - PACKET_BYTES
        while at <= last_start:
            # Three zeros also occur inside packets, so only the CRC confirms the alignment.
            if data.startswith(SYNC, at) and not crc_hqx(data[at : at + 55], 0xFFFF):
                self._packet(data, at, now, samples)
                at += PACKET_BYTES
            else:
                if self._aligned:
                    self._aligned = False
                    self.losses["corrupt_stretches"] += 1
                found = data.find(SYNC, at + 1)
                at = found if found >= 0 else len(data) - len(SYNC) + 1
        self._pending = data[at:]
        return self._clock.stamp(samples, now - self._wire_s) if samples else samples

    def _packet(self, data: bytes, at: int, now: float, out: list[Sample]) -> None:
        first, moves, counter, second, later_moves, variant = _fields(data, at)
        if missing := self._counter.missing(counter):
            self._skip(missing, counter, now)
        self._aligned = True
        # The CRC does not cover the variant, and one bad byte must not invent or hide a move.
        votes = self._old_votes + (1 if variant == OLD_VARIANT else -1)
        if -VARIANT_VOTES <= votes <= VARIANT_VOTES:
            self._old_votes = votes
        if votes > 0:
            moves = later_moves = None
        t, push = self._index * self._period_s, self._window.push
        self._index += 2
        push(t, first & 0xFFF, first >> 12 & 0xFFF, moves, out)
        push(t + self._period_s, second & 0xFFF, second >> 12 & 0xFFF, later_moves, out)

    def _skip(self, packets: int, counter: int, now: float) -> None:
        resumes_s = (self._index + 2 * packets) * self._period_s
        if resumes_s < self._clock.device_time(now) + COUNTER_SLACK_S:
            self._index += 2 * packets
            self.losses["samples"] += 2 * packets
            self._window.skip(2 * packets)
        elif counter > 2 or not self._aligned or self._is_late(now):
            # More packets than there was time for, and not merely a counter that wraps before
            # 16 bits: the device has restarted. The clock will notice any time that it took.
            self.losses["restarts"] += 1
            self._window.skip(math.inf)

    def _is_late(self, now: float) -> bool:
        return self._clock.device_time(now) - self._index * self._period_s > LATE_S

    def calibrating(self) -> None:
        self._window.forget_errors()

    def state(self) -> dict[str, Any]:
        return {"window_offset": [round(axis) for axis in self._window.offset]}

    def restore(self, state: dict[str, Any]) -> None:
        try:
            offset = msgspec.convert(state.get("window_offset"), tuple[int, int])
        except msgspec.ValidationError as error:
            raise GazedError(f"The stored window offset is damaged: {error}.") from error
        self._window.skip(math.inf)
        self._window.offset = [float(axis) for axis in offset]
