"""Data Viewer's interest areas and pictures, in a message or in a file that a message names."""

import math
import re
from pathlib import Path, PureWindowsPath

import numpy as np

from gazed.formats.tracker_file import FileTrial, TimedArea
from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area
from gazed.geometry.screen import POSITION_RANGE, Pair

MAX_FILE_BYTES = 1 << 24
_MAX_TEXT = 1000
_ELLIPSE_CORNERS = 48
_N = r"-?\d+(?:\.\d+)?"
_AREA = re.compile(
    rf"\s*(?:(?P<start>{_N})\s+(?:(?P<end>{_N})\s+)?)?(?:!V\s+)?(?:IAREA\s+)?"
    rf"(?:(?P<shape>RECTANGLE|ELLIPSE)\s+(?P<id>\d+)(?P<box>(?:\s+{_N}){{4}})"
    rf"|FREEHAND\s+(?P<own_id>\d+)(?P<corners>(?:\s+{_N},\s*{_N})+))"
    r"(?:\s+(?P<text>.*))?"
)
_PICTURE = re.compile(
    rf"IMGLOAD\s+(?P<by>FILL|TOP_LEFT|CENTER)\s+(?P<path>.+?)(?P<place>(?:\s+{_N}){{0,4}})\s*$"
)


class DisplayReader:
    """Gives trials their areas and their `image`."""

    def __init__(self, folder: Path, origin_px: Pair, size_px: tuple[int, int]) -> None:
        self._folder, self._origin_px, self._size_px = folder, origin_px, size_px
        self._missing: set[str] = set()
        self._unusable: list[str] = []
        self._trial: FileTrial | None = None
        self._ended = 0
        """How many of that trial's areas belong to displays that have ended."""

    def notes(self) -> list[str]:
        """What the user should know of the areas that were left out."""
        notes = []
        if self._missing:
            notes.append(
                f"{len(self._missing)} files of interest areas are missing, such as "
                f"{min(self._missing)}. Copy the experiment's whole folder to get them."
            )
        if self._unusable:
            notes.append(
                f"{len(self._unusable)} interest areas were left out. The first, "
                f"{self._unusable[0]}."
            )
        return notes

    def add_areas(self, trial: FileTrial, t: float, told: str) -> None:
        """Take what follows `!V IAREA` in a message at time `t`."""
        keyword, _, name = told.partition(" ")
        lines = [told]
        if keyword.upper() == "FILE":
            found = self._lines_of(name.strip())
            if found is None:
                self._missing.add(name.strip())
            lines = [line for line in found or () if line.strip() and not line.startswith("#")]
        new = [area for line in lines if (area := self._area(line, t))]
        self._join(trial, new, t)

    def _join(self, trial: FileTrial, new: list[TimedArea], t: float) -> None:
        """Give a trial the areas that were told of at time `t`.

        As in Data Viewer, a still area holds for the whole trial, whenever it was told of. But one
        that takes a number which is in use begins another display.
        """
        if trial is not self._trial:
            self._trial, self._ended = trial, 0
        display = trial.areas[self._ended :]
        still = {each.area.name: each for each in display if each.end == math.inf}
        new = [n for n in new if n.area.name not in still or still[n.area.name].area != n.area]
        since = max((each.start for each in still.values()), default=-math.inf)
        if any(each.end == math.inf and each.area.name in still for each in new):
            trial.areas[self._ended :] = [each._replace(end=min(each.end, t)) for each in display]
            self._ended, since = len(trial.areas), t
        trial.areas += [each._replace(start=max(each.start, since)) for each in new]

    def add_pictures(self, trial: FileTrial, keyword: str, told: str) -> None:
        """Take an `IMGLOAD` or a `DRAW_LIST`. The trial's first picture is its `image`."""
        lines = [f"{keyword} {told}"] if keyword == "IMGLOAD" else self._lines_of(told) or []
        for line in lines:
            found = _PICTURE.search(line)
            if not found or "image" in trial.variables:
                continue
            trial.variables["image"] = PureWindowsPath(found["path"]).name
            place = np.array(found["place"].split()[:2], float)
            if found["by"] == "TOP_LEFT" and len(place) == 2:
                left_px, top_px = (place - self._origin_px).tolist()
                trial.variables |= {"image_left_px": left_px, "image_top_px": top_px}

    def _lines_of(self, name: str) -> list[str] | None:
        """The lines of a file, by its path from the ASC file, or else by its name beside that."""
        given = PureWindowsPath(name)  # It takes either slash.
        places = [self._folder / given.name]
        if not given.anchor:  # A whole path is another computer's.
            places.insert(0, self._folder.joinpath(*given.parts))
        for path in places:
            try:
                if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                    return path.read_text("utf-8-sig", "backslashreplace").splitlines()
            except (OSError, ValueError):
                continue
        return None

    def _area(self, line: str, t: float) -> TimedArea | None:
        found = _AREA.fullmatch(line.rstrip())
        if not found:
            self._unusable.append(f"{line.strip()[:60]!r}, is no rectangle, ellipse or freehand")
            return None
        name, text = found["id"] or found["own_id"], (found["text"] or "")[:_MAX_TEXT] or None
        numbers = re.findall(_N, found["box"] or found["corners"])
        points = (np.array(numbers, float).reshape(-1, 2) - self._origin_px) / self._size_px
        if found["shape"] == "ELLIPSE":
            points = _ellipse_in(points)
        points = points.clip(*POSITION_RANGE)  # An area may reach far past the screen.
        if found["shape"] == "RECTANGLE":
            (left, top), (right, bottom) = np.sort(points, axis=0).tolist()
            area = Area(name, rect=(left, top, right, bottom), text=text)
        else:
            area = Area(name, polygon=tuple((x, y) for x, y in points.tolist()), text=text)
        if (area.polygon and len(area.polygon) < 3) or area.fault():
            self._unusable.append(f"{line.strip()[:60]!r}, is empty or off the screen")
            return None
        if found["end"] is None:
            return TimedArea(area)
        # A moving area has its first and its last millisecond, as offsets like a message's. So
        # SR Research's own examples end each place 1 ms before the next begins.
        start_ms, end_ms = -float(found["start"]), 1 - float(found["end"])
        return TimedArea(area, t + start_ms / 1000, t + end_ms / 1000)


def _ellipse_in(corners: Floats) -> Floats:
    angles = np.linspace(0, 2 * math.pi, _ELLIPSE_CORNERS, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(corners.mean(axis=0) + np.ptp(corners, axis=0) / 2 * circle)
