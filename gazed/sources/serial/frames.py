"""A serial tracker that sends binary frames of one length, which its profile describes.

Such frames have no checksum, and sync bytes also occur among the values. So the decoder trusts a
place in the stream only once several frames in a row are well formed, and their counters agree.
"""

from typing import Annotated, Literal

from msgspec import Meta

from gazed.errors import GazedError
from gazed.samples import Sample
from gazed.signal.clock import LATE_S, ArrivalClock, DeviceClock
from gazed.sources.channels import to_sample
from gazed.sources.serial.port import FULL_READ_BYTES, RowSettings, SerialDriver

FRAMES_TO_ALIGN = 3

Byte = Annotated[int, Meta(ge=0, le=255)]
ByteIndex = Annotated[int, Meta(ge=0)]
Width = Annotated[int, Meta(ge=1, le=4)]


class FrameSettings(RowSettings, kw_only=True, frozen=True):
    sync: Annotated[tuple[Byte, ...], Meta(min_length=1)]
    frame_bytes: Annotated[int, Meta(le=1024)]
    last_byte: tuple[Byte, Byte] | None = None
    """The lowest and the highest value that may end a frame."""
    counter_at: ByteIndex | None = None
    counter_bytes: Width = 1
    values_at: ByteIndex
    """Where channel 1 starts. The others follow it directly."""
    value_bytes: Width
    value_count: Annotated[int, Meta(ge=1)] | None = None
    """How many channels there are, where something else follows them."""
    signed: bool = False
    byte_order: Literal["big", "little"] = "big"

    def __post_init__(self) -> None:
        super().__post_init__()
        channel = max(self.all_channels)
        if self.value_count and channel > self.value_count:
            raise GazedError(f"there is no channel {channel}. Give 1 to {self.value_count}.")
        ends = {
            "sync": len(self.sync),
            f"channel {channel}": self.values_at + channel * self.value_bytes,
            "the counter": (self.counter_at or 0) + self.counter_bytes,
        }
        for part, end in ends.items():
            if end > self.frame_bytes:
                raise GazedError(
                    f"{part} needs {end} bytes, but frame_bytes is {self.frame_bytes}."
                )


class FrameDriver(SerialDriver[FrameSettings]):
    Settings = FrameSettings

    def __init__(self, settings: FrameSettings) -> None:
        super().__init__(settings)
        self._sync, self._size = bytes(settings.sync), settings.frame_bytes
        self._sync_starts = tuple(self._sync[:n] for n in range(1, len(self._sync) + 1))
        self._offsets = [
            settings.values_at + (channel - 1) * settings.value_bytes
            for channel in settings.all_channels
        ]
        self._modulo = 256**settings.counter_bytes
        self._wire_s = self._size * 10 / settings.baud
        self._arrivals = ArrivalClock(settings.rate_hz, self.losses, self.interrupted)
        self._clock = DeviceClock(self.losses, self.interrupted)
        self.restart()

    def restart(self) -> None:
        self._pending = b""
        self._aligned = False
        self._counter: int | None = None
        self._index = 0
        self._clock.reset()

    def decode(self, data: bytes, now: float) -> list[Sample]:
        full_read = len(data) >= FULL_READ_BYTES
        data = self._pending + data
        samples: list[Sample] = []
        at = 0
        while len(data) - at >= self._size * (1 if self._aligned else FRAMES_TO_ALIGN):
            if not self._aligned:
                self._aligned = self._aligns(data, at)
                if not self._aligned:
                    at += 1
                    continue
                self._resume(self._counter_of(data, at), now)
            whole = self._is_whole(data, at)
            if whole is None:
                break
            if whole and self._is_frame(data, at, self._counter):
                samples.append(self._sample(data, at))
                at += self._size
            else:
                self._aligned = False
                self.losses["corrupt_stretches"] += 1
                if not whole:
                    at += 1
        self._pending = data[at:]
        if self.settings.counter_at is None:
            held_s = len(self._pending) // self._size / self.settings.rate_hz
            return self._arrivals.stamp(samples, now - self._wire_s - held_s, full_read)
        return self._clock.stamp(samples, now - self._wire_s) if samples else samples

    def _counter_of(self, data: bytes, at: int) -> int | None:
        if self.settings.counter_at is None:
            return None
        at += self.settings.counter_at
        return int.from_bytes(data[at : at + self.settings.counter_bytes], self.settings.byte_order)

    def _is_frame(self, data: bytes, at: int, counter: int | None) -> bool:
        low, high = self.settings.last_byte or (0, 255)
        return (
            data.startswith(self._sync, at)
            and low <= data[at + self._size - 1] <= high
            and (counter is None or self._counter_of(data, at) == counter % self._modulo)
        )

    def _aligns(self, data: bytes, at: int) -> bool:
        first = self._counter_of(data, at)
        # Without a last byte to check, a value that repeats the sync byte would pass for it.
        shifted = data.endswith(self._sync_starts, at, at + self._size)
        if shifted and not self.settings.last_byte:
            return False
        return all(
            self._is_frame(data, at + n * self._size, None if first is None else first + n)
            for n in range(FRAMES_TO_ALIGN)
        )

    def _is_whole(self, data: bytes, at: int) -> bool | None:
        """Whether the next frame starts where it should; None if that is worth waiting for.

        A frame that has lost bytes ends with the start of the next. Only a frame that looks like
        that is kept waiting, so that the others go out a period sooner.
        """
        end = at + self._size
        following = data[end : end + len(self._sync)]
        if not self._sync.startswith(following):
            return False
        if following == self._sync or self.settings.last_byte:
            return True
        body = data[at + 1 : end]
        return None if self._sync in body or body.endswith(self._sync_starts) else True

    def _resume(self, counter: int | None, now: float) -> None:
        if counter is not None and self._counter is not None:
            missing = (counter - self._counter) % self._modulo
            resumes_s = (self._index + missing) / self.settings.rate_hz
            if resumes_s < self._clock.device_time(now) + LATE_S:
                self._index += missing
                self.losses["samples"] += missing
            else:
                # More frames than there was time for. The clock notices any time that it took.
                self.losses["restarts"] += 1
                self.interrupted()
        self._counter = counter

    def _sample(self, data: bytes, at: int) -> Sample:
        settings = self.settings
        order, width = settings.byte_order, settings.value_bytes
        values = [
            int.from_bytes(data[at + offset : at + offset + width], order, signed=settings.signed)
            for offset in self._offsets
        ]
        t = self._index / settings.rate_hz
        self._index += 1
        if self._counter is not None:
            self._counter += 1
        return to_sample(t, values, settings, settings.lost_values, len(settings.glint_channels))
