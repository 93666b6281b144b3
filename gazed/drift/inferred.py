"""Anchors that nobody announced: fixations that may have been on one of the places on display."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gazed.drift.anchors import Track
from gazed.drift.attribution import Evidence, attribute
from gazed.drift.looks import InferredAnchor, Look
from gazed.errors import GazedError
from gazed.geometry.angles import Floats, as_floats
from gazed.geometry.areas import Area
from gazed.geometry.screen import POSITION_RANGE, Screen
from gazed.mapping.fixations import Fixation
from gazed.mapping.mapper import Pair
from gazed.mapping.prior import Prior
from gazed.mapping.response import UNIT_DEG, Posterior, directions

CANDIDATES = 5
"""Only the places nearest to a fixation are weighed."""
OPEN = 12
"""The latest fixations, which those that follow can still outvote."""

_SURE = 0.6
# The model's sizes are estimates themselves, so its errors have longer tails than it says.
_CAUTION = 2.0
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


class Glance(msgspec.Struct, frozen=True, array_like=True):
    """A fixation as each eye saw it, the nearest `among` the places, and what is believed of it."""

    start: float
    end: float
    eyes: tuple[Fixation | None, ...]
    places: Annotated[tuple[Place, ...], msgspec.Meta(min_length=1, max_length=CANDIDATES)]
    among: Annotated[int, msgspec.Meta(ge=1)]
    guess: InferredAnchor | None = None

    def anchor(self, eye: int) -> Fixation | None:
        if not ((guess := self.guess) and (seen := self.eyes[eye])):
            return None
        place = min(
            self.places, key=lambda place: math.dist(place.at, (guess.look.x, guess.look.y))
        )
        believed = {"target": place.target, "jumped": guess.slipped, "vague_deg": guess.vague_deg}
        return replace(seen, inferred=True, **believed)


class Glances(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Those that are `open`, and how many before them were on a place and on none."""

    open: Annotated[tuple[Glance, ...], msgspec.Meta(max_length=OPEN)] = ()
    habit: tuple[_Count, _Count] = (0.0, 0.0)

    def closed(self, count: int = OPEN) -> "Glances":
        """With the guesses about the first few made final."""
        on, off = self.habit
        for glance in self.open[:count]:
            on, off = _FADING * on + bool(glance.guess), _FADING * off + (not glance.guess)
        return Glances(self.open[count:], (on, off))

    def changes(self, earlier: "Glances") -> dict[float, InferredAnchor | None]:
        """By each fixation's start, the guesses that are new or altered, or None if withdrawn."""
        was = {glance.start: glance.guess for glance in earlier.open}
        return {now.start: now.guess for now in self.open if now.guess != was.get(now.start)}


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
    glances: Glances,
    new: Glance,
    tracks: Sequence[Track | None],
    weights: Sequence[Pair],
    screen: Screen,
    prior: Prior,
) -> tuple[Glances, list[Track | None]]:
    """Weigh the open glances afresh with a new one, and put the guesses in place of the old."""
    glances = glances.closed(max(len(glances.open) + 1 - OPEN, 0))
    glances = replace(glances, open=(*glances.open, new))
    times = {eye.t for glance in glances.open for eye in glance.eyes if eye}
    settled = [
        tuple(a for a in (track.anchors if track else ()) if not (a.inferred and a.t in times))
        for track in tracks
    ]
    posteriors = [
        track.posterior(anchors, screen, prior) if track else None
        for track, anchors in zip(tracks, settled, strict=True)
    ]
    evidence = _evidence(glances, posteriors, weights, screen)
    guessed, slipped = [], False
    for number, (candidate, chance, slips) in enumerate(attribute(evidence)):
        glance, guess, slipped = glances.open[number], None, slipped or slips
        if chance > _SURE and _stands_apart(evidence, number, candidate):
            # A guess moves gaze as far as it is sure, by counting as that much noisier.
            wrong = np.mean(evidence.misses[number, candidate] ** 2) * max(1 / chance - 1, 0)
            vague_deg = round(math.sqrt(evidence.sizes[number, candidate] ** 2 + wrong), 1)
            look = Look(*glance.places[candidate].at, glance.start, glance.end)
            guess, slipped = InferredAnchor(look, vague_deg, slipped), False
        guessed.append(replace(glance, guess=guess))
    learnt = []
    for eye, (track, anchors) in enumerate(zip(tracks, settled, strict=True)):
        guesses = filter(None, (glance.anchor(eye) for glance in guessed))
        learnt.append(track and track.guessing((*anchors, *guesses), screen, prior))
    return replace(glances, open=tuple(guessed)), learnt


def _stands_apart(evidence: Evidence, number: int, candidate: int) -> bool:
    places = evidence.places[number, evidence.chances[number] > 0]
    scatter = np.sqrt(evidence.noise[number] + evidence.sizes[number, candidate] ** 2)
    return bool((np.hypot(*((places - places[candidate]) / scatter).T) < _APART).sum() == 1)


def _evidence(
    glances: Glances,
    posteriors: Sequence[Posterior | None],
    weights: Sequence[Pair],
    screen: Screen,
) -> Evidence:
    """The eyes are averaged as in gaze, and their errors are taken to be alike."""
    count = len(glances.open)
    table = np.zeros((count, CANDIDATES, 6))
    for number, glance in enumerate(glances.open):
        rows = [(*at, *target, radius, 1 / glance.among) for at, target, radius in glance.places]
        table[number, : len(rows)] = rows
    places, targets = directions(screen, table[..., :2]), directions(screen, table[..., 2:4])
    seen = np.array([[bool(eye) for eye in glance.eyes] for glance in glances.open])
    shares = seen[..., None] * np.array(weights)
    shares /= shares.sum(axis=1, keepdims=True)
    misses, noise, drift = np.zeros(places.shape), np.zeros((count, 2)), np.zeros((2, count, count))
    for eye, posterior in enumerate(posteriors):
        if posterior and len(own := np.flatnonzero(seen[:, eye])):
            fixations = [fixation for glance in glances.open if (fixation := glance.eyes[eye])]
            miss, shared, alone = posterior.foresee(fixations, targets[own])
            share = shares[own, eye]
            misses[own] += share[:, None] * miss
            noise[own] += share * alone
            drift[:, own[:, None], own] += np.sqrt(share.T[:, None] * share.T[..., None]) * shared
    on, off = np.add(_HABIT, glances.habit).tolist()
    return Evidence(
        places=UNIT_DEG * places,
        misses=misses,
        sizes=table[..., 4] / 2,  # the deviation on each axis of looks that cover a disc evenly
        chances=table[..., 5],
        drift=_CAUTION * drift,
        noise=_CAUTION * noise,
        field=max(posterior.field for posterior in posteriors if posterior),
        habit=(on, off),
    )
