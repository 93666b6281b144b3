"""Which changes to the configuration a running daemon can take."""

from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from gazed.config import Config

T = TypeVar("T", bound=msgspec.Struct)

_GATE = ("error_limit_deg", "prior", "layouts")
_SIGNAL = ("delay_ms", "median_samples", "min_cutoff_hz", "beta_per_deg", "derivative_cutoff_hz")


def merge(old: Config, new: Config, streams_open: bool) -> tuple[Config, list[str]]:
    """The configuration to run with from now on, and the changed keys that need a restart.

    The headers of LSL outlets and recordings state the screen and the filters. While such streams
    are open, those cannot change without making the headers wrong.
    """
    if old.source.finds_rate:
        new = at_rate(new, old.source.rate_hz)
    fixed = streams_open or old.scene or new.scene or old.source.follows_head
    merged = replace(
        old,
        source=_take(old.source, new.source, _GATE if streams_open else _GATE + _SIGNAL),
        screen=old.screen if fixed else new.screen,
        screen_delay_ms=new.screen_delay_ms,
        calibration=new.calibration,
        lsl=_take(old.lsl, new.lsl, ("markers", "commands")),
    )
    running, wanted = (msgspec.to_builtins(config, enc_hook=str) for config in (merged, new))
    return merged, [name for section in wanted for name in _changed(section, running, wanted)]


def at_rate(config: Config, rate_hz: float) -> Config:
    return replace(config, source=msgspec.structs.replace(config.source, rate_hz=rate_hz))


def changes_signal(old: Config, new: Config) -> bool:
    """Whether the filters have to start afresh."""
    return old.screen != new.screen or _take(old.source, new.source, _SIGNAL) != old.source


def _take(old: T, new: T, keys: tuple[str, ...]) -> T:
    return msgspec.structs.replace(old, **{key: getattr(new, key) for key in keys})


def _changed(section: str, running: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    old, new = running[section], wanted[section]
    if isinstance(old, dict) and isinstance(new, dict):
        return [f"[{section}] {key}" for key in old | new if old.get(key) != new.get(key)]
    return [] if old == new else [f"[{section}]"]
