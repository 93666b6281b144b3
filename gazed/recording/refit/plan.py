"""Which fit, anchors and trust hold when. All of it is read off the session's states."""

import dataclasses
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, zip_longest

import numpy as np
from msgspec.structs import replace

from gazed.calibration.calibration import Calibration
from gazed.calibration.collection import Gathered
from gazed.calibration.validation import measure
from gazed.drift.hindsight import Guessed, Hindsight, KnownAnchor
from gazed.drift.looks import InferredAnchor, Look
from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.reflections.reducer import reduced
from gazed.mapping.rows import Rows
from gazed.protocol.results import Measurement
from gazed.recording.refit.samples import RecordedHistory
from gazed.session import facts
from gazed.session.apply import Moment
from gazed.session.records import MapperRecord
from gazed.session.state import Session

_GUESS_GAP_S = 1.0
"""Each anchor costs a map of its own, and closer ones show no more of the drift."""


@dataclass(frozen=True)
class Fit:
    record: MapperRecord
    calibration: Calibration
    collected: facts.Collected
    gathered: Gathered
    carried: bool = False
    """Its samples are from before the file began, and perhaps on another clock."""

    @property
    def first_t(self) -> float:
        """The time of its first sample, as far as that can be compared with the file's times."""
        return -math.inf if self.carried else float(self.gathered.rows.t[0])


@dataclass(frozen=True)
class Correction:
    """Gaze from `start` on, between two possible shifts of the signal."""

    start: float
    hindsight: Hindsight
    earliest_t: float
    """A shift came at `start`, so the first anchor after it holds back to there."""

    def each_eye(self, rows: Rows) -> Floats:
        rows = reduced(self.hindsight.lamps, rows)
        t = np.maximum(rows.t, self.earliest_t)
        return self.hindsight.each_eye(dataclasses.replace(rows, t=t))


@dataclass
class Reign:
    """The time in which one fit is in use, or else the live mappers."""

    start: float
    fit: Fit | None
    moments: list[Moment] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)

    def correction_at(self, t: float) -> Correction:
        return self.corrections[bisect_right(self.corrections, t, key=lambda c: c.start) - 1]

    def measure(self, rows: Rows, screen: Screen) -> Measurement:
        """A validation's figures, of the gaze that is exported."""
        correction = self.correction_at(rows.t[0])
        return measure(rows, correction.each_eye(rows), correction.hindsight.weights, screen)


def reigns(
    moments: Sequence[Moment], fits: dict[str, Fit], history: RecordedHistory, inferred: bool
) -> list[Reign]:
    """A calibration applies from its own start, until another mapper or person takes over."""
    collected_here = [fit for fit in fits.values() if not fit.carried]
    waiting = sorted(collected_here, key=lambda fit: -fit.collected.began)
    found, before = [Reign(-math.inf, None)], Session.new(0.0)
    for moment in moments:
        fact, session = moment
        # In virtual time, what came just before a calibration can bear the same time.
        until = fact.t if isinstance(fact, facts.Began) else math.nextafter(fact.t, -math.inf)
        while waiting and waiting[-1].collected.began <= until:
            found.append(Reign(fact.t, waiting.pop()))
        fit = fits.get(session.active.samples or "") if session.active else None
        if _takes_over(fact, before, session) and (fit is not found[-1].fit or _is_choice(fact)):
            found.append(Reign(fact.t, fit))
        found[-1].moments.append(moment)
        before = session
    anchors = _anchors(moments)
    for reign in found:
        if reign.fit and reign.moments:
            reign.corrections = list(_corrections(reign, reign.fit, anchors, history, inferred))
            kept = (m for m in _refitted(reign, reign.fit) if inferred or not _is_guess(m.fact))
            reign.moments = list(kept)
    return [reign for reign in found if reign.moments]


def _is_guess(fact: facts.Fact) -> bool:
    return isinstance(fact, facts.Inferred)


def _is_choice(fact: facts.Fact) -> bool:
    return isinstance(fact, facts.Activated) and fact.cause == "chosen"


def _takes_over(fact: facts.Fact, before: Session, after: Session) -> bool:
    if isinstance(fact, facts.Activated):
        return fact.cause not in ("undone", "improved")
    if isinstance(fact, facts.Snapshot):
        was, now = ((s.run, s.person, s.active and s.active.samples) for s in (before, after))
        return was != now
    return isinstance(fact, facts.Seated)


_Anchors = dict[str | None, tuple[facts.Anchored | facts.Inferred, Session]]
_Known = tuple[Look, bool]
"""An anchor, and whether it is the first after a shift."""


def _anchors(moments: Sequence[Moment]) -> _Anchors:
    """By the mapper that each made, with the session that it came to."""
    return {
        after.active.id: (fact, before)
        for (_, before), (fact, after) in pairwise(moments)
        if isinstance(fact, facts.Anchored | facts.Inferred) and after.active
    }


def _corrections(
    reign: Reign, fit: Fit, anchors: _Anchors, history: RecordedHistory, inferred: bool
) -> Iterator[Correction]:
    """The anchors that count are those that the reign's last mapper had learnt from."""
    active = reign.moments[-1].session.active
    chain: list[tuple[facts.Anchored | facts.Inferred, Session]] = []
    while (
        active
        and (link := anchors.get(active.inferred or active.anchor))
        and len(chain) < len(anchors)
    ):
        chain.append(link)
        active = link[1].active
    calibration = history.with_earlier_anchors(fit.calibration, active, inferred)
    # An anchor says nothing about the other side of a shift, so each side is learnt apart.
    sides: dict[float, list[_Known | InferredAnchor]] = {-math.inf: []}
    earliest_t = {-math.inf: -math.inf}
    guesses: dict[float, InferredAnchor] = {}
    for fact, before in reversed(chain):
        if fact.t <= fit.collected.t:
            continue
        if isinstance(fact, facts.Inferred):
            guesses |= {guess.look.start: guess for guess in fact.guesses if inferred}
            for start in fact.withdrawn:
                guesses.pop(start, None)
        elif len(t := history.fixation(fact.look).t):
            sides[max(sides)] += _spaced(guesses, history)
            guesses = {}
            jumps = fact.effect == "jump" and before.shift.t > fit.first_t
            side = before.shift.t if jumps else max(sides)
            sides.setdefault(side, []).append((fact.look, jumps))
            earliest_t.setdefault(side, t[-1])
    sides[max(sides)] += _spaced(guesses, history)
    for start, looks in sides.items():
        # Their samples are fetched one at a time, since all of them grow with the recording.
        windows = (_window(look, history) for look in looks)
        yield Correction(start, calibration.hindsight(windows), earliest_t[start])


def _spaced(
    guesses: dict[float, InferredAnchor], history: RecordedHistory
) -> Iterator[InferredAnchor]:
    """Spaced out, except on both sides of a slip, which is put halfway between two anchors."""
    due_t, ordered = -math.inf, [guesses[start] for start in sorted(guesses)]
    for guess, following in zip_longest(ordered, ordered[1:]):
        wanted = guess.look.start >= due_t or guess.slipped or (following and following.slipped)
        if wanted and len(history.fixation(guess.look)):
            due_t = guess.look.start + _GUESS_GAP_S
            yield guess


def _window(anchor: _Known | InferredAnchor, history: RecordedHistory) -> KnownAnchor | Guessed:
    if isinstance(anchor, InferredAnchor):
        return Guessed(history.fixation(anchor.look), anchor.slipped, anchor.vague_deg)
    look, jumps = anchor
    return KnownAnchor(history.fixation(look), jumps)


def _refitted(reign: Reign, fit: Fit) -> Iterator[Moment]:
    """The same moments with the new fit. Hindsight can move trust only back to a known shift."""
    bounds = {each.start: each.hindsight.bound() for each in reign.corrections}
    for shift, group in groupby(reign.moments, lambda moment: moment.session.shift):
        last = (stretch := list(group))[-1].session
        for fact, session in stretch:
            if shift.t <= fit.first_t:
                fits = session.epoch == fit.gathered.epoch
            else:
                fits = _is_seen(last) and (shift.cause == "signal" or _is_seen(session))
            live = session.active
            contradicted = live and live.samples == fit.collected.id and live.flaw == "contradicted"
            record = replace(
                fit.record,
                owner=session.person,
                seen_t=shift.t if fits else None,
                bound=bounds[reign.correction_at(fact.t).start],
                flaw="contradicted" if contradicted else None,
            )
            yield Moment(fact, replace(session, active=record, refusal=None))


def _is_seen(session: Session) -> bool:
    return session.active is not None and not session.shifted
