"""What the file of a tracker that gives gaze holds, whoever made the tracker.

Times are in seconds on the file's own clock, and places in pixels from the screen's top left.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area
from gazed.geometry.screen import Pair, Screen
from gazed.samples import SampleBlock

Side: TypeAlias = Literal["left", "right"]
Value: TypeAlias = int | float | str | None
SIDES: tuple[Side, ...] = ("left", "right")


class TimedArea(NamedTuple):
    """An area, in screen fractions, and when within its trial it was on display."""

    area: Area
    start: float = -math.inf
    end: float = math.inf


@dataclass
class FileTrial:
    id: int | str
    start: float
    end: float | None = None
    """None if the file breaks off before it."""
    variables: dict[str, Value] = field(default_factory=dict)
    areas: list[TimedArea] = field(default_factory=list)


class FileMarker(NamedTuple):
    t: float
    text: str
    value: str | None = None


@dataclass
class FileFixation:
    """A known fixation, of which the tracker tells only where each eye's gaze was."""

    t: float
    target: Pair
    gaze: dict[Side, Pair] = field(default_factory=dict)
    error_deg: dict[Side, float] = field(default_factory=dict)


@dataclass
class FileValidation:
    """A validation, with the tracker's own figures."""

    t: float
    accuracy_deg: list[float] = field(default_factory=list)
    """Of each eye, or of both together."""
    precision_rms_deg: float | None = None
    precision_sd_deg: float | None = None
    fixations: list[FileFixation] = field(default_factory=list)


@dataclass
class SessionLog:
    """All that happened beside the samples."""

    trials: list[FileTrial] = field(default_factory=list)
    markers: list[FileMarker] = field(default_factory=list)
    calibrations: list[float] = field(default_factory=list)
    """When the tracker itself was calibrated."""
    validations: list[FileValidation] = field(default_factory=list)
    checks: list[FileFixation] = field(default_factory=list)


@dataclass
class TrackerFile:
    """One person's recording."""

    participant: str
    name: str
    """What tells it from the other recordings of its file."""
    size_px: tuple[int, int]
    screen: Screen | None
    """None if the file does not say how large a degree is."""
    eyes: tuple[Side, ...]
    rate_hz: float
    pupil_unit: str
    blocks: Callable[[], Iterator[SampleBlock]]
    recorded: list[tuple[float, float]]
    """The start and end of each time in which the tracker was recording."""
    log: SessionLog
    notes: list[str]
    """What the user should know. It may grow until the last block has been read."""
    sample_count: int | None = None
    started: datetime | None = None
    rate_changes: list[tuple[float, float]] = field(default_factory=list)
    """Each time from which the tracker ran at another rate, and that rate."""


def sample_block(t: Floats, gaze: Floats, pupil: Floats | None) -> SampleBlock:
    """Samples from each eye's x and y, and any sizes. An eye that lacks x or y is lost."""
    pairs = gaze.reshape(len(t), -1, 2)
    seen = np.asarray(np.isfinite(pairs).all(axis=2))
    eye = np.where(seen[:, :, None], pairs, np.nan).reshape(gaze.shape)
    if pupil is not None:
        pupil = np.where(seen & (pupil > 0), pupil, np.nan)
    return SampleBlock(t, eye, seen.any(axis=1).astype(float), pupil)


def value_of(text: str) -> Value:
    """The number that a text spells, where nothing is lost by that, and else the text itself."""
    digits = text.removeprefix("-")
    whole, point, decimals = digits.partition(".")
    is_plain = text.isascii() and whole.isdigit() and len(digits) <= _MOST_DIGITS
    if not is_plain or (whole.startswith("0") and whole != "0"):
        return text
    if not point:
        return int(text)
    return float(text) if decimals.isdigit() else text


_MOST_DIGITS = 15
