"""Device profiles: the TOML files that describe a tracker."""

import tomllib
from pathlib import Path
from typing import Any

from gazed.errors import GazedError, suggest
from gazed.records import resolve_path

MAX_TOML_BYTES = 1 << 20


def shipped(folder: str) -> Path:
    """A data folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return (package / "data" if (package / "data").is_dir() else package.parent) / folder


def profile_names() -> list[str]:
    return sorted(path.stem for path in shipped("devices").glob("*.toml"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise GazedError(f"{path} is over {MAX_TOML_BYTES} bytes: it is not a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GazedError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise GazedError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise GazedError(f"{path} is not valid TOML: {error}.") from error


def load_profile(device: str, folder: Path = Path()) -> dict[str, Any]:
    """A shipped profile by name, or the user's own by a path relative to `folder`."""
    if device.lower().endswith(".toml"):
        return read_toml(resolve_path(device, folder))
    if device not in profile_names():
        raise GazedError(
            f"There is no device profile {device!r}. {suggest(device, profile_names())} "
            "The path of your own profile must end in .toml."
        )
    return read_toml(shipped("devices") / f"{device}.toml")
