"""Fits a calibration, and corrects it from anchors."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.angles import Floats, error_deg
from gazed.calibration.data import Data, checked, gather
from gazed.errors import GazedError
from gazed.mapping.kinds import find_kind
from gazed.mapping.mapper import EyeMap, Mapper, decode, encode
from gazed.mapping.model import Model
from gazed.screen import Screen


class Calibration(msgspec.Struct, frozen=True):
    mapper: Any
    screen: Screen
    summary: dict[str, Any]
    last_anchor: dict[str, Any] | None = None

    @property
    def accepted(self) -> bool:
        return not self.reasons

    @property
    def reasons(self) -> list[str]:
        return list(self.summary["reasons"])

    def report(self) -> dict[str, Any]:
        return encode(self.summary)

    def predict(self, eye: ArrayLike) -> Floats:
        if self.mapper is None:
            raise GazedError(f"This calibration has no mapper. {' '.join(self.reasons)}")
        return np.asarray(self.mapper.predict(eye))

    def anchor(
        self, t: ArrayLike, eye: ArrayLike, target: ArrayLike, shifted: bool = False
    ) -> "Calibration":
        t, eye, target = checked(t, eye, target)
        gaze = np.nanmedian(self.predict(eye), axis=0)
        (x, y), (dx, dy) = target[0].tolist(), (target[0] - gaze).tolist()
        eyes = tuple(
            e and replace(e, drift=(e.drift[0] + dx, 0, 0, e.drift[3] + dy, 0, 0))
            for e in self.mapper.eyes
        )
        error = float(error_deg(self.screen, gaze, target[0]))
        last = {"x": x, "y": y, "error_deg": error, "applied": True, "reason": None}
        return replace(self, mapper=replace(self.mapper, eyes=eyes), last_anchor=last)

    def with_anchors_of(self, other: "Calibration") -> "Calibration":
        return self

    def to_dict(self) -> dict[str, Any]:
        return encode(self)

    @staticmethod
    def from_dict(stored: object) -> "Calibration":
        found = decode(stored, Calibration, "calibration")
        return replace(found, mapper=found.mapper and Mapper.from_dict(found.mapper))


def calibrate(
    t: ArrayLike,
    eye: ArrayLike,
    target: ArrayLike,
    *,
    screen: Screen,
    mapper: str = "auto",
    device: str | Mapping[str, Any] | None = None,
    seconds: float = 1.0,
    seed: int = 0,
) -> Calibration:
    find_kind(mapper)
    return fit_data(
        gather(t, eye, target, screen=screen, seconds=seconds, seed=seed), mapper, device
    )


def fit_data(
    data: Data,
    kind: str,
    device: str | Mapping[str, Any] | None = None,
    models: Sequence[Model | None] | None = None,
) -> Calibration:
    found = find_kind(kind)
    summary: dict[str, Any] = {
        "accepted": False,
        "reasons": ["The eye was never seen."],
        "notes": [],
        "kind": kind,
        "formula": None,
        "error_deg": None,
        "r2": [None, None],
        "targets": [],
        "redo": [],
        "pursuit": data.pursuit,
    }
    if not any(data.eyes):
        return Calibration(None, data.screen, summary)
    models = models or [eye and found.fit(eye.points) for eye in data.eyes]
    eyes = tuple(
        EyeMap(m, e.centre, e.scale) if e and m else None
        for e, m in zip(data.eyes, models, strict=True)
    )
    share = 1 / sum(map(bool, eyes))
    mapper = Mapper(kind, eyes, tuple((share * bool(e),) * 2 for e in eyes), (-0.2, -0.2, 1.2, 1.2))
    eye, mapped = next((e, m) for e, m in zip(data.eyes, eyes) if e and m)
    error = float(
        np.median(error_deg(data.screen, mapped.model.predict(eye.points.eye), eye.points.target))
    )
    reasons = [] if error < 5 else [f"The error is {error:.1f}°. Calibrate again."]
    summary |= {
        "accepted": not reasons,
        "reasons": reasons,
        "formula": mapper.formula,
        "error_deg": error,
    }
    return Calibration(mapper, data.screen, summary)
