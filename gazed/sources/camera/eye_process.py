"""The webcam driver's child process: frames in, pupils out."""

import math
from collections.abc import Generator
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from msgspec.structs import astuple
from numpy.typing import NDArray

from gazed.errors import GazedError
from gazed.samples import NO_GLINTS, Sample, as_pairs, is_seen, packed_glints
from gazed.sources.camera.capture import check_size, open_camera, open_video
from gazed.sources.camera.webcam import MeasuredFrame, WebcamSettings
from gazed.vision.pupil import Pupil, PupilDetector

PREVIEW_EVERY_S = 1 / 16

_FLIP_CODES = {"horizontal": 1, "vertical": 0, "both": -1}


def pupils(settings: WebcamSettings) -> Generator[MeasuredFrame, bool | None, None]:
    """What each frame shows. Send whether to preview.

    A damaged frame has no sample: it says nothing of the eye, not even that it was shut.
    """
    if settings.file:
        frames = open_video(settings.file, "gray", settings.rate_hz)
    else:
        frames = open_camera(
            settings.camera,
            "gray",
            settings.size_px,
            settings.rate_hz,
            settings.exposure_ms or "automatic",
        )
    detect = PupilDetector()
    previewing, previewed = False, -math.inf
    for t, image, dropped in frames:
        sample = preview = None
        if image is not None:
            sample, gray, pupil, glints = measure(t, image, detect, settings)
            if previewing and t - previewed >= PREVIEW_EVERY_S:
                preview, previewed = _preview(t, settings.eyes[0], gray, pupil, glints), t
        told = yield astuple(sample) if sample else (), dropped, preview
        previewing = previewing if told is None else told


def measure(
    t: float, image: MatLike, detect: PupilDetector, settings: WebcamSettings
) -> tuple[Sample, NDArray[np.uint8], Pupil | None, list[complex]]:
    """One frame's sample, live or imported; then the part that was searched, and what it shows."""
    gray = _region(image, settings)
    pupil = detect(gray)
    glints = detect.glints(gray) if settings.glints else []
    return _sample(t, pupil, glints, settings), gray, pupil, glints


def _sample(
    t: float, pupil: Pupil | None, glints: list[complex], settings: WebcamSettings
) -> Sample:
    confidence = pupil.confidence if pupil else 0.0
    if not (pupil and is_seen(pupil.x, pupil.y, confidence, settings.min_confidence)):
        nowhere = NO_GLINTS if settings.glints else ()
        return Sample(t, (math.nan, math.nan), confidence, (math.nan,), glints=nowhere)
    # Positions are in the whole image, so that a calibration outlives a change of region.
    corner = complex(*settings.roi_px[:2]) if settings.roi_px else 0j
    eye = pupil.x + corner.real, pupil.y + corner.imag
    spots = packed_glints([glint + corner for glint in glints]) if settings.glints else ()
    return Sample(t, eye, confidence, (pupil.major,), glints=spots)


def _region(image: MatLike, settings: WebcamSettings) -> NDArray[np.uint8]:
    check_size(image, settings.size_px)
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    if settings.flip != "none":
        gray = cv2.flip(gray, _FLIP_CODES[settings.flip])
    if settings.roi_px:
        left, top, width, height = settings.roi_px
        if left + width > gray.shape[1] or top + height > gray.shape[0]:
            raise GazedError(
                f"roi_px (left, top, width, height) is {list(settings.roi_px)}, which does not "
                f"fit in frames of {gray.shape[1]} x {gray.shape[0]}."
            )
        gray = gray[top : top + height, left : left + width]
    return np.ascontiguousarray(gray, np.uint8)


def _preview(
    t: float, eye: str, gray: MatLike, pupil: Pupil | None, glints: list[complex]
) -> dict[str, Any]:
    keys = ("x", "y", "major", "minor", "angle_deg")
    return {
        "t": t,
        "eye": eye,
        "jpeg": cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes(),
        "width": gray.shape[1],
        "height": gray.shape[0],
        "ellipse": {key: float(getattr(pupil, key)) for key in keys} if pupil else None,
        "glints": as_pairs(glints),
    }
