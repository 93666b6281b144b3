"""Any numeric LSL stream as a tracker."""

import asyncio
import math
import re
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from gazed import lsl
from gazed.errors import GazedError, suggest
from gazed.profiles import SourceSettings
from gazed.samples import PER_EYE, Sample
from gazed.signal.clock import DeviceClock
from gazed.signal.stamps import MAX_BACKLOG_S, StampClock
from gazed.sources.channels import ChannelNumber, check_channels, to_sample
from gazed.sources.driver import BaseDriver, Feed

RESOLVE_S = 1.0
CONNECT_S = 3.0
PULL_S = 0.1
RATE_TOLERANCE = 0.2
CONFIDENCE_WORDS = {"confidence", "conf", "validity", "valid"}
FULL_SCALE = (2**31 - 1, -(2**31), 2**32 - 1)
"""The ends of 32-bit integers, which senders use for a lost eye and no tracker measures."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


class Described(NamedTuple):
    """What a stream's header says of one channel."""

    label: str
    type: str = ""
    eye: str = ""


class StreamSettings(SourceSettings, kw_only=True, frozen=True):
    stream: Annotated[str, Meta(pattern=r"^[^']+$")]
    """The stream's name. liblsl's queries cannot hold an apostrophe."""
    channels: tuple[ChannelNumber | str, ...]
    """x and y of each eye, by number or by label."""
    pupil_channels: tuple[ChannelNumber | str, ...] = ()
    confidence_channels: tuple[ChannelNumber | str, ...] | None = None
    """One for each eye. By default, those that the stream describes as such."""
    glints: bool = True
    glint_channels: tuple[ChannelNumber | str, ...] = ()
    lost_values: tuple[float, ...] = ()
    lost_at_zero: bool = False
    """An eye is lost where its x and y are both 0."""
    clock_channel: str = ""
    """The label of the tracker's own time in ms, for a sender that polls it, if it has one."""

    def __post_init__(self) -> None:
        confidence = self.confidence_channels or ()
        check_channels(self, self.channels, self.pupil_channels, confidence, self.glint_channels)


class StreamDriver(BaseDriver[StreamSettings]):
    Settings = StreamSettings
    patience_s = backlog_s = RESOLVE_S + 2 * CONNECT_S

    async def run(self, feed: Feed) -> None:
        # An inlet has no descriptor to wait on. Its thread blocks in liblsl, without the GIL.
        loop = asyncio.get_running_loop()
        stop = threading.Event()
        pylsl = lsl.load()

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
        # Unless asked for single samples, Tobii's sender saves 1200 up.
        inlet = pylsl.StreamInlet(
            self._resolve(pylsl), max_buflen=10, max_chunklen=1, recover=False
        )
        reader = StreamReader(settings, _described(inlet.info(CONNECT_S)), self.losses)
        inlet.time_correction(CONNECT_S)
        inlet.open_stream(CONNECT_S)
        clock = StampClock(settings.rate_hz, self.losses)
        while not stop.is_set():
            offset_s = inlet.time_correction(CONNECT_S)  # Now, while no sample waits for it.
            row, stamp = inlet.pull_sample(PULL_S)
            if row is None:
                continue
            rows, stamps = inlet.pull_chunk() if inlet.samples_available() else ([], [])
            read = reader.samples(stamp, row)
            for t, values in zip(stamps, rows, strict=True):
                read += reader.samples(t, values)
            for sample in read:
                sample.t += offset_s
            now = lsl.now()
            if read and (samples := clock.stamp(read, now)):
                lateness_s = max(now - samples[0].t, 0.99 * self.lateness_s)
                self.lateness_s = min(MAX_BACKLOG_S, lateness_s)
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
        stated_hz = 0 if self.settings.finds_rate else info.nominal_srate()
        if stated_hz and abs(stated_hz / rate_hz - 1) > RATE_TOLERANCE:
            raise GazedError(f"Set rate_hz = {stated_hz:g}, the rate of {name!r}.")
        return info


def _described(info: Any) -> list[Described]:
    described, entry = [], info.desc().child("channels").child("channel")
    for _ in range(info.channel_count()):
        described.append(Described(*map(entry.child_value, Described._fields)))
        entry = entry.next_sibling("channel")
    return described


class StreamReader:
    """Makes samples of one stream's rows, live or from a file. Give it them in order."""

    def __init__(
        self, settings: StreamSettings, described: list[Described], losses: Counter[str]
    ) -> None:
        self._settings = settings
        labels = [each.label for each in described]

        def columns(channels: Sequence[int | str]) -> list[int]:
            return [_column(settings.stream, channel, labels) for channel in channels]

        eye = columns(settings.channels)
        if settings.confidence_channels is None:
            confidence = confidence_columns(described, eye[::PER_EYE])
        else:
            confidence = columns(settings.confidence_channels)
        self._columns = eye + columns(settings.pupil_channels) + confidence
        self._columns += columns(settings.glint_channels)
        # A float32 stream sends the nearest value that it can hold.
        lost = (*settings.lost_values, *FULL_SCALE)
        self._lost = frozenset((*lost, *array("f", lost)))
        has_clock = settings.clock_channel != "" and settings.clock_channel in labels
        self._clock_column = labels.index(settings.clock_channel) if has_clock else None
        self._clock = DeviceClock(losses)
        self._device_s = -math.inf

    def samples(self, t: float, row: Sequence[float]) -> list[Sample]:
        """The samples whose time is known with this row, which was stamped `t`. Usually one."""
        settings = self._settings
        values = [row[column] for column in self._columns]
        if settings.lost_at_zero:
            for x in range(0, len(settings.channels), PER_EYE):
                if values[x] == values[x + 1] == 0:
                    values[x] = math.nan
        sample = to_sample(t, values, settings, self._lost, len(settings.glint_channels))
        if self._clock_column is None:
            return [sample]
        # The stamp is only when the sender asked, and it may have got the same sample again.
        device_s = row[self._clock_column] / 1000
        if device_s == self._device_s or not math.isfinite(device_s + t):
            return []
        if device_s < self._device_s:
            self._clock.reset()
        sample.t = self._device_s = device_s
        return self._clock.stamp([sample], t)


def _column(stream: str, channel: int | str, labels: list[str]) -> int:
    if isinstance(channel, int) and channel <= len(labels):
        return channel - 1
    if isinstance(channel, str) and labels.count(channel) == 1:
        return labels.index(channel)
    remedy = f"Give a number from 1 to {len(labels)}."
    if isinstance(channel, str) and any(labels) and channel not in labels:
        remedy = suggest(channel, labels)
    raise GazedError(f"{stream!r} has no single channel {channel!r}. {remedy}")


def confidence_columns(described: list[Described], x_columns: list[int]) -> list[int]:
    """Each eye's confidence or flag, if the stream has any: the one described most like its x."""
    labels = [each.label for each in described]
    # Gazepoint's way: BPOGV goes with BPOGX.
    flags = [labels[x].removesuffix("X") + "V" for x in x_columns if labels[x].endswith("X")]
    if len(flags) == len(x_columns) and all(flag in labels for flag in flags):
        return [labels.index(flag) for flag in flags]
    words = [{word.lower() for word in _WORD.findall(" ".join(each))} for each in described]
    found = [column for column, own in enumerate(words) if own & CONFIDENCE_WORDS]
    columns = []
    for x in x_columns if found else ():
        likeness = [(described[c].eye == described[x].eye, len(words[c] & words[x])) for c in found]
        if likeness.count(max(likeness)) > 1:
            raise GazedError(
                f"Channels {[column + 1 for column in found]} of the LSL stream all tell of "
                "validity. Give one for each eye in confidence_channels, or [] to use none."
            )
        columns.append(found[likeness.index(max(likeness))])
    return columns
