"""Another tracker's stream in an XDF file as a source, with times as pyxdf gives them."""

import logging
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from gazed.config import Config
from gazed.daemon.marker_streams import marker_bytes
from gazed.errors import GazedError
from gazed.importing.source import Samples, Source, general
from gazed.sources.lsl_stream import Described, Settings, sampler
from gazed.sources.replay.pacing import usual_rate_hz
from gazed.storage.xdf_reader import XdfFile, XdfStream


def open_xdf(path: Path, lab: Config | None) -> Source:
    file, notes = XdfFile(path), list[str]()
    if not (lab and isinstance(settings := lab.source, Settings)):
        if any(stream.text("desc/gazed/role") for stream in file.streams.values()):
            raise GazedError(
                f"{path} is a recording of gazed already. Give it to `gazed export` or `gazed fit`."
            )
        raise GazedError(
            f"{path} has {_listed(file)}. Give a --config that names the eye's stream and its "
            "channels. `gazed init lsl` writes one to fill in."
        )
    eyes = _named(file, settings.stream, "[source] stream")
    if any(stream.text("channel_format") == "string" for stream in eyes.values()):
        raise GazedError(f"The stream {settings.stream!r} has text. Name the tracker's numbers.")
    senders = _named(file, lab.lsl.markers, "[lsl] markers") if lab.lsl.markers else {}
    loaded = _load(path, [*eyes, *senders])
    # A sender that was started again may be a new stream of the same name.
    parts = sorted(
        ((*loaded[number], stream) for number, stream in eyes.items() if len(loaded[number][0])),
        key=lambda part: part[0][0],
    )
    if not parts:
        raise GazedError(f"The stream {settings.stream!r} of {path} has no samples.")
    if any(later[0][0] < earlier[0][-1] for earlier, later in pairwise(parts)):
        raise GazedError(f"Several streams of {path} are named {settings.stream!r} at once.")
    samplers = [sampler(settings, _described(stream)) for _, _, stream in parts]

    def samples() -> Samples:
        for restarts, ((times, rows, _), to_sample) in enumerate(zip(parts, samplers, strict=True)):
            for t, row in zip(times, rows, strict=True):
                sample = to_sample(float(t), row.tolist())
                sample.epoch = 0 if settings.keeps_offset else restarts
                yield sample

    markers = [
        (float(t), [marker_bytes(v.encode() if isinstance(v, str) else v) for v in row])
        for number in senders
        for t, row in zip(*loaded[number], strict=True)
    ]
    if any("\ufffd".encode() in text for _, channels in markers for text in channels):
        notes.append("Some markers are not UTF-8 text, and have lost letters.")
    if file.damage:
        notes.append(f"{path} is damaged or cut short, from byte {min(file.damage)}.")
    config = replace(lab, source=general(settings, rate_hz=usual_rate_hz(parts[0][0], path)))
    count = sum(len(times) for times, _, _ in parts)
    return Source(config, samples(), count, sorted(markers, key=itemgetter(0)), notes)


def _load(path: Path, numbers: list[int]) -> dict[int, tuple[Any, Any]]:
    """Each stream's times and rows. As live, the sender's stamps are not smoothed."""
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    try:
        streams, _ = pyxdf.load_xdf(path, select_streams=numbers, dejitter_timestamps=False)
    except Exception as error:  # It raises whatever damage happens to lead to.
        raise GazedError(f"Cannot read {path}: {error!r}. It seems to be damaged.") from error
    if not all(np.isfinite(stream["time_stamps"]).all() for stream in streams):
        raise GazedError(f"Some timestamps of {path} are not numbers. It seems to be damaged.")
    return {s["info"]["stream_id"]: (s["time_stamps"], s["time_series"]) for s in streams}


def _named(file: XdfFile, name: str, key: str) -> dict[int, XdfStream]:
    if found := {n: stream for n, stream in file.streams.items() if stream.text("name") == name}:
        return found
    raise GazedError(f"{file.path} has no stream {name!r}, but {_listed(file)}. Correct {key}.")


def _listed(file: XdfFile) -> str:
    about = (
        f"{stream.text('name')!r} ({stream.channels} × {stream.text('channel_format')})"
        for stream in file.streams.values()
    )
    return ", ".join(about) or "no streams"


def _described(stream: XdfStream) -> list[Described]:
    entries = stream.info.findall("desc/channels/channel")[: stream.channels]
    described = [Described(*(e.findtext(key) or "" for key in Described._fields)) for e in entries]
    return described + [Described("")] * (stream.channels - len(described))
