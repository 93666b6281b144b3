"""A Pupil Capture recording as a source."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from gazed.config import Config
from gazed.errors import GazedError
from gazed.formats.kinds import PUPIL_INFO, kind_of
from gazed.formats.pupil.datum import EYE_IDS
from gazed.formats.pupil.pldata import PlData
from gazed.geometry.lens import Lens
from gazed.profiles import SourceSettings
from gazed.recording.importing import pupil_data
from gazed.recording.importing.eyes import Reading, paired
from gazed.recording.importing.pupil_targets import Procedure, path_of, procedures, world_lens
from gazed.recording.importing.source import Source, general, required, settings_for
from gazed.sources.replay.cues import Cue, scheduled

_FILES = {"recorded": "pupil.pldata", "offline": "offline_data/offline_pupil.pldata"}
_APART_S = 1.0


def open_pupil(path: Path, pupils: str | None, lab: Config | None, has_targets: bool) -> Source:
    """`path` is the folder, or a file in it. With `has_targets` its own are not used."""
    # Player keeps what it makes one or two folders down.
    places = (path,) if path.is_dir() else path.absolute().parents[:3]
    folder = next((place for place in places if kind_of(place) == "pupil"), places[0])
    settings, notes = settings_for("pupil-core", lab), list[str]()
    if path == folder or path.name in PUPIL_INFO:
        pupils = pupils or _best(folder)
        path = folder / _FILES.get(pupils, "")
    elif pupils:
        raise GazedError(f"--pupils chooses within a folder. Leave it out, or give {folder}.")
    if pupils == "detect":
        data = pupil_data.found_again(folder, settings, notes)
    elif path.suffix.lower() == ".pldata":
        data = pupil_data.stored(path, settings, notes)
    else:
        data = pupil_data.exported(path, settings)
    settings = general(settings, rate_hz=data.rate_hz)
    first = next(data.readings)
    if has_targets:
        config, earlier, cues = required(lab, path, "pupil-core"), list[Reading](), list[Cue]()
    else:
        notifications = PlData(folder / "notify.pldata")
        done = list(procedures(notifications)) if notifications.path.is_file() else []
        pupil_data.note_damage(notifications, notes)
        markers = [marker for each in done for marker in each.markers]
        lens = lab.scene.lens() if lab and lab.scene else world_lens(folder, markers, notes)
        # The markers are dated by the world camera's frames, which a screen's delay is not in.
        config = lab or Config(settings, lens.screen())
        config = replace(config, screen=lens.screen(), screen_delay_ms=0.0)
        earlier, cues = _as_targets(done, lens, folder, first.t, settings)
        if lab and not lab.scene:
            notes.append("Gaze is in the world camera's image. [screen] is only for --targets.")
    return Source(
        replace(config, source=settings),
        paired(chain(earlier, [first], data.readings), settings),
        data.expected and data.expected + len(earlier),
        sorted(cues + _annotations(folder, notes), key=itemgetter(0)),
        notes,
        in_scene=not has_targets,
        has_frames=pupils == "detect",
    )


def _best(folder: Path) -> str:
    for pupils, name in _FILES.items():
        if (folder / name).is_file() and (folder / name).stat().st_size:
            return pupils
    if any(pupil_data.eye_videos(folder, eye) for eye in EYE_IDS):
        return "detect"
    raise GazedError(f"{folder} has neither pupil data nor eye videos. Copy the whole recording.")


def _as_targets(
    done: Sequence[Procedure], lens: Lens, folder: Path, first_t: float, settings: SourceSettings
) -> tuple[list[Reading], list[Cue]]:
    """The commands, and the pupil data that they need from before `first_t`.

    Capture adds the calibration in force to each recording. Its clock may have been set since.
    """
    stamps, _ = pupil_data.stamps_since_reset(folder / _FILES["recorded"])
    ids, earlier = [EYE_IDS[eye] for eye in settings.eyes], list[Reading]()
    paths: dict[str, list[list[Cue]]] = {"calibration": [], "validation": []}
    for purpose, markers, pupils in reversed(done):
        times = [datum.timestamp for datum in pupils]
        recorded = stamps is None or not len(stamps) or np.isin(times, stamps).any()
        shift_s = 0.0
        if times and not recorded and max(times) >= first_t:
            shift_s = first_t - _APART_S - max(times)
        own = (Reading(datum.timestamp + shift_s, datum) for datum in pupils if datum.id in ids)
        earlier[:0] = sorted((each for each in own if each.t < first_t), key=attrgetter("t"))
        first_t = earlier[0].t if earlier else first_t
        paths[purpose].insert(0, path_of(markers, lens, shift_s))
    return earlier, scheduled(paths["calibration"], paths["validation"])


def _annotations(folder: Path, notes: list[str]) -> list[Cue]:
    """Player's file begins as a copy of Capture's."""
    paths = (folder / name for name in ("annotation_player.pldata", "annotation.pldata"))
    if (path := next((p for p in paths if p.is_file() and p.stat().st_size), None)) is None:
        return []
    file, found = PlData(path), list[Cue]()
    for keys in file.messages(dict[str, Any]):
        t, text = keys.pop("timestamp", None), str(keys.pop("label", ""))
        keys.pop("topic", None)
        if isinstance(t, int | float) and np.isfinite(t):
            found.append((float(t), {"text": text, "keys": keys}))
        else:
            notes.append(f"The annotation {text[:60]!r} has no time, and was left out.")
    pupil_data.note_damage(file, notes)
    return found
