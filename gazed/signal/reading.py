"""The lines of a reader's fixations: for a caller's arrays, and for the texts on display live."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import as_floats
from gazed.geometry.screen import POSITION_RANGE, Screen
from gazed.geometry.text import NO_LINE, Text, text_of
from gazed.protocol.commands import Areas
from gazed.protocol.decoding import command_from
from gazed.samples import MAX_VALUE
from gazed.session.timetable import Showing
from gazed.signal.lines import LineFollower, follow_lines
from gazed.signal.open_event import EventEnd, EyeEvent

_DISPLAYS = 64
"""A fixation is judged when it ends, by which time several more may have come."""


def assign_lines(
    places: ArrayLike, areas: Sequence[Mapping[str, object]], *, screen: Screen, live: bool = False
) -> NDArray[np.intp]:
    """The line of a text that each of one reading's fixations was on, however gaze has drifted.

    `places` (n, 2) are in screen fractions, in order of time. `areas` are as for a trial, in the
    order of reading, and the words have a `line`. A fixation off the text, or at NaN, gets 0.
    With `live`, each line comes from that fixation and the earlier ones alone.
    """
    fixations = as_floats(places, "places")
    if fixations.size and (fixations.ndim != 2 or fixations.shape[1] != 2):
        raise GazedError(f"places must have the shape (n, 2), not {fixations.shape}.")
    low, high = POSITION_RANGE
    if 2 * np.count_nonzero((fixations < low) | (fixations > high)) >= max(fixations.size, 1):
        raise GazedError("places are far off the screen. Give fractions from 0 to 1, not pixels.")
    shown = command_from({"cmd": "areas", "areas": [dict(area) for area in areas]})
    assert isinstance(shown, Areas)
    if not (text := text_of(shown.areas, screen)):
        raise GazedError("No area has a `line`. Give each word the number of its line, from 1.")
    return follow_lines(text, fixations, live)


class OnText(NamedTuple):
    """What a fixation's message gains while a text is on display. Each is None off the text."""

    line: int | None
    area: str | None
    """The name of the word."""


class LiveReading:
    """Follows the text on display. A new trial, or another page, is a new reading."""

    def __init__(self) -> None:
        self._displays = deque[Showing](maxlen=_DISPLAYS)
        self._shown: Showing | None = None
        self._text: Text | None = None
        self._follower: LineFollower | None = None

    def show(self, showing: Showing) -> None:
        """This is on display from its start, in place of any that were to come later."""
        while self._displays and self._displays[-1].start >= showing.start:
            self._displays.pop()
        self._displays.append(showing)

    def place(self, event: EyeEvent, screen: Screen) -> OnText | None:
        """Where a fixation is on the text. None for other events, and without a text.

        Only its end is learnt from, since that has its mean position.
        """
        ended = isinstance(event, EventEnd)
        t = event.t
        if isinstance(event, EventEnd):
            if event.aborted:
                return None
            t -= event.duration_s / 2
        x, y = event.x, event.y
        if event.kind != "fixation" or not abs(x) + abs(y) < MAX_VALUE:
            return None
        earlier = (shown for shown in reversed(self._displays) if shown.start <= t)
        if (shown := next(earlier, None)) is None:
            return None
        self._turn_to(shown, screen)
        if not (self._text and self._follower):
            return None
        line = self._follower.push(x, y).line if ended else self._follower.peek(x, y)
        if line == NO_LINE:
            return OnText(None, None)
        word = self._text.word_at(line, x)
        return OnText(line, word.name if word else None)

    def _turn_to(self, shown: Showing, screen: Screen) -> None:
        if shown is self._shown:
            return
        text = text_of(shown.areas, screen)
        same_trial = self._shown is not None and shown.trial == self._shown.trial
        if text and not (same_trial and self._text and text.continues(self._text)):
            self._follower = LineFollower(text)
        self._shown, self._text = shown, text
