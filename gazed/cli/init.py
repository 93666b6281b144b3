"""`gazed init`: a commented configuration to start from."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gazed.errors import GazedError, suggest
from gazed.profiles import shipped


def _ready() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("config").glob("*.toml"))}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("device", help=", ".join(_ready()))
    parser.add_argument(
        "file", nargs="?", type=Path, default=Path("lab.toml"), help="where to write (lab.toml)"
    )


def run(arguments: Namespace) -> int:
    device, path = arguments.device, arguments.file
    if device not in _ready():
        raise GazedError(f"There is no device {device!r}. {suggest(device, _ready())}")
    try:
        with path.open("xb") as file:
            file.write(_ready()[device].read_bytes())
    except FileExistsError as error:
        raise GazedError(f"{path} exists already. Name another file, or remove it.") from error
    print(f"Wrote {path}. Enter your screen's measures in it, then run `gazed doctor {path}`.")
    return 0
