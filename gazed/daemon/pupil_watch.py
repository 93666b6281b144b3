"""Widens the bound while the pupil is of a size at which the active mapper is unconfirmed."""

import math
from collections.abc import Callable

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.drift.hazards import PUPIL, for_pupil
from gazed.mapping.pupil_findings import allowance_deg, pupil_findings
from gazed.protocol.results import Body, as_body
from gazed.session import facts

_EVERY_S = 0.25
_OVER_S = 0.5
"""Long enough for the median to outvote a closing lid."""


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
        pipeline = self._hub.pipeline
        needed_deg = None
        config, record = self._config(), self._live.session.active
        if pipeline.active and record and config.source.pupil_unit:
            rows = pipeline.history.between(now - _OVER_S, math.inf)
            mapper, calibrated = pipeline.active.mapper, record.samples is not None
            needed_deg = allowance_deg(mapper, config.screen, rows, calibrated)
            if needed_deg is None:
                return
        standing = next((each for each in self._live.session.hazards if each.cause == PUPIL), None)
        hazard = for_pupil(standing, now - _OVER_S, needed_deg or 0.0)
        if hazard is not standing:
            self._live.enter(facts.Impaired(hazard) if hazard else facts.Mended(PUPIL))
