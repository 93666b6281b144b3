"""What LSL outlets and the recorder have in common."""

from typing import Any, Protocol

from gazed.geometry.pose import Pose
from gazed.samples import Gaze, Sample


class Sink(Protocol):
    """Takes everything that the daemon publishes, after ZeroMQ has had it. Must never block."""

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        """What one read of the device gave. Any of the lists may be empty."""

    def pose(self, pose: Pose) -> None:
        """What one frame of the scene camera showed, where there are tags."""

    def message(self, topic: str, body: dict[str, Any]) -> None:
        """An event, calibration message, fact, command or marker. `body` is JSON and has a `t`."""

    def tick(self, now: float) -> None:
        """Called about ten times a second, whether or not samples flow."""

    def close(self) -> None: ...
