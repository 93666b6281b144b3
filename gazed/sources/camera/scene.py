"""The scene camera of a head-worn tracker, which sees calibration targets or tags."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from gazed.geometry.screen import Screen
from gazed.profiles import Positive
from gazed.runtime.processes import Child
from gazed.sources.pupil.link import Address

if TYPE_CHECKING:
    from gazed.geometry.lens import Lens

SceneTarget: TypeAlias = Literal["marker", "finger"]
Pixels = Annotated[int, Meta(ge=16, le=8192)]


class SceneSettings(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The `[scene]` table."""

    camera: int | str | None = None
    """An OpenCV camera's number or device path."""
    file: Path | None = None
    """A video, played from its start whenever the camera would be opened."""
    pupil: Address | None = None
    """The address of Pupil Remote, for Pupil Capture's world frames."""
    size_px: tuple[Pixels, Pixels]
    fov_deg: Annotated[float, Meta(ge=1, le=170)] | None = None
    """From the image's left edge to its right."""
    focal_px: tuple[Positive, Positive] | None = None
    principal_px: tuple[Positive, Positive] | None = None
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients. With them, positions are in the undistorted image."""
    fisheye: bool = False
    """`distortion` is that of OpenCV's fisheye model."""
    delay_ms: Annotated[float, Meta(ge=-1000, le=1000)] = 0.0

    def __post_init__(self) -> None:
        if [self.camera, self.file, self.pupil].count(None) != 2:
            raise ValueError("Give exactly one of camera, file and pupil")
        if (self.fov_deg is None) == (self.focal_px is None):
            raise ValueError("Give either fov_deg or focal_px")
        if self.focal_px is None and (self.principal_px or self.distortion):
            raise ValueError("principal_px and distortion go with focal_px, not with fov_deg")
        self.lens()

    def lens(self) -> "Lens":
        # An eye camera's driver shares this module, but not OpenCV.
        from gazed.geometry.lens import Lens

        width, height = self.size_px
        focal_px = self.focal_px
        if focal_px is None:
            assert self.fov_deg is not None
            across_px = width / 2 / math.tan(math.radians(self.fov_deg / 2))
            focal_px = across_px, across_px
        principal_px = self.principal_px or ((width - 1) / 2, (height - 1) / 2)
        return Lens(self.size_px, focal_px, principal_px, self.distortion, self.fisheye)

    def screen(self) -> Screen:
        """The image plane, on which gaze is given and errors are measured if there are no tags."""
        return self.lens().screen()


async def watch(
    settings: SceneSettings, kind: SceneTarget, on_target: Callable[[float, float, float], None]
) -> None:
    """Call `on_target(t, x, y)` for each frame that shows the target, until a video ends."""
    async with Child("scene camera") as child:
        async for t, x, y in child.iterate(
            "gazed.sources.camera.scene_process:targets", settings, kind
        ):
            on_target(t, x, y)
