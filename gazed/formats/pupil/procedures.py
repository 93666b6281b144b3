"""What a Pupil recording says of the world: the camera's lens, and the markers that it saw."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from gazed.calibration.targets import ListedTarget
from gazed.errors import GazedError
from gazed.formats.pupil.datum import Datum
from gazed.formats.pupil.pldata import PlData
from gazed.geometry.lens import Lens
from gazed.geometry.screen import POSITION_RANGE

USUAL_SIZE_PX = (1280, 720)
USUAL_FOCAL_WIDTHS = 0.65
"""The focal length of Pupil Core's wide-angle lens at that size, in widths of the image."""
_IN_VR = (
    "A {} in virtual reality, with targets in mm (`mm_pos`), was not read. For gaze on a plane, "
    "give its targets as --targets."
)
_SUBJECTS = {
    "calibration.calibration_data": "calibration",  # before Capture 2.0
    "calibration.setup": "calibration",
    "accuracy_test.data": "validation",
    "validation.data": "validation",
}


class Marker(NamedTuple):
    timestamp: float
    norm_pos: tuple[float, float]
    screen_pos: tuple[float, float] | None = None


class _Reference(Struct):
    """A marker, or else a place in a virtual scene, which has `mm_pos` and no `norm_pos`."""

    timestamp: float
    norm_pos: tuple[float, float] | None = None
    screen_pos: tuple[float, float] | None = None


class _Datum(Datum):
    method: str = ""


class _Lists(Struct):
    ref_list: list[_Reference] = []
    pupil_list: list[_Datum] = []


class _Notification(_Lists):
    subject: str = ""
    calib_data: _Lists | None = None


class PupilProcedure(NamedTuple):
    """One calibration or validation, with the pupil data that Capture made it from."""

    purpose: str
    markers: list[Marker]
    pupils: list[Datum]


class _Intrinsics(Struct):
    resolution: tuple[int, int]
    camera_matrix: list[list[float]]
    dist_coefs: list[Any]
    cam_type: str


def procedures(file: PlData, notes: list[str]) -> Iterator[PupilProcedure]:
    """Each calibration and validation once. `notes` is told of any that cannot be used."""
    seen = set()
    for told in file.messages(_Notification):
        lists = told.calib_data or told
        purpose = next((p for s, p in _SUBJECTS.items() if told.subject.startswith(s)), None)
        references = sorted(lists.ref_list, key=lambda reference: reference.timestamp)
        markers = [Marker(r.timestamp, r.norm_pos, r.screen_pos) for r in references if r.norm_pos]
        if purpose and references and not markers and (note := _IN_VR.format(purpose)) not in notes:
            notes.append(note)
        if purpose and markers and (began := markers[0].timestamp) not in seen:
            seen.add(began)
            flat: list[Datum] = [datum for datum in lists.pupil_list if "2d" in datum.method]
            yield PupilProcedure(purpose, markers, flat or list(lists.pupil_list))


def path_of(procedure: PupilProcedure, lens: Lens, shift_s: float) -> list[ListedTarget]:
    """The markers as a scene camera tells them. One that rests is found to be a still target."""
    from_top_left = [(x, 1 - y) for x, y in (marker.norm_pos for marker in procedure.markers)]
    places = lens.fractions(np.array(from_top_left) * lens.size_px).tolist()
    low, high = POSITION_RANGE
    path = []
    for marker, (x, y) in zip(procedure.markers, places, strict=True):
        if low <= x <= high and low <= y <= high:
            t = marker.timestamp + shift_s
            path.append(ListedTarget(procedure.purpose, x, y, t, t, "passing"))
    return path


def world_lens(folder: Path, markers: list[Marker], notes: list[str]) -> Lens:
    """The file may list several image sizes. A marker's two positions tell which was in use."""
    sizes = [
        (m.screen_pos[0] / m.norm_pos[0], m.screen_pos[1] / (1 - m.norm_pos[1]))
        for m in markers
        if m.screen_pos and m.norm_pos[0] > 0 and m.norm_pos[1] < 1
    ]
    lenses = _lenses(folder / "world.intrinsics")
    usual = np.median(sizes, axis=0) if sizes else next(iter(lenses), USUAL_SIZE_PX)
    width, height = (round(float(side)) for side in usual)
    if lens := lenses.get(size_px := (width, height)):
        return lens
    notes.append(
        f"{folder} does not describe the world camera's lens, so degrees are rough. Positions in "
        "its image are not affected. For your own lens, give [scene] in a --config."
    )
    focal_px = USUAL_FOCAL_WIDTHS * size_px[0]
    return Lens(size_px, (focal_px, focal_px), ((width - 1) / 2, (height - 1) / 2))


def _lenses(path: Path) -> dict[tuple[int, int], Lens]:
    if not path.is_file():
        return {}
    try:
        entries = msgspec.msgpack.decode(path.read_bytes(), type=dict[str, int | _Intrinsics])
        return {
            e.resolution: Lens.of_matrix(
                e.resolution, e.camera_matrix, e.dist_coefs, e.cam_type == "fisheye"
            )
            for e in entries.values()
            if isinstance(e, _Intrinsics)
        }
    except (msgspec.DecodeError, ValueError, TypeError, GazedError) as error:
        raise GazedError(
            f"{path} is damaged: {error} Restore it, or give the lens as [scene] in a --config."
        ) from error
