"""The file of an EyeLink or of Tobii Pro Lab as a source. Its gaze is taken as it is."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gazed.config import Config
from gazed.errors import GazedError
from gazed.formats.eyelink.reader import read_asc
from gazed.formats.schema import PAUSE_TOPIC, RATE_TOPIC
from gazed.formats.tobii import read_export
from gazed.formats.tracker_file import FileMarker, TrackerFile
from gazed.geometry.screen import Screen
from gazed.profiles import GazeUnits
from gazed.recording.importing.known_fixations import KnownFixations
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import (
    Logged,
    Samples,
    Source,
    settings_for,
    smoothing_samples,
    without_driver,
)
from gazed.recording.importing.trials import trial_facts
from gazed.sources.replay.cues import Cue

_LEAD_S = 2.0
"""The person is seated this long before the first thing in the file."""


def open_eyelink(request: ImportRequest) -> Iterator[Source]:
    """The session of an ASC file."""
    yield _source(read_asc(request.path), "eyelink", request)


def open_tobii(request: ImportRequest) -> Iterator[Source]:
    """Each recording of a data export. Several are told apart by their names."""
    files = read_export(request.path)
    for file in files:
        source = _source(file, "tobii", request)
        source.name = file.name if len(files) > 1 else None
        yield source


def _source(file: TrackerFile, profile: str, request: ImportRequest) -> Source:
    screen = _screen(file, request)
    settings = without_driver(
        settings_for(profile, None),
        eyes=file.eyes,
        rate_hz=file.rate_hz,
        finds_rate=False,
        median_samples=smoothing_samples(file.rate_hz),
        gaze=GazeUnits("px"),
        unit="pixels",
        pupil_unit=file.pupil_unit,
    )
    config = Config(settings, screen)
    if request.lab:
        config = replace(config, calibration=request.lab.calibration)

    log = file.log
    happenings = list(KnownFixations(config, file.eyes).of_log(log))
    for trial in log.trials:
        happenings += trial_facts(trial, request.text, file.notes)
    happenings += map(_marker, log.markers)
    happenings += [Logged(t, RATE_TOPIC, {"rate_hz": hz}) for t, hz in file.rate_changes]
    times = [each.t for each in happenings] + [t for span in file.recorded for t in span]
    start_t = min(times) - _LEAD_S
    seated = Cue(start_t, {"cmd": "participant", "label": file.participant})
    happenings = [seated, *_pauses(start_t, file.recorded, max(times)), *happenings]

    def samples() -> Samples:
        yield from file.blocks()

    return Source(
        config,
        samples(),
        file.sample_count,
        happenings=happenings,
        notes=file.notes,
        started=file.started,
        start_t=start_t,
        screen_from_data=request.lab is None,
    )


def _screen(file: TrackerFile, request: ImportRequest) -> Screen:
    """The user's measures if there are any, but always with the pixels that the gaze is in."""
    if request.lab:
        if request.lab.screen.size_px != file.size_px:
            file.notes.append("The file's screen of {} x {} pixels counts.".format(*file.size_px))
        return replace(request.lab.screen, size_px=file.size_px)
    if file.screen is None:
        raise GazedError(
            f"{request.path} does not say how large the screen was, or how far away. Give that as "
            "--screen or --config."
        )
    return file.screen


def _marker(marker: FileMarker) -> Logged:
    body = {"text": marker.text}
    if marker.value is None:
        return Logged(marker.t, "marker", body)
    return Logged(marker.t, "marker", {**body, "keys": {"value": marker.value}})


def _pauses(start_t: float, recorded: list[tuple[float, float]], end_t: float) -> Iterator[Logged]:
    """The times between these two in which the tracker was not recording."""
    spans = [(-math.inf, start_t), *recorded, (end_t, math.inf)]
    for (_, ended), (began, _) in pairwise(spans):
        if ended < began:
            yield Logged(ended, PAUSE_TOPIC, {"end": began})
