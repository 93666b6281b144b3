"""The streams that gazed puts on LSL and into its recordings, described once for both."""

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Any, Protocol, TypeAlias

import msgspec
import numpy as np

from gazed import __version__
from gazed.formats.schema import FORMAT_VERSION, STATES, Setup, mapper_code
from gazed.geometry.angles import Floats
from gazed.geometry.pose import POSE_CHANNELS, Pose
from gazed.profiles import SourceSettings, is_area
from gazed.samples import (
    EYE_CHANNELS,
    GLINT_CHANNELS,
    PUPIL_CHANNELS,
    Gaze,
    GazeBlock,
    Sample,
    SampleBlock,
    or_missing,
)

StreamRow: TypeAlias = tuple[float, ...]
"""The time, then a value for each channel."""
ChannelInfo: TypeAlias = dict[str, str]

_STATE_CODES = {state: code for code, state in enumerate(STATES)}
_NOWHERE = (nan, nan)


class Sink(Protocol):
    """Takes everything that the daemon publishes, after ZeroMQ has had it. Must never block."""

    def data(self, raw: list[Sample], fast: list[Gaze], smooth: list[Gaze]) -> None:
        """What one read of the device gave. Any of the lists may be empty."""

    def pose(self, pose: Pose) -> None:
        """What one frame of the scene camera showed, where there are tags."""

    def message(self, topic: str, body: dict[str, Any]) -> None:
        """An event, calibration message, fact, command or marker. `body` is JSON and has a `t`."""

    def tick(self, now: float) -> None:
        """Called about ten times a second, whether or not samples flow."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Stream:
    name: str
    type: str
    channel_count: int
    nominal_srate: float
    """Always 0, for irregular. Given a rate, MATLAB's `load_xdf` spreads samples evenly over gaps,
    or with `can_drop_samples` takes quadratic time. The tracker's rate is in `desc`."""
    channel_format: str
    source_id: str
    """The same after a restart, so that LabRecorder carries on in the same stream."""
    desc: dict[str, Any]


def describe(setup: Setup, prefix: str) -> dict[str, Stream]:
    """Every stream, by its role. Names and types follow XDF's gaze metadata."""
    source, screen = setup.settings(), setup.screen
    width_mm, height_mm = screen.size_mm
    width_px, height_px = screen.size_px
    shared = {
        "acquisition": {"manufacturer": source.manufacturer, "model": source.model},
        "screen": {
            "width_mm": width_mm,
            "height_mm": height_mm,
            "width_px": width_px,
            "height_px": height_px,
            "distance_mm": screen.distance_mm,
            "origin": "top left",
        },
    }
    about = {
        "version": __version__,
        "format": FORMAT_VERSION,
        "setup": json.dumps(msgspec.to_builtins(setup)),
    }

    def stream(
        role: str, kind: str, channels: list[ChannelInfo], rate_hz: float, **own: Any
    ) -> Stream:
        name = f"{prefix}.{role}"
        own["gazed"] = {"role": role, "rate_hz": rate_hz} | about
        desc = {"channels": {"channel": channels}, **shared, **own}
        encoding = "double64" if rate_hz else "string"
        source_id = f"{name}@{platform.node()}"
        return Stream(name, kind, len(channels), 0, encoding, source_id, desc)

    gaze, text = gaze_channels(source), [{"label": "message", "type": "JSON"}]
    smoothing = ("median_samples", "min_cutoff_hz", "beta_per_deg", "derivative_cutoff_hz")
    one_euro = {"kind": "median, then 1 euro"} | {key: setup.source[key] for key in smoothing}
    smooth_hz = source.rate_hz / source.median_samples
    poses = {"pose": stream("pose", "MoCap", _POSE, SCENE_HZ)} if source.follows_head else {}
    return poses | {
        "fast": stream("fast", "Gaze", gaze, source.rate_hz, filter={"kind": "none"}),
        "smooth": stream("smooth", "Gaze", gaze, smooth_hz, filter=one_euro),
        "raw": stream("raw", "EyeRaw", _raw_channels(source, setup.frames), source.rate_hz),
        "events": stream("events", "Markers", text, 0),
        "results": stream("results", "Markers", text, 0),
        "state": stream("state", "State", text, 0),
    }


def _channel(label: str, kind: str, unit: str = "none", eye: str = "both") -> ChannelInfo:
    return {"label": label, "eye": eye, "type": kind, "unit": unit}


SCENE_HZ = 30
"""What scene cameras usually give."""
_POSE = [
    *(
        _channel(n, f"Position{a}", "millimeters")
        for n, a in zip(POSE_CHANNELS, "XYZ", strict=False)
    ),
    *(_channel(label, "Homography") for label in POSE_CHANNELS[3:]),
    _channel("tags", "Count"),
    _channel("seq", "FrameNumber"),
]


def pose_row(pose: Pose) -> StreamRow:
    return pose.t, *pose.values, pose.tags, pose.seq


def _pair(prefix: str, kind: str, unit: str, eye: str) -> list[ChannelInfo]:
    return [_channel(prefix + axis, kind + axis.upper(), unit, eye) for axis in "xy"]


def _pupil_channels(source: SourceSettings) -> list[ChannelInfo]:
    if not source.pupil_unit:
        return []
    eyes = zip(PUPIL_CHANNELS, source.eyes, strict=False)
    kind = "Area" if is_area(source.pupil_unit) else "Diameter"
    return [_channel(label, kind, source.pupil_unit, eye) for label, eye in eyes]


def _points(source: SourceSettings, names: Sequence[Sequence[str]], kind: str) -> list[ChannelInfo]:
    return [
        _channel(label, kind + label[-1].upper(), source.unit, eye)
        for labels, eye in zip(names, source.eyes, strict=False)
        for label in labels
    ]


def _glint_channels(source: SourceSettings) -> list[ChannelInfo]:
    return _points(source, GLINT_CHANNELS, "Reflex") if source.glints else []


def gaze_channels(source: SourceSettings) -> list[ChannelInfo]:
    binocular = len(source.eyes) == 2
    channels = [
        *_pair("", "Screen", "normalized", "both" if binocular else source.eyes[0]),
        _channel("confidence", "Confidence", "normalized"),
        _channel("state", "State") | {"values": " ".join(STATES)},
        _channel("outside", "Outside"),
        _channel("mapper", "Mapper"),
        _channel("seq", "FrameNumber"),
    ]
    if binocular:
        for prefix, eye in zip(("gaze1_", "gaze2_"), source.eyes, strict=True):
            channels += _pair(prefix, "Screen", "normalized", eye)
    return channels + _pupil_channels(source)


def _raw_channels(source: SourceSettings, frames: bool) -> list[ChannelInfo]:
    videos = zip(("frame", "frame2"), source.eyes if frames else (), strict=False)
    return [
        *_points(source, EYE_CHANNELS, "Pupil"),
        _channel("confidence", "Confidence", "normalized"),
        _channel("seq", "FrameNumber"),
        _channel("epoch", "Epoch"),
        _channel("only", "EyeIndex"),
        _channel("first", "FirstOfRead"),
        *_pupil_channels(source),
        *_glint_channels(source),
        *(_channel(label, "VideoFrame", eye=eye) for label, eye in videos),
    ]


class RowMaker:
    """Turns records into rows, in the order of their stream's channels."""

    def __init__(self, source: SourceSettings, frames: bool = False) -> None:
        # What stands in for the optional channels of a record that lacks them.
        self._no_frames = (nan,) * len(source.eyes) if frames else ()
        self._no_eyes = _NOWHERE * 2 if len(source.eyes) == 2 else ()
        self._no_pupil = (nan,) * len(_pupil_channels(source))
        self._no_glints = (nan,) * len(_glint_channels(source))

    def raw(self, reads: list[list[Sample]]) -> list[StreamRow]:
        """The rows of `raw`. They mark where each read began, so that a replay can do the same."""
        rows = []
        for read in reads:
            for s in read:
                row = (s.t, *s.eye, s.confidence, s.seq, s.epoch, s.eye_index, s is read[0])
                if self._no_pupil:
                    row += s.pupil or self._no_pupil
                if self._no_glints:
                    row += s.glints or self._no_glints
                if self._no_frames:
                    row += s.frames or self._no_frames
                rows.append(row)
        return rows

    def raw_block(self, block: SampleBlock) -> Floats:
        """The rows of `raw`, with each sample as a read of its own."""
        count = len(block)
        seq = block.seq + np.arange(count)
        epoch_eye_first = np.broadcast_to((block.epoch, -1, True), (count, 3))
        pupil = or_missing(block.pupil, count, len(self._no_pupil))
        others = or_missing(None, count, len(self._no_glints + self._no_frames))
        columns = block.t, block.eye, block.confidence, seq, epoch_eye_first, pupil, others
        return np.column_stack(columns)

    def gaze(self, gazes: list[Gaze]) -> list[StreamRow]:
        """The rows of `fast` or `smooth`."""
        rows: list[StreamRow] = [
            (
                g.t,
                nan if g.x is None else g.x,
                nan if g.y is None else g.y,
                g.confidence,
                _STATE_CODES[g.state],
                g.outside,
                mapper_code(g.mapper),
                g.seq,
            )
            for g in gazes
        ]
        if self._no_eyes or self._no_pupil:
            return [row + self._per_eye(g) for row, g in zip(rows, gazes, strict=True)]
        return rows

    def _per_eye(self, gaze: Gaze) -> StreamRow:
        eyes: StreamRow = self._no_eyes
        if gaze.eyes:
            first, second = gaze.eyes
            eyes = (first or _NOWHERE) + (second or _NOWHERE)
        if not (gaze.pupil and self._no_pupil):
            return eyes + self._no_pupil
        return eyes + tuple([nan if size is None else size for size in gaze.pupil])

    def gaze_block(self, gaze: GazeBlock) -> Floats:
        """The rows of `fast` or `smooth`."""
        count = len(gaze.t)
        return np.column_stack(
            [
                gaze.t,
                gaze.xy,
                gaze.confidence,
                np.select([*gaze.states.values()], [_STATE_CODES[name] for name in gaze.states]),
                gaze.outside,
                np.full(count, mapper_code(gaze.mapper)),
                gaze.seq + np.arange(count),
                or_missing(gaze.eyes, count, len(self._no_eyes)),
                or_missing(gaze.pupil, count, len(self._no_pupil)),
            ]
        )


def message_role(topic: str) -> str:
    return "events" if topic.startswith("event.") else "results"


def message_json(topic: str, body: dict[str, Any]) -> bytes:
    """A message as one string sample: its keys and its `topic`."""
    extra = {"code": mapper_code(body["mapper"])} if topic == "calibration.mapper" else {}
    return msgspec.json.encode(body | extra | {"topic": topic})
