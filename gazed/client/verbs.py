"""The commands as methods, written once for both clients."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

R = TypeVar("R")
AreaList = Sequence[Mapping[str, Any]]

TURN_S = 30.0
"""Added to the timeout of a command that may wait for a window to close or for a fit."""
_AT_ONCE = ("status", "mappers", "report", "activity", "mark", "show")


class Verbs(ABC, Generic[R]):
    """Each returns the daemon's reply, or raises `Refused` with its reason.

    Positions are screen fractions from the top left. Times are on the clock of `now()`.
    """

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def _ask(self, cmd: str, keys: dict[str, Any], more_s: float) -> R: ...

    def request(self, cmd: str, /, **keys: Any) -> R:
        """Send any command. Keys that are None are left out, and NaN is recorded as missing."""
        return self._ask(cmd, keys, 0.0 if cmd in _AT_ONCE else TURN_S)

    def status(self) -> R:
        return self.request("status")

    def mappers(self) -> R:
        return self.request("mappers")

    def report(self) -> R:
        return self.request("report")

    def participant(self, label: str | None = None, task: str | None = None) -> R:
        """A new person sits down: gaze is `uncalibrated` again."""
        return self.request("participant", label=label, task=task)

    def confirm(self) -> R:
        """After a crash, say that the same person still sits there."""
        return self.request("confirm")

    def calibrate(
        self,
        mapper: str | None = None,
        seconds: float | None = None,
        procedure: str | None = None,
        **keys: Any,
    ) -> R:
        return self.request(
            "calibrate", mapper=mapper, seconds=seconds, procedure=procedure, **keys
        )

    def validate(self, procedure: str | None = None, **keys: Any) -> R:
        return self.request("validate", procedure=procedure, **keys)

    def next(self) -> R:
        """Wait until the present target has served. `target` is the next to show, or None."""
        return self.request("next")

    def target(
        self,
        x: float,
        y: float,
        t: float | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        moving: bool = False,
    ) -> R:
        """A target appeared, now or at `t`; or it was fixated from `start` to `end`."""
        t = self.now() if t is None else t
        return self.request("target", x=x, y=y, t=t, start=start, end=end, moving=moving)

    def show(self, x: float, y: float, brightness: float | None = None) -> R:
        """A point is on display outside a calibration. The simulated participant looks at it.

        Its pupil answers to the screen's `brightness`, from 0 for black to 1 for white.
        """
        return self.request("show", x=x, y=y, brightness=brightness, t=self.now())

    def hide(self, t: float | None = None) -> R:
        """The target disappeared, now or at `t`, perhaps before its window had ended."""
        return self.request("hide", t=self.now() if t is None else t)

    def discard(self, x: float, y: float) -> R:
        return self.request("discard", x=x, y=y)

    def finish(self, wait: bool = True) -> R:
        """End collecting, and by default return the result or the validation's figures."""
        return self.request("finish", wait=wait)

    def cancel(self) -> R:
        return self.request("cancel")

    def anchor(self, x: float, y: float, start: float, end: float) -> R:
        """The participant fixated this point from `start` to `end`: correct the drift."""
        return self.request("anchor", x=x, y=y, start=start, end=end)

    def check(
        self, x: float, y: float, start: float, end: float, limit_deg: float | None = None
    ) -> R:
        """Measure the error at a fixated point, and change nothing."""
        return self.request("check", x=x, y=y, start=start, end=end, limit_deg=limit_deg)

    def undo(self) -> R:
        """Take back the last anchor."""
        return self.request("undo")

    def recalibrated(self) -> R:
        """Say that the tracker's own calibration was redone, which drops what was learnt."""
        return self.request("recalibrated")

    def use(self, mapper: str | None = None, id: str | None = None) -> R:
        """Refit with another kind of `mapper`, or return to an earlier one by `id`."""
        return self.request("use", mapper=mapper, id=id)

    def freeze(self, on: bool = True) -> R:
        return self.request("freeze", on=on)

    def record(self, on: bool = True, task: str | None = None) -> R:
        return self.request("record", on=on, task=task)

    def trial(
        self, id: int | str, areas: AreaList | None = None, t: float | None = None, **variables: Any
    ) -> R:
        """A trial begins, now or at `t`, and the one before ends."""
        t = self.now() if t is None else t
        return self.request("trial", id=id, areas=areas, t=t, **variables)

    def areas(self, areas: AreaList, t: float | None = None) -> R:
        """These are on display, now or from `t`, in place of what was."""
        return self.request("areas", areas=areas, t=self.now() if t is None else t)

    def end_trial(self, t: float | None = None, **variables: Any) -> R:
        """The trial ends, with any further variables such as the response, and its areas go."""
        return self.request("end_trial", t=self.now() if t is None else t, **variables)

    def mark(self, text: str, t: float | None = None, **keys: Any) -> R:
        """Put the experiment's own marker in the recording, with any keys of your own."""
        return self.request("mark", text=text, t=self.now() if t is None else t, **keys)
