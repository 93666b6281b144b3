"""A calibration file as a source."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from gazed.calibration.cutting import cut_windows
from gazed.calibration.showings import checked
from gazed.config import Config
from gazed.formats.table import Table, read_table
from gazed.recording.importing.source import Samples, Source, general
from gazed.sources.replay.cues import table_cues
from gazed.sources.replay.table import suited_to, table_samples

BLOCK_ROWS = 4096


def open_table(path: Path, lab: Config, window_ms: tuple[float, float] | None) -> Source:
    """Without `window_ms`, the file may turn out to be cut to its windows already."""
    table = read_table(path, lab.source.min_confidence)
    checked(table.rows)
    order = np.argsort(table.t, kind="stable")
    columns = {field.name: getattr(table, field.name) for field in fields(table)}
    table = replace(
        table, **{k: column[order] for k, column in columns.items() if column is not None}
    )
    is_cut = table.in_window is not None or not cut_windows(table.t, table.target, window_ms)[1]
    settings = suited_to(table, general(lab.source, delay_ms=0.0, pupil_unit=""), path)
    config = replace(lab, source=settings, screen_delay_ms=0.0)
    return Source(config, _samples(table), len(order), table_cues(table, is_cut))


def _samples(table: Table) -> Samples:
    for first in range(0, len(table.t), BLOCK_ROWS):
        yield from table_samples(table, np.arange(first, min(first + BLOCK_ROWS, len(table.t))))
