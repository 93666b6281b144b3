"""The tags around the screen: where they are, and the scene camera that follows them."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gazed.config import Config
from gazed.daemon.hazards import Explanation, Gauge, hazard_of
from gazed.daemon.hub import Hub
from gazed.daemon.live_session import LiveSession
from gazed.daemon.problems import Problems
from gazed.errors import GazedError
from gazed.formats.located import load_faults, load_located, save_faults, save_located
from gazed.geometry.angles import Floats
from gazed.geometry.pose import Pose
from gazed.geometry.tags import Corners, Tag, TagFaults, TagLayout, layout_of
from gazed.protocol import commands
from gazed.protocol.results import Body
from gazed.runtime.processes import Child
from gazed.session import facts
from gazed.signal.stage import STALE_S
from gazed.vision.apriltags import pattern
from gazed.vision.head_tracker import MISPLACED, Sighting
from gazed.vision.tag_trust import TagTrust

RETRY_S = 1.0
STARTING_S = 3.0
PART = "scene camera"
NICENESS = 5
"""A frame takes many milliseconds, which a gaze sample on the same core must not wait out."""
LOCATING_TAGS = 3
"""Others are located only in frames that show this many whose place was given."""
LOCATING_FRAMES = 5
BRISK_DEG = 0.7
"""A new pose that corrects gaze by less does so within the scatter of a fixation."""
SQUARE = 0.1
"""By what share a located tag's sides and diagonals may differ from a square's."""
_STARTING = "The scene camera has not sent a frame yet."
_RELOCATE = "Put it back, locate it again, or give its new place in [screen] tags."
_POOR_FIT = Explanation(
    "the tags fit each other less well than they did, as if one had moved", _RELOCATE
)
_BRISK = Explanation(
    "the head or a tag has moved faster than the camera could follow", "Turn slowly."
)
_MISLED = Explanation("a tag had moved", _RELOCATE)
_POSES = "gazed.sources.camera.scene_process:poses"


class ScreenTags:
    def __init__(
        self, hub: Hub, live: LiveSession, problems: Problems, config: Config, file: Path
    ) -> None:
        """`file` keeps the places of located tags, and what has been found against any."""
        assert hub.pipeline.stage
        self._hub, self._stage = hub, hub.pipeline.stage
        self._live, self._problems = live, problems
        self._stored_faults = TagFaults()
        self._storing: asyncio.Task[None] | None = None
        self._by_fit, self._by_turn = Gauge(live, "tags"), Gauge(live, "turn")
        self._config, self._file = config, file
        self.has_camera = config.source.driver != "recording"
        """A replay brings its poses with it."""
        self._configured = layout_of(config.tags)
        self._drawn: TagLayout = {}
        self._located: TagLayout = {}
        self._locating: defaultdict[int, list[Floats]] | None = None
        self._latest = Sighting(Pose(-math.inf))
        self._times: deque[float] = deque(maxlen=30)
        self._failure: str | None = _STARTING
        try:
            self._located = load_located(file, config.screen)
            self._stored_faults = load_faults(file)
        except GazedError as error:
            problems.set("file of tags", str(error))
        self._trust = TagTrust(self._stored_faults)

    @property
    def layout(self) -> TagLayout:
        """The tags that poses are to rest on."""
        located = self._located if self._locating is None else {}
        return self._trust.expect(located | self._configured | self._drawn)

    async def run(self) -> None:
        while True:
            try:
                async with Child(PART, NICENESS) as child:
                    told = self.layout
                    job = _POSES, self._config.scene, self._config.screen, told
                    async for each in child.iterate(*job):
                        self.take(each)
                        if told != self.layout:
                            child.tell(told := self.layout)
                self._failure = "The scene video has ended."
                return
            except (GazedError, OSError) as error:
                self._failure = str(error)
            await asyncio.sleep(RETRY_S)

    def take(self, sighting: Sighting) -> None:
        sighting = self._checked(sighting)
        self._hub.pose(sighting.pose)
        # With other tags than before, the correction may be that of a tag which had moved.
        is_brisk = self._stage.correction_deg > BRISK_DEG and sighting.used == self._latest.used
        self._by_turn.read(sighting.pose.t, self._stage.correction_deg if is_brisk else 0, _BRISK)
        self._latest, self._failure = sighting, None
        self._times.append(sighting.pose.t)
        given = (self._configured | self._drawn).keys() & sighting.used
        if self._locating is not None and len(given) >= LOCATING_TAGS:
            for number, corners in sighting.others.items():
                self._locating[number].append(corners)

    def _checked(self, sighting: Sighting) -> Sighting:
        """The sighting, without its pose if that rests on a tag that may have moved far."""
        t = sighting.pose.t
        if misled := self._trust.take(sighting):
            # It is over as soon as it is known, but exports reach back to it.
            hazard = hazard_of("moved tag", misled.since, misled.deg, _MISLED)
            self._live.enter(facts.Impaired(hazard))
            self._live.enter(facts.Mended(hazard.cause))
        doubt_deg = self._trust.doubt_deg(sighting.used)
        if doubt_deg == math.inf:
            return Sighting(Pose(t), MISPLACED)
        self._by_fit.read(t, doubt_deg, _POOR_FIT)
        return sighting

    def draw(self, command: commands.Tags) -> Body:
        width, height = self._config.screen.size_mm
        drawn = layout_of(
            Tag(tag.id, tag.left * width, tag.top * height, tag.side * width)
            for tag in command.tags
        )
        if taken := sorted(drawn.keys() & (self._configured | self._located)):
            raise GazedError(f"A printed tag has the id {taken[0]}. Draw another, such as 100.")
        self._drawn = drawn
        return {"patterns": [pattern(number) for number in drawn]}

    async def locate(self, command: commands.Locate) -> Body:
        if len(given := self._configured | self._drawn) < LOCATING_TAGS:
            raise GazedError(
                f"Printed tags are located from {LOCATING_TAGS} or more whose place is known. "
                "Draw some with `tags` first, or use the target page, which does."
            )
        sighted: defaultdict[int, list[Floats]] = defaultdict(list)
        self._locating = sighted
        try:
            await self._wait(command.seconds)
        finally:
            self._locating = None
        found = {n: c for n, each in sighted.items() if n not in given and (c := _square(each))}
        if not found:
            raise GazedError(
                f"No printed tag was seen flat beside {LOCATING_TAGS} known ones. Face the screen "
                "from far enough to have them all in view, and try again."
            )
        await asyncio.to_thread(save_located, self._file, self._config.screen, found)
        self._located = found
        self._problems.set("file of tags", None)
        await self._store(self._faults())
        return {"located": sorted(found)}

    async def started(self) -> None:
        """Waits for a camera that is still starting, which would miss the first targets."""
        await self._wait(STARTING_S, lambda: self._failure != _STARTING or not self.has_camera)

    async def _wait(self, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
        end = self._hub.now() + seconds
        while self._hub.now() < end and not done():
            self._hub.progress.clear()
            await self._hub.progress.wait()

    def tick(self) -> None:
        self._problems.set(PART, self._problem())
        self._problems.set("tag", self._moved())
        faults, is_free = self._faults(), self._storing is None or self._storing.done()
        if is_free and _verdicts(faults) != _verdicts(self._stored_faults):
            self._storing = asyncio.create_task(self._store(faults))

    def _faults(self) -> TagFaults:
        return self._trust.faults(self._located | self._configured)

    async def _store(self, faults: TagFaults) -> None:
        """Writes them down, since a restart puts no tag back."""
        self._stored_faults = faults
        try:
            await asyncio.to_thread(save_faults, self._file, faults)
        except GazedError as error:
            self._problems.set("file of tags", str(error))

    def _moved(self) -> str | None:
        """A sentence on the tags that are not where they should be, if there are any."""
        sentences = [
            f"Tag {number} is {off_mm:.0f} mm from its place, and is not used."
            for number, off_mm in self._trust.moved_mm.items()
        ]
        if disputed := ", ".join(map(str, self._trust.disputed)):
            sentences.append(f"One of the tags {disputed} has moved, so none is used alone.")
        return " ".join([*sentences, _RELOCATE]) if sentences else None

    def _problem(self) -> str | None:
        stage, now = self._stage, self._now()
        if stage.knows(now):
            return None
        if not self.has_camera:
            return "Gaze is lost, since the recording does not have the screen's place here."
        if self._failure:
            cause = self._failure
        elif abs(now - stage.newest.t) > STALE_S:
            cause = (
                f"The scene camera's newest frame is over {STALE_S:g} s from the eye's newest "
                "sample. Check that it is running, and [scene] delay_ms."
            )
        elif self._trust.moved_mm.keys() & self._latest.others.keys():
            cause = "A tag that has moved is in view, and too few others. Bring more into view."
        elif self.layout:
            cause = self._latest.problem or ""
        else:
            cause = "No tag's place is known. Open the target page, or give [screen] tags."
        return f"Gaze is lost while the screen's place is unknown. {cause}"

    def _now(self) -> float:
        """The time of the samples that are arriving, or the present while none are."""
        now, newest_t = self._hub.now(), self._hub.pipeline.newest.t
        return newest_t if newest_t > now - 1 else now

    def status(self) -> Body:
        fresh, times = abs(self._now() - self._latest.pose.t) < 1, self._times
        latest = self._latest if fresh else Sighting(self._latest.pose)
        known, size_mm = self._stage.knows(self._now()), self._config.screen.size_mm
        origins = {"located": self._located, "configured": self._configured, "drawn": self._drawn}
        tags = {
            number: {
                "id": number,
                "origin": origin,
                "corners": np.divide(corners, size_mm).tolist(),
                "seen": number in latest.used or number in latest.others,
                "used": number in latest.used,
            }
            for origin, layout in origins.items()
            for number, corners in layout.items()
        }
        span_s = times[-1] - times[0] if fresh else 0
        return {
            "placed": known,
            "tags": list(tags.values()),
            "unknown": sorted(latest.others.keys() - tags.keys()),
            "distance_mm": round(self._stage.distance_mm) if known else None,
            "error_px": latest.error_px,
            "rate_hz": round((len(times) - 1) / span_s, 1) if span_s > 0 else 0.0,
            "problem": self._problem(),
        }


def _verdicts(faults: TagFaults) -> dict[int, tuple[bool, bool]]:
    """Whether each tag is outvoted or disputed. The sizes change with every frame."""
    return {n: (bool(tag.moved_mm), tag.doubt_deg is None) for n, tag in faults.tags.items()}


def _square(sighted: list[Floats]) -> Corners | None:
    """A tag's usual corners, unless it was seldom seen or does not lie in the screen's plane."""
    if len(sighted) < LOCATING_FRAMES:
        return None
    corners = np.median(sighted, axis=0)
    sides, diagonals = (np.hypot(*(corners - np.roll(corners, n, axis=0)).T) for n in (1, 2))
    lengths = np.concatenate([sides, diagonals / math.sqrt(2)])
    a, b, c, d = ((x, y) for x, y in corners.tolist())
    return (a, b, c, d) if np.ptp(lengths) < SQUARE * lengths.mean() else None
