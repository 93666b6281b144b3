"""A Pupil recording's pupils, to replay or import: Capture's, or those that Player made."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.formats.pupil.datum import EYE_IDS, Datum, decode_datum, topics
from gazed.formats.pupil.folder import POSITIONS
from gazed.formats.pupil.pldata import PlData
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, read_sheet
from gazed.geometry.angles import Floats

RATE_DATA = 400
STEPS_S = (-1.0, 30.0)
"""A step between timestamps that is outside these is a reset of Pupil's clock."""
_IMPORTED_STEPS_S = (STEPS_S[0], math.inf)
"""A step forward keeps its length, since the times are to be Pupil's own."""
CLOCK_SET_BACK = (
    "Pupil's clock was set back during the recording. The samples from before were moved to lead "
    "up to that moment, but any annotations from before were not."
)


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


class EyeReading(NamedTuple):
    t: float
    datum: Datum
    frame: float = math.nan
    glints: tuple[float, ...] = ()
    damaged: bool = False


class Pupils(NamedTuple):
    readings: Iterator[EyeReading]
    """In order of time."""
    rate_hz: float
    expected: int | None


def stamps_since_reset(path: Path) -> tuple[Floats | None, bool]:
    """The times that Capture listed beside a `.pldata`, on its last clock; and if it had others."""
    try:
        stamps = np.load(path.with_name(f"{path.stem}_timestamps.npy"))
    except (OSError, ValueError, EOFError):  # It is written only when a recording ends well.
        return None, False
    resets = np.flatnonzero(np.diff(stamps) < STEPS_S[0])
    return stamps[resets[-1] + 1 if len(resets) else 0 :], bool(len(resets))


def stored_pupils(path: Path, eyes: Sequence[str], notes: list[str]) -> Pupils:
    """The pupils of a `.pldata` file, on Pupil's own clock."""
    data = PupilData(path, eyes)
    rate_hz, (stamps, went_back) = data.rate_hz(), stamps_since_reset(path)

    def read() -> Iterator[EyeReading]:
        # Scripts often set Pupil's clock just after they start a recording. The last clock counts.
        origins = (origin for _, origin in data.timeline(rate_hz, _IMPORTED_STEPS_S))
        may_be_reset = went_back or stamps is None
        last_origin = deque(origins, maxlen=1).pop() if may_be_reset else next(origins)
        for datum, origin in data.timeline(rate_hz, _IMPORTED_STEPS_S):
            yield EyeReading(datum.timestamp + (last_origin - origin), datum)
        if data.resets:
            notes.append(CLOCK_SET_BACK)
        note_damage(data.file, notes)

    return Pupils(_in_order(read()), rate_hz, None)


def note_damage(file: PlData, notes: list[str]) -> None:
    """Tell `notes` of what was left out of a file that has been read."""
    if file.damage:
        notes.append(f"{len(file.damage)} damaged records of {file.path} were left out.")


def _in_order(data: Iterable[EyeReading]) -> Iterator[EyeReading]:
    """The readings in order of time. Capture writes the two eyes' as they arrive."""
    held: list[tuple[float, int, EyeReading]] = []
    for number, reading in enumerate(data):
        heapq.heappush(held, (reading.t, number, reading))
        while held[0][0] < reading.t - LATE_S:
            yield heapq.heappop(held)[2]
    yield from (reading for _, _, reading in sorted(held))


def exported_pupils(path: Path, eyes: Sequence[str]) -> Pupils:
    """The pupils of Player's `pupil_positions.csv`."""
    columns = read_sheet(path, POSITIONS, _positions)
    columns = columns.rows(np.flatnonzero(np.isin(columns["eye_id"], [EYE_IDS[e] for e in eyes])))
    t, eye_id = columns["pupil_timestamp"], columns["eye_id"]
    rate_hz = usual_rate_hz(max(t[eye_id == 0], t[eye_id == 1], key=len), path)

    def read() -> Iterator[EyeReading]:
        for row in range(len(t)):
            side: Literal[0, 1] = 1 if eye_id[row] else 0
            place = float(columns["norm_pos_x"][row]), float(columns["norm_pos_y"][row])
            confidence, size = float(columns["confidence"][row]), float(columns["diameter"][row])
            yield EyeReading(float(t[row]), Datum(side, float(t[row]), confidence, place, size))

    return Pupils(read(), rate_hz, len(t))


def _positions(columns: Columns) -> Columns:
    """The 2d rows in order of time, each once."""
    t, eye_id = columns["pupil_timestamp"], columns["eye_id"]
    columns.refuse(~np.isfinite(t), "pupil_timestamp is missing. Remove the row.")
    columns.refuse(~np.isin(eye_id, (0, 1)), "eye_id must be 0 or 1.")
    sure = columns["confidence"]
    columns.refuse((sure < 0) | (sure > 1.001), "confidence must be from 0 to 1.")
    # Since Capture 2.0, each 2d row has a 3d twin.
    is_2d = columns.get("method", np.ones(len(t))) == 1
    rows = np.flatnonzero(is_2d | ~is_2d.any())
    rows = rows[np.lexsort((eye_id[rows], t[rows]))]
    rows = rows[np.r_[True, (np.diff(t[rows]) != 0) | (np.diff(eye_id[rows]) != 0)]]
    return columns.rows(rows)
