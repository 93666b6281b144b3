"""The mapper of a tracker that gives gaze, before anything has been learnt about its error."""

from gazed.geometry.screen import Pair, Screen
from gazed.mapping.auto import UNCHANGED, Surface
from gazed.mapping.field import NODES, Field
from gazed.mapping.mapper import EyeMap, Mapper
from gazed.mapping.response import Response, own_signal
from gazed.profiles import GazeUnits

OWN_GAZE = "tracker"
"""Its id. It is the same for everyone, and is made afresh and not stored."""
FRACTIONS = GazeUnits("fraction")
AREA = (-0.25, -0.25, 1.25, 1.25)
_ROUNDS, _STEP = 5, 0.8


def normalising(units: GazeUnits, screen: Screen) -> tuple[Pair, Pair]:
    """The centre and scale that put the screen's top left at (-1, -1), and its middle at 0."""
    width, height = screen.size_px if units.unit == "px" else (1.0, 1.0)
    down = 1 if units.y == "down" else -1
    centre = (0.0, 0.0) if units.origin == "centre" else (width / 2, height / 2)
    return centre, (width / 2, down * height / 2)


def corrections(response: Response, screen: Screen) -> Field:
    """What must be added to a tracker's own gaze, if this is its response."""
    errors = (response.expect(screen, NODES) - own_signal(NODES)) / 2
    error, correction = Field.of(errors), -errors
    for _ in range(_ROUNDS):
        # Part of each step is enough, and still converges where the error changes steeply.
        correction -= _STEP * (correction + error.at(NODES + correction))
    return Field.of(correction)


def identity_mapper(screen: Screen, units: GazeUnits, eyes: int) -> Mapper[Surface]:
    """A mapper that changes only the units, and averages the eyes."""
    eye = EyeMap(UNCHANGED, *normalising(units, screen))
    return Mapper("auto", (eye,) * eyes, ((1 / eyes, 1 / eyes),) * eyes, AREA)
