"""A mapper as the daemon holds it, and as it crosses to and from the worker."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gazed.angles import Floats
from gazed.screen import Screen

Rows = tuple[Floats, Floats, Floats]
"""Times, eye samples and their targets."""


class Facts(Struct, frozen=True, kw_only=True):
    """What is stored beside a calibration. A file from `gazed fit` has few of them."""

    id: str = ""
    why: str = "fitted offline"
    t: float | None = None
    device: str | None = None
    error_limit_deg: float | None = None
    prior: dict[str, Any] = {}
    signal: dict[str, Any] = {}
    participant: str | None = None
    samples: str | None = None
    """The id under which the samples that it was fitted to are stored."""
    fit: str | None = None
    """The mapper that this one is, but for anchors."""
    anchor: str | None = None
    """The mapper that its latest anchor made."""
    unconfirmed: bool = False
    """It rests on one anchor after a shift of the signal."""
    before_anchor: str | None = None
    """The mapper that `undo` returns to."""
    run: str = ""
    """The daemon's run, within which alone `epoch` means something."""
    epoch: int = 0
    source_state: dict[str, Any] = {}


class Entry(Struct, frozen=True):
    facts: Facts
    calibration: bytes
    """JSON that only the worker opens, since it needs SciPy."""
    definition: dict[str, Any] | None
    report: dict[str, Any]
    last_anchor: dict[str, Any] | None
    screen: Screen
    not_stored: str | None = None


class Setting(Struct, frozen=True):
    """What every job needs to know."""

    screen: Screen
    storage: Path
