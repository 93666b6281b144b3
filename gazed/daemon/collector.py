"""Runs a `Collection` against the live history, and reports on each target."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from gazed.calibration.collection import Collection, Purpose, Window
from gazed.commands import Target
from gazed.config import Config
from gazed.daemon.hub import Hub
from gazed.daemon.link import Link
from gazed.errors import GazedError
from gazed.lsl import now
from gazed.signal.history import HISTORY_S

MAX_AHEAD_S = 65.0
GRACE_S = 0.5
"""How long samples may take to arrive, after which a window closes without them."""
POLL_S = 0.005


class Collector:
    def __init__(self, hub: Hub, link: Link, config: Callable[[], Config]) -> None:
        self._hub, self._link, self._config = hub, link, config
        self.open: Collection | None = None
        self.cancelling = False
        """A `cancel` is waiting its turn, behind a `finish` that need not wait any longer."""
        self._finished: Collection | None = None
        self._feedback: dict[tuple[float, float], dict[str, Any]] = {}
        self._finished_feedback: dict[tuple[float, float], dict[str, Any]] = {}
        self._scene: asyncio.Task[None] | None = None

    def begin(self, purpose: Purpose, procedure: str) -> None:
        config = self._config()
        if procedure != "screen" and config.scene is None:
            raise GazedError(f"{procedure} needs a scene camera. Add [scene] to the configuration.")
        if self.open and not self.open.is_empty:
            error = f"A {self.open.purpose} had no `finish`, and its targets were dropped."
            self._hub.message("command.error", {"cmd": "finish", "error": error})
        start_ms, end_ms = config.calibration.window_ms
        history = self._hub.pipeline.history
        self.forget()
        self._set_open(
            Collection(purpose, (start_ms / 1000, end_ms / 1000), history, config.source.rate_hz)
        )
        if procedure != "screen":
            self._scene = asyncio.create_task(self._watch_scene(procedure))

    @property
    def redoing(self) -> bool:
        return bool(self.open and self._finished)

    def require_samples(self) -> None:
        if not self._link.connected:
            raise GazedError(f"The tracker is not sending samples. {self._link.problem}")

    def require_open(self) -> Collection:
        if self.open is None:
            raise GazedError(
                "Nothing is being collected. Send `calibrate` or `validate` first. If you did, "
                "it was lost: wait for `markers.connected` in `status` before the first marker."
            )
        return self.open

    def target(self, target: Target, t: float) -> dict[str, Any]:
        collection, x, y = self.require_open(), target.x, target.y
        shown = t + self._config().screen_delay_ms / 1000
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
        self.require_open().hide(t + self._config().screen_delay_ms / 1000)

    def discard(self, x: float, y: float) -> None:
        finished = None if self.open else self._finished
        collection = finished.reopened() if finished else self.require_open()
        collection.discard(x, y)
        self._set_open(collection)
        body = {"x": x, "y": y, "purpose": collection.purpose, "state": "discarded"}
        self._tell(body | {"samples": 0, "spread": None, "problem": None})

    async def finish(self) -> Collection:
        """Wait for the last window to close."""
        collection = self.require_open()
        self._stop_scene()
        await self.wait_until(collection.closes_at, lambda: self.cancelling)
        if self._complete_until() < collection.closes_at:
            raise GazedError(
                f"The {collection.purpose} was cancelled before its last window closed."
            )
        self.tick()
        self._set_open(None)
        self._finished, self._finished_feedback = collection, dict(self._feedback)
        return collection

    def cancel(self) -> None:
        self.cancelling = False
        if self._finished:
            self._feedback = dict(self._finished_feedback)
        self._stop_scene()
        self._set_open(None)

    def forget(self) -> None:
        self._finished = None
        self._feedback.clear()
        self.cancel()

    def feedback(self) -> list[dict[str, Any]]:
        """The latest word on each target of the last collection."""
        return list(self._feedback.values())

    def _tell(self, body: dict[str, Any]) -> None:
        self._feedback[body["x"], body["y"]] = self._hub.message("calibration.target", body)

    def tick(self) -> None:
        if collection := self.open:
            for window in collection.cut(self._complete_until()):
                self.record(window, collection.purpose)
                self._tell(collection.feedback(window))

    def record(self, window: Window, purpose: str) -> None:
        self._hub.record("calibration.window", {"t": now()} | window.describe(purpose))

    def check_time(self, t: float) -> None:
        ahead_s = t - max(now(), self._hub.pipeline.newest.t)
        if not -HISTORY_S < ahead_s < MAX_AHEAD_S:
            raise GazedError(
                f"The time {t:.3f} is {abs(ahead_s):.0f} s {'ahead' if ahead_s > 0 else 'ago'}, "
                f"and gazed keeps {HISTORY_S:g} s of samples. Give seconds on the daemon's LSL "
                f"clock, which reads {now():.3f}."
            )

    async def wait_until(self, t: float, give_up: Callable[[], bool] = bool) -> None:
        while self._complete_until() < t and not give_up():
            await asyncio.sleep(POLL_S)

    def _complete_until(self) -> float:
        patience_s = GRACE_S + self._config().source.delay_ms / 1000
        return max(math.nextafter(self._hub.pipeline.newest.t, math.inf), now() - patience_s)

    def _set_open(self, collection: Collection | None) -> None:
        if collection is not self.open:
            self.open = collection
            self._hub.message(
                "calibration.state", {"collecting": collection and collection.purpose}
            )

    def _stop_scene(self) -> None:
        if self._scene:
            self._scene.cancel()

    async def _watch_scene(self, procedure: str) -> None:
        from gazed.sources.camera.scene import watch

        def found(t: float, x: float, y: float) -> None:
            self._hub.record("command", {"cmd": "target", "t": t, "x": x, "y": y, "moving": True})
            self._link.driver.show(x, y, t, True)
            self.require_open().move(x, y, t)

        scene = self._config().scene
        assert scene is not None
        try:
            await watch(scene, "finger" if procedure.endswith("finger") else "marker", found)
        except GazedError as error:
            self.require_open().trouble = str(error)
            self._hub.message("command.error", {"cmd": "calibrate", "error": str(error)})
