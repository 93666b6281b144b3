"""What a tracker's driver provides, and what it is given."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from gazed.geometry.areas import Area
from gazed.profiles import SourceSettings
from gazed.samples import Sample


class Feed(Protocol):
    """The daemon, as a driver sees it. Call it on the loop's thread only."""

    def samples(self, samples: list[Sample]) -> None:
        """Publish what one read gave. `delay_ms` is taken off by the daemon."""

    def wants(self, topic: str) -> bool:
        """Whether anyone subscribes to a topic."""

    def publish(self, topic: str, body: dict[str, Any]) -> None:
        """Send a message that is neither recorded nor put on LSL, such as a preview."""

    def recalibrated(self) -> None:
        """A tracker that gives gaze has redone its own calibration."""


S = TypeVar("S", bound=SourceSettings)


class BaseDriver(ABC, Generic[S]):
    """One tracker, for the daemon's whole life."""

    Settings: ClassVar[type[SourceSettings]]
    patience_s: ClassVar[float] = 3.0
    """How long `run` may deliver nothing before it is cancelled and called again."""
    backlog_s: ClassVar[float] = 2.0
    """For this long, a silence may be a link that will yet deliver everything."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        self.losses: Counter[str] = Counter()
        """What went missing, by cause; shown in `status`."""
        self.unread = b""
        """The last line that could not be read, for `gazed doctor` to show."""
        self.epoch = 0
        """What the daemon adds to each `Sample.epoch`."""
        self.lateness_s = 0.0
        """How old samples have lately been on arrival, for a sender that saves them up."""

    @classmethod
    def complete(cls, settings: S) -> S:
        """Settings as the daemon should see them; a replay takes its rate and eyes from a file."""
        return settings

    @abstractmethod
    async def run(self, feed: Feed) -> None:
        """Connect and deliver samples.

        Raise `GazedError` when the link fails, and `run` is called again shortly. Return when a
        file has ended. Release the device when cancelled.
        """

    @property
    def _keeps_offset(self) -> bool:
        """A tracker that gives gaze has its own calibration, which a broken link does not touch."""
        return self.settings.keeps_offset or self.settings.gaze is not None

    def interrupted(self) -> None:
        """The tracker has gone away or restarted, and may come back with another offset."""
        if not self._keeps_offset:
            self.epoch += 1

    def calibrating(self) -> None:
        """A calibration begins, which takes up whatever error the signal has gathered so far."""

    def show(self, x: float, y: float, t: float, moving: bool) -> None:
        """A target appeared. Only a simulated eye needs to be told."""

    def light(self, brightness: float) -> None:
        """The screen is this bright, from 0 to 1. Only a simulated eye needs to be told."""

    def display(self, areas: Sequence[Area], t: float) -> None:
        """These areas are on display from `t`. Only a simulated eye needs to be told."""

    def state(self) -> dict[str, Any]:
        """What must be stored with a calibration for it to fit the signal after a restart.

        Where there is anything, that calibration comes back in doubt.
        """
        return {} if self._keeps_offset else {"keeps_offset": False}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back a `state` from an earlier run."""
