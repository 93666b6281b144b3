"""Any numeric LSL stream as a tracker."""

import asyncio
import re
import threading
from array import array
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from gazed import lsl
from gazed.errors import GazedError, suggest
from gazed.profiles import SourceSettings
from gazed.samples import PER_EYE, Sample
from gazed.signal.stamps import StampClock
from gazed.sources.channels import Channel, check_channels, to_sample
from gazed.sources.driver import BaseDriver, Feed

RESOLVE_S = 1.0
CONNECT_S = 3.0
PULL_S = 0.1
MAX_LATENESS_S = 3.0
RATE_TOLERANCE = 0.2
CONFIDENCE_WORDS = {"confidence", "conf", "validity", "valid"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


class Described(NamedTuple):
    """What a stream's header says of one channel."""

    label: str
    type: str = ""
    eye: str = ""


class StreamSettings(SourceSettings, kw_only=True, frozen=True):
    stream: Annotated[str, Meta(pattern=r"^[^']+$")]
    """The stream's name. liblsl's queries cannot hold an apostrophe."""
    channels: tuple[Channel | str, ...]
    """x and y of each eye, by number or by label."""
    pupil_channels: tuple[Channel | str, ...] = ()
    confidence_channels: tuple[Channel | str, ...] | None = None
    """One for each eye. By default, those that the stream describes as such."""
    glints: bool = True
    glint_channels: tuple[Channel | str, ...] = ()
    lost_values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        confidence = self.confidence_channels or ()
        check_channels(self, self.channels, self.pupil_channels, confidence, self.glint_channels)


class StreamDriver(BaseDriver[StreamSettings]):
    Settings = StreamSettings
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
        sample = sampler(settings, _described(inlet.info(CONNECT_S)))
        inlet.time_correction(CONNECT_S)
        inlet.open_stream(CONNECT_S)
        clock = StampClock(settings.rate_hz, self.losses)
        while not stop.is_set():
            row, stamp = inlet.pull_sample(PULL_S)
            if row is None:
                continue
            rows, stamps = inlet.pull_chunk() if inlet.samples_available() else ([], [])
            offset_s = inlet.time_correction(CONNECT_S)
            read = [
                sample(t + offset_s, values)
                for values, t in zip([row, *rows], [stamp, *stamps], strict=True)
            ]
            if samples := clock.stamp(read, now := lsl.now()):
                lateness_s = max(now - samples[0].t, 0.99 * self.lateness_s)
                self.lateness_s = min(MAX_LATENESS_S, lateness_s)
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


def _described(info: Any) -> list[Described]:
    described, entry = [], info.desc().child("channels").child("channel")
    for _ in range(info.channel_count()):
        described.append(Described(*map(entry.child_value, Described._fields)))
        entry = entry.next_sibling("channel")
    return described


def sampler(
    settings: StreamSettings, described: list[Described]
) -> Callable[[float, Sequence[float]], Sample]:
    """What makes a sample of a time and a row of this stream, live or from a file."""
    named = settings.channels + settings.pupil_channels + (settings.confidence_channels or ())
    labels = [each.label for each in described]
    columns = [_column(settings.stream, channel, labels) for channel in named]
    if settings.confidence_channels is None:
        columns += confidence_columns(described, columns[: len(settings.channels) : PER_EYE])
    glints = [_column(settings.stream, channel, labels) for channel in settings.glint_channels]
    columns += glints
    # A float32 stream sends the nearest value that it can hold.
    lost_values = (*settings.lost_values, *array("f", settings.lost_values))
    return lambda t, row: to_sample(
        t, [row[i] for i in columns], settings, lost_values, len(glints)
    )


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
