"""From rows of samples to the points that each eye is fitted to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazed.angles import Floats
from gazed.errors import GazedError
from gazed.mapping.mapper import LARGEST, Pair, split_eyes
from gazed.mapping.model import Points, evenly
from gazed.screen import Screen

MAX_SAMPLES = 5_000_000
MAX_FIXATIONS = 500
MAX_TARGET_OFFSET = 3.0
ROWS_PER_FIXATION = 150

# One showing of a target ends at a longer gap. A moving target stays for less than STEP_S at each
# position, and then moves by less than STEP screens.
GAP_S = 1.0
STEP_S = 0.15
STEP = 0.1


@dataclass(frozen=True)
class EyeData:
    points: Points
    centre: Pair
    scale: Pair


@dataclass(frozen=True)
class Data:
    """`eyes` holds None for an eye that was never seen. Groups are numbered alike in both eyes:
    first the distinct fixation `targets`, then the stretches of path.
    """

    eyes: tuple[EyeData | None, ...]
    targets: Floats
    pursuit: dict[str, float] | None
    screen: Screen


def checked(t: ArrayLike, eye: ArrayLike, target: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The rows that have a time and a target, in order of time. Anything not finite is NaN."""
    try:
        t, eye, target = (np.asarray(column, dtype=float) for column in (t, eye, target))
    except (TypeError, ValueError) as error:
        raise GazedError(f"t, eye and target must be arrays of numbers: {error}.") from error
    if t.ndim != 1 or eye.shape not in ((t.size, 2), (t.size, 4)) or target.shape != (t.size, 2):
        raise GazedError(
            "t, eye and target must have the shapes (n,), (n, 2 or 4) and (n, 2), "
            f"not {t.shape}, {eye.shape} and {target.shape}."
        )
    if len(t) > MAX_SAMPLES:
        raise GazedError(
            f"{len(t)} samples are over the limit of {MAX_SAMPLES}. "
            "Pass only the samples within the targets' windows."
        )
    rows = np.flatnonzero((abs(t) < LARGEST) & np.isfinite(target).all(axis=1))
    rows = rows[np.argsort(t[rows], kind="stable")]
    t, eye, target = t[rows], eye[rows], target[rows]
    if (far := (abs(target - 0.5) > MAX_TARGET_OFFSET).any(axis=1)).any():
        raise GazedError(
            f"The target {target[far][0].tolist()} is far off the screen. "
            "Give targets as fractions of the screen, from 0 to 1, not as pixels or degrees."
        )
    return t, np.where(abs(eye) < LARGEST, eye, np.nan), target


def find_fixations(t: Floats, target: Floats) -> tuple[list[slice], NDArray[np.bool_]]:
    """The rows of each showing of a still target, and a mask of the rows where it moves."""
    if not len(t):
        return [], np.zeros(0, bool)
    pause, step = np.diff(t), np.hypot(*np.diff(target, axis=0).T)
    gap_s = max(GAP_S, 3 * float(np.median(pause))) if len(pause) else GAP_S
    cuts = np.flatnonzero((step > 0) | (pause > gap_s))
    starts, ends = np.r_[0, cuts + 1], np.r_[cuts + 1, len(t)]
    glides = (step[cuts] < STEP) & (pause[cuts] < 2 * STEP_S)
    moves = (t[ends - 1] - t[starts] < STEP_S) & (np.r_[glides, False] | np.r_[False, glides])
    if (count := int((~moves).sum())) > MAX_FIXATIONS:
        raise GazedError(
            f"{count} targets are over the limit of {MAX_FIXATIONS}. "
            "Calibrate on fewer, and hand over the rest as anchors."
        )
    return list(map(slice, starts[~moves], ends[~moves])), np.repeat(moves, ends - starts)


def gather(
    t: ArrayLike,
    eye: ArrayLike,
    target: ArrayLike,
    *,
    screen: Screen,
    seconds: float = 0.0,
    seed: int = 0,
) -> Data:
    t, eye, target = checked(t, eye, target)
    fixations, moves = find_fixations(t, target)
    numbers: dict[tuple[float, ...], int] = {}
    parts = [(t[:0], eye[:0], target[:0], np.zeros(0, np.intp))]
    for shown in fixations:
        number = numbers.setdefault(tuple(target[shown.start]), len(numbers))
        seen = shown.start + np.flatnonzero(np.isfinite(eye[shown]).any(axis=1))
        rows = seen[evenly(len(seen), ROWS_PER_FIXATION)]
        parts.append((t[rows], eye[rows], target[rows], np.full(len(rows), number)))
    pursuit = None
    if moves.any():
        from gazed.calibration.pursuit import prepare

        path = prepare(t[moves], eye[moves], target[moves], screen)
        parts.append((path.t, path.eye, path.target, path.stretch + len(numbers)))
        pursuit = {key: getattr(path, key) for key in ("lag_ms", "kept_share", "coverage")}
    t, eye, target, group = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(t, kind="stable")
    eyes = tuple(
        _normalised(
            Points(t, pair, target, group, group >= len(numbers), screen, seconds, seed)[order]
        )
        for pair in split_eyes(eye, eye.shape[1] // 2)
    )
    return Data(eyes, np.reshape(list(numbers), (-1, 2)), pursuit, screen)


def _normalised(points: Points) -> EyeData | None:
    from dataclasses import replace

    points = points[np.isfinite(points.eye).all(axis=1)]
    if not len(points):
        return None
    # Medians of the groups, so that false pupils and blinks have no say in the scale.
    middles = [np.median(points.eye[points.group == g], axis=0) for g in np.unique(points.group)]
    centre, spread = np.mean(middles, axis=0), np.std(middles, axis=0)
    scale = np.where(spread > 0, spread, 1.0)
    eye = np.clip((points.eye - centre) / scale, -1000, 1000)
    return EyeData(replace(points, eye=eye), tuple(centre.tolist()), tuple(scale.tolist()))
