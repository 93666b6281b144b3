"""CSV: one file with a row for each device sample, and one with a row for each event."""

import csv
import heapq
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gazed.export.files import creating, inert, lines
from gazed.export.timeline import Happening, experiment_events, eye_events
from gazed.storage.recording import Block, Recording
from gazed.storage.schema import STATES

_STATE_NAMES = np.array([*STATES, "none"], dtype=object)


def write_samples(recording: Recording, blocks: Iterable[Block], path: Path) -> None:
    measured = [*recording.eye_labels, "confidence", *recording.pupil_labels]
    labels = ["t", *measured, "x", "y", *recording.per_eye_labels, "state", "outside", "mapper"]
    labels += recording.frame_labels
    ids = {code: re.sub(r"[^\w.:-]|^-", "_", id_) for code, id_ in recording.mapper_ids.items()}
    names: dict[int, Any] = {0: None, **ids}
    with creating(path) as file:
        file.write(",".join(labels).encode() + b"\n")
        for block in blocks:
            codes, which = np.unique(block["mapper"].astype(int), return_inverse=True)
            mappers = np.array([names.get(code, code) for code in codes.tolist()], dtype=object)
            columns = block | {
                "t": recording.file_time(block["t"]),
                "state": _STATE_NAMES[block["state"].astype(int)],
                "outside": block["outside"].astype(int),
                "mapper": mappers[which],
            }
            for label in recording.frame_labels:
                whole = np.nan_to_num(block[label]).astype(int).astype(object)
                columns[label] = np.where(np.isnan(block[label]), block[label], whole)
            file.write(lines([columns[label].tolist() for label in labels], b",", b""))


def write_events(recording: Recording, path: Path) -> None:
    rows = heapq.merge(experiment_events(recording), eye_events(recording), key=lambda row: row.t)
    # With a byte order mark, spreadsheets read the markers as UTF-8.
    with creating(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(Happening._fields)
        writer.writerows(row._replace(text=inert(row.text)) for row in rows)
