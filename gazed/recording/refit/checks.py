"""Holds the refitted gaze to the known fixations, which live were met by another mapper."""

from collections.abc import Iterator

from msgspec.structs import replace

from gazed.drift.looks import Look
from gazed.geometry.screen import Screen
from gazed.recording.refit.plan import Fit, Reign
from gazed.recording.refit.samples import RecordedHistory
from gazed.session import facts
from gazed.session.apply import Moment, apply
from gazed.session.state import Session


def checked(reign: Reign, fit: Fit, history: RecordedHistory, screen: Screen) -> Iterator[Moment]:
    """The same moments, also in doubt wherever the live rules would doubt this gaze."""

    def miss_deg(look: Look) -> float | None:
        if not (rows := history.fixation(look)):
            return None
        return reign.measure(rows, screen).median_offset_deg

    # A session that hears of nothing but the measurements of this gaze.
    own = Session.new(fit.collected.began).using(fit.record.seen(fit.collected.began))
    for fact, session in reign.moments:
        if isinstance(fact, facts.Checked | facts.Anchored):
            own = apply(own, replace(fact, miss_deg=miss_deg(fact.look)))
        elif isinstance(fact, facts.Validated):
            own = apply(own, fact)
        if own.shifted and session.active:
            session = replace(session, active=replace(session.active, seen_t=None))
        yield Moment(fact, session)
