"""The LSL clock, and liblsl configured so that it stays within the chosen scope."""

import configparser
import ctypes
import os
import re
import tempfile
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gazed.errors import GazedError
from gazed.runtime import system

# No ListenAddress: with it, a LabRecorder on default settings misses outlets.
_MACHINE_SCOPE = {
    "multicast": {
        "ResolveScope": "machine",
        # From the 17th on, outlets have random ports. Only a query to a group reaches them all.
        "MachineAddresses": "{127.0.0.1, 224.0.0.1}",
        "Interfaces": "{127.0.0.1}",
    },
    "lab": {"KnownPeers": "{127.0.0.1}"},
}
_MACHINE_DEFAULTS = {
    "ports": {"IPv6": "disable"},
    "tuning": {"MulticastMinRTT": "0.02", "UnicastMinRTT": "0.2"},
    "log": {"level": "-2"},
}
_LAB_FILES = ("lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg")
"""Where every LSL program looks, in this order."""
_VALUES = {
    "ResolveScope": "machine|link|site|organization|global",
    "IPv6": "(disable|allow|force)d?|allowed",
}
_DRAIN_S = 0.1

_scope = "machine"


class Unavailable(GazedError):
    """There is no liblsl. Everything else works without it."""


@cache
def _pylsl() -> Any:
    try:
        return import_module("pylsl")
    except (RuntimeError, OSError, AttributeError) as error:  # The last: a liblsl that is too old.
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise Unavailable(
            f"LSL is off because liblsl cannot be loaded: {cause}. pylsl's wheel has none on Arm "
            "or with an old glibc. Run `conda install -c conda-forge liblsl` and set PYLSL_LIB "
            "to the path of that library."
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
        _read_settings(Path(path))
    elif _scope == "machine":
        # By way of a file, since a liblsl before 1.17.7 takes its settings in no other way.
        with tempfile.TemporaryDirectory(prefix="gazed-") as folder:
            with (file := Path(folder, "lsl_api.cfg")).open("w", encoding="latin-1") as text:
                _machine_settings().write(text)
            os.environ["LSLAPICFG"] = str(file)
            try:
                pylsl.StreamInfo("gazed", source_id="gazed")  # liblsl reads them now.
            finally:
                del os.environ["LSLAPICFG"]
    return pylsl


def open_outlet(info: Any) -> Any:
    """An outlet that only the scope can reach. liblsl itself listens on every interface."""
    pylsl = load()
    if _scope != "machine":
        return pylsl.StreamOutlet(info)
    # Readers here would else call the machine's outer address. pylsl has no way to name another.
    document = ElementTree.fromstring(info.as_xml())
    filled_in_later = dict.fromkeys(("uid", "session_id", "hostname"), "?")  # But not if empty.
    for tag, text in ({"v4address": "127.0.0.1", "v6address": "::1"} | filled_in_later).items():
        document.findall(tag)[0].text = text
    from_xml = pylsl.lib.lib.lsl_streaminfo_from_xml
    from_xml.restype = ctypes.c_void_p
    info = pylsl.StreamInfo(handle=from_xml(ElementTree.tostring(document)))
    with system.only_for_this_machine():
        return pylsl.StreamOutlet(info)


def drain(*outlets: Any) -> None:
    """Let outlets finish sending, before they are dropped.

    liblsl loses what a dropped outlet was still sending, and now and then crashes the process.
    It has no way to ask whether all has been sent.
    """
    if any(outlet.have_consumers() for outlet in outlets):
        time.sleep(_DRAIN_S)


def settings_file() -> Path | None:
    """The file of settings that applies here, if there is one."""
    if path := os.environ.get("LSLAPICFG"):
        return Path(path)
    paths = (os.path.expanduser(name) for name in _LAB_FILES)  # noqa: PTH111 (it never raises)
    return next((Path(path) for path in paths if os.access(path, os.R_OK)), None)


def _machine_settings() -> configparser.ConfigParser:
    """The lab's own, such as its SessionID and ports, less all that leads to other hosts."""
    settings = _read_settings(settings_file())
    settings.remove_section("multicast")
    for name, keys in _MACHINE_DEFAULTS.items():
        settings[name] = {**keys, **dict(settings).get(name, {})}
    settings.read_dict(_MACHINE_SCOPE)
    return settings


def _read_settings(path: Path | None) -> configparser.ConfigParser:
    """Refuses a file that liblsl would skip, since it then broadcasts to the network."""
    remedy = "liblsl would ignore this file of settings and broadcast. Mend it."
    settings = configparser.ConfigParser(delimiters="=", comment_prefixes=";", interpolation=None)
    settings.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        lines = path.read_text(encoding="latin-1").split("\n") if path else []
        settings.read_file(map(str.strip, lines), str(path))
    except (OSError, configparser.Error) as error:
        raise GazedError(f"{path}: {' '.join(str(error).split())}. {remedy}") from error
    for section in settings.values():
        for key, value in section.items():
            if not re.fullmatch(_VALUES.get(key, "[^#;]+"), value) or not key.isalnum():
                raise GazedError(f"{path}: `{key} = {value}` is wrong. {remedy}")
    return settings


@cache
def _liblsl_clock() -> Callable[[], float]:
    """Without liblsl there is no other program's clock to agree with."""
    try:
        return _pylsl().local_clock  # type: ignore[no-any-return]
    except Unavailable:
        return time.perf_counter


now: Callable[[], float] = system.LSL_CLOCK or (lambda: _liblsl_clock()())
"""Seconds on the LSL clock."""
