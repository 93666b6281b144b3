"""A set-up's delays, from a LabRecorder file that also holds an electrode or a photodiode."""

from collections.abc import Callable

import numpy as np

from gazed.analysis import timing
from gazed.analysis.timing import LEAST_SACCADE_DEG, TimedTrace, Timing
from gazed.errors import GazedError
from gazed.formats.other_streams import read_stream
from gazed.formats.recording import Recording
from gazed.geometry.angles import to_deg

_LOOSER_BY = 1.5
_LOOSER_BY_MS = 2.0
"""The light follows the markers, and the eye follows the light after a time that varies. So either
sensor seems to follow both, but the wrong one with more jitter: by this factor and this much."""


def time_tracker(recording: Recording, channel: str) -> Timing:
    """How late gaze is, against the electrode that `channel` names as STREAM:CHANNEL."""
    electrode = _trace(recording, channel)
    found = _against_saccades(recording, electrode)
    if _is_closer(lambda: _against_markers(recording, electrode, None), found):
        raise GazedError(
            f"{channel} follows the markers more closely than the eye, as a photodiode does. "
            "Name the electrode's channel, or give this one as --light."
        )
    return found


def time_display(recording: Recording, channel: str, marker: str | None = None) -> Timing:
    """How late the display is, against the photodiode that `channel` names as STREAM:CHANNEL.

    It goes by the markers that have the text `marker`. Without one, it goes by all markers, and by
    the commands that say that a still target or a trial has appeared.
    """
    light = _trace(recording, channel)
    found = _against_markers(recording, light, marker)
    if _is_closer(lambda: _against_saccades(recording, light), found):
        raise GazedError(
            f"{channel} follows the eye more closely than the markers, as an electrode does. "
            "Name the photodiode's channel, or give this one as --eog."
        )
    return found


def _is_closer(other: Callable[[], Timing], found: Timing) -> bool:
    """Whether a channel follows the other kind of event clearly better than the one it should."""
    try:
        other_ms = other().jitter_ms.value
    except GazedError:
        return False
    return found.jitter_ms.value > _LOOSER_BY * other_ms + _LOOSER_BY_MS


def _against_saccades(recording: Recording, electrode: TimedTrace) -> Timing:
    middles_t = [
        saccade["t"] - saccade["duration_s"] / 2
        for saccade in recording.events("saccade")
        if saccade.get("amplitude_deg", 0) >= LEAST_SACCADE_DEG
    ]
    times, places = [], []
    for block in recording.blocks():
        timely = block["late"] == 0
        times.append(block["t"][timely])
        places.append(np.column_stack([block["x"], block["y"]])[timely])
    t = recording.file_time(np.concatenate(times))
    x_deg, y_deg = to_deg(recording.screen, np.concatenate(places)).T
    gaze = TimedTrace("x", t, x_deg), TimedTrace("y", t, y_deg)
    return timing.tracker_timing(gaze, recording.file_time(np.array(middles_t)), electrode)


def _against_markers(recording: Recording, light: TimedTrace, marker: str | None) -> Timing:
    times = [each["t"] for each in recording.about("marker") if marker in (None, each["text"])]
    if marker is None:
        for command in recording.about("command"):
            if command["cmd"] in ("show", "target", "trial") and not command.get("moving"):
                times.append(command["t"])
    return timing.display_timing(recording.file_time(np.array(times)), light)


def _trace(recording: Recording, channel: str) -> TimedTrace:
    name, _, label = channel.rpartition(":")
    if not (name and label):
        raise GazedError(f"Name a channel as STREAM:CHANNEL, such as amp:HEOG, not {channel!r}.")
    stream = read_stream(recording.path, name)
    values = stream.channel(label).astype(float)
    in_order = stream.t > np.maximum.accumulate(np.append(-np.inf, stream.t[:-1]))
    return TimedTrace(channel, stream.t[in_order], values[in_order])
