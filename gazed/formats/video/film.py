"""One eye's frames, each with its time."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import LATE_S
from gazed.formats.rate import usual_rate_hz
from gazed.formats.sheet import Columns, SheetLayout, read_sheet
from gazed.formats.video.footage import open_footage
from gazed.geometry.angles import Floats
from gazed.vision.pupil_image import Array

TimedFrame: TypeAlias = tuple[float, Array | None]
"""A time, and an image, or None for one that is damaged or missing."""

_NAMES = ("time", "times", "time_s", "time_(s)", "t_s", "timestamp", "timestamps", "timestamp_s")
_TIMESTAMPS = SheetLayout(("t",), aliases=dict.fromkeys(_NAMES, "t"), may_be_unnamed=True)


class Film:
    def __init__(
        self,
        path: Path,
        times: Floats | None = None,
        rate_hz: float | None = None,
        exact: bool = True,
    ) -> None:
        """`times` go before the file's own, and `rate_hz` is for footage that has none.

        Unless `exact`, frames and `times` need not be as many. They are paired from the start.
        """
        self._path, self._times, self._exact = path, times, exact
        self._footage = footage = open_footage(path)
        self.size_px = footage.size_px
        self.length = footage.length
        self._numbers = footage.numbers
        """Those of a folder's images, from 0, if some are missing between them."""
        if times is not None:
            self.rate_hz = usual_rate_hz(times, path)
            if len(times) == footage.length:
                self._numbers = None
            elif not footage.is_video and len(times) != self._with_missing():
                raise self._mismatch(footage.length)
            self.length = len(times)
        elif footage.is_timed:
            self.rate_hz = usual_rate_hz([0, 1 / footage.rate_hz], path)
        elif rate_hz:
            self.rate_hz, self.length = rate_hz, self._with_missing()
        else:
            raise GazedError(
                f"The frames of {path} have no times. Give --timestamps, or their rate_hz under "
                "[source] in the configuration."
            )

    def frames(self, notes: list[str]) -> Iterator[TimedFrame]:
        """Every frame, once. `notes` is then told what was wrong."""
        count, damaged = 0, list[int]()
        for own_t, gray in self._in_turn():
            if self._times is None or count < len(self._times):
                if gray is None:
                    damaged.append(count)
                yield self._time_of(count, own_t), gray
            count += 1
        if damaged:
            cause = "Damage has" if self._numbers is None else "Missing or damaged files have"
            notes.append(
                f"{cause} cost {len(damaged)} of the frames of {self._path}, starting with "
                f"frame {damaged[0]}. The eye counts as lost in them."
            )
        # Which frame has which time is known only if they are as many, or the video lost its end.
        if self._times is not None and not count <= self.length <= max(count, self._footage.length):
            if self._exact:
                raise self._mismatch(count)
            notes.append(
                f"{self._path} has {count} frames, but {self.length} times. They were paired from "
                "the start, so later times may be off by the difference."
            )
        elif count < self.length:
            notes.append(
                f"{self._path} claims {self.length} frames, but only {count} could be read. It may "
                "have been cut short, or have lost frames on the way."
            )

    def _in_turn(self) -> Iterator[tuple[float | None, Array | None]]:
        """Each frame's own time and image, with nothing for each that a folder lacks."""
        count = 0
        for index, frame in enumerate(self._footage.frames):
            while self._numbers and count < self._numbers[index]:
                yield None, None
                count += 1
            yield frame.t, frame.gray
            count += 1

    def _time_of(self, number: int, own_t: float | None) -> float:
        if self._times is not None:
            return float(self._times[number])
        if self._footage.is_timed:
            return own_t or 0.0
        return number / self.rate_hz

    def _with_missing(self) -> int:
        return self._numbers[-1] + 1 if self._numbers else self._footage.length

    def _mismatch(self, frames: int) -> GazedError:
        assert self._times is not None
        return GazedError(
            f"{self._path} has {frames} frames, but its timestamps have {len(self._times)} "
            "times. Give one for each frame."
        )


def read_timestamps(path: Path) -> Floats:
    """Seconds, from NumPy's own format or from a table."""
    if path.suffix.lower() != ".npy":
        return read_sheet(path, _TIMESTAMPS, _checked)
    try:
        times = np.load(path, mmap_mode="r")
        if times.ndim != 1 or not np.isfinite(times).all():
            raise ValueError("it is not one list of numbers")
    except (ValueError, TypeError, EOFError, AttributeError) as error:
        raise GazedError(f"Cannot read {path} as timestamps: {error}.") from error
    return np.asarray(times, float)


def _checked(columns: Columns) -> Floats:
    t = columns["t"]
    columns.refuse(~np.isfinite(t), "the time is missing. Every frame needs one, in seconds.")
    columns.refuse(np.maximum.accumulate(t) - t > LATE_S, "the time goes back. Use one clock.")
    return t
