"""A Gazepoint tracker, as a client of Gazepoint Control's Open Gaze server.

It only asks for records, so the tracker's calibration and other clients are left as they are.
"""

import asyncio
import math
from typing import Annotated

from msgspec import Meta

from gazed.errors import GazedError
from gazed.lsl import now
from gazed.profiles import SourceSettings
from gazed.protocol.open_gaze import decode_answer, encode
from gazed.samples import Sample
from gazed.signal.clock import DeviceClock
from gazed.sources.channels import to_sample
from gazed.sources.driver import BaseDriver, Feed

READ_BYTES = 1 << 16
CONNECT_S = 2.0
_GROUPS = {"left": "POG_LEFT", "right": "POG_RIGHT", "both": "POG_BEST"}
_PREFIXES = {"left": "L", "right": "R", "both": "B"}


class GazepointSettings(SourceSettings, kw_only=True, frozen=True):
    address: Annotated[str, Meta(pattern=r"^[\w.-]+:\d{1,5}$")]
    """The host and port of Gazepoint Control."""

    def __post_init__(self) -> None:
        if not 0 < self.port < 1 << 16:
            raise GazedError(f"there is no port {self.port}. Gazepoint Control's is usually 4242.")

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0]

    @property
    def port(self) -> int:
        return int(self.address.rpartition(":")[2])


class GazepointDriver(BaseDriver[GazepointSettings]):
    Settings = GazepointSettings

    def __init__(self, settings: GazepointSettings) -> None:
        super().__init__(settings)
        self._prefixes = [_PREFIXES[eye] for eye in settings.eyes]
        self._clock = DeviceClock(self.losses)
        self._pending = b""
        self._device_s = -math.inf
        self._count: int | None = None

    async def run(self, feed: Feed) -> None:
        settings = self.settings
        try:
            async with asyncio.timeout(CONNECT_S):
                reader, writer = await asyncio.open_connection(settings.host, settings.port)
        except OSError as error:
            raise GazedError(
                f"Gazepoint Control does not answer at {settings.address}. Start it, and check "
                "`address` against the port in its settings."
            ) from error
        self._pending, self._count = b"", None
        self._restart_clock()
        try:
            gaze = [_GROUPS[eye] for eye in settings.eyes]
            for group in ("COUNTER", "TIME", *gaze, "PUPILMM", "DATA"):
                writer.write(encode("SET", {"ID": f"ENABLE_SEND_{group}", "STATE": 1}))
            while data := await reader.read(READ_BYTES):
                self.take(data, now(), feed)
        except OSError:
            pass  # A reset is as good as a close.
        finally:
            writer.close()
        raise GazedError(f"Gazepoint Control at {settings.address} has closed the connection.")

    def take(self, data: bytes, arrived: float, feed: Feed) -> None:
        """Passes on the samples that these bytes complete."""
        *lines, self._pending = (self._pending + data).split(b"\n")
        if len(self._pending) > READ_BYTES:
            raise GazedError(f"{self.settings.address} does not speak Open Gaze. Check `address`.")
        samples: list[Sample] = []
        for line in lines:
            message = decode_answer(line)
            if message is None:
                self._refuse(line)
            elif message.tag == "CAL" and message.values.get("ID") == "CALIB_RESULT":
                feed.recalibrated()
            elif message.tag == "REC" and (sample := self._read(line, message.values)):
                if sample.t < self._device_s:
                    # TIME counts from the last calibration. The samples before have no place on it.
                    if samples:
                        self.losses["undatable_samples"] += len(samples)
                    samples = []
                    self._restart_clock()
                    feed.recalibrated()
                if sample.t > self._device_s:
                    self._device_s = sample.t
                    samples.append(sample)
        if samples and (dated := self._clock.stamp(samples, arrived)):
            feed.samples(dated)

    def _restart_clock(self) -> None:
        self._clock.reset()
        self._device_s = -math.inf

    def _read(self, line: bytes, fields: dict[str, str]) -> Sample | None:
        """A record's sample, at the tracker's own time."""
        try:
            t, count = float(fields["TIME"]), int(fields["CNT"])
            values = [float(fields[f"{eye}POG{axis}"]) for eye in self._prefixes for axis in "XY"]
            if self.settings.pupil_unit:
                values += [_pupil_mm(fields, eye) for eye in self._prefixes]
            values += [float(fields[f"{eye}POGV"]) for eye in self._prefixes]
        except (KeyError, ValueError):
            t = math.nan
        if not math.isfinite(t):
            self._refuse(line)
            return None
        if self._count is not None and count > self._count + 1:
            self.losses["samples"] += count - self._count - 1
        self._count = count
        return to_sample(t, values, self.settings, lost=(), glints=0)

    def _refuse(self, line: bytes) -> None:
        if line.strip():
            self.losses["malformed"] += 1
            self.unread = line[:80]


def _pupil_mm(fields: dict[str, str], prefix: str) -> float:
    """One pupil's diameter, or the mean of both. Servers before API 2.4 give none."""
    sides = "LR" if prefix == "B" else prefix
    sizes = [float(fields[f"{side}PMM"]) for side in sides if fields.get(f"{side}PMMV") == "1"]
    return sum(sizes) / len(sizes) if len(sizes) == len(sides) else math.nan
