"""A Pupil Capture recording as a source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from gazed.calibration.targets import ListedTarget, Phases
from gazed.config import Config
from gazed.errors import GazedError
from gazed.formats.pupil.datum import EYE_IDS
from gazed.formats.pupil.folder import INFO_FILES, PUPIL_FILES, eye_videos, folder_of, started
from gazed.formats.pupil.pldata import PlData
from gazed.formats.pupil.procedures import PupilProcedure, path_of, procedures, world_lens
from gazed.formats.pupil.pupils import (
    EyeReading,
    exported_pupils,
    note_damage,
    stamps_since_reset,
    stored_pupils,
)
from gazed.formats.schema import PAUSE_TOPIC
from gazed.geometry.lens import Lens
from gazed.profiles import SourceSettings
from gazed.recording.importing.eyes import paired
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Logged, Source, settings_for, without_driver

_APART_S = 1.0


def open_pupil(request: ImportRequest) -> Iterator[Source]:
    """The folder, or a file in it. If the request has targets, the recording's own are not used."""
    path, pupils, lab = request.path, request.pupils, request.lab
    folder = folder_of(path)
    settings, notes = settings_for("pupil-core", lab), list[str]()
    if path == folder or path.name in INFO_FILES:
        pupils = pupils or _best(folder)
        path = folder / PUPIL_FILES.get(pupils, "")
    elif pupils:
        raise GazedError(f"--pupils chooses within a folder. Leave it out, or give {folder}.")
    if pupils == "detect":
        from gazed.recording.importing.films import pupils_found_again  # It brings OpenCV.

        data = pupils_found_again(folder, settings, notes)
    elif path.suffix.lower() == ".pldata":
        data = stored_pupils(path, settings.eyes, notes)
    else:
        data = exported_pupils(path, settings.eyes)
    settings = without_driver(settings, rate_hz=data.rate_hz)
    first = next(data.readings)
    earlier, targets = list[EyeReading](), Phases()
    if request.targets:
        config = request.require_lab("pupil-core")
    else:
        notifications = PlData(folder / "notify.pldata")
        done = list(procedures(notifications, notes)) if notifications.path.is_file() else []
        note_damage(notifications, notes)
        markers = [marker for each in done for marker in each.markers]
        lens = lab.scene.lens() if lab and lab.scene else world_lens(folder, markers, notes)
        # The markers are dated by the world camera's frames, which a screen's delay is not in.
        config = lab or Config(settings, lens.screen())
        config = replace(config, screen=lens.screen(), screen_delay_ms=0.0)
        earlier, targets = _as_targets(done, lens, folder, first.t, settings)
        if lab and not lab.scene:
            notes.append("Gaze is in the world camera's image. [screen] is only for --targets.")
    yield Source(
        replace(config, source=settings),
        paired(chain(earlier, [first], data.readings), settings),
        data.expected and data.expected + len(earlier),
        happenings=_pause_before(first.t, earlier) + _annotations(folder, notes),
        targets=targets,
        notes=notes,
        started=started(folder),
        in_scene=not request.targets,
        has_frames=pupils == "detect",
    )


def _best(folder: Path) -> str:
    for pupils, name in PUPIL_FILES.items():
        if (folder / name).is_file() and (folder / name).stat().st_size:
            return pupils
    if any(eye_videos(folder, eye) for eye in EYE_IDS):
        return "detect"
    raise GazedError(f"{folder} has neither pupil data nor eye videos. Copy the whole recording.")


def _as_targets(
    done: Sequence[PupilProcedure],
    lens: Lens,
    folder: Path,
    first_t: float,
    settings: SourceSettings,
) -> tuple[list[EyeReading], Phases]:
    """The pupil data that the targets need from before `first_t`, and the targets.

    Capture adds the calibration in force to each recording. Its clock may have been set since.
    """
    stamps, _ = stamps_since_reset(folder / PUPIL_FILES["recorded"])
    ids, earlier = [EYE_IDS[eye] for eye in settings.eyes], list[EyeReading]()
    paths: dict[str, list[list[ListedTarget]]] = {"calibration": [], "validation": []}
    for procedure in reversed(done):
        pupils = procedure.pupils
        times = [datum.timestamp for datum in pupils]
        recorded = stamps is None or not len(stamps) or np.isin(times, stamps).any()
        shift_s = 0.0
        if times and not recorded and max(times) >= first_t:
            shift_s = first_t - _APART_S - max(times)
        own = (EyeReading(datum.timestamp + shift_s, datum) for datum in pupils if datum.id in ids)
        earlier[:0] = sorted((each for each in own if each.t < first_t), key=attrgetter("t"))
        first_t = earlier[0].t if earlier else first_t
        if path := path_of(procedure, lens, shift_s):
            paths[procedure.purpose].insert(0, path)
    return earlier, Phases(paths["calibration"], paths["validation"])


def _pause_before(first_t: float, earlier: list[EyeReading]) -> list[Logged]:
    """The time before the recording began, from which only a calibration's data is known."""
    return [Logged(earlier[0].t - _APART_S, PAUSE_TOPIC, {"end": first_t})] if earlier else []


def _annotations(folder: Path, notes: list[str]) -> list[Logged]:
    """The annotations as markers. Player's file begins as a copy of Capture's."""
    paths = (folder / name for name in ("annotation_player.pldata", "annotation.pldata"))
    if (path := next((p for p in paths if p.is_file() and p.stat().st_size), None)) is None:
        return []
    file, found = PlData(path), list[Logged]()
    for keys in file.messages(dict[str, Any]):
        t, text = keys.pop("timestamp", None), str(keys.pop("label", ""))
        keys.pop("topic", None)
        if isinstance(t, int | float) and np.isfinite(t):
            found.append(Logged(float(t), "marker", {"text": text, "keys": keys}))
        else:
            notes.append(f"The annotation {text[:60]!r} has no time, and was left out.")
    note_damage(file, notes)
    return found
