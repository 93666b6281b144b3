"""`gazed.read`: the one object behind every offline job. Each output is a view of it."""

import math
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

import polars as pl

from gazed.analysis.columns import merged_order, stacked
from gazed.analysis.design import Choices
from gazed.analysis.measures import Measures
from gazed.analysis.period import Edge, Period
from gazed.analysis.samples import sample_columns, sample_frames
from gazed.errors import GazedError
from gazed.formats.area_table import area_table_of, read_area_table
from gazed.formats.kinds import require_kind
from gazed.formats.recorded_streams import EmptyRecordingError
from gazed.formats.recording import Progress, Recording, silently
from gazed.recording.members import (
    TABLES,
    Done,
    Member,
    RefitOptions,
    Share,
    on_all_cores,
    shares_of,
    tables_of,
    variables_of,
)
from gazed.recording.repeats import Repeats, contents_of
from gazed.recording.study import introduce

if TYPE_CHECKING:
    import mne

T = TypeVar("T")
PathName: TypeAlias = str | os.PathLike[str]
MAX_DELAY_MS = 1000


def _python_warning(sentence: str) -> None:
    warnings.warn(sentence, stacklevel=1)


@dataclass(frozen=True, repr=False)
class Recordings:
    """One recording or several. A method that changes anything gives a new object."""

    members: tuple[Member, ...]
    progress: Progress = silently
    warn: Callable[[str], None] = _python_warning
    """Is told each warning once, when it arises."""
    _warned: dict[str, None] = field(default_factory=dict, init=False)
    _shares: dict[str, list[Share]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Recordings of {', '.join(member.file.path.name for member in self.members)}>"

    @cached_property
    def files(self) -> tuple[Recording, ...]:
        """Every recording, open at once. `each` takes less memory."""
        return tuple(member.measures(self.progress).recording for member in self.members)

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the files, as far as they have been read."""
        known = (self._about(m, sentence) for m in self.members for sentence in m.file.warnings)
        return list(dict.fromkeys([*known, *self._warned]))

    # What can be changed afterwards

    def refit(
        self,
        mapper: str = "auto",
        window_ms: tuple[float, float] | None = None,
        *,
        inferred: bool = True,
        seconds: float = 1.0,
        seed: int = 0,
    ) -> Self:
        """The same recordings, calibrated again, with the anchors on both sides of each sample.

        `window_ms` replaces the recorded window. Without `inferred`, only known anchors count.
        `seconds` and `seed` are as for `gazed.calibrate`. Several recordings are refitted only
        once a table is asked for, so that each can be refitted on the core that measures it.
        """
        options = RefitOptions(mapper, window_ms, inferred, seconds, seed)
        members = [replace(member, refit=options) for member in self.members]
        if len(members) == 1:
            members = [Member(members[0].open(self.progress), members[0].choices)]
        return replace(self, members=tuple(members))

    def use_areas(self, areas: PathName | pl.DataFrame) -> Self:
        """The same recordings with other areas: a file or a data frame like that of `areas`."""

        def variables() -> set[str]:
            return set().union(*on_all_cores(variables_of, self.members))

        if isinstance(areas, pl.DataFrame):
            table = area_table_of(areas.columns, areas.iter_rows(), variables)
        else:
            table = read_area_table(Path(areas), variables)
        trials = on_all_cores(Member.choosers, self.members)
        used = set().union(*map(table.lines_for, trials))
        advice = (
            f"Its rows are chosen by {', '.join(table.chosen_by)}: compare those columns with the "
            "table of trials."
        )
        if not used:
            raise GazedError(f"{table.name} has no row for any trial. {advice}")
        people = {str(trial["participant"]) for own in trials for trial in own}
        if unused := table.lines_about(people) - used:
            self.warn(
                f"{table.name}: no trial takes {len(unused)} of its rows, first that on line "
                f"{min(unused)}. {advice}"
            )
        return self._choosing(lambda choices: replace(choices, areas=table))

    def period(self, start: str | float, end: str | float) -> Self:
        """The same recordings, with only this part of each trial. Its times count from `start`.

        Each is `"start"`, `"end"`, a marker's text, or seconds from the trial's start.
        """
        period = Period(Edge.parse(start), Edge.parse(end))
        period.require_markers([member.file for member in self.members])
        return self._choosing(lambda choices: replace(choices, period=period))

    def delay(self, ms: float) -> Self:
        """The same recordings, with a delay taken off the times of gaze and eye events."""
        if not (math.isfinite(ms) and abs(ms) <= MAX_DELAY_MS):
            raise GazedError(f"A delay is in ms, and within {MAX_DELAY_MS} of 0. It is not {ms}.")
        return self._choosing(lambda choices: replace(choices, delay_ms=ms))

    def _choosing(self, change: Callable[[Choices], Choices]) -> Self:
        members = (replace(member, choices=change(member.choices)) for member in self.members)
        return replace(self, members=tuple(members))

    # The tables

    def samples(self) -> pl.DataFrame:
        """A row for each device sample."""
        self._compare_pupil_units()
        with self.explaining_damage():
            return stacked([pl.concat(sample_frames(each), rechunk=False) for each in self.each()])

    def fixations(self) -> pl.DataFrame:
        """A row for each fixation."""
        return self._table("fixations")

    def saccades(self) -> pl.DataFrame:
        """A row for each saccade."""
        return self._table("saccades")

    def trials(self) -> pl.DataFrame:
        """A row for each trial and area."""
        return self._table("trials")

    def events(self) -> pl.DataFrame:
        """A row for each marker, trial, target, change of mapper and eye event."""
        return self._table("events")

    def areas(self) -> pl.DataFrame:
        """A row for each trial and area, with its shape."""
        return self._table("areas")

    def quality(self) -> pl.DataFrame:
        """A row for each person and task."""
        return self._table("quality")

    def prepare(self, names: Sequence[str]) -> None:
        """Make several tables but `samples` at once, so that each recording is read only once."""
        missing = [name for name in names if name not in self._shares]
        if not missing:
            return
        if any(member.refit for member in self.members):
            # The other tables cost little beside a refit, and may save another.
            missing = [name for name in TABLES if name not in self._shares]
        made = self.for_each(partial(tables_of, names=missing))
        self._shares.update({name: shares_of(made, name) for name in missing})

    def in_parts(self, name: str) -> tuple[list[str], Iterator[pl.DataFrame]]:
        """The names of one of `TABLES`' columns, and its rows in parts that take little memory."""
        self.prepare([name])
        shares = self._shares[name]
        empty = stacked([share.empty for share in shares])
        return empty.columns, (stacked([empty, share.frame()]) for share in shares)

    def sample_columns(self) -> list[str]:
        """The names of the columns of `samples`."""
        self._compare_pupil_units()
        return merged_order(sample_columns(member.file) for member in self.members)

    def to_mne(self, with_stream: str | None = None) -> "mne.io.RawArray":
        """One recording for MNE-Python. `with_stream` adds another stream, such as the EEG."""
        from gazed.analysis.mne_raw import mne_raw

        if len(self.members) > 1:
            raise GazedError("MNE takes one recording at a time. Read each file by itself.")
        with self.explaining_damage():
            (raw,) = [mne_raw(each, with_stream) for each in self.each()]
        return raw

    def each(self) -> Iterator[Measures]:
        """Yield each recording's measures in turn, and then pass on its warnings."""
        repeats, refitted = Repeats(), []
        for member in self.members:
            measures = self._only if len(self.members) == 1 else member.measures(self.progress)
            namesakes = repeats.add(member.file.path, contents_of(measures))
            yield measures
            self._pass_on([member], [measures.warnings + namesakes])
            refitted.append(measures.recording.is_refitted)
        self._require_a_refit(refitted)

    def for_each(self, job: Callable[[Measures], T]) -> list[T]:
        """What a job gives for each recording's measures. It may be done in other processes."""
        with self.explaining_damage():
            if len(self.members) == 1:
                done = [Done.of(job, self._only)]
            else:
                done = on_all_cores(partial(Member.do, job=job), self.members)
        repeats = Repeats()
        told = [
            each.warnings + repeats.add(member.file.path, each.contents)
            for member, each in zip(self.members, done, strict=True)
        ]
        self._pass_on(self.members, told)
        self._require_a_refit([each.is_refitted for each in done])
        return [each.result for each in done]

    @contextmanager
    def explaining_damage(self) -> Iterator[None]:
        """Turn the errors that damage causes into one for users, if a file has no checksums.

        Damage deep inside such a file's message shows only when that part is used.
        """
        try:
            yield
        except (LookupError, TypeError, ValueError) as error:
            unchecked = [str(m.file.path) for m in self.members if not m.file.has_checksums]
            if not unchecked:
                raise
            raise GazedError(
                f"A message in {' or '.join(unchecked)} seems to be damaged: {error!r}. "
                "Try another copy."
            ) from error

    @cached_property
    def _only(self) -> Measures:
        (member,) = self.members
        return member.measures(self.progress)

    def _table(self, name: str) -> pl.DataFrame:
        _, parts = self.in_parts(name)
        return pl.concat(parts)

    def _require_a_refit(self, refitted: list[bool]) -> None:
        """Refuse a refit that every recording has refused, as is done for a single one."""
        if any(member.refit for member in self.members) and not any(refitted):
            raise GazedError("No recording could be refitted. The warnings say why.")

    def _compare_pupil_units(self) -> None:
        """Warn of each recording whose pupil sizes cannot be compared with the first one's."""
        sized = [member for member in self.members if member.file.pupil_labels]
        units = [member.file.source.pupil_unit for member in sized]
        told = [
            [f"Its pupil sizes have the unit {unit!r}, and {sized[0].file.path}'s {units[0]!r}."]
            if unit != units[0]
            else []
            for unit in units
        ]
        self._pass_on(sized, told)

    def _pass_on(self, members: Sequence[Member], warnings: Sequence[list[str]]) -> None:
        """Tell each member's new warnings. One that several have is told once."""
        concerned = defaultdict(list)
        for member, sentences in zip(members, warnings, strict=True):
            for sentence in sentences:
                if (warning := self._about(member, sentence)) not in self._warned:
                    self._warned[warning] = None
                    concerned[sentence].append(member)
        for sentence, (first, *others) in concerned.items():
            if others:
                self.warn(f"{first.file.path} and {len(others)} more: {sentence}")
            else:
                self.warn(self._about(first, sentence))

    def _about(self, member: Member, sentence: str) -> str:
        return sentence if len(self.members) == 1 else f"{member.file.path}: {sentence}"


def read(
    source: PathName | Iterable[PathName],
    *,
    name: str | None = None,
    progress: Progress = silently,
    warn: Callable[[str], None] = _python_warning,
) -> Recordings:
    """Open a recording, a folder of recordings, or a list of either.

    `name` is the daemon's `[lsl] name`, where a file has the streams of several.
    """
    given = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not given:
        raise GazedError("There is no recording to read. Give a file, or a folder of them.")
    paths: dict[Path, Path] = {}
    for each in given:
        for path in _files_at(Path(each)):
            paths.setdefault(path.resolve(), path)  # A file that is named twice counts once.
    members, empty = [], []
    for path, short in zip(paths.values(), _short_names(list(paths)), strict=True):
        try:
            members.append(Member(Recording(path, name), Choices(unannounced=short)))
        except EmptyRecordingError:
            empty.append(path)
            if len(empty) == len(paths):
                raise
    for path in empty:
        warn(f"{path} has no samples, and was left out.")
    recordings = Recordings(tuple(members), progress, warn)
    if len(members) > 1:
        with recordings.explaining_damage():
            introduce(members)
    return recordings


def _files_at(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's XDF files in the order of their names."""
    found = sorted(path.glob("[!.]*.[xX][dD][fF]")) if path.is_dir() else []
    if not found:
        require_kind(path, "xdf")
        found = [path]
    yield from found


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's stem, after as many of its folders as it takes to tell all the files apart."""
    for depth in range(1, max(len(path.parts) for path in paths)):
        names = ["/".join(path.with_suffix("").parts[-depth:]) for path in paths]
        if len(set(names)) == len(paths):
            return names
    return [path.as_posix() for path in paths]
