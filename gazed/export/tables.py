"""CSV: one file with a row for each device sample, and one with a row for each event."""

import heapq
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gazed.analysis.schedule import Schedule
from gazed.analysis.timeline import Happening, experiment_events, eye_events
from gazed.export.files import creating, inert, write_table
from gazed.export.text import Columns, named, whole, write_csv
from gazed.formats.recording import Block, Recording
from gazed.formats.schema import STATES
from gazed.geometry.angles import to_deg


def write_samples(recording: Recording, blocks: Iterable[Block], path: Path) -> None:
    measured = [*recording.eye_labels, "confidence", *recording.pupil_labels]
    labels = ["t", *measured, "x", "y", *recording.per_eye_labels, "state", "outside", "mapper"]
    labels += [*recording.frame_labels, "x_px", "y_px", "x_deg", "y_deg", "trial"]
    screen, displays, ids = recording.screen, Schedule(recording).displays, recording.mapper_ids
    starts = np.array([display.start for display in displays])

    def columns(block: Block) -> Columns:
        codes, mapper = np.unique(block["mapper"], return_inverse=True)
        mappers = [inert(ids.get(code, str(code))) if code else None for code in map(int, codes)]
        shown = np.searchsorted(starts, block["t"], "right") - 1
        trials = (display.trial for display in displays[shown.min() : shown.max() + 1])
        position = np.array([block["x"], block["y"]]).T
        px, deg = (position * screen.size_px).round(3), to_deg(screen, position).round(5)
        by_label: dict[str, Any] = {
            **block,
            **dict(zip(("x_px", "y_px", "x_deg", "y_deg"), (*px.T, *deg.T), strict=True)),
            **{label: whole(block[label]) for label in ("outside", *recording.frame_labels)},
            "t": recording.file_time(block["t"]),
            "state": named([*STATES, "none"], block["state"].astype(int)),
            "mapper": named(mappers, mapper),
            "trial": named([inert(str(t.id)) if t else None for t in trials], shown - shown.min()),
        }
        return [by_label[label] for label in labels]

    with creating(path) as file:
        write_csv(file, labels, map(columns, blocks))


def write_events(recording: Recording, path: Path) -> None:
    rows = heapq.merge(experiment_events(recording), eye_events(recording), key=lambda row: row.t)
    write_table(path, Happening._fields, rows)
