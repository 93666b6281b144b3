"""What calibration takes from a device's profile."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

from gazed.errors import GazedError
from gazed.mapping.prior import GAZE_TRACKER, UNKNOWN_TRACKER, Prior
from gazed.profiles import GazeUnits, is_area, load_profile
from gazed.samples import MIN_CONFIDENCE

DeviceLike: TypeAlias = str | Mapping[str, Any] | None
"""A profile, or its name."""
T = TypeVar("T")


class _WholePrior(msgspec.Struct, frozen=True):
    """A prior under its table's name, which an error then has."""

    prior: Prior


class Device(msgspec.Struct, frozen=True):
    error_limit_deg: Annotated[float, msgspec.Meta(gt=0)] = 5.0
    min_confidence: float = MIN_CONFIDENCE
    prior: dict[str, Any] = {}
    """The profile's own `[prior]` table."""
    gaze: GazeUnits | None = None
    pupil_unit: str = ""

    def expected(self, own_gaze: bool = False) -> Prior:
        """The whole prior: for a map from scratch, or for one that starts from the `own_gaze`."""
        usual = msgspec.structs.asdict(GAZE_TRACKER if own_gaze else UNKNOWN_TRACKER)
        settled = {"gives_gaze": own_gaze, "pupil_is_area": is_area(self.pupil_unit)}
        return _checked({"prior": usual | self.prior | settled}, _WholePrior).prior


def read_device(device: DeviceLike) -> Device:
    """The device, or an error that says what is wrong with its profile."""
    profile = load_profile(device) if isinstance(device, str) else device or {}
    found = _checked({key: value for key, value in profile.items() if value is not None}, Device)
    found.expected()
    return found


def _checked(keys: Mapping[str, Any], record: type[T]) -> T:
    try:
        return msgspec.convert(keys, record)
    except msgspec.ValidationError as error:
        raise GazedError(f"The device's profile is not valid: {error}.") from error
