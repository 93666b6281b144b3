"""Read every frame of a video or a folder of images."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from gazed.errors import GazedError
from gazed.formats.video.decoding import JPEG_START, JpegDecoder, Video
from gazed.vision.pupil_image import Array

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp")
_SLIDE_SHOW_HZ = 5.0
_MOST_MISSING = 1_000_000


class Frame(NamedTuple):
    gray: Array | None  # None if it is damaged
    label: str  # seconds into the video if it has times, or the image's path in its folder
    t: float | None = None  # a video's own


class Footage(NamedTuple):
    frames: Iterator[Frame]
    length: int  # as the container states it; 0 if it does not
    rate_hz: float
    size_px: tuple[int, int]  # of the first whole frame
    is_video: bool
    is_timed: bool = False  # its frames have times of their own
    numbers: list[int] | None = None  # of a folder's images, from 0, if their names skip some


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
    decode_jpeg = JpegDecoder("gray")
    frames = (Frame(_read_image(path, decode_jpeg), _as_text(path.name)) for path in paths)
    frames_again, size_px = _with_size(frames, f"{paths[0]} as an image, or any after it")
    return Footage(
        frames_again, len(paths), _SLIDE_SHOW_HZ, size_px, is_video=False, numbers=_numbers(paths)
    )


def _numbers(paths: list[Path]) -> list[int] | None:
    """Each image's place in the count that their names keep, if some are missing from it."""
    found = [re.fullmatch(r"(.*?)(\d{1,18})(\D*)", path.name) for path in paths]
    names = [name for name in found if name]
    if len(names) < max(len(paths), 3) or len({(name[1], name[3]) for name in names}) > 1:
        return None
    numbers = np.array([int(name[2]) for name in names])
    steps = np.diff(numbers)
    step = steps.min()
    # Names that are times, or picked frames, have no one step that most of them take.
    if step < 1 or (steps % step).any() or np.median(steps) > step or steps.max() == step:
        return None
    places: list[int] = ((numbers - numbers[0]) // step).tolist()
    return places if places[-1] < _MOST_MISSING + len(places) else None


def _as_text(name: str) -> str:
    """With "./" in front, a spreadsheet takes no name for a formula."""
    return name if name[0].isalnum() else f"./{name}"


def _read_image(path: Path, decode_jpeg: JpegDecoder) -> Array | None:
    data = path.read_bytes()
    # OpenCV would make a picture of a JPEG that has a hole in it, with everything below moved.
    if not data or (data.startswith(JPEG_START) and decode_jpeg(data) is None):
        return None
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if image is None or image.dtype == np.uint8:
        return image
    # Scientific cameras fill only 10 or 12 of a file's 16 bits.
    return cv2.convertScaleAbs(image, alpha=255 / (float(image.max()) or 1))


def _video(path: Path) -> Footage:
    video = Video(path, "gray")
    frames = (Frame(gray, f"{t:.6f}" if video.is_timed else "", t) for t, gray in video)
    frames_again, size_px = _with_size(frames, f"any frame of {path}")
    return Footage(
        frames_again, video.length, video.rate_hz, size_px, is_video=True, is_timed=video.is_timed
    )


def _with_size(frames: Iterator[Frame], what: str) -> tuple[Iterator[Frame], tuple[int, int]]:
    first = []
    for frame in frames:
        first.append(frame)
        if frame.gray is not None:
            return chain(first, frames), (frame.gray.shape[1], frame.gray.shape[0])
    raise GazedError(f"Cannot read {what}. Check that another program can show it.")
