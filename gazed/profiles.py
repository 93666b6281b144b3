"""Device profiles: the TOML files that describe a tracker, and the keys that all have."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from gazed.errors import GazedError, suggest
from gazed.protocol.parsing import resolve_path
from gazed.protocol.results import as_body
from gazed.samples import MIN_CONFIDENCE

MAX_TOML_BYTES = 1 << 20

Positive = Annotated[float, Meta(gt=0, le=1e9)]
_SIGNAL_KEYS = (
    *("eyes", "channels", "flip", "size_px", "gaze"),
    *("values_at", "value_bytes", "signed", "byte_order"),
)


class GazeUnits(Struct, frozen=True, forbid_unknown_fields=True):
    """How a tracker that has calibrated itself gives a place on the screen."""

    unit: Literal["px", "fraction"]
    origin: Literal["top-left", "centre"] = "top-left"
    y: Literal["down", "up"] = "down"
    """With "up", the origin that is not the centre is the bottom left."""


class SourceSettings(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A profile with `[source]` laid over it. Drivers subclass this to add their own keys.

    A key of type `Path` is taken relative to the configuration file.
    """

    device: str
    driver: str
    manufacturer: str = ""
    model: str = ""
    rate_hz: Annotated[float, Meta(ge=1, le=20_000)]
    """Nominal samples a second, for one eye."""
    finds_rate: bool = False
    """`rate_hz` is only a guess, which the daemon replaces whenever the tracker connects."""
    eyes: tuple[Literal["left", "right", "both"], ...] = ("both",)
    """Which eye each x, y pair belongs to: one entry or two."""
    unit: str = "counts"
    gaze: GazeUnits | None = None
    """Present where the signal is a place on the screen already."""
    pupil_unit: str = ""
    """Empty where the tracker gives no pupil size."""
    glints: bool = False
    """The samples have corneal reflections."""
    lean_mm: Annotated[float, Meta(ge=0, le=1000)] = 100.0
    """How far the head can lean in, which the bound allows for while only one lamp is seen."""
    min_confidence: Positive = MIN_CONFIDENCE
    """An eye that the tracker is less sure of is lost: see `samples.is_seen`."""
    delay_ms: Annotated[float, Meta(ge=-1000, le=1000)] = 0.0
    median_samples: Annotated[int, Meta(ge=1, le=1000)] = 1
    min_cutoff_hz: Positive = 0.5
    beta_per_deg: Annotated[float, Meta(ge=0, le=1e9)] = 0.4
    derivative_cutoff_hz: Positive = 8.0
    blinks_in_signal: bool = False
    """The tracker has no validity flag, so that a blink is an excursion of the signal."""
    keeps_offset: bool = False
    """The tracker's signal means the same after it has reconnected or restarted."""
    error_limit_deg: Positive = 5.0
    prior: dict[str, Any] = {}
    layouts: str = "corners"
    plane_mm: tuple[float, float, float] | None = None
    """Set by gazed where the samples come with poses: the width, height and distance of the plane
    ahead, which `pose.py` describes. A mapper is of no use with another, or with none.
    To ask only whether there are poses, use `follows_head`."""

    @property
    def follows_head(self) -> bool:
        """Whether the head may move, and a scene camera follows it by the tags on the screen."""
        return self.plane_mm is not None


class FitSettings(Struct, frozen=True, kw_only=True):
    """What a fit must know of the tracker. A key is None where a stored file does not say."""

    error_limit_deg: float | None = None
    prior: dict[str, Any] | None = None
    gaze: GazeUnits | None = None
    pupil_unit: str | None = None

    def given(self) -> dict[str, Any]:
        """Return the keys that have a value, as a profile has them."""
        return {key: value for key, value in as_body(self).items() if value is not None}


class DeviceFacts(FitSettings, frozen=True, kw_only=True):
    """What is stored of the tracker beside a calibration. One from `gazed fit` may say nothing."""

    device: str | None = None
    plane_mm: tuple[float, float, float] | None = None
    signal: dict[str, Any] = {}
    """The driver's settings that give the numbers their meaning, as JSON."""
    source_state: dict[str, Any] = {}
    """The driver's own state."""


def fit_settings(source: SourceSettings) -> FitSettings:
    return FitSettings(**{key: getattr(source, key) for key in FitSettings.__struct_fields__})


def device_facts(source: SourceSettings, state: dict[str, Any] | None = None) -> DeviceFacts:
    signal = {key: getattr(source, key) for key in _SIGNAL_KEYS if hasattr(source, key)}
    return DeviceFacts(
        **asdict(fit_settings(source)),
        device=source.device,
        plane_mm=source.plane_mm,
        signal=as_body(signal),
        source_state=state or {},
    )


def is_area(pupil_unit: str) -> bool:
    """Whether a pupil's size in this unit, such as "area" or "mm2", is no diameter."""
    return "area" in pupil_unit.lower() or pupil_unit.endswith(("2", "²"))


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
