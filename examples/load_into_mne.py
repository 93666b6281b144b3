"""Load a recording into MNE-Python, with gaze in pixels and events as annotations.

pip install mne pyxdf
python load_into_mne.py RECORDING.xdf
"""

import json
import sys

import mne
import numpy as np
import pyxdf


def load(path):
    streams = {s["info"]["name"][0]: s for s in pyxdf.load_xdf(path)[0]}
    gaze = streams["gazed.fast"]
    screen = gaze["info"]["desc"][0]["screen"][0]
    size_px = [float(screen[key][0]) for key in ("width_px", "height_px")]
    rate_hz = float(gaze["info"]["desc"][0]["gazed"][0]["rate_hz"][0])

    # MNE needs evenly spaced samples. Each takes the nearest recorded one, or NaN in a gap.
    t = gaze["time_stamps"]
    grid = t[0] + np.arange(round((t[-1] - t[0]) * rate_hz) + 1) / rate_hz
    nearest = np.searchsorted((t[:-1] + t[1:]) / 2, grid)
    position = gaze["time_series"][nearest, :2] * size_px
    position[np.abs(t[nearest] - grid) > 0.75 / rate_hz] = np.nan

    raw = mne.io.RawArray(position.T, mne.create_info(["x", "y"], rate_hz, "misc"))
    # MNE knows only a left and a right eye, so the mean of both goes in as the left.
    kinds = {axis: ("eyegaze", "px", "left", axis) for axis in "xy"}
    mne.preprocessing.eyetracking.set_channel_types_eyetrack(raw, kinds)

    for name in ("gazed.events", "gazed.results"):
        stream = streams[name]
        for stamp, (text,) in zip(stream["time_stamps"], stream["time_series"], strict=True):
            message, onset = json.loads(text), stamp - t[0]
            kind = message["topic"].removeprefix("event.").replace("blink", "BAD_blink")
            if kind == "marker":
                raw.annotations.append(onset, 0, message["text"])
            elif message.get("phase") == "end" and not message["aborted"]:
                raw.annotations.append(onset - message["duration_s"], message["duration_s"], kind)
    return raw


if __name__ == "__main__":
    raw = load(sys.argv[1])
    print(raw, raw.annotations, sep="\n")
