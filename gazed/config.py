"""The configuration file, checked. Errors name the file, the key and the nearest valid one."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
import platformdirs
from msgspec import Meta, Struct

from gazed.calibration.collection import WINDOW_MS, check_window
from gazed.errors import GazedError, suggest
from gazed.formats.schema import Setup
from gazed.geometry.screen import Screen
from gazed.geometry.tags import MAX_TAGS, Tag, layout_of
from gazed.mapping.kinds import check_kind
from gazed.profiles import SourceSettings, load_profile, profile_names, read_toml
from gazed.protocol.decoding import command_from
from gazed.protocol.parsing import parse
from gazed.sources.drivers import DRIVERS

if TYPE_CHECKING:
    from gazed.sources.camera.scene import SceneSettings

T = TypeVar("T", bound=Struct)
LEAST_MM = 100
SECTIONS = (
    *("source", "screen", "scene", "calibration"),
    *("zmq", "lsl", "storage", "console", "opengaze"),
)
HostAndPort = Annotated[str, Meta(pattern=r"^.+:\d{1,5}$")]


def is_local(address: str) -> bool:
    """Whether only this machine can reach "scheme://host:port"."""
    if address.startswith("ipc://"):
        return True
    try:
        host = urlsplit(address).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class ScreenSettings(Struct, frozen=True):
    size_mm: tuple[float, float]
    size_px: tuple[int, int]
    distance_mm: float
    delay_ms: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    tags: Annotated[tuple[Tag, ...], Meta(max_length=MAX_TAGS)] = ()

    def __post_init__(self) -> None:
        layout_of(self.tags)
        if min(max(self.screen().size_mm), self.distance_mm) < LEAST_MM:
            raise GazedError(
                f"the screen is under {LEAST_MM} mm across, or under {LEAST_MM} mm away. Give "
                "size_mm and distance_mm in millimetres, not centimetres."
            )

    def screen(self) -> Screen:
        return Screen(self.size_mm, self.size_px, self.distance_mm)


class CalibrationSettings(Struct, frozen=True):
    window_ms: tuple[float, float] = WINDOW_MS
    mapper: str = "auto"
    search_s: Annotated[float, Meta(ge=0, le=3600)] = 30.0
    limit_deg: Annotated[float, Meta(gt=0, le=90)] | None = None

    def __post_init__(self) -> None:
        check_window(self.window_ms)
        check_kind(self.mapper)


class ZmqSettings(Struct, frozen=True):
    control: str = "tcp://127.0.0.1:5570"
    publish: str = "tcp://127.0.0.1:5571"
    keys: Path | None = None

    def __post_init__(self) -> None:
        for address in (self.control, self.publish):
            if not address.startswith(("tcp://", "ipc://")):
                raise GazedError(f'{address!r} is not an address like "tcp://127.0.0.1:5570".')
            if self.keys is None and not is_local(address):
                raise GazedError(
                    f"other machines can reach {address}, so it needs CURVE keys. "
                    'Run `gazed keys FOLDER` and set keys = "FOLDER".'
                )


class LslSettings(Struct, frozen=True):
    markers: str | None = None
    outlets: bool = False
    scope: Literal["machine", "network"] = "machine"
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")] = "gazed"
    commands: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        if self.markers is not None and (not self.markers or "'" in self.markers):
            raise GazedError("markers must be a stream's name, without an apostrophe.")
        for marker, keys in self.commands.items():
            try:
                command_from(keys)
            except GazedError as error:
                raise GazedError(f"the command for marker {marker!r} is wrong. {error}") from error


class StorageSettings(Struct, frozen=True):
    directory: Path = msgspec.field(
        default_factory=lambda: platformdirs.user_state_path("gazed", appauthor=False)
    )


class ConsoleSettings(Struct, frozen=True):
    address: HostAndPort = "127.0.0.1:5572"
    token: Annotated[str, Meta(min_length=16)] | None = None
    origins: list[str] = []
    hosts: list[str] = []

    def __post_init__(self) -> None:
        if "/" in self.address:
            raise GazedError('address is a host and a port alone, such as "127.0.0.1:5572".')
        if self.token is None and not is_local(f"http://{self.address}"):
            raise GazedError(
                f"other machines can reach {self.address}, so it needs a `token` of at least 16 "
                "random characters."
            )


class OpenGazeSettings(Struct, frozen=True):
    address: HostAndPort = "127.0.0.1:4242"

    def __post_init__(self) -> None:
        if "/" in self.address or not is_local(f"tcp://{self.address}"):
            raise GazedError(
                "Open Gaze has no authentication, so address must be a loopback host and a port, "
                f'such as "127.0.0.1:4242", not {self.address!r}.'
            )


@dataclass(frozen=True)
class Config:
    source: SourceSettings
    screen: Screen
    screen_delay_ms: float = 0.0
    scene: "SceneSettings | None" = None
    tags: tuple[Tag, ...] = ()
    calibration: CalibrationSettings = CalibrationSettings()  # noqa: RUF009
    zmq: ZmqSettings = ZmqSettings()  # noqa: RUF009
    lsl: LslSettings = LslSettings()  # noqa: RUF009
    storage: StorageSettings = StorageSettings()  # noqa: RUF009
    console: ConsoleSettings | None = None
    opengaze: OpenGazeSettings | None = None

    @property
    def servers(self) -> dict[str, ConsoleSettings | OpenGazeSettings]:
        """The other protocols to serve. Each name is that of a section, a process and a package."""
        named = {"console": self.console, "opengaze": self.opengaze}
        return {name: settings for name, settings in named.items() if settings}

    @property
    def in_scene(self) -> bool:
        """Whether gaze is in the scene camera's image, and not on a screen."""
        return self.scene is not None and not self.source.follows_head

    @property
    def limit_deg(self) -> float:
        """What validations and known fixations are held to."""
        return self.calibration.limit_deg or self.source.error_limit_deg

    def setup(self) -> Setup:
        general = {key: getattr(self.source, key) for key in SourceSettings.__struct_fields__}
        window_ms = self.calibration.window_ms
        return Setup(general, self.screen, self.screen_delay_ms, window_ms, scene=self.in_scene)

    def to_dict(self) -> dict[str, Any]:
        """Every setting as JSON, less the console's token: recordings get shared."""
        plain: dict[str, Any] = msgspec.to_builtins(self, enc_hook=str)
        if plain["console"]:
            del plain["console"]["token"]
        return plain


def load_config(path: Path) -> Config:
    tables = read_toml(path)
    try:
        return config_from(tables, path.absolute().parent)
    except GazedError as error:
        raise GazedError(f"{path}: {error}") from error


def config_from(tables: dict[str, Any], folder: Path) -> Config:
    """A configuration from its tables, with paths relative to `folder`."""
    for name in tables:
        if name not in SECTIONS:
            raise GazedError(f"There is no section [{name}]. {suggest(name, SECTIONS)}")

    def section(name: str, record: type[T]) -> T:
        return parse(tables.get(name, {}), record, f"[{name}]", folder)

    if {"opengaze", "scene"} <= tables.keys() and "screen" not in tables:
        raise GazedError("Open Gaze gives positions on a screen. Add [screen], or drop [opengaze].")
    scene = None
    if "scene" in tables:
        from gazed.sources.camera.scene import SceneSettings

        scene = section("scene", SceneSettings)
    delay_ms = 0.0
    tags: tuple[Tag, ...] = ()
    if scene and "screen" not in tables:
        screen = scene.screen()
    else:
        display = section("screen", ScreenSettings)
        screen = display.screen()
        delay_ms, tags = display.delay_ms, display.tags
    source = _source(tables.get("source"), folder)
    source = _with_head(
        source, screen, bool(tags), sees_screen={"scene", "screen"} <= tables.keys()
    )
    if source.gaze and (source.follows_head or source.glints):
        raise GazedError(
            "With [source] gaze, the tracker itself allows for the head. Remove `gaze` to "
            "calibrate its signal in gazed, or else remove the reflections or the scene camera."
        )
    opengaze = section("opengaze", OpenGazeSettings) if "opengaze" in tables else None
    if opengaze and source.driver == "open_gaze":
        _check_apart(getattr(source, "address", ""), opengaze.address)
    return Config(
        source=source,
        screen=screen,
        # A calibration file dates each target by when it was on the screen.
        screen_delay_ms=0.0 if source.driver == "replay" else delay_ms,
        scene=scene,
        tags=tags,
        calibration=section("calibration", CalibrationSettings),
        zmq=section("zmq", ZmqSettings),
        lsl=section("lsl", LslSettings),
        storage=section("storage", StorageSettings),
        console=section("console", ConsoleSettings) if "console" in tables else None,
        opengaze=opengaze,
    )


def _check_apart(tracker: str, server: str) -> None:
    """Refuses a tracker at the address of gazed's own server, which would feed on itself."""
    if is_local(f"tcp://{tracker}") and tracker.split(":")[-1] == server.split(":")[-1]:
        raise GazedError(f"The tracker is at {tracker} already. Give [opengaze] another port.")


def _with_head(
    source: SourceSettings, screen: Screen, has_tags: bool, sees_screen: bool
) -> SourceSettings:
    """The source, set to follow the head if a scene camera sees the screen.

    A replayed recording follows the head exactly if it did when it was made.
    """
    if source.driver != "recording":
        if sees_screen:
            return msgspec.structs.replace(source, plane_mm=screen.plane_mm)
        if has_tags:
            raise GazedError("[screen] tags need a scene camera to see them. Add [scene].")
    elif source.plane_mm is None:
        if has_tags or sees_screen:
            raise GazedError(
                "The file was recorded without tags. Remove [scene] and tags, or [screen]."
            )
    elif source.plane_mm != screen.plane_mm:
        raise GazedError(
            "The file was recorded with tags, so [screen] must have the same measures: size_mm = "
            "[{:g}, {:g}] and distance_mm = {:g}.".format(*source.plane_mm)
        )
    return source


def _source(table: object, folder: Path) -> SourceSettings:
    if not isinstance(table, dict) or not isinstance(table.get("device"), str):
        raise GazedError(f"[source] needs the key `device`. {suggest('', profile_names())}")
    keys = load_profile(table["device"], folder) | table
    if "plane_mm" in keys:
        raise GazedError("[source] plane_mm follows from [screen] and [scene]. Remove it.")
    by_suffix = keys.pop("driver_by_suffix", {})
    if not isinstance(by_suffix, dict):
        raise GazedError("[source] driver_by_suffix must be a table.")
    keys["driver"] = by_suffix.get(Path(str(keys.get("file"))).suffix.lower(), keys.get("driver"))
    driver = DRIVERS.find(str(keys["driver"]))
    settings: SourceSettings = driver.complete(parse(keys, driver.Settings, "[source]", folder))
    if len(settings.eyes) not in (1, 2):
        raise GazedError('[source] eyes must name one eye or two, such as ["right", "left"].')
    return settings
