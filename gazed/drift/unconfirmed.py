"""The targets of a calibration that no other target confirms.

A fit follows a target at its edge wherever that lies. If one lies far from where the others put
it, either the signal bends there or the person looked elsewhere. The model cannot tell which.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gazed.drift.anchors import Track
from gazed.drift.evidence import Evidence, KnownFixation, UnknownGain
from gazed.drift.looks import Look
from gazed.geometry.angles import Floats, error_deg
from gazed.geometry.screen import Pair, Screen
from gazed.mapping.mapper import EyeMap, Mapper
from gazed.mapping.response import directions

_FAR_DEG = 2.0
_FEWEST, _FOR_QUADRATIC, _MOST = 5, 9, 25
"""Among more targets than the most, no single one carries the fit."""
_STANDS_OUT = 8.0
"""Among enough targets, a stray one misses by this many times the others' usual residual."""
_EVER = -1e12
"""A time before all others. Facts are JSON, which has no infinity."""


def unconfirmed_targets(
    mapper: Mapper[Any] | None, tracks: Sequence[Track | None], screen: Screen
) -> Evidence:
    """Each target at which gaze would be far off, if it had not been looked at."""
    errors_deg: defaultdict[Pair, list[float]] = defaultdict(list)
    for mapped, track in zip(mapper.eyes if mapper else (), tracks, strict=True):
        if mapped and track:
            for place, deg in _errors_deg(mapped, track, screen).items():
                errors_deg[place].append(deg)
    means_deg = {place: round(float(np.mean(each)), 3) for place, each in errors_deg.items()}
    fixations = tuple(
        KnownFixation(Look(*place, _EVER, _EVER), deg, deg, fitted=True)
        for place, deg in means_deg.items()
        if deg > _FAR_DEG
    )
    return replace(Evidence.on(screen), fixations=fixations)


def unconfirmed_turn(share: float) -> UnknownGain | None:
    """What a path leaves open if its lag may have turned all gaze by this many radians."""
    return UnknownGain(_EVER, share) if share else None


def _errors_deg(mapped: EyeMap[Any], track: Track, screen: Screen) -> dict[Pair, float]:
    """At each target, the error of one eye's gaze for the signal that the others lead to expect."""
    places = dict.fromkeys(fixation.target for fixation in track.fixations)
    is_path = any(fixation.moving for fixation in track.fixations)
    if is_path or not _FEWEST <= len(places) <= _MOST:
        return {}
    targets = np.array([fixation.target for fixation in track.fixations])
    signals = np.array([fixation.eye for fixation in track.fixations]) * track.scale + track.centre
    are_enough = len(places) >= _FOR_QUADRATIC
    bases = [_terms(directions(screen, targets), quadratic=are_enough)]
    if are_enough:  # They can tell whether the signal follows the eye's turn or the screen.
        bases.append(_terms(targets, quadratic=True))
    # Anchors may have moved all gaze since, which says nothing of any one target.
    gaze = mapped.predict(signals)
    moved = np.median(gaze - targets, axis=0)
    followed = np.full(len(targets), True)
    if are_enough:  # A stray one that they have outvoted has no say.
        followed = error_deg(screen, gaze - moved, targets) < _FAR_DEG
        if len(np.unique(targets[~followed], axis=0)) > 1:
            return {}  # The signal is noisy or drifts, which the forecast allows for.
    errors_deg = {}
    for place in places:
        own = (targets == place).all(axis=1)
        others = followed & ~own
        if (expected_signals := _expected(bases, signals, others)) is None:
            continue
        expected = mapped.predict(expected_signals)
        deg = float(error_deg(screen, expected[own][0] - moved, place))
        residual_deg = np.median(error_deg(screen, expected, gaze)[others])
        if not are_enough or deg > _STANDS_OUT * residual_deg:
            errors_deg[place] = deg
    return errors_deg


def _expected(bases: list[Floats], signals: Floats, known: NDArray[np.bool_]) -> Floats | None:
    """All signals, by the terms that fit the `known` ones best. None if those are too few."""
    fits = []
    for terms in bases:
        weights, _, rank, _ = np.linalg.lstsq(terms[known], signals[known], rcond=None)
        if rank < terms.shape[1]:
            return None
        fits.append(terms @ weights)
    return min(fits, key=lambda fit: float(np.linalg.norm((fit - signals)[known])))


def _terms(places: Floats, quadratic: bool) -> Floats:
    x, y = places.T
    plane = [np.ones(len(x)), x, y]
    return np.column_stack([*plane, x * x, x * y, y * y] if quadratic else plane)
