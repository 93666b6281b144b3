"""Another tracker's stream in an XDF file as a source."""

from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from operator import attrgetter

import msgspec

from gazed.config import Config
from gazed.daemon.marker_streams import marker_bytes
from gazed.errors import GazedError
from gazed.formats.rate import usual_rate_hz
from gazed.formats.xdf_reader import XdfFile, XdfStream
from gazed.formats.xdf_senders import SentStream, listed, read_streams, streams_named
from gazed.protocol.decoding import decode
from gazed.protocol.results import Body
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Happening, Logged, LslMarker, Source, without_driver
from gazed.samples import Sample
from gazed.sources.lsl_stream import Described, StreamReader, StreamSettings

RATE_SAMPLES = 2000


def open_xdf(request: ImportRequest) -> Iterator[Source]:
    """The stream that the configuration names, with its markers."""
    path, lab = request.path, request.lab
    file = XdfFile(path)
    if not (lab and isinstance(settings := lab.source, StreamSettings)):
        if any(stream.text("desc/gazed/role") for stream in file.streams.values()):
            raise GazedError(
                f"{path} is a recording of gazed already. Give it to `gazed export` or `gazed fit`."
            )
        raise GazedError(
            f"{path} has {listed(file)}. Give a --config that names the eye's stream and its "
            "channels. `gazed init lsl` writes one to fill in."
        )
    eyes = streams_named(file, settings.stream, "[source] stream")
    if any(file.streams[number].text("channel_format") == "string" for number in eyes):
        raise GazedError(f"The stream {settings.stream!r} has text. Name the tracker's numbers.")
    senders = streams_named(file, lab.lsl.markers, "[lsl] markers") if lab.lsl.markers else []
    if set(eyes) & set(senders):
        raise GazedError(f"The stream {settings.stream!r} is the eye's. Correct [lsl] markers.")
    streams = read_streams(file, eyes, senders)
    parts = _in_turn([streams[number] for number in eyes], f"{settings.stream!r} of {path}")

    def samples() -> Generator[Sample, None, None]:
        for restarts, part in enumerate(parts):
            reader = StreamReader(settings, _described(part.header), Counter())
            for t, row in part.samples():
                for sample in reader.samples(t, row):
                    sample.epoch = 0 if settings.keeps_offset else restarts
                    yield sample

    markers = [marker for number in senders for marker in _markers(streams[number])]
    notes = []
    if any("\ufffd".encode() in text for marker in markers for text in marker.channels):
        notes.append("Some markers are not UTF-8 text, and have lost letters.")
    if file.damage:
        notes.append(f"{path} is damaged or cut short, from byte {min(file.damage)}.")
    if undated := sum(len(part.undated) for part in parts):
        notes.append(f"Samples whose timestamp is far out of order are left out: {undated}.")
    # By the samples and not the rows, since a sender that polls may repeat them.
    times = [sample.t for sample in islice(samples(), RATE_SAMPLES)]
    source = without_driver(settings, rate_hz=usual_rate_hz(times, path))
    count = sum(len(part.t) for part in parts)
    happenings = _anchors_as_checks(markers, lab) if settings.gaze else markers
    yield Source(replace(lab, source=source), samples(), count, happenings=happenings, notes=notes)


def _anchors_as_checks(markers: list[LslMarker], lab: Config) -> list[Happening]:
    """The markers, with each `anchor` as a `check`, which moves no gaze. A refit learns from it.

    An anchor that was undone, and its `undo`, are only recorded.
    """
    markers = sorted(markers, key=attrgetter("t"))
    happenings: list[Happening] = list(markers)
    anchors: list[int] = []
    for number, (t, (first, *more)) in enumerate(markers):
        keys = _keys_in(first, lab)
        if keys.get("cmd") == "anchor":
            anchors.append(number)
            happenings[number] = LslMarker(t, [msgspec.json.encode(keys | {"cmd": "check"}), *more])
        elif keys.get("cmd") == "undo" and anchors:
            for each in anchors.pop(), number:
                text = markers[each].channels[0].decode()
                happenings[each] = Logged(markers[each].t, "marker", {"text": text})
    return happenings


def _keys_in(marker: bytes, lab: Config) -> Body:
    """The keys of the command that a marker is or stands for, if there is one."""
    try:
        return lab.lsl.commands.get(marker.decode().strip()) or decode(marker)
    except (GazedError, UnicodeDecodeError):
        return {}


def _in_turn(streams: list[SentStream], name: str) -> list[SentStream]:
    """Those that have samples, in order. A sender that was started again may be a new stream."""
    parts = sorted((stream for stream in streams if len(stream.t)), key=lambda part: part.t[0])
    if not parts:
        raise GazedError(f"The stream {name} has no samples.")
    if any(later.t[0] < earlier.t[-1] for earlier, later in pairwise(parts)):
        raise GazedError(f"Several streams are named {name} at once.")
    return parts


def _markers(stream: SentStream) -> Iterator[LslMarker]:
    for t, row in stream.samples():
        values = (value.encode() if isinstance(value, str) else value for value in row)
        yield LslMarker(t, list(map(marker_bytes, values)))


def _described(stream: XdfStream) -> list[Described]:
    entries = stream.info.findall("desc/channels/channel")[: stream.channels]
    described = [Described(*(e.findtext(key) or "" for key in Described._fields)) for e in entries]
    return described + [Described("")] * (stream.channels - len(described))
