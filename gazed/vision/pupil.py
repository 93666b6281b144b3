"""Find a dark pupil in a grey image of one eye, from any camera and with no settings.

Guesses come from the last frame and from dark regions (`pupil_seeds`). Each is fitted to the arcs
of edge around it (`pupil_outline`) and judged (`pupil_confidence`), until one is convincing
or the time for the frame is spent (`pupil_search`).
"""

import cmath
import math
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from gazed.errors import GazedError
from gazed.vision.glints import GlintFinder
from gazed.vision.pupil_confidence import as_good, history_log_odds, log_odds
from gazed.vision.pupil_image import Array, Ellipse, Pyramid
from gazed.vision.pupil_outline import FITTED, SHARP, Outline, trace
from gazed.vision.pupil_search import SURE, Candidate, search

_SMALLEST_IMAGE_PX, _LARGEST_IMAGE_PX = 16, 8192
_REPORTED = math.log(0.6 / 0.4)  # the least log odds of a result
_CONVINCING = 1.0  # log odds of a pupil that is worth following and remembering
# A frame of a video must be done before the next is due. A first image may be all that there is.
_LOOKS, _FIRST_LOOKS = 5, 24
_SOFT, _UNSETTLED = 0.5, 1.0  # log odds by which such an outline must be ahead to be chosen
_MEMORY_FRAMES = 300  # how long a pupil is remembered: a long blink at 200 Hz
_SLACK = 1.5  # log odds that a followed pupil may lose before the image is searched again
_SEARCH_EVERY_FRAMES = 25  # so that following the wrong thing cannot last
# A shut eye costs the most, so an image that plainly had no pupil is not searched again at once.
_HOPELESS = -1.0  # log odds that nothing in it reached
_ALIKE = 0.12  # the share of its range of grey levels by which no patch has changed since
_MOST_UNSEARCHED_FRAMES = 15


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


class PupilDetector:
    """Call it with each frame of one camera in turn. Use a new one for an unrelated image."""

    def __init__(self) -> None:
        self._frame = self._searched_at = self._known_at = self._blank_at = 0
        self._shape: tuple[int, ...] = ()
        self._known: Outline | None = None  # the last pupil that one frame alone vouched for
        self._known_grey = 0.0  # the mean level of that frame
        self._judged: Candidate | None = None  # the last report whose cues were measured
        self._place: Ellipse | None = None  # of the last report
        self._blank: Array | None = None  # the last image that was searched, if hopeless
        self._par = -math.inf  # log odds that following must reach, or the image is searched
        self._find_glints = GlintFinder()

    def __call__(self, gray: Array) -> Pupil | None:
        """The pupil in an 8-bit grey image, or None if its confidence would be under 0.6."""
        _check(gray)
        if min(gray.shape) < _SMALLEST_IMAGE_PX:
            return None
        self._frame += 1
        if gray.shape != self._shape or self._frame - self._known_at > _MEMORY_FRAMES:
            self._shape = gray.shape
            self._known = self._judged = self._place = None
        pyramid = Pyramid(gray)
        best = None if self._is_still_blank(pyramid) else self._find(pyramid)
        if best is None:
            self._judged = None
            return None
        self._place = best.outline.ellipse
        return _pupil(self._place, best.odds)

    def glints(self, gray: Array) -> list[complex]:
        """The bright spots around the pupil that was just found in this image, as x + iy."""
        return self._find_glints(gray, self._place) if self._judged and self._place else []

    def _is_still_blank(self, pyramid: Pyramid) -> bool:
        if self._blank is None or self._frame - self._blank_at > _MOST_UNSEARCHED_FRAMES:
            return False
        before, now = self._blank, pyramid.patches
        if before.shape != now.shape:
            return False
        return bool(cv2.norm(before, now, cv2.NORM_INF) < _ALIKE * np.ptp(before))

    def _find(self, pyramid: Pyramid) -> Candidate | None:
        judge, found = partial(self._judge, pyramid), []
        place = self._place if self._judged else None  # only if the last frame showed it
        looks = list(trace(pyramid, place, FITTED, SHARP)) if place else []
        if looks and (followed := looks[-1]).is_exact:
            last = self._judged if self._frame - self._searched_at < _SEARCH_EVERY_FRAMES else None
            if last and last.alone >= self._par and as_good(followed, last.outline):
                return Candidate(followed, last.alone, last.odds)
            found = [judge(followed)]
            familiar = found[0].odds > found[0].alone
            if last and familiar and found[0].alone >= self._par and found[0].odds >= _CONVINCING:
                return self._remember(pyramid, found[0])
        allowed = _FIRST_LOOKS if self._frame == 1 else _LOOKS
        spent = max(len(looks), 1) if place else 0
        found += search(pyramid, judge, self._place, allowed - spent)
        best = max((c for c in found if c.odds >= _REPORTED), key=_merit, default=None)
        is_blank = all(c.odds < _HOPELESS for c in found)
        self._blank = pyramid.patches if is_blank else None
        self._blank_at = self._frame
        if best is None:
            return None
        self._searched_at = self._frame
        # Slow to fall, so that the poor views at the end of a blink do not set the standard.
        self._par = max(best.alone - _SLACK, self._par - _SLACK / 3)
        return self._remember(pyramid, best)

    def _judge(self, pyramid: Pyramid, outline: Outline) -> Candidate:
        alone = odds = log_odds(pyramid, outline)
        if self._known:
            odds += history_log_odds(outline, self._known, pyramid.mean_level / self._known_grey)
        return Candidate(outline, alone, odds)

    def _remember(self, pyramid: Pyramid, candidate: Candidate) -> Candidate:
        self._judged = candidate
        # Were a pupil remembered on the strength of that memory, it could creep onto the lashes.
        if candidate.reaches(_CONVINCING) or not self._known:
            self._known, self._known_at = candidate.outline, self._frame
            self._known_grey = max(pyramid.mean_level, 1)
        return candidate


def _merit(candidate: Candidate) -> float:
    """Its log odds, less if it is soft or unsettled, since such an outline is less exact."""
    merit = candidate.odds
    if candidate.outline.soft:
        # Its blur shrinks it, so however sure it is, it does not replace a sharp one that is sure.
        merit -= _SOFT + max(candidate.alone - SURE, 0)
    if not candidate.outline.is_exact:
        merit -= _UNSETTLED
    return merit


def _pupil(ellipse: Ellipse, odds: float) -> Pupil:
    angle_deg = math.degrees(cmath.phase(ellipse.stretch) / 2) % 180
    x, y = ellipse.centre.real, ellipse.centre.imag
    confidence = 1 / (1 + math.exp(-odds))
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
