"""The newest frame of a camera or a video, with its time. For child processes only.

OpenCV queues frames, so a reader that is slower than the camera sees ever older ones
(opencv/opencv#10671). A thread therefore takes every frame, and keeps only the last.
"""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Generic, TypeVar

import cv2
from cv2.typing import MatLike

from gazed.errors import GazedError
from gazed.lsl import now

T = TypeVar("T")

SILENCE_S = 5.0
MAX_CAPTURE_AGE_S = 1.0
V4L2_MANUAL_EXPOSURE = 1
V4L2_EXPOSURE_UNIT_MS = 0.1


class Newest(Generic[T]):
    """Iterates over the frames that `produce(put)` puts, skipping those that have been overtaken.

    Each item is a time, a frame, and how many frames have been lost since the previous item.
    """

    def __init__(self, name: str, produce: Callable[[Callable[[T, float], None]], object]) -> None:
        self._name, self._produce = name, produce
        self._changed = threading.Condition()
        self._frame: tuple[float, T] | None = None
        self._dropped = 0
        self._ended = False
        self._error: Exception | None = None
        self._times: deque[float] = deque(maxlen=10)

    def __iter__(self) -> Iterator[tuple[float, T, int]]:
        threading.Thread(target=self._run, daemon=True).start()
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._frame or self._ended, SILENCE_S):
                    raise GazedError(f"{self._name} has sent no frame for {SILENCE_S:g} s.")
                frame, dropped = self._frame, self._dropped
                self._frame, self._dropped = None, 0
            if frame is None:
                break
            yield *frame, dropped
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            self._produce(self._put)
        except Exception as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()

    def _put(self, frame: T, t: float) -> None:
        # What the camera or its driver dropped shows only as a gap in time.
        times, missed = self._times, 0
        if len(times) == times.maxlen:
            period_s = statistics.median(b - a for a, b in pairwise(times))
            missed = max(0, int((t - times[-1]) / period_s - 0.75)) if period_s > 0 else 0
        times.append(t)
        with self._changed:
            self._dropped += missed + (self._frame is not None)
            self._frame = t, frame
            self._changed.notify()


def open_video(path: Path) -> Newest[MatLike]:
    """A video, played in real time."""
    video = _capture(str(path)) if path.is_file() else None
    if video is None or not video.grab():
        cause = "OpenCV cannot read it as a video" if video else "there is no such file"
        raise GazedError(f"Cannot play {path}: {cause}.")

    def play(put: Callable[[MatLike, float], None]) -> None:
        period_s = 1 / max(1.0, video.get(cv2.CAP_PROP_FPS))
        start, position_s = now(), -period_s
        ok, image = video.retrieve()
        while ok:
            # Frames may be uneven; some containers give no times at all.
            stated_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            position_s = stated_s if stated_s > position_s else position_s + period_s
            time.sleep(max(0.0, start + position_s - now()))
            put(image, start + position_s)
            ok, image = video.read()

    return Newest(str(path), play)


def open_camera(
    device: int | str,
    size_px: tuple[int, int] | None,
    rate_hz: float | None = None,
    exposure_ms: float | None = None,
) -> Newest[MatLike]:
    if isinstance(device, str) and Path(device).is_file():
        return open_video(Path(device).absolute())
    camera, name = _capture(device), f"Camera {device}"
    if not camera.isOpened():
        raise GazedError(
            f"{name} cannot be opened. Check that it is plugged in, that no other program uses "
            "it, and that this user is in the group `video`."
        )
    # Most USB cameras reach their full rate only when they compress. Others ignore the request.
    camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    if size_px:
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
    if rate_hz:
        camera.set(cv2.CAP_PROP_FPS, rate_hz)
    if exposure_ms and not (
        camera.set(cv2.CAP_PROP_AUTO_EXPOSURE, V4L2_MANUAL_EXPOSURE)
        and camera.set(cv2.CAP_PROP_EXPOSURE, exposure_ms / V4L2_EXPOSURE_UNIT_MS)
    ):
        raise GazedError(f"{name} does not let its exposure be set. Remove exposure_ms.")

    def film(put: Callable[[MatLike, float], None]) -> None:
        while camera.grab():
            # V4L2 stamps a frame on the monotonic clock as it is captured. Other back ends count
            # from some other moment, which leaves only the arrival.
            arrived, captured = now(), camera.get(cv2.CAP_PROP_POS_MSEC) / 1000
            ok, image = camera.retrieve()
            if ok:
                put(image, captured if 0 <= arrived - captured < MAX_CAPTURE_AGE_S else arrived)
        raise GazedError(f"{name} was disconnected. Check the cable.")

    return Newest(name, film)


def check_size(image: MatLike, size_px: tuple[int, int] | None) -> None:
    """A camera that lacks the size that was asked for silently gives another."""
    height, width = image.shape[:2]
    if size_px and (width, height) != size_px:
        raise GazedError(f"The frames are [{width}, {height}], but size_px is {list(size_px)}.")


def _capture(source: int | str) -> cv2.VideoCapture:
    # One core is enough, and the daemon's loop needs the other.
    cv2.setNumThreads(1)
    # The caller explains a failure once; OpenCV would log it at every attempt.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2.VideoCapture(source)
