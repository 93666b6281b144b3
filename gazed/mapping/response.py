"""The eye's response: the signal that is expected for each target, at one moment."""

import msgspec
import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.dilation import without_shift
from gazed.mapping.field import Field
from gazed.mapping.fixations import Fixation
from gazed.mapping.pupil import PupilShift

UNIT = 0.35
"""Of `directions`: the sine of about 20°."""
UNIT_DEG = float(np.degrees(UNIT))
TERMS = 15

# Four points with the covariance of a unit normal distribution.
_BLUR = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]) * np.sqrt(2)


def directions(screen: Screen, targets: Floats) -> Floats:
    """The line of sight's sideways components, to which an eyeball's signal is nearly linear."""
    offsets = (targets - screen.centre) * screen.size_mm
    length = np.sqrt((offsets**2).sum(axis=-1, keepdims=True) + screen.distance_mm**2)
    return np.asarray(offsets / length / UNIT)


def targets_in(screen: Screen, places: Floats) -> Floats:
    """The inverse of `directions`."""
    sines = places * UNIT
    cosine = np.sqrt(np.maximum(1 - (sines**2).sum(axis=-1, keepdims=True), 1e-12))
    return np.asarray(screen.centre + sines / cosine * screen.distance_mm / screen.size_mm)


def own_signal(targets: Floats) -> Floats:
    """The normalised signal of a tracker that gives gaze, if it had no error."""
    return 2 * targets - 1


def curvature(places: Floats) -> Floats:
    """Terms of degree 2 to 4, each shifted so that it has little in common with a plane."""
    x, y = places.T
    xx, yy, xy = x * x - 0.4, y * y - 0.3, x * y
    cubic = [x * (xx - 0.3), xx * y, x * yy, y * (yy - 0.2)]
    quartic = [x * x * (xx - 0.6), xy * (xx - 0.3), xx * yy, xy * (yy - 0.2), y * y * (yy - 0.4)]
    return np.array([xx, xy, yy, *cubic, *quartic]).T


class Response(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A quartic in `directions`, with the pupil at its usual size."""

    weights: tuple[Pair, ...]
    doubt: Pair
    """The standard deviation of a fixation around it."""
    gives_gaze: bool = False
    """It adds to the `own_signal`, and so is only the tracker's error."""
    field: Field | None = None
    """What is added at each target, for errors that are too local for a quartic."""
    pupil: PupilShift | None = None

    def __post_init__(self) -> None:
        if len(self.weights) != TERMS:
            raise ValueError(f"a response has {TERMS} weights")

    def expect(self, screen: Screen, targets: Floats) -> Floats:
        """The signal for each of some (n, 2) targets."""
        places = directions(screen, targets)
        terms = np.column_stack([np.ones(len(places)), places, curvature(places)])
        signal: Floats = terms @ self.weights
        if self.field:
            signal += self.field.at(targets)
        if self.gives_gaze:
            signal += own_signal(targets)
        return signal

    def miss(self, screen: Screen, fixation: Fixation) -> Floats:
        """A fixation's signal, less what is expected for its target and its pupil's size."""
        [expected] = self.expect(screen, np.array([fixation.target]))
        return np.asarray(without_shift(fixation, self.pupil).eye - expected)

    def scatter(self, screen: Screen, targets: Floats) -> tuple[Floats, Floats]:
        """Signals spread around the expected ones by `doubt`, and the target of each.

        A fit to these draws gaze towards the middle where the signal says little, instead of
        amplifying noise. On a good tracker the difference is negligible.
        """
        signals = self.expect(screen, targets) + (_BLUR * self.doubt)[:, None]
        return signals.reshape(-1, 2), np.tile(targets, (len(_BLUR), 1))


TRACKERS_OWN = Response(((0.0, 0.0),) * TERMS, (0.0, 0.0), gives_gaze=True)
"""That of a tracker that gives gaze, until something is known of its error."""
