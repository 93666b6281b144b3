"""Runs a `Collection` against the live history, and reports on each target."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from gazed import commands
from gazed.calibration.collection import Collection, Window, window_problem
from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.ledger import Ledger
from gazed.daemon.link import Link
from gazed.errors import GazedError
from gazed.mapping.kinds import check_kind
from gazed.profiles import fit_settings
from gazed.session import facts
from gazed.session.records import Body, Look, Purpose
from gazed.signal.history import HISTORY_S
from gazed.storage.calibrations import new_id

MAX_AHEAD_S = 65.0
GRACE_S = 0.5
"""How long samples may take to arrive, after which a window closes without them."""


@dataclass
class Pass:
    """One go at collecting, and what was asked of it."""

    collection: Collection
    began: float
    kind: str | None = None
    seconds: float | None = None
    feedback: dict[tuple[float, float], Body] = field(default_factory=dict)
    """The latest word on each target."""
    redoes: str | None = None
    measured: str | None = None
    """The mapper that these targets have been scored with."""
    id: str = ""


class Collector:
    def __init__(self, hub: Hub, ledger: Ledger, link: Link, config: Callable[[], Config]) -> None:
        self._hub, self._ledger, self._link, self._config = hub, ledger, link, config
        self.open: Pass | None = None
        self.withdrawn: list[commands.Command] = []
        """Each `finish` that need not wait any longer, since a `cancel` is behind it."""
        self._finished: Pass | None = None
        self._others_until = -math.inf
        self._scene: asyncio.Task[None] | None = None

    @property
    def search_s(self) -> float | None:
        """What the last calibration allowed a search."""
        return self._finished.seconds if self._finished else None

    def begin(self, command: commands.Validate) -> None:
        config = self._config()
        wish = command if isinstance(command, commands.Calibrate) else commands.Calibrate()
        purpose: Purpose = "calibration" if wish is command else "validation"
        if wish.mapper is not None:
            check_kind(wish.mapper)
        if purpose == "validation":
            self._ledger.require_active()
        if command.procedure != "screen" and config.source.plane_mm:
            raise GazedError("With tags, targets are shown on the screen. Leave `procedure` out.")
        if command.procedure != "screen" and config.scene is None:
            raise GazedError(
                f"{command.procedure} needs a scene camera. Add [scene] to the configuration."
            )
        if self.open and not (dropped := self.open.collection).is_empty:
            error = f"A {dropped.purpose} had no `finish`, and its targets were dropped."
            self._hub.message("command.error", {"cmd": "finish", "error": error})
        self.cancel()
        if purpose == "calibration":
            self._link.driver.calibrating()
        window_ms, history = config.calibration.window_ms, self._hub.pipeline.history
        collection = Collection(purpose, window_ms, history, config.source.rate_hz)
        self._begin(Pass(collection, self._hub.sample_now(), wish.mapper, wish.seconds))
        if command.procedure != "screen":
            self._scene = asyncio.create_task(self._watch_scene(command.procedure))

    def require_samples(self) -> None:
        if not self._link.connected:
            raise GazedError(f"The tracker is not sending samples. {self._link.problem}")

    def require_open(self) -> Pass:
        if self.open is None:
            raise GazedError(
                "Nothing is being collected. Send `calibrate` or `validate` first. If you did, "
                "it was lost: wait for `markers.connected` in `status` before the first marker."
            )
        return self.open

    def target(self, target: commands.Target, t: float) -> Body:
        collection, x, y = self.require_open().collection, target.x, target.y
        shown = t + self._config().screen_delay_ms / 1000
        self._check_whose(shown if target.start is None else target.start)
        if target.moving:
            collection.move(x, y, shown)
            return {}
        if target.start is None or target.end is None:
            window = collection.show(x, y, shown)
        else:
            window = collection.fixate(x, y, target.start, target.end)
        if window is None:
            return {"duplicate": True}
        self.tick()
        if window.samples is None:
            self._tell(collection.feedback(window))
        return {}

    def hide(self, t: float) -> None:
        self.require_open().collection.hide(t + self._config().screen_delay_ms / 1000)

    def discard(self, x: float, y: float) -> None:
        if (done := self._finished) and not self.open:
            self._check_same_mapper(done)
            (collection := done.collection.reopened()).discard(x, y)
            kept = done.kind, done.seconds, dict(done.feedback), done.id, done.measured
            self._begin(Pass(collection, self._hub.sample_now(), *kept))
        else:
            (collection := self.require_open().collection).discard(x, y)
        body = {"x": x, "y": y, "purpose": collection.purpose, "state": "discarded"}
        self._tell(body | {"samples": 0, "spread": None, "problem": None})

    async def finish(self, command: commands.Finish) -> Pass:
        """Wait for the last window to close."""
        done = self.require_open()
        self._check_same_mapper(done)
        self._stop_scene()
        closes_at = done.collection.closes_at
        await self.wait_until(closes_at, lambda: any(c is command for c in self.withdrawn))
        if self._complete_until() < closes_at:
            raise GazedError(
                f"The {done.collection.purpose} was cancelled before its last window closed."
            )
        self.tick()
        if done.collection.is_empty:
            self.cancel()
        else:
            done.id, self._finished = new_id(), done
            self._end(done)
        return done

    def cancel(self) -> None:
        self._stop_scene()
        if self.open:
            self._end(self.open)

    def forget(self, others_until: float | None) -> None:
        """Someone sits down. The samples up to `others_until` are another person's."""
        self.cancel()
        self._finished = None
        self._others_until = self._others_until if others_until is None else others_until

    async def fixation(self, command: commands.Anchor, purpose: str) -> Window:
        self._check_whose(command.start)
        await self.wait_until(command.end)
        samples = self._hub.pipeline.history.between(command.start, command.end)
        window = Window(Look(command.x, command.y, command.start, command.end), samples)
        if problem := window_problem(window, self._config().source.rate_hz):
            raise GazedError(f"The {purpose} cannot be used. {problem}")
        return window

    def tick(self) -> None:
        if self.open:
            collection = self.open.collection
            for window in collection.cut(self._complete_until()):
                self.record(window, collection.purpose)
                self._tell(collection.feedback(window))

    def record(self, window: Window, purpose: str) -> None:
        self._hub.record("calibration.window", {"t": self._hub.now()} | window.describe(purpose))

    def check_time(self, t: float) -> None:
        if not -HISTORY_S < (ahead_s := t - self._hub.sample_now()) < MAX_AHEAD_S:
            raise GazedError(
                f"The time {t:.3f} is {abs(ahead_s):.0f} s {'ahead' if ahead_s > 0 else 'ago'}, "
                f"and gazed keeps {HISTORY_S:g} s of samples. Give seconds on the daemon's LSL "
                f"clock, which reads {self._hub.now():.3f}."
            )

    async def wait_until(self, t: float, give_up: Callable[[], bool] = bool) -> None:
        while self._complete_until() < t and not give_up():
            self._hub.progress.clear()
            await self._hub.progress.wait()

    def _complete_until(self) -> float:
        patience_s = GRACE_S + self._config().source.delay_ms / 1000
        newest_t = math.nextafter(self._hub.pipeline.newest.t, math.inf)
        if stage := self._hub.pipeline.stage:  # A sample's pose needs the frame after it.
            newest_t = min(newest_t, stage.newest.t)
        return max(newest_t, self._hub.now() - patience_s)

    def _check_whose(self, t: float) -> None:
        if t < self._others_until:
            raise GazedError(
                "That time is from before the last `participant`, so its samples are another "
                "person's. Send `participant` first."
            )

    def _check_same_mapper(self, each: Pass) -> None:
        if each.measured not in (None, (active := self._ledger.session.active) and active.id):
            raise GazedError(
                "The mapper has changed since this validation, so its targets cannot be redone. "
                "Send `validate` for a new one."
            )

    def _begin(self, each: Pass) -> None:
        self.open = each
        self._ledger.enter(facts.Began(each.collection.purpose))

    def _end(self, each: Pass) -> None:
        self.open, collection = None, each.collection
        shown = collection.looks, tuple(collection.discarded), tuple(collection.path)
        about = each.redoes, tuple(each.feedback.values()), fit_settings(self._config().source)
        self._ledger.enter(
            facts.Collected(collection.purpose, each.id or None, each.began, *shown, *about)
        )

    def _tell(self, body: Body) -> None:
        told = self._hub.message("calibration.target", body)
        self.require_open().feedback[body["x"], body["y"]] = told

    def _stop_scene(self) -> None:
        if self._scene:
            self._scene.cancel()

    async def _watch_scene(self, procedure: str) -> None:
        from gazed.sources.camera.scene import watch

        def found(t: float, x: float, y: float) -> None:
            self._hub.record("command", {"cmd": "target", "t": t, "x": x, "y": y, "moving": True})
            self._link.driver.show(x, y, t, True)
            self.require_open().collection.move(x, y, t)

        scene = self._config().scene
        assert scene is not None
        try:
            await watch(scene, "finger" if procedure.endswith("finger") else "marker", found)
        except GazedError as error:
            self.require_open().collection.trouble = str(error)
            self._hub.message("command.error", {"cmd": "calibrate", "error": str(error)})
