"""What the importer of each format gives: samples, and what happened meanwhile."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeAlias

import msgspec

from gazed.calibration.targets import Phases
from gazed.config import Config
from gazed.profiles import SourceSettings, load_profile
from gazed.protocol.results import Body
from gazed.samples import Sample, SampleBlock
from gazed.session.facts import Fact
from gazed.sources.drivers import DRIVERS
from gazed.sources.replay.cues import Cue

_SMOOTH_HZ = 50

Samples: TypeAlias = Generator[Sample | SampleBlock, None, None]


class Logged(NamedTuple):
    """A message that goes into the recording as it is, such as a marker."""

    t: float
    topic: str
    body: Body


class LslMarker(NamedTuple):
    """A sample of a marker stream, which may turn out to be a command."""

    t: float
    channels: list[bytes]


Happening: TypeAlias = Cue | Logged | LslMarker | Fact


@dataclass
class Source:
    config: Config
    samples: Samples
    """In order of time. They are read as they are needed."""
    expected: int | None
    """How many samples there will be, if that is known."""
    happenings: Sequence[Happening] = ()
    targets: Phases = Phases()  # noqa: RUF009
    notes: list[str] = field(default_factory=list)
    """What the user should know. It may grow until the last sample has been read."""
    in_scene: bool = False
    """Gaze is in a scene camera's image, whether or not the configuration has that camera."""
    has_frames: bool = False
    started: datetime | None = None
    """When the data was recorded, if it says."""
    start_t: float | None = None
    """When the session begins, if that is before its first sample."""
    name: str | None = None
    """What tells it from the other sources of its file, if there are any."""
    screen_from_data: bool = False
    """The screen's geometry was worked out from the data, so the user should see it."""


def smoothing_samples(rate_hz: float) -> int:
    """So many samples make one of `gaze.smooth`, which nobody watches during an import."""
    return min(max(1, round(rate_hz / _SMOOTH_HZ)), 1000)


def settings_for(device: str, lab: Config | None) -> SourceSettings:
    """The lab's `[source]` if it is for this kind of device, and else the device's profile.

    The source's own times are kept, so no delay is taken off them.
    """
    profile = load_profile(device)
    if lab and lab.source.driver == profile["driver"]:
        return msgspec.structs.replace(lab.source, delay_ms=0.0)
    kind: type[SourceSettings] = DRIVERS.find(profile["driver"]).Settings
    return msgspec.convert(profile | {"device": device}, kind)


def without_driver(settings: SourceSettings, **changes: object) -> SourceSettings:
    """The settings with these changes, less the keys of their driver, which is not run."""
    keys = {key: getattr(settings, key) for key in SourceSettings.__struct_fields__}
    return msgspec.convert(keys | {"driver": "replay", "plane_mm": None} | changes, SourceSettings)
