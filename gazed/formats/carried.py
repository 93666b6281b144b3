"""What a recording needs for a refit, but does not have in its raw stream."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct

from gazed.mapping.rows import Rows
from gazed.profiles import FitSettings


class StoredRows(Struct, frozen=True):
    """`Rows` as JSON can hold them exactly: each channel's little-endian doubles, row by row."""

    count: int
    channels: dict[str, bytes]

    @staticmethod
    def of(rows: Rows) -> "StoredRows":
        named = {each.name: getattr(rows, each.name) for each in fields(rows)}
        channels = {
            name: np.ascontiguousarray(channel, "<f8").tobytes()
            for name, channel in named.items()
            if channel is not None
        }
        return StoredRows(len(rows), channels)

    def rows(self) -> Rows:
        channels = {}
        for name, content in self.channels.items():
            values = np.frombuffer(content, "<f8").astype(float)
            channels[name] = values if name in ("t", "epoch") else values.reshape(self.count, -1)
        return Rows(**channels)


class CarriedSamples(Struct, frozen=True):
    """The samples of a calibration that was collected before the file began."""

    topic: ClassVar[str] = "carried.samples"
    t: float
    collection: str
    rows: StoredRows
    device: FitSettings = FitSettings()


class CarriedAnchors(Struct, frozen=True):
    """The anchors that a mapper had learnt from before the file began."""

    topic: ClassVar[str] = "carried.anchors"
    t: float
    latest: str
    """The id of the mapper that the latest of them made."""
    calibration: dict[str, Any]
    """As it is stored. Only its anchors are of use."""


class CarriedValidation(Struct, frozen=True):
    """The samples of a validation from before the file began."""

    topic: ClassVar[str] = "carried.validation"
    t: float
    samples: str
    rows: StoredRows
    calibration: dict[str, Any]
    """That which it measured. Only its anchors are of use."""


class CarriedFixation(Struct, frozen=True):
    """Samples for a known fixation, of which an imported tracker told only where gaze was."""

    topic: ClassVar[str] = "carried.fixation"
    t: float
    """The start of its look."""
    rows: StoredRows
