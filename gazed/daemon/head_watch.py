"""Widens the bound while the lamps or the tags show that the head is not where it was."""

import math
from collections.abc import Callable, Sequence

from gazed.config import Config
from gazed.daemon.hazards import HOLD_S, Explanation, Gauge
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.geometry.pose import distance_error_deg, seen_from
from gazed.mapping.reflections.lamps import Lamps
from gazed.mapping.reflections.posture import PostureJudge

CALIBRATION_S = 10.0
"""The head's distance in a calibration is taken from so much of its end."""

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


class HeadWatch:
    """How far the head is from where it was calibrated, by the lamps and by the tags."""

    def __init__(self, hub: Hub, live: LiveSession, config: Callable[[], Config]) -> None:
        self._hub, self._live, self._config = hub, live, config
        self._by_lamps, self._by_tags = Gauge(live, "posture"), Gauge(live, "distance")
        self._lamps: Sequence[Lamps | None] = ()
        self._screen = config().screen
        """The lamps and the screen that the judges were made for."""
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
        screen, lean_mm = self._config().screen, self._config().source.lean_mm
        if reducer.lamps != self._lamps or screen != self._screen:
            self._by_lamps.clear()
            self._lamps, self._screen = reducer.lamps, screen
            eyes = zip(reducer.lamps, active.mapper.eyes, strict=True)
            self._judges = {
                index: PostureJudge(lamps, eye.point, screen, lean_mm)
                for index, (lamps, eye) in enumerate(eyes)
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
        screen, t, now_mm = self._config().screen, stage.newest.t, stage.distance_mm
        if origin not in self._calibrated_mm:
            poses = stage.log.between(t - CALIBRATION_S, math.inf)
            self._calibrated_mm[origin] = seen_from(poses, screen).distance_mm
        then_mm = self._calibrated_mm[origin]
        error_deg = distance_error_deg(screen, then_mm, now_mm)
        self._by_tags.read(t, error_deg, _NEARER if now_mm < then_mm else _FURTHER)
