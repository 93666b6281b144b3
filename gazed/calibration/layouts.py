"""Named sets of calibration targets, in the order in which they are shown."""

from collections.abc import Sequence
from itertools import product

from gazed.errors import GazedError, suggest

# The points of Kasprowski, Harężlak and Stasch (2014), as their recordings show them: 13 to train
# on, then 16 to test on, which end at the centre again.
# fmt: off
PAPER_POINTS = (
    (0.05, 0.05), (0.95, 0.5), (0.5, 0.95), (0.05, 0.5), (0.95, 0.05), (0.5, 0.05), (0.95, 0.95),
    (0.05, 0.95), (0.5, 0.5), (0.725, 0.275), (0.275, 0.725), (0.725, 0.725), (0.275, 0.275),
    (0.8375, 0.3875), (0.6125, 0.8375), (0.1625, 0.6125), (0.3875, 0.1625),
    (0.8375, 0.6125), (0.3875, 0.8375), (0.1625, 0.3875), (0.6125, 0.1625),
    (0.8375, 0.8375), (0.6125, 0.3875), (0.1625, 0.1625), (0.3875, 0.6125),
    (0.8375, 0.1625), (0.6125, 0.6125), (0.1625, 0.8375), (0.5, 0.5),
)
# fmt: on
SIZES = (5, 7, 9, 11, 13, 29)
DEFAULT_POINTS = 13
_BETWEEN = (0.1625, 0.3875, 0.6125, 0.8375)
VALIDATION_POINTS = tuple(product(_BETWEEN, _BETWEEN))
"""Between the targets of every layout up to 13, where a mapper has to interpolate."""
SHORT_VALIDATION_POINTS = tuple(VALIDATION_POINTS[index] for index in (0, 15, 3, 12, 6))
"""Their corners, and one near the middle."""

# The paper's point numbers, which count from 1. `python -m benchmarks.mappers` ranks the choices:
# "corners" is chosen on the JAZZ-novo's recordings, and "edges" on the webcam's.
_SUBSETS = {
    "corners": {
        5: (1, 5, 7, 8, 9),
        7: (1, 2, 4, 5, 7, 8, 9),
        9: (1, 2, 3, 4, 5, 6, 7, 8, 9),
        11: (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13),
    },
    "edges": {
        5: (2, 3, 4, 6, 9),
        7: (2, 3, 4, 6, 9, 10, 11),
        9: (2, 3, 4, 6, 9, 10, 11, 12, 13),
        11: (1, 2, 3, 4, 6, 7, 9, 10, 11, 12, 13),
    },
}
FAMILIES = tuple(_SUBSETS)


def layout(points: int, family: str = "corners") -> list[tuple[float, float]]:
    """The targets of a named layout, as screen fractions. `family` is a profile's `layouts`."""
    if family not in FAMILIES:
        raise GazedError(f"There is no layout family {family!r}. {suggest(family, FAMILIES)}")
    if points not in SIZES:
        raise GazedError(
            f"There is no layout of {points!r} points. Choose from: {', '.join(map(str, SIZES))}."
        )
    numbers = _SUBSETS[family].get(points, range(1, points + 1))
    return [PAPER_POINTS[number - 1] for number in numbers]


def usual_targets(purpose: str, pace: str, family: str) -> list[tuple[float, float]]:
    """The targets that are shown where none are named."""
    if purpose == "calibration":
        return layout(DEFAULT_POINTS, family)
    return list(SHORT_VALIDATION_POINTS if pace == "gaze" else VALIDATION_POINTS)


def named_places(places: Sequence[tuple[float, float]], most: int) -> str:
    """The first `most` places in words, and how many more there are."""
    named = ", ".join(f"({x:.3g}, {y:.3g})" for x, y in places[:most])
    return f"{named} and {len(places) - most} more" if len(places) > most else named
