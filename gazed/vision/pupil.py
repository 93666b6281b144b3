"""Find a dark pupil in a grey image of one eye, from any camera and with no settings.

Guesses come from the last frame and from dark regions (`pupil_seeds`). Each is fitted to the arcs
of edge around it (`pupil_outline`) and judged (`pupil_confidence`), until one is convincing.
"""

import cmath
import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gazed.errors import GazedError
from gazed.vision.pupil_confidence import log_odds
from gazed.vision.pupil_image import Array, Ellipse, Pyramid
from gazed.vision.pupil_outline import CLOSE, FITTED, ROUGH, SHARP, SOFT, Outline, trace
from gazed.vision.pupil_seeds import deepest_region, overview, seeds

_SMALLEST_IMAGE_PX = 16
_SEEDS, _SOFT_SEEDS = 5, 2
_CONVINCING = 1.0  # log odds that end the search
_CONTINUITY = 2.5  # log odds gained by resembling the pupil that was last seen
_MEMORY_FRAMES = 30  # how long that pupil is remembered
_SEARCH_EVERY_FRAMES = 12  # so that following the wrong thing cannot last


class Pupil(NamedTuple):
    """An ellipse in pixels, with (0, 0) at the centre of the top left pixel.

    `major` and `minor` are full axes. `angle_deg` turns from the x axis towards the y axis to the
    major axis, from 0 up to 180. `confidence`, from 0.5 to 1, estimates the probability that this
    is the pupil.
    """

    x: float
    y: float
    major: float
    minor: float
    angle_deg: float
    confidence: float

    @property
    def axes(self) -> tuple[float, float]:
        return self.major, self.minor


class _Candidate(NamedTuple):
    outline: Outline
    alone: float  # log odds from this frame
    odds: float  # log odds given the earlier frames too


class PupilDetector:
    """Call it with each frame of one camera in turn. Use a new one for an unrelated image."""

    def __init__(self) -> None:
        self._known: Outline | None = None
        self._frames_since_known = 0
        self._frames_since_search = 0

    def __call__(self, gray: Array) -> Pupil | None:
        """The pupil in an 8-bit grey image, or None unless one is more likely there than not."""
        _check(gray)
        if min(gray.shape) < _SMALLEST_IMAGE_PX:
            return None
        self._frames_since_known += 1
        self._frames_since_search += 1
        if self._frames_since_known > _MEMORY_FRAMES:
            self._known = None
        best = self._best(Pyramid(gray))
        if best is None or best.odds < 0:
            return None
        # Only a pupil that stands on its own is remembered, or a track could creep onto the lashes.
        if best.alone >= 0:
            self._known, self._frames_since_known = best.outline, 0
        return _pupil(best.outline.ellipse, best.odds)

    def _best(self, pyramid: Pyramid) -> _Candidate | None:
        found = []
        if self._known:
            found = self._judge(pyramid, followed(pyramid, self._known.ellipse))
            search_due = self._frames_since_search >= _SEARCH_EVERY_FRAMES
            if found and found[-1].odds >= _CONVINCING and not search_due:
                return found[-1]
        self._frames_since_search = 0
        found += self._judge(pyramid, searched(pyramid))
        return max(found, key=lambda candidate: candidate.odds, default=None)

    def _judge(self, pyramid: Pyramid, outlines: Iterator[Outline]) -> list[_Candidate]:
        """Candidates up to the first convincing one; later outlines are never traced."""
        judged = []
        for outline in outlines:
            alone = log_odds(pyramid, outline)
            familiar = self._known is not None and _resembles(outline, self._known)
            judged.append(_Candidate(outline, alone, alone + _CONTINUITY * familiar))
            if judged[-1].odds >= _CONVINCING:
                break
        return judged


def followed(pyramid: Pyramid, last: Ellipse) -> Iterator[Outline]:
    """Outlines at the place where the pupil last was."""
    for blur in (SHARP, SOFT):
        if outline := trace(pyramid, last, FITTED, blur):
            yield outline


def searched(pyramid: Pyramid) -> Iterator[Outline]:
    """Outlines from the whole image, the most promising first."""
    image, scale = overview(pyramid)
    quick = deepest_region(image, scale)
    for blur in (SHARP, SOFT):
        if quick and (outline := trace(pyramid, quick, CLOSE, blur)):
            yield outline
    for n, seed in enumerate(islice(seeds(image, scale), _SEEDS)):
        for blur in (SHARP, SOFT) if n < _SOFT_SEEDS else (SHARP,):
            if outline := trace(pyramid, seed, ROUGH, blur):
                yield outline


def _resembles(outline: Outline, known: Outline) -> bool:
    now, then = outline.ellipse, known.ellipse
    return (
        abs(now.centre - then.centre) < 3 * then.semi_major
        and 0.75 < now.radius / then.radius < 1.33
    )


def _pupil(ellipse: Ellipse, odds: float) -> Pupil:
    return Pupil(
        x=ellipse.centre.real,
        y=ellipse.centre.imag,
        major=2 * ellipse.semi_major,
        minor=2 * ellipse.semi_minor,
        angle_deg=math.degrees(cmath.phase(ellipse.stretch) / 2) % 180,
        confidence=1 / (1 + math.exp(-odds)),
    )


def _check(gray: object) -> None:
    if not isinstance(gray, np.ndarray):
        raise GazedError(
            f"The pupil detector needs a NumPy image, not {type(gray).__name__}. "
            "OpenCV gives None for a file or a camera that it cannot read."
        )
    if gray.ndim != 2 or gray.dtype != np.uint8:
        raise GazedError(
            f"The pupil detector needs an 8-bit grey image, not {gray.dtype} of shape "
            f"{gray.shape}. Convert it with cv2.cvtColor or cv2.convertScaleAbs."
        )
