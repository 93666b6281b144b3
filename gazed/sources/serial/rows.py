"""What serial trackers share whose lines or frames are rows of numbers."""

from gazed.sources.channels import Channel, check_channels
from gazed.sources.serial.port import SerialSettings


class RowSettings(SerialSettings, kw_only=True, frozen=True):
    channels: tuple[Channel, ...]
    """x and y of each eye."""
    pupil_channels: tuple[Channel, ...] = ()
    confidence_channels: tuple[Channel, ...] = ()
    glints: bool = True
    glint_channels: tuple[Channel, ...] = ()
    lost_values: tuple[float, ...] = ()
    """What the tracker sends as x or y when it has no eye, or when its amplifier saturates."""

    def __post_init__(self) -> None:
        check_channels(
            self, self.channels, self.pupil_channels, self.confidence_channels, self.glint_channels
        )

    @property
    def all_channels(self) -> tuple[int, ...]:
        """In the order that `to_sample` takes them."""
        return self.channels + self.pupil_channels + self.confidence_channels + self.glint_channels
