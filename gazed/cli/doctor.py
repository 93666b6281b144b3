"""`gazed doctor`: what stands between a configuration and good data, and how to mend it."""

import asyncio
import math
import secrets
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gazed import lsl
from gazed.config import Config, load_config
from gazed.daemon.sockets import Sockets
from gazed.errors import GazedError
from gazed.runtime import system
from gazed.samples import Sample
from gazed.sources.driver import BaseDriver
from gazed.sources.drivers import DRIVERS
from gazed.sources.replay.pacing import ReplaySettings
from gazed.sources.serial.port import SerialSettings

Diagnosis = tuple[Literal["ok", "warn", "FAIL"], str]

LISTEN_S = 2.0
RATE_TOLERANCE = 0.1
BURST_S = 0.008
LOW_DISK_BYTES = 2 << 30


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", type=Path, default=Path("lab.toml"))


def run(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    lsl.configure(config.lsl.scope)
    checks = {"config": _geometry, "ports": _ports, "tracker": _tracker, "LSL": _lsl, "disk": _disk}
    failed = False
    for name, check in checks.items():
        try:
            findings = list(check(config))
        except GazedError as error:
            findings = [("FAIL", str(error))]
        for verdict, sentence in findings:
            print(f"{verdict:6}{name:9}{sentence}", flush=True)
            failed |= verdict == "FAIL"
    return int(failed)


def _geometry(config: Config) -> Iterator[Diagnosis]:
    screen = config.screen
    width_deg, height_deg = screen.span_deg
    yield "ok", f"Valid. The screen spans {width_deg:.0f}° by {height_deg:.0f}°."
    (width_mm, height_mm), (width_px, height_px) = screen.size_mm, screen.size_px
    if not config.in_scene and not 0.95 < (width_mm / height_mm) / (width_px / height_px) < 1.05:
        yield "warn", "size_mm and size_px differ in shape. Measure the picture, width first."


def _ports(config: Config) -> Iterator[Diagnosis]:
    async def bind() -> None:
        with Sockets(config):
            pass

    system.run(bind())
    yield "ok", "The addresses are free."


class _Probe:
    """A `Feed` that notes when each read came."""

    def __init__(self) -> None:
        self.reads: list[tuple[float, list[Sample]]] = []
        self.began = asyncio.Event()

    def samples(self, samples: list[Sample]) -> None:
        self.reads.append((lsl.now(), samples))
        self.began.set()

    def wants(self, topic: str) -> bool:
        return False

    def publish(self, topic: str, body: dict[str, Any]) -> None:
        """Nobody listens."""

    def recalibrated(self) -> None:
        """Nothing has been learnt."""


async def _listen(driver: BaseDriver[Any], probe: _Probe) -> None:
    """For `LISTEN_S` from the first read, if one comes."""
    running = asyncio.create_task(driver.run(probe))
    first = asyncio.create_task(probe.began.wait())
    patience_s = min(driver.patience_s, 60)
    await asyncio.wait([running, first], timeout=patience_s, return_when="FIRST_COMPLETED")
    await asyncio.wait([running], timeout=LISTEN_S if probe.reads else 0)
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


def _tracker(config: Config) -> Iterator[Diagnosis]:
    settings = config.source
    driver, probe = DRIVERS.find(settings.driver)(settings), _Probe()
    try:
        system.run(_listen(driver, probe))
    except GazedError as error:
        if not isinstance(settings, SerialSettings):
            raise
        raise GazedError(f"{error} {_serial_ports()}".strip()) from error
    # The first read may hold a backlog.
    samples = [sample for _, read in probe.reads[1:] for sample in read]
    unread = f"This line could not be read: {repr(driver.unread)[1:]}." if driver.unread else ""
    if len(samples) < 2:
        lost = dict(driver.losses)
        garbled = f"What came is not in its format: {lost}" if lost else "No sample came"
        remedy = "Check that it is on, and `device` and its settings."
        raise GazedError(" ".join(filter(None, (f"{garbled}.", unread, remedy))))
    arrivals = np.array([arrived for arrived, _ in probe.reads])
    cameras = len({sample.eye_index for sample in samples})
    rate_hz = len(samples) / np.ptp(arrivals) / cameras / getattr(settings, "speed", 1)
    any_rate = settings.finds_rate or isinstance(settings, ReplaySettings)
    if any_rate or abs(rate_hz / settings.rate_hz - 1) < RATE_TOLERANCE:
        yield "ok", f"{settings.device} sends {rate_hz:.0f} samples a second."
    else:
        remedy = "Set rate_hz to the true rate; for a camera, shorten the exposure or add light."
        yield "warn", f"{rate_hz:.0f} samples a second came, not {settings.rate_hz:g}. {remedy}"
    gap_s = float(np.median(np.diff(arrivals)))
    if gap_s > max(BURST_S, 1.5 / rate_hz):
        remedy = "Have the sender pass on each sample at once."
        if isinstance(settings, SerialSettings):
            remedy = system.REMEDIES.bursts
        yield "warn", f"Bursts come {1000 * gap_s:.0f} ms apart, which is that much delay. {remedy}"
    else:
        yield "ok", f"Reads are {1000 * gap_s:.1f} ms apart."
    if lost := +driver.losses:
        yield "warn", f"Lost on the way: {dict(lost)}. {unread or 'Try another cable or port.'}"
    if (seen := np.mean([not all(map(math.isnan, each.eye)) for each in samples])) < 0.5:
        yield "warn", f"An eye was seen in {seen:.0%} of the samples. Aim it, if someone wears it."


def _serial_ports() -> str:
    try:
        from serial.tools.list_ports import comports
    except AttributeError:  # Wine lacks a function that it binds.
        return ""
    ports = ", ".join(f"{port.device} ({port.description})" for port in sorted(comports()))
    return f"Serial ports here: {ports or 'none'}."


def _lsl(config: Config) -> Iterator[Diagnosis]:
    settings = config.lsl
    try:
        pylsl = lsl.load()
    except lsl.Unavailable as error:
        yield "FAIL" if settings.markers or settings.outlets else "warn", str(error)
        return
    major, minor = divmod(pylsl.library_version(), 100)
    scope = settings.scope + (f", with {file}" if (file := lsl.settings_file()) else "")
    names = [info.name() for info in pylsl.resolve_streams(1.0)]
    yield "ok", f"liblsl {major}.{minor}; scope: {scope}; streams: {sorted(names) or 'none'}."
    if settings.outlets and settings.scope == "machine" and not system.FENCES_PORTS:
        yield "warn", "Only the firewall keeps other hosts from the outlets. Let it block Python."
    if settings.markers and settings.markers not in names:
        yield (
            "warn",
            (
                f"No stream is named {settings.markers!r} now. If the experiment is running, "
                'check the name; if it is on another machine, set scope = "network".'
            ),
        )
    if names.count(settings.markers) > 1:
        yield "warn", f"Several streams are named {settings.markers!r}. Close all but one."


def _disk(config: Config) -> Iterator[Diagnosis]:
    folder = config.storage.directory
    existing = next(level for level in (folder, *folder.parents) if level.exists())
    try:
        # Only a trial tells: on Windows, `os.access` knows nothing of permissions.
        system.create_private_file(trial := existing / f".gazed-{secrets.token_hex(8)}")
        trial.unlink()
    except OSError as error:
        raise GazedError(
            f"{existing} is not a folder that can be written. Change [storage]."
        ) from error
    free = shutil.disk_usage(existing).free
    sentence = f"{folder} has {free / 1e9:.1f} GB free."
    yield ("ok", sentence) if free > LOW_DISK_BYTES else ("warn", f"{sentence} Make room.")
