"""From the user's files to sources, by the importer that `formats/kinds.py` names for each."""

from collections.abc import Callable, Iterator
from pathlib import Path
from pkgutil import resolve_name

from gazed.calibration.targets import ListedTarget, in_phases
from gazed.errors import GazedError
from gazed.formats.kinds import Format, format_named, format_of, require_kind
from gazed.formats.sheet import SheetLayout, has_header
from gazed.formats.targets import read_targets
from gazed.protocol.commands import MAX_INTERVAL_S
from gazed.recording.importing.request import ImportRequest
from gazed.recording.importing.source import Source

_FOOTAGE = ("video", "frames")
_TABLES = ("table", "calibration", "tobii")
_NEARLY_SAMPLES = SheetLayout(("eye_x", "target_x"))
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def open_sources(request: ImportRequest) -> Iterator[Source]:
    """A source for each recording that is to be made. Use each before asking for the next."""
    found = _common_format(request)
    targets = []
    if request.targets:
        require_kind(request.targets, "targets")
        targets = read_targets(request.targets, MAX_INTERVAL_S)
    # Each importer has libraries of its own to load.
    importer: Callable[[ImportRequest], Iterator[Source]]
    importer = resolve_name(f"{__package__}.{found.importer}")
    for source in importer(request):
        if targets:
            source.targets = in_phases(
                _measuring(targets) if source.config.source.gaze else targets
            )
        yield source


def _measuring(targets: list[ListedTarget]) -> list[ListedTarget]:
    """The same targets as ones that move no gaze. A refit learns from them."""
    return [
        each if each.phase == "validation" else each._replace(phase="check") for each in targets
    ]


def _common_format(request: ImportRequest) -> Format:
    """The format of the files, once they are known to go with each other and with the options."""
    formats = [_importable(path, request) for path in request.paths]
    is_footage = all(each.name in _FOOTAGE for each in formats)
    if len(formats) > (2 if is_footage else 1):
        raise GazedError("Import videos one recording at a time: one eye's, or both eyes'.")
    if len(request.timestamps) > (len(formats) if is_footage else 0):
        raise GazedError("--timestamps is for a video or a folder of frames, once for each.")
    if request.pupils and formats[0].name != "pupil":
        raise GazedError(f"--pupils is for a Pupil recording, which {request.path} is not.")
    if request.text and formats[0].name != "eyelink":
        raise GazedError(
            f"--text is for the interest areas of an ASC file, which {request.path} is not."
        )
    return formats[0]


def _importable(path: Path, request: ImportRequest) -> Format:
    if not path.exists():
        raise GazedError(f"There is no file or folder {path}.")
    if path.is_file() and not path.stat().st_size and path.suffix.lower() in _TABLE_SUFFIXES:
        raise GazedError(f"{path} is empty. Export or copy it again.")
    found = format_of(path)
    names_columns = request.lab is not None and request.lab.source.driver == "table"
    if names_columns and path.is_file() and (found is None or found.name in _TABLES):
        return format_named("table")
    if found is None:  # The likeliest reader can say best what is wrong with it.
        return format_named("calibration" if path.suffix.lower() in _TABLE_SUFFIXES else "video")
    if found.name == "table" and has_header(path, _NEARLY_SAMPLES):
        return format_named("calibration")
    if found.importer is None or found.name == "table":
        raise GazedError(f"{path} is {found.advice}.")
    return found
