"""What all serial trackers share: the port, and the path from a readable byte to the feed."""

import asyncio
import contextlib
import errno
import os
import re
from abc import abstractmethod
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import Annotated, TypeVar

import serial
from msgspec import Meta

from gazed.errors import GazedError
from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.runtime import system
from gazed.samples import Sample
from gazed.sources.channels import ChannelNumber, check_channels
from gazed.sources.driver import BaseDriver, Feed

READ_BYTES = 4096
FULL_READ_BYTES = READ_BYTES - 1
BUFFER_BYTES = 1 << 16
"""As much as Linux keeps. Windows' usual 4 KiB hold only 0.15 s of a JAZZ-novo."""
WAIT_S = 0.05
START_EVERY_S = 1.25
"""Arduino's `readString` takes a command only after a second of silence."""

_REMEDIES = {
    errno.ENOENT: system.REMEDIES.no_port,
    errno.EACCES: system.REMEDIES.port_denied,
    errno.EAGAIN: "Another program is already using it.",
    errno.EBUSY: "Another program is already using it.",
}


class SerialSettings(SourceSettings, kw_only=True, frozen=True):
    port: Path
    baud: Annotated[int, Meta(gt=0, le=20_000_000)]
    start: tuple[Annotated[int, Meta(ge=0, le=255)], ...] | str = ""
    """Text or byte values that make the device stream. Repeated until it does."""
    stop: tuple[Annotated[int, Meta(ge=0, le=255)], ...] | str = ""


class RowSettings(SerialSettings, kw_only=True, frozen=True):
    """Of a tracker whose lines or frames are rows of numbers."""

    channels: tuple[ChannelNumber, ...]
    """x and y of each eye."""
    pupil_channels: tuple[ChannelNumber, ...] = ()
    confidence_channels: tuple[ChannelNumber, ...] = ()
    glints: bool = True
    glint_channels: tuple[ChannelNumber, ...] = ()
    lost_values: tuple[float, ...] = ()
    """What the tracker sends as x or y when it has no eye, or when its amplifier saturates."""

    def __post_init__(self) -> None:
        check_channels(
            self, self.channels, self.pupil_channels, self.confidence_channels, self.glint_channels
        )

    @property
    def all_channels(self) -> tuple[int, ...]:
        """In the order that `to_sample` takes them."""
        return self.channels + self.pupil_channels + self.confidence_channels + self.glint_channels


S = TypeVar("S", bound=SerialSettings)


class SerialDriver(BaseDriver[S]):
    """A serial tracker. Subclasses turn bytes into samples, and do no I/O."""

    patience_s = 4 * START_EVERY_S

    @abstractmethod
    def restart(self) -> None:
        """The port has been opened: what follows does not continue what came before."""

    @abstractmethod
    def decode(self, data: bytes, now: float) -> list[Sample]:
        """The samples that these bytes, read at `now`, complete."""

    async def run(self, feed: Feed) -> None:
        name = system.serial_port_name(self.settings.port)
        decode, deliver = self.decode, feed.samples
        streaming = False

        def take(data: bytes, t: float) -> None:
            nonlocal streaming
            if samples := decode(data, t):
                deliver(samples)
                streaming = True

        read = _read_on_the_loop if system.POLLS_SERIAL_PORTS else _read_in_a_thread
        with await asyncio.to_thread(_open, name, self.settings.baud) as port:
            self.restart()
            reading = asyncio.create_task(read(port, take))
            try:
                # Many boards reboot when the port opens, and miss the first start command.
                while not reading.done():
                    if not streaming:
                        _send(port, self.settings.start)
                    await asyncio.wait([reading], timeout=None if streaming else START_EVERY_S)
                reading.result()
            finally:
                reading.cancel()
                await asyncio.wait([reading])
                _send(port, self.settings.stop)
        raise GazedError(f"{name} was disconnected. Check the cable.")


async def _read_on_the_loop(port: serial.Serial, take: Callable[[bytes, float], None]) -> None:
    """Reads until the port goes. Nothing comes between a readable byte and `take`."""
    loop = asyncio.get_running_loop()
    descriptor = port.fileno()
    gone = asyncio.Event()

    def read() -> None:
        try:
            data = os.read(descriptor, READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            take(data, now())
        else:
            gone.set()

    loop.add_reader(descriptor, read)
    try:
        await gone.wait()
    finally:
        loop.remove_reader(descriptor)


async def _read_in_a_thread(port: serial.Serial, take: Callable[[bytes, float], None]) -> None:
    """The same where no loop can wait on a port. As there, a backlog stays in the port's buffer."""

    def read() -> tuple[bytes, float]:
        data = port.read(1)
        return data + port.read(min(port.in_waiting, READ_BYTES - 1)), now()

    with futures.ThreadPoolExecutor(1) as thread:
        while True:
            reading = thread.submit(read)
            try:
                data, t = await asyncio.wrap_future(reading)
            except OSError:
                return
            finally:
                while not reading.done():  # Windows forgets a cancel that comes before the read.
                    port.cancel_read()
                    futures.wait([reading], WAIT_S)
            if data:
                take(data, t)


def _open(name: str, baud: int) -> serial.Serial:
    # With glibc 2.42, pyserial 3.5 cannot open at a special rate, but can change to one. This
    # can go with its next release: https://github.com/pyserial/pyserial/issues/805
    special = system.SETS_SPECIAL_BAUD_LATER and baud not in serial.Serial.BAUDRATES
    try:
        port = serial.Serial(name, 38400 if special else baud, write_timeout=WAIT_S, exclusive=True)
        if special:
            port._set_special_baudrate(baud)
            port.reset_input_buffer()
    except (OSError, ValueError) as error:
        # On Windows, pyserial gives the number only within its text.
        quoted = re.search(r"Error\((\d+), ", str(error))
        code = int(quoted[1]) if quoted else getattr(error, "errno", None)
        cause = os.strerror(code) if code else error
        remedy = _REMEDIES.get(code or 0, "Check `port` and `baud`.")
        raise GazedError(f"Cannot open {name}: {cause}. {remedy}") from error
    if hasattr(port, "set_buffer_size"):
        port.set_buffer_size(BUFFER_BYTES)
    # Only some USB adapters on Linux have the setting. The clock undoes the bursts of the others.
    with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
        port.set_low_latency_mode(True)
    return port


def _send(port: serial.Serial, command: str | tuple[int, ...]) -> None:
    # A port that has gone is noticed by the reader.
    with contextlib.suppress(OSError):
        port.write(command.encode() if isinstance(command, str) else bytes(command))
