"""When gaze enters and leaves the areas on display.

A crossing counts with the very sample that makes it, if gaze has been well clear of that edge since
it last crossed it. So a saccade is reported at once, and noise along an edge is not reported at
all. Any other crossing counts once gaze is well clear on the far side, or has stayed there a while.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import chain, islice, pairwise
from typing import Literal, NamedTuple

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.areas import Area, Box, Depth, flat_deg
from gazed.geometry.screen import Screen
from gazed.signal.events import LONGEST_BLINK_S

CELL_DEG = 1.0
CLEAR_DEG, CLEAR_NOISES = 0.5, 5.0
"""Well clear is beyond both a distance and a multiple of the median step between samples."""
CLEAR_SAMPLES = 3
"""In a row, so that no stray sample makes the next stray one a crossing."""
NOISE_SAMPLES, NOISE_EVERY_S = 256, 0.5
"""Enough samples that a saccade is never most of them."""
STAYED_S, STAYED_SAMPLES = 0.1, 10

TrialId = int | str
_NO_BOX = (math.inf, math.inf, -math.inf, -math.inf)


class Crossing(NamedTuple):
    t: float
    phase: Literal["enter", "leave"]
    name: str
    trial: TrialId | None
    since: float
    """The first sample on this side. It is before `t` only where gaze stayed near the edge."""


class AreaGrid:
    """Finds the few areas near a position. It works out only the parts that gaze comes to."""

    def __init__(self, areas: Sequence[Area], screen: Screen) -> None:
        self._areas, self._screen = areas, screen
        self._cell = [CELL_DEG / degrees for degrees in flat_deg(screen)]
        boxes = chain.from_iterable([area.rect or area.box(screen) for area in areas])
        self._boxes = np.fromiter(boxes, float, 4 * len(areas)).reshape(-1, 4).T
        self._near: dict[tuple[float, float], list[tuple[Area, Depth]]] = {}
        self._depths: dict[int, Depth] = {}

    def near(self, x: float, y: float) -> list[tuple[Area, Depth]]:
        """The areas within half a cell of a position, and perhaps some more."""
        width, height = self._cell
        if not (-5 < x < 5 and -5 < y < 5):  # No area is this far off, and so the cells are few.
            x, y = min(max(x, -5), 5), min(max(y, -5), 5)
        column, row = cell = x // width, y // height
        if cell not in self._near:
            left, top, right, bottom = self._boxes
            across = (left <= (column + 1.5) * width) & (right >= (column - 0.5) * width)
            down = (top <= (row + 1.5) * height) & (bottom >= (row - 0.5) * height)
            self._near[cell] = found = []
            for index in np.flatnonzero(across & down).tolist():
                if index not in self._depths:
                    self._depths[index] = self._areas[index].depth(self._screen)
                found.append((self._areas[index], self._depths[index]))
        return self._near[cell]


class _Display(NamedTuple):
    t: float
    areas: Sequence[Area]
    trial: TrialId | None
    key: object


class _Edge:
    """An area that gaze is in, or has left and is not yet well clear of."""

    def __init__(self, depth: Depth, inside: bool) -> None:
        self.depth, self.inside = depth, inside
        self.clear = 0
        """Counts samples that are well clear on this side, and stays at `CLEAR_SAMPLES`."""
        self.across_t, self.across = 0.0, 0
        """Since when, and for how many samples, gaze has been on the other side."""


class Crossings:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self._coming: deque[_Display] = deque()
        self._due_t = self._lost_t = math.inf
        self._grid: AreaGrid | None = None
        self._key: object = None
        self._trial: TrialId | None = None
        self._edges: dict[str, _Edge] = {}
        self._recent: deque[tuple[float, float]] = deque(maxlen=NOISE_SAMPLES)
        self._clear_deg, self._measured_t = CLEAR_DEG, -math.inf
        self._calm = _NO_BOX
        """A box within which nothing can change, so that most samples cost one comparison."""
        self._vacant = _NO_BOX
        """A box that is clear of every area but those in `_edges`."""
        self._scale = flat_deg(screen)

    def show(self, t: float, areas: Sequence[Area], trial: TrialId | None, key: object) -> None:
        """These areas hold from the first sample at `t` or later. Each trial has its own `key`."""
        while self._coming and self._coming[-1].t >= t:
            self._coming.pop()
        self._coming.append(_Display(t, areas, trial, key))
        self._due_t = min(self._due_t, t)

    def push(self, t: float, x: float | None, y: float | None) -> Sequence[Crossing]:
        """Takes one sample. Gaze stays where it was through a loss as short as a blink."""
        found: Sequence[Crossing] = ()
        if t >= self._due_t or t > self._lost_t:
            found = self._catch_up(t)
        if x is None or y is None or x != x:
            return found
        self._recent.append((x, y))
        self._lost_t = t + LONGEST_BLINK_S
        left, top, right, bottom = self._calm
        if self._grid is None or (left < x < right and top < y < bottom):
            return found
        if t > self._measured_t + NOISE_EVERY_S:
            self._measure_noise(t)
        left, top, right, bottom = self._vacant
        vacant = left < x < right and top < y < bottom
        judged = self._judge(t, x, y, [] if vacant else self._enter(self._grid, t, x, y))
        return [*found, *judged] if found else judged

    def push_block(self, t: Floats, xy: Floats) -> list[tuple[int, Crossing]]:
        """Takes many samples, NaN where lost. Returns each crossing after the row that made it."""
        rows = np.arange(len(t))
        if self._grid is None and t[-1] < self._due_t:
            # With no areas on display, only the noise of the last samples can come to matter.
            rows = np.flatnonzero(~np.isnan(xy[:, 0]))[-NOISE_SAMPLES:]
        pushed = map(self.push, t[rows].tolist(), *xy[rows].T.tolist())
        return [
            (row, crossing)
            for row, found in zip(rows.tolist(), pushed, strict=True)
            for crossing in found
        ]

    def leave(self, t: float) -> list[Crossing]:
        """Gaze is nowhere from now on."""
        inside = [name for name, edge in self._edges.items() if edge.inside]
        self._edges = {}
        self._calm = self._vacant = _NO_BOX
        return [Crossing(t, "leave", name, self._trial, t) for name in inside]

    def _catch_up(self, t: float) -> list[Crossing]:
        """The leavings that a long loss or a new display has caused by now."""
        found = []
        if t > self._lost_t:
            found += self.leave(t)
            self._lost_t = math.inf
        while self._coming and self._coming[0].t <= t:
            found += self._change_display(t, self._coming.popleft())
        self._due_t = self._coming[0].t if self._coming else math.inf
        return found

    def _change_display(self, t: float, display: _Display) -> list[Crossing]:
        # Within a trial, an area that keeps its name is the same one, though it may have moved.
        kept = {}
        if self._edges and display.key == self._key:
            for area in display.areas:
                if area.name in self._edges:
                    kept[area.name] = edge = self._edges.pop(area.name)
                    edge.depth = area.depth(self.screen)
        left = self.leave(t)
        self._edges = kept
        self._key = display.key
        self._trial = display.trial
        self._grid = AreaGrid(display.areas, self.screen) if display.areas else None
        self._scale = flat_deg(self.screen)
        return left

    def _enter(self, grid: AreaGrid, t: float, x: float, y: float) -> list[Crossing]:
        """The crossings into areas that gaze was well clear of."""
        entered, vacant_deg = [], CELL_DEG / 2
        for area, depth in grid.near(x, y):
            if (name := area.name) not in self._edges:
                if (outside_deg := -depth(x, y)) <= 0:
                    self._edges[name] = _Edge(depth, True)
                    entered.append(Crossing(t, "enter", name, self._trial, t))
                elif outside_deg < vacant_deg:
                    vacant_deg = outside_deg
        self._vacant = self._box(x, y, vacant_deg)
        return entered

    def _judge(self, t: float, x: float, y: float, entered: list[Crossing]) -> list[Crossing]:
        """`entered`, after the crossings of those areas that gaze is in or near."""
        clear_deg = self._clear_deg
        calm_deg = CELL_DEG / 2
        left = []
        for name, edge in [*self._edges.items()]:
            depth_deg = edge.depth(x, y)
            away_deg = abs(depth_deg)
            if (depth_deg >= 0) != edge.inside:
                if not edge.across:
                    edge.across_t = t
                edge.across += 1
                stayed = edge.across >= STAYED_SAMPLES and t - edge.across_t >= STAYED_S
                if not (edge.clear == CLEAR_SAMPLES or away_deg > clear_deg or stayed):
                    calm_deg = 0.0
                    continue
                edge.inside, edge.clear = not edge.inside, 0
                if edge.inside:
                    entered.append(Crossing(t, "enter", name, self._trial, edge.across_t))
                else:
                    left.append(Crossing(t, "leave", name, self._trial, edge.across_t))
            edge.across = 0
            if edge.clear < CLEAR_SAMPLES:
                edge.clear = edge.clear + 1 if away_deg > clear_deg else 0
                calm_deg = min(calm_deg, clear_deg - away_deg)
            calm_deg = min(calm_deg, away_deg)
            if edge.clear == CLEAR_SAMPLES and not edge.inside:
                del self._edges[name]
                self._vacant = _NO_BOX
        roomy = calm_deg > clear_deg / CLEAR_NOISES  # Or the next sample would leave the box.
        self._calm = _overlap(self._vacant, self._box(x, y, calm_deg)) if roomy else _NO_BOX
        return left + entered

    def _box(self, x: float, y: float, radius_deg: float) -> Box:
        """The largest box within that distance of a position."""
        width_deg, height_deg = self._scale
        dx, dy = radius_deg / width_deg / 2**0.5, radius_deg / height_deg / 2**0.5
        return x - dx, y - dy, x + dx, y + dy

    def _measure_noise(self, t: float) -> None:
        sx, sy = self._scale
        pairs = islice(pairwise(self._recent), 0, None, 1 + len(self._recent) // 80)
        steps = sorted([math.hypot((ax - bx) * sx, (ay - by) * sy) for (ax, ay), (bx, by) in pairs])
        self._clear_deg = max(CLEAR_DEG, CLEAR_NOISES * steps[len(steps) // 2] if steps else 0)
        self._measured_t = t if len(steps) > STAYED_SAMPLES else -math.inf


def _overlap(a: Box, b: Box) -> Box:
    left, top, right, bottom = zip(a, b, strict=True)
    return max(left), max(top), min(right), min(bottom)
