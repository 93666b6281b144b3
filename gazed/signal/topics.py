"""From a sample to a message of `gaze.fast` or `gaze.smooth`, through the mapper in use."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair
from gazed.mapping.mapper import Mapper
from gazed.samples import Gaze, GazeBlock, Sample, SampleBlock, State, of_eye
from gazed.session.state import Session
from gazed.signal.stage import Stage

NOWHERE = (math.nan, math.nan)
DISPARITY_S = 0.1
"""How long the eyes' disagreement is averaged: longer than a closing lid takes to spoil it."""
FADE_S = 1.0
"""How long it outlasts an eye. The disagreement differs over the screen, and so goes stale."""


class Active(NamedTuple):
    """A mapper in use, and the `Sample.epoch` that it is known to fit."""

    id: str
    mapper: Mapper[Any]
    epoch: int


def active_in(session: Session, present: Active | None) -> Active | None:
    """What a pipeline is to run for this session: `present` itself, if that is still right."""
    if not (record := session.active):
        return None
    if present is None or present.id != record.id:
        return Active(record.id, Mapper.of(record.definition), session.trusted_epoch)
    same = present.epoch == session.trusted_epoch
    return present if same else present._replace(epoch=session.trusted_epoch)


class EyePair:
    """One position from two eyes, with no jump when either is lost.

    It is their weighted mean. The other eye and their disparity stand in for a lost one.
    """

    def __init__(self, second_weight: Pair, rate_hz: float) -> None:
        self._weight = second_weight
        self._least_share = 1 / (1 + DISPARITY_S * rate_hz)
        self._fade = math.exp(-1 / (FADE_S * rate_hz))
        self._count = 0
        self._dx = self._dy = 0.0

    def join(self, ax: float, ay: float, bx: float, by: float) -> Pair:
        """The position for the next sample, from the first eye's and the second's."""
        wx, wy = self._weight
        if math.isnan(ax + bx):
            self._dx *= self._fade
            self._dy *= self._fade
            if math.isnan(bx):
                return ax + wx * self._dx, ay + wy * self._dy
            return bx - (1 - wx) * self._dx, by - (1 - wy) * self._dy
        self._count += 1
        share = max(self._least_share, 1 / self._count)
        self._dx += share * (bx - ax - self._dx)
        self._dy += share * (by - ay - self._dy)
        return ax + wx * (bx - ax), ay + wy * (by - ay)


def place_alone(mapper: Mapper[Any], signal: tuple[float, ...]) -> Pair:
    """The position for a signal, as if no sample had come before it."""
    first, *others = (
        eye.point(*signal[of_eye(index)]) if eye else NOWHERE
        for index, eye in enumerate(mapper.eyes)
    )
    return EyePair(mapper.weights[1], rate_hz=1).join(*first, *others[0]) if others else first


class GazeTopic:
    """Makes the numbered messages of one gaze topic, in strictly increasing time."""

    def __init__(self, rate_hz: float, stage: Stage | None) -> None:
        self.last_t = -math.inf
        self.hidden: dict[float, Pair] = {}
        """By time, the positions that a blink has hidden. Whoever asked for them removes them."""
        self._rate_hz = rate_hz
        self._stage = stage
        self._seq = -1
        self._id: str | None = None
        self._pair: EyePair | None = None
        self._mapper: Mapper[Any]
        self._locate: Callable[..., Pair]

    def take_rate(self, rate_hz: float) -> None:
        """Goes on at another rate. The mapper must then be installed again."""
        self._rate_hz = rate_hz
        self._id = None

    def install(self, active: Active | None) -> None:
        if active is None:
            self._id = None
            return
        self._epoch = active.epoch
        # A refit keeps its id across a shift, but weighs the eyes anew.
        if active.id == self._id and active.mapper.weights == self._mapper.weights:
            return
        self._id = active.id
        self._mapper = mapper = active.mapper
        self._area = mapper.area
        self._points = [eye.point if eye else _nowhere for eye in mapper.eyes]
        if len(mapper.eyes) == 2:
            self._pair = EyePair(mapper.weights[1], self._rate_hz)
            self._locate = self._locate_pair
        else:
            (self._locate,) = self._points

    def gaze(self, sample: Sample, blinking: bool) -> Gaze:
        """The next message. This is the fast path."""
        if self._id is None:
            return self._blank(sample.t, "uncalibrated", sample.confidence)
        x, y = self._locate(*sample.eye)
        left, top, right, bottom = self._area
        inside = left <= x <= right and top <= y <= bottom
        if self._stage:
            x, y = self._stage.place(sample.t, x, y)
        if blinking:
            self.hidden[sample.t] = x, y
            return self._blank(sample.t, "blink", 0.0)
        if x != x:
            return self._blank(sample.t, "lost", 0.0)
        self.last_t = t = sample.t
        self._seq = seq = self._seq + 1
        state: State = "ok" if sample.epoch == self._epoch else "doubtful"
        gaze = Gaze(t, seq, x, y, state, sample.confidence, self._id, not inside)
        if self._pair:
            gaze.eyes = self._stage.place_each(t, self._each) if self._stage else self._each
        if sample.pupil:
            gaze.pupil = tuple([size if size == size else None for size in sample.pupil])
        return gaze

    def silent(self, t: float) -> list[Gaze]:
        """`lost` for time `t`, unless the topic is past it."""
        return [self._blank(t, "lost", 0.0)] if t > self.last_t else []

    def _blank(self, t: float, state: State, confidence: float) -> Gaze:
        self.last_t = t
        self._seq += 1
        return Gaze(t, self._seq, None, None, state, confidence, self._id)

    def _locate_pair(self, x0: float, y0: float, x1: float, y1: float) -> Pair:
        assert self._pair
        first_point, second_point = self._points
        ax, ay = first = first_point(x0, y0)
        bx, by = second = second_point(x1, y1)
        self._each = (first if ax == ax else None, second if bx == bx else None)
        return self._pair.join(ax, ay, bx, by)

    # The same for a block. Only a topic without a stage takes one.

    def locate_block(self, block: SampleBlock) -> tuple[Floats, Floats | None]:
        """The positions (n, 2), and for two eyes each one's own (n, 4)."""
        places = [
            eye.predict(block.eye[:, of_eye(index)]) if eye else np.full((len(block), 2), np.nan)
            for index, eye in enumerate(self._mapper.eyes)
        ]
        if self._pair is None:
            return places[0], None
        each_eye = np.hstack(places)
        joined = chain.from_iterable(map(self._pair.join, *each_eye.T.tolist()))
        return np.fromiter(joined, float).reshape(-1, 2), each_eye

    def gaze_block(
        self, block: SampleBlock, xy: Floats, each_eye: Floats | None, blinking: NDArray[np.bool_]
    ) -> GazeBlock:
        """The next messages, from what `locate_block` gave."""
        x, y = xy.T
        left, top, right, bottom = self._area
        inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
        blank = blinking | np.isnan(x)
        seen: State = "ok" if block.epoch == self._epoch else "doubtful"

        def shown(columns: Floats) -> Floats:
            return np.where(blank[:, None], np.nan, columns)

        return GazeBlock(
            t=block.t,
            seq=self._number(block),
            xy=shown(xy),
            states={seen: ~blank, "blink": blinking, "lost": blank & ~blinking},
            confidence=np.where(blank, 0.0, block.confidence),
            mapper=self._id,
            outside=~(inside | blank),
            eyes=None if each_eye is None else shown(each_eye),
            pupil=None if block.pupil is None else shown(block.pupil),
        )

    def uncalibrated(self, block: SampleBlock) -> GazeBlock:
        """The next messages while there is no mapper."""
        return GazeBlock(
            t=block.t,
            seq=self._number(block),
            xy=np.full((len(block), 2), np.nan),
            states={"uncalibrated": np.ones(len(block), bool)},
            confidence=block.confidence,
            mapper=None,
            outside=np.zeros(len(block), bool),
        )

    def _number(self, block: SampleBlock) -> int:
        """Counts a message for each row, and returns the first one's `seq`."""
        first = self._seq + 1
        self._seq += len(block)
        self.last_t = float(block.t.max(initial=self.last_t))
        return first


def _nowhere(x: float, y: float) -> Pair:
    return NOWHERE
