"""What the reader of each kind of data is told, and what it gives."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import msgspec

from gazed.config import Config
from gazed.errors import GazedError
from gazed.profiles import SourceSettings, load_profile
from gazed.samples import Sample
from gazed.session.records import Body
from gazed.sources.drivers import DRIVERS

Samples: TypeAlias = Generator[Sample, None, None]
Happening: TypeAlias = tuple[float, Body | list[bytes]]
"""A time, and a command, a marker's body (which has no `cmd`) or an LSL marker's channels."""


@dataclass
class Source:
    config: Config
    samples: Samples
    """In order of time. They are read as they are needed."""
    expected: int | None
    happenings: Sequence[Happening] = ()
    notes: list[str] = field(default_factory=list)
    """What the user should know. It may grow until the last sample has been read."""
    in_scene: bool = False
    """Gaze is in a scene camera's image, whether or not the configuration has that camera."""
    has_frames: bool = False


def required(lab: Config | None, path: Path, device: str) -> Config:
    if lab is None:
        raise GazedError(
            f"{path} does not say what the screen was like. Give a configuration as --config. "
            f"`gazed init {device}` writes one to fill in."
        )
    return lab


def settings_for(device: str, lab: Config | None) -> SourceSettings:
    """The lab's `[source]` if it is for this kind of device, and else the device's profile.

    The source's own times are kept, so no delay is taken off them.
    """
    profile = load_profile(device)
    if lab and lab.source.driver == profile["driver"]:
        return msgspec.structs.replace(lab.source, delay_ms=0.0)
    kind: type[SourceSettings] = DRIVERS.find(profile["driver"]).Settings
    return msgspec.convert(profile | {"device": device}, kind)


def general(settings: SourceSettings, **changes: object) -> SourceSettings:
    """Without the keys of its driver, which may not suit the changes, and is not run."""
    keys = {key: getattr(settings, key) for key in SourceSettings.__struct_fields__}
    return msgspec.convert(keys | {"driver": "replay", "plane_mm": None} | changes, SourceSettings)
