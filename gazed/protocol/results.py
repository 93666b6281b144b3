"""What gazed reports of targets, fits, validations, checks and anchors.

These records are sent and stored as they are, so their fields are the keys of the protocol, and
`docs/reference/` defines each. A figure that could not be measured is None. A field has a default
where an older recording may lack it.
"""

from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Struct, UnsetType

Body: TypeAlias = dict[str, Any]
"""A message or a reply, as it is sent."""
Purpose: TypeAlias = Literal["calibration", "validation"]
R2: TypeAlias = tuple[float | None, float | None]
"""R² in x and in y."""


def as_body(record: object) -> Body:
    """Return a record as JSON would give it back: dicts, lists and plain numbers."""
    return msgspec.json.decode(msgspec.json.encode(record), type=Body)


class TargetFeedback(Struct, frozen=True, kw_only=True):
    """`calibration.target`: how the samples on one target are coming along."""

    t: float
    x: float
    y: float
    purpose: Purpose
    state: Literal["collecting", "good", "poor", "discarded"]
    samples: int = 0
    spread: float | None = None
    problem: str | None = None
    cut_short: bool | UnsetType = UNSET


class HeldOutTarget(Struct, frozen=True):
    """A calibration's target, with the gaze that a fit without this target gives there."""

    x: float
    y: float
    gaze_x: float | None
    gaze_y: float | None
    error_deg: float | None
    redo: bool


class PursuitFigures(Struct, frozen=True):
    """How a moving target was followed."""

    lag_ms: float | None
    kept_share: float | None
    coverage: float | None


class EyeShift(Struct, frozen=True):
    """How far one eye's gaze would move, right and down, from its narrowest pupil to its widest."""

    x_deg: float
    y_deg: float
    sizes: tuple[float, float]
    """Those two, in the tracker's unit."""


class PupilFindings(Struct, frozen=True):
    """The shift with the pupil's size that a mapper takes off."""

    shift_deg: float | None
    """That of the eyes together. None if the sizes were too alike to show it."""
    eyes: tuple[EyeShift | None, ...]


class FitReport(Struct, frozen=True, kw_only=True):
    """A fit's verdict and its cross-validated figures."""

    accepted: bool
    kind: str | None = None
    formula: str | None = None
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    error_deg: float | None = None
    r2: R2 = (None, None)
    targets: tuple[HeldOutTarget, ...] = ()
    redo: tuple[tuple[float, float], ...] = ()
    pursuit: PursuitFigures | None = None
    pupil: PupilFindings | None = None

    def as_result(self, t: float, mapper: str | None) -> "Result":
        """Return it as the result of the fit `mapper`, which was made at `t`."""
        return Result(t=t, mapper=mapper, **msgspec.structs.asdict(self))


class Result(FitReport, frozen=True, kw_only=True):
    """`calibration.result`. It has no mapper if there was nothing to fit."""

    t: float
    mapper: str | None


class Figures(Struct, frozen=True, kw_only=True):
    """The quality of gaze on one known target, or its mean over several."""

    accuracy_deg: float | None = None
    median_offset_deg: float | None = None
    precision_rms_deg: float | None = None
    precision_sd_deg: float | None = None
    data_loss: float | None = None


class TargetFigures(Figures, frozen=True, kw_only=True):
    """The figures at one target, and the mean gaze there."""

    x: float
    y: float
    gaze_x: float | None = None
    gaze_y: float | None = None
    redo: bool = False


class GazeFigures(Figures, frozen=True, kw_only=True):
    """The figures of one eye's gaze, or of the eyes' combined gaze, overall and at each target."""

    e_deg: float | None = None
    r2: R2 = (None, None)
    targets: tuple[TargetFigures, ...] = ()


class Measurement(GazeFigures, frozen=True, kw_only=True):
    """The figures of the combined gaze, and those of each eye alone."""

    eyes: tuple[GazeFigures, ...] = ()


class Validation(Measurement, frozen=True, kw_only=True):
    """`calibration.validation`: a measurement of `mapper`, and its verdict."""

    t: float
    mapper: str
    passed: bool
    limit_deg: float
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    samples: str | UnsetType = UNSET
    """The name under which its samples are stored."""


class CheckResult(TargetFigures, frozen=True, kw_only=True):
    """`calibration.check`: the figures at one known fixation, and their verdict."""

    t: float
    mapper: str
    passed: bool
    limit_deg: float


class AnchorOutcome(Struct, frozen=True, kw_only=True):
    """`calibration.anchor`. `error_deg` is the miss before the anchor, `mapper` the one after."""

    t: float
    mapper: str
    x: float
    y: float
    error_deg: float | None = None
    applied: bool = True
    reason: str | None = None
    replaces: str | UnsetType | None = UNSET
    """The mapper of an earlier anchor, whose place this one takes."""
    pupil: PupilFindings | None = None
    for_pupil: bool = False
    unasked: bool = False
    """Whether it was made from a check or a validation, as for a tracker that gives gaze."""
