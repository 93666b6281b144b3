"""Pupil Core, through the network interface of Pupil Capture or Pupil Service."""

import zmq

from gazed.formats.pupil.datum import Datum, Eyes, decode_datum, topics
from gazed.profiles import SourceSettings
from gazed.sources.driver import BaseDriver, Feed
from gazed.sources.pupil.link import Address, follow


class PupilCoreSettings(SourceSettings, kw_only=True, frozen=True):
    address: Address

    def __post_init__(self) -> None:
        topics(self.eyes)


def _receive(socket: zmq.Socket[bytes]) -> tuple[Datum, int, float]:
    # No msgpack map starts like a topic, and recv_multipart would slow every sample.
    while (frame := socket.recv()).startswith(b"pupil."):
        pass
    datum = decode_datum(frame)
    return datum, datum.id, datum.timestamp


class PupilCoreDriver(BaseDriver[PupilCoreSettings]):
    Settings = PupilCoreSettings

    async def run(self, feed: Feed) -> None:
        settings = self.settings
        sample, publish = Eyes(settings.eyes, settings.min_confidence).sample, feed.samples

        def deliver(datum: Datum, t: float) -> None:
            publish([sample(datum, t)])

        await follow(settings.address, topics(settings.eyes), _receive, deliver, self.losses)
