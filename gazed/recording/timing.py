"""A set-up's delays, from a LabRecorder file that also holds an electrode or a photodiode."""

import numpy as np

from gazed.analysis import timing
from gazed.analysis.timing import LEAST_SACCADE_DEG, TimedTrace, Timing
from gazed.errors import GazedError
from gazed.formats.other_streams import read_stream
from gazed.formats.recording import Recording
from gazed.geometry.angles import to_deg


def time_tracker(recording: Recording, channel: str) -> Timing:
    """How late gaze is, against the electrode that `channel` names as STREAM:CHANNEL."""
    electrode = _trace(recording, channel)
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


def time_display(recording: Recording, channel: str, marker: str | None = None) -> Timing:
    """How late the display is, against the photodiode that `channel` names as STREAM:CHANNEL.

    It goes by the markers that have the text `marker`. Without one, it goes by all markers, and by
    the commands that say that a still target or a trial has appeared.
    """
    light = _trace(recording, channel)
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
