"""Video-oculography with any camera that OpenCV can open. The images stay in a child process."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from gazed.errors import GazedError
from gazed.profiles import SourceSettings
from gazed.runtime.processes import Child
from gazed.samples import Sample
from gazed.sources.camera.scene import Pixels
from gazed.sources.driver import BaseDriver, Feed

PREVIEW = "eye.preview"

Corner = Annotated[int, Meta(ge=0)]
MeasuredFrame: TypeAlias = tuple[tuple[Any, ...], int, dict[str, Any] | None]
"""The fields of a frame's `Sample`, the frames lost since the last, and a preview.

They are built-in types, since those cross between processes fastest.
"""


class WebcamSettings(SourceSettings, kw_only=True, frozen=True):
    camera: int | str = 0
    """An OpenCV camera's number or device path."""
    file: Path | None = None
    """A video to play instead."""
    glints: bool = True
    size_px: tuple[Pixels, Pixels] | None = None
    flip: Literal["none", "horizontal", "vertical", "both"] = "none"
    roi_px: tuple[Corner, Corner, Pixels, Pixels] | None = None
    """Left, top, width and height of the part of the flipped image that holds the eye."""
    exposure_ms: Annotated[float, Meta(ge=0.1, le=1000)] | None = None

    def __post_init__(self) -> None:
        if len(self.eyes) != 1:
            raise GazedError('a camera follows one eye: set eyes = ["left"] or ["right"].')


class WebcamDriver(BaseDriver[WebcamSettings]):
    Settings = WebcamSettings
    patience_s = 60.0
    """Windows can take over 15 s to load OpenCV and start a camera. A stall is noticed sooner."""

    async def run(self, feed: Feed) -> None:
        previewing = False

        def take(frame: MeasuredFrame) -> None:
            nonlocal previewing
            fields, dropped, preview = frame
            if fields:
                feed.samples([Sample(*fields)])
            if dropped:
                self.losses["frames"] += dropped
            if preview:
                feed.publish(PREVIEW, preview)
            if feed.wants(PREVIEW) != previewing:
                previewing = not previewing
                child.tell(previewing)

        async with Child("camera") as child:
            await child.feed(take, "gazed.sources.camera.eye_process:pupils", self.settings)
