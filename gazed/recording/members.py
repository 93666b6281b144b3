"""One recording of a study, as a job that can be sent to another core."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from typing import NamedTuple, TypeVar

import polars as pl

from gazed.analysis.columns import stacked
from gazed.analysis.design import Choices
from gazed.analysis.measures import Measures
from gazed.analysis.quality import PartQuality, part_qualities, quality_table
from gazed.analysis.schedule import Schedule
from gazed.analysis.tables import Tables
from gazed.errors import GazedError
from gazed.formats.recording import Recording
from gazed.mapping.kinds import find_kind
from gazed.recording.progress import Progress, silently

T = TypeVar("T")

_FRAMES = {
    "trials": Tables.trials,
    "fixations": Tables.fixations,
    "saccades": Tables.saccades,
    "events": Tables.events,
    "areas": Tables.areas,
}
TABLES = (*_FRAMES, "quality")
SAMPLES_WORTH_A_PROCESS = 2_000_000
"""Fewer are measured in less time than other processes take to start."""


@dataclass(frozen=True)
class RefitOptions:
    mapper: str
    window_ms: tuple[float, float] | None
    inferred: bool
    seconds: float
    seed: int

    def __post_init__(self) -> None:
        find_kind(self.mapper)


class MemberTables(NamedTuple):
    """One recording's share of a study's tables."""

    frames: dict[str, pl.DataFrame]
    quality: list[PartQuality]
    warnings: list[str]


@dataclass(frozen=True)
class Member:
    file: Recording
    choices: Choices
    refit: RefitOptions | None = None
    """A refit that is still to be made."""

    def open(self, progress: Progress = silently) -> Recording:
        """The recording, after any refit. What it reads and keeps is freed with it."""
        if not self.refit:
            return copy(self.file)
        from gazed.recording.refit.recording import Refitted  # It brings SciPy.

        return Refitted(self.file, progress=progress, **asdict(self.refit))

    def measures(self, progress: Progress = silently) -> Measures:
        """The recording with its choices, ready to be measured."""
        return Measures(self.open(progress), self.choices, progress)

    def tables(self, names: Sequence[str]) -> MemberTables:
        """Make these tables. An error says which recording it is about."""
        try:
            return tables_of(self.measures(), names)
        except GazedError as error:
            if str(self.file.path) in str(error):
                raise
            raise GazedError(f"{self.file.path}: {error}") from error


def tables_of(measures: Measures, names: Sequence[str]) -> MemberTables:
    """Make these of one recording's `TABLES`."""
    tables = Tables(measures)
    frames = {name: _FRAMES[name](tables) for name in names if name != "quality"}
    quality = part_qualities(measures) if "quality" in names else []
    return MemberTables(frames, quality, measures.warnings)


def joined(shares: Sequence[MemberTables], name: str) -> pl.DataFrame:
    """One of `TABLES` for all the recordings."""
    if name == "quality":
        return quality_table(part for share in shares for part in share.quality)
    return stacked([share.frames[name] for share in shares])


def variables_of(member: Member) -> set[str]:
    """The names of the variables of a recording's trials."""
    return {key for trial in Schedule(copy(member.file)).trials for key in trial.variables}


def on_all_cores(job: Callable[[Member], T], members: Sequence[Member]) -> list[T]:
    """What a job gives for each recording, in their order.

    Unlike those of `multiprocessing`, joblib's processes do not run the caller's script again.
    """
    samples = sum(member.file.sample_count for member in members)
    is_slow = samples > SAMPLES_WORTH_A_PROCESS or any(member.refit for member in members)
    if len(members) == 1 or not is_slow:
        return [job(member) for member in members]
    from joblib import Parallel, cpu_count, delayed

    cores = min(cpu_count(), len(members))
    return list(Parallel(cores, batch_size=1, max_nbytes=None)(map(delayed(job), members)))
