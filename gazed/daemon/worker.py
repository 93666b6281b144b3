"""The warm process that fits, anchors and stores. It is replaced if it dies or hangs."""

import asyncio
from collections.abc import Callable

from gazed.daemon.jobs import Answer, Job, WarmUp, WorkerSetup
from gazed.daemon.lulls import Lulls
from gazed.daemon.problems import Problems
from gazed.errors import GazedError
from gazed.runtime.processes import Child, ChildDied

NICENESS = 5
JOB_S = 120.0
RESPAWN_S = 0.5
_ENTRY = "gazed.daemon.work:carry_out"
"""Named and not imported, so that the loop's process does not load SciPy."""


class Worker:
    def __init__(
        self, setup: Callable[[], WorkerSetup], usual_kind: str, problems: Problems, lulls: Lulls
    ) -> None:
        self.setup = setup
        self._usual_kind, self._problems = usual_kind, problems
        self._lulls = lulls
        self._broken: str | None = None
        self._idle: asyncio.Queue[Child] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            try:
                async with Child("worker", NICENESS, computes=True) as child:
                    await child.call(_ENTRY, WarmUp(self._usual_kind), self.setup())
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

    async def do(self, job: Job[Answer]) -> Answer:
        """Return the job's answer, in turn. A job whose process was killed is tried once more."""
        try:
            return await self._attempt(job)
        except ChildDied:
            return await self._attempt(job)

    async def _attempt(self, job: Job[Answer]) -> Answer:
        if self._broken:
            raise GazedError(self._broken)
        child = None
        try:
            async with asyncio.timeout(JOB_S):
                child = await self._idle.get()
                answer: Answer = await child.call(_ENTRY, job, self.setup())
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
        await self._lulls.wait()  # Most answers lead to a swap.
        return answer
