"""The live event detector, run over arrays of samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.signal.events import EventDetector
from gazed.signal.open_event import EventEnd, EyeEvent

LOWEST_RATE_HZ = 5


class Detected(NamedTuple):
    """What a run of samples revealed."""

    events: list[tuple[int, EyeEvent]]
    """Each after the number of the sample that revealed it."""
    blinking: NDArray[np.bool_]
    """`EventDetector.blinking` after each sample."""


def detect(detector: EventDetector, t: Floats, xy_deg: Floats) -> Detected:
    """Pushes times (n,) and positions (n, 2) into the detector, one by one."""
    events, hidden = [], []
    for index, found in enumerate(map(detector.push, t.tolist(), *xy_deg.T.tolist())):
        if found:
            events += [(index, event) for event in found]
        if detector.blinking:
            hidden.append(index)
    blinking = np.zeros(len(t), bool)
    blinking[hidden] = True
    return Detected(events, blinking)


def label_samples(t: ArrayLike, xy_deg: ArrayLike) -> NDArray[np.str_]:
    """The live classifier, run over times in seconds (n,) and positions in degrees (n, 2).

    Each sample is "fixation", "saccade", "pursuit" or "blink". One that is in no event is "lost"
    if it is NaN, and otherwise "settling": mostly the oscillation that follows a saccade.
    """
    times, positions = as_floats(t, "t"), as_floats(xy_deg, "xy_deg")
    if times.ndim != 1 or positions.shape != (len(times), 2):
        raise GazedError(
            f"t must have shape (n,) and xy_deg (n, 2), not {times.shape} and {positions.shape}."
        )
    periods = np.diff(times)
    if not (np.isfinite(times).all() and (periods >= 0).all()):
        raise GazedError("t must be finite and in order. Label each recording on its own.")
    labels = np.where(np.isfinite(positions).all(axis=1), "settling", "lost")
    if not periods.any():
        return labels
    period_s = float(np.median(periods[periods > 0]))
    if period_s > 1 / LOWEST_RATE_HZ:
        raise GazedError(
            f"Samples are {period_s:g} s apart, and events need {LOWEST_RATE_HZ} a second or more. "
            "Give t in seconds."
        )
    detector = EventDetector(1 / period_s)
    events = [event for _, event in detect(detector, times, positions).events]
    first = 0
    for event in [*events, *detector.reset()]:
        index = int(np.searchsorted(times, event.t))
        if not isinstance(event, EventEnd):
            first = index
        elif not event.aborted:
            labels[first : index + 1] = event.kind
    return labels
