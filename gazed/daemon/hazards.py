"""Watches for what lamps and tags say against gaze, and enters that in the session's account."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.drift.hazards import Hazard
from gazed.geometry.pose import distance_error_deg, seen_from
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.posture import PostureJudge
from gazed.session import facts

LEAST_DEG = 0.3
HEADROOM = 1.2
"""A hazard is entered this much larger, and stands until it is as much too small or too large."""
HOLD_S = 2.0
"""It shrinks only once it has been smaller for this long, so that facts stay few."""
CALIBRATION_S = 10.0
"""The head's distance in a calibration is taken from so much of its end."""


class Explanation(NamedTuple):
    why: str
    remedy: str


_SIT_BACK = "Have the participant sit as before, or calibrate again."
_POSTURES = {
    "moved": Explanation("the head is nearer, further or more aside than it was", _SIT_BACK),
    "glint": Explanation(
        "the reflections disagree, as if a glint on glasses had passed for a lamp",
        "Tilt the glasses, or move the lamps and calibrate again.",
    ),
    "one lamp": Explanation(
        "the head has moved, and one lamp cannot tell a lean from a look",
        "Add a second lamp, or use a chin rest and set [source] lean_mm.",
    ),
    "lamp lost": Explanation(
        "only one of the lamps is seen, which cannot tell a lean from a look",
        "Check the lamps, and that nothing covers them.",
    ),
}
_NEARER = Explanation("the head is nearer than it was in the calibration", _SIT_BACK)
_FURTHER = Explanation("the head is further away than it was in the calibration", _SIT_BACK)


class Gauge:
    """Keeps the hazard of one cause in step with a size that is measured again and again."""

    def __init__(self, live: LiveSession, cause: str) -> None:
        self._live, self._cause = live, cause
        self._recent: deque[tuple[float, float]] = deque()
        """The time and size of the last `HOLD_S` of readings."""

    def read(self, t: float, deg: float, explanation: Explanation) -> None:
        """Takes the size at time `t`. If it is infinite, gaze is doubtful."""
        last_t, _ = self._recent[-1] if self._recent else (t, deg)
        self._recent.append((t, deg))
        while self._recent[0][0] < t - HOLD_S:
            self._recent.popleft()
        peak_deg, standing_deg = max(size for _, size in self._recent), self._standing_deg()
        if deg > max(standing_deg, LEAST_DEG):
            self._enter(last_t, deg, explanation)  # It grew at some time after the last reading.
        elif standing_deg and peak_deg < LEAST_DEG:
            self.clear()
        elif HEADROOM**2 * peak_deg < standing_deg:
            self._enter(t, peak_deg, explanation)

    def clear(self) -> None:
        self._recent.clear()
        if self._standing_deg():
            self._live.enter(facts.Mended(self._cause))

    def _standing_deg(self) -> float:
        for hazard in self._live.session.hazards:
            if hazard.cause == self._cause:
                return math.inf if hazard.deg is None else hazard.deg
        return 0.0

    def _enter(self, since: float, deg: float, explanation: Explanation) -> None:
        self._live.enter(facts.Impaired(hazard_of(self._cause, since, deg, explanation)))


def hazard_of(cause: str, since: float, deg: float, explanation: Explanation) -> Hazard:
    size_deg = round(HEADROOM * deg, 2) if math.isfinite(deg) else None
    return Hazard(cause, since, size_deg, explanation.why, explanation.remedy)


class HeadWatch:
    """How far the head is from where it was calibrated, by the lamps and by the tags."""

    def __init__(self, hub: Hub, live: LiveSession, config: Config) -> None:
        self._hub, self._live = hub, live
        self._screen, self._lean_mm = config.screen, config.source.lean_mm
        self._by_lamps, self._by_tags = Gauge(live, "posture"), Gauge(live, "distance")
        self._lamps: Sequence[Lamps | None] = ()
        self._judges: dict[int, PostureJudge] = {}
        """For each eye that has lamps."""
        self._origin: str | None = None
        self._calibrated_mm: dict[str, float] = {}
        """The head's distance in each calibration, by its mappers' origin."""

    def tick(self) -> None:
        self._watch_lamps()
        self._watch_distance()

    def _watch_lamps(self) -> None:
        active, reducer = self._hub.pipeline.active, self._hub.pipeline.reducer
        if not (active and reducer):
            self._by_lamps.clear()
            return
        if reducer.lamps != self._lamps:
            self._by_lamps.clear()
            self._lamps = reducer.lamps
            self._judges = {
                index: PostureJudge(lamps, eye.point, self._screen, self._lean_mm)
                for index, (lamps, eye) in enumerate(
                    zip(reducer.lamps, active.mapper.eyes, strict=True)
                )
                if lamps and eye
            }
        postures = {index: reducer.posture(index) for index in self._judges}
        newest_t = max((posture.t for posture in postures.values()), default=-math.inf)
        errors = [
            self._judges[index].judge(posture)
            for index, posture in postures.items()
            if posture.t > newest_t - HOLD_S  # An eye that has long been shut gives no gaze.
        ]
        if errors:
            worst = max(errors, key=lambda error: error.deg)
            self._by_lamps.read(newest_t, worst.deg, _POSTURES[worst.cause])

    def _watch_distance(self) -> None:
        stage, active = self._hub.pipeline.stage, self._live.session.active
        origin = active.origin if active else None
        if origin != self._origin:
            self._origin = origin
            self._by_tags.clear()
        if not (stage and origin and stage.newest.tags):
            return
        t, now_mm = stage.newest.t, stage.distance_mm
        if origin not in self._calibrated_mm:
            poses = stage.log.between(t - CALIBRATION_S, math.inf)
            self._calibrated_mm[origin] = seen_from(poses, self._screen).distance_mm
        then_mm = self._calibrated_mm[origin]
        error_deg = distance_error_deg(self._screen, then_mm, now_mm)
        self._by_tags.read(t, error_deg, _NEARER if now_mm < then_mm else _FURTHER)
