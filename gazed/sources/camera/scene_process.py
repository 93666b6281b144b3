"""The scene camera's child process: frames in, targets or poses out."""

import logging
import math
from collections import Counter
from collections.abc import Generator, Iterator

import cv2
import msgspec
import numpy as np
import zmq
from cv2.typing import MatLike

from gazed.errors import GazedError
from gazed.formats.video.decoding import Colours, JpegDecoder
from gazed.geometry.screen import Screen
from gazed.geometry.tags import TagLayout
from gazed.runtime import system
from gazed.sources.camera.capture import BLIND_LEVELS, Newest, check_size, open_camera, open_video
from gazed.sources.camera.scene import SceneSettings, SceneTarget
from gazed.sources.pupil.link import follow
from gazed.vision.apriltags import TagFinder
from gazed.vision.finger import find_finger
from gazed.vision.head_tracker import HeadTracker, Sighting
from gazed.vision.marker import MarkerTracker

log = logging.getLogger(__name__)

GREY_FRAMES = 15
"""So many frames without colour, and none with it, mean a grey camera."""
GREY_TINT_LEVELS = 3
"""What compression may add to grey."""


class _WorldFrame(msgspec.Struct):
    timestamp: float
    width: int
    height: int
    format: str


def targets(settings: SceneSettings, kind: SceneTarget) -> Iterator[tuple[float, float, float]]:
    """The time and the position, in image fractions, of each sighting of the target."""
    find = MarkerTracker() if kind == "marker" else find_finger
    frames, lens = _checked(settings, "bgr24"), settings.lens()
    for t, image in _in_colour(frames) if kind == "finger" else frames:
        if spot := find(image):
            x, y = lens.fractions([(spot.x, spot.y)])[0].tolist()
            if math.isfinite(x):
                yield t, x, y


def poses(
    settings: SceneSettings, screen: Screen, layout: TagLayout
) -> Generator[Sighting, TagLayout | None, None]:
    """What each frame says of the head. Send a new layout whenever that changes."""
    cv2.setNumThreads(1)
    lens, find = settings.lens(), TagFinder()
    track = HeadTracker(screen, lens.focal_px[0])
    for t, image in _checked(settings, "gray"):
        found = find(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        seen = {number: lens.directions(corners) for number, corners in found.items()}
        told = yield track(t, seen, layout)
        if told is not None:
            layout = told


def _checked(settings: SceneSettings, colours: Colours) -> Iterator[tuple[float, MatLike]]:
    for t, image in _whole(_frames(settings, colours)):
        check_size(image, settings.size_px)
        yield t - settings.delay_ms / 1000, image


def _whole(frames: Iterator[tuple[float, MatLike | None]]) -> Iterator[tuple[float, MatLike]]:
    damaged = 0
    for t, image in frames:
        if image is not None:
            yield t, image
            continue
        damaged += 1
        if damaged.bit_count() == 1:  # ever more seldom
            log.warning("Damaged frames from the scene camera, all skipped: %d so far.", damaged)


def _in_colour(frames: Iterator[tuple[float, MatLike]]) -> Iterator[tuple[float, MatLike]]:
    """The same frames, or an error if they are grey. Those arrive as BGR too."""
    grey = 0
    for t, image in frames:
        if image.ndim == 3:
            yield t, image
            if np.ptp(image[::4, ::4], axis=2).max() > GREY_TINT_LEVELS:
                break
        if np.ptp(image) >= BLIND_LEVELS:
            grey += 1
        if image.ndim == 2 or grey == GREY_FRAMES:
            raise GazedError("The scene frames are grey. A red fingertip needs colour.")
    yield from frames


def _frames(settings: SceneSettings, colours: Colours) -> Iterator[tuple[float, MatLike | None]]:
    if settings.pupil:
        return _world_frames(settings.pupil, colours)
    if settings.file:
        frames = open_video(settings.file, colours)
    else:
        frames = open_camera(settings.camera or 0, colours, settings.size_px)
    return ((t, image) for t, image, _ in frames)


def _world_frames(address: str, colours: Colours) -> Iterator[tuple[float, MatLike | None]]:
    def receive(socket: zmq.Socket[bytes]) -> tuple[tuple[_WorldFrame, bytes], int, float]:
        _, header, pixels = socket.recv_multipart()
        frame = msgspec.msgpack.decode(header, type=_WorldFrame)
        return (frame, pixels), 0, frame.timestamp

    messages: Newest[tuple[_WorldFrame, bytes]] = Newest(
        "Pupil Capture's world camera",
        lambda put: system.run(follow(address, ["frame.world"], receive, put, Counter())),
    )
    decode = JpegDecoder(colours)
    for t, message, _ in messages:
        yield t, _image(*message, decode) if message else None


def _image(frame: _WorldFrame, data: bytes, decode: JpegDecoder) -> MatLike | None:
    """None for a damaged frame, of which USB cameras send a few."""
    size = frame.height, frame.width
    shape = size if frame.format == "gray" else (*size, 3)
    if frame.format == "jpeg":
        image = decode(data)
        return image if image is not None and image.shape[:2] == size else None
    if frame.format not in ("bgr", "gray"):
        raise GazedError(
            f"Pupil Capture publishes {frame.format} frames. Choose JPEG or BGR in its Network "
            "API plugin."
        )
    pixels = np.frombuffer(data, np.uint8)
    return pixels.reshape(shape) if pixels.size == np.prod(shape) else None
