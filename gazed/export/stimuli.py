"""The pictures that trials showed, for the report to draw under their gaze."""

import base64
import io
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from PIL import Image, ImageStat

from gazed.errors import GazedError
from gazed.export.trial_view import TrialView

LONGEST_SIDE_PX = 1200
SAME_SHAPE = 0.01
LIGHT = 160


class RectPx(NamedTuple):
    """In the screen's pixels."""

    left: float
    top: float
    width: float
    height: float


class _Stimulus(NamedTuple):
    id: str
    size_px: tuple[int, int]
    url: str


class Stimuli:
    """Finds each trial's `image` by its name, in a folder or below it. A page holds each once."""

    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise GazedError(f"{folder} is no folder. Give --images the folder of the pictures.")
        self._folder = folder
        endings = Image.registered_extensions()
        found = sorted(folder.rglob("*")) if folder else []
        self._paths = [path for path in found if path.suffix.lower() in endings]
        self._loaded: dict[str, _Stimulus | None] = {}

    def under(self, trial: TrialView) -> str | None:
        """The SVG that draws a trial's picture. None if there is no picture."""
        name = trial.value("image")
        if not (self._folder and name):
            return None
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        stimulus = self._loaded[name]
        if not stimulus:
            return None
        box = _place(trial, *stimulus.size_px)
        place = f"translate({box.left:g} {box.top:g}) scale({box.width:g} {box.height:g})"
        return f'<use href="#{stimulus.id}" transform="{place}"/>'

    def definitions(self) -> str:
        """The pictures that `under` has referred to, each as a unit square."""
        images = (
            f'<image id="{each.id}" width="1" height="1" preserveAspectRatio="none" '
            f'href="{each.url}"/>'
            for each in self._loaded.values()
            if each
        )
        out_of_flow = (
            'width="0" height="0" style="position: absolute; top: 0"'  # or it takes a page
        )
        return f"<svg {out_of_flow}><defs>{''.join(images)}</defs></svg>"

    @property
    def warnings(self) -> list[str]:
        """Why pictures were not drawn."""
        if self._folder and not self._loaded:
            return ["No picture is drawn, since the trials have no variable `image`."]
        missing = [name for name, stimulus in self._loaded.items() if not stimulus]
        if not missing:
            return []
        return [
            f"{len(missing)} of the pictures, such as {missing[0][:100]!r}, are not drawn: "
            f"{self._folder} does not have exactly one picture of that name that can be read."
        ]

    def _load(self, name: str) -> _Stimulus | None:
        path = self._find(name)
        if not path:
            return None
        try:
            with Image.open(path) as file:
                picture = file.convert("RGBA")
        except (OSError, ValueError, Image.DecompressionBombError):
            return None
        size_px = picture.size
        picture.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
        return _Stimulus(
            f"picture{len(self._loaded)}", size_px, data_url(_grounded(picture), "webp")
        )

    def _find(self, name: str) -> Path | None:
        """The one file whose path ends most like this one. The name may lack its ending."""
        wanted = PureWindowsPath(name.lower()).parts  # It takes either slash.
        for first in range(len(wanted)):
            tail = wanted[first:]
            found = [path for path in self._paths if _ends_with(path, tail)]
            if found:
                return found[0] if len(found) == 1 else None
        return None


def data_url(picture: Image.Image, kind: str) -> str:
    """A picture as an address that holds it."""
    file = io.BytesIO()
    picture.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _grounded(picture: Image.Image) -> Image.Image:
    """The picture on a ground that shows it. Text often comes as white letters on nothing."""
    opacity = picture.getchannel("A")
    is_light = opacity.getbbox() and ImageStat.Stat(picture.convert("L"), opacity).mean[0] > LIGHT
    ground = Image.new("RGBA", picture.size, "#333333" if is_light else "white")
    return Image.alpha_composite(ground, picture)


def _ends_with(path: Path, tail: tuple[str, ...]) -> bool:
    forms = (PureWindowsPath(str(form).lower()) for form in (path, path.with_suffix("")))
    return any(form.parts[-len(tail) :] == tail for form in forms)


def _place(trial: TrialView, width: int, height: int) -> RectPx:
    """Where a trial says that its picture was. By default it is centred, and fits the screen."""
    screen_width, screen_height = trial.screen.size_px
    left, top = trial.variables.get("image_left_px"), trial.variables.get("image_top_px")
    if isinstance(left, int | float) and isinstance(top, int | float):
        return RectPx(left, top, width, height)
    across, down = screen_width / width, screen_height / height
    has_its_shape = abs(across / down - 1) < SAME_SHAPE
    scale = across if has_its_shape else min(across, down, 1)
    left, top = (screen_width - scale * width) / 2, (screen_height - scale * height) / 2
    return RectPx(left, top, scale * width, scale * height)
