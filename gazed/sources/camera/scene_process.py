"""The scene camera's child process: frames in, target positions out."""

import asyncio
from collections import Counter
from collections.abc import Iterator

import cv2
import msgspec
import numpy as np
import zmq
from cv2.typing import MatLike

from gazed.errors import GazedError
from gazed.sources.camera.capture import Newest, check_size, open_camera, open_video
from gazed.sources.camera.scene import Kind, SceneSettings
from gazed.sources.pupil.link import follow
from gazed.vision.finger import find_finger
from gazed.vision.marker import MarkerTracker, Spot


class _WorldFrame(msgspec.Struct):
    timestamp: float
    width: int
    height: int
    format: str


def targets(settings: SceneSettings, kind: Kind) -> Iterator[tuple[float, float, float]]:
    """The time and the position, in image fractions, of each sighting of the target."""
    find = MarkerTracker() if kind == "marker" else find_finger
    for t, image in _frames(settings):
        check_size(image, settings.size_px)
        if kind == "finger" and image.ndim == 2:
            raise GazedError("The scene frames are grey. A red fingertip needs colour.")
        if spot := find(image):
            yield t - settings.delay_ms / 1000, *position(settings, spot)


def position(settings: SceneSettings, spot: Spot) -> tuple[float, float]:
    """Fractions of the image as a camera without distortion would have taken it."""
    (width, height), x, y = settings.size_px, spot.x, spot.y
    if settings.distortion and settings.focal_px:
        (fx, fy), (cx, cy) = (
            settings.focal_px,
            settings.principal_px or ((width - 1) / 2, (height - 1) / 2),
        )
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        # OpenCV's default of five iterations leaves pixels of error with a wide lens.
        enough = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3)
        point = cv2.undistortImagePoints(
            np.array([[[x, y]]]), matrix, np.array(settings.distortion), None, enough
        )
        x, y = point.ravel().tolist()
    return (x + 0.5) / width, (y + 0.5) / height


def _frames(settings: SceneSettings) -> Iterator[tuple[float, MatLike]]:
    if settings.pupil:
        return _world_frames(settings.pupil)
    if settings.file:
        frames = open_video(settings.file)
    else:
        frames = open_camera(settings.camera or 0, settings.size_px)
    return ((t, image) for t, image, _ in frames)


def _world_frames(address: str) -> Iterator[tuple[float, MatLike]]:
    def receive(socket: zmq.Socket[bytes]) -> tuple[tuple[_WorldFrame, bytes], int, float]:
        _, header, pixels = socket.recv_multipart()
        frame = msgspec.msgpack.decode(header, type=_WorldFrame)
        return (frame, pixels), 0, frame.timestamp

    messages: Newest[tuple[_WorldFrame, bytes]] = Newest(
        "Pupil Capture's world camera",
        lambda put: asyncio.run(follow(address, ["frame.world"], receive, put, Counter())),
    )
    for t, (frame, pixels), _ in messages:
        if (image := _image(frame, np.frombuffer(pixels, np.uint8))) is not None:
            yield t, image


def _image(frame: _WorldFrame, pixels: MatLike) -> MatLike | None:
    """None for a damaged frame, of which USB cameras send a few."""
    if frame.format == "jpeg":
        return cv2.imdecode(pixels, cv2.IMREAD_COLOR) if pixels.size else None
    if frame.format not in ("bgr", "gray"):
        raise GazedError(
            f"Pupil Capture publishes {frame.format} frames. Choose JPEG or BGR in its Network "
            "API plugin."
        )
    shape = (frame.height, frame.width, 3)[: 3 if frame.format == "bgr" else 2]
    return pixels.reshape(shape) if pixels.size == np.prod(shape) else None
