"""One recording of a study, as a job that can be sent to another core."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from typing import Generic, NamedTuple, TypeVar

import polars as pl
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from gazed.analysis.design import Choices, Design
from gazed.analysis.measures import Measures
from gazed.analysis.quality import PartQuality, part_qualities, quality_table
from gazed.analysis.schedule import Schedule
from gazed.analysis.tables import Tables
from gazed.errors import GazedError
from gazed.formats.recording import Progress, Recording, silently
from gazed.mapping.kinds import find_kind
from gazed.recording.repeats import Contents, contents_of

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


class Share(NamedTuple):
    """One recording's rows of a table, packed so that a whole study's take little memory."""

    empty: pl.DataFrame
    """The table's columns, without its rows."""
    packed: bytes

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Share":
        return cls(frame.clear(), frame.write_ipc(None, compression="zstd").getvalue())

    def frame(self) -> pl.DataFrame:
        return pl.read_ipc(self.packed)


class MemberTables(NamedTuple):
    """One recording's part in a study's tables."""

    shares: dict[str, Share]
    quality: list[PartQuality]


class Done(NamedTuple, Generic[T]):
    """What a job gave for one recording, and what the study must know of that."""

    result: T
    contents: Contents
    is_refitted: bool
    warnings: list[str]

    @classmethod
    def of(cls, job: Callable[[Measures], T], measures: Measures) -> "Done[T]":
        result = job(measures)
        return cls(result, contents_of(measures), measures.recording.is_refitted, measures.warnings)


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

        # Its matrices are many and small, so BLAS's threads would mostly wait for each other.
        with threadpool_limits(1):
            return Refitted(copy(self.file), progress=progress, **asdict(self.refit))

    def measures(self, progress: Progress = silently) -> Measures:
        """The recording with its choices, ready to be measured.

        One that cannot be refitted stays as it was, so that it does not hold up a whole study.
        """
        try:
            recording = self.open(progress)
        except GazedError as error:
            measures = Measures(copy(self.file), self.choices, progress)
            measures.warn(f"It was not refitted, and keeps the gaze that it had. {error}")
            return measures
        return Measures(recording, self.choices, progress)

    def choosers(self) -> list[dict[str, object]]:
        """What a table of areas may choose each of its trials by."""
        return Design(copy(self.file), Choices(unannounced=self.choices.unannounced)).choosers()

    def do(self, job: Callable[[Measures], T]) -> Done[T]:
        """Do a job with its measures. An error says which recording it is about."""
        try:
            return Done.of(job, self.measures())
        except GazedError as error:
            if str(self.file.path) in str(error):
                raise
            raise GazedError(f"{self.file.path}: {error}") from error


def tables_of(measures: Measures, names: Sequence[str]) -> MemberTables:
    """Make these of one recording's `TABLES`."""
    tables = Tables(measures)
    shares = {name: Share.of(_FRAMES[name](tables)) for name in names if name != "quality"}
    quality = part_qualities(measures) if "quality" in names else []
    return MemberTables(shares, quality)


def shares_of(made: Sequence[MemberTables], name: str) -> list[Share]:
    """The parts of one of `TABLES`. That of quality has one, since a row may span recordings."""
    if name == "quality":
        return [Share.of(quality_table(part for each in made for part in each.quality))]
    return [each.shares[name] for each in made]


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

    pool = Parallel(
        min(cpu_count(), len(members)), return_as="generator", batch_size=1, max_nbytes=None
    )
    results = pool(map(delayed(job), members))
    return list(tqdm(results, total=len(members), unit=" recordings", leave=False, disable=None))
