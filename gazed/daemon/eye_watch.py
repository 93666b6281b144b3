"""Widens the bound while gaze comes from other eyes than those that were last measured.

The bound is for the eyes that the latest known fixation saw. Gaze from others may be further off
by their share of the eyes' disagreement.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gazed.config import Config
from gazed.daemon.hazards import Explanation, Gauge
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.drift.evidence import Evidence
from gazed.geometry.angles import Floats, error_deg
from gazed.mapping.fixations import median
from gazed.mapping.mapper import split_eyes
from gazed.mapping.rows import Rows
from gazed.signal.topics import Active

_EVERY_S = 0.25
_REMEMBERED = 40
_HELD_SHARE = 0.9
_SHUT = Explanation("one eye is not seen, and the eyes disagreed", "Get both eyes into view.")
_UNMEASURED = Explanation(
    "the eyes disagree, and the last known fixation saw only one of them",
    "Send anchors with both eyes in view.",
)


class EyeWatch:
    def __init__(self, hub: Hub, live: LiveSession, config: Callable[[], Config]) -> None:
        self._hub, self._live, self._config = hub, live, config
        self._gauge = Gauge(live, "eyes")
        self._due_t = -math.inf
        self._person = live.session.person
        self._together: deque[Rows] = deque(maxlen=_REMEMBERED)
        """A typical sample of each of the latest times at which both eyes were seen."""
        self._apart_deg: dict[str, float] = {}
        """How far apart the eyes were in those, by the id of the mapper that was asked last."""

    def tick(self) -> None:
        pipeline, session = self._hub.pipeline, self._live.session
        now, active = pipeline.newest.t, pipeline.active
        if now < self._due_t or len(self._config().source.eyes) < 2:
            return
        self._due_t = now + _EVERY_S
        if session.person != self._person:
            self._person = session.person
            self._together.clear()
            self._apart_deg = {}
        seen = self._note(pipeline.history.between(now - _EVERY_S, math.inf))
        if not (active and session.active and all(active.mapper.eyes) and self._together):
            self._gauge.clear()
        elif seen.any():
            share = abs(_share(active, seen) - _share(active, _measured(session.active.evidence)))
            if not share.any():
                self._gauge.read(now, 0.0, _SHUT)
            elif seen.all():
                apart_deg = self._disagreement_deg(active, self._together[-1])
                self._gauge.read(now, float(share.max()) * apart_deg, _UNMEASURED)
            else:
                self._gauge.read(now, float(share.max()) * self._earlier_deg(active), _SHUT)

    def _note(self, rows: Rows) -> NDArray[np.bool_]:
        """Returns which eyes are seen in most of these rows. If both are, a sample is kept."""
        is_seen = np.isfinite(split_eyes(rows.eye)).all(axis=2)
        both = np.flatnonzero(is_seen.all(axis=0))
        if len(both) > len(rows) / 2:
            middle = rows[both[[len(both) // 2]]]
            self._together.append(dataclasses.replace(middle, eye=median(rows.eye[both])[None]))
            self._apart_deg = {}
        return np.asarray(is_seen.sum(axis=1) > len(rows) / 2)

    def _earlier_deg(self, active: Active) -> float:
        """The eyes' disagreement by this mapper, in the times when both were seen."""
        if active.id not in self._apart_deg:
            rows = Rows.joined(list(self._together))
            self._apart_deg = {active.id: self._disagreement_deg(active, rows)}
        return self._apart_deg[active.id]

    def _disagreement_deg(self, active: Active, rows: Rows) -> float:
        first, second = active.mapper.each_eye(rows)
        apart_deg = np.nan_to_num(error_deg(self._config().screen, first, second))
        return float(np.quantile(apart_deg, _HELD_SHARE))


def _measured(evidence: Evidence) -> NDArray[np.bool_]:
    """Which eyes the latest known fixation saw. A calibration has measured both."""
    for fixation in reversed(evidence.fixations):
        if fixation.reading:
            return np.asarray(np.isfinite(np.array(fixation.reading.eye, float)[::2]))
    return np.array([True, True])


def _share(active: Active, seen: NDArray[np.bool_]) -> Floats:
    """The second eye's share in x and y, in gaze from the eyes that are `seen`."""
    weights = np.where(seen[:, None], active.mapper.weights, 0.0)
    return np.asarray(weights[1] / weights.sum(axis=0))
