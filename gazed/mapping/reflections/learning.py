"""Learn the lamps' pattern from a calibration's samples, with no word on which spot is which.

The arms of all lamps change alike from target to target. So the right guess at that change, once
taken off, leaves each lamp's spots in one heap, and look-alikes scattered.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazed.geometry.angles import Floats
from gazed.mapping.model import evenly
from gazed.mapping.reflections.lamps import Complexes, Lamp, Lamps, Linear, Rest, bends, stored
from gazed.mapping.reflections.matching import Match, Pattern
from gazed.samples import GLINTS_PER_EYE, as_pairs

_VIEWS, _FRAMES = 16, 120  # in which the lamps are sought, and to which they are then fitted
_LEAST_VIEWS, _LEAST_SHARE = 3, 0.35  # that must show a lamp
_ARM_SHARES = (0.25, 0.32, 0.4, 0.48, 0.56, 0.65)  # of the pupil's movement; a half is usual
_TRIALS = 300
_HEAP = 0.12  # a heap's standard deviation, in reaches
_ON_TARGET, _OFF_TARGET = 0.25, 4.0  # reaches from the usual signal there; log odds beyond
_LEAST_GAIN = 1.3  # of the pupil's movement over the signal's; 2 is usual
_STIFFNESS = 0.03
_FLAT = 30.0  # how much stiffer a bend is than a slope
_LEAST_SCATTER = 0.02  # reaches
_MOSTLY = 0.8  # of a target's samples show a lamp, where one can be counted on


class _LampFit(NamedTuple):
    lamps: Lamps
    signal_on: Linear
    """Roughly, for a target."""


def learn_lamps(pupil: Complexes, spots: Complexes, target: Complexes) -> Lamps | None:
    """The lamps, if any show. Shapes are (n,), (n, GLINTS_PER_EYE) and (n,); NaN is unseen."""
    seen = np.isfinite(pupil)
    pupil, spots, target = pupil[seen], spots[seen], target[seen]
    if not np.isfinite(spots).any():
        return None
    views = _views(pupil, target)
    arms = _heaps(pupil[views], spots[views], target[views])
    fit = _fitted(pupil[views], arms, target[views])
    frames = evenly(len(pupil), _FRAMES)
    pupil, spots, target = pupil[frames], spots[frames], target[frames]
    for _ in range(2):
        if fit:
            fit = _fitted(pupil, _matched(fit, pupil[:, None] - spots, target), target)
    return fit.lamps if fit else None


def learn_rest(
    lamps: Lamps, pupil: Complexes, placed: Complexes, target: Complexes, slack: float
) -> Rest:
    """How to tell a slip. `placed` is where the reflections alone put the pupil, or NaN."""
    seen = np.isfinite(pupil)
    pupil, placed, target = pupil[seen], placed[seen], target[seen]
    shares = [(rows[np.isfinite(placed[rows])], len(rows)) for rows in _showings(target, _FRAMES)]
    most = max(len(shown) / count for shown, count in shares)
    looks = [shown for shown, count in shares if len(shown) / count >= _MOSTLY * most]
    pupil, placed = np.transpose([(_median(pupil[rows]), _median(placed[rows])) for rows in looks])
    back = Linear.read(lamps.pupil).inverse()
    signal = back(placed)
    design = np.column_stack([np.ones(len(signal)), signal, signal.conj(), *bends(signal)])
    stiffness = _STIFFNESS * np.diag([0, *[lamps.reach**2] * 2, *[_FLAT * lamps.reach**4] * 3])
    gram = design.conj().T @ design + stiffness
    weights = np.linalg.solve(gram, design.conj().T @ (pupil - placed)).tolist()
    sighted = tuple(as_pairs(back(pupil).tolist()))
    return Rest(stored(*weights[:3]), stored(*weights[3:]), slack, sighted)


def _showings(target: Complexes, most: int) -> list[NDArray[np.intp]]:
    """The rows of each target, for up to so many of them."""
    _, first, group = np.unique(target, return_index=True, return_inverse=True)
    return [np.flatnonzero(group == each) for each in np.argsort(first)[evenly(len(first), most)]]


def _median(points: Complexes) -> complex:
    return complex(np.median(points.real), np.median(points.imag))


def _views(pupil: Complexes, target: Complexes) -> NDArray[np.intp]:
    """A typical frame of each of a few targets."""
    showings = _showings(target, _VIEWS)
    return np.array([rows[abs(pupil[rows] - _median(pupil[rows])).argmin()] for rows in showings])


def _guesses(
    pupil: Complexes, arms: Complexes, target: Complexes
) -> Iterator[tuple[Complexes, int]]:
    """Signals that the views may have had, each with the number of spots that were used for it."""
    for share in _ARM_SHARES:
        yield share * (pupil - pupil.mean()), 0
    # If the head moved, the pupil says little. Any three views' spots may then be of one lamp.
    random = np.random.default_rng(0)
    shown = np.flatnonzero(np.isfinite(arms).any(axis=1))
    design = np.column_stack([np.ones(len(target)), target.real, target.imag])
    least_area = target.var() / 2
    for _ in range(_TRIALS if len(shown) > _LEAST_VIEWS else 0):
        three = random.choice(shown, 3, replace=False)
        if abs(np.linalg.det(design[three])) > least_area:
            picked = [random.choice(row[np.isfinite(row)]) for row in arms[three]]
            signal = design @ np.linalg.solve(design[three], picked)
            if _is_corneal(signal, pupil):
                yield signal - signal.mean(), 2


def _is_corneal(signal: Complexes, pupil: Complexes) -> bool:
    """False if the pupil plainly moves no further than the signal, as against a spot on glasses."""
    signal = signal - signal.mean()
    if not (size := float(np.linalg.norm(signal))):
        return False
    gain = np.vdot(signal, pupil).real / size**2
    return bool(gain + (pupil - gain * signal).std() / size > _LEAST_GAIN)


def _heaps(pupil: Complexes, spots: Complexes, target: Complexes) -> Complexes:
    """The arm of each lamp in each view, with shape (views, lamps)."""
    arms = pupil[:, None] - spots
    view = np.nonzero(np.isfinite(arms))[0]
    each = arms[np.isfinite(arms)]
    in_same_view = view[:, None] == view
    best, kept = 0.0, None
    for signal, used in _guesses(pupil, arms, target) if len(each) else ():
        if width := _HEAP * signal.std():
            rest = each - signal[view]
            near = np.exp(-((abs(rest[:, None] - rest) / width) ** 2) / 4)
            near[in_same_view] = 0
            # Each spot's company, beyond what chance would give it.
            gains = near.sum(axis=1) - 2 * len(each) * width**2 / (each.var() + width**2)
            if (score := gains.sum() - used * abs(gains.max())) > best:
                best, kept = score, (rest, near, width)
    if kept is None:
        return np.empty((len(pupil), 0), complex)
    rest, near, width = kept
    lamps: list[Complexes] = []
    while len(lamps) < GLINTS_PER_EYE and (crowd := near.sum(axis=1)).any():
        densest = crowd.argmax()
        company = near[densest].copy()
        company[rest == rest[densest]] += 1
        middle = np.average(rest, weights=company)
        heap = np.flatnonzero((abs(rest - middle) < 3.5 * width) & (crowd > 0))
        heap = heap[np.argsort(-abs(rest[heap] - middle))]
        lamps.append(np.full(len(pupil), np.nan, complex))
        lamps[-1][view[heap]] = each[heap]  # of two in one view, the nearer is written last
        near[heap] = near[:, heap] = near[densest] = 0
    found = np.reshape(lamps, (-1, len(pupil))).T
    return found[:, np.isfinite(found).sum(axis=0) >= _LEAST_VIEWS]


def _matched(fit: _LampFit, arms: Complexes, target: Complexes) -> Complexes:
    """Each frame's arm of each lamp, with shape (frames, lamps); NaN where it was not found."""
    pattern = Pattern(fit.lamps)
    unsure = _ON_TARGET * fit.lamps.reach
    found = np.full((len(arms), len(fit.lamps.lamps)), np.nan, complex)

    def expected(due: complex, signal: complex, _: Match) -> float:
        return -min((abs(signal - due) / unsure) ** 2 / 2, _OFF_TARGET)

    for row, each, due in zip(found, arms, fit.signal_on(target).tolist(), strict=True):
        match = pattern.match(each[np.isfinite(each)].tolist(), 1.0, partial(expected, due))
        row[list(match)] = list(match.values())
    return found


def _fitted(pupil: Complexes, arms: Complexes, target: Complexes) -> _LampFit | None:
    """The signal of each frame and the arm of each lamp, each fitted to the other in turn."""
    is_lamp = [
        s.mean() >= _LEAST_SHARE and _is_corneal(arm[s], pupil[s])
        for arm, s in zip(arms.T, np.isfinite(arms).T, strict=True)
    ]
    arms = arms[:, np.flatnonzero(is_lamp)]
    shown = np.isfinite(arms).any(axis=1)
    pupil, arms, target = pupil[shown], arms[shown], target[shown]
    if len(pupil) < _LEAST_VIEWS:
        return None
    seen, places = np.isfinite(arms), np.nanmean(arms, axis=0)
    for _ in range(20):
        signal = np.nanmean(arms - places, axis=1)
        signal -= signal.mean()
        places = np.nanmean(arms - signal[:, None], axis=0)
    if not (reach := float(signal.std())) > 1e-9:
        return None
    for _ in range(5):
        maps = [
            _linear(signal[s], arm[s], 1, _STIFFNESS * len(signal) * reach**2)
            for arm, s in zip(arms.T, seen.T, strict=True)
        ]
        own = np.column_stack([each.inverse()(arm) for each, arm in zip(maps, arms.T, strict=True)])
        signal = np.nanmean(own, axis=1)
    misses = abs(own - signal[:, None])[seen & (seen.sum(axis=1, keepdims=True) > 1)]
    scatter = max(2 * float(np.median(misses)) if len(misses) else 0, _LEAST_SCATTER * reach)
    # The more the head moved, the more the usual half counts.
    moved = np.var(pupil - _linear(signal, pupil, 2, 1e-6 * reach**2)(signal))
    resting = _linear(signal, pupil, 2, len(signal) * float(moved) + 1e-6 * reach**2)
    lamps = tuple(
        Lamp(each.stored(), _chance(signal, s)) for each, s in zip(maps, seen.T, strict=True)
    )
    left, right = np.percentile(signal.real, [2, 98]).tolist()
    top, bottom = np.percentile(signal.imag, [2, 98]).tolist()
    pattern = Lamps(lamps, resting.stored(), (left, top, right, bottom), reach, scatter)
    return _LampFit(pattern, _linear(target, signal, 0, 1e-6))


def _linear(z: Complexes, wanted: Complexes, usual: float, stiffness: float) -> Linear:
    """Least squares, drawn towards a map that only multiplies by `usual`."""
    design = np.column_stack([np.ones(len(z)), z, z.conj()])
    gram = design.conj().T @ design + np.diag([0, stiffness, stiffness])
    shift, turn, stretch = np.linalg.solve(gram, design.conj().T @ (wanted - usual * z)).tolist()
    return Linear(shift, usual + turn, stretch)


def _chance(signal: Complexes, seen: NDArray[np.bool_]) -> tuple[float, float, float]:
    design: Floats = np.column_stack([np.ones(len(signal)), signal.real, signal.imag])
    middle, along_x, along_y = np.linalg.lstsq(design, seen.astype(float), 1e-9)[0].tolist()
    return middle, along_x, along_y
