"""Runs a `Collection` against the live history, and reports on each target."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gazed.calibration.collection import Collection, Window, window_problem
from gazed.calibration.layouts import usual_targets
from gazed.calibration.pacing import FLATTERS, Plan, Settling
from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.link import Link
from gazed.daemon.live_session import LiveSession
from gazed.drift.looks import Look
from gazed.errors import GazedError
from gazed.formats.calibrations import new_id
from gazed.mapping.kinds import check_kind
from gazed.profiles import fit_settings
from gazed.protocol import commands
from gazed.protocol.results import Body, Purpose, TargetFeedback, as_body
from gazed.session import facts
from gazed.signal.history import HISTORY_S

MAX_AHEAD_S = 65.0
GRACE_S = 0.5
"""How long samples may take to arrive, after which a window closes without them."""
GLANCE_S = 0.02
"""How often `next` looks whether the eye has settled."""


@dataclass
class CollectionRun:
    """One go at collecting, and what was asked of it."""

    collection: Collection
    began: float
    plan: Plan
    settling: Settling | None = None
    """Present where gaze sets the pace."""
    note: str | None = None
    kind: str | None = None
    seconds: float | None = None
    feedback: dict[tuple[float, float], TargetFeedback] = field(default_factory=dict)
    """The latest word on each target."""
    redoes: str | None = None
    measured: str | None = None
    """The mapper that these targets have been scored with."""
    id: str = ""

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [self.note] if self.note else []
        if self.settling and self.collection.purpose == "validation":
            notes.append(FLATTERS)
        return tuple(notes)


class Collector:
    def __init__(
        self, hub: Hub, live: LiveSession, link: Link, config: Callable[[], Config]
    ) -> None:
        self._hub, self._live, self._link, self._config = hub, live, link, config
        self.open: CollectionRun | None = None
        self.withdrawn: list[commands.Command] = []
        """Each `finish` or `next` that need not wait any longer, since a `cancel` is behind it."""
        self._finished: CollectionRun | None = None
        self._others_until = -math.inf
        self._scene: asyncio.Task[None] | None = None

    @property
    def search_s(self) -> float | None:
        """What the last calibration allowed a search."""
        return self._finished.seconds if self._finished else None

    @property
    def redoable(self) -> Purpose | None:
        """Which of the session's results `discard` would reopen."""
        done, session = self._finished, self._live.session
        if not done or self.open:
            return None
        active = session.active
        if done.collection.purpose == "validation":
            if active and active.validation and active.id == done.measured:
                return "validation"
        elif session.refusal:
            if session.refusal.mapper == done.id:
                return "calibration"
        elif active and active.samples == done.id:
            return "calibration"
        return None

    def begin(self, command: commands.Collect) -> Body:
        config = self._config()
        purpose: Purpose = "calibration"
        if not isinstance(command, commands.Calibrate):
            purpose = "validation"
            self._live.require_active()
        elif command.mapper is not None:
            check_kind(command.mapper)
        if command.procedure != "screen" and config.source.follows_head:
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
        plan = Plan(command.plan or usual_targets(purpose, command.pace, config.source.layouts))
        settling = Settling(history, config.screen) if command.pace == "gaze" else None
        run = CollectionRun(collection, self._hub.sample_now(), plan, settling)
        if isinstance(command, commands.Calibrate):
            run.kind, run.seconds = command.mapper, command.seconds
        self._begin(run)
        if command.procedure != "screen":
            self._scene = asyncio.create_task(self._watch_scene(command.procedure))
        return {"began": run.began}

    def require_samples(self) -> None:
        if not self._link.connected:
            raise GazedError(f"The tracker is not sending samples. {self._link.problem}")

    def require_open(self) -> CollectionRun:
        if self.open is None:
            raise GazedError(
                "Nothing is being collected. Send `calibrate` or `validate` first. If you did, "
                "it was lost: wait for `markers.connected` in `status` before the first marker."
            )
        return self.open

    def target(self, target: commands.Target, t: float) -> Body:
        run = self.require_open()
        x, y = target.x, target.y
        collection = run.collection
        shown = t + self._config().screen_delay_ms / 1000
        start = shown if target.start is None else target.start
        self.check_whose(start)
        self.check_not_outdated(start, "target")
        if target.moving:
            collection.move(x, y, shown)
            return {}
        if run.plan.shown((x, y)):
            collection.discard(x, y)
        if target.start is None or target.end is None:
            window = collection.show(x, y, shown)
        else:
            window = collection.fixate(x, y, target.start, target.end)
        if window is None:
            return {"duplicate": True}
        self.tick()
        if window.samples is None:
            self._tell(collection.feedback(window, self._hub.now()))
        return {}

    def hide(self, t: float) -> None:
        self.require_open().collection.hide(t + self._config().screen_delay_ms / 1000)

    def discard(self, x: float, y: float) -> Body:
        if (done := self._finished) and not self.open:
            self._check_same_mapper(done)
            collection = done.collection.reopened()
            collection.discard(x, y)
            again = replace(done, collection=collection, plan=Plan(()), redoes=done.id, id="")
            self._begin(replace(again, began=self._hub.sample_now(), feedback=dict(done.feedback)))
        else:
            self.require_open().collection.discard(x, y)
        run = self.require_open()
        run.plan.add((x, y))
        t, purpose = self._hub.now(), run.collection.purpose
        self._tell(TargetFeedback(t=t, x=x, y=y, purpose=purpose, state="discarded"))
        return {"began": run.began}

    async def wait_for_windows(self, command: commands.Command) -> CollectionRun:
        """Until the last window has closed, which a settled eye brings forward."""
        run = self.require_open()

        def withdrawn() -> bool:
            return any(c is command for c in self.withdrawn)

        while (now := self._complete_until()) < (closes_at := run.collection.closes_at):
            if withdrawn():
                raise GazedError(
                    f"The {run.collection.purpose} was cancelled before its last window closed."
                )
            await self.wait_until(min(closes_at, now + GLANCE_S), withdrawn)
            self.tick()
        self.tick()
        return run

    async def finish(self, command: commands.Finish) -> CollectionRun:
        self._check_same_mapper(self.require_open())
        self._stop_scene()
        done = await self.wait_for_windows(command)
        done.note = command.note or done.note
        if done.collection.is_empty:
            self.cancel()
        else:
            done.id, self._finished = new_id(), done
            self._end(done)
        return done

    def means_open(
        self, command: commands.Target | commands.Next | commands.Finish | commands.Cancel
    ) -> bool:
        """Whether the command is meant for the run that is open, or names none."""
        if command.began is None:
            return True
        return self.open is not None and self.open.began == command.began

    def cancel(self) -> None:
        self._stop_scene()
        if self.open:
            self._end(self.open)

    def forget(self, others_until: float | None = None) -> None:
        """No target so far can be used again. Samples up to `others_until` are another person's."""
        self.cancel()
        self._finished = None
        if others_until is not None:
            self._others_until = others_until

    async def fixation(self, command: commands.Fixated, purpose: str) -> Window:
        self.check_whose(command.start)
        await self.wait_until(command.end)
        await self._hub.lulls.wait()
        samples = self._hub.pipeline.history.between(command.start, command.end)
        window = Window(Look(command.x, command.y, command.start, command.end), samples)
        if problem := window_problem(window, self._config().source.rate_hz):
            raise GazedError(f"The {purpose} cannot be used. {problem}")
        return window

    def tick(self) -> None:
        if not (run := self.open):
            return
        collection, now = run.collection, self._complete_until()
        if run.settling:
            run.settling.shorten(collection.windows, now)
        for window in collection.cut(now):
            self.record(window, collection.purpose)
            self._tell(feedback := collection.feedback(window, self._hub.now()))
            if run.settling and feedback.state == "poor":
                run.plan.repeat((window.look.x, window.look.y))

    def record(self, window: Window, purpose: str) -> None:
        self._hub.record("calibration.window", {"t": self._hub.now()} | window.describe(purpose))

    def check_time(self, t: float) -> None:
        if not -HISTORY_S < (ahead_s := t - self._hub.sample_now()) < MAX_AHEAD_S:
            raise GazedError(
                f"The time {t:.3f} is {abs(ahead_s):.0f} s {'ahead' if ahead_s > 0 else 'ago'}, "
                f"and gazed keeps {HISTORY_S:g} s of samples. Give seconds on the daemon's LSL "
                f"clock, which reads {self._hub.now():.3f}."
            )

    async def wait_until(self, t: float, give_up: Callable[[], bool] = lambda: False) -> None:
        while self._complete_until() < t and not give_up():
            self._hub.progress.clear()
            await self._hub.progress.wait()

    def _complete_until(self) -> float:
        patience_s = GRACE_S + self._config().source.delay_ms / 1000
        newest_t = math.nextafter(self._hub.pipeline.newest.t, math.inf)
        if stage := self._hub.pipeline.stage:  # A sample's pose needs the frame after it.
            newest_t = min(newest_t, stage.newest.t)
        return max(newest_t, self._hub.now() - patience_s)

    def check_whose(self, t: float) -> None:
        if t < self._others_until:
            raise GazedError(
                "That time is from before the last `participant`, so its samples are another "
                "person's. Send `participant` first."
            )

    def check_not_outdated(self, t: float, purpose: str) -> None:
        """Refuse a look from before the tracker's own calibration was redone."""
        shift = self._live.session.shift
        if shift.cause == "recalibrated" and t < shift.t:
            raise GazedError(
                f"The tracker was calibrated again since that time. Send a later {purpose}."
            )

    def _check_same_mapper(self, run: CollectionRun) -> None:
        active = self._live.session.active
        if run.measured and not (active and active.id == run.measured):
            raise GazedError(
                "The mapper has changed since this validation, so its targets cannot be redone. "
                "Validate again."
            )

    def _begin(self, run: CollectionRun) -> None:
        self.open = run
        self._live.enter(facts.Began(run.collection.purpose))

    def _end(self, run: CollectionRun) -> None:
        self.open = None
        collection = run.collection
        self._live.enter(
            facts.Collected(
                purpose=collection.purpose,
                id=run.id or None,
                began=run.began,
                looks=collection.looks,
                discarded=tuple(collection.discarded),
                path=tuple(collection.path),
                redoes=run.redoes,
                targets=tuple(run.feedback.values()),
                device=fit_settings(self._config().source),
                notes=run.notes,
            )
        )

    def _tell(self, feedback: TargetFeedback) -> None:
        self._hub.message("calibration.target", as_body(feedback))
        self.require_open().feedback[feedback.x, feedback.y] = feedback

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
