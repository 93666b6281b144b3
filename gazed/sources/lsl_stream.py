"""Any numeric LSL stream as a tracker."""

import asyncio
import threading
from array import array
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from gazed import lsl
from gazed.errors import GazedError, suggest
from gazed.profiles import SourceSettings
from gazed.samples import Sample
from gazed.sources.channels import Channel, check_channels, to_sample
from gazed.sources.driver import BaseDriver, Feed

RESOLVE_S = 1.0
CONNECT_S = 3.0
PULL_S = 0.1
MAX_LATENESS_S = 3.0
RATE_TOLERANCE = 0.2
REPEATS = 3
AGES_S = (-1.0, 60.0)
"""A sample whose age is outside these was stamped on some other clock."""


class Settings(SourceSettings, kw_only=True, frozen=True):
    stream: Annotated[str, Meta(pattern=r"^[^']+$")]
    """The stream's name. liblsl's queries cannot hold an apostrophe."""
    channels: tuple[Channel | str, ...]
    """x and y of each eye, by number or by label."""
    pupil_channels: tuple[Channel | str, ...] = ()
    lost_values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        check_channels(self, self.channels, self.pupil_channels)


class Driver(BaseDriver[Settings]):
    Settings = Settings
    patience_s = RESOLVE_S + 2 * CONNECT_S

    async def run(self, feed: Feed) -> None:
        # An inlet has no descriptor to wait on. Its thread blocks in liblsl, without the GIL.
        loop, stop, pylsl = asyncio.get_running_loop(), threading.Event(), lsl.load()

        def publish(samples: list[Sample]) -> None:
            if not stop.is_set():
                feed.samples(samples)

        try:
            await asyncio.to_thread(
                self._pull, pylsl, lambda samples: loop.call_soon_threadsafe(publish, samples), stop
            )
        except (pylsl.util.LostError, pylsl.util.TimeoutError) as error:
            raise GazedError(f"The LSL stream {self.settings.stream!r} has gone.") from error
        finally:
            stop.set()

    def _pull(
        self, pylsl: Any, deliver: Callable[[list[Sample]], object], stop: threading.Event
    ) -> None:
        settings = self.settings
        # liblsl's own recovery is silent, and never ends if the sender comes back changed.
        inlet = pylsl.StreamInlet(self._resolve(pylsl), max_buflen=10, recover=False)
        columns = self._columns(inlet.info(CONNECT_S))
        inlet.time_correction(CONNECT_S)
        inlet.open_stream(CONNECT_S)
        # A float32 stream sends the nearest value that it can hold.
        lost_values = (*settings.lost_values, *array("f", settings.lost_values))
        while not stop.is_set():
            row, stamp = inlet.pull_sample(PULL_S)
            if row is None:
                continue
            rows, stamps = inlet.pull_chunk() if inlet.samples_available() else ([], [])
            offset_s = inlet.time_correction(CONNECT_S)
            samples = [
                to_sample(
                    t + offset_s,
                    [values[i] for i in columns],
                    len(settings.eyes),
                    lost_values,
                )
                for values, t in zip([row, *rows], [stamp, *stamps], strict=True)
            ]
            if len(stamps) >= REPEATS and stamps[-1] == stamps[-REPEATS]:
                raise GazedError(
                    f"Samples of {settings.stream!r} share their timestamps. Its sender must "
                    "stamp each one, or declare its rate, so that LSL can date a chunk."
                )
            now = lsl.now()
            for sample in samples:
                if not AGES_S[0] < now - sample.t < AGES_S[1]:
                    raise GazedError(
                        f"The timestamps of {settings.stream!r} are {sample.t - now:+.1f} s off. "
                        "Its sender must stamp samples with LSL's local_clock()."
                    )
            self.lateness_s = min(MAX_LATENESS_S, max(now - samples[0].t, 0.99 * self.lateness_s))
            deliver(samples)

    def _resolve(self, pylsl: Any) -> Any:
        name, rate_hz = self.settings.stream, self.settings.rate_hz
        # Asking for two waits out the time, and so shows a duplicate.
        found = pylsl.resolve_byprop("name", name, minimum=2, timeout=RESOLVE_S)
        if not found:
            raise GazedError(
                f"There is no LSL stream named {name!r}. Start its sender; if that is on another "
                'machine, set [lsl] scope = "network".'
            )
        if len(found) > 1:
            hosts = ", ".join(sorted({info.hostname() for info in found}))
            raise GazedError(
                f"Several LSL streams are named {name!r} (on {hosts}). Stop all but one."
            )
        (info,) = found
        if info.channel_format() == pylsl.cf_string:
            raise GazedError(f"The LSL stream {name!r} carries text. Name the tracker's numbers.")
        if info.nominal_srate() and abs(info.nominal_srate() / rate_hz - 1) > RATE_TOLERANCE:
            raise GazedError(f"Set rate_hz = {info.nominal_srate():g}, the rate of {name!r}.")
        return info

    def _columns(self, info: Any) -> list[int]:
        labels: list[str] = []
        entry = info.desc().child("channels").child("channel")
        while not entry.empty() and len(labels) < info.channel_count():
            labels.append(entry.child_value("label"))
            entry = entry.next_sibling("channel")
        columns = []
        for channel in self.settings.channels + self.settings.pupil_channels:
            if isinstance(channel, int) and channel <= info.channel_count():
                columns.append(channel - 1)
            elif isinstance(channel, str) and labels.count(channel) == 1:
                columns.append(labels.index(channel))
            else:
                by_label = isinstance(channel, str) and labels and channel not in labels
                raise GazedError(
                    f"{self.settings.stream!r} has no single channel {channel!r}. "
                    + (
                        suggest(str(channel), labels)
                        if by_label
                        else f"Give a number from 1 to {info.channel_count()}."
                    )
                )
        return columns
