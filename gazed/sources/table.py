"""The settings of `device = "table"`, with which `gazed import` reads a table by its columns."""

from typing import Literal

from gazed.errors import GazedError
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.lsl_stream import StreamSettings

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class TableSettings(StreamSettings, kw_only=True, frozen=True):
    stream: str = "table"
    time_channel: str
    time_unit: Literal["s", "ms", "us", "ns"]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(channel, str) for channel in self.named_channels()):
            raise GazedError("the channels of a table are the names of its columns, not numbers.")

    def named_channels(self) -> list[int | str]:
        """Every channel that the settings name, but for the time."""
        confidence = self.confidence_channels or ()
        return [*self.channels, *self.pupil_channels, *confidence, *self.glint_channels]


class TableDriver(BaseDriver[TableSettings]):
    Settings = TableSettings

    async def run(self, feed: Feed) -> None:
        raise GazedError(
            'device = "table" is for `gazed import`. Its recording can then be replayed.'
        )
