"""The newest frame of a camera or a video, with its time. For child processes only.

OpenCV queues frames, so a reader that is slower than the camera sees ever older ones
(opencv/opencv#10671). A thread therefore takes every frame, and keeps only the last.
"""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Generic, Literal, TypeAlias, TypeVar

import cv2
import numpy as np
from cv2.typing import MatLike

from gazed.errors import GazedError
from gazed.formats.video.decoding import Colours, JpegDecoder, Video
from gazed.lsl import now
from gazed.runtime import system

T = TypeVar("T")
Put: TypeAlias = Callable[[T | None, float], None]

SILENCE_S = 5.0
PROMPT_S = 1.0
"""A stamp that is this close to its frame's arrival is on the same clock."""
BLIND_LEVELS = 16
"""An image that spans fewer grey levels shows nothing."""
MJPG = cv2.VideoWriter.fourcc(*"MJPG")


class Newest(Generic[T]):
    """Iterates over the frames that `produce(put)` puts, skipping those that have been overtaken.

    Each item is a time, a frame, and how many frames have been lost since the previous item.
    A damaged frame is None, and is among the lost.
    """

    def __init__(self, name: str, produce: Callable[[Put[T]], object]) -> None:
        self._name, self._produce = name, produce
        self._changed = threading.Condition()
        self._frame: tuple[float, T | None] | None = None
        self._dropped = 0
        self._ended = False
        self._error: Exception | None = None
        self._times: deque[float] = deque(maxlen=10)

    def __iter__(self) -> Iterator[tuple[float, T | None, int]]:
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

    def _put(self, frame: T | None, t: float) -> None:
        # What the camera or its driver dropped shows only as a gap in time.
        times, missed = self._times, 0
        if len(times) == times.maxlen:
            period_s = statistics.median(b - a for a, b in pairwise(times))
            missed = max(0, int((t - times[-1]) / period_s - 0.75)) if period_s > 0 else 0
        times.append(t)
        with self._changed:
            unread = self._frame is not None and self._frame[1] is not None
            self._dropped += missed
            if frame is None or unread:
                self._dropped += 1
            if frame is not None or not unread:
                self._frame = t, frame
            self._changed.notify()


class CaptureClock:
    """When a camera's frames were taken.

    V4L2 stamps a frame on the monotonic clock as it is captured. Other back ends count from some
    other moment, which leaves only the arrival. Once the stamps have proved to be on the clock they
    count, however long a frame then waits.
    """

    def __init__(self, opened: float) -> None:
        self._opened = opened
        self._has_stamps = False
        self._is_first = True
        self._last_t = -math.inf

    def date(self, stamp: float, arrived: float) -> float | None:
        """The frame's time, or None if it cannot be known."""
        # A count from the stream's start would reach the time of opening too, but only later.
        earliest = (self._opened if self._is_first else arrived) - PROMPT_S
        if stamp > 0:
            self._is_first = False
            self._has_stamps |= earliest < stamp <= arrived
        t = stamp if self._has_stamps else arrived
        if self._has_stamps and not self._last_t < t <= arrived:
            return None
        self._last_t = t
        return t


def open_video(path: Path, colours: Colours, rate_hz: float | None = None) -> Newest[MatLike]:
    """A video, played in real time. `rate_hz` is for a bare stream, which has no times."""
    if not path.is_file():
        raise GazedError(f"Cannot play {path}: there is no such file.")
    _tame_opencv()
    video = Video(path, colours)
    if not (video.is_timed or rate_hz):
        raise GazedError(
            f"The frames of {path} have no times. Give them some with "
            "`ffmpeg -r RATE -i FILE -c copy FILE.mkv`."
        )

    def play(put: Put[MatLike]) -> None:
        start, frames = now(), 0
        for position_s, image in video:
            if rate_hz and not video.is_timed:
                position_s = frames / rate_hz
            time.sleep(max(0.0, start + position_s - now()))
            put(image, start + position_s)
            frames += 1
        for n in range(frames, video.length):  # those of a file that was cut short
            put(None, start + n / video.rate_hz)

    return Newest(str(path), play)


def open_camera(
    device: int | str,
    colours: Colours,
    size_px: tuple[int, int] | None,
    rate_hz: float | None = None,
    exposure_ms: float | Literal["automatic"] | None = None,
) -> Newest[MatLike]:
    """A camera's frames: in `colours` if compressed, else BGR. None leaves a property alone."""
    if isinstance(device, str) and Path(device).is_file():
        return open_video(Path(device).absolute(), colours, rate_hz)
    _tame_opencv()
    clock = CaptureClock(opened=now())
    camera, name = cv2.VideoCapture(device), f"Camera {device}"
    if not camera.isOpened():
        raise GazedError(
            f"{name} cannot be opened. Check that it is plugged in, that no other program uses "
            f"it, and that {system.REMEDIES.camera_denied}."
        )
    # Most USB cameras reach their full rate only when they compress. Others ignore the request.
    camera.set(cv2.CAP_PROP_FOURCC, MJPG)
    if size_px:
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
    if rate_hz:
        camera.set(cv2.CAP_PROP_FPS, rate_hz)
    backend = camera.getBackendName()
    exposure = system.EXPOSURES.get(backend)
    if exposure_ms == "automatic":
        # A camera keeps the last program's exposure until it is unplugged.
        for mode in exposure.automatic if exposure else ():
            if camera.set(cv2.CAP_PROP_AUTO_EXPOSURE, mode):
                break
    elif exposure_ms and not _fix_exposure(camera, exposure, exposure_ms):
        raise GazedError(f"{name} does not let its exposure be set. Remove exposure_ms.")

    # Where OpenCV's V4L2 back end cannot decode a frame, it hands over the one before as new.
    decode = None
    if backend == "V4L2" and camera.get(cv2.CAP_PROP_FOURCC) == MJPG:
        camera.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        decode = JpegDecoder(colours)

    def film(put: Put[MatLike]) -> None:
        last, last_arrived = None, math.inf
        while camera.grab():
            arrived = now()
            t = clock.date(camera.get(cv2.CAP_PROP_POS_MSEC) / 1000, arrived)
            image = _retrieve(camera, decode)
            if t is not None and image is not None and (last is None or _follows(image, last)):
                last, last_arrived = image, arrived
                put(image, t)
                continue
            put(None, arrived if t is None else t)
            last_arrived = min(last_arrived, arrived)
            if arrived - last_arrived > SILENCE_S:
                raise GazedError(
                    f"{name} has sent only damaged or repeated frames for {SILENCE_S:g} s. Check "
                    "the cable, or give the camera a USB port of its own."
                )
        raise GazedError(f"{name} was disconnected. Check the cable.")

    return Newest(name, film)


def _fix_exposure(camera: cv2.VideoCapture, exposure: system.Exposure | None, ms: float) -> bool:
    """Sets the exposure, and returns whether the camera took it."""
    if exposure is None:
        return False
    is_manual = all(camera.set(cv2.CAP_PROP_AUTO_EXPOSURE, mode) for mode in exposure.manual)
    return is_manual and camera.set(cv2.CAP_PROP_EXPOSURE, exposure.of_ms(ms))


def _retrieve(camera: cv2.VideoCapture, decode: JpegDecoder | None) -> MatLike | None:
    try:
        ok, image = camera.retrieve()
    except cv2.error:
        return None
    if not ok or image is None or not image.size:
        return None
    return decode(image.tobytes()) if decode and len(image) == 1 else image


def _follows(image: MatLike, last: MatLike) -> bool:
    """Whether this can be a new exposure. A sensor's noise never repeats, unless it is blind."""
    if image.shape != last.shape:
        return False
    return bool(cv2.norm(image, last, cv2.NORM_INF) or np.ptp(image) < BLIND_LEVELS)


def check_size(image: MatLike, size_px: tuple[int, int] | None) -> None:
    """Refuses another size, which a camera silently gives if it lacks the one asked for."""
    height, width = image.shape[:2]
    if size_px and (width, height) != size_px:
        raise GazedError(f"The frames are [{width}, {height}], but size_px is {list(size_px)}.")


def _tame_opencv() -> None:
    # One core is enough, and the daemon's loop needs the other.
    cv2.setNumThreads(1)
    # The caller explains a failure once; OpenCV would log it at every attempt.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
