"""What the daemon asks of its worker, as records. `work.py` carries each out, in that process.

A `calibration` here is JSON that only the worker opens, since that needs SciPy.
"""

from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from gazed.drift.anchoring import Effect, Footing
from gazed.drift.evidence import KnownFixation
from gazed.drift.looks import InferredAnchor, Look
from gazed.geometry.screen import Screen
from gazed.mapping.rows import Rows
from gazed.profiles import DeviceFacts
from gazed.protocol.results import AnchorOutcome, Measurement, Purpose, Validation
from gazed.session.records import MapperRecord

Answer = TypeVar("Answer")


class WorkerSetup(Struct, frozen=True):
    """What every job is told of the set-up."""

    screen: Screen
    storage: Path
    device: DeviceFacts


class Job(Struct, Generic[Answer], frozen=True):
    """A piece of work. Its type parameter is what the worker answers with."""


class NewMapper(Struct, frozen=True):
    """A mapper as it comes back from the worker."""

    record: MapperRecord
    calibration: bytes
    not_stored: str | None = None
    """Why it could not be stored."""


class WarmUp(Job[None], frozen=True):
    """Fit once, so that the first real fit pays for no import."""

    kind: str


class FitMapper(Job[NewMapper], frozen=True):
    """Fit, take over the anchors of the calibration `anchors_of`, and store the mapper."""

    record: MapperRecord
    rows: Rows
    kind: str
    anchors_of: bytes | None = None


class FindStrayTargets(Job[tuple[tuple[float, float], ...]], frozen=True):
    """Name the targets that the others say were not looked at."""

    rows: Rows


class StoreMapper(Job[NewMapper], frozen=True):
    """Store a calibration as this mapper, with the anchors of `anchors_of` in place of its own."""

    record: MapperRecord
    calibration: bytes
    anchors_of: bytes | None = None


class AnchoredMapper(Struct, frozen=True):
    mapper: NewMapper
    effect: Effect
    outcome: AnchorOutcome


class ApplyAnchor(Job[AnchoredMapper], frozen=True):
    """Make the mapper that follows `base` at time `t`."""

    base: MapperRecord
    mapper_id: str
    t: float
    calibration: bytes
    look: Look
    rows: Rows
    footing: Footing


class AreaFixation(Struct, frozen=True):
    """A fixation, where gaze had it, and the areas that were on display, as MessagePack."""

    look: Look
    rows: Rows
    areas: bytes


class InferredCalibration(Struct, frozen=True):
    calibration: bytes
    changes: dict[float, InferredAnchor | None]
    moved: float
    """How far its gaze is from that of the mapper in use, as a share of its bound."""
    suspects_more: bool
    """The areas suggest a larger miss than the mapper in use allows for."""


class InferAnchors(Job[InferredCalibration], frozen=True):
    """Learn from fixations that may have been on anchor areas. Nothing is stored."""

    in_use: MapperRecord
    calibration: bytes
    fixations: list[AreaFixation]
    is_first: bool
    """The calibration is that of the mapper in use, which may have gained evidence since."""


class Measured(Struct, frozen=True):
    figures: Measurement
    known: tuple[KnownFixation, ...]


class MeasureMapper(Job[Measured], frozen=True):
    mapper: MapperRecord
    rows: Rows


class MeasureAgain(Job[list[KnownFixation]], frozen=True):
    """Find this mapper's misses at fixations that another has met."""

    mapper: MapperRecord
    known: list[KnownFixation]


class LoadedMapper(Struct, frozen=True):
    mapper: NewMapper
    device: DeviceFacts


class LoadMapper(Job[LoadedMapper], frozen=True):
    mapper_id: str


class DeleteMapper(Job[None], frozen=True):
    mapper_id: str


class LoadSamples(Job[Rows], frozen=True):
    name: str


class StoreSamples(Job[None], frozen=True):
    name: str
    rows: Rows
    phase: Purpose


class StoreValidation(Job[None], frozen=True):
    validation: Validation
