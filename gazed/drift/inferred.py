"""Anchors that nobody announced: fixations that may have been on one of the places on display."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.drift.anchors import Track
from gazed.drift.attribution import Attribution, Candidates, attribute
from gazed.drift.hazards import MOST_INFERRED_DEG, Hazard, suspected
from gazed.drift.looks import InferredAnchor, Look
from gazed.drift.uncertainty import RADII
from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.areas import Area
from gazed.geometry.screen import POSITION_RANGE, Pair, Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.posterior import Posterior
from gazed.mapping.prior import Prior
from gazed.mapping.response import UNIT_DEG, directions

CANDIDATES = 5
"""Only the places nearest to a fixation are weighed."""
OPEN = 12
"""The latest fixations, which those that follow can still outvote."""

_SURE = 0.6
# The model's sizes are estimates themselves, so its errors have longer tails than it says.
_CAUTION = 1.4
# What is assumed of a participant at first, in fixations on and off the places, and how it fades.
_HABIT = (0.3, 0.25)
_FADING = 0.9
# Places that are closer than this many deviations of a fixation fit any drift about as well.
_APART = 2.5

_Count: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]


class Place(NamedTuple):
    at: Pair
    target: Pair
    """In the mapper's terms, which are not the screen's if the head moves."""
    radius_deg: float


class Unannounced(msgspec.Struct, frozen=True, array_like=True):
    """A fixation as each eye saw it, the nearest `among` the places, and what is inferred of it."""

    start: float
    end: float
    eyes: tuple[Fixation | None, ...]
    places: Annotated[tuple[Place, ...], msgspec.Meta(min_length=1, max_length=CANDIDATES)]
    among: Annotated[int, msgspec.Meta(ge=1)]
    anchor: InferredAnchor | None = None

    def of_eye(self, eye: int) -> Fixation | None:
        """The inferred anchor as one eye's track learns from it."""
        anchor, seen = self.anchor, self.eyes[eye]
        if anchor is None or seen is None:
            return None
        at = anchor.look.x, anchor.look.y
        place = min(self.places, key=lambda place: math.dist(place.at, at))
        return replace(
            seen,
            inferred=True,
            target=place.target,
            jumped=anchor.slipped,
            vague_deg=anchor.vague_deg,
        )


class Inference(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fixations that are `open`, and how many before them were on a place and on none."""

    open: Annotated[tuple[Unannounced, ...], msgspec.Meta(max_length=OPEN)] = ()
    habit: tuple[_Count, _Count] = (0.0, 0.0)

    def closed(self, count: int = OPEN) -> "Inference":
        """With what is inferred of the first few made final."""
        on, off = self.habit
        for fixation in self.open[:count]:
            on, off = _FADING * on, _FADING * off
            if fixation.anchor:
                on += 1
            else:
                off += 1
        return Inference(self.open[count:], (on, off))

    def changes(self, earlier: "Inference") -> dict[float, InferredAnchor | None]:
        """By each fixation's start, the anchors that are new or altered, or None if withdrawn."""
        was = {fixation.start: fixation.anchor for fixation in earlier.open}
        return {now.start: now.anchor for now in self.open if now.anchor != was.get(now.start)}


@dataclass(frozen=True)
class Weighed:
    """What follows from one more fixation."""

    inference: Inference
    tracks: list[Track | None]
    suspicion: Hazard | None


def anchor_places(
    areas: Sequence[Area], gaze: Pair, screen: Screen
) -> tuple[list[Pair], list[float]]:
    """The centres and radii of the anchor areas; none, if gaze is on something else.

    An ordinary area is something else unless it holds an anchor area, as a page holds a button.
    """
    anchors = [area for area in areas if area.anchor]
    centres = [area.centre for area in anchors]
    for depth in (area.depth(screen) for area in areas if not area.anchor):
        if depth(*gaze) >= 0 and not any(depth(*centre) >= 0 for centre in centres):
            return [], []
    return centres, [max(area.size_deg(screen)) / 2 for area in anchors]


def checked_places(places: ArrayLike, radius_deg: ArrayLike) -> tuple[Floats, Floats]:
    """The places and each one's radius. A place that is given twice is one."""
    spots, radii = as_floats(places, "places"), as_floats(radius_deg, "radius_deg")
    spots = spots if spots.size else spots.reshape(0, 2)
    low, high = POSITION_RANGE
    if spots.ndim != 2 or spots.shape[1] != 2 or not ((low <= spots) & (spots <= high)).all():
        raise GazedError("places must have shape (k, 2), and be fractions of the screen.")
    if radii.shape not in ((), (len(spots),)) or not ((radii >= 0) & (radii <= 180)).all():
        raise GazedError("radius_deg must be one size in degrees, or one for each place.")
    spots, first = np.unique(spots, axis=0, return_index=True)
    return spots, radii[first] if radii.shape else np.full(len(spots), radii)


def infer(
    inference: Inference,
    new: Unannounced,
    tracks: Sequence[Track | None],
    weights: Sequence[Pair],
    screen: Screen,
    prior: Prior,
) -> Weighed:
    """Weigh the open fixations afresh with a new one, and learn from the anchors among them."""
    inference = inference.closed(max(len(inference.open) + 1 - OPEN, 0))
    inference = replace(inference, open=(*inference.open, new))
    times = {eye.t for fixation in inference.open for eye in fixation.eyes if eye}
    settled = [_without(track, times) for track in tracks]
    posteriors = [
        track.posterior(anchors, screen, prior) if track else None
        for track, anchors in zip(tracks, settled, strict=True)
    ]
    candidates = _candidates(inference, posteriors, weights, screen)
    attributions = attribute(candidates)
    sure = {
        number: each
        for number, each in enumerate(attributions)
        if each.chance > _SURE and _stands_apart(candidates, number, each.candidate)
    }
    slips = [number for number, each in enumerate(attributions) if each.slipped]

    # Misses that are alike may be a slip, or looks at something beside the places.
    suspicion = None
    for first in sorted({0, *slips}):
        size_deg = _shared_miss_deg(candidates, sure, first)
        is_unusual = first in slips and size_deg > _forecast_deg(candidates, first)
        is_large = size_deg > MOST_INFERRED_DEG
        if is_unusual or (is_large and _returns(inference, sure)):
            before = {number: each for number, each in sure.items() if number < first}
            since = inference.open[max(before)].end if before else _last_t(tracks, settled)
            suspicion = suspected(since, size_deg)
            if is_unusual and is_large:
                sure = before
                break

    fixations, slipped = [], False
    for number, fixation in enumerate(inference.open):
        slipped = slipped or number in slips
        anchor = None
        if each := sure.get(number):
            look = Look(*fixation.places[each.candidate].at, fixation.start, fixation.end)
            anchor = InferredAnchor(look, _vague_deg(candidates, number, each), slipped)
            slipped = False
        fixations.append(replace(fixation, anchor=anchor))
    learnt: list[Track | None] = []
    for eye, (track, anchors) in enumerate(zip(tracks, settled, strict=True)):
        inferred = filter(None, (fixation.of_eye(eye) for fixation in fixations))
        learnt.append(track.with_inferred((*anchors, *inferred), screen, prior) if track else None)
    return Weighed(replace(inference, open=tuple(fixations)), learnt, suspicion)


def _without(track: Track | None, times: set[float]) -> tuple[Fixation, ...]:
    """A track's anchors, less those that were inferred from the fixations at these times."""
    anchors = track.anchors if track else ()
    return tuple(anchor for anchor in anchors if not (anchor.inferred and anchor.t in times))


def _last_t(tracks: Sequence[Track | None], settled: Sequence[Sequence[Fixation]]) -> float:
    """The time of the latest fixation that was learnt from for good."""
    targets = [fixation for track in tracks if track for fixation in track.fixations]
    anchors = [anchor for each in settled for anchor in each]
    return max((fixation.t for fixation in anchors or targets), default=0.0)


def _returns(inference: Inference, sure: dict[int, Attribution]) -> bool:
    """Whether gaze has come back to a place, as it would to something that stands beside it."""
    places = [inference.open[number].places[each.candidate].at for number, each in sure.items()]
    return len(set(places)) < len(places)


def _shared_miss_deg(candidates: Candidates, sure: dict[int, Attribution], first: int) -> float:
    """The miss that the inferred anchors from this one on have in common."""
    misses = [candidates.misses[n, each.candidate] for n, each in sure.items() if n >= first]
    return float(np.hypot(*np.median(misses, axis=0))) if misses else 0.0


def _forecast_deg(candidates: Candidates, number: int) -> float:
    """The radius in which a fixation was expected, before any of the open ones was learnt from."""
    variance = (candidates.drift[:, number, number] + candidates.noise[number]).sum() / _CAUTION
    return RADII * math.sqrt(variance)


def _vague_deg(candidates: Candidates, number: int, attribution: Attribution) -> float:
    """An inferred anchor moves gaze as far as it is sure, by counting as this much noisier."""
    candidate, odds_against = attribution.candidate, max(1 / attribution.chance - 1, 0)
    wrong = np.mean(candidates.misses[number, candidate] ** 2) * odds_against
    return round(math.sqrt(candidates.sizes[number, candidate] ** 2 + wrong), 1)


def _stands_apart(candidates: Candidates, number: int, candidate: int) -> bool:
    places = candidates.places[number, candidates.chances[number] > 0]
    scatter = np.sqrt(candidates.noise[number] + candidates.sizes[number, candidate] ** 2)
    return bool((np.hypot(*((places - places[candidate]) / scatter).T) < _APART).sum() == 1)


def _candidates(
    inference: Inference,
    posteriors: Sequence[Posterior | None],
    weights: Sequence[Pair],
    screen: Screen,
) -> Candidates:
    """The open fixations' misses at each of their places, with the eyes averaged as in gaze.

    The eyes' errors are taken to be alike.
    """
    count = len(inference.open)
    places, targets = np.zeros((2, count, CANDIDATES, 2))
    radii_deg, chances = np.zeros((2, count, CANDIDATES))
    for number, fixation in enumerate(inference.open):
        for candidate, place in enumerate(fixation.places):
            places[number, candidate] = place.at
            targets[number, candidate] = place.target
            radii_deg[number, candidate] = place.radius_deg
            chances[number, candidate] = 1 / fixation.among
    targets = directions(screen, targets)
    seen = np.array([[bool(eye) for eye in fixation.eyes] for fixation in inference.open])
    shares = np.where(seen[..., None], weights, 0)
    shares /= shares.sum(axis=1, keepdims=True)
    misses, noise, drift = np.zeros(places.shape), np.zeros((count, 2)), np.zeros((2, count, count))
    for eye, posterior in enumerate(posteriors):
        if posterior and len(own := np.flatnonzero(seen[:, eye])):
            fixations = list(filter(None, (each.eyes[eye] for each in inference.open)))
            miss, shared, alone = posterior.foresee(fixations, targets[own])
            share = shares[own, eye]
            misses[own] += share[:, None] * miss
            noise[own] += share * alone
            drift[:, own[:, None], own] += np.sqrt(share.T[:, None] * share.T[..., None]) * shared
    on, off = np.add(_HABIT, inference.habit).tolist()
    return Candidates(
        places=UNIT_DEG * directions(screen, places),
        misses=misses,
        sizes=radii_deg / 2,  # the deviation on each axis of looks that cover a disc evenly
        chances=chances,
        drift=_CAUTION * drift,
        noise=_CAUTION * noise,
        field=max(posterior.area_deg2 for posterior in posteriors if posterior),
        habit=(on, off),
    )
