"""The set-up in which a file was made: from the user's options, or else from the files at hand."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from gazed.calibration.collection import WINDOW_MS
from gazed.config import CalibrationSettings, Config, ScreenSettings, load_config
from gazed.errors import GazedError
from gazed.formats.calibration_file import CalibrationFile
from gazed.formats.calibrations import load_calibration
from gazed.geometry.screen import Screen
from gazed.profiles import SourceSettings, device_facts, load_profile
from gazed.protocol.parsing import parse
from gazed.protocol.results import Body

SCREEN_FILE = "screen.json"
_SCREEN_EXAMPLE = '{"size_mm": [370, 295], "size_px": [1280, 1024], "distance_mm": 500}'
_LIMITS = ("error_limit_deg", "prior")
_UNKNOWN_TRACKER = SourceSettings(device="replay", driver="replay", model="Imported", rate_hz=100)


@dataclass(frozen=True)
class SetupOptions:
    """What the user has said of the set-up. Each goes before what the files say."""

    config: Path | None = None
    screen: Path | None = None
    device: str | None = None
    """A profile."""
    window_ms: tuple[float, float] | None = None
    mapper: str | None = None
    limit_deg: float | None = None


@dataclass(frozen=True)
class FitSetup:
    screen: Screen
    device: Body = field(default_factory=dict)
    """What is known of the device, in the form that is stored beside a calibration."""
    mapper: str = "auto"
    window_ms: tuple[float, float] | None = None
    limit_deg: float | None = None
    """For a validation, if not the profile's."""
    lab: Config | None = None
    """The daemon's configuration, if one was given."""
    options: SetupOptions = SetupOptions()

    def config(self) -> Config:
        """The configuration of a daemon that would calibrate in this set-up."""
        config = self.lab or Config(_UNKNOWN_TRACKER, self.screen)
        profile = load_profile(self.options.device) if self.options.device else {}
        keys = config.setup().source
        keys |= {key: value for key, value in (self.device | profile).items() if key in keys}
        window_ms = self.window_ms or WINDOW_MS
        calibration = CalibrationSettings(window_ms, self.mapper, limit_deg=self.limit_deg)
        source = msgspec.convert(keys, SourceSettings)
        return replace(config, source=source, calibration=calibration)

    def read(self, path: Path) -> CalibrationFile:
        """A calibration file, with this set-up's window and least confidence."""
        config, may_be_cut = self.config(), self.options.window_ms is None
        window_ms = config.calibration.window_ms
        return CalibrationFile(path, config.source.min_confidence, window_ms, may_be_cut)


def find_setup(options: SetupOptions, samples: Path, recorded: FitSetup | None = None) -> FitSetup:
    """The set-up by the options, or else the `recorded` one, or else that beside `samples`."""
    if options.config:
        setup = _configured(load_config(options.config))
    elif options.screen:
        setup = FitSetup(read_screen(options.screen))
    else:
        setup = recorded or _beside(samples)
    profile = load_profile(options.device) if options.device else {}
    return replace(
        setup,
        device=setup.device | {key: profile[key] for key in _LIMITS if key in profile},
        mapper=options.mapper or setup.mapper,
        window_ms=options.window_ms or setup.window_ms,
        limit_deg=options.limit_deg or setup.limit_deg,
        options=options,
    )


def read_screen(path: Path) -> Screen:
    """The geometry in a file like `SCREEN_FILE`."""
    try:
        keys = msgspec.json.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GazedError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GazedError(f"{path} must be UTF-8 JSON like {_SCREEN_EXAMPLE}: {error}.") from error
    return parse(keys, ScreenSettings, str(path)).screen()


def _configured(lab: Config) -> FitSetup:
    return FitSetup(
        screen=lab.screen,
        device=device_facts(lab.source).given(),
        mapper=lab.calibration.mapper,
        window_ms=lab.calibration.window_ms,
        limit_deg=lab.calibration.limit_deg,
        lab=lab,
    )


def _beside(samples: Path) -> FitSetup:
    """The set-up by a screen's file, or by the mapper that the daemon stored with its samples."""
    screen_file, mapper_file = samples.with_name(SCREEN_FILE), samples.with_suffix(".json")
    if not samples.exists():
        raise GazedError(f"Cannot read {samples}: No such file or directory.")
    if screen_file.is_file():
        return FitSetup(read_screen(screen_file))
    if not mapper_file.is_file():
        raise GazedError(
            "Errors in degrees need the screen's geometry. Give --config or --screen, or write "
            f"{screen_file} like this: {_SCREEN_EXAMPLE}"
        )
    from gazed.calibration.fit import Calibration  # It brings SciPy.

    document = load_calibration(mapper_file)
    calibration = Calibration.from_dict(document["calibration"])
    keys = ("device", *_LIMITS, "signal", "participant", "owner", "source_state")
    device = {key: document[key] for key in keys if key in document}
    return FitSetup(calibration.screen, device, calibration.fit_report().kind or "auto")
