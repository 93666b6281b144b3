"""Another device's stream in a LabRecorder file, such as an amplifier's."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from gazed.errors import GazedError, suggest
from gazed.formats.xdf_reader import XdfFile
from gazed.geometry.angles import Floats

# pyxdf spaces a regular stream's times evenly between its breaks. By default a dropout of under a
# second is no break, and the times around it then move by up to half its length.
_DROPOUT_S, _DROPOUT_SAMPLES = 0.03, 3


@dataclass(frozen=True)
class OtherStream:
    name: str
    kinds: list[str]
    """Each channel's LSL type, such as "EEG". One that has none has the stream's."""
    rate_hz: float
    """The nominal rate, or 0 for an irregular stream."""
    labels: list[str]
    """A channel that has no label is named by its number, from 1."""
    units: list[str]
    t: Floats
    """On the recorder's clock, and evenly spaced between dropouts if the stream is regular."""
    values: Floats
    """Shape (n, channels)."""

    def channel(self, label: str) -> Floats:
        """The values of the channel that has this label, or else this number."""
        if self.labels.count(label) == 1:
            return self.values[:, self.labels.index(label)]
        if label.isdecimal() and 1 <= int(label) <= len(self.labels):
            return self.values[:, int(label) - 1]
        if label in self.labels:
            raise GazedError(
                f"The stream {self.name!r} has several channels {label!r}. Give one's number."
            )
        raise GazedError(
            f"The stream {self.name!r} has no channel {label!r}. {suggest(label, self.labels)}"
        )


def load_xdf(path: Path, numbers: list[int], **options: Any) -> list[dict[str, Any]]:
    """These streams as pyxdf loads them with these options, or an error for users."""
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    try:
        streams: list[dict[str, Any]] = pyxdf.load_xdf(path, numbers, **options)[0]
    except Exception as error:  # It raises whatever damage happens to lead to.
        raise GazedError(f"Cannot read {path}: {error!r}. It seems to be damaged.") from error
    return streams


def read_stream(path: Path, name: str) -> OtherStream:
    """The one stream of numbers in the file that has this name."""
    every = XdfFile(path).streams
    named = {number: stream for number, stream in every.items() if stream.text("name") == name}
    if not named:
        others = {s.text("name") for s in every.values() if not s.text("desc/gazed/role")}
        remedy = suggest(name, others) if others else "Record it beside gazed's, with LabRecorder."
        raise GazedError(f"{path} has no stream {name!r}. {remedy}")
    if len(named) > 1:
        raise GazedError(f"{path} has {len(named)} streams {name!r}. Give each a name of its own.")
    [(number, stream)] = named.items()
    if stream.text("channel_format") == "string":
        raise GazedError(f"The stream {name!r} has text. Name one that has numbers.")
    if not stream.counts:
        raise GazedError(
            f"The stream {name!r} of {path} has no samples. Start it, and record again."
        )

    [loaded] = load_xdf(
        path,
        [number],
        jitter_break_threshold_seconds=_DROPOUT_S,
        jitter_break_threshold_samples=_DROPOUT_SAMPLES,
    )

    labels = [str(index + 1) for index in range(stream.channels)]
    units = [""] * stream.channels
    kinds = [stream.text("type")] * stream.channels
    for index, entry in enumerate(stream.info.findall("desc/channels/channel")[: stream.channels]):
        labels[index] = entry.findtext("label") or labels[index]
        units[index] = entry.findtext("unit") or ""
        kinds[index] = entry.findtext("type") or kinds[index]
    t = loaded["time_stamps"]
    # pyxdf drops the time of a stray last sample (labstreaminglayer/pylsl#67).
    values = np.asarray(loaded["time_series"])[: len(t)]
    return OtherStream(name, kinds, stream.rate_hz, labels, units, t, values)
