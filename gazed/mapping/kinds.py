"""The kinds of mapper, by name. Each is imported when it is first asked for."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from gazed.errors import GazedError, suggest
from gazed.mapping.model import Kind

_BUILT_IN = {
    "auto": "gazed.mapping.auto:KIND",
    "linear": "gazed.mapping.polynomial:LINEAR",
    "quadratic": "gazed.mapping.polynomial:QUADRATIC",
    "quadratic-paper": "gazed.mapping.polynomial:QUADRATIC_PAPER",
    "cubic": "gazed.mapping.polynomial:CUBIC",
    "cerrolaza": "gazed.mapping.polynomial:CERROLAZA",
    "blignaut": "gazed.mapping.polynomial:BLIGNAUT",
    "svr": "gazed.mapping.svr:KIND",
    "ann": "gazed.mapping.ann:KIND",
    "gaussian-process": "gazed.mapping.gaussian_process:KIND",
    "symbolic": "gazed.mapping.symbolic:KIND",
}


@cache
def _homes() -> dict[str, str]:
    from importlib.metadata import entry_points

    added = entry_points(group="gazed.mappers")
    return _BUILT_IN | {entry.name: entry.value for entry in added if entry.name not in _BUILT_IN}


def kind_names() -> list[str]:
    return list(_homes())


def find_kind(name: str) -> Kind[Any]:
    # Listing the installed packages takes milliseconds, so the built-in kinds do without.
    home = _BUILT_IN.get(name) or _homes().get(name)
    if home is None:
        raise GazedError(f"There is no mapper {name[:100]!r}. {suggest(name, kind_names())}")
    try:
        kind = resolve_name(home)
    except (ImportError, AttributeError, ValueError) as error:
        raise GazedError(f"Cannot load the mapper {name!r} from {home}: {error}.") from error
    if not isinstance(kind, Kind):
        raise GazedError(f"{home}, offered as the mapper {name!r}, must be a gazed Kind.")
    return kind
