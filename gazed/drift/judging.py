"""Whether one eye's anchor is to be believed.

One far miss is taken for a look elsewhere. Two in a row that agree are a slip. Where the tracker
gives gaze, two in a row that agree with that, and not with what was learnt, show that the tracker
has been calibrated again.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gazed.drift.anchoring import Effect
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Screen
from gazed.mapping.auto import UNCHANGED, invert
from gazed.mapping.dilation import dilation_of
from gazed.mapping.fixations import Fixation
from gazed.mapping.posterior import Posterior
from gazed.mapping.pupil import LIKE_SEEN
from gazed.mapping.response import TRACKERS_OWN, Response

# An anchor is doubted if it misses by more than this many standard deviations, within these bounds.
_DOUBTS = 6.0
_LEAST_DEG, _MOST_DEG = 2.0, 12.0
_AGREEMENT = 0.3
_SHIFT_DEG = 12.0
"""The most that a pupil which widens to twice its size may shift gaze."""

# An anchor speaks for the tracker's own gaze if that misses by under this share of the learnt miss,
# which is over this size and this many standard deviations.
_OWN_SHARE = 0.4
_OWN_DEG, _OWN_DOUBTS = 0.5, 3.5
_STRAIGHT_AFTER = 4


class Judge:
    """With a `posterior`, the doubt is that at the anchor's own place and time."""

    def __init__(
        self, response: Response, posterior: Posterior | None, targets: Floats, screen: Screen
    ) -> None:
        self._response = response
        self._posterior = posterior
        self._screen = screen
        self._surface = UNCHANGED if response.gives_gaze else invert(response, screen, targets)

    def verdict(
        self, anchor: Fixation, doubted: Fixation | None, earlier: Sequence[Fixation]
    ) -> tuple[Effect, Fixation | None]:
        """The anchor's effect, and the `doubted` one before it if that is now borne out."""
        if anchor.jumped:
            return Effect.JUMP, None
        if self._speaks_for_tracker(anchor):
            if doubted and self._speaks_for_tracker(doubted):
                # Straight after a slip, it is likelier that the slip was none.
                undoes_slip = any(each.jumped for each in earlier[-_STRAIGHT_AFTER:])
                return Effect.SLIP, replace(doubted, jumped=True, renewed=not undoes_slip)
            return Effect.HELD_BACK, None
        miss = self._response.miss(self._screen, anchor)
        if self._is_usual(miss, anchor):
            return Effect.APPLIED, None
        if doubted and not (self._response.gives_gaze and self._own_deg(anchor) > _MOST_DEG):
            change = miss - self._response.miss(self._screen, doubted)
            if self._is_usual(change, anchor) or np.hypot(*change) < _AGREEMENT * np.hypot(*miss):
                return Effect.SLIP, replace(doubted, jumped=True)
        return Effect.HELD_BACK, None

    def _is_usual(self, miss: Floats, anchor: Fixation) -> bool:
        size_deg = self._size_deg(miss, anchor)
        if size_deg < max(_LEAST_DEG, min(_SHIFT_DEG * self._unseen_dilation(anchor), _MOST_DEG)):
            return True
        return size_deg < _MOST_DEG and self._doubts(miss, anchor) < _DOUBTS

    def _speaks_for_tracker(self, anchor: Fixation) -> bool:
        if not self._response.gives_gaze or self._unseen_dilation(anchor):
            return False
        miss = self._response.miss(self._screen, anchor)
        size_deg = self._size_deg(miss, anchor)
        if size_deg < _OWN_DEG or self._own_deg(anchor) > _OWN_SHARE * size_deg:
            return False
        return self._doubts(miss, anchor) > _OWN_DOUBTS

    def _own_deg(self, anchor: Fixation) -> float:
        """How far the tracker's own gaze misses the anchor, apart from the pupil's shift."""
        own = replace(TRACKERS_OWN, pupil=self._response.pupil)
        return self._size_deg(own.miss(self._screen, anchor), anchor)

    def _unseen_dilation(self, anchor: Fixation) -> float:
        """How far the anchor's pupil is from any that was seen, or 0 if it is like them."""
        shift = self._response.pupil
        if shift is None or anchor.pupil is None:
            return 0.0
        beyond = shift.beyond(dilation_of(anchor, shift))
        return beyond if beyond > LIKE_SEEN else 0.0

    def _size_deg(self, miss: Floats, anchor: Fixation) -> float:
        """How far a miss of the signal moves gaze at the anchor's place."""
        expected = self._response.expect(self._screen, np.array([anchor.target]))
        usual, missed = self._surface.predict(np.vstack([expected, expected + miss]))
        return float(error_deg(self._screen, usual, missed))

    def _doubts(self, miss: Floats, anchor: Fixation) -> float:
        """A miss of the signal, in the standard deviations that are expected of this anchor."""
        doubt = self._posterior.doubt_about(anchor) if self._posterior else self._response.doubt
        return float(np.hypot(*miss / np.maximum(doubt, 1e-9)))
