"""`gazed.read`: the one object behind every offline job. Each output is a view of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

from gazed.errors import GazedError
from gazed.formats.kinds import require_kind
from gazed.formats.recording import Recording
from gazed.recording.progress import Progress, silently

PathName: TypeAlias = str | PathLike[str]


@dataclass(frozen=True)
class Recordings:
    """One recording or several. A method that changes anything gives a new object."""

    files: tuple[Recording, ...]
    progress: Progress = silently

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the files, as far as they have been read."""
        if len(self.files) == 1:
            return self.files[0].warnings
        return [f"{file.path}: {warning}" for file in self.files for warning in file.warnings]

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
        `seconds` and `seed` are as for `gazed.calibrate`.
        """
        from gazed.recording.refit.recording import Refitted  # It brings SciPy.

        refitted = [
            Refitted(
                file.path,
                file.name,
                mapper=mapper,
                window_ms=window_ms,
                progress=self.progress,
                inferred=inferred,
                seconds=seconds,
                seed=seed,
            )
            for file in self.files
        ]
        return replace(self, files=tuple(refitted))


def read(
    source: PathName | Iterable[PathName], *, name: str | None = None, progress: Progress = silently
) -> Recordings:
    """Open a recording, a folder of recordings, or a list of either.

    `name` is the daemon's `[lsl] name`, where a file has the streams of several.
    """
    given = [source] if isinstance(source, str | PathLike) else list(source)
    if not given:
        raise GazedError("There is no recording to read. Give a file, or a folder of them.")
    paths: dict[Path, Path] = {}
    for each in given:
        for path in _files_at(Path(each)):
            paths.setdefault(path.resolve(), path)  # A file that is named twice counts once.
    return Recordings(tuple(Recording(path, name) for path in paths.values()), progress)


def _files_at(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's XDF files in the order of their names."""
    found = sorted(path.glob("[!.]*.[xX][dD][fF]")) if path.is_dir() else []
    if not found:
        require_kind(path, "xdf")
        found = [path]
    yield from found
