"""The options for the set-up, which `gazed fit` and `gazed study` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from gazed.recording.fit_setup import SCREEN_FILE, SetupOptions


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
    add(
        "--seconds",
        type=float,
        default=1.0,
        help="about how long a symbolic search runs (default: 1)",
    )
    add("--seed", type=natural, default=0, help="for random choices (default: 0)")


def natural(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def setup_options(arguments: Namespace) -> SetupOptions:
    """What was given for the options of `add_options`."""
    window_ms = tuple(arguments.window_ms) if arguments.window_ms else None
    return SetupOptions(arguments.config, arguments.screen, arguments.device, window_ms)
