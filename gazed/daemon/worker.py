"""The warm process that fits, anchors and stores. It is replaced if it dies or hangs."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from gazed.daemon.problems import Problems
from gazed.drift.looks import InferredAnchor, Look
from gazed.errors import GazedError
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.runtime.processes import Child, ChildDied
from gazed.session.records import Body, Effect, MapperRecord

NICENESS = 5
JOB_S = 120.0
RESPAWN_S = 0.5


class Lab(Struct, frozen=True):
    """What every job is told of the set-up."""

    screen: Screen
    storage: Path
    device: Body


class Made(Struct, frozen=True):
    """A mapper as it comes back from the worker."""

    record: MapperRecord
    calibration: bytes
    anchor: tuple[Effect, Body] | None = None
    not_stored: str | None = None


class Glimpse(Struct, frozen=True):
    """A fixation, where gaze had it, and the areas that were on display, as MessagePack."""

    look: Look
    rows: Rows
    areas: bytes


class Pondered(Struct, frozen=True):
    calibration: bytes
    changes: dict[float, InferredAnchor | None]
    moved: float
    """How far its gaze is from that of the mapper in use, as a share of its bound."""


class Worker:
    def __init__(self, lab: Callable[[], Lab], usual_kind: str, problems: Problems) -> None:
        self.lab = lab
        self._usual_kind, self._problems = usual_kind, problems
        self._broken: str | None = None
        self._idle: asyncio.Queue[Child] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            try:
                async with Child("worker", NICENESS, computes=True) as child:
                    await child.call("gazed.daemon.jobs:warm_up", self.lab(), self._usual_kind)
                    self._broken = None
                    self._problems.set("worker", None)
                    self._idle.put_nowait(child)
                    await child.ended()
                problem = "The worker process ended, and is being started again."
            except ChildDied as error:
                problem = f"{error} It is being started again."
            except (GazedError, OSError) as error:
                self._broken = problem = f"The worker process cannot start: {error}"
            self._problems.set("worker", problem)
            while not self._idle.empty():
                self._idle.get_nowait()
            await asyncio.sleep(RESPAWN_S)

    async def do(self, job: str, *arguments: object) -> Any:
        """Run a function of `jobs`, in turn. A job whose process was killed is tried once more."""
        try:
            return await self._attempt(job, arguments)
        except ChildDied:
            return await self._attempt(job, arguments)

    async def _attempt(self, job: str, arguments: tuple[object, ...]) -> Any:
        if self._broken:
            raise GazedError(self._broken)
        child = None
        try:
            async with asyncio.timeout(JOB_S):
                child = await self._idle.get()
                result = await child.call(f"gazed.daemon.jobs:{job}", self.lab(), *arguments)
        except (TimeoutError, asyncio.CancelledError, ChildDied) as error:
            # Its answer could still come, and would be taken for that of the next job.
            if child:
                child.kill()
                child = None
            if isinstance(error, TimeoutError):
                raise GazedError(f"The worker did not answer within {JOB_S:g} s.") from error
            raise
        finally:
            if child:
                self._idle.put_nowait(child)
        return result
