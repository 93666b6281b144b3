"""The kinds of mapper, by name. Each is imported when it is first asked for."""

from gazed.mapping.model import Kind
from gazed.runtime.registry import Registry

_BUILT_IN = {
    "auto": "gazed.mapping.auto:KIND",
    "linear": "gazed.mapping.polynomial:LINEAR",
    "quadratic": "gazed.mapping.polynomial:QUADRATIC",
    "quadratic-paper": "gazed.mapping.polynomial:QUADRATIC_PAPER",
    "cubic": "gazed.mapping.polynomial:CUBIC",
    "cerrolaza": "gazed.mapping.polynomial:CERROLAZA",
    "blignaut": "gazed.mapping.polynomial:BLIGNAUT",
    "svr": "gazed.mapping.radial:SVR",
    "ann": "gazed.mapping.ann:KIND",
    "gaussian-process": "gazed.mapping.radial:GAUSSIAN_PROCESS",
    "symbolic": "gazed.mapping.symbolic:KIND",
}
KINDS = Registry("mapper", "gazed.mappers", _BUILT_IN, lambda found: isinstance(found, Kind))
find_kind = KINDS.find
kind_names = KINDS.names
check_kind = KINDS.home
