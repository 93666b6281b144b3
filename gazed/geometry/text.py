"""A text on the screen: the areas that have a `line`, as its reader sees them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area, flat_deg
from gazed.geometry.screen import Screen

NO_LINE = 0
"""The line of a fixation that is off the text. Lines are numbered from 1."""
MARGIN_DEG = 1.5
"""A fixation that is further than this from a line's words is not on that line."""


class Text:
    """Each array has an entry for each line, in the order of their numbers.

    Places are in degrees, and x runs the way that the text is read, be that left or right.
    """

    def __init__(self, areas: Sequence[Area], screen: Screen) -> None:
        """`areas` are in reading order. At least one has a line, and the others are passed over."""
        by_line: defaultdict[int, list[Area]] = defaultdict(list)
        for area in areas:
            if area.line is not None:
                by_line[area.line].append(area)
        self._words = dict(sorted(by_line.items()))
        width_deg, height_deg = flat_deg(screen)
        progress = sum(words[-1].centre[0] - words[0].centre[0] for words in by_line.values())
        self._scale_deg = (width_deg if progress >= 0 else -width_deg), height_deg

        self._spans_deg: dict[int, Floats] = {}
        middles_deg, heights_deg = [], []
        for number, words in self._words.items():
            left, top, right, bottom = np.array([word.box(screen) for word in words]).T
            self._spans_deg[number] = np.sort(np.c_[left, right] * self._scale_deg[0], axis=1)
            middles_deg.append(np.median(top + bottom) / 2 * height_deg)
            heights_deg.append(np.median(bottom - top) * height_deg)

        spans_deg = list(self._spans_deg.values())
        self._starts = {
            (number, start_deg)
            for number, spans in self._spans_deg.items()
            for start_deg in spans[:, 0].tolist()
        }
        self.numbers = np.array(list(self._words))
        self.start_deg = np.array([spans.min() for spans in spans_deg])
        self.end_deg = np.array([spans.max() for spans in spans_deg])
        self.y_deg = np.array(middles_deg)
        self.word_deg = float(np.diff(np.vstack(spans_deg), axis=1).mean())
        """The mean width of a word."""
        self._half_height_deg = np.array(heights_deg) / 2

    def continues(self, earlier: "Text") -> bool:
        """Whether this is still that page: it has the same lines, and most words are in place."""
        same_lines = np.array_equal(self.numbers, earlier.numbers)
        kept = self._starts & earlier._starts
        return same_lines and 2 * len(kept) > len(self._starts)

    def in_degrees(self, x: float, y: float) -> tuple[float, float]:
        """A position on the screen, in this text's terms."""
        return x * self._scale_deg[0], y * self._scale_deg[1]

    def beyond_deg(self, x_deg: float) -> Floats:
        """How far a place is before the start of each line, or after its end. 0 between them."""
        return np.asarray(np.maximum(np.maximum(self.start_deg - x_deg, x_deg - self.end_deg), 0))

    def nearest(self, x_deg: float, y_deg: Floats) -> NDArray[np.intp]:
        """For each height at `x_deg`, the number of the nearest line, or `NO_LINE`."""
        outside_deg = np.maximum(abs(y_deg[:, None] - self.y_deg) - self._half_height_deg, 0)
        apart_deg = np.hypot(outside_deg, self.beyond_deg(x_deg))
        nearest = self.numbers[apart_deg.argmin(axis=1)]
        return np.where(apart_deg.min(axis=1) <= MARGIN_DEG, nearest, NO_LINE)

    def word_at(self, line: int, x: float) -> Area | None:
        """The word of a line that is level with `x`, a fraction of the screen, if one is."""
        if line == NO_LINE:
            return None
        start_deg, end_deg = self._spans_deg[line].T
        x_deg = x * self._scale_deg[0]
        depth_deg = np.minimum(x_deg - start_deg, end_deg - x_deg)
        return self._words[line][int(depth_deg.argmax())] if depth_deg.max() >= 0 else None


def text_of(areas: Sequence[Area], screen: Screen) -> Text | None:
    """The text among these areas, if any has a line."""
    return Text(areas, screen) if any(area.line is not None for area in areas) else None
