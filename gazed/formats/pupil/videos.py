"""The eye videos of a Pupil recording, taken as Player takes them: as far as they can be read."""

from pathlib import Path

import numpy as np

from gazed.errors import GazedError
from gazed.formats.plausible import astray
from gazed.formats.pupil.folder import eye_videos
from gazed.formats.pupil.pupils import CLOCK_SET_BACK, STEPS_S
from gazed.formats.video.film import Film, read_timestamps
from gazed.geometry.angles import Floats


def eye_films(folder: Path, eye: str, notes: list[str]) -> list[Film]:
    """The parts of one eye's video that have frames and times, all on the last clock."""
    times = {}
    for path in eye_videos(folder, eye):
        try:
            found = read_timestamps(path.with_name(f"{path.stem}_timestamps.npy"))
        except (GazedError, OSError):
            found = np.empty(0)
        if len(found) > 1:
            times[path] = found
        else:
            notes.append(f"{path} has no timestamps, and was left out.")
    if not times:
        return []
    mended = _in_order(np.concatenate(list(times.values())), notes)
    ends = np.cumsum([len(each) for each in times.values()])
    films = []
    for path, own in zip(times, np.split(mended, ends[:-1]), strict=True):
        try:
            films.append(Film(path, own, exact=False))
        except GazedError as error:
            notes.append(f"{error} It was left out.")
    return films


def _in_order(times: Floats, notes: list[str]) -> Floats:
    """The times, with each stray one put between its neighbours, and any reset taken out."""
    numbers, is_stray = np.arange(len(times)), astray(times)
    if is_stray.any():
        notes.append(
            f"{is_stray.sum()} frames have a time that is out of order, such as "
            f"{times[is_stray][0]:.3f} s. Each was put halfway between its neighbours."
        )
        times = np.interp(numbers, numbers[~is_stray], times[~is_stray])
    steps_s = np.diff(times)
    is_reset = steps_s < STEPS_S[0]
    if not is_reset.any():
        return times
    if CLOCK_SET_BACK not in notes:
        notes.append(CLOCK_SET_BACK)
    set_back_s = np.where(is_reset, steps_s - np.median(steps_s), 0.0)
    later_s = np.cumsum(set_back_s[::-1])[::-1]
    return np.asarray(times + np.append(later_s, 0.0))
