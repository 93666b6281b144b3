"""Pupil Core, through the network interface of Pupil Capture or Pupil Service."""

from gazed.sources.driver import BaseDriver, Feed, SourceSettings
from gazed.sources.pupil_datum import (
    USABLE_CONFIDENCE,
    Confidence,
    Datum,
    Eyes,
    decode_datum,
    topics,
)
from gazed.sources.pupil_link import Address, follow


class Settings(SourceSettings, kw_only=True, frozen=True):
    address: Address
    min_confidence: Confidence = USABLE_CONFIDENCE

    def __post_init__(self) -> None:
        topics(self.eyes)


def _decode(frames: list[bytes]) -> tuple[Datum, int, float]:
    _, payload = frames
    datum = decode_datum(payload)
    return datum, datum.id, datum.timestamp


class Driver(BaseDriver[Settings]):
    Settings = Settings

    async def run(self, feed: Feed) -> None:
        settings = self.settings
        sample, publish = Eyes(settings, settings.min_confidence).sample, feed.samples

        def deliver(datum: Datum, t: float) -> None:
            publish([sample(datum, t)])

        await follow(settings.address, topics(settings.eyes), _decode, deliver, self.losses)
