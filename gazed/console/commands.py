"""The commands that the console answers itself. Every other one goes on to the daemon."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from gazed.calibration.layouts import DEFAULT_POINTS, SIZES, layout, usual_targets
from gazed.calibration.paths import DEFAULT_PATH, PATHS, path

DEFAULT_PATH_S = 20.0


class Subscribe(Struct):
    topics: Annotated[tuple[Annotated[str, Meta(max_length=64)], ...], Meta(max_length=64)]
    ack: bool = False


class Relay(Struct):
    """A message from one page to the others. The prefix keeps it from passing as the daemon's."""

    topic: Annotated[str, Meta(pattern=r"^page\.[\w.]{1,50}$")]
    data: dict[str, Any]


class StimuliQuery(Struct):
    def reply(self) -> dict[str, Any]:
        return {
            "layouts": SIZES,
            "default_layout": DEFAULT_POINTS,
            "paths": PATHS,
            "default_path": DEFAULT_PATH,
        }


class LayoutQuery(Struct):
    points: int = DEFAULT_POINTS
    purpose: Literal["calibration", "validation"] = "calibration"
    pace: Literal["timed", "gaze"] = "timed"

    def reply(self, family: str) -> dict[str, Any]:
        if self.purpose == "validation":
            return {"points": usual_targets(self.purpose, self.pace, family)}
        return {"points": layout(self.points, family)}


class PathQuery(Struct):
    aspect: float
    name: str = DEFAULT_PATH
    seconds: Annotated[float, Meta(le=120)] = DEFAULT_PATH_S
    rate_hz: Annotated[float, Meta(le=500)] = 60

    def reply(self) -> dict[str, Any]:
        points = path(self.name, self.seconds, self.rate_hz, self.aspect)
        return {"points": points.round(5).tolist()}
