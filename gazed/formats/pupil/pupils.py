"""A Pupil recording's `pupil.pldata`, or Player's `offline_pupil.pldata`, to replay or import."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from gazed.errors import GazedError
from gazed.formats.pupil.datum import Datum, decode_datum, topics
from gazed.formats.pupil.pldata import PlData
from gazed.formats.rate import usual_rate_hz

RATE_DATA = 400
STEPS_S = (-1.0, 30.0)
"""A step between timestamps that is outside these is a reset of Pupil's clock."""


class PupilData:
    def __init__(self, path: Path, eyes: Sequence[str]) -> None:
        self.file, self.resets = PlData(path), 0
        # Before Capture 2.0 a frame had one datum, whose topic did not name its detector.
        self._topics = [name for new in topics(eyes) for name in (new, new.removesuffix(".2d"))]

    def rate_hz(self) -> float:
        first = list(islice(self.file.pupils(self._topics, decode_datum), RATE_DATA))
        stamps = max(([d.timestamp for d in first if d.id == id_] for id_ in (0, 1)), key=len)
        if len(stamps) < 2:
            raise GazedError(
                f"{self.file.path} has no 2d pupil data. Give the pupil.pldata of a recording, or "
                "Player's offline_pupil.pldata."
            )
        return usual_rate_hz(stamps, self.file.path)

    def timeline(
        self, rate_hz: float, steps_s: tuple[float, float] = STEPS_S
    ) -> Iterator[tuple[Datum, float]]:
        """Each datum with its clock's origin, on a time that starts at 0 and is never reset."""
        origins: list[float] = []
        t, self.resets = -1 / rate_hz, 0
        for datum in self.file.pupils(self._topics, decode_datum):
            # Around a reset, one eye's data may still bear the clock that the other has left.
            for origin in origins:
                if steps_s[0] < datum.timestamp - origin - t < steps_s[1]:
                    break
            else:
                self.resets += bool(origins)
                origin = datum.timestamp - t - 1 / rate_hz
                origins = [origin, *origins[:1]]
            t = datum.timestamp - origin
            yield datum, origin
