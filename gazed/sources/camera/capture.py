"""The newest frame of a camera or a video, with its time. For child processes only.

OpenCV queues frames, so a reader that is slower than the camera sees ever older ones
(opencv/opencv#10671). A thread therefore takes every frame, and keeps only the last.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import Empty, SimpleQueue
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
_LOOK_S = 0.001
PERIODS = 9
"""The usual time between frames is the median of so many."""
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
        self._lock = threading.Lock()
        self._frame: tuple[float, T | None] | None = None
        self._dropped = 0
        self._goes_on: SimpleQueue[bool] = SimpleQueue()
        """True whenever there is a frame again, and False after the last."""
        self._error: Exception | None = None
        self._last_t: float | None = None
        self._periods_s: deque[float] = deque(maxlen=PERIODS)

    def __iter__(self) -> Iterator[tuple[float, T | None, int]]:
        threading.Thread(target=self._run, daemon=True).start()
        try:
            while self._goes_on.get(timeout=SILENCE_S):
                with self._lock:
                    frame, dropped = self._frame, self._dropped
                    self._frame, self._dropped = None, 0
                assert frame
                yield *frame, dropped
        except Empty:
            raise GazedError(f"{self._name} has sent no frame for {SILENCE_S:g} s.") from None
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            self._produce(self._put)
        except Exception as error:
            self._error = error
        self._goes_on.put(False)

    def _put(self, frame: T | None, t: float) -> None:
        missed = self._missed_before(t)
        with self._lock:
            waiting = self._frame
            unread = waiting is not None and waiting[1] is not None
            self._dropped += missed
            if frame is None or unread:
                self._dropped += 1
            if frame is not None or not unread:
                self._frame = t, frame
        if waiting is None:
            self._goes_on.put(True)

    def _missed_before(self, t: float) -> int:
        """What the camera or its driver dropped, which shows only as a gap in time."""
        last_t, self._last_t = self._last_t, t
        if last_t is None:
            return 0
        earlier_s = sorted(self._periods_s)
        self._periods_s.append(t - last_t)
        if len(earlier_s) < PERIODS or (usual_s := earlier_s[PERIODS // 2]) <= 0:
            return 0
        return max(0, int((t - last_t) / usual_s - 0.75))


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
            due = start + position_s
            time.sleep(max(0.0, due - now()))
            put(image, due)
            frames += 1
            # Decoding the next frame at once would take the GIL from whoever looks at this one.
            time.sleep(max(0.0, due + _LOOK_S - now()))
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
