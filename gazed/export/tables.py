"""CSV: one file with a row for each device sample, and one with a row for each event."""

import heapq
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gazed.angles import to_deg
from gazed.export.files import cell, creating, lines, write_table
from gazed.export.schedule import Schedule
from gazed.export.timeline import Happening, experiment_events, eye_events
from gazed.storage.recording import Block, Recording
from gazed.storage.schema import STATES

_STATE_NAMES = np.array([*STATES, "none"], dtype=object)


def write_samples(recording: Recording, blocks: Iterable[Block], path: Path) -> None:
    measured = [*recording.eye_labels, "confidence", *recording.pupil_labels]
    labels = ["t", *measured, "x", "y", *recording.per_eye_labels, "state", "outside", "mapper"]
    labels += recording.frame_labels
    labels += ["x_px", "y_px", "x_deg", "y_deg"]
    screen, displays = recording.screen, Schedule(recording).displays
    starts = np.array([display.start for display in displays])
    ids = {code: re.sub(r"[^\w.:-]|^-", "_", id_) for code, id_ in recording.mapper_ids.items()}
    names: dict[int, Any] = {0: None, **ids}
    with creating(path) as file:
        file.write(",".join(labels).encode() + b",trial\n")
        for block in blocks:
            codes, which = np.unique(block["mapper"].astype(int), return_inverse=True)
            mappers = np.array([names.get(code, code) for code in codes.tolist()], dtype=object)
            position = np.column_stack([block["x"], block["y"]])
            px, deg = (position * screen.size_px).round(3), to_deg(screen, position).round(5)
            columns = block | {
                "x_px": px[:, 0],
                "y_px": px[:, 1],
                "x_deg": deg[:, 0],
                "y_deg": deg[:, 1],
                "t": recording.file_time(block["t"]),
                "state": _STATE_NAMES[block["state"].astype(int)],
                "outside": block["outside"].astype(int),
                "mapper": mappers[which],
            }
            for label in recording.frame_labels:
                whole = np.nan_to_num(block[label]).astype(int).astype(object)
                columns[label] = np.where(np.isnan(block[label]), block[label], whole)
            shown = np.searchsorted(starts, block["t"], "right") - 1
            for first, last in pairwise([0, *np.flatnonzero(np.diff(shown)) + 1, len(shown)]):
                text = lines([columns[label][first:last].tolist() for label in labels], b",", b"")
                trial = displays[shown[first]].trial
                file.write(text.replace(b"\n", b",%b\n" % (cell(trial.id) if trial else b"")))


def write_events(recording: Recording, path: Path) -> None:
    rows = heapq.merge(experiment_events(recording), eye_events(recording), key=lambda row: row.t)
    write_table(path, Happening._fields, rows)
