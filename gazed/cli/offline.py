"""What `gazed fit` and `gazed study` share: the set-up that a file was made in, and its samples."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gazed.calibration.collection import WINDOW_MS
from gazed.calibration.cutting import cut_windows
from gazed.calibration.fit import Calibration, read_device
from gazed.calibration.showings import checked
from gazed.config import CalibrationSettings, Config, ScreenSettings, load_config
from gazed.errors import GazedError
from gazed.formats.calibrations import load_calibration
from gazed.formats.table import Table, read_table
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.profiles import SourceSettings, device_facts, load_profile
from gazed.protocol.parsing import parse
from gazed.samples import MIN_CONFIDENCE

Window = tuple[float, float]

SCREEN_FILE = "screen.json"
_SCREEN_EXAMPLE = '{"size_mm": [370, 295], "size_px": [1280, 1024], "distance_mm": 500}'
_LIMITS = ("error_limit_deg", "prior")


@dataclass(frozen=True)
class Setup:
    screen: Screen
    device: dict[str, Any] = field(default_factory=dict)
    """What is known of the device, in the form that is stored beside a calibration."""
    mapper: str = "auto"
    window_ms: Window | None = None
    storage: Path | None = None
    limit_deg: float | None = None
    """For a validation, if not the profile's."""


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the set-up")
    add = group.add_mutually_exclusive_group().add_argument
    add("--config", type=Path, metavar="TOML", help="take all of it from a daemon's configuration")
    add("--screen", type=Path, metavar="JSON", help=f"default: {SCREEN_FILE} beside the samples")
    add = group.add_argument
    add("--device", metavar="PROFILE", help="use this profile's limits and prior")
    add(
        "--window-ms",
        type=float,
        nargs=2,
        metavar=("START", "END"),
        help="the samples to use after a target appears (default: 700 1800)",
    )
    add = parser.add_argument
    add("--seconds", type=float, default=1.0, help="the time for a symbolic search (default: 1)")
    add("--seed", type=natural, default=0, help="for random choices (default: 0)")


def natural(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def find_setup(arguments: Namespace, samples: Path, recorded: Setup | None = None) -> Setup:
    """From the options, or else from the recording, or else from the files beside `samples`."""
    stored, beside = samples.with_suffix(".json"), samples.with_name(SCREEN_FILE)
    if arguments.config:
        config = load_config(arguments.config)
        setup = Setup(
            screen=config.screen,
            device=device_facts(config.source),
            mapper=config.calibration.mapper,
            window_ms=config.calibration.window_ms,
            storage=config.storage.directory,
            limit_deg=config.calibration.limit_deg,
        )
    elif arguments.screen:
        setup = Setup(read_screen(arguments.screen))
    elif recorded:
        setup = recorded
    elif beside.is_file():
        setup = Setup(read_screen(beside))
    elif stored.is_file():
        setup = _stored_setup(stored)
    else:
        raise GazedError(
            f"Errors in degrees need the screen's geometry. Give --config or --screen, or write "
            f"{beside} like this: {_SCREEN_EXAMPLE}"
        )
    if arguments.device:
        profile = load_profile(arguments.device)
        limits = {key: profile[key] for key in _LIMITS if key in profile}
        setup = replace(setup, device=setup.device | limits)
    return replace(setup, window_ms=tuple(arguments.window_ms)) if arguments.window_ms else setup


def read_samples(arguments: Namespace, path: Path) -> Table:
    """A calibration file, in which an eye under the set-up's `min_confidence` is lost."""
    least = MIN_CONFIDENCE
    if arguments.config:
        least = load_config(arguments.config).source.min_confidence
    if arguments.device:
        least = read_device(arguments.device).min_confidence
    return read_table(path, least)


def as_config(arguments: Namespace, setup: Setup) -> Config:
    """That of a daemon which would calibrate as this set-up does."""
    profile = load_profile(arguments.device) if arguments.device else {}
    if arguments.config:
        config = load_config(arguments.config)
    else:
        source = SourceSettings(device="replay", driver="replay", model="Imported", rate_hz=100.0)
        config = Config(source, setup.screen)
    keys = config.setup().source | {
        key: value
        for key, value in (setup.device | profile).items()
        if key in SourceSettings.__struct_fields__
    }
    window_ms = setup.window_ms or WINDOW_MS
    calibration = CalibrationSettings(window_ms, setup.mapper, limit_deg=setup.limit_deg)
    return replace(config, source=msgspec.convert(keys, SourceSettings), calibration=calibration)


def read_screen(path: Path) -> Screen:
    try:
        keys = msgspec.json.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GazedError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(f"{path} must be UTF-8 JSON like {_SCREEN_EXAMPLE}: {error}.") from error
    return parse(keys, ScreenSettings, str(path)).screen()


def _stored_setup(path: Path) -> Setup:
    """The daemon stores each calibration beside its samples."""
    document = load_calibration(path)
    calibration = Calibration.from_dict(document["calibration"])
    keys = ("device", *_LIMITS, "signal", "participant", "owner", "source_state")
    device = {key: document[key] for key in keys if key in document}
    return Setup(calibration.screen, device, calibration.report()["kind"])


def phases(table: Table, window_ms: Window | None) -> tuple[Rows, Rows, Window | None]:
    """The calibration and validation samples within their windows, and the window if it cut any."""
    # First, because targets in pixels would make the cut fail for a less helpful reason.
    checked(table.rows)
    keep = table.in_window
    if keep is None:
        keep, window_ms = cut_windows(table.t, table.target, window_ms)
    else:
        keep, window_ms = keep & np.isfinite(table.target[:, 0]), None

    calibration = table.rows[keep & (table.phase == "calibration")]
    validation = table.rows[keep & (table.phase == "validation")]
    return calibration, validation, window_ms


def free_paths(folder: Path, name: str, *suffixes: str) -> list[Path]:
    """Paths that share a stem, numbered so that nothing is overwritten. A stem is a valid id."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "_", name).lstrip("-")[-60:]
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    choices = ([folder / (stem + suffix) for suffix in suffixes] for stem in stems)
    return next(paths for paths in choices if not any(path.exists() for path in paths))
