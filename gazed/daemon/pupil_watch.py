"""Widens the bound while the pupil is of a size at which the active mapper is unconfirmed."""

import math
from collections.abc import Callable

import numpy as np

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.drift.hazards import Hazard
from gazed.mapping.fixations import median
from gazed.mapping.pupil_findings import pupil_findings, unseen_size_deg
from gazed.protocol.results import Body, as_body
from gazed.session import facts

_CAUSE = "pupil"
_EVERY_S = 0.25
_OVER_S = 0.5
"""Long enough for the median to outvote a closing lid."""
_LEAST_DEG = 0.1
_STEP = 1.4
"""The allowance goes in steps of this factor, so that a restless pupil makes few facts."""


class PupilWatch:
    def __init__(self, hub: Hub, live: LiveSession, config: Callable[[], Config]) -> None:
        self._hub = hub
        self._live = live
        self._config = config
        self._due_t = -math.inf

    def findings(self) -> Body | None:
        """What the active mapper knows of the pupil's shift."""
        active = self._hub.pipeline.active
        found = pupil_findings(active.mapper, self._config().screen) if active else None
        return as_body(found) if found else None

    def tick(self) -> None:
        now = self._hub.pipeline.newest.t
        if now < self._due_t:
            return
        self._due_t = now + _EVERY_S
        hazard = next((each for each in self._live.session.hazards if each.cause == _CAUSE), None)
        allowed_deg = (hazard.deg if hazard else None) or 0.0
        needed_deg = self._needed_deg(now)
        if needed_deg is None:
            return
        if needed_deg < _LEAST_DEG:
            if hazard and needed_deg < _LEAST_DEG / 2:
                self._live.enter(facts.Mended(_CAUSE))
        elif not needed_deg <= allowed_deg <= _STEP**2 * needed_deg:
            why = (
                "the pupil's size is lost, or known fixations have not confirmed gaze at this size"
            )
            remedy = "Send anchors at this brightness."
            deg = round(_STEP * needed_deg, 2)
            self._live.enter(facts.Impaired(Hazard(_CAUSE, now - _OVER_S, deg, why, remedy)))

    def _needed_deg(self, now: float) -> float | None:
        """What the bound must allow for the present size. None if no eye has been seen."""
        pipeline = self._hub.pipeline
        if not (pipeline.active and pipeline.active.mapper.pupil_shifts):
            return 0.0
        rows = pipeline.history.between(now - _OVER_S, math.inf)
        if rows.pupil is None:
            return 0.0
        eyes, sizes = np.full((rows.eyes, 2), np.nan), np.full(rows.eyes, np.nan)
        for index in range(rows.eyes):
            one = rows.of_eye(index)
            size = rows.pupil[:, index]
            seen = np.isfinite(one.eye).all(axis=1)
            if seen.sum() > len(rows) / 2:
                eyes[index] = median(one.eye[seen])
                if (sized := seen & (size > 0)).any():
                    sizes[index] = median(size[sized])
        if np.isnan(eyes).all():
            return None
        return unseen_size_deg(pipeline.active.mapper, self._config().screen, sizes, eyes)
