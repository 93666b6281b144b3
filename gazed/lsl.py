"""The LSL clock, and liblsl configured so that it stays within the chosen scope."""

import configparser
import os
import re
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from gazed.errors import GazedError

# No ListenAddress or Interfaces: with them, a LabRecorder on default settings misses outlets.
_MACHINE_SCOPE = """\
[multicast]
ResolveScope = machine
[lab]
KnownPeers = {127.0.0.1}
[tuning]
MulticastMinRTT = 0.02
UnicastMinRTT = 0.2
[log]
level = -2
"""
_VALUES = {
    "ResolveScope": "machine|link|site|organization|global",
    "IPv6": "(disable|allow|force)d?|allowed",
}

_scope = "machine"


class Unavailable(GazedError):
    """There is no liblsl. Everything else works without it."""


@cache
def _pylsl() -> Any:
    try:
        return import_module("pylsl")
    except RuntimeError as error:
        raise Unavailable(
            "LSL is off because liblsl was not found; pylsl's wheel has none on Arm or with an "
            "old glibc. Run `conda install -c conda-forge liblsl` and set PYLSL_LIB to the "
            "path of its liblsl.so."
        ) from error


def configure(scope: str) -> None:
    """Choose the scope. liblsl reads its settings once a process, so do it before any `load`."""
    global _scope
    _scope = scope


@cache
def load() -> Any:
    """The pylsl module, configured."""
    pylsl = _pylsl()
    if path := os.environ.get("LSLAPICFG"):
        _check_settings(Path(path))
    elif _scope == "machine":
        pylsl.set_config_content(_MACHINE_SCOPE)
    return pylsl


def _check_settings(path: Path) -> None:
    """Refuse a file that liblsl would skip, since it then broadcasts to the network."""
    remedy = "liblsl would ignore the file and broadcast. Mend it, or unset LSLAPICFG."
    settings = configparser.ConfigParser(delimiters="=", comment_prefixes=";", interpolation=None)
    settings.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        settings.read_string(path.read_text(encoding="latin-1"))
    except (OSError, configparser.Error) as error:
        cause = " ".join(str(error).split())
        raise GazedError(f"LSLAPICFG is {path}: {cause}. {remedy}") from error
    for section in settings.values():
        for key, value in section.items():
            if not re.fullmatch(_VALUES.get(key, "[^#;\n]+"), value) or not key.isalnum():
                raise GazedError(f"LSLAPICFG is {path}: `{key} = {value}` is wrong. {remedy}")


def _local_clock() -> float:
    return float(_pylsl().local_clock())


now: Callable[[], float] = time.monotonic if sys.platform == "linux" else _local_clock
"""Seconds on the LSL clock. On Linux that is the monotonic clock, which needs no liblsl."""
