"""What is expected of a tracker before any of its data is seen."""

from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from gazed.geometry.angles import Floats

_Size: TypeAlias = Annotated[float, msgspec.Meta(ge=1e-6, le=100)]
_Sizes: TypeAlias = tuple[_Size, _Size]
_Bend: TypeAlias = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=-10, le=10)], ...],
    msgspec.Meta(min_length=7, max_length=7),
]


class Prior(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[prior]` table of a device profile. The defaults suit a tracker that is not known.

    `bend_x` and `bend_y` are the usual coefficients of the quadratic and cubic `curvature` terms.
    The rest are typical standard deviations of the parts of the signal, for its two channels, in
    units of 20° of gaze. Each calibration estimates them afresh, starting from here.
    """

    bend_x: _Bend = (0.0,) * 7
    bend_y: _Bend = (0.0,) * 7
    gives_gaze: bool = False
    """The signal is gaze already. Only then are there the parts `offset`, `gain` and `field`."""
    pupil_is_area: bool = False
    noise: _Sizes = (0.01, 0.01)
    spread: _Sizes = (0.6, 0.6)
    wander: _Sizes = (0.01, 0.01)
    sway: _Sizes = (0.015, 0.015)
    drift: _Sizes = (0.015, 0.015)
    trend: _Sizes = (0.005, 0.005)
    settling: _Sizes = (0.01, 0.01)
    gain_drift: _Sizes = (0.003, 0.003)
    regain: _Sizes = (0.05, 0.05)
    """The change of gain when the headset is put on again."""
    bend: _Sizes = (0.3, 0.3)
    bowl: _Sizes = (0.06, 0.06)
    barrel: _Sizes = (0.02, 0.02)
    quadratic: _Sizes = (0.03, 0.03)
    cubic: _Sizes = (0.008, 0.008)
    quartic: _Sizes = (0.002, 0.002)
    pupil: _Sizes = (0.12, 0.12)
    """For a pupil of twice its usual diameter."""
    offset: _Sizes = (0.035, 0.035)
    gain: _Sizes = (0.045, 0.045)
    field: _Sizes = (0.018, 0.018)

    @property
    def is_unknown(self) -> bool:
        """Whether it says nothing of how this tracker errs."""
        return msgspec.structs.replace(self, pupil_is_area=False) == UNKNOWN_TRACKER

    def log_sizes(self) -> Floats:
        """Shape (2, parts)."""
        return np.log([getattr(self, part) for part in PARTS]).T


PARTS = tuple(field.name for field in msgspec.structs.fields(Prior) if field.type == _Sizes)
UNKNOWN_TRACKER = Prior()
GAZE_TRACKER = Prior(
    gives_gaze=True,
    noise=(0.017, 0.017),
    drift=(0.003, 0.003),
    trend=(0.0003, 0.0003),
    settling=(0.002, 0.002),
    gain_drift=(0.0012, 0.0012),
    bowl=(0.005, 0.005),
    barrel=(0.005, 0.005),
    quadratic=(0.016, 0.016),
    cubic=(0.005, 0.005),
)
"""For a tracker that gives gaze."""
