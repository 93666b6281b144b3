"""Read every frame of a video or a folder of images, and write frames with the pupil drawn in."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np

from gazed.errors import GazedError
from gazed.vision.pupil import Pupil
from gazed.vision.pupil_image import Array

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp")
_CODECS = {".avi": "MJPG", ".mp4": "mp4v"}
_SLIDE_SHOW_HZ = 5.0


class Frame(NamedTuple):
    gray: Array
    label: str  # seconds into the video, or the image's path in its folder


class Footage(NamedTuple):
    frames: Iterator[Frame]
    length: int  # as the container states it; 0 if it does not
    rate_hz: float
    size_px: tuple[int, int]  # of the first frame
    is_video: bool


def open_footage(path: Path) -> Footage:
    if not path.exists():
        raise GazedError(f"There is no file or folder {path}.")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if path.is_dir():
        return _images(_image_paths(path))
    return _images([path]) if path.suffix.lower() in IMAGE_SUFFIXES else _video(path)


def _image_paths(folder: Path) -> list[Path]:
    """In the order in which people number them: 2 before 10."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise GazedError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return sorted(paths, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(24), p.name), p.name))


def _images(paths: list[Path]) -> Footage:
    # With "./" in front, a spreadsheet takes no name for a formula.
    frames = (Frame(_read_image(path), f"./{path.name}") for path in paths)
    height, width = _read_image(paths[0]).shape
    return Footage(frames, len(paths), _SLIDE_SHOW_HZ, (width, height), is_video=False)


def _read_image(path: Path) -> Array:
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH) if data.size else None
    if image is None:
        raise GazedError(f"Cannot read {path} as an image. Replace it, or move it elsewhere.")
    if image.dtype == np.uint8:
        return image
    # Scientific cameras fill only 10 or 12 of a file's 16 bits.
    return cv2.convertScaleAbs(image, alpha=255 / (float(image.max()) or 1))


def _video(path: Path) -> Footage:
    # An absolute path is never taken for a URL.
    video = cv2.VideoCapture(str(path.absolute()))
    readable, first = video.read()
    if not readable:
        raise GazedError(f"Cannot read {path} as a video. Give a video or a folder of images.")

    def frames() -> Iterator[Frame]:
        more, image = True, first
        while more:
            seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), f"{seconds:.6f}")
            more, image = video.read()

    length, rate_hz = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0), video.get(cv2.CAP_PROP_FPS)
    size_px = first.shape[1], first.shape[0]
    return Footage(frames(), length, rate_hz or _SLIDE_SHOW_HZ, size_px, is_video=True)


@contextmanager
def annotated_video(
    path: Path, footage: Footage
) -> Iterator[Callable[[Array, Pupil | None], None]]:
    """Give a function that adds a frame. The file takes its name only once it is complete."""
    codec = _CODECS.get(path.suffix.lower())
    if not codec:
        raise GazedError(f"Cannot tell the format of {path}: end it in {' or '.join(_CODECS)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent.absolute(), prefix=".gazed-") as folder:
        draft = Path(folder, f"draft{path.suffix}")
        fourcc = cv2.VideoWriter.fourcc(*codec)
        writer = cv2.VideoWriter(str(draft), fourcc, footage.rate_hz, footage.size_px)
        if not writer.isOpened():
            raise GazedError(f"OpenCV cannot write {path}. Try the other of AVI and MP4.")

        def add(gray: Array, pupil: Pupil | None) -> None:
            writer.write(cv2.resize(_annotated(gray, pupil), footage.size_px))

        try:
            yield add
        finally:
            writer.release()
        draft.replace(path)


def _annotated(gray: Array, pupil: Pupil | None) -> Array:
    image = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    colour = (0, 255, 0) if pupil else (0, 0, 255)
    if pupil:
        box = (pupil.x, pupil.y), pupil.axes, pupil.angle_deg
        cv2.ellipse(image, box, colour, 1, cv2.LINE_AA)
    caption = f"{pupil.confidence:.2f}" if pupil else "none"
    cv2.putText(image, caption, (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
    return image
