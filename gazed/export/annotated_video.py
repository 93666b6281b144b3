"""Write a video with the pupil and the bright spots drawn in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from gazed.errors import GazedError
from gazed.formats.video.footage import Footage
from gazed.runtime.files import drafting
from gazed.vision.pupil import Pupil
from gazed.vision.pupil_image import Array

_CODECS = {".avi": "MJPG", ".mp4": "mp4v"}


@contextmanager
def annotated_video(
    path: Path, footage: Footage
) -> Iterator[Callable[[Array | None, Pupil | None, list[complex]], None]]:
    """Give a function that adds a frame. The file takes its name only once it is complete."""
    codec = _CODECS.get(path.suffix.lower())
    if not codec:
        raise GazedError(f"Cannot tell the format of {path}: end it in {' or '.join(_CODECS)}.")
    with drafting(path.absolute()) as draft:
        fourcc = cv2.VideoWriter.fourcc(*codec)
        writer = cv2.VideoWriter(str(draft), fourcc, footage.rate_hz, footage.size_px)
        if not writer.isOpened():
            raise GazedError(f"OpenCV cannot write {path}. Try the other of AVI and MP4.")

        def add(gray: Array | None, pupil: Pupil | None, glints: list[complex]) -> None:
            missing = "damaged" if gray is None else "none"
            gray = np.zeros(footage.size_px[::-1], np.uint8) if gray is None else gray
            writer.write(cv2.resize(_annotated(gray, pupil, glints, missing), footage.size_px))

        try:
            yield add
        finally:
            writer.release()


def _annotated(gray: Array, pupil: Pupil | None, glints: list[complex], missing: str) -> Array:
    image = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    colour = (0, 255, 0) if pupil else (0, 0, 255)
    if pupil:
        box = (pupil.x, pupil.y), pupil.axes, pupil.angle_deg
        cv2.ellipse(image, box, colour, 1, cv2.LINE_AA)
    for glint in glints:
        cv2.drawMarker(image, (round(glint.real), round(glint.imag)), (255, 0, 255), markerSize=7)
    caption = f"{pupil.confidence:.2f}" if pupil else missing
    cv2.putText(image, caption, (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
    return image
