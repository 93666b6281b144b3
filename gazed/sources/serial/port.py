"""What all serial trackers share: the port, and the path from a readable byte to the feed."""

import asyncio
import contextlib
import errno
import os
import sys
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, TypeVar

import serial
from msgspec import Meta

from gazed.errors import GazedError
from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.samples import Sample
from gazed.sources.driver import BaseDriver, Feed

READ_BYTES = 4096
FULL_READ_BYTES = READ_BYTES - 1
START_EVERY_S = 1.25
"""Arduino's `readString` takes a command only after a second of silence."""

_REMEDIES = {
    errno.ENOENT: "Plug the tracker in, or set `port` to its name under /dev/serial/by-id.",
    errno.EACCES: "Add this user to the group `dialout`, and log in again.",
    errno.EAGAIN: "Another program is already using it.",
    errno.EBUSY: "Another program is already using it.",
}


class SerialSettings(SourceSettings, kw_only=True, frozen=True):
    port: Path
    baud: Annotated[int, Meta(gt=0, le=20_000_000)]
    start: tuple[Annotated[int, Meta(ge=0, le=255)], ...] | str = ""
    """Text or byte values that make the device stream. Repeated until it does."""
    stop: tuple[Annotated[int, Meta(ge=0, le=255)], ...] | str = ""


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
        loop = asyncio.get_running_loop()
        failure: asyncio.Future[None] = loop.create_future()
        streaming = False

        def read() -> None:
            nonlocal streaming
            try:
                data = os.read(descriptor, READ_BYTES)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                loop.remove_reader(descriptor)
                failure.set_result(None)
            elif samples := decode(data, now()):
                deliver(samples)
                streaming = True

        with await asyncio.to_thread(self._open) as port:
            descriptor, decode, deliver = port.fileno(), self.decode, feed.samples
            self.restart()
            loop.add_reader(descriptor, read)
            try:
                # Many boards reboot when the port opens, and miss the first start command.
                while not failure.done():
                    if not streaming:
                        _send(port, self.settings.start)
                    await asyncio.wait([failure], timeout=None if streaming else START_EVERY_S)
            finally:
                loop.remove_reader(descriptor)
                _send(port, self.settings.stop)
        raise GazedError(f"{self.settings.port} was disconnected. Check the cable.")

    def _open(self) -> serial.Serial:
        path, baud = self.settings.port, self.settings.baud
        # With glibc 2.42, pyserial 3.5 cannot open at a special rate, but can change to one. This
        # can go with its next release: https://github.com/pyserial/pyserial/issues/805
        special = sys.platform == "linux" and baud not in serial.Serial.BAUDRATES
        try:
            port = serial.Serial(str(path), 38400 if special else baud, timeout=0, exclusive=True)
            if special:
                port._set_special_baudrate(baud)
                port.reset_input_buffer()
        except (OSError, ValueError) as error:
            code = getattr(error, "errno", None)
            cause = os.strerror(code) if code else error
            remedy = _REMEDIES.get(code or 0, "Check `port` and `baud`.")
            raise GazedError(f"Cannot open {path}: {cause}. {remedy}") from error
        # Only some USB adapters have the setting. The clock undoes the bursts of the others.
        with contextlib.suppress(ValueError, NotImplementedError):
            port.set_low_latency_mode(True)
        return port


def _send(port: serial.Serial, command: str | tuple[int, ...]) -> None:
    if command:
        # A port that has gone is noticed by the reader.
        with contextlib.suppress(OSError):
            os.write(
                port.fileno(), command.encode() if isinstance(command, str) else bytes(command)
            )
