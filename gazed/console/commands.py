"""The commands that the console answers itself. Every other one goes on to the daemon."""

from itertools import product
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from gazed.calibration.layouts import SIZES, layout
from gazed.calibration.paths import DEFAULT_PATH, PATHS, path

DEFAULT_POINTS = 13
DEFAULT_PATH_S = 20.0
VALIDATION_POINTS = tuple(product((0.1625, 0.3875, 0.6125, 0.8375), repeat=2))
"""Between the targets of every layout up to 13, where a mapper has to interpolate."""


class Subscribe(Struct):
    topics: Annotated[tuple[Annotated[str, Meta(max_length=64)], ...], Meta(max_length=64)]
    ack: bool = False


class Relay(Struct):
    """A message from one page to the others. The prefix keeps it from passing as the daemon's."""

    topic: Annotated[str, Meta(pattern=r"^page\.[\w.]{1,50}$")]
    data: dict[str, Any]


class Stimuli(Struct):
    def reply(self) -> dict[str, Any]:
        return {
            "layouts": SIZES,
            "default_layout": DEFAULT_POINTS,
            "paths": PATHS,
            "default_path": DEFAULT_PATH,
        }


class Layout(Struct):
    points: int = DEFAULT_POINTS
    purpose: Literal["calibration", "validation"] = "calibration"

    def reply(self, family: str) -> dict[str, Any]:
        if self.purpose == "validation":
            return {"points": VALIDATION_POINTS}
        return {"points": layout(self.points, family)}


class Path(Struct):
    aspect: float
    name: str = DEFAULT_PATH
    seconds: Annotated[float, Meta(le=120)] = DEFAULT_PATH_S
    rate_hz: Annotated[float, Meta(le=500)] = 60

    def reply(self) -> dict[str, Any]:
        points = path(self.name, self.seconds, self.rate_hz, self.aspect)
        return {"points": points.round(5).tolist()}
