"""Labelled eye images for the benchmarks, and ways to make them look like another camera's."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

SETS = ("meye", "korde", "jlnkls")
UNFITTED_SETS = ("mouse", "itu")
VIDEO_SETS = ("jlnkls",)
# jlnkls and mouse label only centres. The pupil of jlnkls is about this size throughout.
_UNLABELLED_RADIUS_PX = 9.5


class Eye(NamedTuple):
    gray: np.ndarray
    centre: complex  # NaN for a closed eye
    radius: float
    clip: str  # frames of one clip are consecutive
    zoom: float = 1.0  # against the image that was labelled

    @property
    def is_open(self):
        return not math.isnan(self.centre.real)


def read_rows(path: Path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def load(data: Path, name: str) -> list[Eye]:
    folder = data / "eyes" / name
    return [
        Eye(
            cv2.imread(str(folder / row["file"]), cv2.IMREAD_GRAYSCALE),
            complex(float(row["x"] or "nan"), float(row["y"] or "nan")),
            float(row["axis1"]) / 2 if row.get("axis1") else _UNLABELLED_RADIUS_PX,
            row["sequence"] if name in VIDEO_SETS else row["file"],
        )
        for row in read_rows(folder / "labels.csv")
    ]


def _with_levels(eye, levels):
    return eye._replace(gray=np.clip(np.rint(levels), 0, 255).astype(np.uint8))


def rescaled(eye, zoom, squeeze=1.0):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    gray = cv2.resize(eye.gray, None, fx=zoom * squeeze, fy=zoom, interpolation=method)
    corner = (eye.centre + 0.5 + 0.5j) * zoom
    centre = complex(corner.real * squeeze - 0.5, corner.imag - 0.5)
    return Eye(gray, centre, eye.radius * zoom, eye.clip, eye.zoom * zoom)


def blurred(eye, radii):
    return eye._replace(gray=cv2.GaussianBlur(eye.gray, (0, 0), radii * eye.radius))


def noisy(eye, levels, rng):
    return _with_levels(eye, eye.gray + rng.normal(0, levels, eye.gray.shape))


def exposed(eye, gain, gamma=1.0):
    return _with_levels(eye, gain * 255 * (eye.gray / 255) ** gamma)


def transposed(eye):
    return eye._replace(gray=eye.gray.T.copy(), centre=complex(eye.centre.imag, eye.centre.real))


def cropped(eye, radii):
    """Keep this many pupil radii to the left of, above, to the right of and below the centre."""
    x, y = eye.centre.real, eye.centre.imag
    left, top, right, bottom = (
        max(int(edge), 0) for edge in (x, y, x, y) + np.multiply(radii, (-1, -1, 1, 1)) * eye.radius
    )
    return eye._replace(
        gray=eye.gray[top:bottom, left:right].copy(), centre=eye.centre - complex(left, top)
    )


def padded(eye, margins_px):
    """Add a blurred continuation of the image to its left, top, right and bottom."""
    left, top, right, bottom = (int(margin) for margin in margins_px)
    height, width = eye.gray.shape
    wide = cv2.copyMakeBorder(eye.gray, top, bottom, left, right, cv2.BORDER_REPLICATE)
    wide = cv2.blur(wide, (height // 4, height // 4))
    wide[top : top + height, left : left + width] = eye.gray
    return eye._replace(gray=wide, centre=eye.centre + complex(left, top))
