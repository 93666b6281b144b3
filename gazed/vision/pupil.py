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
from gazed.vision.pupil_confidence import as_good, history_log_odds, log_odds
from gazed.vision.pupil_image import Array, Ellipse, Pyramid
from gazed.vision.pupil_outline import CLOSE, FITTED, ROUGH, SHARP, SOFT, Outline, Trust, trace
from gazed.vision.pupil_seeds import deepest_region, overview, seeds

_SMALLEST_IMAGE_PX, _LARGEST_IMAGE_PX = 16, 8192
_SEEDS, _SOFT_SEEDS = 5, 2
_REPORTED = math.log(0.6 / 0.4)  # the least log odds of a result
_CONVINCING = 1.0  # log odds that end the search
_MEMORY_FRAMES = 300  # how long a pupil is remembered: a long blink at 200 Hz
_SLACK = 1.5  # log odds that a followed pupil may lose before the image is searched again
_SEARCH_EVERY_FRAMES = 25  # so that following the wrong thing cannot last


class Pupil(NamedTuple):
    """An ellipse in pixels, with (0, 0) at the centre of the top left pixel.

    `major` and `minor` are full axes. `angle_deg` turns from the x axis towards the y axis to the
    major axis, from 0 up to 180. `confidence`, from 0.6 to 1, estimates the probability that this
    is the pupil and that its centre is right.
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
        self._frame = self._searched_at = self._known_at = 0
        self._shape: tuple[int, ...] = ()
        self._known: Outline | None = None  # the last pupil that one frame alone vouched for
        self._judged: _Candidate | None = None  # the last report whose cues were measured
        self._place: Ellipse | None = None  # of the last report
        self._par = -math.inf  # log odds that following must reach, or the image is searched

    def __call__(self, gray: Array) -> Pupil | None:
        """The pupil in an 8-bit grey image, or None if its confidence would be under 0.6."""
        _check(gray)
        if min(gray.shape) < _SMALLEST_IMAGE_PX:
            return None
        self._frame += 1
        if gray.shape != self._shape or self._frame - self._known_at > _MEMORY_FRAMES:
            self._shape, self._known, self._judged, self._place = gray.shape, None, None, None
        best = self._find(Pyramid(gray))
        if best is None or best.odds < _REPORTED:
            self._judged = None
            return None
        self._place = best.outline.ellipse
        return _pupil(self._place, best.odds)

    def _find(self, pyramid: Pyramid) -> _Candidate | None:
        found = []
        if self._place and (followed := trace(pyramid, self._place, FITTED, SHARP)):
            last = self._judged if self._frame - self._searched_at < _SEARCH_EVERY_FRAMES else None
            if last and last.alone >= self._par and as_good(followed, last.outline):
                return _Candidate(followed, last.alone, last.odds)
            found = [self._judge(pyramid, followed)]
            familiar = found[0].odds > found[0].alone
            if last and familiar and found[0].alone >= self._par and found[0].odds >= _CONVINCING:
                return self._remember(found[0])
        for outline in searched(pyramid, self._place):
            found.append(self._judge(pyramid, outline))
            if min(found[-1].alone, found[-1].odds) >= _CONVINCING:
                break
        if not found:
            return None
        best = max(found, key=lambda candidate: candidate.odds)
        self._searched_at = self._frame
        if best.odds >= _REPORTED:
            # Slow to fall, so that the poor views at the end of a blink do not set the standard.
            self._par = max(best.alone - _SLACK, self._par - _SLACK / 3)
        return self._remember(best)

    def _judge(self, pyramid: Pyramid, outline: Outline) -> _Candidate:
        alone = log_odds(pyramid, outline)
        history = history_log_odds(outline, self._known) if self._known else 0
        return _Candidate(outline, alone, alone + history)

    def _remember(self, candidate: _Candidate) -> _Candidate:
        self._judged = candidate
        # Were a pupil remembered on the strength of that memory, it could creep onto the lashes.
        if min(candidate.alone, candidate.odds) >= (_CONVINCING if self._known else 0):
            self._known, self._known_at = candidate.outline, self._frame
        return candidate


def searched(pyramid: Pyramid, last: Ellipse | None = None) -> Iterator[Outline]:
    """Outlines from the whole image, the cheapest and most promising first."""
    return filter(None, (trace(pyramid, *attempt) for attempt in _attempts(pyramid, last)))


def _attempts(pyramid: Pyramid, last: Ellipse | None) -> Iterator[tuple[Ellipse, Trust, Array]]:
    image, scale = overview(pyramid)
    if quick := deepest_region(image, scale):
        yield quick, CLOSE, SHARP
        yield quick, CLOSE, SOFT
    if last:
        yield last, CLOSE, SOFT
    for n, seed in enumerate(islice(seeds(image, scale), _SEEDS)):
        yield seed, ROUGH, SHARP
        if n < _SOFT_SEEDS:
            yield seed, ROUGH, SOFT


def _pupil(ellipse: Ellipse, odds: float) -> Pupil:
    angle_deg = math.degrees(cmath.phase(ellipse.stretch) / 2) % 180
    x, y, confidence = ellipse.centre.real, ellipse.centre.imag, 1 / (1 + math.exp(-odds))
    return Pupil(x, y, 2 * ellipse.semi_major, 2 * ellipse.semi_minor, angle_deg, confidence)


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
    if max(gray.shape) > _LARGEST_IMAGE_PX:
        raise GazedError(
            f"The pupil detector needs an image of at most {_LARGEST_IMAGE_PX} pixels a side, not "
            f"{gray.shape}. Crop it to the eye."
        )
