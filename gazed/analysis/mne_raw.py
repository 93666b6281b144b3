"""A recording as MNE-Python's `Raw`: evenly spaced channels, and annotations."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gazed.analysis.intervals import with_ends
from gazed.analysis.measures import Measures
from gazed.errors import GazedError
from gazed.formats.blocks import Block
from gazed.formats.other_streams import OtherStream, read_stream
from gazed.geometry.angles import Floats
from gazed.signal.spacing import gaps, spacing_of

if TYPE_CHECKING:
    import mne

MAX_SAMPLES = 200_000_000
_VOLTS = {"v": 1.0, "volts": 1.0, "mv": 1e-3, "millivolts": 1e-3}
_VOLTS |= dict.fromkeys(("uv", "µv", "μv", "microvolts", ""), 1e-6)
"""By a channel's unit. LSL's convention for EEG is microvolts."""
_ELECTRIC = ("eeg", "eog", "ecg", "emg")
_LABELS = {"eog": "eog", "ecg": "e[ck]g", "emg": "emg", "misc": "trig|status|marker|photo|aux"}


class _Channel(NamedTuple):
    name: str
    label: str
    """Its column among the samples."""
    scale: float
    described: tuple[str, ...]
    """As `set_channel_types_eyetrack` takes it."""


class _Note(NamedTuple):
    """An annotation, with times on the daemon's clock."""

    start: float
    end: float
    text: str
    trial: int | str | None = None


def mne_raw(measures: Measures, with_stream: str | None) -> "mne.io.RawArray":
    """Gaze in pixels and pupil sizes. With another stream, they are given at its times."""
    try:
        import mne
    except ModuleNotFoundError as error:
        raise GazedError("`to_mne` needs MNE-Python. Run `pip install mne`.") from error

    other = read_stream(measures.recording.path, with_stream) if with_stream else None
    channels = _eye_channels(measures)
    gaze, period_s = _gaze(measures, [channel.label for channel in channels])
    times, rate_hz = _times(gaze["t"], period_s, other)
    nearest = np.searchsorted((gaze["t"][:-1] + gaze["t"][1:]) / 2, times)
    before = np.searchsorted(gaze["t"], times + period_s / 2) - 1
    missing = (before < 0) | (times + period_s / 2 > gaze["end"][before])
    rows = [np.where(missing, np.nan, gaze[c.label][nearest] * c.scale) for c in channels]

    names, kinds = [channel.name for channel in channels], ["misc"] * len(channels)
    if other:
        for label, kind, values in _other_channels(other):
            names.append(f"{other.name}:{label}" if label in names else label)
            kinds.append(kind)
            rows.append(values)
    raw = mne.io.RawArray(np.array(rows), mne.create_info(names, rate_hz, kinds), verbose=False)
    described = {channel.name: channel.described for channel in channels}
    mne.preprocessing.eyetracking.set_channel_types_eyetrack(raw, described)
    eye_names = [channel.name for channel in channels]
    raw.set_annotations(_annotations(measures, times, rate_hz, eye_names), emit_warning=False)
    return raw


def _eye_channels(measures: Measures) -> list[_Channel]:
    """MNE knows only a left and a right eye, so one signal for both goes in as the left."""
    recording = measures.recording
    sides = ["right" if side == "right" else "left" for side in recording.source.eyes]
    positions = iter(recording.per_eye_labels or ("x", "y"))
    channels = []
    for side in sides:
        for axis, size_px in zip("xy", recording.screen.size_px, strict=True):
            described = ("eyegaze", "px", side, axis)
            channels.append(_Channel(f"{axis}pos_{side}", next(positions), size_px, described))
    unit = "mm" if recording.source.pupil_unit == "mm" else "au"
    for side, label in zip(sides, recording.pupil_labels, strict=False):
        channels.append(_Channel(f"pupil_{side}", label, 1.0, ("pupil", unit, side)))
    return channels


def _gaze(measures: Measures, labels: list[str]) -> tuple[Block, float]:
    """These columns with `t` and `end`, on the file's clock, and their usual period."""
    recording = measures.recording
    blocks = measures.gaze_blocks(["t", *labels])
    parts = [
        block | {"t": recording.file_time(block["t"]), "end": recording.file_time(ends)}
        for block, ends, _ in with_ends(blocks, recording.source.rate_hz)
    ]
    if sum(len(part["t"]) for part in parts) < 2:
        raise GazedError(f"{recording.path} has no gaze. Record every stream of gazed.")
    gaze = {label: np.concatenate([part[label] for part in parts]) for label in parts[0]}
    return gaze, spacing_of(gaze["t"]).period_s


def _times(t: Floats, period_s: float, other: OtherStream | None) -> tuple[Floats, float]:
    """The time of each of MNE's samples, and their rate."""
    if other:
        if not other.rate_hz:
            raise GazedError(f"The stream {other.name!r} is irregular. Name one that has a rate.")
        return other.t, other.rate_hz
    count = round((t[-1] - t[0]) / period_s) + 1
    if count > MAX_SAMPLES:
        raise GazedError(
            f"With its gaps, the recording spans {(t[-1] - t[0]) / 3600:.0f} hours, which is too "
            "long for MNE. Use `samples`."
        )
    return t[0] + period_s * np.arange(count), round(1 / period_s, 6)


def _other_channels(other: OtherStream) -> Iterator[tuple[str, str, Floats]]:
    """Each channel's name, its type in MNE, and its values in MNE's unit."""
    described = zip(other.labels, other.kinds, other.units, other.values.T, strict=True)
    for label, declared, unit, values in described:
        kind = _kind_of(label, declared.lower())
        if kind in _ELECTRIC and unit.lower() in _VOLTS:
            yield label, kind, values.astype(float) * _VOLTS[unit.lower()]
        else:
            yield label, "misc", values.astype(float)


def _kind_of(label: str, declared: str) -> str:
    """A channel's type. Most amplifiers call every channel EEG, so then its label may say more."""
    if declared == "eeg":
        for kind, pattern in _LABELS.items():
            if re.search(pattern, label, re.IGNORECASE):
                return kind
    return declared


def _annotations(
    measures: Measures, times: Floats, rate_hz: float, eye_names: list[str]
) -> "mne.Annotations":
    """Each is placed by the samples around it, since clocks drift and a stream may have gaps."""
    import mne

    notes = list(_notes(measures))
    starts = measures.recording.file_time(np.array([note.start for note in notes]))
    ends = measures.recording.file_time(np.array([note.end for note in notes]))
    inside = (ends >= times[0]) & (starts <= times[-1])
    notes = [note for note, is_inside in zip(notes, inside, strict=True) if is_inside]
    seconds = np.arange(len(times)) / rate_hz
    onsets_s = np.interp(starts[inside], times, seconds)
    annotations = mne.Annotations(
        onsets_s,
        np.interp(ends[inside], times, seconds) - onsets_s,
        [note.text for note in notes],
        ch_names=[eye_names if note.text == "BAD_blink" else [] for note in notes],
        extras=[{"trial": note.trial} for note in notes],
    )
    for step in np.flatnonzero(gaps(times, spacing_of(times))).tolist():
        annotations.append(seconds[step], 1 / rate_hz, "BAD_ACQ_SKIP")
    return annotations


def _notes(measures: Measures) -> Iterator[_Note]:
    def note(start: float, end: float, text: str) -> _Note:
        trial = measures.design.trial_at(start)
        return _Note(start, end, text, trial.id if trial else None)

    for event in measures.eye_events:
        yield note(event.start, event.end, "BAD_blink" if event.kind == "blink" else event.kind)
    for marker in measures.recording.about("marker"):
        yield note(marker["t"], marker["t"], str(marker["text"]))
    for start, end in measures.pauses:
        yield note(start, end, "BAD_ACQ_SKIP")
    for trial in measures.design.timed_trials:
        yield _Note(trial.start, trial.end, "trial", trial.id)
